"""How a release ends: the abort, the hand-back that both endings share, and closing the record."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from .._errors import ApiError, OutOfOrder, Refused, ReleaseFailed
from .._input.wishes import parse_wishes
from .._model.kinds import SERVICE
from .._model.steps import Traffic
from .._model.templates import images
from .._state.record import ABORTED, ABORTING, CLOSED, HANDING_BACK, KEPT, PROGRESSING, PROMOTED, PROMOTING
from . import pins, services
from .context import Rollout


def record_abort(rollout: Rollout, reason: str, message: str) -> None:
    """Recorded before anything else, so that no retried `release` can reverse it."""
    record = rollout.record
    record.scope.ignore = sorted({*record.scope.ignore, *parse_wishes(rollout.options).ignore})
    if record.advancing:
        record.stage, record.phase, record.reason, record.message = ABORTING, PROGRESSING, reason, message[:4000]
        record.gate = 0
        rollout.release.note("aborting", f"aborting: {message}")
    rollout.release.save()


@contextlib.contextmanager
def aborting_on_failure(rollout: Rollout) -> Iterator[None]:
    """The task that sees a failure takes the traffic off the canary itself: the next task may never run."""
    try:
        yield
    except ReleaseFailed as failure:
        if rollout.record.advancing:
            try:
                record_abort(rollout, failure.reason, str(failure))
                rollout.routing.retreat()
            except (ApiError, Refused, ReleaseFailed) as error:
                rollout.call.warn(f"The traffic could not be taken off the canary yet. {error}")
        raise


def revert(rollout: Rollout) -> None:
    """The workload whole at the old version; or at the new one, if it is too late for that."""
    workload, routing = rollout.workload, rollout.routing
    if rollout.record.stage == HANDING_BACK:
        rollout.call.warn("Too late to abort: the promotion is being finished. progressive.delivery.undo goes back.")
    else:
        record_abort(rollout, "requested", "An abort was requested.")
        routing.retreat()
        workload.revert(routing)
    workload.make_whole(routing)


def keep(rollout: Rollout) -> None:
    workload, routing = rollout.workload, rollout.routing
    routing.retreat()
    workload.set_aside(routing)
    routing.move(Traffic())
    rollout.record.phase = KEPT
    rollout.release.note(KEPT, "the traffic is back on stable, and the new pods are kept")


def finalise_routing(rollout: Rollout) -> None:
    _require_decided(rollout)
    routing = rollout.routing
    routing.move(Traffic())
    routing.begin_hand_back()
    routing.clean_up()
    services.remove(rollout)
    pins.lift_if_idle(rollout)
    close_if_clean(rollout)


def remove_pods(rollout: Rollout) -> None:
    record, workload, routing = rollout.record, rollout.workload, rollout.routing
    _require_decided(rollout)
    if record.traffic.diverted:
        raise OutOfOrder(f"The routes still carry {record.traffic}. Run finalise_routing first.")
    if record.advancing and not record.scope.routes and workload.canary().ready and (problem := workload.not_whole()):
        raise OutOfOrder(f"The new pods are still needed: {problem}. Use `state: reverted` or `promoted` first.")
    routing.finish_moving()
    routing.begin_hand_back()
    if record.advancing:
        record_abort(rollout, "requested", "The new pods were removed.")
    if record.stage == ABORTING and record.batch:
        workload.make_whole(routing)
    workload.remove()
    pins.lift_after_copies(rollout)
    record.batch, record.pods = None, 0
    close_if_clean(rollout)


def abort_now(rollout: Rollout, reason: str, message: str) -> None:
    """The whole abort in one call, for a release that stands in the way of the next."""
    record_abort(rollout, reason, message)
    revert(rollout)
    finalise_routing(rollout)
    if rollout.record.open:
        remove_pods(rollout)


def close_if_clean(rollout: Rollout) -> None:
    record = rollout.record
    if record.batch or record.touched or record.traffic.diverted or any(ref.kind == SERVICE for ref in record.created):
        return
    rollout.workload.configuration.close()
    for ref in list(record.created):
        rollout.journal.delete(ref)
    if record.stage == HANDING_BACK:
        record.phase, record.reason, record.previous = PROMOTED, "", record.stable
        record.message = f"{rollout.ref} now runs {', '.join(dict.fromkeys(images(record.canary or {}).values()))}."
        if not record.scope.replicas:
            record.message += " It has no pods, so nothing was checked."
    else:
        record.phase, record.reason = ABORTED, record.reason or "requested"
    record.stage, record.unsettled = CLOSED, {}
    rollout.release.note(record.phase, f"{record.phase}: {record.message}".rstrip(": "))


def _require_decided(rollout: Rollout) -> None:
    record = rollout.record
    if record.stage == PROMOTING and record.rolled and not record.promoted:
        raise OutOfOrder(
            "The promotion is not finished. Run batch_partition with `state: promoted` or `reverted` first."
        )
