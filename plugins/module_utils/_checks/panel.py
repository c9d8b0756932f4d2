"""Running a step's checks side by side through its pause."""

from __future__ import annotations

import threading
import time

from .._errors import ReleaseFailed
from .._model.documents import Json
from .._state.journal import Journal
from .._state.release import Release
from .base import Check, SampledCheck
from .job import JobCheck
from .samples import FAIL, NO_DATA, NoData, Sample, Unusable
from .subject import Subject
from .verdicts import Track

_RETRY_SECONDS = 5.0  # after a sample with no data, if the interval is longer


class CheckFailed(ReleaseFailed):
    reason = "check_failed"


class Panel:
    """Its threads only read and never touch the release. Nobody waits for them, so a slow one delays no abort."""

    def __init__(self, release: Release, subject: Subject, checks: list[Check], pause: float) -> None:
        self.alarm = threading.Event()  # set by the first decisive failure
        self._release, self._subject = release, subject
        self._tracks = [Track(check) for check in checks]
        self._started_jobs: list[JobCheck] = []
        self._lock, self._stopped = threading.Lock(), threading.Event()
        self._start = time.monotonic()
        self._end = self._start + pause

    def start(self) -> None:
        for track in self._tracks:
            if isinstance(track.check, SampledCheck):
                threading.Thread(target=self._follow, args=(track.check, track), daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def raise_if_failed(self) -> None:
        with self._lock:
            for track in self._tracks:
                if track.failed:
                    times = f" {track.failures} times" if track.failures > 1 else ""
                    raise CheckFailed(f"Check {track.check.name} failed{times}: {track.latest.message}.")

    def tend_jobs(self) -> None:
        for track in self._tracks:
            job = track.check
            if not isinstance(job, JobCheck) or track.passed or time.monotonic() < self._start + job.initial_delay:
                continue
            if job not in self._started_jobs:
                job.start(self._release, self._subject)
                self._started_jobs.append(job)
            if (sample := job.look(self._release)) != track.latest:
                track.add(sample, closing=True)

    def remove_jobs(self) -> None:
        for job in self._started_jobs:
            Journal(self._release).delete(job.ref(self._release))

    def summary(self, undecided_only: bool = False) -> str:
        with self._lock:
            tracks = [track for track in self._tracks if not (undecided_only and track.passed)]
            return "; ".join(f"{track.check.name}: {track.latest.message}" for track in tracks)

    def verdicts(self) -> list[Json]:
        with self._lock:
            return [track.verdict(self._release.record.step) for track in self._tracks]

    def _follow(self, check: SampledCheck, track: Track) -> None:
        due = self._start + check.initial_delay
        while not self._stopped.wait(due - time.monotonic()):
            closing = due >= self._end
            sample = take_sample(check, self._subject)
            with self._lock:
                track.add(sample, closing)
            if track.failed:
                self.alarm.set()
            self._release.cluster.changed.set()
            if track.failed:
                return
            rest = min(check.interval, _RETRY_SECONDS) if sample.verdict == NO_DATA else check.interval
            due = max(due + rest, time.monotonic())
            if not closing:
                due = min(due, self._end)  # the verdict rests on a sample from the end of the pause


def take_sample(check: SampledCheck, subject: Subject) -> Sample:
    try:
        return check.sample(subject)
    except NoData as doubt:
        return Sample(NO_DATA, str(doubt))
    except Unusable as problem:
        return Sample(FAIL, str(problem), decisive=True)
    except Exception as error:  # a dead thread would be silence, and the error's text may quote a header
        return Sample(FAIL, f"unexpected {type(error).__name__}. Please report it", decisive=True)
