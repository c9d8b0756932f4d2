"""The arithmetic of relative weights."""

from __future__ import annotations

import math
from collections.abc import Sequence


def divided(weights: Sequence[int], shares: Sequence[Sequence[int]], limit: int) -> list[int]:
    """Each weight cut up by its percentages. The total stays as it was where that leaves whole numbers."""
    parts = [weight * share for weight, group in zip(weights, shares, strict=True) for share in group]
    if sum(weights) >= 100 and not any(part % 100 for part in parts):
        return [part // 100 for part in parts]
    return fitted(parts, limit)


def fitted(weights: Sequence[int], limit: int) -> list[int]:
    """The same proportions with no weight past the limit, rounded only if they must be, and never to 0."""
    largest, divisor = max(weights), math.gcd(*weights)
    if largest <= limit:
        return list(weights)
    if largest // divisor <= limit:
        return [weight // divisor for weight in weights]
    return [max(round(weight * limit / largest), min(weight, 1)) for weight in weights]


def in_proportion(one: Sequence[int], other: Sequence[int], slack: int = 0) -> bool:
    """Whether `one` is `other` on another scale, give or take `slack` in each weight."""
    if not (sum(one) and sum(other)):
        return sum(one) == sum(other)
    return all(abs(a * sum(other) - b * sum(one)) <= slack * sum(other) for a, b in zip(one, other, strict=True))
