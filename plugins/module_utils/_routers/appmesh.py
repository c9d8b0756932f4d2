"""AWS App Mesh. Routes lead to VirtualNodes, and each node stands for the Service that it discovers by DNS."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import ClassVar

from .._errors import Refused
from .._model.documents import Json, clone, condition, dig, put
from .._model.findings import Finding
from .._model.kinds import Kind, Ref
from .._model.marks import suffixed
from .._model.scope import ServicePair
from .._model.selectors import selects
from .._model.steps import BASELINE, CANARY, Traffic
from .._model.templates import labels_of
from .._state.sides import side_labels
from . import appmesh_matches, hosts
from .base import Inexpressible, receiving_sides
from .companions import copied_labels, is_temporary
from .matching import without
from .weighted import Rule, WeightedRouter

_GROUP = "appmesh.k8s.aws"
_NODES = "nodes"  # a note: the Service of each VirtualNode in the workload's namespace


class _AppMesh(WeightedRouter):
    """What the two API versions share."""

    crosses_namespaces = True
    weight_limit = 100
    node_kind: ClassVar[Kind]
    protocols: ClassVar[tuple[str, ...]]
    hostname_key: ClassVar[str]

    def rules(self, item: Json) -> list[Rule]:
        return [
            Rule(route[protocol]["action"], "weightedTargets", route.get("name"))
            for route in dig(item, "spec", "routes", default=[])
            for protocol in self.protocols
            if protocol in route
        ]

    def recognise(self, item: Json, named: bool) -> set[str]:
        found = {}
        for node in self.cluster.select(self.node_kind, self.namespace):
            service = hosts.service_named(self._hostname(node), self.namespace, self.namespace)
            if service and not is_temporary(node):
                found[node["metadata"]["name"]] = service
        self.route.notes[_NODES] = found
        return self.backends(item)

    def companion_kinds(self) -> list[tuple[Kind, str]]:
        return [(self.node_kind, self.namespace)]

    def companions_for(self, item: Json, traffic: Traffic) -> dict[Ref, Json]:
        return self._new_nodes(receiving_sides(traffic))

    def before_pods(self, sides: Sequence[str]) -> None:
        """A pod gets its sidecar only if its node exists when it is created."""
        for ref, body in self._new_nodes(sides).items():
            self.companions.write(ref, body)

    def may_list_canary(self, pair: ServicePair) -> bool:
        return pair.canary in self.route.notes.get(_NODES, {}).values()

    def node_of(self, service: str) -> str:
        for node, served in self._nodes().items():
            if served == service:
                return node
        raise Inexpressible(f"no VirtualNode discovers Service {service}. Create one.")

    def service_of_node(self, node: str | None, namespace: str | None) -> str | None:
        return self._nodes().get(node or "") if (namespace or self.ref.namespace) == self.namespace else None

    def cloned_node(self, spec: Json, side: str) -> Json:
        return spec

    def _hostname(self, node: Json) -> str:
        return str(dig(node, "spec", "serviceDiscovery", "dns", self.hostname_key, default=""))

    def _missing(self, sides: Sequence[str]) -> Iterator[tuple[str, str, str]]:
        """For each side's Service that has no node of the user's: the stable node, the side and that Service."""
        theirs: dict[str, str] = self.route.notes.get(_NODES, {})
        for pair in self.pairs:
            stable = next((node for node, service in sorted(theirs.items()) if service == pair.name), None)
            for side in sides:
                if stable and pair.of_side(side) not in theirs.values():
                    yield stable, side, pair.of_side(side)

    def _nodes(self) -> dict[str, str]:
        ours = {suffixed(stable, side): service for stable, side, service in self._missing((CANARY, BASELINE))}
        return {**ours, **self.route.notes.get(_NODES, {})}

    def _new_nodes(self, sides: Sequence[str]) -> dict[Ref, Json]:
        nodes = {}
        for stable, side, service in self._missing(sides):
            if source := self.cluster.get(Ref(self.node_kind, self.namespace, stable)):
                spec = self.cloned_node(clone(source["spec"]), side)
                hostname = hosts.renamed(self._hostname(source), service)
                put(spec, "serviceDiscovery", "dns", self.hostname_key, value=hostname)
                ref = Ref(self.node_kind, self.namespace, suffixed(stable, side))
                nodes[ref] = {"metadata": {"labels": copied_labels(source)}, "spec": spec}
        return nodes


class AppMesh(_AppMesh):
    name = "appmesh"
    kinds = (Kind(f"{_GROUP}/v1beta2", "VirtualRouter", "virtualrouters"),)
    features = ("match", "destinations")
    node_kind = Kind(f"{_GROUP}/v1beta2", "VirtualNode", "virtualnodes")
    protocols = ("httpRoute", "http2Route", "grpcRoute", "tcpRoute")
    hostname_key = "hostname"

    def service_of(self, entry: Json) -> str | None:
        return self.service_of_node(dig(entry, "virtualNodeRef", "name"), dig(entry, "virtualNodeRef", "namespace"))

    def redirected(self, entry: Json, service: str) -> Json:
        return {**entry, "virtualNodeRef": {**entry["virtualNodeRef"], "name": self.node_of(service)}}

    def cloned_node(self, spec: Json, side: str) -> Json:
        # The controller's webhook fills in the two that are left out.
        selector = {"matchLabels": side_labels(self.release.record, side)}
        return {**without(spec, "awsName", "meshRef"), "podSelector": selector}

    def recognise(self, item: Json, named: bool) -> set[str]:
        references = [entry.get("virtualNodeRef", {}) for rule in self.rules(item) for entry in rule.entries]
        here = {ref.get("name") for ref in references if ref.get("namespace", self.ref.namespace) == self.namespace}
        for name in sorted(filter(None, here)):
            spec = dig(self.cluster.get(Ref(self.node_kind, self.namespace, name)), "spec", default={})
            ours = "podSelector" in spec and selects(spec["podSelector"], labels_of(self.release.record.stable))
            if ours and dig(spec, "serviceDiscovery", "awsCloudMap"):
                raise Refused(
                    f"{self.ref} leads to this workload through VirtualNode {name}, which uses Cloud Map, so no "
                    "Service stands for it. Discover it by DNS, or give `rollout_routes: []` to go by pod count."
                )
        return super().recognise(item, named)

    def findings(self, item: Json, plan: Sequence[Traffic]) -> Iterator[Finding]:
        yield from super().findings(item, plan)
        record = self.release.record
        labels = {**labels_of(record.canary or record.stable), **side_labels(record, CANARY)}
        for stable, _side, _service in self._missing([CANARY]):
            selector = dig(self.cluster.get(Ref(self.node_kind, self.namespace, stable)), "spec", "podSelector")
            if selector is not None and selects(selector, labels):
                yield Finding(
                    f"VirtualNode {stable} would select the new pods too, and a pod may have only one. Release a "
                    "Deployment with `rollout_isolation: label`, whose node selects on its Service's labels."
                )

    def shape(self, item: Json, traffic: Traffic) -> None:
        rules = self.our_rules(item)
        if traffic.match:
            targets = {rule.name: self.with_weight(self.canary_of(rule), 100) for rule in rules}
            appmesh_matches.add(item["spec"]["routes"], targets, traffic.match, self.release.ref.name)
        for rule in rules:
            self.split(rule, traffic)

    def strip(self, item: Json) -> None:
        appmesh_matches.remove(dig(item, "spec", "routes", default=[]), self.release.ref.name)
        super().strip(item)

    def unconfirmed(self) -> str | None:
        if (live := self.cluster.get(self.ref)) is None:
            return None
        generation, active = live["metadata"]["generation"], condition(live.get("status") or {}, "VirtualRouterActive")
        if dig(live, "status", "observedGeneration") != generation:
            return f"{self.ref}: the controller has not reported on generation {generation}"
        return None if active.get("status") == "True" else f"{self.ref} is not active ({active.get('message')})"

    def evidence(self) -> str:
        return "status"


class LegacyAppMesh(_AppMesh):
    """v1beta1, whose conditions have no generation and so confirm nothing."""

    name = "appmesh_v1beta1"
    kinds = (Kind(f"{_GROUP}/v1beta1", "VirtualService", "virtualservices"),)
    crosses_namespaces = False
    settle = 10
    features = ("destinations",)
    node_kind = Kind(f"{_GROUP}/v1beta1", "VirtualNode", "virtualnodes")
    protocols = ("http", "http2", "grpc", "tcp")
    hostname_key = "hostName"

    def service_of(self, entry: Json) -> str | None:
        node, _dot, namespace = entry.get("virtualNodeName", "").partition(".")
        return self.service_of_node(node, namespace)

    def redirected(self, entry: Json, service: str) -> Json:
        return {**entry, "virtualNodeName": hosts.renamed(entry["virtualNodeName"], self.node_of(service))}
