"""The AWS Load Balancer Controller: forward actions and conditions, kept as JSON in an Ingress's annotations.

Only the ELBv2 API shows whether a change was taken up.
"""

from __future__ import annotations

import functools
import json
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

from ..._input import values
from ..._model.documents import Json, compact, dig, digest
from ..._model.findings import Finding
from ..._model.kinds import INGRESS, SERVICE, Ref
from ..._model.scope import ServicePair
from ..._model.steps import CANARY, Destination, Traffic
from ..._model.templates import annotations_of
from ..._state.invocation import Invocation
from .. import ingress, splits
from ..base import PREREQUISITES, Inexpressible
from ..matching import allow_only, as_regex, with_cookie_header
from ..weighted import Rule, WeightedRouter

_CONTROLLER = "ingress.k8s.aws/alb"
_PREFIX = "alb.ingress.kubernetes.io/"
_ACTION, _CONDITIONS = _PREFIX + "actions.", _PREFIX + "conditions."
_BY_ANNOTATION = {"name": "use-annotation"}
_STICKINESS = "targetGroupStickinessConfig"
_STICKY = {"enabled": True, "durationSeconds": 3599}  # an odd duration, by which ours is told from the user's
_MOST_GROUPS = 5

_WILDCARD = re.compile(r"[*?]")
_MOST_VALUES, _LONGEST_VALUE = 5, 128

OPTIONS = ("verify", "region", "endpoint_url")
_RESOURCE_TAG = "ingress.k8s.aws/resource"
_TAGS_PER_CALL = 20
_POLL_SECONDS = 2.0

Forward = Mapping[str, int]  # one rule's weights, by Service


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

    def write_prerequisites(self, traffic: Traffic) -> None:
        """A target group is made when it is first listed, and needs time to get healthy. So it starts at weight 0."""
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

    def mutate(self, item: Json, traffic: Traffic) -> None:
        if not self.route.rules:
            self._turn_backends_into_actions(item)
        rules = self.our_rules(item)
        if traffic.match:
            self._add_paths(item, rules, traffic.match)
        group_attributes = annotations_of(item).get(_PREFIX + "target-group-attributes", "")
        # AWS rejects an action over several sticky groups unless it is sticky itself.
        sticky = traffic.sticky or "stickiness.enabled=true" in group_attributes
        for rule in rules:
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
        ours = tuple(kind + prefix for kind in (_ACTION, _CONDITIONS) for prefix in (self._match_prefix, *prefixes))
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

    def stable_unready(self) -> str | None:
        """After a promotion every stable target is new, and the load balancer has its own health checks."""
        return self._balancer.unhealthy(set(self.route.services)) if self._balancer.is_readable else None

    def evidence(self) -> str:
        return "api" if self._balancer.is_readable else "delay"

    @functools.cached_property
    def _balancer(self) -> LoadBalancer:
        return LoadBalancer(self.release.invocation, self.ref, self.cluster.get(self.ref) or {}, self.route.options)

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
                    conditions = [*(_parsed(annotations.get(_CONDITIONS + source)) or []), *conditions_of(entry)]
                    check_condition_limits(host.get("host"), path, conditions)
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


def conditions_of(entry: Json) -> list[Json]:
    allow_only([entry], "headers", "cookies", "query_params", "method")  # a second path would widen the rule
    entry = with_cookie_header(entry)
    conditions = [_header(name, test) for name, test in sorted(entry.get("headers", {}).items())]
    conditions += [_query(name, test) for name, test in sorted(entry.get("query_params", {}).items())]
    if "method" in entry:
        conditions.append({"field": "http-request-method", "httpRequestMethodConfig": {"values": [entry["method"]]}})
    return conditions


