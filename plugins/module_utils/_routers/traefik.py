"""Traefik's own kinds: IngressRoute and TraefikService.

A backend that is mirrored or sticky is replaced by a stand-in: a TraefikService of ours that holds it.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence

from .._input import values
from .._model.documents import Json, clone, dig, digest
from .._model.findings import Finding
from .._model.kinds import Kind, Ref
from .._model.scope import ServicePair
from .._model.steps import Traffic
from . import gateway, traefik_rules
from .base import Inexpressible
from .matching import without
from .traefik_api import INGRESS_ROUTE, TRAEFIK_SERVICE, TraefikApi
from .weighted import ADDED_RULE_WEIGHT, Rule, WeightedRouter

_STAND_INS = "stand_ins"  # a note: the backend that each stand-in replaces
_THROUGH = "through"  # a note: our backend in each TraefikService that an IngressRoute names


class Traefik(WeightedRouter):
    name = "traefik"
    kinds = (INGRESS_ROUTE, TRAEFIK_SERVICE)
    crosses_namespaces = True
    features = ("match", "mirror", "sticky", "destinations")
    option_names = ("api_url",)

    def rules(self, item: Json) -> list[Rule]:
        spec = item.get("spec") or {}
        holders = spec.get("routes") or [spec[key] for key in ("weighted", "highestRandomWeight") if key in spec]
        return [Rule(holder, "services") for holder in holders]

    def service_of(self, entry: Json) -> str | None:
        return gateway.service_of(entry, self.ref.namespace, self.namespace)

    def redirected(self, entry: Json, service: str) -> Json:
        return {**entry, "name": service}

    def shares(self, pair: ServicePair, traffic: Traffic) -> dict[str, int]:
        """A listed Service with no endpoints fails the whole route, even at weight 0. Stable may be rolling."""
        return {pair.canary: 100} if traffic.weight == 100 and not pair.borrowed else pair.split(traffic)

    def sends_here(self, rule: Rule) -> bool:
        return super().sends_here(rule) or bool(self._behind(rule))

    def backends(self, item: Json) -> set[str]:
        indirect = [found for rule in self.rules(item) if (found := self._behind(rule))]
        return super().backends(item) | set(filter(None, map(self.service_of, [*indirect, *_unweighted(item)])))

    def recognise(self, item: Json, named: bool) -> set[str]:
        if self._is_ingress_route and self.ref.namespace == self.namespace:
            chosen = [rule for number, rule in enumerate(self.rules(item), 1) if self.is_chosen(number, rule)]
            entries = [entry for rule in chosen for entry in rule.entries]
            for name in filter(None, map(self._traefik_service, entries)):
                rules = self.rules(self.cluster.get(Ref(TRAEFIK_SERVICE, self.namespace, name)) or {})
                if ours := [entry for rule in rules for entry in rule.entries if self.pair_of(entry)]:
                    self.route.notes.setdefault(_THROUGH, {})[name] = without(ours[0], "weight")
        return self.backends(item)

    def findings(self, item: Json, plan: Sequence[Traffic]) -> Iterator[Finding]:
        yield from super().findings(item, plan)
        if any(map(self.pair_of, _unweighted(item))):
            yield Finding(f"{self.ref} cannot carry weights. Put a weighted TraefikService between it and the Service.")
        if problem := self.is_untouched() and self.objection():
            yield Finding(f"{problem}, so no step could be confirmed. Mend or unset the route's `api_url`.")
        routes = self.release.record.scope.routes
        fronted = self._is_ingress_route or any(self.ref.name in route.notes.get(_THROUGH, {}) for route in routes)
        if not fronted and any(traffic.match for traffic in plan):
            yield Finding(f"{self.ref}: `match` needs the IngressRoute that leads to it. Add that to rollout_routes.")
        moved = {route.ref.name for route in routes if route.ref.kind == TRAEFIK_SERVICE}
        for name in self.route.notes.get(_THROUGH, {}).keys() - moved:
            yield Finding(f"{self.ref} leads here through TraefikService {name}. Add that to rollout_routes.")

    def unconfirmed(self) -> str | None:
        live = self.cluster.get(self.ref)
        return self._api.difference(live) if live and self._api else None

    def objection(self) -> str | None:
        return self.unconfirmed()

    def evidence(self) -> str:
        return "api" if self._api else "delay"

    @functools.cached_property
    def _api(self) -> TraefikApi | None:
        url = values.optional(values.text, self.route.options, "api_url", "routes: options")
        return TraefikApi(url, self.cluster, self.ref, self.namespace, self.our_services()) if url else None

    def companion_kinds(self) -> list[tuple[Kind, str]]:
        return [(TRAEFIK_SERVICE, self.ref.namespace)]

    def companions_for(self, item: Json, traffic: Traffic) -> dict[Ref, Json]:
        specs = self._shape(clone(item), traffic)
        return {Ref(TRAEFIK_SERVICE, self.ref.namespace, name): {"spec": spec} for name, (spec, _old) in specs.items()}

    def lay_groundwork(self, traffic: Traffic) -> None:
        if live := self.cluster.get(self.ref):
            for name, (_spec, backend) in self._shape(self.unshaped(live), traffic).items():
                self.route.notes.setdefault(_STAND_INS, {})[name] = backend
        super().lay_groundwork(traffic)

    def shape(self, item: Json, traffic: Traffic) -> None:
        self._shape(item, traffic)

    def strip(self, item: Json) -> None:
        stand_ins = self.route.notes.get(_STAND_INS, {})
        for rule in self.rules(item):
            if self._is_ingress_route and self.is_added(rule.entries):
                item["spec"]["routes"].remove(rule.holder)
            for index, entry in enumerate(rule.entries):
                if backend := stand_ins.get(self._traefik_service(entry)):
                    rule.entries[index] = {**backend, **_weight(entry)}
        self._list_stable_again(item)
        super().strip(item)

    def read_weight(self, item: Json) -> int:
        """A sticky stand-in holds the weights itself, and a mirroring one hides the stable backend."""
        item, stand_ins = clone(item), self.companions.find(TRAEFIK_SERVICE, self.ref.namespace)
        specs = {ref.name: stand_in["spec"] for ref, stand_in in stand_ins.items()}
        named = [specs.get(self._traefik_service(e) or "", {}) for rule in self.rules(item) for e in rule.entries]
        documents = [item, *(clone({"spec": spec}) for spec in named if "weighted" in spec)]
        for entries in (rule.entries for document in documents for rule in self.rules(document)):
            for index, entry in enumerate(entries):
                if mirroring := specs.get(self._traefik_service(entry) or "", {}).get("mirroring"):
                    entries[index] = {**mirroring, **_weight(entry)}
        for document in documents:
            self._list_stable_again(document)
        return max(map(super().read_weight, documents))

    def _list_stable_again(self, item: Json) -> None:
        """Undo what `shares` does at weight 100."""
        for rule, pair in itertools.product(self.rules(item), self.pairs):
            if pair.borrowed or self.is_added(rule.entries):
                continue
            services = list(map(self.service_of, rule.entries))
            if pair.canary in services and pair.name not in services:
                index = services.index(pair.canary)
                rule.entries.insert(index, self.with_weight(self.redirected(rule.entries[index], pair.name), 0))

    @property
    def _is_ingress_route(self) -> bool:
        return self.ref.kind == INGRESS_ROUTE

    def _traefik_service(self, entry: Json) -> str | None:
        is_local = entry.get("namespace", self.ref.namespace) == self.ref.namespace
        return entry["name"] if entry.get("kind") == TRAEFIK_SERVICE.name and is_local else None

    def _behind(self, rule: Rule) -> Json | None:
        """Our backend in a TraefikService of the user's that this rule names."""
        through = self.route.notes.get(_THROUGH, {})
        return next(filter(None, (through.get(self._traefik_service(entry)) for entry in rule.entries)), None)

    def _shape(self, item: Json, traffic: Traffic) -> dict[str, tuple[Json, Json]]:
        """Returns the stand-ins by name: each one's spec, and the backend that it replaces."""
        stand_ins: dict[str, tuple[Json, Json]] = {}
        rules = self.our_rules(item)
        if traffic.match and self._is_ingress_route:
            self._add_routes(item, traffic)

        def stand_in(spec: Json, entry: Json) -> Json:
            name = self.companions.name(digest(spec, 8))  # a new one for each state, so the switch is one write
            stand_ins[name] = (spec, without(entry, "weight"))
            return {"name": name, "kind": TRAEFIK_SERVICE.name, **_weight(entry)}

        def mirrored(entry: Json, pair: ServicePair) -> Json:
            if not traffic.mirror or self.service_of(entry) != pair.name:
                return entry
            main = without(entry, "weight")
            mirrors = [{**self.redirected(main, pair.canary), "percent": traffic.mirror}]
            return stand_in({"mirroring": {**main, "mirrors": mirrors}}, entry)

        for rule in rules:
            if not traffic.sticky:
                self.split(rule, traffic)
            for index, entry in enumerate(rule.entries):
                if (pair := self.pair_of(entry)) and traffic.sticky:
                    shares = self.shares(pair, traffic).items()
                    sides = [mirrored(self.with_weight(self.redirected(entry, s), w), pair) for s, w in shares]
                    sticky = {"cookie": {"name": f"{pair.name}-version", "httpOnly": True}}
                    rule.entries[index] = stand_in({"weighted": {"services": sides, "sticky": sticky}}, entry)
                elif pair:
                    rule.entries[index] = mirrored(entry, pair)
        return stand_ins

    def _add_routes(self, item: Json, traffic: Traffic) -> None:
        routes, leading = item["spec"]["routes"], []
        for number, rule in enumerate(self.rules(item), 1):
            backends = [*rule.entries, *filter(None, [self._behind(rule)])]
            if self.is_chosen(number, rule) and any(map(self.pair_of, backends)):
                leading.append((rule.holder, self.canary_of(Rule({"services": backends}, "services"))))
        others = [route for route in routes if all(route is not ours for ours, _canary in leading)]
        taken = {traefik_rules.priority(route) for route in others}
        for route, canary in leading:
            if (priority := traefik_rules.priority(route) + 1) in taken:
                raise Inexpressible(f"`match` needs the priority {priority}, which another route has. Space them out.")
            added = {"match": traefik_rules.narrowed(route, traffic.match), "priority": priority}
            backends = [self.with_weight(canary, ADDED_RULE_WEIGHT)]
            routes.insert(routes.index(route), {**route, **added, "services": backends})


def _weight(entry: Json) -> Json:
    return {"weight": entry["weight"]} if "weight" in entry else {}


def _unweighted(item: Json) -> list[Json]:
    paths = (("mirroring",), ("failover", "service"), ("failover", "fallback"))
    return [entry for path in paths if (entry := dig(item, "spec", *path))]
