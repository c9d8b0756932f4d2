"""What explains a failed pod or Job, gathered before an abort deletes it."""

from __future__ import annotations

import contextlib

from .._checks.job import JOB
from .._errors import ApiError, ReleaseFailed
from .._model.documents import Json, dig
from .._model.kinds import EVENT, POD, Ref
from .._model.metadata import belongs_to
from .._workloads import pods
from .context import Context

MAX_PODS = 3
_MAX_EVENTS = 10
_LONGEST_LINE = 500
_PATIENCE = 5.0  # a kubelet that does not answer must not hold up the abort
_STATE_KEYS = ("reason", "exitCode", "signal", "startedAt", "finishedAt")  # a message may be the application's output


def gather(context: Context) -> None:
    """Call it once the traffic is off. States and Events go into the record."""
    record = context.record
    if context.cluster.check_mode or not record.batch or record.failures:
        return
    with contextlib.suppress(ApiError, ReleaseFailed):  # an abort is not worth failing for its explanation
        found = _failed_jobs(context) or _failed_pods(context)
        record.failures = [_describe(context, kind, item) for kind, item in found]


def logs(context: Context) -> dict[str, list[str]]:
    """By pod. They can hold secrets, so they are read only if asked for, and never stored."""
    if not context.request.run.logs or context.cluster.check_mode:
        return {}
    return {entry["name"]: _tail(context, entry) for entry in context.record.failures if entry["kind"] == POD.name}


def _failed_pods(context: Context) -> list[tuple[str, Json]]:
    members = context.workload.pods_to_judge()
    failed = [pod for pod in members if not pods.is_ready(pod) or pods.last_crash(pod)]
    if context.record.reason == "requested":  # a pod that was only starting has not failed
        failed = [pod for pod in failed if pods.is_down(pod) or pods.last_crash(pod)]
    elif context.record.reason == "check_failed":  # ready pods that answer wrongly are to blame
        failed = failed or members
    return [(POD.name, pod) for pod in failed[:MAX_PODS]]


def _failed_jobs(context: Context) -> list[tuple[str, Json]]:
    if not any(verdict["kind"] == "job" and verdict["verdict"] != "pass" for verdict in context.record.verdicts):
        return []
    found = []
    for job in filter(None, (context.cluster.get(ref) for ref in context.record.created if ref.kind == JOB)):
        if not dig(job, "status", "completionTime"):
            selected = context.cluster.select(POD, context.ref.namespace, dig(job, "spec", "selector"))
            members = [pod for pod in selected if belongs_to(pod, job) and dig(pod, "status", "phase") != "Succeeded"]
            found += [(JOB.name, job), *((POD.name, pod) for pod in members[:MAX_PODS])]
    return found[: 2 * MAX_PODS]


def _describe(context: Context, kind: str, item: Json) -> Json:
    status = item.get("status") or {}
    statuses = [*(status.get("initContainerStatuses") or []), *(status.get("containerStatuses") or [])]
    if kind == JOB.name:
        state = "; ".join(map(pods.quote, (status.get("conditions") or [])[-1:])) or "It had not finished."
    else:
        state = "It was ready." if pods.is_ready(item) and not pods.last_crash(item) else pods.explain(item)
    return {
        "kind": kind,
        "name": item["metadata"]["name"],
        "state": state[:_LONGEST_LINE],
        "containers": [_container(entry) for entry in statuses],
        "events": _events(context, item),
    }


def _container(status: Json) -> Json:
    def brief(state: Json) -> Json:
        return {name: {key: facts[key] for key in _STATE_KEYS if key in facts} for name, facts in state.items()}

    return {
        **{"name": status["name"], "ready": bool(status.get("ready")), "restarts": status.get("restartCount", 0)},
        **{"state": brief(status.get("state") or {}), "last_state": brief(status.get("lastState") or {})},
    }


def _events(context: Context, item: Json) -> list[str]:
    fields = f"involvedObject.uid={item['metadata']['uid']}"
    try:
        found = context.cluster.select_by_fields(EVENT, context.ref.namespace, fields)
    except ApiError as error:
        context.invocation.warn(f"The Events of what failed were not kept. {error}")
        return []
    found.sort(key=lambda event: event.get("lastTimestamp") or event.get("eventTime") or "")
    return [f"{event.get('type', 'Normal')} {pods.quote(event)}"[:_LONGEST_LINE] for event in found[-_MAX_EVENTS:]]


def _tail(context: Context, pod: Json) -> list[str]:
    """Of the first container that is in trouble. One that has restarted told of its trouble before that."""
    troubled = sorted(pod["containers"], key=lambda entry: (_is_well(entry), not entry["restarts"]))
    if not troubled:
        return []
    container, count, ref = troubled[0], context.request.run.logs, Ref(POD, context.ref.namespace, pod["name"])
    previous = bool(container["last_state"]) and "terminated" not in container["state"]
    query = {"container": container["name"], "tailLines": count, "limitBytes": 1 << 20, "previous": previous and "true"}
    try:
        reply = context.cluster.transport.send(
            "GET", f"{ref.path}/log", f"the log of {ref}", query=query, accept="*/*", patience=_PATIENCE
        )
    except ApiError as error:
        context.invocation.warn(str(error))
        return []
    lines = reply.data.decode(errors="replace").splitlines()[-count:]
    return ["".join(letter if letter.isprintable() else " " for letter in line[:_LONGEST_LINE]) for line in lines]


def _is_well(container: Json) -> bool:
    return bool(container["ready"] and not container["restarts"])
