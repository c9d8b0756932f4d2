"""Traefik's own kinds: IngressRoute and TraefikService, with version 3 of its rule language.

A backend that is mirrored or sticky is replaced by a stand-in: a TraefikService of ours that holds it. Only Traefik's
HTTP API shows what it is running.
"""

from __future__ import annotations

import functools
import http.client
import itertools
import json
import re
import time
from collections.abc import Iterator, Sequence
from urllib.parse import urlsplit

from ..._cluster.client import Cluster
from ..._errors import InvalidInput
from ..._input import values
from ..._model.documents import Json, clone, dig, digest
from ..._model.findings import Finding
from ..._model.kinds import ENDPOINT_SLICE, Kind, Ref
from ..._model.scope import ServicePair
from ..._model.selectors import of_labels
from ..._model.steps import Traffic
from ..base import Inexpressible
from ..matching import as_regex, with_cookie_header, without
from ..weighted import ADDED_RULE_WEIGHT, Rule, WeightedRouter
from . import gateway
from .gateway import service_of

INGRESS_ROUTE = Kind("traefik.io/v1alpha1", "IngressRoute", "ingressroutes")
TRAEFIK_SERVICE = Kind("traefik.io/v1alpha1", "TraefikService", "traefikservices")
_PROVIDER = "@kubernetescrd"
_POLL_SECONDS, _TIMEOUT_SECONDS = 0.5, 10
_DEEPEST = 10  # TraefikServices may name each other in a circle

_STAND_INS = "stand_ins"  # a note: the backend that each stand-in replaces
_THROUGH = "through"  # a note: our backend in each TraefikService that an IngressRoute names

_PATH = {"exact": "Path", "prefix": "PathPrefix", "regex": "PathRegexp"}


class TraefikApi:
    def __init__(self, url: str, cluster: Cluster, route: Ref, namespace: str, services: set[str]) -> None:
        if not url.startswith(("http://", "https://")) or "@" in url:
            raise InvalidInput("routes: options: api_url: give an http or https URL with no password. It is recorded.")
        self._url, self._cluster, self._route = url.rstrip("/"), cluster, route
        self._namespace, self._services = namespace, services
        self._running: Json = {}
        self._problem: str | None = None
        self._read_at: float | None = None

    def _refresh(self) -> str | None:
        """Read what Traefik runs, unless that has just been done. Returns why it cannot be read."""
        from ansible.module_utils.urls import open_url  # slow to import, and few releases need it

        if self._read_at is None or time.monotonic() - self._read_at >= _POLL_SECONDS:
            try:
                with open_url(f"{self._url}/api/rawdata", timeout=_TIMEOUT_SECONDS) as answer:
                    self._running = json.load(answer)
                self._problem = None if dig(self._running, "services") else f"{self._url} is not Traefik's API"
            except (OSError, ValueError, http.client.HTTPException) as error:
                self._problem = f"Cannot read Traefik's API at {self._url}: {error}"
            self._read_at = time.monotonic()
        return self._problem

    def difference(self, live: Json) -> str | None:
        if problem := self._refresh():
            return problem
        if self._route.kind == INGRESS_ROUTE:
            current = self._runs_routes(live["spec"]["routes"])
        else:
            name = f"{self._route.namespace}-{self._route.name}".replace(".", "-")
            current = self._runs_spec(live["spec"], self._service(name), 0)
        return None if current else f"{self._route}: Traefik does not run its latest version yet"

    def _runs_routes(self, routes: Sequence[Json]) -> bool:
        prefix = f"{self._route.namespace}-{self._route.name}-".replace(".", "-")
        # With several entry points, Traefik puts each one's name in front.
        name = re.compile(rf"(?:.+-)?{re.escape(prefix)}[0-9a-f]{{20}}{_PROVIDER}")
        routers = [router for key, router in dig(self._running, "routers", default={}).items() if name.fullmatch(key)]
        running = {router["rule"]: router for router in routers if router.get("status") != "disabled"}
        written = {route["match"]: route.get("services") or [] for route in routes}
        narrowings = tuple(f"({rule}) && (" for rule in written)
        if any(rule.startswith(narrowings) and rule not in written for rule in running):
            return False  # a route that we added for `match`, and have since removed
        ours = {rule: entries for rule, entries in written.items() if any(map(self._concerns_us, entries))}
        for rule, entries in ours.items():
            service = self._service(dig(running, rule, "service", default=""))
            if len(entries) == 1:  # a lone backend gets no weighted service around it
                current = self._runs_entry(entries[0], service, 0)
            else:
                current = self._runs_list(entries, service, 0)
            if not current:
                return False
        return True

    def _runs_spec(self, spec: Json, service: Json, depth: int) -> bool:
        if mirroring := spec.get("mirroring"):
            wanted = [mirror.get("percent", 0) for mirror in mirroring.get("mirrors", [])]
            found = [mirror.get("percent", 0) for mirror in dig(service, "mirroring", "mirrors", default=[])]
            main = self._service(dig(service, "mirroring", "service", default=""))
            return wanted == found and self._runs_entry(mirroring, main, depth)
        weighted = spec.get("weighted") or spec.get("highestRandomWeight")
        return not weighted or self._runs_list(weighted.get("services") or [], service, depth)

    def _runs_list(self, entries: Sequence[Json], service: Json, depth: int) -> bool:
        found = dig(service.get("weighted") or service.get("highestRandomWeight"), "services", default=[])
        if [entry.get("weight", 1) for entry in entries] != [child.get("weight", 1) for child in found]:
            return False
        carrying = [(entry, child) for entry, child in zip(entries, found, strict=True) if entry.get("weight", 1)]
        return all(self._runs_entry(entry, self._service(child["name"]), depth) for entry, child in carrying)

    def _runs_entry(self, entry: Json, service: Json, depth: int) -> bool:
        """A Service is known by its addresses, so this also shows that Traefik has dropped pods that are gone."""
        if not self._concerns_us(entry) or depth > _DEEPEST:
            return True
        if entry.get("kind") == TRAEFIK_SERVICE.name:
            inner = self._cluster.get(Ref(TRAEFIK_SERVICE, self._route.namespace, entry["name"]))
            return self._runs_spec(dig(inner, "spec", default={}), service, depth + 1)
        servers = {urlsplit(server["url"]).hostname for server in dig(service, "loadBalancer", "servers", default=[])}
        if entry.get("nativeLB") or entry.get("nodePortLB"):
            return bool(servers)
        selector = of_labels({"kubernetes.io/service-name": entry["name"]})
        slices = self._cluster.select(ENDPOINT_SLICE, self._namespace, selector)
        addresses = {address for item in slices for end in item.get("endpoints") or [] for address in end["addresses"]}
        return bool(servers) and servers <= addresses

    def _concerns_us(self, entry: Json) -> bool:
        if entry.get("kind") == TRAEFIK_SERVICE.name:
            is_local = entry.get("namespace", self._route.namespace) == self._route.namespace
            return is_local and "@" not in entry["name"]  # with an @ it is another provider's
        return service_of(entry, self._route.namespace, self._namespace) in self._services

    def _service(self, name: str) -> Json:
        return dict(self._running["services"].get(name if "@" in name else name + _PROVIDER, {}))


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

    def managed_kinds(self) -> list[tuple[Kind, str]]:
        return [(TRAEFIK_SERVICE, self.ref.namespace)]

    def managed_for(self, item: Json, traffic: Traffic) -> dict[Ref, Json]:
        specs = self._mutate(clone(item), traffic)
        return {Ref(TRAEFIK_SERVICE, self.ref.namespace, name): {"spec": spec} for name, (spec, _old) in specs.items()}

    def write_prerequisites(self, traffic: Traffic) -> None:
        if live := self.cluster.get(self.ref):
            for name, (_spec, backend) in self._mutate(self.as_written(live), traffic).items():
                self.route.notes.setdefault(_STAND_INS, {})[name] = backend
        super().write_prerequisites(traffic)

    def mutate(self, item: Json, traffic: Traffic) -> None:
        self._mutate(item, traffic)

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
        item, stand_ins = clone(item), self.managed.find(TRAEFIK_SERVICE, self.ref.namespace)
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

    def _mutate(self, item: Json, traffic: Traffic) -> dict[str, tuple[Json, Json]]:
        """Returns the stand-ins by name: each one's spec, and the backend that it replaces."""
        stand_ins: dict[str, tuple[Json, Json]] = {}
        rules = self.our_rules(item)
        if traffic.match and self._is_ingress_route:
            self._add_routes(item, traffic)

        def stand_in(spec: Json, entry: Json) -> Json:
            name = self.managed.name(digest(spec, 8))  # a new one for each state, so the switch is one write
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
        taken = {rule_priority(route) for route in others}
        for route, canary in leading:
            if (priority := rule_priority(route) + 1) in taken:
                raise Inexpressible(f"`match` needs the priority {priority}, which another route has. Space them out.")
            added = {"match": narrowed_rule(route, traffic.match), "priority": priority}
            backends = [self.with_weight(canary, ADDED_RULE_WEIGHT)]
            routes.insert(routes.index(route), {**route, **added, "services": backends})


