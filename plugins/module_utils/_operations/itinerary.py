"""A record's plan as the roles need it: the steps that remain, as module options, and as lines for the user."""

from __future__ import annotations

from .._input.values import spelt_duration
from .._model import capacity
from .._model.codec import encode
from .._model.documents import Json
from .._model.steps import Step
from .._model.templates import images
from .context import Rollout


def options_of(step: Step, replicas: int) -> Json:
    return {**encode(step.traffic_for(replicas)), **encode(step.batch), "pods": str(step.batch.pods), "name": step.name}


def remaining_steps(rollout: Rollout, until: int | None) -> tuple[list[Json], bool]:
    """The steps for this run, and whether it then stops to wait."""
    record, replicas = rollout.record, rollout.workload.replicas()
    steps: list[Json] = []
    if not record.scope.replicas:
        return steps, False
    for number, step in list(enumerate(record.steps, 1))[record.passed : until]:
        awaits_approval = step.gate and number not in record.approved
        stop = "approval" if awaits_approval else "until_step" if number == until else ""
        # A run that only finds the gate still shut decides nothing, so it needs no provider.
        checks = [] if awaits_approval and record.gate == number else [*record.checks, *step.checks]
        steps.append(
            {
                **options_of(step, replicas),
                **{"number": number, "pause": step.pause, "checks": checks},
                **{"stop": stop, "at_gate": record.gate == number},
            }
        )
        if stop:
            return steps, True
    return steps, until is not None


def plan_lines(rollout: Rollout) -> list[str]:
    record, workload = rollout.record, rollout.workload
    scope = record.scope
    routes = ", ".join(str(route.ref) for route in scope.routes) or "pod counts (no route)"
    version = ", ".join(images(record.canary or {}).values())
    lines = [f"plan for {rollout.ref}: {version} by {scope.strategy}, through {routes}"]
    for number, step in enumerate(record.steps if scope.replicas else (), 1):
        traffic = step.traffic_for(scope.replicas)
        canary, stable = workload.preview(step.batch, traffic)
        carried = str(traffic) if scope.routes else f"{capacity.share(canary, stable)}% of the traffic"
        pause = "wait for approval" if step.gate else f"pause {spelt_duration(step.pause)}"
        name = f" ({step.name})" * (step.name != str(number))
        pods = f"{canary} new{f', {canary} baseline' * step.batch.baseline} and {stable} stable pods"
        lines.append(f"  step {number}{name}: {pods}, {carried}, {pause}{' [passed]' * (number <= record.passed)}")
    return [*lines, "  then promote, hand the traffic back and clean up"]
