"""The two ways that take no steps: straight to the promotion, and straight to the abort."""

from __future__ import annotations

from functools import partial

from .._input import request
from .._input.version import Version
from .._state.events import Notice, Promoting, Resumed
from .._state.record import PROGRESSING, STEPPING
from . import configuration, finish, pods, progress, recover, start
from .context import Context
from .resume import remember_hooks
from .steps import ABORT, NOTHING, PROMOTE, Remaining


def start_without_steps(context: Context, version: Version) -> bool:
    if not start.propose(context, start.version_to_release(context, version)):
        context.invocation.report(Notice(f"{context.ref} already runs this version"))
        return False
    remember_hooks(context)
    progress.report_heading(context)
    start.announce(context, version)
    return True


def promote(context: Context, version: Version | None) -> Remaining:
    context.once_agreed(partial(configuration.stage, context, version))
    if context.record.phase != PROGRESSING and context.record.stage != STEPPING:
        context.transition(Resumed(context.record.id))
    pods.begin_promotion(context, Promoting(skips_steps=True))
    context.once_agreed(context.lease.save)
    return Remaining(PROMOTE)


def abort(context: Context) -> Remaining:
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