def _weight(entry: Json) -> Json:
    return {"weight": entry["weight"]} if "weight" in entry else {}


def _unweighted(item: Json) -> list[Json]:
    paths = (("mirroring",), ("failover", "service"), ("failover", "fallback"))
    return [entry for path in paths if (entry := dig(item, "spec", *path))]


def rule_priority(route: Json) -> int:
    """Unless it is given, the length of the rule."""
    return int(route.get("priority") or len(route["match"].encode()))


def narrowed_rule(route: Json, entries: Sequence[Json]) -> str:
    if route.get("syntax") == "v2":
        raise Inexpressible("`match` is written in Traefik's v3 rule syntax, and a route has `syntax: v2`. Convert it.")
    return f"({route['match']}) && ({' || '.join(map(_condition, entries))})"


def _condition(entry: Json) -> str:
    entry, calls = with_cookie_header(entry), []
    for part, matcher in (("headers", "Header"), ("query_params", "Query")):
        for name, test in sorted(entry.get(part, {}).items()):
            if "exact" in test:
                calls.append(_call(matcher, name, test["exact"]))
            else:
                calls.append(_call(f"{matcher}Regexp", name, as_regex(test)))
    if "method" in entry:
        calls.append(_call("Method", entry["method"]))
    for how, value in entry.get("path", {}).items():
        calls.append(_call(_PATH[how], as_regex(entry["path"]) if how == "regex" else value))
    return f"({' && '.join(calls)})"


def _call(matcher: str, *arguments: str) -> str:
    """Arguments are Go strings. A backtick cannot be escaped inside backticks."""
    quoted = [json.dumps(text, ensure_ascii=False) if "`" in text else f"`{text}`" for text in arguments]
    return f"{matcher}({', '.join(quoted)})"
