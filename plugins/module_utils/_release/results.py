"""What modules return, and `rollout_result`."""

from __future__ import annotations

import math

from .._errors import Held
from .._model.codec import encode
from .._model.documents import Json
from .._model.templates import images
from .._state.presence import SILENCE, Heartbeat
from .._state.record import FAILED, PROGRESSING, PROMOTED, UNCHANGED, WAITING, Record
from .._workloads.base import Side
from . import holds
from .context import Context
from .last_look import runs_instead
from .summary import blank, planned_weight, summary

LIVE, INTERRUPTED = "live", "interrupted"
SOAKING = "soaking"
_BRIEF = ("id", "phase", "reason", "message", "change", "started", "ended")


def brief(context: Context) -> Json:
    """A release that had ended before this call is not what the call was about."""
    record = context.record
    if record.open or context.wanted_id or context.history.grown:
        return {"id": record.id, "phase": record.phase}
    return {"id": "", "phase": UNCHANGED}


def sides(context: Context) -> Json:
    record, workload, item = context.record, context.workload, context.cluster.get(context.ref)
    serving = record.stable if record.open or item is None else workload.stable_template(item)
    stable, canary = workload.stable() if item else Side(), workload.canary() if record.open else Side()
    return {
        "stable": {"images": images(serving), **encode(stable)},
        "canary": {"images": images(record.canary or {}), **encode(canary)},
    }


def describe(context: Context) -> Json:
    record = context.record
    weight = {"requested": planned_weight(record), "effective": context.traffic.weight() if record.open else 0}
    earlier = [{key: release.result.get(key, "") for key in _BRIEF} for release in context.archived()]
    return {
        **summary(record, context.title),
        "weight": weight,
        **sides(context),
        **presence(context),
        "earlier": earlier,
    }


def history(context: Context) -> list[Json]:
    """Newest first."""
    latest = [{**(status if context.record.open else describe)(context), "earlier": []}]
    return [*latest * bool(context.record.id), *({**blank(), **release.result} for release in context.archived())]


def presence(context: Context) -> Json:
    """Whether a run is at work on the release. A pause shows at once, even before that run has seen it."""
    record, clock, heartbeat = context.record, context.clock, context.lease.store.heartbeat
    if message := holds.paused(context):
        return {"phase": WAITING, "reason": Held.PAUSED, "message": message, "run": "", "pause_left": None}
    if not (record.phase == PROGRESSING or record.soaking) or context.recovered:
        return {"run": "", "pause_left": None}
    latest = record.history[-1].time if record.history else record.started
    # A hook writes no heartbeat while it runs, and version 0.1.0 none at all.
    beats = heartbeat is not None and heartbeat.time >= latest
    heartbeat = heartbeat if heartbeat and beats else Heartbeat(latest)
    silence = SILENCE if beats and not record.hooks else context.request.run.wait_timeout
    if not (context.lease.held or heartbeat.is_live(clock, silence)):
        return {"run": INTERRUPTED, "pause_left": None}
    left = -clock.age(heartbeat.pause_ends) if heartbeat.pause_ends else 0
    return {"run": LIVE, "pause_left": math.ceil(left) if left > 0 else None}


def status(context: Context) -> Json:
    """As `describe`, for a reader who did not see the release end: the cluster may have moved on since."""
    record, result = context.record, describe(context)
    if context.recovered:
        message = f"The record of release {record.id} was lost. Run progressive.delivery.abort."
        return {**result, "phase": FAILED, "message": message, "history": []}
    if record.soaking and not _changed_since(context):
        return {
            **result,
            "reason": record.reason or SOAKING,
            "message": f"{record.message} {_soak_note(record, result)}",
        }
    if record.open and result["run"] == INTERRUPTED:
        way = "release goes on, and abort goes back" if record.advancing else "abort finishes it"
        message = f"{record.message} Its run was interrupted, and nothing is watching: {way}.".strip()
        return {**result, "reason": record.reason or INTERRUPTED, "message": message}
    if record.phase == PROMOTED and (other := _changed_since(context)):
        message = f"{context.ref} has been changed since release {record.id} promoted it, and runs {other}."
        return {**result, "phase": UNCHANGED, "reason": "changed_since", "message": message, "run": ""}
    return result


def _changed_since(context: Context) -> str | None:
    item = context.cluster.get(context.workload.ref)
    return runs_instead(context.record, context.workload.version_in(item)) if item else "nothing"


def _soak_note(record: Record, result: Json) -> str:
    if record.phase == FAILED:
        return "It has yet to be rolled back."
    if result["run"] == LIVE:
        return "Its soak goes on."
    return "Its soak was interrupted: release or watchdog takes it up."


def cause(errors: list[Json]) -> tuple[str, str]:
    """The reason and the message of a run, from the results of the tasks that failed in it."""
    messages = dict.fromkeys(str(error.get("msg") or "A task failed.") for error in errors)
    return errors[0].get("reason") or "task_failed", " Then: ".join(messages)[:8000]
