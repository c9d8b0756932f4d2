"""The canary_service module."""

from __future__ import annotations

from .._input import values
from .._model.documents import Json
from .._release import finish, results, routing, summary
from .._state.invocation import Invocation
from .drivers import open_context


def run(invocation: Invocation, options: Json) -> Json:
    state = values.choice(options["state"], "state", ("present", "pinned", "absent"))
    context = open_context(invocation)
    if state != "absent":
        routing.give_services(context, pin_only=state == "pinned")
    elif context.record.open:
        finish.remove_services(context)
    return {**results.brief(context), "services": summary.services(context.record)}
