"""The traffic_weight module."""

from __future__ import annotations

from .._errors import InvalidInput
from .._input import values
from .._input.steps import parse_traffic
from .._model.documents import Json
from .._release import results, routing, summary
from .._state.invocation import Invocation
from .drivers import open_context


def run(invocation: Invocation, options: Json) -> Json:
    if all(values.unset(options.get(key)) for key in ("weight", "match", "mirror", "destinations")):
        raise InvalidInput("Give a weight, a match, a mirror or destinations. `weight: 0` takes all traffic off.")
    traffic = parse_traffic(options)
    context = open_context(invocation)
    if context.record.open or traffic.diverted:
        routing.send_traffic(context, traffic)
    weight = {"requested": traffic.weight, "effective": context.traffic.weight() if context.record.open else 0}
    return {**results.brief(context), "weight": weight, "routes": summary.routes(context.record)}
