"""What the kinds with one pod on each node share: choosing among the nodes, and leaving dead ones out."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

from .._errors import ApiError, Refused
from .._model.documents import Json, condition, dig
from .._model.findings import READ, Finding, Permission, caution
from .._model.kinds import Kind
from .._model.selector_text import parse_selector
from .._model.selectors import selects
from .._model.templates import labels_of
from .._state.release import Release
from .base import Survey
from .census import Census
from .controller import Controller

NODE = Kind("v1", "Node", "nodes")
_PLACEMENT = (("nodeSelector",), ("affinity", "nodeAffinity"), ("tolerations",))
_REQUIRED = ("spec", "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")


def node_of(pod: Json) -> str:
    """Until it is scheduled, a daemon pod names its node only in its affinity."""
    fields = (field for term in dig(pod, *_REQUIRED, default=[]) for field in term.get("matchFields") or [])
    return str(pod["spec"].get("nodeName") or next((field["values"][0] for field in fields), ""))


def is_schedulable(node: Json, pod: Json) -> bool:
    """The controller stops counting a node once it has a taint that the pod does not tolerate."""

    def tolerates(entry: Json, taint: Json) -> bool:
        concerns = all(entry.get(part) in (None, "", taint[part]) for part in ("key", "effect"))
        return concerns and (entry.get("operator") == "Exists" or entry.get("value") == taint.get("value"))

    taints = [taint for taint in dig(node, "spec", "taints", default=[]) if taint["effect"] != "PreferNoSchedule"]
    tolerations = dig(pod, "spec", "tolerations", default=[])
    return all(any(tolerates(entry, taint) for entry in tolerations) for taint in taints)


class PerNodeController(Controller):
    available_count = "numberAvailable"

    def __init__(self, release: Release) -> None:
        super().__init__(release)
        self._may_list_nodes = True
        self._occupied: set[str] = set()  # remembered, because a node has no pod for a moment in each swap

    def count(self, item: Json, own: list[Json]) -> tuple[int, list[Json]]:
        nodes, counted = self._nodes(), []
        dead, tainted = set[str](), set[str]()
        for pod in own:
            name = node_of(pod)
            if name in nodes and condition(nodes[name].get("status") or {}, "Ready").get("status") != "True":
                self.release.call.warn(
                    f"Node {name} is not ready, so its pod of {self.ref} is left out of the batches."
                )
                dead.add(name)
            if name in nodes and not is_schedulable(nodes[name], pod):
                tainted.add(name)
            if name not in dead and name not in tainted:
                counted.append(pod)
            self._occupied.add(name)
        # A new taint does not wake the controller, so its status may still count those nodes.
        stale = dig(item, "status", "currentNumberScheduled") == len(self._occupied)
        left_out = dead | tainted if stale else dead - tainted
        return max(dig(item, "status", "desiredNumberScheduled", default=0) - len(left_out), 0), counted

    def within(self, census: Census, nodes: str | None) -> Census:
        if not nodes:
            return census
        selector = parse_selector(nodes, "nodes")
        names = {name for name, node in self._nodes().items() if selects(selector, labels_of(node))}
        if not self._may_list_nodes:
            raise Refused("`nodes` needs permission to list and watch the cluster's nodes. Grant it, or take it out.")

        def there(members: list[Json]) -> list[Json]:
            return [pod for pod in members if node_of(pod) in names]

        old, new, leaving = there(census.old), there(census.new), there(census.leaving)
        replicas = len({node_of(pod) for pod in (*old, *new, *leaving)})
        return dataclasses.replace(census, replicas=replicas, old=old, new=new, leaving=leaving)

    def node_findings(self) -> Iterator[Finding]:
        record = self.release.record
        if not self._may_list_nodes:
            yield caution("Listing nodes is forbidden, so a dead node cannot be left out and would fail its batch.")
        canary = record.canary or record.stable
        if any(dig(record.stable, "spec", *path) != dig(canary, "spec", *path) for path in _PLACEMENT):
            yield caution("The new version may run on other nodes. Pods are added and removed there at once.")

    def findings(self, census: Census, survey: Survey) -> Iterator[Finding]:
        yield from super().findings(census, survey)
        yield from self.node_findings()

    def permissions(self) -> list[Permission]:
        return [Permission(NODE, "", READ)] if self._nodes() else []

    def _nodes(self) -> dict[str, Json]:
        """Empty for an account that is limited to its namespace."""
        try:
            nodes = self.cluster.select(NODE, "") if self._may_list_nodes else []
        except ApiError as error:
            if error.status != 403:
                raise
            nodes, self._may_list_nodes = [], False
        return {node["metadata"]["name"]: node for node in nodes}