def check_condition_limits(host: str | None, path: Json, conditions: Sequence[Json]) -> None:
    is_prefix = path.get("pathType") == "Prefix" and path.get("path", "/") != "/"
    count = 2 if is_prefix else 1  # the controller turns the prefix /a into /a and /a/*
    if host:
        count += 1
    configs = [config for condition in conditions for config in condition.values() if isinstance(config, dict)]
    count += sum(len(config.get(key, [])) for config in configs for key in ("values", "regexValues"))
    if count > _MOST_VALUES:
        raise Inexpressible(
            f"a rule would test {count} values with its host and path, past the limit of {_MOST_VALUES}. Test fewer."
        )


def _header(name: str, test: Json) -> Json:
    ((how, text),) = test.items()
    if how == "regex" or _WILDCARD.search(text):
        key, value = "regexValues", as_regex(test)
    else:
        key, value = "values", f"{text}*" if how == "prefix" else text
    if len(value) > _LONGEST_VALUE:
        raise Inexpressible(f"the test of header {name} is past the limit of {_LONGEST_VALUE} characters. Shorten it.")
    return {"field": "http-header", "httpHeaderConfig": {"httpHeaderName": name, key: [value]}}


def _query(name: str, test: Json) -> Json:
    ((how, text),) = test.items()
    if how == "regex":
        raise Inexpressible("a load balancer cannot match a query parameter by regex. Use exact or prefix.")
    key, value = (_WILDCARD.sub(r"\\\g<0>", part) for part in (name, text))
    parameter = {"key": key, "value": f"{value}*" if how == "prefix" else value}
    return {"field": "query-string", "queryStringConfig": {"values": [parameter]}}


class _Unreadable(Exception):
    pass


