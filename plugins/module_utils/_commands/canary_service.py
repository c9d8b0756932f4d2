"""The canary_service module."""

from __future__ import annotations

from .._input import values
from .._model.documents import Json
from .._release import finish, results, routing, summary
from .._state.invocation import Invocation
from .members import open_group


def run(invocation: Invocation, options: Json) -> Json:
    state = values.choice(options["state"], "state", ("present", "pinned", "absent"))
    group = open_group(invocation)
    if state != "absent":
        group.each(routing.give_services, pin_only=state == "pinned")
    elif group.open:
        group.each(finish.remove_services)
    services = [pair for member in group.members for pair in summary.services(member.record)]
    return {**results.brief(group.first), "services": services}
