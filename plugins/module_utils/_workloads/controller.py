"""How one kind's controller is held back and read. A kind that changes in place is a subclass of this."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

from .._errors import InvalidInput
from .._model.documents import Json, condition, dig, merged, put
from .._model.findings import Finding, Permission
from .._model.kinds import POD, Kind
from .._model.metadata import belongs_to, is_observed
from .._model.revisions import REVISION_HASH
from .._model.steps import Amount, Batch
from .._model.templates import same_version
from .._state.journal import Journal, Shape
from .._state.record import age
from .._state.release import Release
from . import pods
from .base import Survey
from .census import Census, Move, ready, runs
from .pod_writer import PodWriter

HOLD = "hold"  # the journal topic
CONTROLLER_REVISION = Kind("apps/v1", "ControllerRevision", "controllerrevisions")
ROLLING_UPDATE = ("spec", "updateStrategy", "rollingUpdate")
UNKNOWN_REVISION = "not-yet-known"
_BEYOND_ANY_SIZE = 32767


class Controller(ABC):
    """By default a partition: the number of pods that the controller leaves at other revisions than its template's."""

    available_count: ClassVar[str] = "availableReplicas"  # its key in the status

    def __init__(self, release: Release) -> None:
        self.release, self.ref, self.cluster = release, release.ref, release.cluster
        self.writer = PodWriter(release)

    # Reading.

    def census(self) -> Census:
        record, item = self.release.record, self.cluster.get(self.ref)
        if item is None or (record.open and item["metadata"]["uid"] != record.uid):
            return Census()
        selected = self.cluster.select(POD, self.ref.namespace, item["spec"]["selector"])
        own = [pod for pod in selected if belongs_to(pod, item)]
        replicas, counted = self.count(item, own)
        revision = self.revision(item) if is_observed(item) else None
        alive = pods.alive(counted)
        old, new = self._by_version(item, alive, self.new_revisions(item, revision))
        leaving = [pod for pod in counted if "deletionTimestamp" in pod["metadata"]]
        missing = replicas - len(alive) - len(leaving)
        return Census(item, revision, replicas, old, new, leaving, missing, self._warming(item, pods.alive(own)))

    def _warming(self, item: Json, alive: list[Json]) -> int:
        """The status may still count a pod that has gone, and our clock may be ahead, so both have to agree."""
        seconds = dig(item, "spec", "minReadySeconds") or dig(item, *ROLLING_UPDATE, "minReadySeconds")
        if not seconds:
            return 0
        since = [condition(pod["status"], "Ready").get("lastTransitionTime") for pod in alive if pods.is_ready(pod)]
        young = sum(age(moment) < seconds for moment in since if moment)
        return max(young, ready(alive) - int(dig(item, "status", self.available_count, default=0)))

    def new_revisions(self, item: Json, revision: str | None) -> list[str]:
        """Those on record, and the template's own while that is the new version."""
        record = self.release.record
        known = record.swaps.revisions if record.open else []
        current = record.open and revision and not self.cluster.rehearsing and self.has_new_version(item)
        return [*known, revision] if revision and current and revision not in known else known

    def has_new_version(self, item: Json) -> bool:
        return same_version(item["spec"]["template"], self.release.record.canary or {})

    def count(self, item: Json, own: list[Json]) -> tuple[int, list[Json]]:
        """How many pods there should be, and those of its own that count."""
        return dig(item, "spec", "replicas", default=1), own

    @abstractmethod
    def revision(self, item: Json) -> str | None:
        """The revision of its template, given that the status is current."""

    def as_written(self, item: Json) -> Json:
        """The workload without our hold."""
        return Journal(self.release).without(self.ref, item, HOLD)

    def shows(self, item: Json, hold: Shape) -> bool:
        """Whether the workload has this hold already."""
        wanted = self.as_written(item)
        hold(wanted)
        return bool(wanted["spec"] == item["spec"])

    def reserved(self, census: Census) -> int:
        """The pods that a partition of the user's own keeps from every new version."""
        own = str(dig(self.as_written(census.item), *self.partition_path, default=0)) if census.item else "0"
        return Amount(int(own.rstrip("%")), percent=own.endswith("%")).of(census.replicas)

    def releasable(self, item: Json, members: list[Json]) -> list[Json]:
        """Those of these pods that a release may replace, the first to go first."""
        return members

    def within(self, census: Census, nodes: str | None) -> Census:
        if nodes:
            raise InvalidInput(f"`nodes` chooses among a DaemonSet's nodes, and this is a {self.ref.kind.name}.")
        return census

    def wanted(self, census: Census, batch: Batch) -> int:
        """How many pods of the whole workload are new once this batch is done."""
        chosen = self.within(census, batch.nodes)
        elsewhere = len(census.new) - len(chosen.new)
        return min(elsewhere + batch.pods.of(chosen.replicas), census.replicas - self.reserved(census))

    def surplus(self, census: Census) -> list[Json]:
        """New pods beyond the hold that would come back at the old version if they were removed."""
        return []

    def findings(self, census: Census, survey: Survey) -> Iterator[Finding]:
        if dig(census.item, "spec", "updateStrategy", "type") == "OnDelete":
            yield Finding(f"{self.ref} updates OnDelete, so it would ignore a partition. Let it update by itself.")
        if dig(census.item, *self.partition_path[:-1], "paused"):
            yield Finding(f"{self.ref} is paused, so it could not be rolled. Resume it first.")

    def stragglers(self, census: Census) -> list[Json]:
        """The pods that an earlier update has yet to reach."""
        return [pod for pod in self.releasable(census.item, census.alive) if not runs(pod, census.revision)]

    def permissions(self) -> list[Permission]:
        return []

    # Shaping and writing.

    @property
    def partition_path(self) -> tuple[str, ...]:
        return (*ROLLING_UPDATE, "partition")

    def hold_all(self, item: Json) -> None:
        put(item, *self.partition_path, value=_BEYOND_ANY_SIZE)

    def hold(self, item: Json, census: Census, batch: Batch) -> None:
        """Let the controller bring this batch to the new version, and no more."""
        if wanted := self.wanted(census, batch):
            put(item, *self.partition_path, value=census.replicas - wanted)
        else:
            self.hold_all(item)

    def hold_back(self, item: Json, census: Census, left: int) -> None:
        """With the old template in place, let the controller replace all but `left` of the new pods."""
        put(item, *self.partition_path, value=left)

    def push(self, move: Move) -> str | None:
        """Do what the controller will not do by itself. Returns what stands in the way."""
        return None

    def _by_version(self, item: Json, alive: list[Json], revisions: list[str]) -> tuple[list[Json], list[Json]]:
        record, releasable = self.release.record, self.releasable(item, alive)
        new = [pod for pod in releasable if runs(pod, *revisions)]
        if self.cluster.rehearsing and record.open:  # check mode takes every swap for granted
            unknown = {"metadata": {"labels": {REVISION_HASH: UNKNOWN_REVISION}}}
            new = [*new, *(merged(pod, unknown) for pod in releasable if not runs(pod, *revisions))][: record.pods]
        names = {pod["metadata"]["name"] for pod in new}
        return [pod for pod in alive if pod["metadata"]["name"] not in names], new
