"""What each playbook's command means for the release as the cluster shows it. Each says what remains to do."""

from __future__ import annotations

from .._errors import InvalidInput, Refused
from .._input import request
from .._input.steps import step_number
from .._input.version import Version
from .._model.templates import same_version
from .._state.events import Notice, Promoting
from .._state.record import ABORTING, FINALISING, KEPT, PROMOTED, PROMOTING
from . import analysis, configuration, finish, pins, pods, preflight, recover, rules, start, versions
from .context import Context
from .resume import remember_hooks, require_hooks, resume
from .sequence import abort_now
from .steps import ABORT, NOTHING, PROMOTE, Remaining, remaining_steps, report_plan

_SUPERSEDED = ("superseded", "A newer release took its place.")


def begin(context: Context) -> Remaining:
    found = context.record
    command = request.ABORT if context.recovered else context.request.run.command or request.RELEASE
    remaining = _COMMANDS[command](context)
    if remaining.then != NOTHING:
        pins.repair(context)
        if context.cluster.check_mode and context.record is found:
            preflight.preflight_remaining(context, remaining)
    return remaining


def _release(context: Context) -> Remaining:
    return _release_of(context, context.request.version)


def _undo(context: Context) -> Remaining:
    record = context.record
    if context.request.version:
        raise InvalidInput("undo takes its version from the record. Unset the image, patch, src and definition.")
    if record.stage == FINALISING and not same_version(record.canary or {}, record.previous or {}):
        abort_now(context, "", "")  # the promotion that is being finished is the one to undo
    if record.previous is None:
        raise Refused(f"{context.ref} has no promotion on record, so there is nothing to undo. Name the version.")
    if record.open and not same_version(record.canary or {}, record.previous) and not context.request.run.supersede:
        raise start.other_version(record)
    return _release_of(context, Version(template=record.previous, manifests=configuration.previous(context)))


def _promote_full(context: Context) -> Remaining:
    record, version = context.record, context.request.version
    if version and not record.open and not context.wanted_id:
        analysis.validate(context.request)  # none will run, but they are recorded
        if not start.propose(context, start.version_to_release(context, version)):
            return Remaining(NOTHING)
        remember_hooks(context)
        start.announce(context, version)
    elif not record.open:
        return _nothing_open(context)
    elif version and not versions.is_open_version(context, version):
        raise start.other_version(record)
    elif record.stage == ABORTING:
        rules.require_advancing(record)
    if context.record.advancing:
        require_hooks(context, PROMOTING)
    configuration.stage(context, version)
    pods.begin_promotion(context, Promoting(skips_steps=True))
    context.lease.save()
    return Remaining(PROMOTE)


def _abort(context: Context) -> Remaining:
    batches = context.request.plan.abort_steps
    if not context.record.open and (context.wanted_id or not recover.recover(context)):
        if not (context.record.id or context.wanted_id):
            start.read_workload(context)
        return Remaining(NOTHING)
    if context.request.run.command == request.ABORT:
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
            _supersede(context, version)
        elif same:
            message = f"Release {context.record.id} failed and its pods were kept. Abort it, or set rollout_supersede."
            raise Refused(message, KEPT)
        else:
            raise start.other_version(context.record)
    elif not may_start:
        return _nothing_open(context)
    elif recover.recover(context):
        analysis.validate(context.request)  # bad input is still found before any write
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


def _meant_for_one(context: Context) -> bool:
    """A run that names a release or approves a step never starts another."""
    return bool(context.wanted_id or context.request.run.approve)


_COMMANDS = {
    request.RELEASE: _release,
    request.UNDO: _undo,
    request.PROMOTE_FULL: _promote_full,
    request.ABORT: _abort,
}
