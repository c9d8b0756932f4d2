"""The routers that ship as data, in the form of `rollout_router_kinds`. One that needs only weights is one entry."""

from __future__ import annotations

from ..._model.documents import Json

_F5: Json = {
    "name": "f5",
    "api": "k8s.nginx.org/v1",
    "backends": "splits",
    "lone": "action",
    "service": ["action.pass", "action.proxy.upstream"],
    "via": {"list": "spec.upstreams", "key": "name", "service": "service"},
    "weight": {"default": 0, "total": 100},
    "accepted": {"field": "status.state", "values": ["Valid", "Warning"]},
    "settle": "10s",  # each change reloads NGINX
}
_GATEWAY_API: Json = {
    "api": [f"gateway.networking.k8s.io/{version}" for version in ("v1", "v1alpha3", "v1alpha2")],
    "rules": "spec.rules[*]",
    "backends": "backendRefs",
    "service": "name",
    "namespace": "namespace",
    "only": {"kind": "Service", "group": ""},
    "max_backends": 16,
    "accepted": {"conditions": "status.parents[*].conditions", "types": ["Accepted", "ResolvedRefs"]},
}

DESCRIPTIONS: list[Json] = [
    {
        "name": "openshift",
        "kind": "Route",
        "api": "route.openshift.io/v1",
        "rules": "spec",
        "backends": ["to", "alternateBackends"],
        "service": "name",
        "weight": {"default": 100, "max": 256},
        "max_backends": 4,
        "accepted": {"conditions": "status.ingress[*].conditions", "types": "Admitted"},
        "settle": "10s",  # it reloads at most once in 5 s
    },
    {
        "name": "contour",
        "kind": "HTTPProxy",
        "api": "projectcontour.io/v1",
        "rules": ["spec.routes[*]", "spec.tcpproxy"],
        "backends": "services",
        "service": "name",
        "skip": {"mirror": True},
        "weight": {"default": 0, "all_zero": "equal"},
        "accepted": {"conditions": "status.conditions", "types": "Valid"},
    },
    {
        "name": "apisix",
        "kind": "ApisixRoute",
        "api": "apisix.apache.org/v2",
        "rules": "spec.http[*]",
        "backends": ["backends", "upstreams"],
        "service": "serviceName",
        "weight": {"default": 100},
        "copy_with_service": "ApisixUpstream",
        "accepted": {"conditions": "status.conditions", "types": "Accepted"},
    },
    {**_F5, "kind": "VirtualServer", "rules": ["spec.routes[*]", "spec.routes[*].matches[*]"]},
    {**_F5, "kind": "VirtualServerRoute", "rules": ["spec.subroutes[*]", "spec.subroutes[*].matches[*]"]},
    {**_GATEWAY_API, "name": "tcproute", "kind": "TCPRoute"},
    {**_GATEWAY_API, "name": "tlsroute", "kind": "TLSRoute"},
    {
        "name": "traefik_tcp",
        "kind": "IngressRouteTCP",
        "api": "traefik.io/v1alpha1",
        "rules": "spec.routes[*]",
        "backends": "services",
        "service": "name",
        "namespace": "namespace",
    },
]
