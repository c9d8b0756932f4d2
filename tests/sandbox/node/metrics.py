"""Enough of metrics.k8s.io for the real HorizontalPodAutoscaler controller.

A test sets each pod's usage with an annotation on the namespace, such as
    {"cpu": "900m", "memory": "10Mi", "pods": {"^web-canary-": {"cpu": "50m"}}}
Each pattern under `pods` that is found in a pod's name overrides the common values. A pod with none has no metrics.
"""

from __future__ import annotations

import json
import re
import ssl
from urllib.parse import urlencode

from aiohttp import web

from tests.sandbox.node.client import Client
from tests.sandbox.node.status import timestamp

USAGE_ANNOTATION = "sandbox.test/usage"
API_VERSION = "metrics.k8s.io/v1beta1"
NO_USAGE = {"cpu": "0", "memory": "0"}


class MetricsApi:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def serve(self, port: int, certificate: str, key: str) -> None:
        application = web.Application()
        application.router.add_get(f"/apis/{API_VERSION}", self._discovery)
        application.router.add_get(f"/apis/{API_VERSION}/namespaces/{{namespace}}/pods", self._pod_metrics)
        runner = web.AppRunner(application, access_log=None)
        await runner.setup()
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        await web.TCPSite(runner, "127.0.0.1", port, ssl_context=tls).start()

    async def _discovery(self, request: web.Request) -> web.Response:
        # With no `delete` or `watch`, the namespace controller and the garbage collector leave this API alone.
        pods = {"name": "pods", "singularName": "", "kind": "PodMetrics", "namespaced": True, "verbs": ["list"]}
        return web.json_response(
            {"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": API_VERSION, "resources": [pods]}
        )

    async def _pod_metrics(self, request: web.Request) -> web.Response:
        path = f"/api/v1/namespaces/{request.match_info['namespace']}"
        namespace = await self._client.call("GET", path) or {"metadata": {}}
        setting = json.loads(namespace["metadata"].get("annotations", {}).get(USAGE_ANNOTATION, "{}"))
        query = urlencode({"labelSelector": request.query.get("labelSelector", ""), "resourceVersion": "0"})
        pods = await self._client.call("GET", f"{path}/pods?{query}") or {"items": []}
        items = [
            _metrics(pod, usage)
            for pod in pods["items"]
            if pod["status"]["phase"] == "Running" and (usage := _usage(setting, pod["metadata"]["name"]))
        ]
        return web.json_response({"apiVersion": API_VERSION, "kind": "PodMetricsList", "metadata": {}, "items": items})


def _usage(setting: dict, pod_name: str) -> dict[str, str]:
    usage = {resource: setting[resource] for resource in NO_USAGE if resource in setting}
    for pattern, override in setting.get("pods", {}).items():
        if re.search(pattern, pod_name):
            usage.update(override)
    return usage


def _metrics(pod: dict, usage: dict[str, str]) -> dict:
    first, *sidecars = pod["spec"]["containers"]
    return {
        "metadata": {field: pod["metadata"].get(field) for field in ("name", "namespace", "labels")},
        "timestamp": timestamp(),
        "window": "1s",
        "containers": [
            {"name": first["name"], "usage": {**NO_USAGE, **usage}},
            *({"name": sidecar["name"], "usage": NO_USAGE} for sidecar in sidecars),
        ],
    }
