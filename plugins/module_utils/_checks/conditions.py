"""`condition` and `failure_condition`, which judge a result in place of `min` and `max`."""

from __future__ import annotations

import contextlib
import math
from dataclasses import dataclass
from typing import Any

from .._errors import InvalidInput
from .._input import values
from .._model.documents import Json
from .expression.evaluation import holds
from .expression.syntax import Node, parse
from .measurements import FAIL, NO_DATA, PASS, Limits, Measurement, NoData, Reading, Unusable, figure
from .target import placeholders_in

CONDITION_KEYS = ("condition", "failure_condition")
LIMIT_KEYS = ("min", "max", *CONDITION_KEYS)
_SHOWN_VALUES = 5


@dataclass(frozen=True)
class Condition:
    text: str
    tree: Node

    @classmethod
    def parse(cls, value: Any, what: str) -> Condition:
        text = values.text(value, what)
        if used := placeholders_in(text, what):
            raise InvalidInput(f"{what}: it takes no placeholder. Use ${{{min(used)}}} in the query or the request.")
        return cls(" ".join(text.split()), parse(text.replace("$${", "${"), what))


@dataclass(frozen=True)
class Conditions(Limits):
    success: Condition | None = None
    failure: Condition | None = None

    def judge(self, readings: list[Reading], result: Any = None) -> Measurement:
        """What is missing is no data before any condition is asked, so none can make a pass of it."""
        numbers = [value for _origin, value in readings]
        if not all(map(math.isfinite, numbers)):
            raise NoData("a value is null, NaN or infinite")
        if result is None and len(numbers) == 1:
            result = numbers[0]
        if result is None or result in ([], {}):
            raise NoData("the result is empty")
        shown, value = self._shown(numbers), numbers[0] if len(numbers) == 1 else None
        if self.failure and holds(self.failure.tree, result):
            return Measurement(FAIL, f"{shown} meets the failure condition `{self.failure.text}`", value)
        if self.success is None or holds(self.success.tree, result):
            return Measurement(PASS, shown if numbers else "the result is as it should be", value)
        if self.failure:
            return Measurement(NO_DATA, f"{shown} meets neither condition", value, inconclusive=True)
        return Measurement(FAIL, f"{shown} does not meet the condition `{self.success.text}`", value)

    def require_fit(self, result: Any) -> None:
        """Raise Unusable if a condition cannot be asked of a result of this shape, whatever its values."""
        if result is None:
            return
        for condition in filter(None, (self.failure, self.success)):
            with contextlib.suppress(NoData):
                holds(condition.tree, result)

    def _shown(self, numbers: list[float]) -> str:
        """Only numbers, since text in a result may be a secret."""
        listed = ", ".join(figure(number, self.unit) for number in numbers[:_SHOWN_VALUES])
        if len(numbers) <= 1:
            return listed or "the result"
        return f"[{listed}{', ...' * (len(numbers) > _SHOWN_VALUES)}]"


def parse_limits(given: Json, what: str, unit: str = "") -> Limits:
    success, failure = (values.optional(Condition.parse, given, key, what) for key in CONDITION_KEYS)
    if not (success or failure):
        return Limits.parse(given, what, unit)
    if given.keys() & {"min", "max"}:
        raise InvalidInput(f"{what}: a condition stands in place of min and max. Keep one or the other.")
    conditions = Conditions(unit=unit, success=success, failure=failure)
    try:
        conditions.require_fit(1.0 if unit else None)  # what has a unit is one number
    except Unusable as problem:
        raise InvalidInput(f"{what}: {problem}.") from None
    return conditions
