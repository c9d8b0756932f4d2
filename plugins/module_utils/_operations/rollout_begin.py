"""The rollout_begin module: what a playbook's command means for the release as the cluster shows it."""

from __future__ import annotations

from .._errors import InvalidInput, Refused
from .._input import values
from .._input.abort_steps import parse_abort_steps
from .._input.steps import parse_steps, step_number
from .._input.version import Version, parse_version
from .._input.wishes import parse_wishes
from .._model.documents import Json
from .._model.templates import same_version
from .._state.call import Call
from .._state.record import ABORTING, HANDING_BACK, KEPT, PROGRESSING, PROMOTED, PROMOTING, STEPPING, WAITING
from . import (
    checking,
    configuration,
    ending,
    hooks,
    itinerary,
    opening,
    pins,
    primary_release,
    recovery,
    results,
    versions,
)
from .batch_partition import begin_promotion
from .context import Rollout

# What the role does once the steps are through.
NOTHING, WAIT, PROMOTE, ABORT = "nothing", "wait", "promote", "abort"


def run(call: Call) -> Json:
    options = call.options
    command = values.choice(options["command"], "command", ("release", "undo", "promote_full", "abort"))
    on_failure = values.choice(options.get("on_failure") or "abort", "on_failure", ("abort", "keep"))
    rollout = Rollout(call)
    steps: list[Json] = []
    started = False
    if command == "abort":
        then = _abort(rollout)
    elif command == "promote_full":
        then = _promote_full(rollout)
    else:
        before = rollout.record.id
        steps, then = _release(rollout, _previous(rollout) if command == "undo" else parse_version(options), on_failure)
        started = rollout.record.id != before
    if then != NOTHING:
        pins.repair(rollout)
    return {
        **{"steps": steps, "then": then, "started": started, "on_failure": on_failure},
        "pins": rollout.record.scope.isolation == "pin",
        "id": rollout.record.id if then != NOTHING else "",
        "release": results.describe(rollout),
    }


def _abort(rollout: Rollout) -> str:
    batches = parse_abort_steps(rollout.options)
    if not rollout.record.id:
        opening.read_workload(rollout)
    if not (rollout.record.open or (not rollout.wanted_id and recovery.recover(rollout))):
        return NOTHING
    if batches and not rollout.workload.in_place:
        rollout.call.warn(f"rollout_abort_steps is for kinds that change in place. {rollout.ref} goes back at once.")
    rollout.record.abort_steps = batches or rollout.record.abort_steps
    ending.record_abort(rollout, "requested", "An abort was requested.")
    rollout.routing.retreat()
    return ABORT


def _promote_full(rollout: Rollout) -> str:
    record = rollout.record
    version = parse_version(rollout.options)
    if version and not record.open and not rollout.wanted_id:
        plan = _plan(rollout.options)
        if not opening.propose(rollout, primary_release.version_to_release(rollout, version, plan), plan):
            return NOTHING
        hooks.remember(rollout)
        opening.announce(rollout, version)
    elif not record.open:
        return _ended(rollout)
    elif version and not versions.is_open_version(rollout, version):
        raise opening.other_version(record)
    elif record.stage == ABORTING:
        opening.require_advancing(record)
    if rollout.record.advancing:
        hooks.require(rollout, PROMOTING)
    configuration.stage(rollout, version)
    begin_promotion(rollout, "promoting without the remaining steps and checks")
    rollout.release.save()
    return PROMOTE


def _previous(rollout: Rollout) -> Version:
    record = rollout.record
    if parse_version(rollout.options):
        raise InvalidInput("undo takes its version from the record. Unset the image, patch, src and definition.")
    if record.previous is None:
        raise Refused(
            f"No promotion of {rollout.ref} is on record, so there is nothing to undo. Release the version by name."
        )
    if record.open and not same_version(record.canary or {}, record.previous) and not _supersede(rollout):
        raise opening.other_version(record)
    return Version(template=record.previous, manifests=configuration.previous(rollout))


def _release(rollout: Rollout, version: Version | None, on_failure: str) -> tuple[list[Json], str]:
    plan, options = _plan(rollout.options), rollout.options
    approving = not values.unset(options.get("approve"))
    if not approving and not rollout.wanted_id:
        version = primary_release.version_to_release(rollout, version, plan)
    may_open = bool(version) and not approving and not rollout.wanted_id
    if rollout.record.open:
        same = version is None or versions.is_open_version(rollout, version)
        if same and rollout.record.phase != KEPT:
            return _resume(rollout, version, plan, on_failure)
        if not (may_open and _supersede(rollout)):
            raise opening.other_version(rollout.record) if not same else _kept(rollout)
        _check_plan(options, plan)
        ending.abort_now(rollout, "superseded", "A newer release took its place.")
    elif not may_open:
        return [], _ended(rollout)
    elif recovery.recover(rollout):
        _check_plan(options, plan)
        ending.abort_now(rollout, "recovered", "Its record was lost.")
    rollout.release.flush()

    if not opening.propose(rollout, version, plan):
        rollout.call.say(f"{rollout.ref} already runs this version")
        return [], NOTHING
    until = _until(rollout, on_failure)
    checking.preflight(rollout)
    hooks.remember(rollout)
    for line in itinerary.plan_lines(rollout):
        rollout.call.say(line)
    rollout.record.step = 1 if rollout.record.scope.replicas else 0
    opening.announce(rollout, version)
    return _go_on(rollout, until)


