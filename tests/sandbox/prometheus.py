"""Prometheus, scraping Traefik, and reachable both directly and as the Service sandbox/prometheus."""

from __future__ import annotations

from urllib.parse import urlsplit

from tests.sandbox.cluster import NAMESPACE, Cluster
from tests.sandbox.node.network import FORWARD_ANNOTATION
from tests.sandbox.processes import PROGRAMS, free_port
from tests.support.api import Api
from tests.support.manifests import resource

SERVICE_PORT = 9090


def start_prometheus(cluster: Cluster, traefik_api_url: str) -> str:
    """Return its URL."""
    port = free_port()
    configuration = {
        "global": {"scrape_interval": "1s", "scrape_timeout": "1s"},
        "scrape_configs": [
            {"job_name": "traefik", "static_configs": [{"targets": [urlsplit(traefik_api_url).netloc]}]}
        ],
    }
    command = [
        PROGRAMS / "prometheus",
        f"--config.file={cluster.write_json('prometheus.json', configuration)}",
        f"--storage.tsdb.path={cluster.directory / 'prometheus'}",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    cluster.processes.start("prometheus", command)
    _create_service(cluster.api, port)
    through_proxy = f"/api/v1/namespaces/{NAMESPACE}/services/prometheus:{SERVICE_PORT}/proxy/-/ready"
    cluster.processes.wait_until("prometheus", lambda: cluster.api.request("GET", through_proxy))
    return f"http://127.0.0.1:{port}"


def _create_service(api: Api, port: int) -> None:
    """The service proxy only leads to pods, so a pod stands for Prometheus and the node forwards its connections."""
    labels = {"app": "prometheus"}
    containers = [{"name": "prometheus", "image": "prometheus:real"}]
    pod = resource("v1", "Pod", NAMESPACE, "prometheus", spec={"containers": containers})
    pod["metadata"].update(labels=labels, annotations={FORWARD_ANNOTATION: str(port)})
    api.create(pod)
    service = {"selector": labels, "ports": [{"port": SERVICE_PORT}]}
    api.create(resource("v1", "Service", NAMESPACE, "prometheus", spec=service))
