"""What each playbook's command means for the release as the cluster shows it. Each says what remains to do."""

from __future__ import annotations

from .._errors import Held, InvalidInput, Refused
from .._input import request
from .._input.steps import step_number
from .._input.version import Version
from .._model.templates import same_version
from .._state.events import Notice
from .._state.record import ABORTED, ABORTING, FINALISING, KEPT, PROMOTED, PROMOTING
from . import (
    analysis,
    going_back,
    holds,
    past,
    pins,
    preflight,
    progress,
    recover,
    results,
    rules,
    shortcuts,
    soak,
    start,
    versions,
)
from .context import Context
from .follow import follow
from .resume import hold_outside_schedule, remember_hooks, require_hooks, resume
from .rollback import rollback
from .sequence import abort_now
from .steps import ABORT, NOTHING, PREPARE, SOAK, WAIT, Remaining, remaining_steps, report_plan

SUPERSEDED = ("superseded", "A newer release took its place.")


def begin(context: Context) -> Remaining:
    found = context.record
    command = context.request.run.command or request.RELEASE
    if command in _LOOKING_IN:
        return _LOOKING_IN[command](context)
    if going_back_already := soak.take_up_rollback(context, command):
        return going_back_already
    if "pre_release" in context.request.run.hooks and command not in request.URGENT and _would_start(context, command):
        return Remaining(PREPARE)
    remaining = soak.take_up(context, command, _COMMANDS[request.ABORT if context.recovered else command](context))
    if remaining.then != NOTHING:
        pins.repair(context)
        if context.cluster.check_mode and context.record is found and remaining.then != SOAK:
            preflight.preflight_remaining(context, remaining)
    return remaining


def _would_start(context: Context, command: str) -> bool:
    """Whatever would refuse the release does so before the hook. The hook is shown the release that would start."""
    if context.recovered or context.cluster.check_mode:
        return False
    dry_run = context.dry_run()
    if _COMMANDS[command](dry_run).then in (NOTHING, ABORT) or dry_run.record.id == context.record.id:
        return False
    context.proposal = results.describe(dry_run)
    return True


def _release(context: Context) -> Remaining:
    return _release_of(context, context.request.version)


def _resume(context: Context) -> Remaining:
    if not context.record.open:
        return _nothing_open(context)
    lifted = holds.lift_pause(context)
    remaining = _release(context)
    holds.note_lifted(context, lifted)  # only now, since a refusal leaves it paused
    return remaining


def _pause(context: Context) -> Remaining:
    if context.record.soaking and context.record.phase == PROMOTED:
        raise Refused(
            f"It is too late to pause: release {context.record.id} is promoted, and its soak goes on. "
            "progressive.delivery.promote_full ends that, and progressive.delivery.rollback goes back.",
            "too_late",
        )
    if not context.record.open:
        return _nothing_to_look_at(context)
    holds.pause(context)
    return Remaining(WAIT)


def _watch(context: Context) -> Remaining:
    if not context.record.id:
        return _nothing_to_look_at(context)
    follow(context)
    return Remaining(WAIT)


def _retry(context: Context) -> Remaining:
    record, known = context.record, past.releases(context)
    if record.undoes and record.phase == PROMOTED:
        raise Refused(f"Release {record.undoes.id} failed its soak and was rolled back. Name the version to release.")
    aborted = next((release for release in known if release.result["phase"] == ABORTED), None)
    if aborted is None or aborted.canary is None:
        start.read_workload(context)
        raise Refused(f"{context.ref} has no aborted version on record, so there is nothing to retry.")
    if aborted.id != record.id:
        if aborted.number + 1 != record.number or not same_version(aborted.canary, record.canary or {}):
            raise Refused(f"Release {record.id} came after the aborted {aborted.id}. Name the version to release.")
        return _release(context) if record.open else _nothing_open(context)  # this is a repeat of the retry
    require_hooks(context)
    context.wanted_id, context.invocation.request = None, going_back.retry_request(context)
    return _release_of(context, going_back.retry_version(context))


def _undo(context: Context) -> Remaining:
    record, run = context.record, context.request.run
    if context.request.version:
        raise InvalidInput("undo takes its version from the record. Unset the image, patch, src and definition.")
    if record.stage == FINALISING and not (
        record.goes_back or same_version(record.canary or {}, record.previous or {})
    ):
        abort_now(context, "", "")  # the promotion that is being finished is the one to undo
    destination = past.destination(context, run.to or "-1")
    if record.open and not same_version(record.canary or {}, destination.template) and not run.supersede:
        raise start.other_version(record)
    context.restoring = destination.configuration
    return _release_of(context, going_back.version_at(context, destination))


