"""From the points of a series over time to the values that are judged."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any

from ..._input import values
from ..._model.documents import Json
from .base import Series

AGGREGATORS: dict[str, Callable[[list[float]], float]] = {
    "avg": lambda points: sum(points) / len(points),
    "min": min,
    "max": max,
    "sum": sum,
    "last": lambda points: points[-1],
}


def parse_aggregator(settings: Json, what: str) -> str | None:
    return values.optional(values.one_of(AGGREGATORS), settings, "aggregator", what)


def number_or_nan(value: Any) -> float:
    return math.nan if value is None else float(value)


def over_time(labels: dict[str, str], points: Iterable[Any], aggregator: str | None) -> list[Series]:
    """The points come oldest first. Null and NaN are gaps, and a series of nothing else has no value."""
    known = [number for number in map(number_or_nan, points) if not math.isnan(number)]
    if not known:
        return [Series(labels, math.nan)]
    return [Series(labels, number) for number in ([AGGREGATORS[aggregator](known)] if aggregator else known)]
