"""The rollout_advance module: the transitions that only the roles make."""

from __future__ import annotations

from .._input import values
from .._model.documents import Json
from .._release import evidence, finish, pods, results, rules, steps
from .._release.context import Context
from .._state.events import Promoting
from .._state.invocation import Invocation
from .._state.record import ABORTING, WAITING
from .drivers import open_context
from .rollout_begin import as_variable


def run(invocation: Invocation, options: Json) -> Json:
    event = values.choice(options["event"], "event", _EVENTS)
    context = open_context(invocation)
    return {**_EVENTS[event](context, options), **results.brief(context)}


def _passed(context: Context, options: Json) -> Json:
    step = options["step"]
    steps.record_step(context, int(step["number"]), step["name"], step["stop"])
    return {}


def _promote(context: Context, _options: Json) -> Json:
    return {"steps": [as_variable(step) for step in steps.plan_promotion(context, Promoting(after_steps=True))]}


def _apply(context: Context, _options: Json) -> Json:
    """Take the promotion as far as the write that the apply hook makes, and say whether that is still to come."""
    if due := not context.record.promoted:
        pods.prepare_promotion(context)
    return {"due": due}


def _failed(context: Context, options: Json) -> Json:
    aborting = finish.abort_after_failure(context, *results.cause([options["error"]]))
    return {"aborting": aborting, "logs": evidence.logs(context) if aborting else {}}


def _cancelled(context: Context, options: Json) -> Json:
    """A new run does this for the one that was cancelled, and so fences whatever that still has under way."""
    record = context.record
    at_work = record.advancing and record.claim.run == options["error"]["run"] and record.phase != WAITING
    if at_work and not record.undoes:  # to abort that would return the traffic to the version that failed its soak
        rules.record_abort(context, "cancelled", options["error"]["msg"])
        finish.shift_back(context)
    return {"aborting": record.stage == ABORTING}


def _keep(context: Context, _options: Json) -> Json:
    finish.keep(context)
    return {}


_EVENTS = {
    "passed": _passed,
    "promote": _promote,
    "apply": _apply,
    "failed": _failed,
    "keep": _keep,
    "cancelled": _cancelled,
}
