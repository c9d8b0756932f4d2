"""The request metrics of each router and mesh, as PromQL for raw counters."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from .._model.documents import dig
from .._model.steps import STABLE
from .target import AnalysisTarget, any_of

# Label matchers for one side. There are several where Prometheus set-ups name a label differently.
Selectors = Callable[[AnalysisTarget, str], list[str]]


@dataclass(frozen=True)
class Source:
    selectors: Selectors
    counter: str
    failed: str  # the matcher for the requests that count as errors
    histogram: str
    milliseconds: float = 1  # in one unit of the histogram
    by_service: bool = False  # or else by pod

    def requests(self, target: AnalysisTarget, side: str) -> str:
        return self._sum(self.counter, self.selectors(target, side))

    def errors(self, target: AnalysisTarget, side: str) -> str:
        return self._sum(self.counter, [f"{each},{self.failed}" for each in self.selectors(target, side)])

    def buckets(self, target: AnalysisTarget, side: str) -> str:
        return self._sum(f"{self.histogram}_bucket", self.selectors(target, side))

    @staticmethod
    def _sum(metric: str, selectors: list[str]) -> str:
        """Each scraped process stays apart, so that the restart of one can be seen."""
        return f"sum by (job, instance, le) ({' or '.join(f'{metric}{{{each}}}' for each in selectors)})"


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
        'code=~"5.."',
        "traefik_service_request_duration_seconds",
        milliseconds=1000,
        by_service=True,
    ),
    "nginx": Source(
        _nginx,
        "nginx_ingress_controller_requests",
        'status=~"5.."',
        "nginx_ingress_controller_request_duration_seconds",
        milliseconds=1000,
        by_service=True,
    ),
    "istio": Source(
        _sidecars('reporter="destination"'),
        "istio_requests_total",
        'response_code=~"5.."',
        "istio_request_duration_milliseconds",
    ),
    "linkerd": Source(
        # Port 4191 is the proxy's own, for probes and scrapes.
        _sidecars('direction="inbound"', 'target_port!="4191"'),
        "response_total",
        'classification="failure"',
        "response_latency_ms",
    ),
    "appmesh": Source(
        _sidecars(), "envoy_cluster_upstream_rq", 'envoy_response_code=~"5.."', "envoy_cluster_upstream_rq_time"
    ),
}

# A router's name, or the domain of the controller that a Gateway API route reports.
_SOURCE_OF = {
    "traefik": "traefik",
    "traefik.io": "traefik",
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
