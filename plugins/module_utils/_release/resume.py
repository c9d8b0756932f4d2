"""Going on with an open release by its recorded plan."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from .._checks.registry import parse_checks
from .._errors import Held, InvalidInput, Refused, ReleaseFailed
from .._input.request import RECORDED, VARIABLES, Plan
from .._input.steps import step_number
from .._input.version import Version
from .._model.steps import Pause
from .._state import events
from .._state.record import ABORTING, PROMOTING, STEPPING, WAITING, Record
from . import analysis, configuration, dependents, holds, preflight, providers, rediscovery, rules, start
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
    _require_same_plan(context)
    if holds.paused(context):
        if context.request.run.approve:
            context.invocation.warn("The release is paused, so the approval is not taken. Give it to resume.")
        return Remaining(WAIT)
    rules.accept_ignored(context)
    _approve(context)
    remaining = remaining_steps(context)
    only_a_shut_gate = all(step.at_gate and step.stop == AT_APPROVAL for step in remaining.steps)
    at_rest = record.phase == WAITING and record.reason not in Held.REASONS
    goes_on = not (at_rest and remaining.then == WAIT and only_a_shut_gate)
    if goes_on:  # a run that only looks in must not take the release over
        start.remember_settings(context)
        holds.take_schedule(context)
        if hold_outside_schedule(context):
            return Remaining(WAIT)
    _require_means(context)
    try:
        rediscovery.require_same_scope(context)
    except ReleaseFailed:
        return Remaining(ABORT)
    if goes_on and record.stage == STEPPING:
        preflight.judge(context, dependents.plan_again(context), record.scope.ignore)
    context.once_agreed(partial(configuration.stage, context, version))
    if record.stage == STEPPING:
        report_plan(context)
    if goes_on:
        record.step = remaining.steps[0].number if remaining.steps else record.step
        context.transition(events.Resumed(record.id))
        context.once_agreed(context.lease.save)
    return remaining


def hold_outside_schedule(context: Context) -> bool:
    objection = holds.outside_schedule(context)
    if objection and (context.record.reason, context.record.message) != (Held.WINDOW, objection):
        context.transition(events.Held(Held.WINDOW, objection))
    return bool(objection)


def remember_hooks(context: Context) -> None:
    context.record.hooks = [name for name in _HOOKS_NEEDED_IN[STEPPING] if name in context.request.run.hooks]


def require_hooks(context: Context, stage: str = STEPPING) -> None:
    """Without them a run would skip a smoke test, or write a workload that only its owner may write."""
    needed = [name for name in context.record.hooks if name in _HOOKS_NEEDED_IN.get(stage, ())]
    if missing := [name for name in needed if name not in context.request.run.hooks]:
        raise Refused(
            f"Release {context.record.id} began with rollout_hooks for {' and '.join(missing)}. "
            "Give them on every run. Nothing was changed."
        )


def lacking(context: Context) -> list[str]:
    """The variables that the open release needs and this run does not have, so that its next command cannot."""
    record, names = context.record, []
    if not set(record.hooks) <= set(context.request.run.hooks):
        names.append("rollout_hooks")
    try:
        for entries in filter(None, (record.checks, *(step.checks for step in record.steps[record.passed :]))):
            parse_checks(entries, providers.for_checks(context))
    except InvalidInput:
        names.append("rollout_providers")
    return names


def _require_same_plan(context: Context) -> None:
    """Once the steps are through, the plan no longer decides anything, and must not hold up the ending."""
    record, plan = context.record, context.request.plan
    differing = start.conflicts(record, context.request.scope)
    differing += [name for name in plan.given if not _is_recorded(record, plan, name)]
    differing = [name for name in differing if context.request.sources.get(name, VARIABLES) in (VARIABLES, RECORDED)]
    if not differing:
        return
    names = " and ".join(f"rollout_{name}" for name in differing)
    if record.stage == STEPPING:
        raise Refused(
            f"Release {record.id} began with another {names}, and goes on only by its recorded plan. Leave that out "
            "to go on, or run progressive.delivery.abort and release again. Nothing was changed.",
            "other_plan",
        )
    context.invocation.warn(f"Release {record.id} is past its steps, so the {names} given now has no effect.")


def _is_recorded(record: Record, plan: Plan, name: str) -> bool:
    if name == "pause" and plan.pause and record.pause is None:
        if not record.steps:  # modules opened it
            return plan.pause == Pause()
        # Version 0.1.0 kept only each step's pause, and every step may have named its own.
        return not plan.pause.gate or any(step.gate for step in record.steps)
    if name == "steps" and "pause" not in plan.given and len(plan.steps) == len(record.steps):
        return all(
            recorded == (given if own else replace(given, pause=recorded.pause, gate=recorded.gate))
            for given, recorded, own in zip(plan.steps, record.steps, plan.own_pauses, strict=True)
        )
    return bool(getattr(plan, name) == getattr(record, name))


def _approve(context: Context) -> None:
    record = context.record
    number = step_number(context.request.run.approve, "approve", record.steps)
    waives = number == record.inconclusive and not record.waived
    if number is None or (number in record.approved and not waives):
        return
    if number != record.gate and not waives:
        at = f"at the gate of step {record.steps[record.gate - 1].name}" if record.gate else "not at a gate"
        message = f"Only a gate that has been reached can be approved, and release {record.id} is {at}."
        raise Refused(message, "approval")
    context.transition(events.Approved(number, record.steps[number - 1].name))


def _require_means(context: Context) -> None:
    """Hooks and providers with a url are not recorded. A run that lacks one is refused, and changes nothing."""
    record = context.record
    if record.gate and record.gate not in record.approved:
        return
    require_hooks(context, record.stage)
    if record.stage == STEPPING:
        analysis.preflight(context)
    elif record.soak and record.scope.replicas:
        analysis.require_soak_checks(context)
