#!/usr/bin/python
# Copyright: Contributors to the progressive.delivery project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: canary_service
short_description: Give the new version Services of its own
version_added: 0.1.0
author:
  - The progressive.delivery contributors (!UNKNOWN)
extends_documentation_fragment:
  - progressive.delivery._options
  - progressive.delivery._options.scope
description:
  - For each Service of the workload, makes C(<service>-canary), which selects only the new version's pods.
  - Each keeps the labels and ports of its original, and has no address outside the cluster.
  - A pin is a revision label added to the selector of the workload's own Service, which keeps new pods out of it.
    It is used with O(isolation=pin), and behind a route for the kinds that change in place.
options:
  state:
    description:
      - V(present) makes the canary Services, and the pin where the release uses one.
      - V(pinned) makes the pin alone, and lets the routers settle. Where the release uses no pin it does nothing.
      - V(absent) removes both, and is refused while the canary Services get traffic.
    type: raw
    default: present
"""

EXAMPLES = r"""
- name: Make the canary Services
  progressive.delivery.canary_service:
    namespace: shop
    name: web

- name: Keep a StatefulSet's next pods out of its Service
  progressive.delivery.canary_service:
    namespace: shop
    name: sts/db
    routes: [httproute/db]
    state: pinned
"""

RETURN = r"""
actions:
  description: What was written, in order.
  returned: always
  type: list
  elements: dict
  sample: [{action: create, kind: Service, namespace: shop, name: web-canary}]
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
services:
  description: Each Service and its canary.
  returned: success
  type: list
  elements: dict
  sample: [{name: web, canary: web-canary}]
"""

from ..module_utils._commands import canary_service
from ..module_utils._commands.module import SCOPE_OPTIONS, Module, raw

MODULE = Module(canary_service.run, {**SCOPE_OPTIONS, **raw(state="present")})


def main() -> None:
    MODULE.main()


if __name__ == "__main__":
    main()
