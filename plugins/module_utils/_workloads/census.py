"""The pods of a workload that changes in place, sorted by version."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from .._model.documents import Json, dig
from .._model.revisions import REVISION_HASH
from . import pods
from .base import Side


def runs(pod: Json, *revisions: str | None) -> bool:
    """A pod's label is either the name of its revision or only the hash at the end of that name."""
    label = dig(pod, "metadata", "labels", REVISION_HASH)
    return bool(label) and any(revision and revision.endswith(label) for revision in revisions)


def ready(members: Iterable[Json]) -> int:
    return sum(map(pods.is_ready, members))


def side_of(members: list[Json]) -> Side:
    return Side(len(members), ready(members))


def uids(members: Iterable[Json]) -> set[str]:
    return {pod["metadata"]["uid"] for pod in members}


@dataclass(frozen=True)
class Census:
    item: Json = field(default_factory=dict)  # empty once the workload is gone
    revision: str | None = None  # of its template; None until its controller has caught up
    replicas: int = 0
    old: list[Json] = field(default_factory=list)
    new: list[Json] = field(default_factory=list)
    leaving: list[Json] = field(default_factory=list)
    missing: int = 0  # pods that the controller has yet to make
    warming: int = 0  # ready, but not yet for minReadySeconds

    @property
    def alive(self) -> list[Json]:
        return [*self.old, *self.new]

    def unsettled(self) -> str | None:
        """Why the counts are about to change."""
        name = dig(self.item, "metadata", "name")
        if self.revision is None:
            return f"the controller has not yet seen the latest change to {name}"
        if self.missing <= 0:
            return None
        conditions = dig(self.item, "status", "conditions", default=[])
        failures = (entry.get("message") for entry in conditions if entry["type"].startswith("Failed"))
        cause = next(failures, None) or pods.first_complaint(self.alive)
        return "; ".join(filter(None, (f"{name} lacks {self.missing} of its {self.replicas} pods", cause)))

    def shortfall(self, members: list[Json], wanted: int, tolerated: int) -> str | None:
        """What these pods lack to count as a finished batch of `wanted`."""
        available = max(ready(members) - self.warming, 0)
        if len(members) >= wanted and available >= max(wanted - tolerated, min(wanted, 1)):
            return None
        cause = pods.first_complaint([*members, *self.alive])
        return "; ".join(filter(None, (f"{available} of {wanted} pods are ready", cause)))


@dataclass(frozen=True)
class Move:
    """Pods on their way to the revision of the workload's template, in either direction."""

    census: Census
    outgoing: list[Json]  # those that may be replaced
    arrived: list[Json]
    remaining: int  # how many of `outgoing` have yet to go
