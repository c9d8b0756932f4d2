"""The rollout_watchdog module: one look at open releases. It claims a release only to abort it."""

from __future__ import annotations

import time

from .._errors import ReleaseFailed, Timeout
from .._input import values
from .._model.documents import Json
from .._state.call import Call
from .._state.record import ABORTING, FAILED, HANDING_BACK, KEPT, PROGRESSING, age
from .._workloads.registry import title
from . import adoption, ending, pins, results
from .context import Rollout
from .health import HealthWatch
from .rollout_info import for_each_release

_SECOND_LOOK = 2  # seconds


def run(call: Call) -> Json:
    deadline = values.optional(values.duration, call.options, "deadline")
    to_finish, left_alone = [], []

    def visit(rollout: Rollout) -> None:
        pins.repair(rollout)
        adoption.repair(rollout)
        if rollout.record.open and _must_end(rollout, deadline):
            to_finish.append({"workload": title(rollout.ref), "id": rollout.record.id})
        elif rollout.record.open:
            left_alone.append(results.describe(rollout))

    _visited, problems = for_each_release(call, visit)
    return {"to_finish": to_finish, "releases": left_alone, "problems": problems}


def _must_end(rollout: Rollout, deadline: float | None) -> bool:
    record = rollout.record
    deadline = record.deadline if deadline is None else deadline
    overdue = deadline is not None and age(record.started) > deadline
    if record.stage in (ABORTING, HANDING_BACK):
        # An ending that a live run is working on is that run's business.
        silent = bool(record.history) and age(record.history[-1].time) > rollout.call.wait_timeout
        return overdue if record.phase == KEPT else record.phase == FAILED or silent
    try:
        with ending.aborting_on_failure(rollout):
            if overdue:
                raise Timeout(
                    f"The release is past its deadline of {values.spelt_duration(deadline or 0)}.", "deadline"
                )
            _look(rollout)
    except ReleaseFailed:
        return True
    return False


def _look(rollout: Rollout) -> None:
    """A run enters each change in the record before it makes it, so a mismatch may be a change under way."""
    try:
        HealthWatch(rollout).look()
    except ReleaseFailed:
        if rollout.record.phase != PROGRESSING:
            raise
        end = time.monotonic() + _SECOND_LOOK
        rollout.release.wait("a second look", lambda: "a run may be at work" if time.monotonic() < end else None)
        HealthWatch(rollout).look()
