"""Istio's VirtualService. The canary is another host, or another subset of the same one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .._model.documents import Json, dig, digest
from .._model.findings import Finding
from .._model.kinds import Kind, Ref
from .._model.steps import Traffic
from . import hosts, istio_matches
from .base import Inexpressible, receiving_sides
from .istio_subsets import VERSIONS, Subsets
from .matching import without
from .weighted import Rule, WeightedRouter


class Istio(WeightedRouter):
    name = "istio"
    kinds = tuple(Kind(f"networking.istio.io/{version}", "VirtualService", "virtualservices") for version in VERSIONS)
    crosses_namespaces = True
    features = ("match", "mirror", "destinations")
    option_names = ("by",)
    tells_workloads_apart = True

    @property
    def subsets(self) -> Subsets:
        return Subsets(self)

    def rules(self, item: Json) -> list[Rule]:
        routes = [route for key in ("http", "tls", "tcp") for route in dig(item, "spec", key, default=[])]
        return [Rule(route, "route", route.get("name")) for route in routes]

    def service_of(self, entry: Json) -> str | None:
        service = self.host_service(entry)
        return service and self.subsets.service_of(service, dig(entry, "destination", "subset"))

    def host_service(self, entry: Json) -> str | None:
        return hosts.service_named(dig(entry, "destination", "host", default=""), self.ref.namespace, self.namespace)

    def redirected(self, entry: Json, service: str) -> Json:
        destination = entry["destination"]
        if subset := self.subsets.subset_for(self.host_service(entry), service):
            return {**entry, "destination": {**destination, "subset": subset}}
        host = hosts.renamed(destination["host"], service)
        return {**entry, "destination": {**without(destination, "subset"), "host": host}}

    def weights_of(self, entries: Sequence[Json]) -> list[int]:
        """A lone destination gets everything, whatever its weight."""
        default = 100 if len(entries) == 1 else 0
        return [entry.get("weight") or default for entry in entries]

    def recognise(self, item: Json, named: bool) -> set[str]:
        entries = [entry for rule in self.rules(item) for entry in rule.entries]
        self.subsets.survey([(self.host_service(entry), dig(entry, "destination", "subset")) for entry in entries])
        return self.backends(item)

    def findings(self, item: Json, plan: Sequence[Traffic]) -> Iterator[Finding]:
        yield from super().findings(item, plan)
        yield from self.subsets.findings()

    def companion_kinds(self) -> list[tuple[Kind, str]]:
        return [(ref.kind, ref.namespace) for ref in self.subsets.destination_rules()]

    def companions_for(self, item: Json, traffic: Traffic) -> dict[Ref, Json]:
        return self.subsets.rules_for(receiving_sides(traffic))

    def lay_groundwork(self, traffic: Traffic) -> None:
        self.subsets.add(receiving_sides(traffic))
        super().lay_groundwork(traffic)

    def carries(self, traffic: Traffic) -> bool:
        return super().carries(traffic) and self.subsets.exist(receiving_sides(traffic))

    def clean_up(self) -> None:
        self.subsets.remove()
        super().clean_up()

    def shape(self, item: Json, traffic: Traffic) -> None:
        rules, http = self.our_rules(item), dig(item, "spec", "http", default=[])
        http_rules = [rule for rule in rules if any(rule.holder is route for route in http)]
        if (traffic.match or traffic.mirror) and not http_rules:
            raise Inexpressible("`match` and `mirror` need an http route, and none leads here. Take them out.")
        for number, rule in enumerate(http_rules, 1):
            route, canary = rule.holder, self.canary_of(rule)
            if matches := istio_matches.derived(route, traffic.match):
                added = {"name": f"{self._added_prefix}{number}", "match": matches, "route": [canary]}
                http.insert(next(i for i, other in enumerate(http) if other is route), {**route, **added})
            if traffic.mirror:
                _add_mirror(route, canary["destination"], traffic.mirror)
        for rule in rules:
            self.split(rule, traffic)

    def strip(self, item: Json) -> None:
        http = dig(item, "spec", "http", default=[])
        http[:] = [route for route in http if not route.get("name", "").startswith(self._added_prefix)]
        for route in http:
            if self.is_canary({"destination": route.get("mirror")}):
                del route["mirror"]
                route.pop("mirrorPercentage", None)
            if any(map(self.is_canary, route.get("mirrors", []))):
                route["mirrors"] = [mirror for mirror in route["mirrors"] if not self.is_canary(mirror)]
        super().strip(item)

    @property
    def _added_prefix(self) -> str:
        return f"progressive-delivery-{digest(str(self.release.ref), 6)}-"


def _add_mirror(route: Json, destination: Json, percent: int) -> None:
    if "mirror" in route:
        raise Inexpressible("a route has a `mirror` already. Move it to the list `mirrors`, which can hold ours too.")
    if route.get("mirrors"):
        route["mirrors"] = [*route["mirrors"], {"destination": destination, "percentage": {"value": percent}}]
    else:
        route.update(mirror=destination, mirrorPercentage={"value": percent})
