#!/usr/bin/python
# Copyright: Contributors to the progressive.delivery project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: traffic_weight
short_description: Send a share of the traffic to the new version
version_added: 0.1.0
author:
  - The progressive.delivery contributors (!UNKNOWN)
extends_documentation_fragment:
  - progressive.delivery._options
  - progressive.delivery._options.scope
description:
  - Sets every route of the workload, waits until each is confirmed, and lets the routers settle.
  - Each call is a whole state. What it leaves out is taken off the routes.
  - Before it gives the new pods more traffic, it waits until all that were asked for are ready.
  - It refuses a state that a route cannot express, and traffic for a Service that has no ready endpoint.
options:
  weight:
    description: The new version's percentage of the traffic that this workload had. Other backends keep theirs.
    type: raw
  match:
    description:
      - Requests that always go to the new version. Entries are alternatives, and all keys of one entry must hold.
      - The keys are C(headers), C(cookies), C(query_params), C(method) and C(path).
      - A value is an exact string, or a map with one of C(exact), C(prefix) and C(regex).
    type: raw
  mirror:
    description: The percentage of requests that is also copied to the new version, whose answers are dropped.
    type: raw
  sticky:
    description: Keep each client on the version that it first reached.
    type: raw
  destinations:
    description:
      - "Further receivers, each a map with C(weight) and either C(service) or C(side: baseline)."
      - Stable gets what remains.
    type: raw
"""

EXAMPLES = r"""
- name: Send a tenth of the traffic to the new version
  progressive.delivery.traffic_weight:
    namespace: shop
    name: web
    weight: 10
"""

RETURN = r"""
actions:
  description: What was written, in order.
  returned: always
  type: list
  elements: dict
  sample: [{action: update, kind: HTTPRoute, namespace: shop, name: web}]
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
weight:
  description: The weight asked for, and the one read back. With no route, the second follows the pod counts.
  returned: success
  type: dict
  sample: {requested: 10, effective: 10}
"""

from ..module_utils._commands import traffic_weight
from ..module_utils._commands.module import SCOPE_OPTIONS, Module, raw

MODULE = Module(traffic_weight.run, {**SCOPE_OPTIONS, **raw("weight", "match", "mirror", "sticky", "destinations")})


def main() -> None:
    MODULE.main()


if __name__ == "__main__":
    main()
