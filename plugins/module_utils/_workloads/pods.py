"""Reading pods: which are ready, and in their own words why the others are not."""

from __future__ import annotations

from collections.abc import Iterable

from .._cluster.clock import Clock
from .._model.documents import Json, condition, dig

# A container that waits for one of these reasons will not get better without a new version.
_HOPELESS = (
    "CrashLoopBackOff",
    "CreateContainerConfigError",
    "CreateContainerError",
    "ErrImageNeverPull",
    "ImagePullBackOff",
    "InvalidImageName",
    "RunContainerError",
)


def alive(pods: Iterable[Json]) -> list[Json]:
    """Not terminating, and not evicted or finished."""
    return [
        pod
        for pod in pods
        if "deletionTimestamp" not in pod["metadata"] and dig(pod, "status", "phase") not in ("Failed", "Succeeded")
    ]


def uids(members: Iterable[Json]) -> set[str]:
    return {pod["metadata"]["uid"] for pod in members}


def is_ready(pod: Json) -> bool:
    """Kruise shuts a readiness gate for an update in place, and the Ready condition follows only later."""
    status, gates = pod.get("status") or {}, dig(pod, "spec", "readinessGates", default=[])
    shut = any(condition(status, gate["conditionType"]).get("status") == "False" for gate in gates)
    return condition(status, "Ready").get("status") == "True" and not shut


def is_starting(pod: Json, within: float, clock: Clock) -> bool:
    """Made, or updated in place behind a readiness gate, in the last `within` seconds, and it may yet get ready."""
    status, gates = pod.get("status") or {}, dig(pod, "spec", "readinessGates", default=[])
    moved = (condition(status, gate["conditionType"]).get("lastTransitionTime") for gate in gates)
    since = max([pod["metadata"]["creationTimestamp"], *filter(None, moved)])
    return not is_ready(pod) and not is_hopeless(pod) and clock.age(since) < within


def restarts(pod: Json) -> int:
    return sum(container.get("restartCount", 0) for container in _containers(pod))


def explain(pod: Json) -> str:
    """Why a pod is not ready, or why it last restarted."""
    name = f"pod {pod['metadata']['name']}"
    for container in _containers(pod):
        waiting, ended = dig(container, "state", "waiting"), dig(container, "lastState", "terminated")
        if waiting or ended:
            now = waiting and _quote(waiting)
            last = ended and f"last exit code {ended.get('exitCode')} ({ended.get('reason')})"
            return f"{name}, container {container['name']}: {'; '.join(filter(None, (now, last)))}"
    failing = [entry for entry in dig(pod, "status", "conditions", default=[]) if entry["status"] == "False"]
    told = next((entry for entry in failing if entry.get("reason")), None)
    return f"{name}: {_quote(told) if told else dig(pod, 'status', 'phase', default='Pending')}"


def first_complaint(pods: Iterable[Json]) -> str | None:
    return next((explain(pod) for pod in pods if not is_ready(pod)), None)


def is_hopeless(pod: Json) -> bool:
    return any(dig(container, "state", "waiting", "reason") in _HOPELESS for container in _containers(pod))


def _containers(pod: Json) -> list[Json]:
    status = pod.get("status") or {}
    return [*(status.get("initContainerStatuses") or []), *(status.get("containerStatuses") or [])]


def _quote(state: Json) -> str:
    return ": ".join(filter(None, (state.get("reason"), state.get("message"))))
