#!/usr/bin/python
# Copyright: Contributors to the progressive.delivery project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: finalise_routing
short_description: Return all traffic to the workload and restore its routes
version_added: 0.1.0
author:
  - The progressive.delivery contributors (!UNKNOWN)
extends_documentation_fragment:
  - progressive.delivery._options
  - progressive.delivery._options.scope
description:
  - Waits until the workload is whole, restores every route, lets the routers settle, and deletes the canary Services.
  - The fields that the release changed go back to their earlier managers.
  - C(progressive.delivery.finalize_routing) is another name for it.
  - A pin is lifted too once only one version runs. Otherwise it goes with the last of the other version's pods.
options:
  stable_service_only:
    description:
      - Only lift the pin, which restores the selectors of the workload's own Services. The routes and the canary
        Services stay, and any new pods get a share of the stable traffic until the next batch pins it again.
    type: raw
    default: false
"""

EXAMPLES = r"""
- name: Restore the routes
  progressive.delivery.finalise_routing:
    namespace: shop
    name: web

- name: Only lift the pin
  progressive.delivery.finalise_routing:
    namespace: shop
    name: web
    stable_service_only: true
"""

RETURN = r"""
actions:
  description: What was written, in order.
  returned: always
  type: list
  elements: dict
  sample: [{action: restore, kind: HTTPRoute, namespace: shop, name: web}]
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
routes:
  description: The routes, each with the evidence that confirmed its last change.
  returned: success
  type: list
  elements: dict
  sample: [{kind: HTTPRoute, namespace: shop, name: web, router: gateway, confirmed_by: status}]
"""

from ..module_utils._commands import finalise_routing
from ..module_utils._commands.module import SCOPE_OPTIONS, Module, raw

MODULE = Module(finalise_routing.run, {**SCOPE_OPTIONS, **raw(stable_service_only=False)})


def main() -> None:
    MODULE.main()


if __name__ == "__main__":
    main()
