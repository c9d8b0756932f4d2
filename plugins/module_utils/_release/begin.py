"""What each playbook's command means for the release as the cluster shows it. Each says what remains to do."""

from __future__ import annotations

from .._errors import Held, InvalidInput, Refused
from .._input import request
from .._input.steps import step_number
from .._input.version import Version
from .._model.templates import same_version
from .._state.events import Notice, Promoting, Resumed
from .._state.record import ABORTED, ABORTING, FINALISING, KEPT, PROGRESSING, PROMOTED, PROMOTING, STEPPING
from . import (
    analysis,
    configuration,
    finish,
    going_back,
    holds,
    past,
    pins,
    pods,
    preflight,
    progress,
    recover,
    results,
    rules,
    start,
    versions,
)
from .context import Context
from .follow import follow
from .resume import hold_outside_schedule, remember_hooks, require_hooks, resume
from .sequence import abort_now
from .steps import ABORT, NOTHING, PREPARE, PROMOTE, WAIT, Remaining, remaining_steps, report_plan

_SUPERSEDED = ("superseded", "A newer release took its place.")


def begin(context: Context) -> Remaining:
    found = context.record
    command = context.request.run.command or request.RELEASE
    if command in _LOOKING_IN:
        return _LOOKING_IN[command](context)
    if "pre_release" in context.request.run.hooks and command not in request.URGENT and _would_start(context, command):
        return Remaining(PREPARE)
    remaining = _COMMANDS[request.ABORT if context.recovered else command](context)
    if remaining.then != NOTHING:
        pins.repair(context)
        if context.cluster.check_mode and context.record is found:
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
    holds.lift_pause(context)
    return _release(context)


def _pause(context: Context) -> Remaining:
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
    return _release_of(context, going_back.version_at(context, destination))


def _rollback(context: Context) -> Remaining:
    record, run = context.record, context.request.run
    if run.version_left_out:
        context.invocation.warn("rollback goes back, so the new version among the variables is left out.")
    if record.open and record.goes_back and record.rollback is not None and record.stage != ABORTING:
        return _resume_rollback(context)
    if record.stage == FINALISING:
        abort_now(context, "", "")  # the promotion that is being finished is the one to go back from
    elif record.open or recover.take_up_lost(context):
        return _abort_for_rollback(context)
    elif (
        record.rollback is not None
        and run.to in (None, record.rollback)
        and (record.phase == PROMOTED or not record.goes_back)
    ):
        further = "To go further back, name a release from progressive.delivery.history in rollout_to"
        context.invocation.report(Notice(f"release {record.id} was the last, and a rollback ended it. {further}"))
        return Remaining(NOTHING)
    version = going_back.version_at(context, going_back.rollback_destination(context))
    context.wanted_id, context.invocation.request = None, going_back.rollback_request(context)
    if not _start_without_steps(context, version):
        return Remaining(NOTHING)
    going_back.tell_of_rollback(context)
    return _promote_now(context, version)


def _abort_for_rollback(context: Context) -> Remaining:
    record, to = context.record, context.request.run.to
    if to not in (None, "-1"):
        context.invocation.warn(f"Release {record.id} is open, so this run only aborts it. Run it again for {to}.")
    elif not record.goes_back:
        record.rollback = to or ""
    return _abort(context)


def _resume_rollback(context: Context) -> Remaining:
    record, to = context.record, context.request.run.to
    if to not in (None, record.rollback or "-1"):
        raise Refused(
            f"The rollback {record.id} to another version is open. Finish it or abort it first.", "release_open"
        )
    holds.lift_pause(context)
    unstaged = not record.rolled and any(context.cluster.get(staged.copy) is None for staged in record.configuration)
    version = going_back.version_at(context, going_back.rollback_destination(context)) if unstaged else None
    progress.report_heading(context)
    return _promote_now(context, version)


def _promote_full(context: Context) -> Remaining:
    record, version = context.record, context.request.version
    if version and not record.open and not context.wanted_id:
        analysis.validate(context)  # none will run, but they are recorded
        return _promote_now(context, version) if _start_without_steps(context, version) else Remaining(NOTHING)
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
    return _promote_now(context, version)


def _start_without_steps(context: Context, version: Version) -> bool:
    if not start.propose(context, start.version_to_release(context, version)):
        context.invocation.report(Notice(f"{context.ref} already runs this version"))
        return False
    remember_hooks(context)
    progress.report_heading(context)
    start.announce(context, version)
    return True


def _promote_now(context: Context, version: Version | None) -> Remaining:
    configuration.stage(context, version)
    if context.record.phase != PROGRESSING and context.record.stage != STEPPING:
        context.transition(Resumed(context.record.id))
    pods.begin_promotion(context, Promoting(skips_steps=True))
    context.lease.save()
    return Remaining(PROMOTE)


def _abort(context: Context) -> Remaining:
    batches = context.request.plan.abort_steps
    if not context.record.open and (context.wanted_id or not recover.recover(context)):
        if not (context.record.id or context.wanted_id):
            start.read_workload(context)
        return Remaining(NOTHING)
    if context.request.run.command in (request.ABORT, request.ROLLBACK):
        finish.abandon_if_gone(context)
    if batches and not context.workload.capabilities.aborts_in_batches:
        context.invocation.warn(
            f"rollout_abort_steps is for kinds that change in place. {context.ref} goes back at once."
        )
    context.record.abort_steps = batches or context.record.abort_steps
    finish.begin_abort(context, *finish.REQUESTED)
    return Remaining(ABORT)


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
    abort_now(dry_run, *_SUPERSEDED)
    _start(dry_run, version)
    abort_now(context, *_SUPERSEDED)


def _nothing_open(context: Context) -> Remaining:
    """A repeat of what promoted the last release is fine, but nothing may revive an aborted one."""
    record, version = context.record, context.request.version
    if not record.id and recover.take_up_lost(context):
        return _abort(context)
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
    request.ABORT: _abort,
    request.RESUME: _resume,
    request.RETRY: _retry,
    request.ROLLBACK: _rollback,
}
_LOOKING_IN = {request.PAUSE: _pause, request.WATCH: _watch}  # they take nothing over
