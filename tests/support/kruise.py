"""A small stand-in for OpenKruise's controllers: it makes pods and honours partitions, and nothing else.

It replaces one pod at a time and never updates one in place. It shares no code with the product.
"""

from __future__ import annotations

import hashlib
import json
import math
import secrets
import threading

from tests.support.api import Api, ApiError

HASH = "controller-revision-hash"
POLL_SECONDS = 0.25  # sixteen of these share one API server in the kill sweep


def is_ready(pod: dict) -> bool:
    conditions = pod.get("status", {}).get("conditions", [])
    ready = any(entry["type"] == "Ready" and entry["status"] == "True" for entry in conditions)
    return ready and is_present(pod)


def is_present(pod: dict) -> bool:
    return "deletionTimestamp" not in pod["metadata"]


def _as_query(term: dict) -> str:
    return f"{term['key']} {term['operator'].lower()} ({','.join(term['values'])})"


class StandInController:
    """Looks after one workload, from `start` until `stop`, or until it or its namespace is deleted."""

    def __init__(self, api: Api, manifest: dict) -> None:
        self._api, self._kind = api, manifest["kind"]
        self._namespace, self._name = manifest["metadata"]["namespace"], manifest["metadata"]["name"]
        self._qualified = f"{manifest['apiVersion']}/{manifest['kind']}"
        self._alpha = manifest["apiVersion"].endswith("v1alpha1")
        self._templates: dict[str, dict] = {}
        self._current: str | None = None
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run)

    def start(self) -> StandInController:
        self._stopped.clear()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        return self

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._stopped.wait(POLL_SECONDS):
            try:
                item = self._api.get(self._qualified, self._namespace, self._name)
                if item is None:
                    return
                self._reconcile(item)
            except ApiError as error:
                if error.status not in (404, 409):  # a race that the next pass wins
                    raise

    def _reconcile(self, item: dict) -> None:
        template = item["spec"]["template"]
        update = hashlib.sha256(json.dumps(template, sort_keys=True).encode()).hexdigest()[:10]
        self._templates[update] = template
        selected = self._api.list("Pod", self._namespace, item["spec"]["selector"]["matchLabels"])
        if self._kind == "CloneSet":  # it does not wait for a pod to go
            selected = list(filter(is_present, selected))
        pods = {self._slot_of(pod): pod for pod in selected}
        slots = self._slots(item)
        updated = [slot for slot in slots if slot in pods and self._revision_of(pods[slot]) == update]
        if self._current is None or (len(updated) == len(slots) and all(map(is_ready, pods.values()))):
            self._current = update
        self._report(item, update, len(slots), list(pods.values()), [pods[slot] for slot in updated])

        for slot in pods.keys() - set(slots):
            self._delete(pods[slot])
        allowed = self._allowed(item, slots, updated, pods)
        for slot in (slot for slot in slots if slot not in pods):
            self._create(item, slot, update if slot in allowed or self._kind == "DaemonSet" else self._current)
        outdated = [pods[slot] for slot in allowed if slot in pods and slot not in updated]
        minded = allowed if self._kind == "DaemonSet" else slots
        healthy = all(slot in pods and is_ready(pods[slot]) for slot in minded)
        for pod in outdated[:1] if healthy else [pod for pod in outdated if not is_ready(pod)]:
            self._delete(pod)

    def _slots(self, item: dict) -> list[str]:
        """What each pod stands for, in the order of an update: a node, or a number."""
        if self._kind != "DaemonSet":
            return [str(number) for number in reversed(range(item["spec"]["replicas"]))]
        return self._nodes(item["spec"]["template"]["spec"].get("nodeSelector"))[::-1]

    def _nodes(self, selector: dict | str | None) -> list[str]:
        return sorted(node["metadata"]["name"] for node in self._api.list("Node", None, selector))

    def _allowed(self, item: dict, slots: list[str], updated: list[str], pods: dict) -> list[str]:
        """The slots that the partition lets run the template's revision."""
        strategy = item["spec"].get("updateStrategy", {})
        rolling = strategy if self._alpha and self._kind == "CloneSet" else strategy.get("rollingUpdate", {})
        partition = rolling.get("partition", 0)
        if isinstance(partition, str):
            most = len(slots) - (partition != "100%" and len(slots) > 1)
            partition = min(math.ceil(float(partition.rstrip("%")) * len(slots) / 100), most)
        if self._kind != "StatefulSet" or "unorderedUpdate" in rolling:
            rest = [slot for slot in slots if slot not in updated]
            if selector := rolling.get("selector"):
                chosen = self._nodes(",".join(map(_as_query, selector["matchExpressions"])))
                rest = [slot for slot in rest if slot in chosen]
            # A DaemonSet goes by the nodes' names. The others take unready pods first.
            passes_for_ready = is_present if self._kind == "DaemonSet" else is_ready
            slots = [*updated, *sorted(rest, key=lambda slot: slot in pods and passes_for_ready(pods[slot]))]
        return slots[: max(len(self._slots(item)) - partition, 0)]

    def _slot_of(self, pod: dict) -> str:
        return pod["metadata"]["annotations"]["stand-in/slot"]

    def _revision_of(self, pod: dict) -> str:
        return pod["metadata"]["labels"][HASH].rpartition("-")[2]

    def _create(self, item: dict, slot: str, revision: str) -> None:
        """Only an Advanced StatefulSet's pods carry the whole name of their revision."""
        template, stateful = self._templates[revision], self._kind == "StatefulSet"
        owner = {"apiVersion": item["apiVersion"], "kind": self._kind, "name": self._name, "controller": True}
        metadata = {
            "name": f"{self._name}-{slot if stateful else secrets.token_hex(3)}",
            "namespace": self._namespace,
            "labels": {**template["metadata"]["labels"], HASH: f"{self._name}-{revision}" if stateful else revision},
            "annotations": {"stand-in/slot": slot},
            "ownerReferences": [{**owner, "uid": item["metadata"]["uid"]}],
        }
        spec = {**template["spec"], **({"nodeName": slot} if self._kind == "DaemonSet" else {})}
        self._api.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})

    def _delete(self, pod: dict) -> None:
        if "deletionTimestamp" not in pod["metadata"]:
            self._api.delete("Pod", self._namespace, pod["metadata"]["name"])

    def _report(self, item: dict, update: str, wanted: int, pods: list[dict], updated: list[dict]) -> None:
        ready = sum(map(is_ready, pods))
        if self._kind == "DaemonSet":
            status = {"desiredNumberScheduled": wanted, "currentNumberScheduled": len(pods), "numberMisscheduled": 0}
            status.update(numberReady=ready, numberAvailable=ready, updatedNumberScheduled=len(updated))
            status["daemonSetHash" if self._alpha else "updateRevision"] = update
        else:
            status = {"replicas": len(pods), "readyReplicas": ready, "availableReplicas": ready}
            status.update(updateRevision=f"{self._name}-{update}", currentRevision=f"{self._name}-{self._current}")
            status["updatedReplicas"] = len(updated)
            if self._kind == "CloneSet":
                status["updatedReadyReplicas"] = sum(map(is_ready, updated))
            else:
                status["currentReplicas"] = sum(self._revision_of(pod) == self._current for pod in pods)
        status["observedGeneration"] = item["metadata"]["generation"]
        if status != item.get("status"):
            self._api.patch(self._qualified, self._namespace, self._name, {"status": status}, subresource="status")
