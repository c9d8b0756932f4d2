"""The traffic_weight module."""

from __future__ import annotations

from .._errors import InvalidInput
from .._input import values
from .._input.steps import parse_traffic
from .._model.documents import Json
from .._release import results, routing, summary
from .._release.context import Context
from .._state.invocation import Invocation
from .members import in_step, open_group


def run(invocation: Invocation, options: Json) -> Json:
    if all(values.unset(options.get(key)) for key in ("weight", "match", "mirror", "destinations")):
        raise InvalidInput("Give a weight, a match, a mirror or destinations. `weight: 0` takes all traffic off.")
    traffic = parse_traffic(options)
    group = open_group(invocation)
    in_step(group, options, _send)
    weight = {"requested": traffic.weight, "effective": group.first.traffic.weight() if group.first.record.open else 0}
    routes = [route for member in group.members for route in summary.routes(member.record)]
    return {**results.brief(group.first), "weight": weight, "routes": routes}


def _send(context: Context, options: Json) -> None:
    traffic = parse_traffic(options)
    if context.record.open or traffic.diverted:
        routing.send_traffic(context, traffic)
