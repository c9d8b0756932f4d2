"""Running a release's recorded checks with no step to pass: for the watchdog, and in a soak.

Only a failed measurement counts.
"""

from __future__ import annotations

import math
import time
from typing import cast

from .._checks.base import Check, PeriodicCheck, take_measurement
from .._checks.counters import CountingCheck
from .._checks.measurements import FAIL, NO_DATA, Measurement, Unusable
from .._checks.registry import parse_checks
from .._checks.runner import CheckFailed, CheckState, combined
from .._errors import InvalidInput
from .._model.documents import Json
from .._state.events import TrafficChanged
from . import analysis, providers
from .context import Context

_BEFORE_THE_END = 1.0  # of a soak, each check has a last sample: one after the end could no longer roll back


class Judge:
    """It lasts for one step of one release, or for its soak. Each look gives it the release as it is by then."""

    def __init__(self, context: Context, only_reads: bool = True) -> None:
        record, self._only_reads = context.record, only_reads
        self._looks: dict[str, int] = {}
        self._unusable: dict[str, str] = {}
        if record.soaking:  # its verdicts come after those of the last step
            self._step, self._began, entries = len(record.steps) + 1, record.soaking.began, record.checks
        else:
            routed = (entry.time for entry in reversed(record.history) if entry.event == TrafficChanged.name)
            self._step, self._began = record.step, next(routed, record.started)
            entries = [*record.checks, *(record.steps[record.step - 1].checks if record.step else [])]
        checks = self._runnable(context, entries)
        states = [CheckState(check, context.clock, record.verdicts, in_pause=False) for check in checks]
        self._states = [state for state in states if not state.finished]
        began = context.clock.monotonic() - context.clock.age(self._began)
        self._due = {state.check.name: began + state.check.initial_delay for state in self._states}
        for state in self._states:
            if state.check.sampling.background:
                self._due[state.check.name] = context.clock.monotonic() + state.first_due()
        self._last_sample = began + record.soak - _BEFORE_THE_END if record.soaking and record.soak else math.inf

    @property
    def next_look(self) -> float:
        return min(self._due.values(), default=math.inf)

    @property
    def undecided(self) -> bool:
        """One look is not enough for counters, which need two readings, or for a failure within its limit."""
        return any(
            state.latest.verdict == FAIL
            or (isinstance(state.check, CountingCheck) and self._looks.get(state.check.name) == 1)
            for state in self._states
            if not state.check.advisory
        )

    def look(self, context: Context) -> None:
        """Take the measurements that are due. Raises CheckFailed."""
        due = [state for state in self._states if self._due[state.check.name] <= context.clock.monotonic()]
        if not due:
            return
        target = analysis.live_target(context, [state.check for state in due])
        target.started = time.time() - max(context.clock.age(self._began), 0)
        for state in due:
            check = cast(PeriodicCheck, state.check)  # `_runnable` has left out the Jobs
            try:
                check.require(target)
                measurement = take_measurement(check, target, broken=NO_DATA)
            except Unusable as doubt:
                measurement = Measurement(NO_DATA, str(doubt))
            state.add(measurement, closing=True)
            self._looks[check.name] = self._looks.get(check.name, 0) + 1
            self._due[check.name] = math.inf if state.finished else self._next(context, check, measurement)
            if state.decides_against:
                context.record.verdicts = self.verdicts(context.record.verdicts)
                raise CheckFailed(state.failure())
            if check.spans and measurement.verdict == FAIL and context.lease.held:  # a kill must not forgive it
                counted = {**state.verdict(self._step), "samples": []}
                context.record.verdicts = combined(context.record.verdicts, [counted])

    def _next(self, context: Context, check: PeriodicCheck, measurement: Measurement) -> float:
        # The watchdog's two readings of a counter must lie a whole interval apart.
        now, rest = context.clock.monotonic(), check.interval if self._only_reads else check.rest_after(measurement)
        return min(now + rest, self._last_sample) if now < self._last_sample else now + rest

    def verdicts(self, recorded: list[Json]) -> list[Json]:
        return combined(recorded, [state.verdict(self._step) for state in self._states])

    def summary(self) -> str:
        return "; ".join(str(state) for state in self._states if state.check.name in self._looks)

    def doubts(self) -> list[str]:
        silent = {each.check.name: each.latest.message for each in self._states if each.latest.verdict == NO_DATA}
        return [
            *(f"check {name} was not run: {cause}" for name, cause in self._unusable.items()),
            *(f"check {name} has no data: {cause}" for name, cause in silent.items()),
            *(
                f"advisory check {each.check.name} failed: {each.latest.message}"
                for each in self._states
                if each.failed
            ),
        ]

    def _runnable(self, context: Context, entries: list[Json]) -> list[Check]:
        """One that cannot be run must not keep the others from it."""
        checks, usable = [], providers.readable(context) if entries else {}
        for number, entry in enumerate(entries, 1):
            name = str(entry.get("name", number)) if isinstance(entry, dict) else str(number)
            try:
                (check,) = parse_checks([entry], usable, first=number)
            except InvalidInput as problem:
                self._unusable[name] = str(problem)
                continue
            if context.record.soaking and not check.soaks:
                continue  # the preflight has said so
            if self._only_reads and (effect := check.side_effect()):
                self._unusable[name] = f"the watchdog only reads, and it {effect}"
            else:
                checks.append(check)
        return checks


Judges = dict[tuple[str, str, int], Judge]  # by namespace, release and step; a soak's step is -1


def key_of(context: Context) -> tuple[str, str, int]:
    record = context.record
    return context.ref.namespace, record.id, -1 if record.soaking else record.step
