"""Every kind of check, and reading a list of them."""

from __future__ import annotations

from typing import Any

from .._errors import InvalidInput
from .._input import values
from .base import Check
from .compare import CompareCheck
from .http_check import HttpCheck
from .job import JobCheck
from .load import LoadCheck
from .logs import LogsCheck
from .metric import MetricCheck
from .providers.base import Providers
from .query import PrometheusCheck, QueryCheck
from .sequence import SequenceCheck

CHECKS: tuple[type[Check], ...] = (
    *(PrometheusCheck, QueryCheck, MetricCheck, CompareCheck),
    *(LogsCheck, HttpCheck, JobCheck, LoadCheck, SequenceCheck),
)
MAX_CHECKS = 50
_LONGEST_NAME = 100
_KINDS = {check.kind: check for check in CHECKS}
_COMMON_KEYS = ("name", "advisory", "workload")
_KEYS = {*_COMMON_KEYS, *_KINDS, *(key for check in CHECKS for key in check.keys)}


def parse_checks(entries: list[Any], providers: Providers, first: int = 1) -> list[Check]:
    """The checks of one step. One with no name is called by its number, counted from `first`."""
    if len(entries) > MAX_CHECKS:
        raise InvalidInput(f"checks: a step may have {MAX_CHECKS}, and this one has {len(entries)}.")
    checks = [_check(entry, number, providers) for number, entry in enumerate(entries, first)]
    names = [check.name for check in checks]
    for name in names:
        if names.count(name) > 1:
            raise InvalidInput(f"checks: two of one step are called {name}. A step's checks add to rollout_checks.")
    comparisons = [check for check in checks if isinstance(check, CompareCheck) and not check.advisory]
    for check in comparisons:
        check.comparison.alpha /= len(comparisons)  # each is another chance of a false alarm
    return checks


def _check(entry: Any, number: int, providers: Providers) -> Check:
    given = values.mapping(entry, f"check {number}", _KEYS)
    kinds = [kind for kind in _KINDS if kind in given]
    if len(kinds) != 1:
        raise InvalidInput(f"check {given.get('name', number)}: give exactly one of {', '.join(_KINDS)}.")
    (kind,) = kinds
    check_class = _KINDS[kind]
    name = values.optional(values.text, given, "name", f"check {number}") or f"{kind}-{number}"
    if len(name) > _LONGEST_NAME or not name.isprintable():
        raise InvalidInput(f"check {number}: its name must be one line of at most {_LONGEST_NAME} characters.")
    if stray := sorted(given.keys() - {*_COMMON_KEYS, kind, *check_class.keys}):
        known = ", ".join((*_COMMON_KEYS, *check_class.keys))
        raise InvalidInput(f"check {name}: `{kind}` takes no {stray[0]}. It takes: {known}.")
    return check_class(name, given, providers)
