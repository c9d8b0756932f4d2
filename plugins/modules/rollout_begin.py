#!/usr/bin/python
# Copyright: Contributors to the progressive.delivery project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rollout_begin
short_description: Private. Open or take over a release, and say what remains to do
version_added: 0.1.0
author:
  - The progressive.delivery contributors (!UNKNOWN)
extends_documentation_fragment:
  - progressive.delivery._options
  - progressive.delivery._options.scope
  - progressive.delivery._options.version
description:
  - Private to the role C(progressive.delivery.rollout). It may change or go in any release.
options:
  command:
    description: The playbook that was run.
    type: raw
  steps:
    description: As C(rollout_steps).
    type: raw
  pause:
    description: As C(rollout_pause).
    type: raw
  checks:
    description: As C(rollout_checks).
    type: raw
  providers:
    description: As C(rollout_providers).
    type: raw
  on_failure:
    description: As C(rollout_on_failure).
    type: raw
  until_step:
    description: As C(rollout_until_step).
    type: raw
  approve:
    description: As C(rollout_approve).
    type: raw
  supersede:
    description: As C(rollout_supersede).
    type: raw
  abort_steps:
    description: As C(rollout_abort_steps).
    type: raw
  deadline:
    description: As C(rollout_deadline).
    type: raw
  load:
    description: As C(rollout_load).
    type: raw
  soak:
    description: As C(rollout_soak).
    type: raw
  primary:
    description: As C(rollout_primary).
    type: raw
  hooks:
    description: As C(rollout_hooks).
    type: raw
  report:
    description: As C(rollout_report).
    type: raw
  to:
    description: As C(rollout_to).
    type: raw
  policy:
    description: As C(rollout_policy).
    type: raw
  windows:
    description: As C(rollout_windows).
    type: raw
  freezes:
    description: As C(rollout_freezes).
    type: raw
  notify:
    description: As C(rollout_notify).
    type: raw
  on_wait:
    description: As C(rollout_on_wait).
    type: raw
  on_cancel:
    description: As C(rollout_on_cancel).
    type: raw
  helm:
    description: As C(rollout_helm).
    type: raw
  upgrade:
    description: What the action has made of O(helm), without its values.
    type: raw
  workloads:
    description: As C(rollout_workloads).
    type: raw
  logs:
    description: As C(rollout_logs).
    type: raw
"""

EXAMPLES = r"""
- name: Called by the role only
  progressive.delivery.rollout_begin:
    command: release
"""

RETURN = r"""

"""

from ..module_utils._commands import rollout_begin
from ..module_utils._commands.module import SCOPE_OPTIONS, VERSION_OPTIONS, Module, raw

MODULE = Module(
    rollout_begin.run,
    {
        **SCOPE_OPTIONS,
        **VERSION_OPTIONS,
        **raw("command", "steps", "pause", "checks", "providers", "on_failure", "until_step", "approve"),
        **raw("supersede", "abort_steps", "deadline", "primary", "hooks", "report"),
        **raw("load", "soak", "workloads", "helm", "upgrade"),
        **raw("to", "policy", "windows", "freezes", "notify", "on_wait", "on_cancel", "logs"),
    },
)


def main() -> None:
    MODULE.main()


if __name__ == "__main__":
    main()