def _promote_full(context: Context) -> Remaining:
    record, version = context.record, context.request.version
    if version and not record.open and not context.wanted_id:
        analysis.validate(context)  # none will run, but they are recorded
        return (
            shortcuts.promote(context, version)
            if shortcuts.start_without_steps(context, version)
            else Remaining(NOTHING)
        )
    if not record.open:
        return _nothing_open(context)
    if version and not versions.is_open_version(context, version):
        raise start.other_version(record)
    if record.stage == ABORTING:
        rules.require_advancing(record)
    holds.take_schedule(context)
    if holds.paused(context) or hold_outside_schedule(context):
        return Remaining(WAIT)
    if record.advancing:
        require_hooks(context, PROMOTING)
    progress.report_heading(context)
    return shortcuts.promote(context, version)


def _release_of(context: Context, version: Version | None) -> Remaining:
    if not _meant_for_one(context):
        version = start.version_to_release(context, version)
    may_start = bool(version) and not _meant_for_one(context)
    if context.record.open:
        same = version is None or versions.is_open_version(context, version)
        if same and context.record.phase != KEPT:
            return resume(context, version)
        if may_start and context.request.run.supersede:
            if message := holds.paused(context):
                raise Refused(
                    f"Release {context.record.id} is not superseded. {message} Resume or abort it.", Held.PAUSED
                )
            _supersede(context, version)
        elif same:
            message = f"Release {context.record.id} failed and its pods were kept. Abort it, or set rollout_supersede."
            raise Refused(message, KEPT)
        else:
            raise start.other_version(context.record)
    elif not may_start:
        return _nothing_open(context)
    elif recover.recover(context):
        analysis.validate(context)  # bad input is still found before any write
        step_number(context.request.run.until_step, "until_step", context.request.plan.steps)
        abort_now(context, *recover.LOST)
    return _start(context, version)


def _start(context: Context, version: Version | None) -> Remaining:
    if not start.propose(context, version):
        context.invocation.report(Notice(f"{context.ref} already runs this version"))
        return Remaining(NOTHING)
    remaining = remaining_steps(context)
    analysis.preflight(context)
    remember_hooks(context)
    report_plan(context)
    context.record.step = 1 if remaining.steps else 0
    start.announce(context, version)
    return remaining


def _supersede(context: Context, version: Version | None) -> None:
    """A release that would be refused must be refused before another is aborted for its sake."""
    dry_run = context.dry_run()
    abort_now(dry_run, *SUPERSEDED)
    _start(dry_run, version)
    abort_now(context, *SUPERSEDED)


def _nothing_open(context: Context) -> Remaining:
    """A repeat of what promoted the last release is fine, but nothing may revive an aborted one."""
    record, version = context.record, context.request.version
    if not record.id and recover.take_up_lost(context):
        return shortcuts.abort(context)
    if not record.id:
        start.read_workload(context)
    if _meant_for_one(context) and record.phase != PROMOTED:
        ended = rules.how_it_ended(record) if record.id else f"{context.ref} has had no release"
        raise Refused(f"{ended}, so there is nothing to go on with. Nothing was changed.", "aborted")
    if _meant_for_one(context) and version and not versions.is_open_version(context, version):
        raise Refused(f"Release {record.id} has ended, and rollout_id and rollout_approve never start one. Unset them.")
    context.invocation.report(Notice(f"no release of {context.ref} is open"))
    return Remaining(NOTHING)


def _nothing_to_look_at(context: Context) -> Remaining:
    if not context.record.id:
        start.read_workload(context)
    context.invocation.report(Notice(f"no release of {context.ref} is open"))
    return Remaining(NOTHING)


def _meant_for_one(context: Context) -> bool:
    """A run that names a release or approves a step never starts another."""
    return bool(context.wanted_id or context.request.run.approve)


_COMMANDS = {
    request.RELEASE: _release,
    request.UNDO: _undo,
    request.PROMOTE_FULL: _promote_full,
    request.ABORT: shortcuts.abort,
    request.RESUME: _resume,
    request.RETRY: _retry,
    request.ROLLBACK: rollback,
}
_LOOKING_IN = {request.PAUSE: _pause, request.WATCH: _watch}  # they take nothing over
