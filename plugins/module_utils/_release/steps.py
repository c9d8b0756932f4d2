"""A record's plan as a run needs it: the steps that remain, and noting each as it passes."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from .._checks.load import load_entry
from .._errors import Refused
from .._input.request import KEEP
from .._input.steps import step_number
from .._input.values import spelt_duration
from .._model import capacity
from .._model.documents import Json
from .._model.scope import LABEL, SURGE
from .._model.steps import Batch, Step, Traffic
from .._state import events
from .._state.record import FINALISING, STEPPING, WAITING, Record
from . import dependents, holds, pods, progress, rules
from .context import Context
from .discovery import pods_sharing_traffic
from .rules import guarded

# What follows a run's steps.
NOTHING, WAIT, PROMOTE, ABORT = "nothing", "wait", "promote", "abort"
SOAK = "soak"  # an earlier run has promoted the release
PREPARE = "prepare"  # nothing has been written, and the run begins again after the pre_release hook
# Why a run stops at a step.
AT_APPROVAL, AT_UNTIL_STEP = "approval", "until_step"
_GATES_PAUSE = 60.0  # where rollout_pause is itself `approve`


@dataclass(frozen=True)
class PlannedStep:
    name: str
    batch: Batch
    traffic: Traffic
    await_pods: bool  # else the tasks between the pods and the traffic run while the pods start
    number: int = 0  # none for the steps of a promotion
    pause: float = 0
    checks: list[Json] = field(default_factory=list)
    stop: str = ""
    at_gate: bool = False  # an earlier run brought the pods and the traffic here
    only_grows: bool = False  # it takes no pod away and runs no hook, so fewer tasks will do
    first: bool = False  # of its run, which has yet to make sure of the Services


@dataclass(frozen=True)
class Remaining:
    then: str
    steps: list[PlannedStep] = field(default_factory=list)


def remaining_steps(context: Context) -> Remaining:
    """The steps for this run: up to the first shut gate or `until_step`, else all that are left."""
    record, run = context.record, context.request.run
    if run.on_failure == KEEP and not record.scope.routes and record.stage != FINALISING:
        message = "With no route, kept pods would go on getting traffic. Use `rollout_on_failure: abort`."
        raise Refused(message, "preflight")
    until = step_number(run.until_step, "until_step", record.steps)
    if record.stage != STEPPING or not record.scope.replicas:
        return Remaining(PROMOTE)
    steps = []
    for number, step in enumerate(_planned(context, record.steps[record.passed : until]), record.passed + 1):
        steps.append(_numbered(record, step, number, until))
        if steps[-1].stop:
            return Remaining(WAIT, steps)
    return Remaining(WAIT if until else PROMOTE, steps)


@guarded
def record_step(context: Context, number: int, name: str, stop: str) -> None:
    record = context.record
    rules.require_advancing(record)
    if stop == AT_APPROVAL:
        # This run may have only looked in, while another approved the step and went on.
        news = record.gate != number or (context.lease.held and record.phase != WAITING)
        if news and number not in record.approved and record.stage == STEPPING:
            progress.report_step(context, "awaits approval")
            context.transition(events.GateReached(number, name))
        return
    progress.report_step(context, "passed")
    context.transition(events.StepPassed(number, name))
    if stop:
        context.transition(events.Stopped(name))
    else:
        record.step = min(number + 1, len(record.steps))


@guarded
def plan_promotion(context: Context, event: events.Promoting) -> list[PlannedStep]:
    """Record the promotion, and return the states to pass through before the workload is rolled."""
    if context.record.stage == FINALISING:
        return []
    rules.require_advancing(context.record)
    holds.require_free(context)
    pods.begin_promotion(context, event)
    return _planned(context, context.workload.promotion())


def report_plan(context: Context) -> None:
    record, scope, report = context.record, context.record.scope, context.invocation.report
    progress.report_heading(context)
    others = 0 if scope.routes else pods_sharing_traffic(context)
    for number, step in enumerate(record.steps if scope.replicas else (), 1):
        traffic = step.traffic_for(scope.replicas)
        canary, stable = context.workload.preview(step.batch, traffic)
        report(
            events.StepPlanned(
                number=number,
                step=step.name,
                canary=canary,
                baseline=canary if step.batch.baseline else None,
                stable=stable,
                traffic=traffic if scope.routes else capacity.share(canary, stable + others),
                pause=None if step.gate else step.pause,
                passed=number <= record.passed,
            )
        )
    report(events.PromotionPlanned())
    if record.soak and scope.replicas:
        report(events.Notice(f"  then soak for {spelt_duration(record.soak)}, and roll back if a check fails"))
    dependents.report_plan(context)


def _planned(context: Context, steps: list[Step]) -> list[PlannedStep]:
    """traffic_weight waits for the pods itself before it raises a weight."""
    replicas, weight = context.workload.replicas(), context.record.traffic.weight
    record, hooks = context.record, context.request.run.hooks
    plain = (
        record.scope.strategy == SURGE
        and record.scope.isolation == LABEL
        and not {"pre_traffic", "post_step"} & {*hooks}
    )
    plain = plain and (record.stage == STEPPING or not context.services.due())
    pods, planned = record.pods, list[PlannedStep]()
    for step in steps:
        traffic = step.traffic_for(replicas)
        plain = plain and not step.batch.baseline and step.batch.pods.of(replicas) >= max(pods, 1)
        await_pods = "pre_traffic" in hooks or traffic.weight <= weight
        first = not planned and record.stage == STEPPING
        planned.append(PlannedStep(step.name, step.batch, traffic, await_pods, only_grows=plain, first=first))
        pods = step.batch.pods.of(replicas)
        weight = max(weight, traffic.weight)  # a step at its gate does not set its weight again
    return planned


def checks_of(record: Record, step: Step) -> list[Json]:
    loaded = record.load is not None and step.batch.pods.value
    return [*record.checks, *step.checks, *([load_entry(record.load)] if loaded else [])]


def _pause_of(record: Record, step: Step, number: int) -> float:
    """A gate has no pause of its own, but its checks need one before they can say anything."""
    if number in (record.gate, record.waived):  # it has had its pause
        return 0
    if step.gate and record.pause and checks_of(record, step):
        return _GATES_PAUSE if record.pause.gate else record.pause.seconds
    return step.pause


def _numbered(record: Record, planned: PlannedStep, number: int, until: int | None) -> PlannedStep:
    step = record.steps[number - 1]
    shut, at_gate = step.gate and number not in record.approved, record.gate == number
    return replace(
        planned,
        number=number,
        pause=_pause_of(record, step, number),
        # A run that only finds the gate still shut decides nothing, so it needs no provider.
        checks=[] if shut and at_gate else checks_of(record, step),
        stop=AT_APPROVAL if shut else AT_UNTIL_STEP if number == until else "",
        at_gate=at_gate,
        only_grows=planned.only_grows and not record.gate,
    )
