"""What one look at a check gives, and the limits that decide it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from .._errors import InvalidInput
from .._input import values
from .._model.documents import Json

PASS, FAIL, NO_DATA = "pass", "fail", "no_data"

Reading = tuple[str, float]  # where a value came from, or "", and the value


class NoData(Exception):
    """There is nothing to judge this time, which is neither a pass nor a failure."""


class TooEarly(NoData):
    """The step is too young for the store to have anything on it, so nothing was asked."""


class Unusable(Exception):
    """The check cannot work as it is written, and trying again would not help."""


@dataclass(frozen=True)
class Measurement:
    verdict: str
    message: str
    value: float | None = None
    reference: float | None = None  # the same figure for the side that the canary is compared with
    decisive: bool = False  # a failure that no failure_limit tolerates
    pending: bool = False  # it is too early to tell, which no limit counts
    inconclusive: bool = False  # there was data, and it met neither condition


def number(value: Any, what: str) -> float:
    try:
        parsed = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        parsed = math.nan
    if not math.isfinite(parsed):
        raise InvalidInput(f"{what}: expected a number such as 99 or 0.01, got {values.shown(value)}.")
    return parsed


def percent(value: Any, what: str) -> float:
    parsed = number(str(value).strip().removesuffix("%"), what)
    if not 0 <= parsed <= 100:
        raise InvalidInput(f"{what}: expected a percentage from 0 to 100, got {values.shown(value)}.")
    return parsed


def figure(value: float, unit: str = "") -> str:
    return f"{value:.0f}{unit}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}{unit}"


@dataclass(frozen=True)
class Limits:
    """Both are inclusive."""

    min: float | None = None
    max: float | None = None
    unit: str = ""

    @classmethod
    def parse(cls, given: Json, what: str, unit: str = "") -> Limits:
        parse = percent if unit == "%" else number
        lowest, highest = (values.optional(parse, given, key, what) for key in ("min", "max"))
        if lowest is None and highest is None:
            raise InvalidInput(f"{what}: give a min, a max or a condition. With none it could never fail.")
        if lowest is not None and highest is not None and lowest > highest:
            raise InvalidInput(f"{what}: min is above max, so it could never pass. Swap them.")
        return cls(lowest, highest, unit)

    def judge(self, readings: list[Reading], result: Any = None) -> Measurement:
        """All must pass, and the worst is reported. `result` is the same data as a condition would see it."""
        finite = [reading for reading in readings if math.isfinite(reading[1])]
        if finite:
            origin, value = min(finite, key=lambda reading: self._margin(reading[1]))
            shown = f"{figure(value, self.unit)} for {origin}" if origin else figure(value, self.unit)
            if self.min is not None and value < self.min:
                return Measurement(FAIL, f"{shown} is below the minimum of {figure(self.min, self.unit)}", value)
            if self.max is not None and value > self.max:
                return Measurement(FAIL, f"{shown} is above the maximum of {figure(self.max, self.unit)}", value)
            if len(finite) == len(readings):
                return Measurement(PASS, shown, value)
        raise NoData("a value is null, NaN or infinite" if readings else "the result is empty")

    def _margin(self, value: float) -> float:
        above_min = math.inf if self.min is None else value - self.min
        below_max = math.inf if self.max is None else self.max - value
        return min(above_min, below_max)
