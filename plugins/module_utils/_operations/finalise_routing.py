"""The finalise_routing module."""

from __future__ import annotations

from .._input import values
from .._model.documents import Json
from .._state.call import Call
from . import ending, pins, results
from .context import Rollout


def run(call: Call) -> Json:
    only_selector = values.boolean(call.options["stable_service_only"], "stable_service_only")
    rollout = Rollout(call)
    rollout.release.check_not_replaced()
    if rollout.record.open:
        (pins.lift if only_selector else ending.finalise_routing)(rollout)
    return {**results.brief(rollout), "routes": results.routes(rollout.record)}
