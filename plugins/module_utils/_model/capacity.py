"""The arithmetic that ties pods to traffic."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import pairwise

from .steps import Amount

DEFAULT_LARGEST_STEP = Amount(25, percent=True)

EVERYTHING = Amount(100, percent=True)


def pods_for(weight: int, replicas: int) -> int:
    """The pods that a side needs for this share of the traffic."""
    return Amount(weight, percent=True).of(replicas)


def weight_beyond(stable_ready: int, replicas: int) -> int:
    """The share of the traffic that this many stable pods cannot carry."""
    return max(0, 100 - 100 * stable_ready // replicas) if replicas else 0


def share(canary: int, stable: int) -> int:
    """The canary's share of the traffic when one Service spreads it over all pods."""
    return round(100 * canary / (canary + stable)) if canary else 0


def stable_under_replace(replicas: int, canary: int, stable_weight: int) -> int:
    """Stable gives up the places that the canary took, keeping what its traffic needs and always one pod."""
    return min(replicas, max(replicas - canary, pods_for(stable_weight, replicas), 1))


def largest_step(batches: Sequence[Amount], replicas: int) -> int:
    """The largest growth of any step: the spare capacity that the user's own plan assumes."""
    counts = [0, *(batch.of(replicas) for batch in batches)]
    return (
        max([after - before for before, after in pairwise(counts)], default=0) or DEFAULT_LARGEST_STEP.of(replicas) or 1
    )


def climb(start: int, replicas: int, largest_step: int) -> list[int]:
    """The sizes through which a side grows from `start` to all the replicas."""
    return [*range(start + largest_step, replicas, largest_step), replicas]


def ramp_goal(replicas: int, stable: int, stable_ready: int, canary: int, largest_step: int) -> int:
    """The next size of a stable side that is growing back: within the spare capacity, but always a pod further."""
    return max(stable, stable_ready + 1, replicas - canary + largest_step)


def rolling_limit(limit: int | str, replicas: int, round_up: bool) -> int:
    """A `maxSurge` (rounded up) or `maxUnavailable` as a count."""
    if isinstance(limit, int):
        return limit
    scaled = replicas * int(limit.rstrip("%"))
    return -(-scaled // 100) if round_up else scaled // 100


def partition_size(partition: int | str, replicas: int) -> int:
    """As Kruise counts: a percentage may have a fraction and is rounded up, but below 100 it lets one pod go."""
    if isinstance(partition, int):
        return partition
    percent = Fraction(partition.rstrip("%"))
    return min(math.ceil(percent * replicas / 100), max(replicas - (percent < 100), 1))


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