class LoadBalancer:
    def __init__(self, invocation: Invocation, ingress: Ref, item: Json, options: Json) -> None:
        self._invocation, self._ingress, self._options = invocation, ingress, options
        addresses = dig(item, "status", "loadBalancer", "ingress", default=[])
        self._hostname: str = next((address["hostname"] for address in addresses if "hostname" in address), "")
        self._last_problem: tuple[float, str] | None = None

    @property
    def is_readable(self) -> bool:
        return self._client is not None

    def findings(self) -> Iterator[Finding]:
        if not self.is_readable and self._verify:
            yield Finding(f"{self._ingress}: `verify` needs boto3, AWS credentials and an address in the status.")
        try:
            if self.is_readable:
                self._read()
        except _Unreadable as error:
            yield Finding(f"{error}. Mend that, or give the route `options: {{verify: false}}`.")

    def difference(self, wanted: Sequence[Forward], services: set[str], must_be_healthy: set[str]) -> str | None:
        """How the rules for these Services differ from those wanted."""

        def compare(found: list[Forward], groups: dict[str, str]) -> str | None:
            if _shares(found, services) != _shares(wanted, services):
                ours = [dict(forward) for forward in found if forward.keys() & services]
                return f"{self._ingress}: the load balancer still forwards {ours}"
            return self._without_healthy_target(must_be_healthy, groups)

        return self._polled(compare)

    def unhealthy(self, services: set[str]) -> str | None:
        """A Service that no rule lists has no target group to wait for."""
        return self._polled(lambda _found, groups: self._without_healthy_target(services & {*groups.values()}, groups))

    def _polled(self, judge: Callable[[list[Forward], dict[str, str]], str | None]) -> str | None:
        """A wait asks often, and AWS limits the rate."""
        if self._last_problem and time.monotonic() - self._last_problem[0] < _POLL_SECONDS:
            return self._last_problem[1]
        try:
            problem = judge(*self._read())
        except _Unreadable as error:
            problem = str(error)
        self._last_problem = (time.monotonic(), problem) if problem else None
        return problem

    def _without_healthy_target(self, services: set[str], groups: dict[str, str]) -> str | None:
        for service in sorted(services):
            arns = [arn for arn, name in groups.items() if name == service]
            if not arns or not all(map(self._has_healthy_target, arns)):
                return f"{self._ingress}: the load balancer has no healthy target for {service}"
        return None

    def _has_healthy_target(self, group: str) -> bool:
        targets = self._ask("describe_target_health", "TargetHealthDescriptions", TargetGroupArn=group)
        return any(target["TargetHealth"]["State"] == "healthy" for target in targets)

    @property
    def _verify(self) -> bool | None:
        return values.optional(values.boolean, self._options, "verify", "routes: options")

    @functools.cached_property
    def _client(self) -> Any:
        if self._verify is False or not self._hostname:
            return None
        try:
            import boto3
            from botocore.config import Config
            from botocore.exceptions import BotoCoreError
        except ImportError:
            return None
        in_hostname = re.search(r"\.([a-z0-9-]+)\.elb\.amazonaws\.com", self._hostname)
        region = self._options.get("region") or (in_hostname and in_hostname[1]) or None
        try:
            session = boto3.Session(region_name=region)
            if session.get_credentials() is not None:
                config = Config(connect_timeout=5, read_timeout=10, retries={"total_max_attempts": 2})
                return session.client("elbv2", endpoint_url=self._options.get("endpoint_url") or None, config=config)
            problem = "there are no AWS credentials"
        except (BotoCoreError, ValueError) as error:
            problem = str(error)
        self._invocation.warn(f"Changes to {self._ingress} are confirmed only by a delay: {problem}.")
        return None

    def _ask(self, operation: str, key: str, **arguments: object) -> list[Json]:
        from botocore.exceptions import BotoCoreError, ClientError

        items: list[Json] = []
        while True:
            try:
                page = getattr(self._client, operation)(**arguments)
            except (BotoCoreError, ClientError) as error:
                raise _Unreadable(f"Cannot read the load balancer of {self._ingress}: {error}") from None
            items += page[key]
            if not page.get("NextMarker"):
                return items
            arguments["Marker"] = page["NextMarker"]

    def _read(self) -> tuple[list[Forward], dict[str, str]]:
        """Every rule's forward action, and the Service of each of this Ingress's target groups."""
        balancers = self._ask("describe_load_balancers", "LoadBalancers")
        arn = next((b["LoadBalancerArn"] for b in balancers if b["DNSName"].lower() == self._hostname.lower()), None)
        if arn is None:
            raise _Unreadable(f"This AWS account has no load balancer {self._hostname}, which serves {self._ingress}")
        listeners = self._ask("describe_listeners", "Listeners", LoadBalancerArn=arn)
        rules: list[Json] = []
        for listener in listeners:
            rules += self._ask("describe_rules", "Rules", ListenerArn=listener["ListenerArn"])
        actions = [_weights(action) for rule in rules for action in rule["Actions"] if action["Type"] == "forward"]
        groups = self._services_of(sorted({group for action in actions for group in action}))
        return [{groups[g]: weight for g, weight in action.items() if g in groups} for action in actions], groups

    def _services_of(self, arns: list[str]) -> dict[str, str]:
        prefix, services = f"{self._ingress.namespace}/{self._ingress.name}-", {}
        for start in range(0, len(arns), _TAGS_PER_CALL):
            some = arns[start : start + _TAGS_PER_CALL]
            for found in self._ask("describe_tags", "TagDescriptions", ResourceArns=some):
                resource = next((tag["Value"] for tag in found["Tags"] if tag["Key"] == _RESOURCE_TAG), "")
                if resource.startswith(prefix):
                    services[found["ResourceArn"]] = resource.removeprefix(prefix).rpartition(":")[0]
        return services


def _weights(action: Json) -> dict[str, int]:
    groups = dig(action, "ForwardConfig", "TargetGroups") or [action]
    return {group["TargetGroupArn"]: group.get("Weight", 1) for group in groups}


def _shares(forwards: Sequence[Forward], services: set[str]) -> set[frozenset[tuple[str, Fraction]]]:
    """How the rules divide traffic among these Services, whatever the rules' order and the weights' scale."""
    ours = [{name: weight for name, weight in forward.items() if name in services and weight} for forward in forwards]
    return {frozenset((name, Fraction(w, sum(found.values()))) for name, w in found.items()) for found in ours if found}
