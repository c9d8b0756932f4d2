"""The AWS Load Balancer Controller: forward actions and conditions, kept as JSON in an Ingress's annotations.

A target group is made when it is first listed and deleted when it no longer is. So it is listed at weight 0 both
before it gets traffic, to get healthy, and afterwards, to drain.
"""

from __future__ import annotations

import contextlib
import functools
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ...._model.documents import Json, compact, dig, digest
from ...._model.findings import Finding
from ...._model.kinds import INGRESS, SERVICE, Ref
from ...._model.scope import ServicePair
from ...._model.steps import BASELINE, CANARY, Destination, Traffic
from ...._model.templates import annotations_of
from ...._state.record import ROUTES
from ... import ingress, splits
from ...base import PREREQUISITES, Inexpressible
from ...weighted import Rule, WeightedRouter
from .api import OPTIONS, LoadBalancer
from .conditions import check_limits, narrowed_conditions

_CONTROLLER = "ingress.k8s.aws/alb"
_PREFIX = "alb.ingress.kubernetes.io/"
# The controller looks these up by the name of a path's backend.
_ACTION, _CONDITIONS, _TRANSFORMS = (_PREFIX + key for key in ("actions.", "conditions.", "transforms."))
_AUTH, _AUTH_TYPE = _PREFIX + "auth-", _PREFIX + "auth-type"
_BY_ANNOTATION = {"name": "use-annotation"}
_STICKINESS = "targetGroupStickinessConfig"
_STICKY = {"enabled": True, "durationSeconds": 3599}  # an odd duration, by which ours is told from the user's
_MOST_GROUPS = 5
_SETTLES_UNSEEN = 4  # for a new group whose health we cannot read: to be made, filled and checked twice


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
                rules.append(Rule(config, "targetGroups", name, annotations[_ACTION + name], save))
        return rules

    def service_of(self, entry: Json) -> str | None:
        return entry.get("serviceName") if self.ref.namespace == self.namespace else None

    def redirected(self, entry: Json, service: str) -> Json:
        return {**entry, "serviceName": service}

    def shares(self, pair: ServicePair, traffic: Traffic) -> dict[str, int]:
        """A destination is listed at weight 0 too, while it warms up or drains."""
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

    def hazards(self, item: Json, plan: Sequence[Traffic]) -> Iterator[Finding]:
        """The controller reads a login from a Service only while that is an action's one target group."""
        original = self.as_written(item)
        self._turn_backends_into_actions(original)
        alone = {self.service_of(rule.entries[0]) for rule in self.our_rules(original) if len(rule.entries) == 1}
        if any(traffic.match for traffic in plan):
            alone |= {pair.canary for pair in self.pairs if pair.borrowed}
        for service in sorted(filter(None, alone)):
            if _login(self._settings(item, service)) != _login(annotations_of(item)):
                yield Finding(
                    f"{self.ref}: the {_AUTH}* annotations of Service {service} count only while an action has no "
                    "other target group, so the release would change who has to log in. Move them to the Ingress."
                )

    def needs_node_port(self) -> bool:
        """Unless its targets are pod addresses, the controller sends traffic to a port on every node."""
        default = annotations_of(self.cluster.get(self.ref) or {}).get(_PREFIX + "target-type")
        services = [self.cluster.get(Ref(SERVICE, self.namespace, pair.name)) or {} for pair in self.pairs]
        exposed = [service for service in services if dig(service, "spec", "type") in ("NodePort", "LoadBalancer")]
        return any(annotations_of(service).get(_PREFIX + "target-type", default) != "ip" for service in exposed)

    def apply(self, traffic: Traffic) -> None:
        if traffic.diverted or not self._drain(Traffic()):
            super().apply(traffic)

    def write(self, traffic: Traffic) -> None:
        if not self._drain(traffic):
            super().write(traffic)

    def is_draining(self, traffic: Traffic) -> bool:
        return self._draining(traffic) != traffic

    def unlist_drained(self, traffic: Traffic) -> None:
        if traffic.diverted:
            super().write(traffic)
        else:
            super().apply(traffic)

    def carries(self, traffic: Traffic) -> bool:
        if super().carries(traffic):
            return True
        live, settling = self.cluster.get(self.ref), ROUTES in self.release.record.unsettled
        return bool(live and settling and self.is_draining(traffic) and self.shows(live, self._draining(traffic)))

    def write_prerequisites(self, traffic: Traffic) -> None:
        live = self.cluster.get(self.ref) or {}
        weight = self.read_weight(live)
        receivers = [Destination(0, CANARY)] if traffic.reaches_canary and not weight else []
        receivers += [replace(entry, weight=0) for entry in traffic.destinations]
        wanted = {name for pair in self.pairs for name in self.shares(pair, Traffic(destinations=receivers))}
        if wanted - self.backends(live):
            self.release.unsettle(PREREQUISITES)
            self.write(Traffic(weight, destinations=receivers))
        if PREREQUISITES in self.release.record.unsettled:
            self.release.waiter.until(
                "the new target groups", lambda: self._unconfirmed(wanted - set(self.route.services))
            )
            if not self._balancer.is_readable:
                self.release.settle(PREREQUISITES, times=_SETTLES_UNSEEN)

    def mutate(self, item: Json, traffic: Traffic) -> None:
        if not self.route.rules:
            self._turn_backends_into_actions(item)
        rules = self.our_rules(item)
        if traffic.match:
            self._add_paths(item, rules, traffic.match)
        # AWS rejects an action over several groups, of which one is sticky, unless it is sticky itself.
        theirs = [name for pair in self.pairs for name in (pair.name, *[pair.canary] * pair.borrowed)]
        guests = [entry.service for entry in traffic.destinations if entry.service]
        sticky_groups = {name for name in (*theirs, *guests) if _is_sticky(self._settings(item, name))}
        for rule in rules:
            pairs = filter(None, map(self.pair_of, rule.entries))
            sticky = traffic.sticky or any(sticky_groups & self.shares(pair, traffic).keys() for pair in pairs)
            self.split(item, rule, replace(traffic, sticky=sticky))
            if len(rule.entries) > _MOST_GROUPS:
                raise Inexpressible(f"action {rule.name} would be past the limit of {_MOST_GROUPS} target groups.")
            if sticky:
                _make_sticky(rule)

    def strip(self, item: Json) -> None:
        for _host, paths in ingress.rules_with_paths(item):
            paths[:] = [path for path in paths if not _action_of(path).startswith(self._match_prefix)]
        prefixes = {_direct_prefix(pair.name): pair.name for pair in self.pairs}
        for backend in ingress.service_backends(item):
            for prefix, service in prefixes.items():
                if backend["name"].startswith(prefix):
                    port = backend["name"].removeprefix(prefix)
                    backend.update(name=service, port={"number": int(port)} if port.isdigit() else {"name": port})
        kinds = (_ACTION, _CONDITIONS, _TRANSFORMS)
        ours = tuple(kind + prefix for kind in kinds for prefix in (self._match_prefix, *prefixes))
        annotations = dig(item, "metadata", "annotations", default={})
        for key in [key for key in annotations if key.startswith(ours)]:
            del annotations[key]
        for rule in self.rules(item):
            if rule.holder.get(_STICKINESS) == _STICKY and self.sends_here(rule):
                del rule.holder[_STICKINESS]
                rule.save(None)
        super().strip(item)
        for rule in self.rules(item):
            if any(split.sticky for split in self.splits_in(rule, splits.read(item)).values()):  # another release's
                _make_sticky(rule)

    def unconfirmed(self) -> str | None:
        return self._unconfirmed(set())

    def unready(self, services: set[str]) -> str | None:
        """It has health checks of its own. One bad target among pods that were serving must not hold up an abort."""
        record = self.release.record
        return (
            self._balancer.unhealthy(services, record.advancing or record.rolled)
            if self._balancer.is_readable
            else None
        )

    def evidence(self) -> str:
        return "api" if self._balancer.is_readable else "delay"

    @functools.cached_property
    def _balancer(self) -> LoadBalancer:
        return LoadBalancer(self.release.invocation, self.ref, self.cluster.get(self.ref) or {}, self.route.options)

    @property
    def _match_prefix(self) -> str:
        return f"pd-match-{digest(self.release.ref.name, 6)}-"

    def _settings(self, item: Json, service: str) -> dict[str, str]:
        """For one target group: its Service's annotations, and then the Ingress's."""
        return {**annotations_of(item), **annotations_of(self.cluster.get(Ref(SERVICE, self.namespace, service)) or {})}

    def _drain(self, traffic: Traffic) -> bool:
        """Write the state with the groups that leave. False if none does, or an action has no room for them."""
        if self.is_draining(traffic):
            with contextlib.suppress(Inexpressible):
                super().write(self._draining(traffic))
                return True
        return False

    def _draining(self, traffic: Traffic) -> Traffic:
        """This state, and at weight 0 each group that we have listed and that it has no use for."""
        if (live := self.cluster.get(self.ref)) is None or not self.leads_here(original := self.as_written(live)):
            return traffic
        staying = {name for pair in self.pairs for name in self.shares(pair, traffic)}
        staying |= {pair.canary for pair in self.pairs if traffic.match}
        leaving = self.backends(live) - self.backends(original) - staying
        sides = [side for side in (CANARY, BASELINE) if any(pair.of_side(side) in leaving for pair in self.pairs)]
        guests = leaving - {pair.of_side(side) for pair in self.pairs for side in sides}
        idle = [*(Destination(0, side) for side in sides), *(Destination(0, service=name) for name in sorted(guests))]
        return replace(traffic, destinations=[*traffic.destinations, *idle])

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
                _copy_settings(annotations, backend["name"], name, _CONDITIONS, _TRANSFORMS)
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
                    conditions = narrowed_conditions(_parsed(annotations.get(_CONDITIONS + source)) or [], entry)
                    if conditions is None:
                        continue
                    check_limits(host.get("host"), path, conditions)
                    _copy_settings(annotations, source, name, _TRANSFORMS)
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


