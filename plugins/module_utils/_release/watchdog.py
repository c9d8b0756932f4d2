"""Whether a release that no run is looking after should stay open."""

from __future__ import annotations

from .._errors import PodsUnhealthy, ReleaseFailed, Timeout
from .._input.values import spelt_duration
from .._state.events import Failed
from .._state.record import FAILED, KEPT, PROGRESSING
from . import finish, rediscovery, results
from .context import Context
from .judging import Judge, Judges, key_of
from .rules import guarded

_SECOND_LOOK = 2  # seconds


def must_end(context: Context, judges: Judges) -> bool:
    """If it must, and was going forward, its abort is on record and its traffic shifted back."""
    record, clock = context.record, context.clock
    deadline = record.deadline if context.request.plan.deadline is None else context.request.plan.deadline
    missed = deadline if deadline is not None and clock.age(record.started) > deadline else None
    if record.phase == KEPT:
        return missed is not None
    if record.advancing:
        try:
            _judge(context, missed, judges)
            return False
        except ReleaseFailed:
            pass
    elif _is_being_ended(context):
        return False
    return not _only_the_canary_serves(context)


def _is_being_ended(context: Context) -> bool:
    """An ending that a live run is working on is that run's business."""
    record = context.record
    if record.phase == FAILED or context.recovered or not record.history:
        return False
    return context.clock.age(record.history[-1].time) <= context.request.run.wait_timeout


def _only_the_canary_serves(context: Context) -> bool:
    """Then it gets all the traffic, and whether to end that is for a person to say."""
    if not context.traffic.serving.canary_must_take_all():
        return False
    finish.shift_back(context)
    if context.record.phase != FAILED:
        outage = f"Only the new pods serve: {context.traffic.serving.stable_outage()}."
        context.transition(Failed(PodsUnhealthy.reason, outage))
    return True


@guarded
def _judge(context: Context, missed_deadline: float | None, judges: Judges) -> None:
    if missed_deadline is not None:
        raise Timeout(f"The release is past its deadline of {spelt_duration(missed_deadline)}.", "deadline")
    try:
        _look(context)
    except ReleaseFailed:
        if context.record.phase != PROGRESSING:
            raise
        # A run enters each change in the record before it makes it, so a mismatch may be a change under way.
        context.clock.sleep(_SECOND_LOOK)
        context.cluster.forget()
        context.lease.check()
        _look(context)
    rediscovery.require_same_scope(context)
    record = context.record
    if record.pods and not record.rolled and results.presence(context)["run"] != results.LIVE:
        key = key_of(context)
        judges[key] = judges.get(key) or Judge(context)
        judges[key].look(context)


def judge_of(context: Context, judges: Judges) -> Judge | None:
    return judges.get(key_of(context))


def _look(context: Context) -> None:
    context.watch.look()
    context.watch.judge_batch()
