"""The simulated node: one process that plays kubelet, pod network and metrics server."""

from __future__ import annotations

import asyncio
import json
import sys
from pathlib import Path

from tests.sandbox.node.client import Client
from tests.sandbox.node.kubelet import Kubelet
from tests.sandbox.node.metrics import MetricsApi
from tests.sandbox.node.network import PodNetwork
from tests.sandbox.node.nodes import Nodes


async def run(settings: dict) -> None:
    client = Client(settings["server"], settings["token"], settings["ca_cert"])
    nodes = Nodes()
    kubelet = Kubelet(client, nodes)

    def on_node(node: dict, gone: bool) -> None:
        nodes.observe(node, gone)
        kubelet.review_node(node["metadata"]["name"])

    await nodes.register(client)
    await MetricsApi(client).serve(settings["metrics_port"], settings["metrics_cert"], settings["metrics_key"])
    network = PodNetwork(kubelet.application_at, settings["metrics_port"])
    await network.serve(settings["socks_port"], settings["tunnel_socket"])
    await asyncio.gather(client.follow("/api/v1/nodes", on_node), client.follow("/api/v1/pods", kubelet.observe))


if __name__ == "__main__":
    asyncio.run(run(json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))))
