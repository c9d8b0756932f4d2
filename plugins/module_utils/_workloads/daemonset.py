"""A DaemonSet. It has no partition, so it is held with OnDelete and the chosen pods are evicted."""

from __future__ import annotations

from collections.abc import Iterator

from .._model.capacity import rolling_limit
from .._model.documents import Json, dig, merged, put
from .._model.findings import Finding, caution
from .._model.kinds import DAEMON_SET
from .._model.metadata import belongs_to
from .._model.revisions import REVISION_HASH
from .._model.steps import Batch
from .._model.templates import annotations_of, labels_of
from . import pods
from .base import Survey
from .census import Census, Move, ready
from .controller import CONTROLLER_REVISION, ROLLING_UPDATE
from .in_place import InPlace
from .per_node import PerNodeController
from .pod_writer import exhausted_budget

_TYPE = ("spec", "updateStrategy", "type")
_DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"


def eviction_order(members: list[Json]) -> list[Json]:
    """Pending pods, then unready ones, then the cheapest to delete, then the newest."""

    def rank(pod: Json) -> tuple[bool, bool, int]:
        cost = annotations_of(pod).get(_DELETION_COST, "0")
        started = dig(pod, "status", "phase") != "Pending"
        return started, pods.is_ready(pod), int(cost) if cost.removeprefix("-").isdecimal() else 0

    return sorted(sorted(members, key=lambda pod: pod["metadata"]["creationTimestamp"], reverse=True), key=rank)


class DaemonSetController(PerNodeController):
    def revision(self, item: Json) -> str | None:
        """Found by content: the status names none, and the list of revisions may lag behind the DaemonSet."""
        template = merged({}, item["spec"]["template"])
        matching = [
            entry
            for entry in self.cluster.select(CONTROLLER_REVISION, self.ref.namespace, item["spec"]["selector"])
            if belongs_to(entry, item)
            and merged({}, {**dig(entry, "data", "spec", "template", default={}), "$patch": None}) == template
        ]
        return labels_of(max(matching, key=lambda entry: entry["revision"], default={})).get(REVISION_HASH)

    def stragglers(self, census: Census) -> list[Json]:
        return [] if dig(census.item, *_TYPE) == "OnDelete" else super().stragglers(census)

    def findings(self, census: Census, survey: Survey) -> Iterator[Finding]:
        yield from self.node_findings()
        if rolling_limit(dig(census.item, *ROLLING_UPDATE, "maxSurge", default=0), census.replicas, round_up=True):
            yield caution(f"{self.ref} has a maxSurge, but a batch removes a node's pod before its successor starts.")
        if census.alive and (obstacle := exhausted_budget(self.cluster, census.alive[0])):
            yield caution(f"{obstacle} at present. No batch can finish until it does.")

    def hold_all(self, item: Json) -> None:
        put(item, *_TYPE, value="OnDelete")

    def hold(self, item: Json, census: Census, batch: Batch) -> None:
        self.hold_all(item)

    def hold_back(self, item: Json, census: Census, left: int) -> None:
        self.hold_all(item)

    def push(self, move: Move) -> str | None:
        census = move.census
        if census.missing > 0 or self.writer.lags(move.outgoing):
            return None
        limit = dig(census.item, *ROLLING_UPDATE, "maxUnavailable", default=1)
        unavailable = len(move.arrived) - ready(move.arrived) + len(census.leaving) + census.warming
        room = max(rolling_limit(limit, census.replicas, round_up=True), 1) - unavailable
        for pod in eviction_order(move.outgoing)[: max(move.remaining, 0)]:
            if pods.is_ready(pod):  # one that is not costs nothing
                if room <= 0:
                    break
                room -= 1
            if obstacle := self.writer.remove(pod):
                return obstacle
        return None


class DaemonSet(InPlace):
    kinds = (DAEMON_SET,)
    spellings = ("daemonset", "daemonsets", "ds")
    controlled_by = DaemonSetController
