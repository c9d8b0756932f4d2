"""Running a step's checks side by side through its pause, and the verdicts that the record keeps of them."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Sequence
from dataclasses import replace

from .._cluster.clock import Clock
from .._errors import ReleaseFailed
from .._model.codec import decode, encode
from .._model.documents import Json
from .._model.kinds import Ref
from .._state.release import Release
from .base import Check, PeriodicCheck, take_measurement
from .job import JobCheck
from .measurements import FAIL, NO_DATA, PASS, Measurement
from .sampling import Tally
from .target import AnalysisTarget

# The record has to fit in a ConfigMap.
MAX_SAMPLES = 60
_MAX_SAMPLES_IN_RECORD = 1500
_MAX_VERDICTS = 400

SAMPLER = "sampler"  # the name of a check's thread


class CheckFailed(ReleaseFailed):
    reason = "check_failed"
    verdicts: Sequence[Json] = ()


class AnalysisRun:
    """Its threads only read and never touch the release. Nobody waits for them, so a slow one delays no abort."""

    def __init__(self, release: Release, target: AnalysisTarget, checks: list[Check], pause: float) -> None:
        self.alarm = threading.Event()  # set by the first decisive failure
        self._release, self._target, self._clock = release, target, release.clock
        self._states = [CheckState(check, release.clock, release.record.verdicts) for check in checks]
        self._started_jobs: list[Ref] = []
        self._lock, self._stopped = threading.Lock(), threading.Event()
        self._start = self._clock.monotonic()
        self._end = self._start + pause

    def start(self) -> None:
        for state in self._states:
            if isinstance(state.check, PeriodicCheck):
                state.awaited = state.check.sampling.background and state.first_due() <= 0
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
            while isinstance(job := state.check, JobCheck) and not (state.passed or state.failed):
                earlier = state.tally.judged
                if self._clock.monotonic() < (
                    state.judged_at + job.interval if earlier else self._start + job.initial_delay
                ):
                    break
                if (ref := job.ref(self._release, earlier)) not in self._started_jobs:
                    job.start(self._release, self._target, ref)
                    self._started_jobs.append(ref)
                measurement = job.look(self._release, ref)
                if measurement != state.latest:
                    state.add(replace(measurement, decisive=False), closing=True)
                if measurement.verdict == NO_DATA:
                    break

    def remove_jobs(self) -> None:
        for ref in self._started_jobs:
            self._release.journal.delete(ref)

    def inconclusive(self) -> list[CheckState]:
        """Those that a person has to decide."""
        with self._lock:
            return [state for state in self._states if state.inconclusive and not state.check.advisory]

    def summary(self, undecided_only: bool = False) -> str:
        with self._lock:
            return "; ".join(str(state) for state in self._states if not (undecided_only and state.settled))

    def undecided(self) -> list[CheckState]:
        """Those that keep the step from passing."""
        with self._lock:
            return [state for state in self._states if not (state.settled or state.check.advisory)]

    def advice(self) -> list[str]:
        with self._lock:
            return [state.failure() for state in self._states if state.failed and state.check.advisory]

    def verdicts(self, spanning_only: bool = False) -> list[Json]:
        with self._lock:
            states = [state for state in self._states if state.check.spans or not spanning_only]
            return [state.verdict(self._release.record.step) for state in states]

    def _follow(self, check: PeriodicCheck, state: CheckState) -> None:
        # A store that is behind has the whole pause only that much later.
        due, end, target = self._start + state.first_due(), self._end + check.delay, self._target
        if check.sampling.background:  # its window may reach back into its earlier steps
            target = replace(target, started=time.time() - max(self._clock.age(state.tally.began), 0))
        check.prime(target, self._stopped)
        while not state.finished and not self._stopped.wait(due - self._clock.monotonic()):
            closing = due >= end
            measurement = take_measurement(check, target)
            with self._lock:
                state.add(measurement, closing)
            if state.decides_against:
                self.alarm.set()
            self._release.cluster.changed.set()
            if check.sampling.ignores_pause:
                due = self._clock.monotonic() + check.rest_after(measurement)
                continue
            due = max(due + check.rest_after(measurement), self._clock.monotonic())
            if not closing:
                due = min(due, end)  # the verdict rests on a sample from the end of the pause


class CheckState:
    """Outside a pause, as for the watchdog, no data never fails the check, whatever its keys say."""

    def __init__(self, check: Check, clock: Clock, recorded: Sequence[Json] = (), in_pause: bool = True) -> None:
        self.check, self._clock, self._in_pause = check, clock, in_pause
        earlier = [verdict for verdict in recorded if check.spans and verdict["name"] == check.name]
        self.failures: int = max((verdict["failures"] for verdict in earlier), default=0)
        self.tally, self.latest = Tally(clock.timestamp()), Measurement(NO_DATA, "no sample yet", pending=True)
        if check.sampling.background and earlier and "tally" in (last := earlier[-1]):
            self.tally = decode(Tally, last["tally"])
            self.latest = Measurement(last["verdict"], last["message"], last["value"])
        self.failed = False
        self.inconclusive = False  # it is past its limit for that, and a person has to decide
        self.awaited = False  # of a background check: a sample was due when the step began, or has had no data
        self.judged_at = -math.inf
        self._closed = False  # it has had a sample since the pause's end; a Job, its result
        self._samples: list[Json] = []
        self._count, self._stride = 0, 1

    def __str__(self) -> str:
        count, judged = self.check.sampling.samples or self.check.count or 0, self.tally.judged
        name = self.check.name + " (advisory)" * self.check.advisory
        return f"{name}: {self.latest.message}" + f" (sample {judged} of {count})" * (0 < judged < count)

    def first_due(self) -> float:
        """The seconds until its next sample. A background check keeps its own time from step to step."""
        check, tally = self.check, self.tally
        if not (check.sampling.background and isinstance(check, PeriodicCheck)):
            return check.first_sample
        if self.finished:
            return math.inf
        if not tally.sampled:
            return check.first_sample - self._clock.age(tally.began)
        return 0 if tally.silent else check.interval - self._clock.age(tally.sampled)

    @property
    def decides_against(self) -> bool:
        return self.failed and not self.check.advisory

    @property
    def may_wait(self) -> bool:
        """Once the time is up. Behind a gate, a failure within its limit is no reason to stop waiting."""
        return self.check.has_gates or (self.check.waits and self.latest.verdict != FAIL)

    @property
    def finished(self) -> bool:
        """It takes no further sample."""
        passed_for_good = self._in_pause and not self.check.repeats and self.passed
        return self.failed or self.inconclusive or self._has_enough or passed_for_good

    @property
    def passed(self) -> bool:
        sampling = self.check.sampling
        if sampling.samples or sampling.streak:
            return self._has_enough and not (self.failed or self.inconclusive)
        return self._closed and self._is_good

    @property
    def settled(self) -> bool:
        """Whether the step need not wait for it. An advisory check gets one last sample, whatever that says."""
        if self.check.advisory and (self.finished or self._closed):
            return True
        if self.check.sampling.background:
            return not (self.awaited or self.failed or self.inconclusive)
        return self.passed

    @property
    def _has_enough(self) -> bool:
        sampling, tally = self.check.sampling, self.tally
        return tally.judged >= (sampling.samples or math.inf) or tally.streak >= (sampling.streak or math.inf)

    @property
    def _is_good(self) -> bool:
        """The latest sample is, and it is at least the last of its `count`."""
        return self.latest.verdict == PASS and not self.latest.pending and self.tally.judged >= (self.check.count or 1)

    def add(self, measurement: Measurement, closing: bool) -> None:
        """`closing`: the sample was taken once the pause was over."""
        silent = measurement.verdict == NO_DATA and not (measurement.pending or measurement.inconclusive)
        if silent and self._in_pause and self.check.on_no_data == "count":
            measurement, silent = replace(measurement, verdict=FAIL), False
        self.latest, self.awaited = measurement, silent
        self._closed = closing and (isinstance(self.check, PeriodicCheck) or measurement.verdict != NO_DATA)
        self._closed = self._closed and (silent or not self.check.sampling.ignores_pause)
        self._count_in(measurement, silent)
        self._apply_limits(measurement)
        entry: Json = {
            "time": self._clock.timestamp(),
            "verdict": measurement.verdict,
            "value": _rounded(measurement.value),
        }
        if measurement.reference is not None:
            entry["reference"] = _rounded(measurement.reference)
        self._keep(entry)

    def _count_in(self, measurement: Measurement, silent: bool) -> None:
        tally = self.tally
        tally.silent += silent
        if measurement.verdict == NO_DATA and not (measurement.inconclusive and self.check.sampling.ignores_pause):
            tally.inconclusive += measurement.inconclusive
            return
        self.failures += measurement.verdict == FAIL
        self.judged_at, tally.sampled, tally.silent = self._clock.monotonic(), self._clock.timestamp(), 0
        tally.judged += 1
        tally.inconclusive += measurement.inconclusive
        tally.streak = tally.streak + 1 if measurement.verdict == PASS else 0

    def _apply_limits(self, measurement: Measurement) -> None:
        check, sampling, tally = self.check, self.check.sampling, self.tally
        self.failed = measurement.decisive or self.failures > check.failure_limit
        if self._in_pause and sampling.no_data_limit is not None and tally.silent > sampling.no_data_limit:
            self._end(f"{tally.silent} samples in a row had no data", fails=check.on_no_data != "wait")
        elif measurement.inconclusive and sampling.inconclusive_limit is not None:
            self.inconclusive = tally.inconclusive > sampling.inconclusive_limit
        if sampling.streak and self._has_enough and tally.streak < sampling.streak and not self.failed:
            self._end(f"no {sampling.streak} of {tally.judged} samples in a row were good", fails=not check.waits)

    def _end(self, cause: str, fails: bool) -> None:
        self.failed, self.inconclusive = self.failed or fails, not fails
        self.latest = replace(self.latest, message=f"{cause}: {self.latest.message}")

    def failure(self) -> str:
        times = f" {self.failures} times" if self.failures > 1 else ""
        return f"Check {self.check.name} failed{times}: {self.latest.message}."

    def verdict(self, step: int) -> Json:
        check, latest = self.check, self.latest
        ends = (check.sampling.samples or check.sampling.streak) and not check.sampling.background
        good = self.passed or (self._is_good and not (ends or self.inconclusive))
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
            **({"tally": encode(self.tally)} if check.sampling.background else {}),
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
