"""The built-in watch on an open release: pod health and drift."""

from __future__ import annotations

from .._errors import Drift, PodsUnhealthy
from .._model.steps import CANARY
from .._workloads import pods
from . import pins, services
from .context import Rollout


class HealthWatch:
    def __init__(self, rollout: Rollout) -> None:
        self._rollout, self._workload, self._routing = rollout, rollout.workload, rollout.routing
        self._restarts = rollout.record.restarts

    def look(self) -> str | None:
        """What is amiss but may yet mend. Raises on what will not."""
        record, workload = self._rollout.record, self._workload
        pins.repair(self._rollout)
        changed_workload = None if record.rolled else workload.drift()
        if drift := changed_workload or self._routing.drift() or services.drift(self._rollout):
            raise Drift(drift)
        if record.batch is None:
            return None
        problem = workload.unready()
        if problem and record.traffic.reaches_canary and not workload.canary().ready:
            raise PodsUnhealthy(f"The new version gets traffic and has no ready pod: {problem}")
        self._check_restarts()
        return problem

    def _check_restarts(self) -> None:
        """A pod that crashes and recovers is ready most of the time."""
        running = self._workload.pods(CANARY)
        if self._restarts is None:
            self._restarts = {pod["metadata"]["uid"]: count for pod in running if (count := pods.restarts(pod))}
            if self._rollout.release.claimed:  # so that a crash while no playbook runs is seen too
                self._rollout.record.restarts = self._restarts
        crashed = [pod for pod in running if pods.restarts(pod) > self._restarts.get(pod["metadata"]["uid"], 0)]
        if len(crashed) > self._rollout.record.scope.tolerance.of(len(running)):
            raise PodsUnhealthy(f"The new version crashed: {pods.explain(crashed[0])}")
