"""The moves that end a release. An abort and a promotion share the last two, and the second closes the record."""

from __future__ import annotations

from typing import NoReturn

from .._dependents import twins
from .._errors import ClaimLost, Held, NotServing
from .._input.values import spelt_duration
from .._model.findings import UNHEALTHY
from .._model.kinds import SERVICE, Ref
from .._model.steps import Traffic
from .._model.templates import images
from .._state import events
from .._state.record import ABORTING, ENDPOINTS, FINALISING, PROMOTED, Soak
from . import evidence, last_look, pins, ports, provisions, rediscovery, rules
from .context import Context
from .rules import guarded
from .summary import summary

REQUESTED = ("requested", "An abort was requested.")


def begin_abort(context: Context, reason: str, message: str) -> None:
    """Record the abort, which takes the release over, and take the traffic off the new pods."""
    rules.record_abort(context, reason, message)
    shift_back(context)
    if context.record.stage == ABORTING:
        evidence.gather(context)


def abandon_if_gone(context: Context) -> None:
    """Someone who asks for an abort after deleting the workload or its Service wants the rest gone too."""
    services = [Ref(SERVICE, context.ref.namespace, pair.name) for pair in context.record.scope.services]
    context.record.abandoned |= not all(map(context.cluster.get, (context.workload.ref, *services)))


@guarded
def shift_back(context: Context) -> None:
    context.traffic.shift_back()


@guarded
def abort_after_failure(context: Context, reason: str, message: str) -> bool:
    """For a failure that no move judged, such as a hook's or a refusal. Returns whether the release is aborting."""
    if reason == ClaimLost.reason:
        raise ClaimLost(message)
    if reason in Held.REASONS:
        return False
    if context.record.open:
        rules.record_abort(context, reason, message)
    if context.record.stage == ABORTING:
        context.traffic.shift_back()
        evidence.gather(context)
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
        rediscovery.restore_copied_routes(context)
        if context.record.ports:
            context.settle(ENDPOINTS)  # a Service may just have been led to the copy
        context.workload.revert(context.traffic)
        ports.follow_pods(context, context.workload)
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
    rules.require_promotion_decided(context.record, context.workload)
    context.traffic.move(Traffic())
    while rediscovery.restore_copied_routes(context):
        context.traffic.move(Traffic())
    context.traffic.begin_finalising()
    if not (context.record.advancing or context.cluster.check_mode):
        context.watch.look()  # the last moment at which the new pods could take the traffic again
    context.traffic.clean_up()
    context.services.remove()
    pins.lift_if_idle(context)
    _close_if_clean(context)


@guarded
def remove_services(context: Context) -> None:
    if not context.record.traffic.diverted:
        rediscovery.restore_copied_routes(context)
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
    rules.require_promotion_decided(record, workload)
    rules.require_routes_restored_before_deleting(record)
    rules.require_stable_before_deleting_pods(record, workload)
    traffic.finish_moving()
    traffic.begin_finalising()
    if record.advancing:
        rules.record_abort(context, "requested", "The new pods were removed.")
    if record.stage == ABORTING and record.batch:
        workload.scale_stable_up(traffic)
    if record.ports:
        context.settle(ENDPOINTS)  # a Service may have led to the copy until now
    workload.remove()
    pins.lift_when_pods_are_gone(context)
    ports.let_go(context)
    record.batch, record.pods = None, 0
    _close_if_clean(context)


def _close_if_clean(context: Context) -> None:
    record = context.record
    if record.batch or record.touched or record.traffic.diverted or any(ref.kind == SERVICE for ref in record.created):
        return
    context.workload.configuration.close()
    provisions.close(context)
    twins.remove(context)
    for ref in list(record.created):
        context.journal.delete(ref)
    record.unsettled = {}
    problem = last_look.problem_with_ending(context)
    if record.stage == FINALISING:
        record.previous = record.stable
    if problem and record.stage != FINALISING and UNHEALTHY in record.scope.ignore:
        context.invocation.warn(f"The abort is through, but {problem}.")
    elif problem:
        _fail_for_good(context, problem)
    context.transition(_promoted(context) if record.stage == FINALISING else _aborted(context))
    if record.phase == PROMOTED and record.soak and record.scope.replicas:
        _begin_soak(context, record.soak)


def _begin_soak(context: Context, seconds: float) -> None:
    """In the write that closes the record, so that no kill can come between the two."""
    record, item = context.record, context.cluster.get(context.workload.ref)
    template = context.workload.version_in(item) if item else {}
    told = {key: summary(record, context.title)[key] for key in ("id", "group", "change", "started", "step", "steps")}
    record.soaking = Soak(record.id, record.request, context.clock.timestamp(), template, told)
    context.note(events.SoakBegan(spelt_duration(seconds)))


def _promoted(context: Context) -> events.Promoted:
    record = context.record
    message = f"{context.ref} now runs {', '.join(dict.fromkeys(images(record.canary or {}).values()))}."
    return events.Promoted(message if record.scope.replicas else f"{message} It has no pods, so nothing was checked.")


def _aborted(context: Context) -> events.Aborted:
    return events.Aborted(context.record.message or "It had no pods.")


def _fail_for_good(context: Context, problem: str) -> NoReturn:
    promoting = context.record.stage == FINALISING
    ending, cause = ("promotion", "") if promoting else ("abort", context.record.message)
    error = NotServing(f"The {ending} is through and nothing of the release is left, but {problem}.")
    context.transition(events.Disproved(error.reason, f"{cause} {error}".strip()))
    context.flush()
    raise error
