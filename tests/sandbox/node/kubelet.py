"""Keep one SimulatedPod for each pod that is bound to a living Node."""

from __future__ import annotations

import ipaddress

from tests.sandbox.node.application import Application
from tests.sandbox.node.client import Client
from tests.sandbox.node.nodes import Nodes
from tests.sandbox.node.pod import SimulatedPod

POD_NETWORK = ipaddress.ip_network("10.128.0.0/9")


class Kubelet:
    def __init__(self, client: Client, nodes: Nodes) -> None:
        self._client = client
        self._nodes = nodes
        # No address is used twice, so a router's stale endpoint never reaches some other pod.
        self._addresses = POD_NETWORK.hosts()
        self._by_uid: dict[str, SimulatedPod] = {}
        self._by_address: dict[str, SimulatedPod] = {}

    def observe(self, manifest: dict, gone: bool) -> None:
        uid = manifest["metadata"]["uid"]
        if gone:
            self._forget(uid)
        elif manifest["spec"].get("nodeName"):
            pod = self._by_uid.get(uid) or self._admit(manifest)
            pod.manifest = manifest
            self._review(pod)

    def review_node(self, name: str) -> None:
        for pod in self._by_uid.values():
            if pod.manifest["spec"]["nodeName"] == name:
                self._review(pod)

    def application_at(self, address: str) -> Application | None:
        pod = self._by_address.get(address)
        return pod.application if pod else None

    def _admit(self, manifest: dict) -> SimulatedPod:
        pod = SimulatedPod(self._client, manifest, str(next(self._addresses)))
        self._by_uid[manifest["metadata"]["uid"]] = self._by_address[pod.address] = pod
        return pod

    def _review(self, pod: SimulatedPod) -> None:
        if self._nodes.is_alive(pod.manifest["spec"]["nodeName"]):
            pod.reconcile()
        else:
            pod.freeze()

    def _forget(self, uid: str) -> None:
        if pod := self._by_uid.pop(uid, None):
            del self._by_address[pod.address]
            pod.freeze()
            pod.stop_application()
