"""floor.py KUBECONFIG NAMESPACE IMAGE: the benchmark's release as a bare script, on one connection.

It shares no code with the collection. It makes only the changes that the release needs, and waits only for pods.
"""

from __future__ import annotations

import copy
import http.client
import json
import ssl
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

STAGES = ((1, 10), (5, 50), (10, 100))  # pods and weight
LABELS = {"app": "web-canary"}
POLL = 0.01


class Server:
    def __init__(self, kubeconfig: str) -> None:
        config = json.loads(Path(kubeconfig).read_text(encoding="utf-8"))
        cluster, self._token = config["clusters"][0]["cluster"], config["users"][0]["user"]["token"]
        tls = ssl.create_default_context(cafile=cluster["certificate-authority"])
        self._connection = http.client.HTTPSConnection(urlsplit(cluster["server"]).netloc, context=tls)

    def call(self, method: str, path: str, body: object = None) -> dict:
        content_type = "application/json-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": content_type}
        self._connection.request(method, path, None if body is None else json.dumps(body), headers)
        response = self._connection.getresponse()
        answer = json.load(response)
        if response.status >= 300:
            raise SystemExit(f"{method} {path}: {answer['message']}")
        return answer

    def set(self, path: str, field: str, value: object) -> dict:
        return self.call("PATCH", path, [{"op": "replace", "path": field, "value": value}])

    def await_rolled_out(self, path: str) -> None:
        while not is_rolled_out(self.call("GET", path)):
            time.sleep(POLL)


def is_rolled_out(deployment: dict) -> bool:
    status = deployment["status"]
    counts = {status.get(name, 0) for name in ("replicas", "updatedReplicas", "availableReplicas")}
    observed = status.get("observedGeneration") == deployment["metadata"]["generation"]
    return observed and counts == {deployment["spec"]["replicas"]}


def release(server: Server, namespace: str, image: str) -> None:
    deployments, services = (
        f"/apis/apps/v1/namespaces/{namespace}/deployments",
        f"/api/v1/namespaces/{namespace}/services",
    )
    original, canary = f"{deployments}/web", f"{deployments}/web-canary"

    def route(weights: dict[str, int]) -> None:
        backends = [{"group": "", "kind": "Service", "name": k, "port": 80, "weight": w} for k, w in weights.items()]
        path = f"/apis/gateway.networking.k8s.io/v1/namespaces/{namespace}/httproutes/web"
        server.set(path, "/spec/rules/0/backendRefs", backends)

    template = copy.deepcopy(server.call("GET", original)["spec"]["template"])
    template["metadata"]["labels"], template["spec"]["containers"][0]["image"] = LABELS, image
    metadata, ports = {"name": "web-canary"}, [{"name": "http", "port": 80, "targetPort": 8080}]
    for number, (pods, weight) in enumerate(STAGES):
        if number == 0:
            spec = {"replicas": pods, "selector": {"matchLabels": LABELS}, "template": template}
            server.call("POST", deployments, {"metadata": metadata, "spec": spec})
            server.call("POST", services, {"metadata": metadata, "spec": {"selector": LABELS, "ports": ports}})
        else:
            server.set(canary, "/spec/replicas", pods)
        server.await_rolled_out(canary)
        route({"web": 100 - weight, "web-canary": weight})
    server.set(original, "/spec/template/spec/containers/0/image", image)
    server.await_rolled_out(original)
    route({"web": 1})
    server.call("DELETE", f"{services}/web-canary")
    server.call("DELETE", canary)


if __name__ == "__main__":
    release(Server(sys.argv[1]), *sys.argv[2:])
