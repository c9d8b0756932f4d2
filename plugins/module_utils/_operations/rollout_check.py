"""The rollout_check module."""

from __future__ import annotations

import time

from .._errors import PodsUnhealthy, Refused, Timeout
from .._input import values
from .._model.documents import Json
from .._state.call import Call
from . import ending, opening, results
from .batch_partition import remove_surplus
from .context import Rollout
from .health import HealthWatch


def run(call: Call) -> Json:
    seconds = values.optional(values.duration, call.options, "pause") or 0
    rollout = Rollout(call)
    rollout.release.check_not_replaced()
    if not rollout.record.open:
        raise Refused(f"No release of {rollout.ref} is open, so there is nothing to watch. Run batch_partition first.")
    opening.require_advancing(rollout.record)
    watch, end = HealthWatch(rollout), time.monotonic() + seconds

    def pending() -> str | None:
        _follow_scaling(rollout)
        problem = watch.look()
        return problem or (f"{values.spelt_duration(seconds)}, all well so far" if time.monotonic() < end else None)

    with ending.aborting_on_failure(rollout):
        try:
            rollout.release.wait("the pause", pending, timeout=seconds + call.wait_timeout)
        except Timeout as error:
            raise PodsUnhealthy(str(error)) from None
    return {**results.brief(rollout), "verdict": "skipped" if call.cluster.rehearsing else "pass", "checks": []}


def _follow_scaling(rollout: Rollout) -> None:
    """A percentage is of the replicas that the workload has now. An autoscaler sizes both sides by itself."""
    record, workload = rollout.record, rollout.workload
    if record.batch and not record.scope.autoscaler and not record.rolled and workload.resized():
        workload.grow(record.batch)
        workload.make_room(record.traffic)
        rollout.release.note("pods", f"{rollout.ref.name} was scaled; new pods: {record.pods}")
        remove_surplus(rollout)
