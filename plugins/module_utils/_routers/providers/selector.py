"""Blue/green with no route: the Service's own selector is the switch."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence

from ..._model.documents import Json, dig
from ..._model.findings import Finding
from ..._model.kinds import SERVICE
from ..._model.service_ports import PORTS_GROUP
from ..._model.steps import CANARY, Traffic
from ..._state.record import ABORTING
from ..._state.sides import side_selector
from ..base import TRAFFIC_GROUP, EditingRouter


class Selector(EditingRouter):
    name = "selector"
    kinds = (SERVICE,)

    def backends(self, item: Json) -> set[str]:
        return {self.ref.name}

    def findings(self, item: Json, plan: Sequence[Traffic]) -> Iterator[Finding]:
        yield from super().findings(item, plan)
        if any(traffic.weight not in (0, 100) for traffic in plan):
            yield Finding(f"{self.ref} has no route, so its selector is switched. Use a weight of 0 or 100.")

    def mutate(self, item: Json, traffic: Traffic) -> None:
        if traffic.weight:
            item["spec"]["selector"] = side_selector(self.release.record, item["spec"]["selector"], CANARY)

    def apply(self, traffic: Traffic) -> None:
        """Where the release changes the Service's ports, they switch in the same write."""
        record = self.release.record
        staged = next((each for each in record.ports if each.service == self.ref.name), None)
        if staged is None:
            super().apply(traffic)
            return
        leads_to_new_pods = traffic.weight or (record.promoted and record.stage != ABORTING)
        switch = functools.partial(self.mutate, traffic=traffic) if traffic.diverted else None
        self.journal.edit(self.ref, {TRAFFIC_GROUP: switch, PORTS_GROUP: staged.give if leads_to_new_pods else None})

    def strip(self, item: Json) -> None:
        """A selector is a map, which the journal restores key by key."""

    def read_weight(self, item: Json) -> int:
        selector = dig(item, "spec", "selector", default={})
        return 100 if selector == side_selector(self.release.record, selector, CANARY) else 0
