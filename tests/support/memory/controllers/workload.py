"""What the controllers of all workloads share."""

from __future__ import annotations

import hashlib
import json
import math
from datetime import datetime

from tests.support.kruise import is_ready
from tests.support.memory.store import Store, is_terminating, labels_of

REVISION_HASH = "controller-revision-hash"


def template_hash(template: dict) -> str:
    return hashlib.sha256(json.dumps(template, sort_keys=True).encode()).hexdigest()[:10]


def amount(limit: int | str, total: int, round_up: bool) -> int:
    """A number, or a percentage of the total."""
    if isinstance(limit, int):
        return limit
    return (math.ceil if round_up else math.floor)(int(limit.rstrip("%")) * total / 100)


def dependent(owner: dict, api_version: str, kind: str, name: str, **metadata: object) -> dict:
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    identity = {"name": name, "namespace": owner["metadata"]["namespace"], "ownerReferences": [reference]}
    return {"apiVersion": api_version, "kind": kind, "metadata": {**metadata, **identity}}


def add_pod(store: Store, owner: dict, template: dict, name: str = "", labels: dict | None = None, **spec: str) -> None:
    metadata = {**template["metadata"], "labels": {**labels_of(template), **(labels or {})}}
    pod = dependent(owner, "v1", "Pod", name or f"{owner['metadata']['name']}-{store.version:05x}", **metadata)
    store.add({**pod, "spec": {**template["spec"], **spec}, "status": {"phase": "Pending"}})


def has_finished(pod: dict) -> bool:
    return pod["status"]["phase"] in ("Failed", "Succeeded")


def is_active(pod: dict) -> bool:
    return not is_terminating(pod) and not has_finished(pod)


def ready_since(pod: dict) -> float:
    """Infinite for a pod that is not ready."""
    if not is_ready(pod):
        return math.inf
    (moment,) = (entry["lastTransitionTime"] for entry in pod["status"]["conditions"] if entry["type"] == "Ready")
    return datetime.fromisoformat(moment.replace("Z", "+00:00")).timestamp()


def is_available(store: Store, owner: dict, pod: dict) -> bool:
    return ready_since(pod) + owner["spec"].get("minReadySeconds", 0) <= store.clock.now()


def report(store: Store, item: dict, always: tuple[str, ...] = (), **status: object) -> None:
    """As in Go's JSON, most counts are left out while they are 0."""
    status = {key: value for key, value in status.items() if value or key in always}
    store.put({**item, "status": {**status, "observedGeneration": item["metadata"]["generation"]}})


def keep_revision(store: Store, item: dict) -> str:
    """See that the template's ControllerRevision exists and is the newest, and return its name."""
    template, metadata = item["spec"]["template"], item["metadata"]
    digest = template_hash(template)
    name = f"{metadata['name']}-{digest}"
    newest = max((entry["revision"] for entry in store.owned_by(item, "apps/ControllerRevision")), default=0)
    revision = store.get("apps/ControllerRevision", metadata["namespace"], name)
    if revision is None:
        label = REVISION_HASH if item["kind"] == "DaemonSet" else "controller.kubernetes.io/hash"
        marks = {"labels": {**labels_of(template), label: digest}, "annotations": metadata.get("annotations", {})}
        data = {"spec": {"template": {**template, "$patch": "replace"}}}
        store.add(
            dependent(item, "apps/v1", "ControllerRevision", name, **marks) | {"data": data, "revision": newest + 1}
        )
    elif revision["revision"] < newest:
        store.put({**revision, "revision": newest + 1})
    return name
