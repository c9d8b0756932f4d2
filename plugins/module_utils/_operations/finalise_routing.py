"""The finalise_routing module."""

from __future__ import annotations

from .._model.documents import Json
from .._state.call import Call
from . import ending, results
from .context import Rollout


def run(call: Call) -> Json:
    rollout = Rollout(call)
    rollout.release.check_not_replaced()
    if rollout.record.open:
        ending.finalise_routing(rollout)
    return {**results.brief(rollout), "routes": results.routes(rollout.record)}
