"""Old pods that may hold the configuration which an abort takes back.

A promotion writes the new data while old pods still run. It reaches their mounted files, and the environment of any
container that starts. Files change back only at the kubelet's next sync, and what a process has read, never.
"""

from __future__ import annotations

from collections.abc import Iterator

from ..._model.documents import Json, dig, digest
from ..._model.references import mounted, references
from ..._model.revisions import TEMPLATE_HASH
from ..._model.steps import STABLE
from ..._model.templates import is_new_version, labels_of
from ..base import Workload
from . import status


def note_running_pods(workload: Workload) -> None:
    """Call before stable is given the new data."""
    if workload.record.configuration:
        workload.record.started_before = sorted(filter(None, map(_start_of, workload.pods(STABLE))))


def is_held(workload: Workload, item: Json) -> bool:
    """Whether a pod may hold it that the return of the old template would leave running."""
    record, namespace = workload.record, workload.ref.namespace
    rejected = references(record.stable, namespace).keys() & workload.configuration.taken_back()
    if not rejected or record.old_pods_cleared:
        return False
    untouched = set() if rejected & mounted(record.stable, namespace) else set(record.started_before)
    return any(_start_of(pod) not in untouched for pod in _old_pods(workload, item))


def _old_pods(workload: Workload, item: Json) -> Iterator[Json]:
    record, new = workload.record, set()
    for replica_set in status.replica_sets(workload.cluster, item):
        template = workload.version_in(replica_set)
        labels = labels_of(template)
        revision = labels.pop(TEMPLATE_HASH)
        template["metadata"] = {**template["metadata"], "labels": labels}
        if is_new_version(template, record.stable, record.canary or {}):
            new.add(revision)
    return (pod for pod in workload.pods(STABLE) if labels_of(pod)[TEMPLATE_HASH] not in new)


def _start_of(pod: Json) -> str:
    """Changes whenever one of its containers starts. Empty unless they all run."""
    statuses = dig(pod, "status", "containerStatuses", default=[])
    if not (statuses and all(dig(entry, "state", "running") for entry in statuses)):
        return ""
    restarts = [
        entry["restartCount"] for entry in (*statuses, *dig(pod, "status", "initContainerStatuses", default=[]))
    ]
    return digest([pod["metadata"]["uid"], restarts], 8)
