#!/usr/bin/python
# Copyright: Contributors to the progressive.delivery project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rollout_adopt
short_description: Private. Take a live application over from another controller
version_added: 0.2.0
author:
  - The progressive.delivery contributors (!UNKNOWN)
extends_documentation_fragment:
  - progressive.delivery._options
description:
  - Private to the role C(progressive.delivery.rollout). It may change or go in any release.
options:
  confirm:
    description: As C(rollout_confirm).
    type: raw
  ignore:
    description: As C(rollout_ignore).
    type: raw
  settle:
    description: As C(rollout_settle).
    type: raw
  metadata:
    description: As C(rollout_metadata).
    type: raw
  image:
    description: As C(rollout_image). It is left out, with a warning.
    type: raw
  report:
    description: As C(rollout_report).
    type: raw
  hooks:
    description: As C(rollout_hooks). None is run.
    type: raw
"""

EXAMPLES = r"""
- name: Called by the role only
  progressive.delivery.rollout_adopt:
    namespace: shop
    name: rollout/web
"""

RETURN = r"""

"""

from ..module_utils._commands import rollout_adopt
from ..module_utils._commands.module import Module, raw

MODULE = Module(rollout_adopt.run, raw("confirm", "ignore", "settle", "metadata", "image", "report", "hooks"))


def main() -> None:
    MODULE.main()


if __name__ == "__main__":
    main()
