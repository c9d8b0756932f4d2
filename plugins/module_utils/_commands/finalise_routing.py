"""The finalise_routing module."""

from __future__ import annotations

from .._input import values
from .._model.documents import Json
from .._release import finish, results, summary
from .._state.invocation import Invocation
from .drivers import open_context


def run(invocation: Invocation, options: Json) -> Json:
    only_selector = values.boolean(options["stable_service_only"], "stable_service_only")
    context = open_context(invocation)
    (finish.lift_pins if only_selector else finish.finalise_routing)(context)
    return {**results.brief(context), "routes": summary.routes(context.record)}
