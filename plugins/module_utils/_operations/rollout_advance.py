"""The rollout_advance module: the transitions that only the roles make."""

from __future__ import annotations

from .._errors import ClaimLost
from .._input import values
from .._model.documents import Json
from .._state.call import Call
from .._state.record import ABORTING, HANDING_BACK, STEPPING, WAITING
from .._state.release import NotYet
from . import ending, itinerary, opening, results
from .batch_partition import begin_promotion, prepare_promotion
from .context import Rollout


def run(call: Call) -> Json:
    event = values.choice(call.options["event"], "event", _EVENTS)
    rollout = Rollout(call)
    rollout.release.check_not_replaced()
    return {**_EVENTS[event](rollout), **results.brief(rollout)}


def _passed(rollout: Rollout) -> Json:
    record, step = rollout.record, rollout.options["step"]
    opening.require_advancing(record)
    number, name = int(step["number"]), step["name"]
    if step["stop"] == "approval":
        # This run may have only looked in, while another approved the step and went on.
        if record.gate != number and number not in record.approved and record.stage == STEPPING:
            record.gate = number
            _wait(rollout, "approval", f"Step {name} awaits approval.")
        return {}
    record.passed, record.gate = number, 0
    rollout.release.note("step_passed", f"step {name} passed")
    if step["stop"]:
        _wait(rollout, "until_step", f"Stopped after step {name}, as asked.")
    else:
        record.step = min(number + 1, len(record.steps))
    return {}


def _wait(rollout: Rollout, reason: str, message: str) -> None:
    rollout.record.phase, rollout.record.reason, rollout.record.message = WAITING, reason, message
    rollout.release.note(WAITING, message)


def _promote(rollout: Rollout) -> Json:
    record = rollout.record
    if record.stage == HANDING_BACK:
        return {"steps": []}
    opening.require_advancing(record)
    begin_promotion(rollout, "every step has passed; promoting")
    with ending.aborting_on_failure(rollout):
        return {"steps": itinerary.options_of(rollout, rollout.workload.promotion())}


def _apply(rollout: Rollout) -> Json:
    """Take the promotion as far as the write that the apply hook makes, and say whether that is still to come."""
    record, call = rollout.record, rollout.call
    while record.stage != HANDING_BACK:
        opening.require_advancing(record)
        with ending.aborting_on_failure(rollout):
            prepare_promotion(rollout)
            call.wait = False
            try:
                rollout.workload.promote(rollout.routing, write=False)
                break
            except NotYet:
                if record.rolled:
                    return {"due": True}
            finally:
                call.wait = True
    return {"due": False}


def _failed(rollout: Rollout) -> Json:
    """A failure that no module judged, such as a hook's or a refusal, also stops the release."""
    error = rollout.options["error"]
    if error.get("reason") == ClaimLost.reason:
        raise ClaimLost(str(error.get("msg")))
    if rollout.record.open:
        ending.record_abort(rollout, error.get("reason") or "task_failed", str(error.get("msg") or "A task failed."))
    aborting = rollout.record.stage == ABORTING
    if aborting:
        rollout.routing.retreat()
    return {"aborting": aborting}


def _keep(rollout: Rollout) -> Json:
    ending.keep(rollout)
    return {}


_EVENTS = {"passed": _passed, "promote": _promote, "apply": _apply, "failed": _failed, "keep": _keep}
