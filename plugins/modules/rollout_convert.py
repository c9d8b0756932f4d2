#!/usr/bin/python
# Copyright: Contributors to the progressive.delivery project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rollout_convert
short_description: Private. Write the variables and manifests for another tool's resource
version_added: 0.2.0
author:
  - The progressive.delivery contributors (!UNKNOWN)
description:
  - Private to the role C(progressive.delivery.rollout). It may change or go in any release.
  - It runs in the controller, and reads the variables C(rollout_resource) and C(rollout_output).
"""

EXAMPLES = r"""
- name: Called by the role only
  progressive.delivery.rollout_convert:
"""

RETURN = r"""

"""
