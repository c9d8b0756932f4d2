"""Reading pods: which are ready, and in their own words why the others are not."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable

from .._cluster.clock import Clock, epoch_seconds
from .._model.documents import Json, condition, dig

_CRASH_LOOP = "CrashLoopBackOff"
# A container that waits for one of these reasons has tried to start, and failed.
_FAILED_TO_START = (
    "CreateContainerConfigError",
    "CreateContainerError",
    "ErrImageNeverPull",
    "ImagePullBackOff",
    "InvalidImageName",
    "RunContainerError",
)
# The kubelet's words for each of a pod's storage limits. For a node's own shortage it speaks of requests.
_OWN_LIMIT = re.compile(r"exceed(s|ed) .*\blimit")
_UPDATE_STATE = "apps.kruise.io/inplace-update-state"
_UPDATE_DELAYED = "apps.kruise.io/inplace-update-grace"


def alive(pods: Iterable[Json]) -> list[Json]:
    """Not terminating, and not evicted or finished."""
    return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"] and not _has_ended(pod)]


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
    return not is_ready(pod) and not is_down(pod) and clock.age(since) < within


# Failures. Kruise updates a pod in place by restarting its containers, so a status may tell of the version before.


def updated_at(pod: Json) -> str:
    """When Kruise last updated the pod in place. Empty if it never has."""
    try:
        state = json.loads(dig(pod, "metadata", "annotations", _UPDATE_STATE, default="{}"))
        batches = [batch["timestamp"] for batch in state.get("containerBatchesRecord") or []]
        return str(max([state.get("updateTimestamp") or "", *batches]))
    except (ValueError, AttributeError, KeyError, TypeError):  # anyone may write an annotation
        return ""


def restarts(pod: Json) -> int:
    return sum(container.get("restartCount", 0) for container in _containers(pod))


def exits(pod: Json) -> int:
    """Its restarts, and those that are due."""
    return restarts(pod) + sum(_has_exited(pod, container) for container in _containers(pod))


def last_crash(pod: Json) -> Json:
    """How the latest of its containers to crash at this version ended. Empty if none has."""
    ended = (_crash_of(pod, container) for container in _containers(pod))
    return max(filter(None, ended), key=lambda crash: crash.get("finishedAt") or "", default={})


def crashes(members: list[Json]) -> dict[tuple[str, str], int]:
    """By pod and container, the restarts of those that have crashed at this version."""
    return {
        (pod["metadata"]["name"], container["name"]): container["restartCount"]
        for pod in members
        for container in _containers(pod)
        if container.get("restartCount") and _crash_of(pod, container)
    }


def cannot_start(pod: Json) -> bool:
    return any(dig(container, "state", "waiting", "reason") in _FAILED_TO_START for container in _containers(pod))


def is_down(pod: Json) -> bool:
    """Whether a container cannot start, or has crashed and is not running again."""
    exited = (container for container in _containers(pod) if _has_exited(pod, container))
    return any(_crash_of(pod, container) or not updated_at(pod) for container in exited) or cannot_start(pod)


def tried_since(pod: Json) -> str:
    """When a pod that has never been ready began to fail, as closely as its status tells."""
    only_crash = last_crash(pod).get("finishedAt") if exits(pod) == 1 else None
    return max(_admitted_at(pod), updated_at(pod), only_crash or "")


def was_ready_before_crash(pod: Json) -> bool:
    """What the status alone tells, for a pod that nobody was watching."""
    crash, changed = last_crash(pod), condition(pod.get("status") or {}, "Ready").get("lastTransitionTime")
    if not (changed and crash.get("startedAt") and crash.get("finishedAt")):
        return False
    if not is_ready(pod):  # the condition of a pod that was never ready is as old as the pod
        return bool(changed > (crash["startedAt"] if updated_at(pod) else _admitted_at(pod)))
    # It is ready again. The container that crashed had time to get ready if it ran for longer than its successor took.
    restarted = max(dig(container, "state", "running", "startedAt", default="") for container in _containers(pod))
    needed = _seconds_between(restarted or changed, changed) + 1  # times are cut to whole seconds
    return _seconds_between(crash["startedAt"], crash["finishedAt"]) > needed


def is_disrupted(pod: Json) -> bool:
    """A drain, a preemption and a node's shortage or shutdown mark their victims."""
    return condition(pod.get("status") or {}, "DisruptionTarget").get("status") == "True"


