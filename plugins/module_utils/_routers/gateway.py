"""Gateway API: HTTPRoute and GRPCRoute."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .._model.documents import Json, dig
from .._model.findings import Finding, caution
from .._model.kinds import Kind
from .._model.steps import Traffic
from . import gateway_matches, gateway_parents
from .base import Inexpressible
from .gateway_parents import GROUP
from .matching import allow_only, without
from .weighted import ADDED_RULE_WEIGHT, Rule, WeightedRouter

HTTP_ROUTE = Kind(f"{GROUP}/v1", "HTTPRoute", "httproutes")
GRPC_ROUTE = Kind(f"{GROUP}/v1", "GRPCRoute", "grpcroutes")
_MIRROR = "RequestMirror"
_MOST_IN_A_RULE = {"backendRefs": 16, "filters": 16, "matches": 64}
_MOST_RULES, _MOST_MATCHES = 16, 128


def service_of(backend: Json, home: str, namespace: str) -> str | None:
    is_service = backend.get("kind", "Service") == "Service" and not backend.get("group")
    return backend.get("name") if is_service and backend.get("namespace", home) == namespace else None


class Gateway(WeightedRouter):
    name = "gateway"
    kinds = (HTTP_ROUTE, Kind(f"{GROUP}/v1beta1", "HTTPRoute", "httproutes"), GRPC_ROUTE)
    crosses_namespaces = True
    features = ("match", "mirror", "destinations")

    def rules(self, item: Json) -> list[Rule]:
        return [Rule(rule, "backendRefs", rule.get("name")) for rule in dig(item, "spec", "rules", default=[])]

    def service_of(self, entry: Json) -> str | None:
        return service_of(entry, self.ref.namespace, self.namespace)

    def redirected(self, entry: Json, service: str) -> Json:
        return {**entry, "name": service}

    def findings(self, item: Json, plan: Sequence[Traffic]) -> Iterator[Finding]:
        yield from super().findings(item, plan)
        yield from gateway_parents.feature_findings(self.cluster, self.ref, item, plan)
        receivers = {name for pair in self.pairs for t in (*plan, Traffic(100)) for name in pair.split(t)}
        yield from gateway_parents.grant_findings(self.cluster, self.ref, self.namespace, receivers)
        if rejected := self.is_untouched() and self.objection():
            yield Finding(f"{rejected}, so neither a step nor an abort could be confirmed. Mend the route first.")
        elif problem := self.unconfirmed():
            yield caution(f"{problem}. No step can pass until it is accepted.")
        others = [rule.holder for rule in self.rules(self.unshaped(item)) if not self.sends_here(rule)]
        if any(traffic.match for traffic in plan) and any(map(gateway_matches.tests_more_than_paths, others)):
            yield caution(f"{self.ref}: a request that meets both `match` and another rule may go to the canary.")

    def shape(self, item: Json, traffic: Traffic) -> None:
        is_http = self.ref.kind != GRPC_ROUTE
        if not is_http:
            allow_only(traffic.match, "headers", "cookies")
        rules = item["spec"]["rules"]
        as_written = list(rules)
        for rule in self.our_rules(item):
            canary = self.canary_of(rule)
            matches = gateway_matches.derived(rule.holder, as_written, traffic.match, is_http)
            # A rule that replaces a prefix may have only one match.
            groups = [[match] for match in matches] if gateway_matches.replaces_prefix(rule.holder) else [matches]
            added = {**without(rule.holder, "name"), "backendRefs": [self.with_weight(canary, ADDED_RULE_WEIGHT)]}
            # Of two rules that are equally specific, the first wins.
            position = next(index for index, other in enumerate(rules) if other is rule.holder)
            rules[position:position] = [{**added, "matches": group} for group in groups if group]
            if traffic.mirror:
                rule.holder["filters"] = [*rule.holder.get("filters", []), _mirror(canary, traffic.mirror)]
            self.split(rule, traffic)
        _check_limits(rules)

    def strip(self, item: Json) -> None:
        for rule in self.rules(item):
            filters = rule.holder.get("filters") or []
            kept = [f for f in filters if not self.is_canary(dig(f, "requestMirror", "backendRef", default={}))]
            if self.is_added(rule.entries):
                item["spec"]["rules"].remove(rule.holder)
            elif kept != filters:
                rule.holder["filters"] = kept
                if not kept:
                    del rule.holder["filters"]
        super().strip(item)

    def unconfirmed(self) -> str | None:
        live = self.cluster.get(self.ref)
        return gateway_parents.unaccepted(self.ref, live) if live else None

    def objection(self) -> str | None:
        live = self.cluster.get(self.ref)
        return gateway_parents.rejection(self.ref, live) if live else None

    def evidence(self) -> str:
        return "status" if dig(self.cluster.get(self.ref), "spec", "parentRefs") else "delay"


def _mirror(canary: Json, percent: int) -> Json:
    share = {"percent": percent} if percent < 100 else {}  # older gateways can only mirror everything
    return {"type": _MIRROR, "requestMirror": {"backendRef": without(canary, "filters"), **share}}


def _check_limits(rules: list[Json]) -> None:
    matches = sum(len(rule.get("matches") or []) for rule in rules)
    counts = [("rules", len(rules), _MOST_RULES), ("matches", matches, _MOST_MATCHES)]
    for rule in rules:
        counts += [(f"{key} in a rule", len(rule.get(key) or []), most) for key, most in _MOST_IN_A_RULE.items()]
    for what, count, most in counts:
        if count > most:
            raise Inexpressible(f"a step needs {count} {what}, past the limit of {most}. Choose fewer with `rules`.")
