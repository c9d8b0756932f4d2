"""What modules return, and `rollout_result`."""

from __future__ import annotations

from .._model.codec import encode
from .._model.documents import Json
from .._model.templates import images
from .._state.record import FAILED, PROMOTED, UNCHANGED, Record
from .._workloads.base import Side
from .context import Context
from .last_look import runs_instead


def blank(namespace: str = "", workload: str = "") -> Json:
    """Every key of a result, for when nothing could be read."""
    side = {"images": {}, "pods": 0, "ready": 0}
    return {
        **{"id": "", "namespace": namespace, "workload": workload, "phase": UNCHANGED, "reason": "", "message": ""},
        **{"step": 0, "steps": 0, "weight": {"requested": 0, "effective": 0}, "stable": side, "canary": dict(side)},
        **{"services": [], "routes": [], "checks": [], "history": []},
    }


def brief(context: Context) -> Json:
    """A release that had ended before this call is not what the call was about."""
    record = context.record
    if record.open or context.wanted_id or context.history.grown:
        return {"id": record.id, "phase": record.phase}
    return {"id": "", "phase": UNCHANGED}


def services(record: Record) -> list[Json]:
    return [{"name": pair.name, "canary": pair.canary} for pair in record.scope.services]


def routes(record: Record) -> list[Json]:
    return [
        {
            **{"kind": route.ref.kind.name, "namespace": route.ref.namespace, "name": route.ref.name},
            **{"router": route.router, "confirmed_by": record.confirmed_by.get(str(route.ref))},
        }
        for route in record.scope.routes
    ]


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
    requested = record.traffic.weight
    if record.advancing and not record.scope.routes and record.step:
        requested = record.steps[record.step - 1].traffic_for(record.counted).weight
    return {
        **blank(context.ref.namespace, context.title),
        **{"id": record.id, "phase": record.phase, "reason": record.reason, "message": record.message},
        **{"step": record.step, "steps": len(record.steps)},
        "weight": {"requested": requested, "effective": context.traffic.weight() if record.open else 0},
        **sides(context),
        "services": services(record),
        "routes": routes(record),
        "checks": record.verdicts,
        "history": encode([entry for entry in record.history if entry.id == record.id]),
    }


def status(context: Context) -> Json:
    """As `describe`, for a reader who did not see the release end: the cluster may have moved on since."""
    record, result = context.record, describe(context)
    if context.recovered:
        message = f"The record of release {record.id} was lost. Run progressive.delivery.abort."
        return {**result, "phase": FAILED, "message": message, "history": []}
    if record.phase == PROMOTED:
        item = context.cluster.get(context.workload.ref)
        other = runs_instead(record, context.workload.version_in(item)) if item else "nothing"
        if other:
            message = f"{context.ref} has been changed since release {record.id} promoted it, and runs {other}."
            return {**result, "phase": UNCHANGED, "reason": "changed_since", "message": message}
    return result


def cause(errors: list[Json]) -> tuple[str, str]:
    """The reason and the message of a run, from the results of the tasks that failed in it."""
    messages = dict.fromkeys(str(error.get("msg") or "A task failed.") for error in errors)
    return errors[0].get("reason") or "task_failed", " Then: ".join(messages)[:8000]