def passed_own_limit(pod: Json) -> bool:
    """Whether the kubelet has evicted it for that."""
    status = pod.get("status") or {}
    if not _has_ended(pod) or is_disrupted(pod):
        return False
    if status.get("reason"):
        return tells_of_own_limit(status)
    return "deletionTimestamp" not in pod["metadata"]  # the reason is lost if its containers exit with 0


def tells_of_own_limit(report: Json) -> bool:
    """For a pod's status, or an Event about it."""
    return report.get("reason") == "Evicted" and bool(_OWN_LIMIT.search(report.get("message") or ""))


# Words.


def explain(pod: Json) -> str:
    """Why a pod is not ready, or why it last restarted."""
    name, status = f"pod {pod['metadata']['name']}", pod.get("status") or {}
    if status.get("reason"):
        return f"{name}: {quote(status)}"
    for container in sorted(_containers(pod), key=lambda container: bool(container.get("ready"))):
        if complaint := _complaint(pod, container):
            return f"{name}, container {container['name']}: {complaint}"
    failing = [entry for entry in status.get("conditions") or [] if entry["status"] == "False"]
    told = next((entry for entry in failing if entry.get("reason")), None)
    return f"{name}: {quote(told) if told else status.get('phase', 'Pending')}"


def first_complaint(pods: Iterable[Json]) -> str | None:
    return next((explain(pod) for pod in pods if not is_ready(pod)), None)


def quote(report: Json) -> str:
    return ": ".join(filter(None, (report.get("reason"), (report.get("message") or "").strip())))


def _complaint(pod: Json, container: Json) -> str:
    waiting, crash = dig(container, "state", "waiting", default={}), _crash_of(pod, container)
    if not crash:
        return "" if waiting.get("reason") == _CRASH_LOOP else quote(waiting)
    # Any other message is the application's own output, which may hold anything.
    cause = quote(crash) if crash.get("reason") == "StartError" else crash.get("reason")
    ending = f"exit code {crash.get('exitCode')} ({cause})"
    if dig(container, "state", "terminated"):
        return f"terminated with {ending}"
    return "; ".join(filter(None, (quote(waiting), f"last {ending}")))


def _crash_of(pod: Json, container: Json) -> Json:
    """The container's latest exit, unless that was its job or it ran the version before."""
    ended: Json = dig(container, "state", "terminated") or dig(container, "lastState", "terminated", default={})
    if not ended or _is_done(pod, container, ended) or dig(pod, "metadata", "annotations", _UPDATE_DELAYED):
        return {}
    updated = updated_at(pod)
    return {} if updated and (ended.get("startedAt") or ended.get("finishedAt") or "") <= updated else ended


def _has_exited(pod: Json, container: Json) -> bool:
    """For most of its back-off a container is `terminated`, and only at times in CrashLoopBackOff."""
    ended = dig(container, "state", "terminated")
    return not _is_done(pod, container, ended) if ended else dig(container, "state", "waiting", "reason") == _CRASH_LOOP


def _is_done(pod: Json, container: Json, ended: Json) -> bool:
    """Whether it was meant to exit, as an init container or a Job's is, and did so with 0."""
    spec = pod.get("spec") or {}
    init = next((entry for entry in spec.get("initContainers") or [] if entry["name"] == container["name"]), None)
    policy = init.get("restartPolicy") if init else spec.get("restartPolicy", "Always")
    return ended.get("exitCode") == 0 and policy != "Always"


def _has_ended(pod: Json) -> bool:
    return dig(pod, "status", "phase") in ("Failed", "Succeeded")


def _admitted_at(pod: Json) -> str:
    return str(dig(pod, "status", "startTime") or pod["metadata"]["creationTimestamp"])


def _seconds_between(earlier: str, later: str) -> float:
    return epoch_seconds(later) - epoch_seconds(earlier)


def _containers(pod: Json) -> list[Json]:
    status = pod.get("status") or {}
    return [*(status.get("initContainerStatuses") or []), *(status.get("containerStatuses") or [])]
