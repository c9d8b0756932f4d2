"""Contour's HTTPProxy, beyond its description: `match`. Of two routes for a path, the one with more tests wins."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..._model.documents import Json, dig
from ..._model.findings import Finding, warning
from ..._model.steps import Traffic
from ..base import Inexpressible
from ..declared.router import Declared
from ..matching import allow_only, as_regex, with_cookie_header
from ..weighted import ADDED_RULE_WEIGHT

_CONDITIONS = {"headers": "header", "query_params": "queryParameter"}


class Contour(Declared):
    features = ("match", "destinations")

    def hazards(self, item: Json, plan: Sequence[Traffic]) -> Iterator[Finding]:
        yield from super().hazards(item, plan)
        others = [rule.holder for rule in self.rules(item) if not self.sends_here(rule)]
        if any(traffic.match for traffic in plan) and any(map(_tested, others)):
            yield warning(f"{self.ref}: a request that meets both `match` and another route may go to the canary.")

    def mutate(self, item: Json, traffic: Traffic) -> None:
        allow_only(traffic.match, "headers", "cookies", "query_params")
        routes = dig(item, "spec", "routes", default=[])
        http_rules = [rule for rule in self.our_rules(item) if any(rule.holder is route for route in routes)]
        if traffic.match and not http_rules:
            raise Inexpressible("`match` needs one of `routes`, and only `tcpproxy` leads here. Take it out.")
        added = [
            {
                **rule.holder,
                "conditions": _conditions(rule.holder, entry),
                "services": [self.with_weight(self.canary_of(rule), ADDED_RULE_WEIGHT)],
            }
            for rule in http_rules
            for entry in traffic.match
        ]
        super().mutate(item, traffic)
        routes += added  # at the end, where they change no rule's number

    def strip(self, item: Json) -> None:
        routes = dig(item, "spec", "routes", default=[])
        routes[:] = [route for route in routes if not self.is_added(route.get("services") or [])]
        super().strip(item)


def _tested(route: Json) -> set[tuple[str, str]]:
    conditions = route.get("conditions") or []
    return {(key, each[key]["name"].lower()) for each in conditions for key in _CONDITIONS.values() if key in each}


def _conditions(route: Json, entry: Json) -> list[Json]:
    conditions, entry = list(route.get("conditions") or []), with_cookie_header(entry)
    for part, key in _CONDITIONS.items():
        for name, test in sorted(entry.get(part, {}).items()):
            if (key, name.lower()) in _tested(route):  # two exact tests of one name make the whole proxy invalid
                raise Inexpressible(f"a route tests {name} already. Match on another.")
            conditions.append({key: {"name": name, **(test if "exact" in test else {"regex": as_regex(test)})}})
    return conditions
