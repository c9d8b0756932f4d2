"""The batch_partition module."""

from __future__ import annotations

from .._errors import Drift, InvalidInput, PodsUnhealthy, Timeout
from .._input import values
from .._input.plan import Plan
from .._input.version import Version, parse_version
from .._model.documents import Json
from .._model.steps import Batch
from .._state.call import Call
from .._state.record import ABORTING, ENDPOINTS, HANDING_BACK, PROGRESSING, PROMOTING, STEPPING
from . import ending, opening, pins, primary_release, results, services
from .context import Rollout

_STATES = ("present", "promoted", "reverted", "absent")


def run(call: Call) -> Json:
    options = call.options
    state = values.choice(options["state"], "state", _STATES)
    version, batch = parse_version(options), _batch(options, state)
    shrink, write = values.boolean(options["shrink"], "shrink"), not values.boolean(options["external"], "external")
    await_pods = values.boolean(options["await_pods"], "await_pods")
    rollout = Rollout(call)
    rollout.release.check_not_replaced()
    if batch:
        if not rollout.wanted_id:
            version = primary_release.version_to_release(rollout, version, Plan())
        present(rollout, version, batch, shrink, await_pods)
    elif state == "promoted":
        promoted(rollout, version, write)
    elif rollout.record.open:
        (ending.revert if state == "reverted" else ending.remove_pods)(rollout)
    grown = bool(batch) and rollout.record.open
    to_do = {"surplus": grown and rollout.workload.surplus(), "needs_services": grown and services.due(rollout)}
    return {**results.brief(rollout), **results.sides(rollout), **to_do}


def _batch(options: Json, state: str) -> Batch | None:
    pods = values.optional(values.amount, options, "pods")
    if (pods is None) == (state == "present"):
        raise InvalidInput("pods: `state: present` needs a count or a percentage, and the other states take none.")
    nodes = values.optional(values.text, options, "nodes")
    return Batch(pods, values.boolean(options["baseline"], "baseline"), nodes) if pods else None


def present(rollout: Rollout, version: Version | None, batch: Batch, shrink: bool, await_pods: bool) -> None:
    if version is None and not rollout.wanted_id and not (rollout.record.open and rollout.record.canary):
        raise InvalidInput("No new version was given and no release is open. Give an image, patch, src or definition.")
    if not opening.join(rollout, version):
        return
    opening.require_advancing(rollout.record)
    workload, record = rollout.workload, rollout.record
    workload.check_batch(batch)
    with ending.aborting_on_failure(rollout):
        pins.ensure(rollout)
        if drift := workload.drift() if not record.rolled else None:
            raise Drift(drift)
        before = record.pods
        rollout.routing.before_pods(batch)
        workload.grow(batch)
        if record.pods != before:
            record.restarts = None  # a pod may restart while it starts up
            rollout.release.note("pods", f"new pods: {record.pods}")
        if await_pods or shrink or services.need_ready_pods(rollout):
            await_batch(rollout)
        if shrink:
            remove_surplus(rollout)


def await_batch(rollout: Rollout) -> None:
    try:
        rollout.release.wait("the new pods", rollout.workload.unready)
    except Timeout as error:
        raise PodsUnhealthy(str(error)) from None
    rollout.release.start_settling(ENDPOINTS)


def remove_surplus(rollout: Rollout) -> None:
    workload = rollout.workload
    if workload.surplus():
        rollout.routing.finish_moving()
        workload.make_room(rollout.record.traffic)
        workload.shrink()


def promoted(rollout: Rollout, version: Version | None, write: bool) -> None:
    if (version is None and not rollout.record.open) or not opening.join(rollout, version):
        return
    record, workload, routing = rollout.record, rollout.workload, rollout.routing
    if record.canary is None:
        raise InvalidInput(
            f"Release {record.id} has no new version to promote. Give an image, patch, src or definition."
        )
    if record.stage == ABORTING:
        opening.require_advancing(record)
    with ending.aborting_on_failure(rollout):
        if record.stage != HANDING_BACK:
            prepare_promotion(rollout)
            workload.promote(routing, write)
            record.promoted = True
        workload.make_whole(routing)
        rollout.release.wait("the last new pods", workload.stragglers)


def prepare_promotion(rollout: Rollout) -> None:
    """The workload is rolled only once the new pods are ready and have the traffic."""
    record, workload, routing = rollout.record, rollout.workload, rollout.routing
    workload.check_promotable()
    begin_promotion(rollout, "promoting")
    if record.rolled:
        return
    if workload.in_place and record.batch and workload.resized():
        workload.grow(record.batch)  # scaling down may have taken the batch's pods away
    await_batch(rollout)
    routing.finish_moving()
    if drift := routing.drift():
        raise Drift(drift)


def begin_promotion(rollout: Rollout, message: str) -> None:
    record = rollout.record
    if record.stage == STEPPING:
        record.stage, record.phase, record.gate = PROMOTING, PROGRESSING, 0
        record.reason = record.message = ""
        rollout.release.note("promoting", message)
