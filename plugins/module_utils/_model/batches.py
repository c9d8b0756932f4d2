"""The arithmetic of batches in place, and what the record remembers about them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .steps import Amount

EVERYTHING = Amount(100, percent=True)


@dataclass
class Swaps:
    """How far the pods of a workload that changes in place have been swapped."""

    revisions: list[str] = field(default_factory=list)  # of the new version; a restart adds one
    planned: list[int] = field(default_factory=list)  # the new pods at the end of each batch so far
    marked: bool = False  # the pods that a batched rollback must leave alone carry their label
    set_aside: bool = False  # the new pods stay, with no traffic


def left_after(step: Amount, replicas: int, untouched: int) -> int:
    """The new pods that remain after a step of a rollback. It counts within the pods that do need replacing."""
    affected = max(replicas - untouched, 0)
    return affected - step.of(affected)


def open_places(planned: Sequence[int], taken: Mapping[int, int]) -> list[int]:
    """A batch number for each pod that the batches still lack, the latest batch first."""
    places: list[int] = []
    before = 0
    for number, total in enumerate(planned, 1):
        places += [number] * (total - before - taken.get(number, 0))
        before = max(before, total)
    return places[::-1]


def as_percentage(pods: int, replicas: int) -> int | str:
    """`pods` as a percentage that rounds up to just that many, or as it is where there is none."""
    share = Amount(100 * pods // replicas, percent=True) if replicas else Amount(pods)
    return str(share) if share.percent and share.of(replicas) == pods else pods
