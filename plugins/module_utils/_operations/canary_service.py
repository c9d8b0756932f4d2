"""The canary_service module."""

from __future__ import annotations

from .._input import values
from .._model.documents import Json
from .._state.call import Call
from . import ending, opening, pins, results, services
from .context import Rollout


def run(call: Call) -> Json:
    state = values.choice(call.options["state"], "state", ("present", "pinned", "absent"))
    rollout = Rollout(call)
    if state == "absent":
        _absent(rollout)
    elif opening.join(rollout):
        opening.require_advancing(rollout.record)
        with ending.aborting_on_failure(rollout):
            pins.ensure(rollout)
            if state == "present":
                services.ensure(rollout)
    return {**results.brief(rollout), "services": results.services(rollout.record)}


def _absent(rollout: Rollout) -> None:
    if rollout.record.open:
        rollout.release.check_not_replaced()
        services.remove(rollout)
        pins.lift(rollout)
        ending.close_if_clean(rollout)
