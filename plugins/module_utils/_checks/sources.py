"""The request metrics of each router and mesh, as PromQL for raw counters."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from .._model.documents import Json, dig
from .._model.marks import suffixed
from .._model.steps import BASELINE, CANARY, STABLE
from .._model.templates import annotations_of
from .measurements import Unusable
from .target import AnalysisTarget, any_of

# Label matchers for one side. There are several where Prometheus set-ups name a label differently.
Selectors = Callable[[AnalysisTarget, str], list[str]]


_GRPC_SERVER_ERRORS = "2|4|12|13|14|15"  # unknown, deadline exceeded, unimplemented, internal, unavailable, data loss
_STREAM_KINDS = ("TCPRoute", "TLSRoute", "UDPRoute", "IngressRouteTCP", "IngressRouteUDP")


@dataclass(frozen=True)
class Source:
    selectors: Selectors
    counter: str
    failed: tuple[str, ...]  # the matchers, of which any makes a request an error
    histogram: str  # "" where there is none
    milliseconds: float = 1  # in one unit of the histogram
    by_service: bool = False  # or else by pod
    missed: Selectors | None = None  # what others count of the requests that the side's pods did not answer
    otherwise: Selectors | None = None  # what others count of all its requests, for pods that count none
    known: str = ""  # the matcher for the requests whose outcome it saw, if that is not all
    sees_grpc_status: bool = True

    def requests(self, target: AnalysisTarget, side: str) -> str:
        return self._sum(self.counter, target, side)

    def outcomes(self, target: AnalysisTarget, side: str) -> tuple[str, str]:
        """The requests that can be judged, and the errors among them."""
        if not self.sees_grpc_status and (route := next(filter(_carries_grpc, target.routes), None)):
            raise Unusable(
                f"{route['kind']} {route['metadata']['name']} carries gRPC, and this router's metrics do not tell a "
                "failed call from a good one. Use a `prometheus` check on the application's own"
            )
        known = f",{self.known}" if self.known else ""
        failed = [f"{known},{matcher}" for matcher in self.failed]
        return self._sum(self.counter, target, side, [known]), self._sum(self.counter, target, side, failed)

    def buckets(self, target: AnalysisTarget, side: str) -> str:
        if not self.histogram:
            raise Unusable("this router has no latency histogram. Use a `prometheus` check on the application's own")
        return self._sum(f"{self.histogram}_bucket", target, side)

    def _sum(self, metric: str, target: AnalysisTarget, side: str, narrowings: Sequence[str] = ("",)) -> str:
        """Each scraped process stays apart, so that the restart of one can be seen."""
        if self.by_service and target.routes and all(route["kind"] in _STREAM_KINDS for route in target.routes):
            raise Unusable(
                "a router counts no requests on a TCP or TLS route. Use a `prometheus` check on the application's own"
            )

        def series(selectors: Selectors) -> str:
            return " or ".join(f"{metric}{{{each}{more}}}" for each in selectors(target, side) for more in narrowings)

        parts = [series(selectors) for selectors in (self.selectors, self.missed) if selectors]
        if self.otherwise:
            own = " or ".join(f"{self.counter}{{{each}}}" for each in self.selectors(target, side))
            parts.append(f"(({series(self.otherwise)}) unless on () ({own}))")
        return f"sum by (job, instance, le) ({' or '.join(parts)})"


def _backend(target: AnalysisTarget, side: str, before: str = "", between: str = "") -> str:
    """`web-.*` would also match `web-canary`, so the ports are spelt out."""
    return f"{target.namespace}-{before}({any_of(target.services[side])})-{between}({any_of(target.ports)})"


def _traefik(target: AnalysisTarget, side: str) -> list[str]:
    ingresses = any_of([route["metadata"]["name"] for route in target.routes if route["kind"] == "Ingress"])
    suffix = "" if side == STABLE else f"-{side}"
    names = [
        *_traefik_rules(target, side),
        f"{_backend(target, side)}@kubernetes(crd)?",
        f"{_backend(target, side, between='((http|https|h2c)-)?')}@kubernetesgateway",
        f".+-svc-{target.namespace}-({any_of(target.services[side])})-[0-9]+@kubernetesgateway",
        # Serving nginx's annotations, it names the canary after the stable backend.
        f"{_backend(target, STABLE, before=f'({ingresses})-')}{suffix}@kubernetesingressnginx",
    ]
    return [f'{label}=~"{"|".join(names)}"' for label in ("service", "exported_service")]


def _traefik_rules(target: AnalysisTarget, side: str) -> Iterator[str]:
    """An IngressRoute's rule with one backend is counted under a hash of its match, not under its Service."""
    for route in target.routes:
        if route["kind"] != "IngressRoute":
            continue
        for rule in dig(route, "spec", "routes", default=[]):
            backends = rule.get("services") or []
            if len(backends) == 1 and backends[0]["name"] in target.services[side]:
                name = re.sub("[^a-z0-9]+", "-", "{namespace}-{name}".format(**route["metadata"]))
                yield f"{name}-{hashlib.sha256(rule['match'].encode()).hexdigest()[:20]}@kubernetescrd"


def _nginx(target: AnalysisTarget, side: str) -> list[str]:
    if side != STABLE:
        return [f'canary=~"{_backend(target, side)}"']
    services = any_of(target.services[side])
    return [f'{p}namespace="{target.namespace}",{p}service=~"{services}",canary=""' for p in ("", "exported_")]


