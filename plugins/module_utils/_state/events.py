"""Kubernetes Events about a release, for `kubectl describe` and for alerting."""

from __future__ import annotations

from .._errors import ApiError
from .._model.documents import digest
from .._model.kinds import EVENT, Ref
from .._model.marks import FIELD_MANAGER, suffixed
from .call import Call
from .record import Entry, Record

_WARNINGS = ("aborting", "failed", "routing_error")
_LONGEST_MESSAGE = 1024


def publish(call: Call, record: Record, entry: Entry) -> None:
    """An Event that cannot be written never stops a release."""
    workload = record.workload
    ref = Ref(EVENT, workload.namespace, suffixed(workload.name, digest([entry.time, entry.event, entry.message])))
    subject = {"apiVersion": workload.kind.api_version, "kind": workload.kind.name, "uid": record.uid}
    event = {
        "metadata": {"name": ref.name, "namespace": ref.namespace},
        "involvedObject": {**subject, "namespace": workload.namespace, "name": workload.name},
        "type": "Warning" if entry.event in _WARNINGS else "Normal",
        "reason": "Rollout" + entry.event.title().replace("_", ""),
        "message": f"{entry.id}: {entry.message}{f' ({entry.reason})' if entry.reason else ''}"[:_LONGEST_MESSAGE],
        "source": {"component": FIELD_MANAGER},
        "firstTimestamp": entry.time,
        "lastTimestamp": entry.time,
        "count": 1,
    }
    try:
        call.cluster.create(ref, event)
    except ApiError as error:
        if error.status != 409:  # an earlier attempt landed
            call.warn(f"Events are not being written. {error}")
