"""The canary_service module."""

from __future__ import annotations

from .._input import values
from .._model.documents import Json
from .._state.call import Call
from . import ending, opening, results, services
from .context import Rollout


def run(call: Call) -> Json:
    state = values.choice(call.options["state"], "state", ("present", "absent"))
    rollout = Rollout(call)
    if state == "present" and opening.join(rollout):
        opening.require_advancing(rollout.record)
        with ending.aborting_on_failure(rollout):
            services.ensure(rollout)
    elif state == "absent" and rollout.record.open:
        rollout.release.check_not_replaced()
        services.remove(rollout)
        ending.close_if_clean(rollout)
    return {**results.brief(rollout), "services": results.services(rollout.record)}