def _openshift(target: AnalysisTarget, side: str) -> list[str]:
    services = any_of(target.services[side])
    return [f'{p}namespace="{target.namespace}",{p}service=~"{services}"' for p in ("", "exported_")]


def _contour(target: AnalysisTarget, side: str) -> list[str]:
    return [f'envoy_cluster_name=~"{target.namespace}_({any_of(target.services[side])})_({any_of(target.ports)})"']


def _f5(target: AnalysisTarget, side: str) -> list[str]:
    services = any_of(target.services[side])
    return [f'resource_namespace="{target.namespace}",{p}service=~"{services}"' for p in ("", "exported_")]


def _carries_grpc(route: Json) -> bool:
    protocols = [value for key, value in annotations_of(route).items() if key.endswith("/backend-protocol")]
    return route["kind"] == "GRPCRoute" or any(name.strip().upper().startswith("GRPC") for name in protocols)


def _istio_clients(*matchers: str) -> Selectors:
    """A client knows no pod. By host it knows the side's Service, and by subset its Deployment."""

    def selectors(target: AnalysisTarget, side: str) -> list[str]:
        common = ",".join(
            ['reporter=~"source|waypoint"', f'destination_service_namespace="{target.namespace}"', *matchers]
        )
        service = f'destination_service_name=~"{any_of(target.services.get(side, []))}"'
        if side != STABLE:
            return [f"{common},{service}", f'{common},destination_workload="{suffixed(target.workload, side)}"']
        copies = any_of([suffixed(target.workload, other) for other in (CANARY, BASELINE)])
        return [f'{common},{service},destination_workload!~"{copies}"']

    return selectors


def _sidecars(*matchers: str) -> Selectors:
    """By pod, because a workload's or a Service's label may cover both versions."""

    def selectors(target: AnalysisTarget, side: str) -> list[str]:
        pods = any_of(target.pods[side])
        return [
            ",".join([f'{namespace}="{target.namespace}"', f'{pod}=~"{pods}"', *matchers])
            for namespace, pod in (("namespace", "pod"), ("kubernetes_namespace", "kubernetes_pod_name"))
        ]

    return selectors


SOURCES = {
    "traefik": Source(
        _traefik,
        "traefik_service_requests_total",
        (f'code=~"5..|{_GRPC_SERVER_ERRORS}"',),  # for a gRPC call, the code is its status
        "traefik_service_request_duration_seconds",
        milliseconds=1000,
        by_service=True,
        # It reads a status only from the headers, so a good gRPC call, a crash and a refused connection are all 2.
        known='code!="2"',
        sees_grpc_status=False,
    ),
    "nginx": Source(
        _nginx,
        "nginx_ingress_controller_requests",
        ('status=~"5.."',),
        "nginx_ingress_controller_request_duration_seconds",
        milliseconds=1000,
        by_service=True,
        sees_grpc_status=False,
    ),
    "istio": Source(
        _sidecars('reporter="destination"'),
        "istio_requests_total",
        ('response_code=~"5.."', f'grpc_response_status=~"{_GRPC_SERVER_ERRORS}"'),
        "istio_request_duration_milliseconds",
        # No healthy pod, no connection, a full pool, a broken connection, no answer in time.
        missed=_istio_clients('response_flags=~".*(UH|UF|UO|UC|UT).*"'),
        otherwise=_istio_clients(),
    ),
    "linkerd": Source(
        # Port 4191 is the proxy's own, for its probes and scrapes. The kubelet's probes have a route.
        _sidecars('direction="inbound"', 'target_port!="4191"', 'route_name!="probe"'),
        "response_total",
        ('classification="failure"',),
        "response_latency_ms",
    ),
    "appmesh": Source(
        _sidecars('envoy_cluster_name=~"cds_ingress_.*"'),  # the others are the pod's own calls
        "envoy_cluster_upstream_rq",
        ('envoy_response_code=~"5.."',),
        "envoy_cluster_upstream_rq_time",
    ),
    "openshift": Source(
        _openshift, "haproxy_server_http_responses_total", ('code="5xx"',), "", by_service=True, sees_grpc_status=False
    ),
    "contour": Source(
        _contour,
        "envoy_cluster_upstream_rq",
        ('envoy_response_code=~"5.."',),
        "envoy_cluster_upstream_rq_time",
        by_service=True,
        sees_grpc_status=False,
    ),
    "f5": Source(
        _f5,
        "nginx_ingress_controller_upstream_server_response_latency_ms_count",
        ('code=~"5.."',),
        "nginx_ingress_controller_upstream_server_response_latency_ms",
        by_service=True,
        sees_grpc_status=False,
    ),
}

# A router's name, or the domain of the controller that a Gateway API route reports.
_SOURCE_OF = {
    "traefik": "traefik",
    "traefik.io": "traefik",
    "traefik_ingress": "traefik",
    "traefik_tcp": "traefik",
    "openshift": "openshift",
    "contour": "contour",
    "f5": "f5",
    "nginx": "nginx",
    "istio": "istio",
    "istio.io": "istio",
    "smi": "linkerd",
    "linkerd.io": "linkerd",
    "appmesh": "appmesh",
    "appmesh_v1beta1": "appmesh",
}


def source_for(routers: list[str]) -> str | None:
    """None unless the routers agree."""
    found = {_SOURCE_OF.get(router) for router in routers}
    return found.pop() if len(found) == 1 else None
