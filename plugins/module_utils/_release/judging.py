"""Running the recorded checks of a release that no run is looking after. Only a failed measurement counts."""

from __future__ import annotations

import math

from .._checks.base import Check, PeriodicCheck
from .._checks.counters import CountingCheck
from .._checks.measurements import FAIL, NO_DATA, Measurement, NoData, Unusable
from .._checks.registry import parse_checks
from .._checks.runner import CheckFailed, CheckState, combined
from .._errors import InvalidInput
from .._model.documents import Json
from .._state.events import TrafficChanged
from . import analysis, providers
from .context import Context


class Judge:
    """It lasts for one step of one release, and each look gives it the release as it is by then."""

    def __init__(self, context: Context) -> None:
        record = context.record
        self._step, self._states = record.step, list[CheckState]()
        self._due: dict[str, float] = {}
        self._looks: dict[str, int] = {}
        self._unusable: dict[str, str] = {}
        entries = [*record.checks, *(record.steps[record.step - 1].checks if record.step else [])]
        routed = (entry.time for entry in reversed(record.history) if entry.event == TrafficChanged.name)
        since_traffic = context.clock.age(next(routed, record.started))
        for check in self._runnable(context, entries):
            self._states.append(CheckState(check, context.clock))
            self._due[check.name] = context.clock.monotonic() + check.initial_delay - since_traffic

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
        )

    def look(self, context: Context) -> None:
        """Take the measurements that are due. Raises CheckFailed."""
        due = [state for state in self._states if self._due[state.check.name] <= context.clock.monotonic()]
        if not due:
            return
        target = analysis.live_target(context, [state.check for state in due])
        for state in due:
            check = state.check
            assert isinstance(check, PeriodicCheck)
            try:
                check.require(target)
                measurement = check.measure(target)
            except (NoData, Unusable) as doubt:
                measurement = Measurement(NO_DATA, str(doubt))
            state.add(measurement, closing=True)
            self._looks[check.name] = self._looks.get(check.name, 0) + 1
            self._due[check.name] = context.clock.monotonic() + check.interval
            if state.failed:
                context.record.verdicts = self.verdicts(context.record.verdicts)
                raise CheckFailed(state.failure())

    def verdicts(self, recorded: list[Json]) -> list[Json]:
        return combined(recorded, [state.verdict(self._step) for state in self._states])

    def doubts(self) -> list[str]:
        silent = {each.check.name: each.latest.message for each in self._states if each.latest.verdict == NO_DATA}
        return [
            *(f"check {name} was not run: {cause}" for name, cause in self._unusable.items()),
            *(f"check {name} has no data: {cause}" for name, cause in silent.items()),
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
            if effect := check.side_effect():
                self._unusable[name] = f"the watchdog only reads, and it {effect}"
            else:
                checks.append(check)
        return checks
