"""The moves that end a release. An abort and a promotion share the last two, and the second closes the record."""

from __future__ import annotations

from .._errors import ClaimLost
from .._model.kinds import SERVICE
from .._model.steps import Traffic
from .._model.templates import images
from .._state import events
from .._state.record import ABORTING, FINALISING
from . import pins, rules
from .context import Context
from .rules import guarded

REQUESTED = ("requested", "An abort was requested.")


def begin_abort(context: Context, reason: str, message: str) -> None:
    """Record the abort, which takes the release over, and take the traffic off the new pods."""
    rules.record_abort(context, reason, message)
    _shift_back(context)


@guarded
def abort_after_failure(context: Context, reason: str, message: str) -> bool:
    """For a failure that no move judged, such as a hook's or a refusal. Returns whether the release is aborting."""
    if reason == ClaimLost.reason:
        raise ClaimLost(message)
    if context.record.open:
        rules.record_abort(context, reason, message)
    if context.record.stage == ABORTING:
        context.traffic.shift_back()
    return context.record.stage == ABORTING


@guarded
def revert(context: Context) -> None:
    """Make the workload whole at the old version; or at the new one, if it is too late for that."""
    if not context.record.open:
        return
    if context.record.stage == FINALISING:
        context.invocation.warn(
            "Too late to abort: the promotion is being finished. progressive.delivery.undo goes back."
        )
    else:
        begin_abort(context, *REQUESTED)
        context.workload.revert(context.traffic)
    context.workload.scale_stable_up(context.traffic)


@guarded
def keep(context: Context) -> None:
    """Take the traffic off the new pods, and leave them to be looked at."""
    context.traffic.shift_back()
    context.workload.set_aside(context.traffic)
    context.traffic.move(Traffic())
    context.transition(events.Kept())


@guarded
def finalise_routing(context: Context) -> None:
    """Return all the traffic to the workload, restore the routes and remove the canary Services."""
    if not context.record.open:
        return
    rules.require_promotion_decided(context.record)
    context.traffic.move(Traffic())
    context.traffic.begin_finalising()
    context.traffic.clean_up()
    context.services.remove()
    pins.lift_if_idle(context)
    _close_if_clean(context)


@guarded
def remove_services(context: Context) -> None:
    context.services.remove()
    pins.lift(context)
    _close_if_clean(context)


@guarded
def lift_pins(context: Context) -> None:
    if context.record.open:
        pins.lift(context)


@guarded
def remove_pods(context: Context) -> None:
    """Delete the canary Deployment or lift the partition."""
    record, workload, traffic = context.record, context.workload, context.traffic
    if not record.open:
        return
    rules.require_promotion_decided(record)
    rules.require_routes_restored_before_deleting(record)
    rules.require_stable_before_deleting_pods(record, workload)
    traffic.finish_moving()
    traffic.begin_finalising()
    if record.advancing:
        rules.record_abort(context, "requested", "The new pods were removed.")
    if record.stage == ABORTING and record.batch:
        workload.scale_stable_up(traffic)
    workload.remove()
    pins.lift_when_pods_are_gone(context)
    record.batch, record.pods = None, 0
    _close_if_clean(context)


@guarded
def _shift_back(context: Context) -> None:
    context.traffic.shift_back()


def _close_if_clean(context: Context) -> None:
    record = context.record
    if record.batch or record.touched or record.traffic.diverted or any(ref.kind == SERVICE for ref in record.created):
        return
    context.workload.configuration.close()
    for ref in list(record.created):
        context.journal.delete(ref)
    record.unsettled = {}
    if record.stage != FINALISING:
        context.transition(events.Aborted(record.message or "It had no pods."))
        return
    record.previous = record.stable
    message = f"{context.ref} now runs {', '.join(dict.fromkeys(images(record.canary or {}).values()))}."
    unchecked = "" if record.scope.replicas else " It has no pods, so nothing was checked."
    context.transition(events.Promoted(message + unchecked))
