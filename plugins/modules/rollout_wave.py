#!/usr/bin/python
# Copyright: Contributors to the progressive.delivery project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rollout_wave
short_description: Private. Hold, space and roll back the waves of a fleet
version_added: 0.2.0
author:
  - The progressive.delivery contributors (!UNKNOWN)
description:
  - Private to this collection's playbooks. It may change or go in any release.
  - It reads C(rollout_waves), and runs only in the controller.
options:
  event:
    description: Where this host is in the playbook.
    type: str
    required: true
    choices: [start, succeeded, failed, decide, rolled_back]
"""

EXAMPLES = r"""
- name: Called by the playbooks only
  progressive.delivery.rollout_wave:
    event: start
"""

RETURN = r"""

"""
