"""Wait for a condition instead of sleeping for a guess."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TypeVar

from tests.support.api import Api

POLL_SECONDS = 0.1
Value = TypeVar("Value")


def wait_for(predicate: Callable[[], Value], timeout: float = 60, what: str = "the condition") -> Value:
    """Return the predicate's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := predicate()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}; the last value was {value!r}")
        time.sleep(POLL_SECONDS)
    return value


def wait_rolled_out(api: Api, ns: str, name: str, kind: str = "Deployment", timeout: float = 60) -> dict:
    """Wait until the workload has just the pods it wants, all updated and ready, and return it."""

    def rolled_out() -> dict | None:
        workload = api.get(kind, ns, name)
        return workload if workload and _is_rolled_out(workload) else None

    return wait_for(rolled_out, timeout, f"{kind} {ns}/{name} to roll out")


def _is_rolled_out(workload: dict) -> bool:
    status = workload.get("status", {})
    if status.get("observedGeneration") != workload["metadata"]["generation"]:
        return False
    if workload["kind"] == "DaemonSet":
        wanted = status["desiredNumberScheduled"]
        counts = ("currentNumberScheduled", "updatedNumberScheduled", "numberAvailable")
    else:
        wanted = workload["spec"]["replicas"]
        counts = ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas")
    return all(status.get(count, 0) == wanted for count in counts)
