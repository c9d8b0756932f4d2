"""The finalise_routing module."""

from __future__ import annotations

from .._input import values
from .._model.documents import Json
from .._release import finish, results, summary
from .._state.invocation import Invocation
from .members import open_group


def run(invocation: Invocation, options: Json) -> Json:
    only_selector = values.boolean(options["stable_service_only"], "stable_service_only")
    group = open_group(invocation)
    group.each(finish.lift_pins if only_selector else finish.finalise_routing)
    routes = [route for member in group.members for route in summary.routes(member.record)]
    return {**results.brief(group.first), "routes": routes}
