#!/usr/bin/python
# Copyright: Contributors to the progressive.delivery project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rollout_watchdog
short_description: Private. Find the open releases that must be aborted
version_added: 0.1.0
author:
  - The progressive.delivery contributors (!UNKNOWN)
extends_documentation_fragment:
  - progressive.delivery._options
description:
  - Private to the role C(progressive.delivery.rollout). It may change or go in any release.
options:
  helm:
    description: As C(rollout_helm).
    type: raw
  upgrade:
    description: What the action has made of O(helm), without its values.
    type: raw
  workloads:
    description: As C(rollout_workloads).
    type: raw
  deadline:
    description: As C(rollout_deadline).
    type: raw
  report:
    description: As C(rollout_report).
    type: raw
  hooks:
    description: As C(rollout_hooks).
    type: raw
  providers:
    description: As C(rollout_providers).
    type: raw
  watch_for:
    description: As C(rollout_watch_for).
    type: raw
"""

EXAMPLES = r"""
- name: Called by the role only
  progressive.delivery.rollout_watchdog:
    namespace: shop
"""

RETURN = r"""

"""

from ..module_utils._commands import rollout_watchdog
from ..module_utils._commands.module import Module, raw

MODULE = Module(
    rollout_watchdog.run, raw("deadline", "report", "hooks", "providers", "watch_for", "workloads", "helm", "upgrade")
)


def main() -> None:
    MODULE.main()


if __name__ == "__main__":
    main()
