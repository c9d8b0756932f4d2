"""A StatefulSet. Its partition is a place in the order of its pods, and the pods from there on are updated."""

from __future__ import annotations

from collections.abc import Iterator

from .._model.documents import Json, dig, put
from .._model.findings import Finding, caution
from .._model.kinds import STATEFUL_SET
from .._model.scope import PIN
from .._state.record import ABORTING
from .base import Survey
from .census import Census, Move
from .controller import Controller
from .in_place import InPlace
from .pods import is_ready


def place(item: Json, pod: Json) -> int:
    """A partition counts from the first ordinal, which need not be 0."""
    ordinal = int(pod["metadata"]["name"].rpartition("-")[2])
    return ordinal - int(dig(item, "spec", "ordinals", "start", default=0))


class StatefulSetController(Controller):
    def count(self, item: Json, own: list[Json]) -> tuple[int, list[Json]]:
        replicas, _all = super().count(item, own)
        return replicas, [pod for pod in own if 0 <= place(item, pod) < replicas]

    def revision(self, item: Json) -> str | None:
        return dig(item, "status", "updateRevision") or None

    def ordered(self, item: Json) -> bool:
        return True

    def releasable(self, item: Json, members: list[Json]) -> list[Json]:
        first = self._partition(self.as_written(item)) if self.ordered(item) else 0
        return sorted((pod for pod in members if place(item, pod) >= first), key=lambda pod: -place(item, pod))

    def surplus(self, census: Census) -> list[Json]:
        """Scaling up adds pods beyond the partition, and so at the new version."""
        if not census.new or not self.ordered(census.item) or not self._falls_back(census):
            return []
        return [pod for pod in census.new if place(census.item, pod) < self._partition(census.item)]

    def findings(self, census: Census, survey: Survey) -> Iterator[Finding]:
        yield from super().findings(census, survey)
        scope, governing = self.release.record.scope, dig(census.item, "spec", "serviceName")
        headless = [s["metadata"]["name"] for s in survey.services if dig(s, "spec", "clusterIP") == "None"]
        if scope.isolation == PIN and governing in headless and any(p.name == governing for p in scope.services):
            yield Finding(
                f"Service {governing} gives the pods of {self.ref} their DNS names, so it is never pinned. "
                "Route through another Service, and name only that one."
            )
        if dig(census.item, "status", "currentRevision") != census.revision and census.revision and census.replicas:
            yield caution(
                f"An old pod of {self.ref} that is deleted during the release returns at an earlier revision."
            )

    def hold_back(self, item: Json, census: Census, left: int) -> None:
        if not self.ordered(item):
            super().hold_back(item, census, left)
            return
        going = census.new[: len(census.new) - left]
        if not self._falls_back(census):
            going += [pod for pod in census.new if not is_ready(pod)]
        put(item, *self.partition_path, value=min(self._partition(census.item), *(place(item, pod) for pod in going)))

    def push(self, move: Move) -> str | None:
        """The controller waits for a pod to be ready even when it is about to replace it."""
        census = move.census
        anywhere = self.release.record.stage == ABORTING and self._falls_back(census)
        for pod in move.outgoing:
            covered = self.ordered(census.item) and place(census.item, pod) >= self._partition(census.item)
            if not is_ready(pod) and (anywhere or covered):
                self.writer.remove(pod)
        return None

    def _partition(self, item: Json) -> int:
        return int(dig(item, *self.partition_path, default=0))

    def _falls_back(self, census: Census) -> bool:
        """Whether a pod before the partition is made again at the old version: not once every pod has been new."""
        return dig(census.item, "status", "currentRevision") not in self.new_revisions(census.item, census.revision)


class StatefulSet(InPlace):
    kinds = (STATEFUL_SET,)
    spellings = ("statefulset", "statefulsets", "sts")
    controlled_by = StatefulSetController
