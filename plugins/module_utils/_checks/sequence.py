"""The `sequence` check: other checks in their order, as one sample, so that they share one count of failures."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .._errors import InvalidInput
from .._input import values
from .._model.documents import Json
from .._model.findings import Permission
from .base import Check, PeriodicCheck, take_measurement
from .http_check import HttpCheck
from .measurements import FAIL, NO_DATA, PASS, Measurement, Unusable
from .metric import MetricCheck
from .providers.base import Providers
from .query import PrometheusCheck, QueryCheck
from .sampling import SAMPLING_KEYS
from .target import AnalysisTarget

_MEMBERS = (PrometheusCheck, QueryCheck, MetricCheck, HttpCheck)
_MOST_MEMBERS = 50
_SET_FOR_ALL = {"advisory", "interval", "initial_delay", "count", "on_no_data", "failure_limit", "span", *SAMPLING_KEYS}


class SequenceCheck(PeriodicCheck):
    kind = "sequence"
    repeats = False
    keys = ("interval", "initial_delay", "on_no_data", "failure_limit", "span", "rounds", "gates", "abort_if")

    def __init__(self, name: str, given: Json, providers: Providers) -> None:
        super().__init__(name, given, providers)
        self._aborts, self._checks, self._gates = (
            self._members(given, key, providers) for key in ("abort_if", self.kind, "gates")
        )
        self._all = [*self._aborts, *self._checks, *self._gates]
        if not 0 < len(self._all) <= _MOST_MEMBERS:
            raise InvalidInput(f"{self.what}: give 1 to {_MOST_MEMBERS} checks under sequence, gates and abort_if.")
        self._rounds, self._good = values.optional(values.count, given, "rounds", self.what) or 1, 0
        self.has_gates = bool(self._gates)
        self.waits = self.waits or self.has_gates
        self.delay = max(member.delay for member in self._all)
        self.placeholders = {name for member in self._all for name in member.placeholders}

    def least_time(self, pause: float) -> float:
        """It includes the rounds that may fail, so that only `failure_limit` decides how many do."""
        failures = self.failure_limit if math.isfinite(self.failure_limit) else 0
        longest_round = self.interval + sum(member.longest_sample for member in self._checks)
        warm_up = max(member.warm_up for member in self._all)
        return super().least_time(max(pause, self.initial_delay + warm_up + (self._rounds + failures) * longest_round))

    def rest_after(self, measurement: Measurement) -> float:
        return self.interval

    def require(self, target: AnalysisTarget) -> None:
        self._for_each(lambda member: member.require(target))

    def try_out(self, target: AnalysisTarget) -> None:
        self._for_each(lambda member: member.try_out(target))

    def permissions(self, target: AnalysisTarget) -> list[Permission]:
        return [permission for member in self._all for permission in member.permissions(target)]

    def side_effect(self) -> str | None:
        return next(filter(None, (member.side_effect() for member in self._all)), None)

    def own_address(self) -> str | None:
        return next(filter(None, (member.own_address() for member in self._all)), None)

    def prime(self, target: AnalysisTarget, stopped: threading.Event) -> None:
        """Counters need a first reading, for the first round to have something to judge."""
        for member in self._all:
            if isinstance(member, MetricCheck) and not stopped.is_set():
                take_measurement(member, target)

    def measure(self, target: AnalysisTarget) -> Measurement:
        for member in self._aborts:
            if (found := _ask(member, target)).verdict == PASS:
                return Measurement(FAIL, f"an abort was asked for by {found.message}", decisive=True)
        passed = []
        for member in self._checks:
            if (found := _ask(member, target)).verdict != PASS:
                too_young = found.verdict == NO_DATA and time.time() - target.started < member.warm_up
                return replace(found, decisive=False, pending=found.pending or too_young)
            passed.append(found)
        self._good += 1
        good = Measurement(PASS, ", ".join(each.message for each in passed), passed[-1].value if passed else None)
        if self._good < self._rounds:
            return replace(good, message=f"{good.message} (round {self._good} of {self._rounds})".strip(), pending=True)
        for member in self._gates:
            if (found := _ask(member, target)).verdict != PASS:
                return replace(good, message=f"waiting for the gate {found.message}", pending=True)
        return replace(good, message=good.message or "nothing holds it back")

    def _for_each(self, act: Callable[[Check], None]) -> None:
        for member in self._all:
            try:
                act(member)
            except Unusable as problem:
                raise Unusable(f"{member.name}: {problem}") from None

    def _members(self, given: Json, key: str, providers: Providers) -> list[PeriodicCheck]:
        entries = values.optional(values.listed, given, key, self.what) or []
        what = f"{self.what}: {key}"
        return [_member(entry, f"{what} {number}", providers) for number, entry in enumerate(entries, 1)]


def _member(entry: Any, what: str, providers: Providers) -> PeriodicCheck:
    kinds = [each for each in _MEMBERS if each.kind in map(str.lower, values.mapping(entry, what))]
    if len(kinds) != 1:
        raise InvalidInput(f"{what}: give exactly one of {', '.join(each.kind for each in _MEMBERS)}.")
    (member,) = kinds
    given = values.mapping(entry, what, ("name", member.kind, *(set(member.keys) - _SET_FOR_ALL)))
    return member(values.optional(values.text, given, "name", what) or member.kind, given, providers)


def _ask(member: PeriodicCheck, target: AnalysisTarget) -> Measurement:
    found = take_measurement(member, target)
    return replace(found, message=f"{member.name}: {found.message}")
