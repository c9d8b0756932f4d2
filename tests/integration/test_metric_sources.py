"""What each source's queries count. A real Prometheus scrapes series written here as the routers spell them."""

from __future__ import annotations

import json

import pytest
import urllib3

from ansible_collections.progressive.delivery.plugins.module_utils._checks.sources import SOURCES
from ansible_collections.progressive.delivery.plugins.module_utils._checks.target import AnalysisTarget
from tests.sandbox.processes import PROGRAMS, Processes, free_port
from tests.support.mock_server import MockServer

POD = {"namespace": "NS", "pod": "web-canary-1"}
SIDECAR = {**POD, "reporter": "destination", "response_code": "200"}
CLIENT = {"reporter": "source", "destination_service_namespace": "NS", "response_code": "200", "response_flags": "-"}
BY_HOST = {**CLIENT, "destination_service_name": "web-canary"}
BY_SUBSET = {**CLIENT, "destination_service_name": "web", "destination_workload": "web-canary"}
OF_STABLE = {**BY_SUBSET, "destination_workload": "web"}
INBOUND = {**POD, "direction": "inbound", "target_port": "8080", "classification": "success"}
TRAEFIK = {"service": "NS-web-canary-80@kubernetescrd"}

# The source, the side, its requests and errors, and the series. Each case has a namespace of its own.
CASES = {
    "traefik-grpc": (
        "traefik",
        "canary",
        (11, 9),
        [({**TRAEFIK, "code": code}, count) for code, count in (("200", 2), ("500", 1), ("13", 8), ("2", 40))],
    ),
    "istio-grpc": (
        "istio",
        "canary",
        (7, 2),
        [({**SIDECAR, "grpc_response_status": status}, count) for status, count in (("0", 1), ("13", 2), ("5", 4))],
    ),
    "istio-unanswered": (
        "istio",
        "canary",
        (13, 3),
        [(SIDECAR, 10), (BY_HOST, 10), ({**BY_HOST, "response_code": "503", "response_flags": "URX,UF"}, 3)],
    ),
    "istio-waypoint": (
        "istio",
        "canary",
        (5, 1),
        [({**BY_HOST, "reporter": "waypoint", "response_code": code}, n) for code, n in (("200", 4), ("500", 1))],
    ),
    "istio-subset": ("istio", "canary", (4, 0), [(BY_SUBSET, 4), ({**OF_STABLE, "response_code": "500"}, 9)]),
    "istio-stable": ("istio", "stable", (9, 0), [({**BY_SUBSET, "response_code": "500"}, 4), (OF_STABLE, 9)]),
    "linkerd-probes": (
        "linkerd",
        "canary",
        (2, 2),
        [
            ({**INBOUND, "route_name": "probe"}, 50),
            ({**INBOUND, "route_name": "default", "classification": "failure"}, 2),
        ],
    ),
    "openshift": (
        "openshift",
        "canary",
        (8, 3),
        [
            ({"namespace": "NS", "service": "web-canary", "code": "2xx"}, 5),
            ({"exported_namespace": "NS", "exported_service": "web-canary", "code": "5xx"}, 3),
            ({"namespace": "NS", "service": "web", "code": "5xx"}, 9),
        ],
    ),
    "contour": (
        "contour",
        "stable",
        (6, 2),
        [
            ({"envoy_cluster_name": f"NS_{service}_80", "envoy_response_code": code}, count)
            for service, code, count in (("web", "200", 4), ("web", "503", 2), ("web-canary", "500", 9))
        ],
    ),
    "f5": (
        "f5",
        "canary",
        (7, 1),
        [
            ({"resource_namespace": "NS", "service": service, "code": code}, count)
            for service, code, count in (("web-canary", "404", 6), ("web-canary", "502", 1), ("web", "500", 9))
        ],
    ),
    "appmesh-outbound": (
        "appmesh",
        "canary",
        (3, 0),
        [
            ({**POD, "envoy_cluster_name": "cds_ingress_mesh_web_http_80", "envoy_response_code": "200"}, 3),
            ({**POD, "envoy_cluster_name": "cds_egress_mesh_stock_http_80", "envoy_response_code": "503"}, 8),
        ],
    ),
}


def exposition() -> str:
    lines = []
    for name, (source, _side, _counts, series) in CASES.items():
        for labels, count in series:
            spelt = ",".join(f'{key}="{value.replace("NS", name)}"' for key, value in labels.items())
            lines.append(f"{SOURCES[source].counter}{{{spelt}}} {count}\n")
    return "".join(lines)


@pytest.fixture(name="total", scope="module")
def sum_of_a_query(tmp_path_factory):
    directory, address = tmp_path_factory.mktemp("prometheus"), f"127.0.0.1:{free_port()}"
    processes, configuration = Processes(directory), directory / "prometheus.json"

    def total(query: str) -> float:
        answer = urllib3.request("GET", f"http://{address}/api/v1/query", fields={"query": query}, retries=False)
        if answer.status == 503:  # it is starting
            return 0
        return sum(float(series["value"][1]) for series in answer.json()["data"]["result"])

    with MockServer(lambda _seen: (200, exposition(), {"Content-Type": "text/plain; version=0.0.4"})) as exporter:
        targets = [{"targets": [f"127.0.0.1:{exporter.server_port}"]}]
        job = {"job_name": "routers", "scrape_interval": "1s", "static_configs": targets}
        configuration.write_text(json.dumps({"scrape_configs": [job]}))
        options = [f"--config.file={configuration}", f"--storage.tsdb.path={directory / 'data'}"]
        try:
            processes.start("prometheus", [PROGRAMS / "prometheus", *options, f"--web.listen-address={address}"])
            processes.wait_until("prometheus", lambda: total("up"))
            yield total
        finally:
            processes.stop()


def test_every_source_counts_the_sides_own_requests_and_server_errors(total):
    """One test, so that one Prometheus serves them all."""
    services, pods = {"stable": ["web"], "canary": ["web-canary"]}, {"stable": ["web-1"], "canary": ["web-canary-1"]}
    counted = {}
    for name, (source, side, _counts, _series) in CASES.items():
        target = AnalysisTarget(None, name, "web", services=services, pods=pods, ports=["80"])
        counted[name] = tuple(map(total, SOURCES[source].outcomes(target, side)))
    assert counted == {name: counts for name, (_source, _side, counts, _series) in CASES.items()}
