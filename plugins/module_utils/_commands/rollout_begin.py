"""The rollout_begin module: the first task of a run, which says what remains to do."""

from __future__ import annotations

from .._model.codec import encode
from .._model.documents import Json
from .._release import results
from .._release.begin import begin
from .._release.context import Context
from .._release.steps import ABORT, NOTHING, PlannedStep, Remaining
from .._state.invocation import Invocation
from .drivers import open_context


def run(invocation: Invocation, _options: Json) -> Json:
    context = open_context(invocation)
    earlier = context.record.id
    return as_plan(context, begin(context), earlier)


def as_plan(context: Context, remaining: Remaining, earlier_id: str) -> Json:
    """What the roles' later tasks need."""
    request, release_id = context.request, context.record.id if remaining.then != NOTHING else ""
    workload = {"namespace": context.ref.namespace, "name": context.title}
    return {
        "id": release_id,
        "target": {**workload, "id": release_id, "reason": request.run.reason, "settle": request.scope.settle},
        "started": remaining.then not in (NOTHING, ABORT) and release_id != earlier_id,
        "steps": [as_variable(step) for step in remaining.steps],
        "then": remaining.then,
        "on_failure": request.run.on_failure,
        "release": results.describe(context),
    }


def as_variable(step: PlannedStep) -> Json:
    """`rollout_step`: its batch and traffic are spelt as the modules' options."""
    fields = encode(step)
    tasks_from = "experiment" if step.batch.baseline else "main"
    return {
        **fields.pop("batch"),
        **fields.pop("traffic"),
        **fields,
        "pods": str(step.batch.pods),
        "tasks_from": tasks_from,
    }
