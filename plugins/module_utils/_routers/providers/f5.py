"""F5 NGINX's VirtualServer and VirtualServerRoute, beyond their description.

The API server checks little of them, and the controller drops the whole host for one fault.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..._model.documents import Json, dig
from ..._model.findings import Finding
from ..._model.steps import Traffic
from ..declared.router import Declared


class F5(Declared):
    def hazards(self, item: Json, plan: Sequence[Traffic]) -> Iterator[Finding]:
        yield from super().hazards(item, plan)
        for upstream in dig(item, "spec", "upstreams", default=[]):
            if upstream.get("service") in self.route.services and upstream.get("subselector"):
                yield Finding(
                    f"{self.ref}: upstream {upstream.get('name')} has a subselector, which may miss the new pods. "
                    "Give it a Service that selects those pods, with no subselector."
                )
