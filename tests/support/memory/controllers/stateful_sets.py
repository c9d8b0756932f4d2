"""StatefulSets, with their partition and both policies of pod management. They get no claims."""

from __future__ import annotations

from tests.support.kruise import is_ready
from tests.support.memory.controllers import workload
from tests.support.memory.controllers.workload import REVISION_HASH
from tests.support.memory.store import Store, is_terminating, labels_of


def run_stateful_sets(store: Store) -> None:
    for item in store.list("apps/StatefulSet"):
        spec, update = item["spec"], workload.keep_revision(store, item)
        pods = {int(pod["metadata"]["name"].rpartition("-")[2]): pod for pod in store.owned_by(item, "Pod")}
        current = _report(store, item, list(pods.values()), update)
        start = spec.get("ordinals", {}).get("start", 0)
        partition = start + spec["updateStrategy"].get("rollingUpdate", {}).get("partition", 0)
        revisions = {n: current if n < partition else update for n in range(start, start + spec["replicas"])}
        if _scale(store, item, pods, revisions) and spec["updateStrategy"]["type"] == "RollingUpdate":
            _replace_one(store, [pods.get(n) for n in reversed(revisions) if n >= partition], update)


def _report(store: Store, item: dict, pods: list[dict], update: str) -> str:
    """Returns the current revision, which follows the update once every pod has it and is ready."""
    revisions = [labels_of(pod)[REVISION_HASH] for pod in pods if not is_terminating(pod)]
    ready = sum(map(is_ready, pods))
    complete = min(revisions.count(update), ready) >= item["spec"]["replicas"]
    current = update if complete else item["status"].get("currentRevision", update)
    workload.report(
        store,
        item,
        always=("replicas", "availableReplicas"),
        replicas=len(pods),
        readyReplicas=ready,
        availableReplicas=sum(workload.is_available(store, item, pod) for pod in pods),
        currentRevision=current,
        currentReplicas=revisions.count(current),
        updateRevision=update,
        updatedReplicas=revisions.count(update),
    )
    return current


def _scale(store: Store, item: dict, pods: dict[int, dict], revisions: dict[int, str]) -> bool:
    """Make the missing pods and delete the surplus ones. Returns whether an update may go on."""
    in_order = item["spec"]["podManagementPolicy"] == "OrderedReady"
    for ordinal, revision in revisions.items():
        pod = pods.get(ordinal)
        if pod is None:
            _add_pod(store, item, ordinal, revision)
        elif workload.has_finished(pod):
            store.delete(pod)
        if in_order and not (pod and workload.is_available(store, item, pod)):
            return False
    for ordinal in sorted(pods.keys() - revisions.keys(), reverse=True):
        store.delete(pods[ordinal])
        if in_order:
            return False
    return True


def _add_pod(store: Store, item: dict, ordinal: int, revision: str) -> None:
    name = f"{item['metadata']['name']}-{ordinal}"
    template = store.get("apps/ControllerRevision", item["metadata"]["namespace"], revision)["data"]["spec"]["template"]
    labels = {"statefulset.kubernetes.io/pod-name": name, "apps.kubernetes.io/pod-index": str(ordinal)}
    workload.add_pod(store, item, template, name, {**labels, REVISION_HASH: revision})


def _replace_one(store: Store, pods: list[dict | None], update: str) -> None:
    for pod in pods:
        if pod and labels_of(pod)[REVISION_HASH] != update:
            store.delete(pod)
            return
        if not pod or not is_ready(pod):
            return