def _store(annotations: Json, key: str, action: Json, spelling: str | None) -> None:
    annotations[key] = spelling if _parsed(spelling) == action else compact(action)


def _copy_settings(annotations: Json, source: str, action: str, *kinds: str) -> None:
    annotations.update({kind + action: text for kind in kinds if (text := annotations.get(kind + source))})


def _login(settings: dict[str, str]) -> dict[str, str]:
    wanted = settings.get(_AUTH_TYPE, "none") != "none"
    return {key: value for key, value in settings.items() if wanted and key.startswith(_AUTH)}


def _is_sticky(settings: dict[str, str]) -> bool:
    attributes = settings.get(_PREFIX + "target-group-attributes", "").split(",")
    return "stickiness.enabled=true" in map(str.strip, attributes)


def _make_sticky(rule: Rule) -> None:
    if len(rule.entries) > 1 and not dig(rule.holder, _STICKINESS, "enabled"):
        rule.holder[_STICKINESS] = _STICKY
        rule.save(None)


def _parsed(text: str | None) -> Any:
    """The controller ignores the case of keys, and older tools write `ForwardConfig`."""
    try:
        return json.loads(text or "", object_hook=lambda found: {k[:1].lower() + k[1:]: v for k, v in found.items()})
    except ValueError:
        return None
