"""The rollout_begin module: what a playbook's command means for the release as the cluster shows it."""

from __future__ import annotations

from .._errors import InvalidInput, Refused
from .._input import values
from .._input.abort_steps import parse_abort_steps
from .._input.plan import Plan, named_step, on_failure, parse_plan
from .._input.version import Version, parse_version
from .._input.wishes import parse_wishes
from .._model.documents import Json
from .._model.templates import same_version
from .._state.call import Call
from .._state.record import ABORTING, HANDING_BACK, KEPT, PROMOTED, PROMOTING
from . import checking, configuration, ending, hooks, opening, pins, primary_release, recovery, results, versions
from .batch_partition import begin_promotion
from .context import Rollout
from .itinerary import ABORT, NOTHING, PROMOTE, Itinerary, remaining, say_plan
from .resuming import resume

_SUPERSEDED = "A newer release took its place."


def run(call: Call) -> Json:
    command = values.choice(call.options["command"], "command", _COMMANDS)
    failure_policy = on_failure(call.options)
    rollout = Rollout(call)
    earlier = rollout.record.id
    itinerary = _COMMANDS[command](rollout)
    if itinerary.then != NOTHING:
        pins.repair(rollout)
    return {
        "id": rollout.record.id if itinerary.then != NOTHING else "",
        "started": itinerary.then not in (NOTHING, ABORT) and rollout.record.id != earlier,
        "steps": itinerary.steps,
        "then": itinerary.then,
        "on_failure": failure_policy,
        "release": results.describe(rollout),
    }


def _abort(rollout: Rollout) -> Itinerary:
    batches = parse_abort_steps(rollout.options)
    if not rollout.record.id:
        opening.read_workload(rollout)
    if not rollout.record.open and (rollout.wanted_id or not recovery.recover(rollout)):
        return Itinerary(NOTHING)
    if batches and not rollout.workload.in_place:
        rollout.call.warn(f"rollout_abort_steps is for kinds that change in place. {rollout.ref} goes back at once.")
    rollout.record.abort_steps = batches or rollout.record.abort_steps
    ending.record_abort(rollout, "requested", "An abort was requested.")
    rollout.routing.retreat()
    return Itinerary(ABORT)


def _promote_full(rollout: Rollout) -> Itinerary:
    record, version = rollout.record, parse_version(rollout.options)
    if version and not record.open and not rollout.wanted_id:
        plan = parse_plan(rollout.options)
        checking.validate(rollout.options, plan)  # none will run, but they are recorded
        if not opening.propose(rollout, primary_release.version_to_release(rollout, version, plan), plan):
            return Itinerary(NOTHING)
        hooks.remember(rollout)
        opening.announce(rollout, version)
    elif not record.open:
        return _nothing_open(rollout)
    elif version and not versions.is_open_version(rollout, version):
        raise opening.other_version(record)
    elif record.stage == ABORTING:
        opening.require_advancing(record)
    if rollout.record.advancing:
        hooks.require(rollout, PROMOTING)
    configuration.stage(rollout, version)
    begin_promotion(rollout, "promoting without the remaining steps and checks")
    rollout.release.save()
    return Itinerary(PROMOTE)


def _undo(rollout: Rollout) -> Itinerary:
    record = rollout.record
    if parse_version(rollout.options):
        raise InvalidInput("undo takes its version from the record. Unset the image, patch, src and definition.")
    if record.stage == HANDING_BACK and not same_version(record.canary or {}, record.previous or {}):
        parse_plan(rollout.options)
        _clear_the_way(rollout, "", "")  # the promotion that is being finished is the one to undo
    if record.previous is None:
        raise Refused(f"{rollout.ref} has no promotion on record, so there is nothing to undo. Name the version.")
    if record.open and not same_version(record.canary or {}, record.previous) and not _supersedes(rollout):
        raise opening.other_version(record)
    return _release_of(rollout, Version(template=record.previous, manifests=configuration.previous(rollout)))


def _release(rollout: Rollout) -> Itinerary:
    return _release_of(rollout, parse_version(rollout.options))


def _release_of(rollout: Rollout, version: Version | None) -> Itinerary:
    plan = parse_plan(rollout.options)
    if not _meant_for_one(rollout):
        version = primary_release.version_to_release(rollout, version, plan)
    may_start = bool(version) and not _meant_for_one(rollout)
    if rollout.record.open:
        same = version is None or versions.is_open_version(rollout, version)
        if same and rollout.record.phase != KEPT:
            return resume(rollout, version, plan)
        if may_start and _supersedes(rollout):
            _supersede(rollout, version, plan)
        elif same:
            message = f"Release {rollout.record.id} failed and its pods were kept. Abort it, or set rollout_supersede."
            raise Refused(message, KEPT)
        else:
            raise opening.other_version(rollout.record)
    elif not may_start:
        return _nothing_open(rollout)
    elif recovery.recover(rollout):
        parse_wishes(rollout.options)  # bad input is still found before any write
        checking.validate(rollout.options, plan)
        named_step(rollout.options, "until_step", plan.steps)
        _clear_the_way(rollout, "recovered", "Its record was lost.")
    return _start(rollout, version, plan)


def _start(rollout: Rollout, version: Version | None, plan: Plan) -> Itinerary:
    if not opening.propose(rollout, version, plan):
        rollout.call.say(f"{rollout.ref} already runs this version")
        return Itinerary(NOTHING)
    itinerary = remaining(rollout)
    checking.preflight(rollout)
    hooks.remember(rollout)
    say_plan(rollout)
    rollout.record.step = 1 if itinerary.steps else 0
    opening.announce(rollout, version)
    return itinerary


def _supersede(rollout: Rollout, version: Version | None, plan: Plan) -> None:
    """A release that would be refused must be refused before another is aborted for its sake."""
    trial = rollout.trial()
    _clear_the_way(trial, "superseded", _SUPERSEDED)
    _start(trial, version, plan)
    _clear_the_way(rollout, "superseded", _SUPERSEDED)


def _clear_the_way(rollout: Rollout, reason: str, message: str) -> None:
    ending.abort_now(rollout, reason, message)
    rollout.release.flush()


def _nothing_open(rollout: Rollout) -> Itinerary:
    """A repeat of what promoted the last release is fine, but nothing may revive an aborted one."""
    record, version = rollout.record, parse_version(rollout.options)
    if not record.id:
        opening.read_workload(rollout)
    if _meant_for_one(rollout) and record.phase != PROMOTED:
        ended = f"Release {record.id} was aborted" if record.id else f"{rollout.ref} has had no release"
        raise Refused(f"{ended}, so there is nothing to go on with. Nothing was changed.", "aborted")
    if _meant_for_one(rollout) and version and not versions.is_open_version(rollout, version):
        raise Refused(f"Release {record.id} has ended, and rollout_id and rollout_approve never start one. Unset them.")
    rollout.call.say(f"no release of {rollout.ref} is open")
    return Itinerary(NOTHING)


def _meant_for_one(rollout: Rollout) -> bool:
    """A run that names a release or approves a step never starts another."""
    return bool(rollout.wanted_id) or not values.unset(rollout.options.get("approve"))


def _supersedes(rollout: Rollout) -> bool:
    return bool(values.optional(values.boolean, rollout.options, "supersede"))


_COMMANDS = {"release": _release, "undo": _undo, "promote_full": _promote_full, "abort": _abort}
