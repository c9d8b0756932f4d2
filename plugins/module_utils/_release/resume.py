"""Going on with an open release by its recorded plan."""

from __future__ import annotations

from .._errors import Refused
from .._input.steps import step_number
from .._input.version import Version
from .._state import events
from .._state.record import ABORTING, PROMOTING, STEPPING, WAITING
from . import analysis, configuration, rules, start
from .context import Context
from .steps import ABORT, AT_APPROVAL, WAIT, Remaining, remaining_steps, report_plan

# Hooks are files on the controller, so each run names them again. The record knows which a release relies on.
_HOOKS_NEEDED_IN = {STEPPING: ("pre_traffic", "post_step", "apply"), PROMOTING: ("apply",)}


def resume(context: Context, version: Version | None) -> Remaining:
    record = context.record
    if record.stage == ABORTING:
        if context.request.run.approve:
            rules.require_advancing(record)
        context.lease.save()
        return Remaining(ABORT)
    if record.canary is None:
        raise Refused(f"Release {record.id} was opened by modules and has no new version. Abort it first.")
    _warn_of_another_plan(context)
    _approve(context)
    remaining = remaining_steps(context)
    _require_means(context)
    configuration.stage(context, version)
    if record.stage == STEPPING:
        report_plan(context)
    only_a_shut_gate = all(step.at_gate and step.stop == AT_APPROVAL for step in remaining.steps)
    if not (record.phase == WAITING and remaining.then == WAIT and only_a_shut_gate):
        record.step = remaining.steps[0].number if remaining.steps else record.step
        context.transition(events.Resumed(record.id))
        context.lease.save()
    return remaining


def remember_hooks(context: Context) -> None:
    context.record.hooks = [name for name in _HOOKS_NEEDED_IN[STEPPING] if name in context.request.run.hooks]


def require_hooks(context: Context, stage: str) -> None:
    """Without them a run would skip a smoke test, or write a workload that only its owner may write."""
    needed = [name for name in context.record.hooks if name in _HOOKS_NEEDED_IN.get(stage, ())]
    if missing := [name for name in needed if name not in context.request.run.hooks]:
        raise Refused(
            f"Release {context.record.id} began with rollout_hooks for {' and '.join(missing)}. "
            "Give them on every run. Nothing was changed."
        )


def _warn_of_another_plan(context: Context) -> None:
    record, plan = context.record, context.request.plan
    differing = start.conflicts(record, context.request.scope)
    differing += [name for name in plan.given if getattr(plan, name) != getattr(record, name)]
    if differing:
        given = " and ".join(differing)
        context.invocation.warn(f"Release {record.id} goes on by its recorded plan, not with the {given} given now.")


def _approve(context: Context) -> None:
    record = context.record
    number = step_number(context.request.run.approve, "approve", record.steps)
    if number is None or number in record.approved:
        return
    if number != record.gate:
        at = f"at the gate of step {record.steps[record.gate - 1].name}" if record.gate else "not at a gate"
        message = f"Only a gate that has been reached can be approved, and release {record.id} is {at}."
        raise Refused(message, "approval")
    context.transition(events.Approved(number, record.steps[number - 1].name))


def _require_means(context: Context) -> None:
    """Providers and hooks are not in the record. A run that lacks one is refused, and the release stays as it is."""
    record = context.record
    if record.gate and record.gate not in record.approved:
        return
    require_hooks(context, record.stage)
    if record.stage == STEPPING:
        analysis.preflight(context)
