#!/usr/bin/python
# Copyright: Contributors to the progressive.delivery project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rollout_conclude
short_description: Private. Make the result of a run
version_added: 0.1.0
author:
  - The progressive.delivery contributors (!UNKNOWN)
extends_documentation_fragment:
  - progressive.delivery._options
description:
  - Private to the role C(progressive.delivery.rollout). It may change or go in any release.
options:
  command:
    description: The playbook that was run.
    type: raw
  plan:
    description: What the first task returned, with the results of the tasks that failed in C(errors).
    type: raw
  report:
    description: As C(rollout_report).
    type: raw
  providers:
    description: As C(rollout_providers).
    type: raw
"""

EXAMPLES = r"""
- name: Called by the role only
  progressive.delivery.rollout_conclude:
    command: release
"""

RETURN = r"""

"""

from ..module_utils._commands import rollout_conclude
from ..module_utils._commands.module import Module, raw

MODULE = Module(
    rollout_conclude.run,
    raw("command", "plan", "report", "providers"),
    on_error=rollout_conclude.unreadable,
)


def main() -> None:
    MODULE.main()


if __name__ == "__main__":
    main()
