"""The rollout_check module."""

from __future__ import annotations

import contextlib
import time

from .._checks.base import Check
from .._checks.endpoints import parse_providers
from .._checks.job import JobCheck
from .._checks.panel import CheckFailed, Panel
from .._checks.registry import parse_checks
from .._checks.samples import FAIL, PASS
from .._checks.subject import Subject
from .._checks.verdicts import combined
from .._errors import InvalidInput, PodsUnhealthy, Refused, ReleaseFailed, Timeout
from .._input import values
from .._model.documents import Json
from .._model.steps import BASELINE
from .._state.call import Call
from .._state.record import Record
from . import checking, ending, opening, results
from .batch_partition import remove_surplus
from .context import Rollout
from .health import HealthWatch


def run(call: Call) -> Json:
    seconds = values.optional(values.duration, call.options, "pause") or 0
    checks = parse_checks(values.optional(values.listed, call.options, "checks") or [], parse_providers(call.options))
    if checks and not call.wait:
        raise InvalidInput("Checks cannot go on from an earlier call, so they need `wait: true`.")
    rollout = Rollout(call)
    rollout.release.check_not_replaced()
    subject = _subject(rollout, checks)
    checking.require(checks, subject)
    checks = [check for check in checks if not _ran_in_this_step(rollout.record, check)]
    if call.cluster.rehearsing:
        for check in checks:
            call.say(f"would run check {check.name} ({check.kind})")
        return {**results.brief(rollout), "verdict": "skipped", "checks": []}

    pause, outcome = _Pause(rollout, subject, checks, seconds), dict[str, object](verdict=PASS)
    try:
        with ending.aborting_on_failure(rollout) if rollout.record.open else contextlib.nullcontext():
            pause.watch()
    except CheckFailed as failure:
        outcome = {"verdict": FAIL, "failed": True, "msg": str(failure), "reason": failure.reason, "refused": False}
    return {**results.brief(rollout), **outcome, "checks": pause.panel.verdicts()}


def _subject(rollout: Rollout, checks: list[Check]) -> Subject:
    record = rollout.record
    if not record.open:
        if not checks or rollout.wanted_id:
            raise Refused(
                f"No release of {rollout.ref} is open, so there is nothing to watch. Run batch_partition first."
            )
        return checking.subject_at_rest(rollout)
    opening.require_advancing(record)
    if not checks:
        return Subject(rollout.cluster, rollout.ref.namespace, rollout.ref.name)
    subject = checking.subject_of(rollout, bool(record.batch and record.batch.baseline))
    subject.weight = rollout.routing.weight()
    return subject


def _ran_in_this_step(record: Record, check: Check) -> bool:
    passed = [entry["name"] for entry in record.verdicts if (entry["step"], entry["verdict"]) == (record.step, PASS)]
    return isinstance(check, JobCheck) and record.step > 0 and check.name in passed


class _Pause:
    def __init__(self, rollout: Rollout, subject: Subject, checks: list[Check], seconds: float) -> None:
        self._rollout, self._subject, self._checks, self._seconds = rollout, subject, checks, seconds
        self._health = HealthWatch(rollout) if rollout.record.open else None
        self._unhealthy: str | None = None
        self._end = time.monotonic() + seconds
        self.panel = Panel(rollout.release, subject, checks, seconds)

    def watch(self) -> None:
        release, record = self._rollout.release, self._rollout.record
        try:
            self._wait()
        except ReleaseFailed:
            if record.open:
                record.verdicts = combined(record.verdicts, self.panel.verdicts())
            raise
        # To write is to take the release over, which a look from another terminal must not do.
        if self._checks and record.open and release.claimed:
            record.verdicts = combined(record.verdicts, self.panel.verdicts())
            release.note("checks_passed", f"checks passed: {self.panel.summary()}")
            self.panel.remove_jobs()

    def _wait(self) -> None:
        call, longest = self._rollout.call, max([self._seconds, *(check.initial_delay for check in self._checks)])
        if self._health:
            self._refresh_pods()
        self.panel.start()
        try:
            self._rollout.release.wait("the pause", self._pending, longest + call.wait_timeout, self.panel.alarm)
        except Timeout as error:
            if self._unhealthy or not (undecided := self.panel.summary(undecided_only=True)):
                raise PodsUnhealthy(str(error)) from None
            waited = values.spelt_duration(call.wait_timeout)
            raise CheckFailed(f"No good sample within {waited} of the pause's end from check {undecided}.") from None
        finally:
            self.panel.stop()

    def _pending(self) -> str | None:
        self.panel.raise_if_failed()
        if self._health:
            _follow_scaling(self._rollout)
            self._unhealthy = self._health.look()
            self._refresh_pods()
        self.panel.tend_jobs()
        # In this order, so that a failure which arrives in between is not taken for the end of the doubt.
        undecided = self.panel.summary(undecided_only=True)
        self.panel.raise_if_failed()
        if self._unhealthy:
            return self._unhealthy
        if time.monotonic() < self._end:
            return f"{values.spelt_duration(self._seconds)}, {self.panel.summary() or 'all well so far'}"
        return undecided or None

    def _refresh_pods(self) -> None:
        used = {name for check in self._checks for name in check.placeholders}
        for side in self._subject.pods:
            if f"{side}_pods" in used or side == BASELINE:
                self._subject.pods[side] = [pod["metadata"]["name"] for pod in self._rollout.workload.pods(side)]


def _follow_scaling(rollout: Rollout) -> None:
    """A percentage is of the replicas that the workload has now. An autoscaler sizes both sides by itself."""
    record, workload = rollout.record, rollout.workload
    if record.batch and not record.scope.autoscaler and not record.rolled and workload.resized():
        if rollout.routing.drift():
            return  # the stable pods that look surplus may have all the traffic again
        workload.grow(record.batch)
        workload.make_room(record.traffic)
        rollout.release.note("pods", f"{rollout.ref.name} was scaled; new pods: {record.pods}")
        remove_surplus(rollout)
