"""Deployments and their ReplicaSets. Scaling in the middle of a rollout is not shared out in proportion."""

from __future__ import annotations

from tests.support.kruise import is_ready
from tests.support.memory.controllers import workload
from tests.support.memory.patches import merge
from tests.support.memory.store import Store, labels_of

REVISION = "deployment.kubernetes.io/revision"
DESIRED = "deployment.kubernetes.io/desired-replicas"
NOT_HANDED_ON = (REVISION, "kubectl.kubernetes.io/last-applied-configuration")
COUNTS = ("replicas", "readyReplicas", "availableReplicas")


def run_replica_sets(store: Store) -> None:
    for item in store.list("apps/ReplicaSet"):
        pods = list(filter(workload.is_active, store.owned_by(item, "Pod")))
        for _missing in range(_size(item) - len(pods)):
            workload.add_pod(store, item, item["spec"]["template"])
        pods.sort(key=workload.ready_since)  # the unready go first, then the youngest
        for pod in pods[_size(item) :]:
            store.delete(pod)
        del pods[_size(item) :]
        ready, available = sum(map(is_ready, pods)), sum(workload.is_available(store, item, pod) for pod in pods)
        workload.report(
            store, item, ("replicas",), replicas=len(pods), readyReplicas=ready, availableReplicas=available
        )


def run_deployments(store: Store) -> None:
    for item in store.list("apps/Deployment"):
        name = f"{item['metadata']['name']}-{workload.template_hash(item['spec']['template'])}"
        sets = store.owned_by(item, "apps/ReplicaSet")
        old = [entry for entry in sets if entry["metadata"]["name"] != name]
        new = next((entry for entry in sets if entry["metadata"]["name"] == name), None)
        if new or not item["spec"].get("paused"):
            new = _keep_newest(store, item, new or store.add(_replica_set(item, name)), old)
            item = merge(item, {"metadata": {"annotations": {REVISION: new["metadata"]["annotations"][REVISION]}}})
        _report(store, item, new, old)
        for entry, size in _next_sizes(store, item, new, old):
            changes = {"metadata": {"annotations": {DESIRED: str(_size(item))}}, "spec": {"replicas": size}}
            store.put(merge(entry, changes))


def _size(item: dict) -> int:
    return item["spec"]["replicas"]


def _count(name: str, *sets: dict | None) -> int:
    return sum(entry["status"].get(name, 0) for entry in sets if entry)


def _revision(replica_set: dict) -> int:
    return int(replica_set["metadata"].get("annotations", {}).get(REVISION, 0))


def _replica_set(item: dict, name: str) -> dict:
    label = {"pod-template-hash": name.rpartition("-")[2]}
    template = merge(item["spec"]["template"], {"metadata": {"labels": label}})
    spec = {"replicas": 0, "selector": merge(item["spec"]["selector"], {"matchLabels": label}), "template": template}
    replica_set = workload.dependent(item, "apps/v1", "ReplicaSet", name, labels=labels_of(template), generation=1)
    return {**replica_set, "spec": spec, "status": {}}


def _keep_newest(store: Store, item: dict, new: dict, old: list[dict]) -> dict:
    """It gets the highest revision, and each of the Deployment's annotations. None is ever taken off."""
    annotations = {k: v for k, v in item["metadata"].get("annotations", {}).items() if k not in NOT_HANDED_ON}
    annotations[REVISION] = str(max(_revision(new), 1, *(_revision(entry) + 1 for entry in old)))
    spec = {"minReadySeconds": item["spec"].get("minReadySeconds")}
    return store.put(merge(new, {"metadata": {"annotations": annotations}, "spec": spec}))


def _report(store: Store, item: dict, new: dict | None, old: list[dict]) -> None:
    counts = {name: _count(name, new, *old) for name in COUNTS}
    unavailable = max(sum(map(_size, filter(None, (new, *old)))) - counts["availableReplicas"], 0)
    workload.report(store, item, **counts, updatedReplicas=_count("replicas", new), unavailableReplicas=unavailable)


def _next_sizes(store: Store, item: dict, new: dict | None, old: list[dict]) -> list[tuple[dict, int]]:
    wanted, active = _size(item), [entry for entry in (*old, new) if entry and _size(entry)]
    if len(active) == 1 and active[0]["metadata"]["annotations"].get(DESIRED) != str(wanted):
        return [(active[0], wanted)]
    if item["spec"].get("paused"):
        return [] if active else [(entry, wanted) for entry in (*old, new) if entry][-1:]
    if item["spec"]["strategy"]["type"] == "Recreate":
        remain = any(store.owned_by(entry, "Pod") for entry in old)
        return [(entry, 0) for entry in old] if remain else [(new, wanted)]
    return _roll(item, new, [entry for entry in old if _size(entry)])


def _roll(item: dict, new: dict, old: list[dict]) -> list[tuple[dict, int]]:
    """Grow the new ReplicaSet as far as the surge allows, or else shrink the old as far as availability does."""
    wanted, limits = _size(item), item["spec"]["strategy"]["rollingUpdate"]
    surge = workload.amount(limits["maxSurge"], wanted, round_up=True)
    unavailable = workload.amount(limits["maxUnavailable"], wanted, round_up=False) or int(not surge)
    total = sum(map(_size, (new, *old)))
    grown = min(_size(new) + max(wanted + surge - total, 0), wanted)
    if grown != _size(new):
        return [(new, grown)]

    needed = max(wanted - unavailable, 0)
    removable = total - needed - (_size(new) - _count("availableReplicas", new))
    if removable <= 0:
        return []
    spare, sizes = max(_count("availableReplicas", new, *old) - needed, 0), []
    for entry in old:
        unhealthy = min(_size(entry) - _count("availableReplicas", entry), removable)
        healthy = min(_size(entry) - unhealthy, spare)
        removable, spare = removable - unhealthy, spare - healthy
        sizes.append((entry, _size(entry) - unhealthy - healthy))
    return sizes