def _resume(rollout: Rollout, version: Version | None, plan: opening.Plan, on_failure: str) -> tuple[list[Json], str]:
    record, release = rollout.record, rollout.release
    if record.stage == ABORTING:
        if not values.unset(rollout.options.get("approve")):
            opening.require_advancing(record)
        release.save()
        return [], ABORT
    if record.canary is None:
        raise Refused(f"Release {record.id} was opened by modules and has no new version. Abort it first.")
    other_steps = not values.unset(rollout.options.get("steps")) and plan.steps != record.steps
    other_checks = plan.checks and plan.checks != record.checks
    if (
        differences := "steps"
        if other_steps
        else "checks"
        if other_checks
        else opening.conflicts(record, parse_wishes(rollout.options))
    ):
        rollout.call.warn(f"Release {record.id} goes on by its recorded plan, not with the {differences} given now.")
    until = _until(rollout, on_failure)
    _require_means(rollout)
    _approve(rollout)
    configuration.stage(rollout, version)
    for line in itinerary.plan_lines(rollout) if record.stage == STEPPING else ():
        rollout.call.say(line)
    steps, then = _go_on(rollout, until)
    stays_waiting = (
        record.phase == WAITING and then == WAIT and all(s["at_gate"] and s["stop"] == "approval" for s in steps)
    )
    if not stays_waiting:
        record.phase, record.reason, record.message = PROGRESSING, "", ""
        record.step = steps[0]["number"] if steps else record.step
        release.note("resumed", f"release {record.id} goes on")
        release.save()
    return steps, then


def _require_means(rollout: Rollout) -> None:
    """Providers and hooks are not in the record. A run that lacks one is refused, and the release stays as it is."""
    record = rollout.record
    if record.gate and record.gate not in record.approved and values.unset(rollout.options.get("approve")):
        return
    hooks.require(rollout, record.stage)
    if record.stage == STEPPING:
        checking.preflight(rollout)


def _go_on(rollout: Rollout, until: int | None) -> tuple[list[Json], str]:
    if rollout.record.stage != STEPPING:
        return [], PROMOTE
    steps, waits = itinerary.remaining_steps(rollout, until)
    return steps, WAIT if waits else PROMOTE


def _approve(rollout: Rollout) -> None:
    record = rollout.record
    if values.unset(rollout.options.get("approve")):
        return
    number = step_number(rollout.options["approve"], "approve", record.steps)
    if number in record.approved:
        return
    if number != record.gate:
        at = f"at the gate of step {record.steps[record.gate - 1].name}" if record.gate else "not at a gate"
        raise Refused(
            f"Only a gate that has been reached can be approved, and release {record.id} is {at}.", "approval"
        )
    record.approved.append(number)
    rollout.release.note("approved", f"step {record.steps[number - 1].name} approved")


def _ended(rollout: Rollout) -> str:
    """With no release open: a repeat of what promoted it is fine, but nothing may revive an aborted one."""
    record = rollout.record
    if not record.id:
        opening.read_workload(rollout)
    meant_for_one = rollout.wanted_id or not values.unset(rollout.options.get("approve"))
    if meant_for_one and record.phase != PROMOTED:
        ended = f"Release {record.id} was aborted" if record.id else f"{rollout.ref} has had no release"
        raise Refused(f"{ended}, so there is nothing to go on with. Nothing was changed.", "aborted")
    if meant_for_one and (version := parse_version(rollout.options)) and not versions.is_open_version(rollout, version):
        raise Refused(f"Release {record.id} has ended, and rollout_id and rollout_approve never start one. Unset them.")
    rollout.call.say(f"no release of {rollout.ref} is open")
    return NOTHING


def _kept(rollout: Rollout) -> Refused:
    return Refused(
        f"Release {rollout.record.id} failed and its pods were kept. Abort it, or set rollout_supersede.", KEPT
    )


def _supersede(rollout: Rollout) -> bool:
    return bool(values.optional(values.boolean, rollout.options, "supersede"))


def _plan(options: Json) -> opening.Plan:
    return opening.Plan(
        steps=parse_steps(options),
        checks=values.optional(values.listed, options, "checks") or [],
        abort_steps=parse_abort_steps(options),
        deadline=values.optional(values.duration, options, "deadline"),
    )


def _check_plan(options: Json, plan: opening.Plan) -> None:
    """Bad input must be found before another release is aborted for this one's sake."""
    parse_wishes(options)
    checking.validate(options, plan)
    if not values.unset(options.get("until_step")):
        step_number(options["until_step"], "until_step", plan.steps)


def _until(rollout: Rollout, on_failure: str) -> int | None:
    record = rollout.record
    if on_failure == "keep" and not record.scope.routes and record.stage != HANDING_BACK:
        raise Refused(
            "With no route, kept pods would go on getting traffic. Use `rollout_on_failure: abort`.", "preflight"
        )
    if values.unset(rollout.options.get("until_step")):
        return None
    return step_number(rollout.options["until_step"], "until_step", record.steps)
