"""DaemonSets, updated on deletion or within `maxUnavailable`. They never surge."""

from __future__ import annotations

from tests.support.kruise import is_ready
from tests.support.memory.controllers import workload
from tests.support.memory.controllers.kubelet import nodes_for
from tests.support.memory.controllers.workload import REVISION_HASH
from tests.support.memory.store import Store, is_terminating, labels_of

ALWAYS_REPORTED = ("currentNumberScheduled", "desiredNumberScheduled", "numberReady")


def run_daemon_sets(store: Store) -> None:
    for item in store.list("apps/DaemonSet"):
        template, update = item["spec"]["template"], workload.keep_revision(store, item).rpartition("-")[2]
        nodes = nodes_for(store, template)
        pods = {pod["spec"]["nodeName"]: pod for pod in store.owned_by(item, "Pod")}
        placed = [pods[node] for node in nodes if node in pods]
        outdated = [pod for pod in placed if labels_of(pod)[REVISION_HASH] != update]
        available = sum(workload.is_available(store, item, pod) for pod in placed)
        workload.report(
            store,
            item,
            always=ALWAYS_REPORTED,
            desiredNumberScheduled=len(nodes),
            currentNumberScheduled=len(placed),
            updatedNumberScheduled=len(placed) - len(outdated),
            numberReady=sum(map(is_ready, placed)),
            numberAvailable=available,
            numberUnavailable=len(nodes) - available,
        )
        for node in nodes:
            if node not in pods:
                workload.add_pod(store, item, template, labels={REVISION_HASH: update}, nodeName=node)
        going = [pod for node, pod in pods.items() if node not in nodes or workload.has_finished(pod)]
        if item["spec"]["updateStrategy"]["type"] == "RollingUpdate":
            limit = workload.amount(item["spec"]["updateStrategy"]["rollingUpdate"]["maxUnavailable"], len(nodes), True)
            going += [pod for pod in outdated if not is_ready(pod) and not is_terminating(pod)]
            going += [pod for pod in outdated if is_ready(pod)][: max(limit - (len(nodes) - available), 0)]
        for pod in going:
            store.delete(pod)
