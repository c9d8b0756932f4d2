"""The rollout_begin module: the first task of a run, which says what remains to do."""

from __future__ import annotations

from .._errors import InvalidInput
from .._input.request import RECORDED, URGENT, VARIABLES
from .._model.codec import encode
from .._model.documents import Json
from .._release import evidence, notify, providers, results
from .._release.begin import begin
from .._release.context import Context
from .._release.resume import lacking
from .._release.steps import ABORT, NOTHING, PREPARE, PROMOTE, SOAK, WAIT, PlannedStep, Remaining
from .._state.invocation import Invocation
from .drivers import open_context
from .settings import complete_request


def run(invocation: Invocation, options: Json) -> Json:
    return plan_run(invocation, options)[1]


def plan_run(invocation: Invocation, options: Json) -> tuple[Remaining, Json]:
    context = open_context(invocation)
    complete_request(context, options)
    earlier = context.record.id
    try:
        if context.request.run.command not in URGENT:
            providers.check_channels(context)
        remaining = begin(context)
    except InvalidInput as problem:
        raise InvalidInput(f"{problem}{_unseen_settings(context)}") from None
    plan = _as_plan(context, remaining, earlier)
    if plan["started"] and context.request.notify:
        context.flush()  # so that the message is true
        notify.send(context, notify.START, plan["release"], plan["audience"])
    return remaining, plan


def as_variable(step: PlannedStep) -> Json:
    """`rollout_step`: its batch and traffic are spelt as the modules' options."""
    fields = encode(step)
    usual = "experiment" if step.batch.baseline else "main" if step.number else "shift"
    short = "first" if step.first else "plain" if step.number else "grow"
    return {
        **fields.pop("batch"),
        **fields.pop("traffic"),
        **fields,
        "pods": str(step.batch.pods),
        "tasks_from": short if step.only_grows else usual,
    }


def _as_plan(context: Context, remaining: Remaining, earlier_id: str) -> Json:
    """What the roles' later tasks need."""
    request, run = context.request, context.request.run
    release_id = context.record.id if remaining.then not in (NOTHING, PREPARE) else ""
    workload = {"namespace": context.ref.namespace, "name": context.title, "id": release_id}
    settings = {
        "reason": run.reason,
        "settle": request.scope.settle,
        "wait_timeout": run.wait_timeout,
        "logs": run.logs,
    }
    audience = notify.audience_of(context)
    return {
        "id": release_id,
        "target": {**workload, **settings},
        "started": remaining.then not in (NOTHING, ABORT, PREPARE) and release_id != earlier_id,
        "steps": [as_variable(step) for step in remaining.steps],
        "then": remaining.then,
        "soaks": remaining.then == SOAK or (remaining.then == PROMOTE and bool(context.record.soak)),
        **{"on_failure": run.on_failure, "on_wait": run.on_wait, "on_cancel": run.on_cancel},
        "audience": audience,
        "lacking": lacking(context) if remaining.then == WAIT and context.record.open else [],
        "logs": evidence.logs(context) if remaining.then == ABORT else {},
        "release": context.proposal or results.describe(context),
    }


def _unseen_settings(context: Context) -> str:
    """The user may not know that there is a policy."""
    sources = {name: source for name, source in context.request.sources.items() if source not in (VARIABLES, RECORDED)}
    return f" Note that {next(iter(sources.values()))} sets: {', '.join(sources)}." if sources else ""
