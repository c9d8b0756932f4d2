"""A record's plan as the roles need it: the steps that remain, as module options, and as lines for the user."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._errors import Refused
from .._input.plan import named_step, on_failure
from .._input.values import spelt_duration
from .._model import capacity
from .._model.codec import encode
from .._model.documents import Json
from .._model.steps import Step
from .._model.templates import images
from .._state.record import HANDING_BACK, STEPPING, Record
from . import hooks
from .context import Rollout

NOTHING, WAIT, PROMOTE, ABORT = "nothing", "wait", "promote", "abort"


@dataclass(frozen=True)
class Itinerary:
    then: str  # what the role does once the steps are through
    steps: list[Json] = field(default_factory=list)


def options_of(rollout: Rollout, steps: list[Step]) -> list[Json]:
    """traffic_weight waits for the pods before it raises a weight, so the tasks ahead of it run while they start."""
    replicas, weight = rollout.workload.replicas(), rollout.record.traffic.weight
    hook_needs_pods = "pre_traffic" in hooks.given(rollout)
    options = []
    for step in steps:
        traffic = step.traffic_for(replicas)
        batch = {**encode(step.batch), "pods": str(step.batch.pods)}
        await_pods = hook_needs_pods or traffic.weight <= weight
        options.append({**encode(traffic), **batch, "name": step.name, "await_pods": await_pods})
        weight = max(weight, traffic.weight)  # a step at its gate does not set its weight again
    return options


def remaining(rollout: Rollout) -> Itinerary:
    """The steps for this run: up to the first shut gate or `until_step`, else all that are left."""
    record = rollout.record
    if on_failure(rollout.options) == "keep" and not record.scope.routes and record.stage != HANDING_BACK:
        message = "With no route, kept pods would go on getting traffic. Use `rollout_on_failure: abort`."
        raise Refused(message, "preflight")
    until = named_step(rollout.options, "until_step", record.steps)
    if record.stage != STEPPING or not record.scope.replicas:
        return Itinerary(PROMOTE)
    steps = []
    for number, options in enumerate(options_of(rollout, record.steps[record.passed : until]), record.passed + 1):
        steps.append({**options, **_task_variables(record, number, until)})
        if steps[-1]["stop"]:
            return Itinerary(WAIT, steps)
    return Itinerary(WAIT if until else PROMOTE, steps)


def say_plan(rollout: Rollout) -> None:
    record, say = rollout.record, rollout.call.say
    scope = record.scope
    routes = ", ".join(str(route.ref) for route in scope.routes) or "pod counts (no route)"
    version = ", ".join(images(record.canary or {}).values())
    say(f"plan for {rollout.ref}: {version} by {scope.strategy}, through {routes}")
    for number, step in enumerate(record.steps if scope.replicas else (), 1):
        name = "" if step.name == str(number) else f" ({step.name})"
        passed = " [passed]" if number <= record.passed else ""
        say(f"  step {number}{name}: {_describe(rollout, step)}{passed}")
    say("  then promote, hand the traffic back and clean up")


def _task_variables(record: Record, number: int, until: int | None) -> Json:
    step = record.steps[number - 1]
    shut, at_gate = step.gate and number not in record.approved, record.gate == number
    stops = "until_step" if number == until else ""
    return {
        "number": number,
        "pause": step.pause,
        # A run that only finds the gate still shut decides nothing, so it needs no provider.
        "checks": [] if shut and at_gate else [*record.checks, *step.checks],
        "stop": "approval" if shut else stops,
        "at_gate": at_gate,
        "tasks_from": "experiment" if step.batch.baseline else "gate" if at_gate else "main",
    }


def _describe(rollout: Rollout, step: Step) -> str:
    scope = rollout.record.scope
    traffic = step.traffic_for(scope.replicas)
    canary, stable = rollout.workload.preview(step.batch, traffic)
    baseline = f", {canary} baseline" if step.batch.baseline else ""
    carried = str(traffic) if scope.routes else f"{capacity.share(canary, stable)}% of the traffic"
    pause = "wait for approval" if step.gate else f"pause {spelt_duration(step.pause)}"
    return f"{canary} new{baseline} and {stable} stable pods, {carried}, {pause}"
