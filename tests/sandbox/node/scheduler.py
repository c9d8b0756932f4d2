"""Bind each new pod to a Node that its nodeSelector and required node affinity allow."""

from __future__ import annotations

import itertools

from tests.sandbox.node.client import Client, in_background, pod_path
from tests.sandbox.node.nodes import Nodes
from tests.sandbox.node.status import timestamp


class Scheduler:
    def __init__(self, client: Client, nodes: Nodes) -> None:
        self._client = client
        self._nodes = nodes
        self._turn = itertools.count()
        self._seen: set[str] = set()
        self._unschedulable: dict[str, dict] = {}

    def observe(self, pod: dict, gone: bool) -> None:
        uid = pod["metadata"]["uid"]
        if gone or pod["spec"].get("nodeName"):
            self._seen.discard(uid)
            self._unschedulable.pop(uid, None)
        elif uid not in self._seen and not pod["spec"].get("schedulingGates"):
            self._seen.add(uid)
            if not self._bind(pod):
                self._unschedulable[uid] = pod
                self._report_unschedulable(pod)

    def retry_pending(self) -> None:
        self._unschedulable = {uid: pod for uid, pod in self._unschedulable.items() if not self._bind(pod)}

    def _bind(self, pod: dict) -> bool:
        names = [name for name, node in self._nodes.by_name.items() if self._takes(node, pod) and _fits(node, pod)]
        if not names:
            return False
        binding = {
            "metadata": {"name": pod["metadata"]["name"], "uid": pod["metadata"]["uid"]},
            "target": {"kind": "Node", "name": names[next(self._turn) % len(names)]},
        }
        in_background(self._client.call("POST", f"{pod_path(pod)}/binding", binding))
        return True

    def _takes(self, node: dict, pod: dict) -> bool:
        # A DaemonSet's pods tolerate a Node that is cordoned or dead.
        if any(owner["kind"] == "DaemonSet" for owner in pod["metadata"].get("ownerReferences", [])):
            return True
        return self._nodes.is_alive(node["metadata"]["name"]) and not node["spec"].get("unschedulable")

    def _report_unschedulable(self, pod: dict) -> None:
        count = len(self._nodes.by_name)
        condition = {
            "type": "PodScheduled",
            "status": "False",
            "reason": "Unschedulable",
            "message": f"0/{count} nodes are available: {count} node(s) didn't match Pod's node affinity/selector.",
            "lastTransitionTime": timestamp(),
        }
        in_background(self._client.patch_pod_status(pod, {"conditions": [condition]}))


def _fits(node: dict, pod: dict) -> bool:
    labels = node["metadata"].get("labels", {})
    if not pod["spec"].get("nodeSelector", {}).items() <= labels.items():
        return False
    affinity = pod["spec"].get("affinity", {}).get("nodeAffinity", {})
    required = affinity.get("requiredDuringSchedulingIgnoredDuringExecution")
    fields = {"metadata.name": node["metadata"]["name"]}
    return not required or any(
        all(_holds(requirement, labels) for requirement in term.get("matchExpressions", []))
        and all(_holds(requirement, fields) for requirement in term.get("matchFields", []))
        for term in required["nodeSelectorTerms"]
    )


def _holds(requirement: dict, values: dict[str, str]) -> bool:
    value = values.get(requirement["key"])
    listed = value in requirement.get("values", [])
    outcomes = {"In": listed, "NotIn": not listed, "Exists": value is not None, "DoesNotExist": value is None}
    return outcomes.get(requirement["operator"], False)
