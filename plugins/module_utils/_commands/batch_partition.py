"""The batch_partition module."""

from __future__ import annotations

from .._errors import InvalidInput
from .._input import values
from .._model.documents import Json
from .._model.steps import Batch
from .._release import finish, pods, results, start
from .._state.invocation import Invocation
from .drivers import open_context

_STATES = ("present", "promoted", "reverted", "absent")


def run(invocation: Invocation, options: Json) -> Json:
    state = values.choice(options["state"], "state", _STATES)
    batch, version = _batch(options, state), invocation.request.version
    shrink, await_pods, external = (
        values.boolean(options[name], name) for name in ("shrink", "await_pods", "external")
    )
    context, to_do = open_context(invocation), pods.ToDo()
    if batch:
        context.lease.check_not_replaced()  # before a driver writes what it needs first
        version = version if context.wanted_id else start.version_to_release(context, version)
        to_do = pods.run_batch(context, batch, version, shrink, await_pods)
    elif state == "promoted":
        pods.promote(context, version, write=not external)
    elif state == "reverted":
        finish.revert(context)
    else:
        finish.remove_pods(context)
    return {**results.brief(context), **results.sides(context), **vars(to_do)}


def _batch(options: Json, state: str) -> Batch | None:
    amount = values.optional(values.amount, options, "pods")
    if (amount is None) == (state == "present"):
        raise InvalidInput("pods: `state: present` needs a count or a percentage, and the other states take none.")
    nodes = values.optional(values.text, options, "nodes")
    return Batch(amount, values.boolean(options["baseline"], "baseline"), nodes) if amount else None
