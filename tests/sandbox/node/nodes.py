"""The Node objects: the five that are simulated, and any others that a test adds."""

from __future__ import annotations

from tests.sandbox.node.client import Client

SIMULATED = {
    "node-0": {},
    "node-1": {},
    "node-2": {},
    "node-3": {"pool": "early"},
    "node-4": {"pool": "early"},
}
CAPACITY = {"cpu": "1000", "memory": "4Ti", "pods": "10000"}


class Nodes:
    def __init__(self) -> None:
        self.by_name: dict[str, dict] = {}

    async def register(self, client: Client) -> None:
        ready = {"type": "Ready", "status": "True", "reason": "KubeletReady"}
        for name, labels in SIMULATED.items():
            standard_labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}
            node = {
                "metadata": {"name": name, "labels": {**standard_labels, **labels}},
                "status": {"conditions": [ready], "capacity": CAPACITY, "allocatable": CAPACITY},
            }
            self.by_name[name] = await client.call("POST", "/api/v1/nodes", node)

    def observe(self, node: dict, gone: bool) -> None:
        if gone:
            self.by_name.pop(node["metadata"]["name"], None)
        else:
            self.by_name[node["metadata"]["name"]] = node

    def is_alive(self, name: str | None) -> bool:
        """Whether anything looks after the pods of this Node."""
        if name not in SIMULATED or name not in self.by_name:
            return False
        conditions = self.by_name[name]["status"].get("conditions", [])
        return any(condition["type"] == "Ready" and condition["status"] == "True" for condition in conditions)
