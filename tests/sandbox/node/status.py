"""Build a pod's status as a kubelet words it."""

from __future__ import annotations

import time

LONGEST_BACK_OFF_SECONDS = 10
EVICTED = {
    "reason": "Evicted",
    "message": "Pod ephemeral local storage usage exceeds the total limit of containers 1Mi. ",
}


def timestamp() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def waiting(reason: str, message: str) -> dict:
    return {"waiting": {"reason": reason, "message": message}}


def running(started_at: str) -> dict:
    return {"running": {"startedAt": started_at}}


def terminated(exit_code: int, started_at: str) -> dict:
    reason = "Error" if exit_code else "Completed"
    return {"terminated": {"exitCode": exit_code, "reason": reason, "startedAt": started_at, "finishedAt": timestamp()}}


def back_off(restarts: int) -> tuple[float, float]:
    """The seconds for which a crashed container is `terminated`, and then in CrashLoopBackOff."""
    seconds = min(restarts + 1, LONGEST_BACK_OFF_SECONDS)
    return (0.75 * seconds, 0.25 * seconds) if restarts else (seconds, 0)


def crash_loop(pod: dict, seconds: float) -> dict:
    metadata, container = pod["metadata"], pod["spec"]["containers"][0]
    name = f"{metadata['name']}_{metadata['namespace']}({metadata['uid']})"
    return waiting(
        "CrashLoopBackOff", f"back-off {seconds:g}s restarting failed container={container['name']} pod={name}"
    )


def eviction_event(pod: dict) -> dict:
    identity = {key: pod["metadata"][key] for key in ("name", "namespace", "uid")}
    metadata = {"name": f"evicted-{identity['uid']}", "namespace": identity["namespace"]}
    about = {"type": "Warning", "involvedObject": {"kind": "Pod", **identity}, **EVICTED}
    return {"apiVersion": "v1", "kind": "Event", "metadata": metadata, **about}


class PodStatus:
    """What a status must remember from one report to the next. Only the first container ever misbehaves."""

    def __init__(self, address: str) -> None:
        self.restarts = 0
        self.last_state: dict = {}
        self._address = address
        self._admitted_at = timestamp()
        self._ready = False
        self._readiness_changed_at = self._admitted_at

    def build(self, pod: dict, phase: str, state: dict, ready: bool) -> dict:
        if ready != self._ready:
            self._ready, self._readiness_changed_at = ready, timestamp()
        first, *sidecars = pod["spec"]["containers"]
        finished = phase in ("Succeeded", "Failed")
        sidecar_state = terminated(0, self._admitted_at) if finished else running(self._admitted_at)
        return {
            "phase": phase,
            "podIP": self._address,
            "podIPs": [{"ip": self._address}],
            "startTime": self._admitted_at,
            "conditions": self._conditions(first["name"], phase),
            "containerStatuses": [
                {**_container(first, state, ready), "restartCount": self.restarts, "lastState": self.last_state},
                *(_container(sidecar, sidecar_state, not finished) for sidecar in sidecars),
            ],
        }

    def _conditions(self, container: str, phase: str) -> list[dict]:
        # In a patch, None removes the reason of an earlier report.
        reason = message = None
        if phase in ("Succeeded", "Failed"):
            reason = "PodCompleted" if phase == "Succeeded" else "PodFailed"
        elif not self._ready:
            reason, message = "ContainersNotReady", f"containers with unready status: [{container}]"
        readiness = {
            "status": str(self._ready),
            "reason": reason,
            "message": message,
            "lastTransitionTime": self._readiness_changed_at,
        }
        done = {"status": "True", "reason": None, "message": None, "lastTransitionTime": self._admitted_at}
        return [
            {"type": "PodScheduled", **done},
            {"type": "Initialized", **done},
            {"type": "ContainersReady", **readiness},
            {"type": "Ready", **readiness},
        ]


def _container(container: dict, state: dict, ready: bool) -> dict:
    return {
        "name": container["name"],
        "image": container["image"],
        "imageID": "" if "waiting" in state else f"sandbox://{container['image']}",
        "state": state,
        "started": "running" in state,
        "ready": ready,
        "restartCount": 0,
    }
