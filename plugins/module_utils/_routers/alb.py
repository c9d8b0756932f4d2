"""The AWS Load Balancer Controller: forward actions, kept as JSON in an Ingress's annotations."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from .._model.documents import Json, compact, dig, digest
from .._model.findings import Finding
from .._model.kinds import INGRESS, SERVICE, Ref
from .._model.scope import ServicePair
from .._model.steps import CANARY, Destination, Traffic
from .._model.templates import annotations_of
from . import alb_conditions, ingress
from .alb_api import OPTIONS, LoadBalancer
from .base import GROUNDWORK, Inexpressible
from .weighted import Rule, WeightedRouter

_CONTROLLER = "ingress.k8s.aws/alb"
_PREFIX = "alb.ingress.kubernetes.io/"
_ACTION, _CONDITIONS = _PREFIX + "actions.", _PREFIX + "conditions."
_BY_ANNOTATION = {"name": "use-annotation"}
_STICKINESS = "targetGroupStickinessConfig"
_STICKY = {"enabled": True, "durationSeconds": 3599}  # an odd duration, by which ours is told from the user's
_MOST_GROUPS = 5


class Alb(WeightedRouter):
    name = "alb"
    kinds = (INGRESS,)
    settle = 15
    features = ("match", "sticky", "destinations")
    option_names = OPTIONS
    weight_limit = 999

    def rules(self, item: Json) -> list[Rule]:
        """The forward actions that some path uses."""
        annotations, rules = dig(item, "metadata", "annotations", default={}), []
        backends = ingress.service_backends(item)
        for name in dict.fromkeys(backend["name"] for backend in backends if backend.get("port") == _BY_ANNOTATION):
            action = _parsed(annotations.get(_ACTION + name))
            if isinstance(config := dig(action, "forwardConfig"), dict):
                save = functools.partial(_store, annotations, _ACTION + name, action)
                rules.append(Rule(config, "targetGroups", name, save))
        return rules

    def service_of(self, entry: Json) -> str | None:
        return entry.get("serviceName") if self.ref.namespace == self.namespace else None

    def redirected(self, entry: Json, service: str) -> Json:
        return {**entry, "serviceName": service}

    def shares(self, pair: ServicePair, traffic: Traffic) -> dict[str, int]:
        """A destination is listed at weight 0 too, for `lay_groundwork`."""
        waiting = {entry.service or pair.of_side(entry.side or ""): 0 for entry in traffic.destinations}
        return {pair.name: 0, **waiting, **pair.split(traffic)}

    def backends(self, item: Json) -> set[str]:
        if self.ref.namespace != self.namespace:
            return set()
        return super().backends(item) | _direct_services(item)

    def recognise(self, item: Json, named: bool) -> set[str]:
        if self.leads_here(item) and (named or ingress.is_served_by(self.cluster, item, _CONTROLLER, "alb")):
            return self.backends(item)
        return set()

    def findings(self, item: Json, plan: Sequence[Traffic]) -> Iterator[Finding]:
        yield from super().findings(item, plan)
        yield from self._balancer.findings()

    def needs_node_port(self) -> bool:
        """Unless its targets are pod addresses, the controller sends traffic to a port on every node."""
        default = annotations_of(self.cluster.get(self.ref) or {}).get(_PREFIX + "target-type")
        services = [self.cluster.get(Ref(SERVICE, self.namespace, pair.name)) or {} for pair in self.pairs]
        exposed = [service for service in services if dig(service, "spec", "type") in ("NodePort", "LoadBalancer")]
        return any(annotations_of(service).get(_PREFIX + "target-type", default) != "ip" for service in exposed)

    def lay_groundwork(self, traffic: Traffic) -> None:
        """A target group is made when it is first listed, and needs time to get healthy. So it starts at weight 0."""
        live = self.cluster.get(self.ref) or {}
        weight = self.read_weight(live)
        receivers = [Destination(0, CANARY)] if traffic.reaches_canary and not weight else []
        receivers += [replace(entry, weight=0) for entry in traffic.destinations]
        wanted = {name for pair in self.pairs for name in self.shares(pair, Traffic(destinations=receivers))}
        if wanted - self.backends(live):
            self.release.unsettle(GROUNDWORK)
            self.write(Traffic(weight, destinations=receivers))
        if GROUNDWORK in self.release.record.unsettled:
            self.release.wait("the new target groups", lambda: self._unconfirmed(wanted - set(self.route.services)))

    def shape(self, item: Json, traffic: Traffic) -> None:
        if not self.route.rules:
            self._turn_backends_into_actions(item)
        rules = self.our_rules(item)
        if traffic.match:
            self._add_paths(item, rules, traffic.match)
        group_attributes = annotations_of(item).get(_PREFIX + "target-group-attributes", "")
        # AWS rejects an action over several sticky groups unless it is sticky itself.
        sticky = traffic.sticky or "stickiness.enabled=true" in group_attributes
        for rule in rules:
            self.split(rule, traffic)
            if len(rule.entries) > _MOST_GROUPS:
                raise Inexpressible(f"action {rule.name} would be past the limit of {_MOST_GROUPS} target groups.")
            if sticky and len(rule.entries) > 1 and not dig(rule.holder, _STICKINESS, "enabled"):
                rule.holder[_STICKINESS] = _STICKY
                rule.save()

    def strip(self, item: Json) -> None:
        for _host, paths in ingress.rules_with_paths(item):
            paths[:] = [path for path in paths if not _action_of(path).startswith(self._match_prefix)]
        prefixes = {_direct_prefix(pair.name): pair.name for pair in self.pairs}
        for backend in ingress.service_backends(item):
            for prefix, service in prefixes.items():
                if backend["name"].startswith(prefix):
                    port = backend["name"].removeprefix(prefix)
                    backend.update(name=service, port={"number": int(port)} if port.isdigit() else {"name": port})
        ours = tuple(kind + prefix for kind in (_ACTION, _CONDITIONS) for prefix in (self._match_prefix, *prefixes))
        annotations = dig(item, "metadata", "annotations", default={})
        for key in [key for key in annotations if key.startswith(ours)]:
            del annotations[key]
        for rule in self.rules(item):
            if rule.holder.get(_STICKINESS) == _STICKY and self.sends_here(rule):
                del rule.holder[_STICKINESS]
                rule.save()
        super().strip(item)

    def unconfirmed(self) -> str | None:
        return self._unconfirmed(set())

    def stable_unready(self) -> str | None:
        """After a promotion every stable target is new, and the load balancer has its own health checks."""
        return self._balancer.unhealthy(set(self.route.services)) if self._balancer.is_readable else None

    def evidence(self) -> str:
        return "api" if self._balancer.is_readable else "delay"

    @functools.cached_property
    def _balancer(self) -> LoadBalancer:
        return LoadBalancer(self.release.call, self.ref, self.cluster.get(self.ref) or {}, self.route.options)

    @property
    def _match_prefix(self) -> str:
        return f"pd-match-{digest(self.release.ref.name, 6)}-"

    def _unconfirmed(self, must_be_healthy: set[str]) -> str | None:
        if (live := self.cluster.get(self.ref)) is None or not self._balancer.is_readable:
            return None
        forwards = [{service: 1} for service in _direct_services(live)]
        for rule in self.rules(live):
            weighted = zip(map(self.service_of, rule.entries), self.weights_of(rule.entries), strict=True)
            forwards.append({service: weight for service, weight in weighted if service})
        return self._balancer.difference(forwards, self.our_services(), must_be_healthy)

    def _turn_backends_into_actions(self, item: Json) -> None:
        annotations = item["metadata"].setdefault("annotations", {})
        for backend in ingress.service_backends(item):
            if backend["name"] in self.route.services and backend["port"] != _BY_ANNOTATION:
                (port,) = backend["port"].values()
                name = f"{_direct_prefix(backend['name'])}{port}"
                group = {"serviceName": backend["name"], "servicePort": str(port), "weight": 100}
                annotations[_ACTION + name] = _forward(group)
                if conditions := annotations.get(_CONDITIONS + backend["name"]):
                    annotations[_CONDITIONS + name] = conditions
                backend.update(name=name, port=dict(_BY_ANNOTATION))

    def _add_paths(self, item: Json, rules: Sequence[Rule], entries: Sequence[Json]) -> None:
        """Conditions do not raise a rule, so each of ours goes just before the path that it narrows."""
        annotations = item["metadata"]["annotations"]
        canaries = {rule.name: self.with_weight(self.canary_of(rule), 100) for rule in rules}
        if not any(_action_of(path) in canaries for path in ingress.paths(item)):
            raise Inexpressible("`match` needs a path, and only the default backend leads here. Add one.")
        for host, paths in ingress.rules_with_paths(item):
            for path in [path for path in paths if _action_of(path) in canaries]:
                source = _action_of(path)
                for entry in entries:
                    name = self._match_prefix + digest([source, entry], 8)
                    conditions = [*(_parsed(annotations.get(_CONDITIONS + source)) or []), *alb_conditions.of(entry)]
                    alb_conditions.check_limits(host.get("host"), path, conditions)
                    annotations[_ACTION + name] = _forward(canaries[source])
                    annotations[_CONDITIONS + name] = compact(conditions)
                    backend = {"service": {"name": name, "port": dict(_BY_ANNOTATION)}}
                    paths.insert(paths.index(path), {**path, "backend": backend})


def _direct_services(item: Json) -> set[str]:
    """The Services that are plain backends, with no action between."""
    return {backend["name"] for backend in ingress.service_backends(item) if backend.get("port") != _BY_ANNOTATION}


def _direct_prefix(service: str) -> str:
    """Of the action that replaces a plain backend. The port follows, so the name alone can undo it."""
    return f"pd-{digest(service, 8)}-"


def _action_of(path: Json) -> str:
    service = dig(path, "backend", "service", default={})
    return str(service["name"]) if service.get("port") == _BY_ANNOTATION else ""


def _forward(group: Json) -> str:
    return compact({"type": "forward", "forwardConfig": {"targetGroups": [group]}})


def _store(annotations: Json, key: str, action: Json) -> None:
    annotations[key] = compact(action)


def _parsed(text: str | None) -> Any:
    """The controller ignores the case of keys, and older tools write `ForwardConfig`."""
    try:
        return json.loads(text or "", object_hook=lambda found: {k[:1].lower() + k[1:]: v for k, v in found.items()})
    except ValueError:
        return None
