"""Going on with an open release by its recorded plan."""

from __future__ import annotations

from .._errors import Refused
from .._input import values
from .._input.plan import Plan, named_step
from .._input.version import Version
from .._input.wishes import parse_wishes
from .._state.record import ABORTING, PROGRESSING, STEPPING, WAITING
from . import checking, configuration, hooks, opening
from .context import Rollout
from .itinerary import ABORT, WAIT, Itinerary, remaining, say_plan


def resume(rollout: Rollout, version: Version | None, plan: Plan) -> Itinerary:
    record, release = rollout.record, rollout.release
    if record.stage == ABORTING:
        if not values.unset(rollout.options.get("approve")):
            opening.require_advancing(record)
        release.save()
        return Itinerary(ABORT)
    if record.canary is None:
        raise Refused(f"Release {record.id} was opened by modules and has no new version. Abort it first.")
    _warn_of_another_plan(rollout, plan)
    _approve(rollout)
    itinerary = remaining(rollout)
    _require_means(rollout)
    configuration.stage(rollout, version)
    if record.stage == STEPPING:
        say_plan(rollout)
    only_a_shut_gate = all(step["at_gate"] and step["stop"] == "approval" for step in itinerary.steps)
    if not (record.phase == WAITING and itinerary.then == WAIT and only_a_shut_gate):
        record.phase, record.reason, record.message = PROGRESSING, "", ""
        record.step = itinerary.steps[0]["number"] if itinerary.steps else record.step
        release.note("resumed", f"release {record.id} goes on")
        release.save()
    return itinerary


def _warn_of_another_plan(rollout: Rollout, plan: Plan) -> None:
    record, options = rollout.record, rollout.options
    differing = opening.conflicts(record, parse_wishes(options))
    for name in ("steps", "checks", "abort_steps", "deadline"):
        if not values.unset(options.get(name)) and getattr(plan, name) != getattr(record, name):
            differing.append(name)
    if differing:
        given = " and ".join(differing)
        rollout.call.warn(f"Release {record.id} goes on by its recorded plan, not with the {given} given now.")


def _approve(rollout: Rollout) -> None:
    record = rollout.record
    number = named_step(rollout.options, "approve", record.steps)
    if number is None or number in record.approved:
        return
    if number != record.gate:
        at = f"at the gate of step {record.steps[record.gate - 1].name}" if record.gate else "not at a gate"
        message = f"Only a gate that has been reached can be approved, and release {record.id} is {at}."
        raise Refused(message, "approval")
    record.approved.append(number)
    rollout.release.note("approved", f"step {record.steps[number - 1].name} approved")


def _require_means(rollout: Rollout) -> None:
    """Providers and hooks are not in the record. A run that lacks one is refused, and the release stays as it is."""
    record = rollout.record
    if record.gate and record.gate not in record.approved:
        return
    hooks.require(rollout, record.stage)
    if record.stage == STEPPING:
        checking.preflight(rollout)
