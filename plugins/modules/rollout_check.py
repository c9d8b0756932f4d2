#!/usr/bin/python
# Copyright: Contributors to the progressive.delivery project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rollout_check
short_description: Watch a release for a while and give a verdict
version_added: 0.1.0
author:
  - The progressive.delivery contributors (!UNKNOWN)
extends_documentation_fragment:
  - progressive.delivery._options
description:
  - Watches the new pods' health, and looks for changes that others make to the workload, its Services and its routes.
  - On a failure it records an abort and takes the traffic off the new version before the task fails.
options:
  pause:
    description: How long to watch. The default is one look.
    type: raw
"""

EXAMPLES = r"""
- name: Watch for five minutes
  progressive.delivery.rollout_check:
    namespace: shop
    name: web
    pause: 5m
"""

RETURN = r"""
actions:
  description: What was written, in order.
  returned: always
  type: list
  elements: dict
  sample: [{action: create, kind: Deployment, namespace: shop, name: web-canary}]
id:
  description: The release's id. Empty when no release was concerned.
  returned: success
  type: str
  sample: web-7c9f-3
phase:
  description: The release's phase after the call, or V(unchanged) when there was nothing to release.
  returned: success
  type: str
  sample: progressing
pending:
  description: What the module would have waited for.
  returned: when O(wait=false) ended it early
  type: str
verdict:
  description: V(pass), or V(skipped) in check mode. Any other verdict fails the task.
  returned: success
  type: str
"""

from ..module_utils._module import Module, raw
from ..module_utils._operations import rollout_check

MODULE = Module(
    rollout_check.run,
    raw("pause"),
)


def main() -> None:
    MODULE.main()


if __name__ == "__main__":
    main()
