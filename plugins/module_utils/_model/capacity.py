"""The arithmetic that ties pods to traffic."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from .steps import Amount

DEFAULT_STRIDE = Amount(25, percent=True)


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


def stride(batches: Sequence[Amount], replicas: int) -> int:
    """The largest growth of any step: the spare capacity that the user's own plan assumes."""
    counts = [0, *(batch.of(replicas) for batch in batches)]
    return max([after - before for before, after in pairwise(counts)], default=0) or DEFAULT_STRIDE.of(replicas) or 1


def climb(start: int, replicas: int, stride: int) -> list[int]:
    """The sizes through which a side grows from `start` to all the replicas."""
    return [*range(start + stride, replicas, stride), replicas]


def ramp_goal(replicas: int, stable: int, stable_ready: int, canary: int, stride: int) -> int:
    """The next size of a stable side that is growing back: within the spare capacity, but always a pod further."""
    return max(stable, stable_ready + 1, replicas - canary + stride)


def rolling_limit(limit: int | str, replicas: int, round_up: bool) -> int:
    """A `maxSurge` (rounded up) or `maxUnavailable` as a count."""
    if isinstance(limit, int):
        return limit
    scaled = replicas * int(limit.rstrip("%"))
    return -(-scaled // 100) if round_up else scaled // 100
