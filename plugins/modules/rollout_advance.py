#!/usr/bin/python
# Copyright: Contributors to the progressive.delivery project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rollout_advance
short_description: Private. Record a transition of a release
version_added: 0.1.0
author:
  - The progressive.delivery contributors (!UNKNOWN)
extends_documentation_fragment:
  - progressive.delivery._options
description:
  - Private to the role C(progressive.delivery.rollout). It may change or go in any release.
options:
  event:
    description: The transition.
    type: raw
  step:
    description: The step that passed.
    type: raw
  error:
    description: The result of the task that failed.
    type: raw
  settle:
    description: As C(rollout_settle).
    type: raw
  logs:
    description: As C(rollout_logs).
    type: raw
"""

EXAMPLES = r"""
- name: Called by the role only
  progressive.delivery.rollout_advance:
    event: promote
"""

RETURN = r"""

"""

from ..module_utils._commands import rollout_advance
from ..module_utils._commands.module import Module, raw

MODULE = Module(
    rollout_advance.run,
    raw("event", "step", "error", "settle", "logs"),
)


def main() -> None:
    MODULE.main()


if __name__ == "__main__":
    main()
