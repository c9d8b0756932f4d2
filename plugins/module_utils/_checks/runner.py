"""Running a step's checks side by side through its pause, and the verdicts that the record keeps of them."""

from __future__ import annotations

import threading
from collections.abc import Sequence

from .._cluster.clock import Clock
from .._errors import ReleaseFailed
from .._model.documents import Json
from .._state.release import Release
from .base import Check, PeriodicCheck
from .job import JobCheck
from .measurements import FAIL, NO_DATA, PASS, Measurement, NoData, Unusable
from .target import AnalysisTarget

# The record has to fit in a ConfigMap.
MAX_SAMPLES = 60
_MAX_SAMPLES_IN_RECORD = 1500
_MAX_VERDICTS = 400

SAMPLER = "sampler"  # the name of a check's thread
_RETRY_SECONDS = 5.0  # after a sample with no data, if the interval is longer


class CheckFailed(ReleaseFailed):
    reason = "check_failed"
    verdicts: Sequence[Json] = ()


class AnalysisRun:
    """Its threads only read and never touch the release. Nobody waits for them, so a slow one delays no abort."""

    def __init__(self, release: Release, target: AnalysisTarget, checks: list[Check], pause: float) -> None:
        self.alarm = threading.Event()  # set by the first decisive failure
        self._release, self._target, self._clock = release, target, release.clock
        self._states = [CheckState(check, release.clock, release.record.verdicts) for check in checks]
        self._started_jobs: list[JobCheck] = []
        self._lock, self._stopped = threading.Lock(), threading.Event()
        self._start = self._clock.monotonic()
        self._end = self._start + pause

    def start(self) -> None:
        for state in self._states:
            if isinstance(state.check, PeriodicCheck):
                state.check.accompany(self._target, self._stopped, lambda: self._end - self._clock.monotonic())
                threading.Thread(target=self._follow, args=(state.check, state), name=SAMPLER, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def raise_if_failed(self) -> None:
        with self._lock:
            for state in self._states:
                if state.decides_against:
                    raise CheckFailed(state.failure())

    def tend_jobs(self) -> None:
        for state in self._states:
            job = state.check
            if (
                not isinstance(job, JobCheck)
                or state.passed
                or state.failed
                or self._clock.monotonic() < self._start + job.initial_delay
            ):
                continue
            if job not in self._started_jobs:
                job.start(self._release, self._target)
                self._started_jobs.append(job)
            if (measurement := job.look(self._release)) != state.latest:
                state.add(measurement, closing=True)

    def remove_jobs(self) -> None:
        for job in self._started_jobs:
            self._release.journal.delete(job.ref(self._release))

    def summary(self, undecided_only: bool = False) -> str:
        with self._lock:
            return "; ".join(str(state) for state in self._states if not (undecided_only and state.settled))

    def undecided(self) -> list[CheckState]:
        """Those that keep the step from passing."""
        with self._lock:
            return [state for state in self._states if not (state.passed or state.check.advisory)]

    def advice(self) -> list[str]:
        with self._lock:
            return [state.failure() for state in self._states if state.failed and state.check.advisory]

    def verdicts(self, spanning_only: bool = False) -> list[Json]:
        with self._lock:
            states = [state for state in self._states if state.check.spans or not spanning_only]
            return [state.verdict(self._release.record.step) for state in states]

    def _follow(self, check: PeriodicCheck, state: CheckState) -> None:
        # A store that is behind has the whole pause only that much later.
        due, end = self._start + check.first_sample, self._end + check.delay
        while not self._stopped.wait(due - self._clock.monotonic()):
            closing = due >= end
            measurement = take_measurement(check, self._target)
            with self._lock:
                state.add(measurement, closing)
            if state.decides_against:
                self.alarm.set()
            self._release.cluster.changed.set()
            if state.failed:
                return
            due = max(due + rest_after(check, measurement), self._clock.monotonic())
            if not closing:
                due = min(due, end)  # the verdict rests on a sample from the end of the pause


def take_measurement(check: PeriodicCheck, target: AnalysisTarget, broken: str = FAIL) -> Measurement:
    """`broken` is the verdict on a check that cannot work."""
    try:
        return check.measure(target)
    except NoData as doubt:
        return Measurement(NO_DATA, str(doubt))
    except Unusable as problem:
        return Measurement(broken, str(problem), decisive=broken == FAIL)
    except Exception as error:  # a dead thread would be silence, and the error's text may quote a header
        return Measurement(broken, f"unexpected {type(error).__name__}. Please report it", decisive=broken == FAIL)


def rest_after(check: PeriodicCheck, measurement: Measurement) -> float:
    return min(check.interval, _RETRY_SECONDS) if measurement.verdict == NO_DATA else check.interval


class CheckState:
    def __init__(self, check: Check, clock: Clock, recorded: Sequence[Json] = ()) -> None:
        self.check, self._clock = check, clock
        self.latest = Measurement(NO_DATA, "no sample yet")
        earlier = [verdict["failures"] for verdict in recorded if check.spans and verdict["name"] == check.name]
        self.failures: int = max(earlier, default=0)
        self.failed = False
        self.passed = False  # the latest sample is good, a closing one, and at least the last of its `count`
        self._judged = 0  # the samples that had data
        self._closed = False  # it has had a sample since the pause's end; a Job, its result
        self._samples: list[Json] = []
        self._count, self._stride = 0, 1

    def __str__(self) -> str:
        count, name = self.check.count or 0, self.check.name + " (advisory)" * self.check.advisory
        return f"{name}: {self.latest.message}" + f" (sample {self._judged} of {count})" * (0 < self._judged < count)

    @property
    def decides_against(self) -> bool:
        return self.failed and not self.check.advisory

    @property
    def settled(self) -> bool:
        """Whether the step need not wait for it. An advisory check gets one last sample, whatever that says."""
        return self.passed or (self.check.advisory and (self.failed or self._closed))

    def add(self, measurement: Measurement, closing: bool) -> None:
        """`closing`: the sample was taken once the pause was over."""
        self.latest = measurement
        self.failures += measurement.verdict == FAIL
        self.failed = measurement.decisive or self.failures > self.check.failure_limit
        self._judged += measurement.verdict != NO_DATA
        self._closed = closing and (isinstance(self.check, PeriodicCheck) or measurement.verdict != NO_DATA)
        self.passed = closing and measurement.verdict == PASS and self._judged >= (self.check.count or 1)
        entry: Json = {
            "time": self._clock.timestamp(),
            "verdict": measurement.verdict,
            "value": _rounded(measurement.value),
        }
        if measurement.reference is not None:
            entry["reference"] = _rounded(measurement.reference)
        self._keep(entry)

    def failure(self) -> str:
        times = f" {self.failures} times" if self.failures > 1 else ""
        return f"Check {self.check.name} failed{times}: {self.latest.message}."

    def verdict(self, step: int) -> Json:
        check, latest = self.check, self.latest
        good = latest.verdict == PASS and self._judged >= (check.count or 1)
        verdict = PASS if good else NO_DATA  # a tolerated failure leaves it undecided
        return {
            "name": check.name,
            "kind": check.kind,
            "step": step,
            "verdict": FAIL if self.failed else verdict,
            "value": _rounded(latest.value),
            "min": check.limits.min,
            "max": check.limits.max,
            "unit": check.limits.unit.strip(),
            "message": latest.message,
            "failures": self.failures,
            "samples": list(self._samples),
            **({"advisory": True} if check.advisory else {}),
        }

    def _keep(self, entry: Json) -> None:
        """Evenly spread however long the pause is, with the newest always there and failures the last to go."""
        if self._count % self._stride and self._samples[-1]["verdict"] != FAIL:
            self._samples.pop()
        self._count += 1
        self._samples.append(entry)
        if len(self._samples) > MAX_SAMPLES:
            self._samples, self._stride = thinned(self._samples), 2 * self._stride


def thinned(samples: list[Json]) -> list[Json]:
    """One of each two, a failure before a pass, and always the last."""
    pairs = [samples[start : start + 2] for start in range(0, len(samples) - 1, 2)]
    kept = [next((each for each in pair if each["verdict"] == FAIL), pair[0]) for pair in pairs]
    return kept if kept and kept[-1] is samples[-1] else [*kept, *samples[-1:]]


def combined(recorded: list[Json], fresh: list[Json]) -> list[Json]:
    """One verdict for each step and check. A second watch of a step, as after its approval, adds its samples."""
    verdicts = {(entry["step"], entry["name"]): entry for entry in recorded}
    for entry in fresh:
        earlier = verdicts.pop((entry["step"], entry["name"]), {"samples": []})
        samples = [*earlier["samples"], *entry["samples"]]
        while len(samples) > MAX_SAMPLES:
            samples = thinned(samples)
        verdicts[entry["step"], entry["name"]] = {**entry, "samples": samples}
    kept = list(verdicts.values())[-_MAX_VERDICTS:]
    while sum(len(entry["samples"]) for entry in kept) > _MAX_SAMPLES_IN_RECORD:
        kept = [{**entry, "samples": thinned(entry["samples"])} for entry in kept]
    return kept


def _rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.7g}")
