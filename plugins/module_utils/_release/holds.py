"""What keeps a release where it is without failing it: a pause that someone asked for, and the schedule."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING

from .._cluster.access import user_name
from .._errors import Held, Refused
from .._model.schedule import Schedule
from .._state import events
from .._state.record import ABORTING, STEPPING
from .._state.store import PauseRequest

if TYPE_CHECKING:
    from .context import Context


def require_pausable(context: Context) -> None:
    record = context.record
    if record.stage == ABORTING:
        raise Refused(f"It is too late to pause: release {record.id} is being aborted.", "too_late")
    if record.rolled:
        raise Refused(
            f"It is too late to pause: {context.ref} itself is rolling. To go back, run progressive.delivery.rollback.",
            "too_late",
        )


def pause(context: Context) -> None:
    """Ask whichever run has the release, now or later, to stop."""
    record, store = context.record, context.lease.store
    require_pausable(context)
    if store.pause_of(record):
        return
    user, reason = user_name(context.cluster), context.request.run.reason
    when = f"{context.clock.moment():%Y-%m-%d %H:%M} UTC"
    message = f"Paused{f' by {user}' if user else ''} at {when}{f': {reason}' if reason else '.'}"
    store.ask_for_pause(PauseRequest(record.id, message))
    context.invocation.acted("record", store.ref)
    context.history.add(copy.copy(record), events.Paused(message))  # for its Event: the record is not ours to write
    context.history.sign(user)


def lift_pause(context: Context) -> str | None:
    """With the next save. Returns the pause's message, if there was one."""
    if message := paused(context):
        context.lease.store.lift_pause()
    return message


def note_lifted(context: Context, message: str | None) -> None:
    if message:
        context.note(events.PauseLifted(message))


def paused(context: Context) -> str | None:
    asked = context.lease.store.pause_of(context.record)
    return asked.message if asked else None


def require_unpaused(context: Context) -> None:
    """For a move that goes forward. A pause also ends each of its waits."""
    context.stops_at_pause = True
    if message := paused(context):
        raise Held(message, Held.PAUSED)


def require_free(context: Context) -> None:
    """Before more pods or traffic go to the new version, and before its promotion begins."""
    require_unpaused(context)
    if objection := outside_schedule(context):
        raise Held(objection, Held.WINDOW)


def outside_schedule(context: Context) -> str | None:
    record = context.record
    if record.stage != STEPPING or record.unscheduled_run == context.invocation.run:
        return None
    return record.schedule.objection(context.clock.moment())


def take_schedule(context: Context) -> None:
    """Each run brings the schedule up to date, since a policy may have a new freeze. Going back has none."""
    record, request = context.record, context.request
    record.schedule = Schedule() if record.goes_back else request.schedule
    if request.run.ignores_window:
        objection, record.unscheduled_run = outside_schedule(context), context.invocation.run
        if objection:
            context.note(events.WindowIgnored(objection))


def objection_to_starting(context: Context) -> str | None:
    request = context.request
    objection = None if request.run.ignores_window else request.schedule.objection(context.clock.moment())
    advice = "To go ahead all the same: rollout_ignore=window, with a rollout_reason."
    return objection and f"{objection} Nothing was changed. {advice}"


def refuse_outside_schedule(context: Context) -> None:
    if objection := objection_to_starting(context):
        raise Refused(objection, Held.WINDOW)
