"""One application behind each router, as its owner might have written it.

Everywhere `/` leads to the Service web. Where the router has paths, `/other` leads to the Service other; where it
has lists of backends, `/mixed` is shared 80 to 20 between the two.
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
import threading
from collections.abc import Callable, Iterable

import pytest

from tests.support import manifests, routing_model
from tests.support.api import Api, ApiError
from tests.support.app import App
from tests.support.manifests import resource

ALB = "alb.ingress.kubernetes.io/"
MESH = "appmesh.k8s.aws"


def gateway(ns: str) -> list[dict]:
    def rule(path: str, **weights: int) -> dict:
        backends = [{"group": "", "kind": "Service", "name": n, "port": 80, "weight": w} for n, w in weights.items()]
        return {"matches": [{"path": {"type": "PathPrefix", "value": path}}], "backendRefs": backends}

    route = manifests.http_route(ns)
    stamp = {"type": "ResponseHeaderModifier", "responseHeaderModifier": {"set": [{"name": "x-team", "value": "a"}]}}
    route["spec"]["rules"] = [
        {**rule("/", web=1), "filters": [stamp]},
        rule("/other", other=1),
        rule("/mixed", web=80, other=20),
    ]
    return [route]


def grpc(ns: str) -> list[dict]:
    route = {**gateway(ns)[0], "kind": "GRPCRoute"}
    for rule in route["spec"]["rules"]:
        if service := rule.pop("matches")[0]["path"]["value"].strip("/"):
            rule["matches"] = [{"method": {"type": "Exact", "service": service}}]
        rule.pop("filters", None)
    return [route]


def ingress(ns: str, ingress_class: str, paths: dict[str, str], host: str | None = None) -> dict:
    """A backend that starts with @ is an ALB action."""

    def backend(name: str) -> dict:
        port = {"name": "use-annotation"} if name.startswith("@") else {"number": 80}
        return {"service": {"name": name.lstrip("@"), "port": port}}

    listed = [{"path": path, "pathType": "Prefix", "backend": backend(name)} for path, name in paths.items()]
    spec = {"ingressClassName": ingress_class, "rules": [{"host": host or f"{ns}.test", "http": {"paths": listed}}]}
    return resource("networking.k8s.io/v1", "Ingress", ns, "web", spec=spec)


def nginx(ns: str) -> list[dict]:
    return [ingress(ns, "nginx", {"/": "web", "/other": "other"})]


def alb_action(**weights: int) -> dict:
    groups = [{"serviceName": name, "servicePort": "80", "weight": weight} for name, weight in weights.items()]
    return {"type": "forward", "forwardConfig": {"targetGroups": groups}}


def alb(ns: str) -> list[dict]:
    route = ingress(ns, "alb", {"/": "web", "/other": "other", "/mixed": "@mixed"})
    action = json.dumps(alb_action(web=80, other=20), sort_keys=True, separators=(",", ":"))
    route["metadata"]["annotations"] = {ALB + "target-type": "ip", ALB + "actions.mixed": action}
    return [route]


def istio(ns: str, subset: str | None = None) -> list[dict]:
    def to(host: str, **fields: object) -> dict:
        return {"destination": {"host": host, **({"subset": subset} if subset and host == "web" else {})}, **fields}

    http = [
        {"match": [{"uri": {"prefix": "/other"}}], "route": [to("other")]},
        {"match": [{"uri": {"prefix": "/mixed"}}], "route": [to("web", weight=80), to("other", weight=20)]},
        {"name": "main", "route": [to("web")], "timeout": "5s"},
    ]
    tls = [{"match": [{"sniHosts": [f"{ns}.test"]}], "route": [to("web")]}]
    spec = {"hosts": [f"{ns}.test"], "http": http, "tls": tls, "tcp": [{"route": [to("web")]}]}
    rule = {"host": "web", "trafficPolicy": {"tls": {"mode": "ISTIO_MUTUAL"}}}
    if subset:
        rule["subsets"] = [{"name": subset, "labels": {"track": subset}}]
    version = "networking.istio.io/v1"
    return [
        resource(version, "VirtualService", ns, "web", spec=spec),
        resource(version, "DestinationRule", ns, "web", spec=rule),
    ]


def traefik(ns: str) -> list[dict]:
    def route(path: str, *services: dict) -> dict:
        return {"kind": "Rule", "match": f"Host(`{ns}.test`) && PathPrefix(`{path}`)", "services": list(services)}

    web, other = {"name": "web", "port": 80}, {"name": "other", "port": 80}
    routes = [route("/", web), route("/other", other), route("/mixed", {**web, "weight": 80}, {**other, "weight": 20})]
    routes[1]["priority"] = routes[2]["priority"] = 500
    return [resource("traefik.io/v1alpha1", "IngressRoute", ns, "web", spec={"routes": routes})]


def traefik_service(ns: str) -> list[dict]:
    (route,) = traefik(ns)
    route["spec"]["routes"][0]["services"] = [{"name": "split", "kind": "TraefikService"}]
    spec = {"weighted": {"services": [{"name": "web", "port": 80, "weight": 3}]}}
    return [resource("traefik.io/v1alpha1", "TraefikService", ns, "split", spec=spec), route]


def smi(ns: str, version: str = "v1alpha4") -> list[dict]:
    spec = {"service": "shop", "backends": [{"service": "web", "weight": "1" if version == "v1alpha1" else 100}]}
    root = manifests.service(ns, "shop", {"app": "web"})
    return [resource(f"split.smi-spec.io/{version}", "TrafficSplit", ns, "web", spec=spec), root]


def emissary(ns: str) -> list[dict]:
    def mapping(name: str, prefix: str) -> dict:
        spec = {"hostname": f"{ns}.test", "prefix": prefix, "service": f"http://{name}.{ns}:80", "timeout_ms": 5000}
        return resource("getambassador.io/v3alpha1", "Mapping", ns, name, spec=spec)

    return [mapping("web", "/"), mapping("other", "/other")]


def app_mesh(ns: str) -> list[dict]:
    def route(name: str, priority: int, prefix: str, **weights: int) -> dict:
        targets = [{"virtualNodeRef": {"name": f"{node}-node"}, "weight": w} for node, w in weights.items()]
        http = {"match": {"prefix": prefix}, "action": {"weightedTargets": targets}}
        return {"name": name, "priority": priority, "httpRoute": http}

    def node(name: str) -> dict:
        spec = {"podSelector": {"matchLabels": {"app": name}}, "listeners": listeners, "awsName": f"{name}_{ns}"}
        spec["serviceDiscovery"] = {"dns": {"hostname": f"{name}.{ns}.svc.cluster.local"}}
        return resource(f"{MESH}/v1beta2", "VirtualNode", ns, f"{name}-node", spec=spec)

    listeners = [{"portMapping": {"port": 80, "protocol": "http"}}]
    routes = [route("other", 10, "/other", other=1), route("mixed", 20, "/mixed", web=80, other=20)]
    spec = {"listeners": listeners, "routes": [*routes, route("main", 30, "/", web=1)]}
    return [resource(f"{MESH}/v1beta2", "VirtualRouter", ns, "web", spec=spec), node("web"), node("other")]


def legacy_app_mesh(ns: str) -> list[dict]:
    def route(prefix: str, **weights: int) -> dict:
        targets = [{"virtualNodeName": name, "weight": weight} for name, weight in weights.items()]
        return {"http": {"match": {"prefix": prefix}, "action": {"weightedTargets": targets}}}

    def node(name: str) -> dict:
        spec = {"meshName": "mesh", "serviceDiscovery": {"dns": {"hostName": f"{name}.{ns}"}}}
        return resource(f"{MESH}/v1beta1", "VirtualNode", ns, name, spec=spec)

    routes = [route("/other", other=1), route("/mixed", web=80, other=20), route("/", web=1)]
    service = resource(f"{MESH}/v1beta1", "VirtualService", ns, "web", spec={"meshName": "mesh", "routes": routes})
    return [service, node("web"), node("other")]


@dataclasses.dataclass(frozen=True)
class Example:
    router: str
    routes: Callable[[str], list[dict]]  # the first is the one that carries the weight of `/`
    model: routing_model.Model
    features: str  # what steps can use here
    paths: str = "/other /mixed"
    evidence: str = "delay"
    selector: dict[str, str] = dataclasses.field(default_factory=dict)  # more labels that the Deployment selects on

    def can(self, feature: str) -> bool:
        return feature in self.features.split()

    def objects(self, ns: str, replicas: int = 2) -> list[dict]:
        web = manifests.deployment(ns, replicas=replicas, labels=self.selector)
        web["spec"]["selector"]["matchLabels"].update(self.selector)
        other = [manifests.deployment(ns, "other", "other:o1", replicas=1), manifests.service(ns, "other")]
        routes = self.routes(ns)
        routes[0]["metadata"].setdefault("annotations", {})["team"] = "checkout"
        return [web, manifests.service(ns), *other, *routes]

    def install(self, app: App, replicas: int = 2) -> App:
        return app.install(*self.objects(app.namespace, replicas))

    def where(self, app: App, path: str = "/", **request: object) -> routing_model.Outcome:
        return self.model(read_routes(app, self), routing_model.Request(app.host, path, **request))


def read_routes(app: App, example: Example) -> list[dict]:
    kinds = {f"{item['apiVersion']}/{item['kind']}" for item in example.routes(app.namespace)}
    made = {"traefik": "TraefikService", "traefik_ingress": "IngressRoute TraefikService", "smi": "HTTPRouteGroup"}
    kinds |= set(made.get(example.router, "").split())
    found = [item for kind in kinds for item in app.api.list(kind, app.namespace)]
    return list({(item["kind"], item["metadata"]["name"]): item for item in found}.values())


_ALL = "match beside_weight destinations"
EXAMPLES = {
    "httproute": Example("gateway", gateway, routing_model.gateway, f"{_ALL} mirror sticky", evidence="status"),
    "grpcroute": Example("gateway", grpc, routing_model.gateway, f"{_ALL} mirror", evidence="status"),
    "nginx": Example("nginx", nginx, routing_model.nginx, "match beside_weight", "/other"),
    "alb": Example("alb", alb, routing_model.alb, f"{_ALL} sticky"),
    "istio_host": Example("istio", istio, routing_model.istio, f"{_ALL} mirror sticky"),
    "istio_subset": Example(
        "istio", lambda ns: istio(ns, "main"), routing_model.istio, f"{_ALL} mirror sticky", selector={"track": "main"}
    ),
    "ingressroute": Example("traefik", traefik, routing_model.traefik, f"{_ALL} mirror sticky"),
    "traefikservice": Example("traefik", traefik_service, routing_model.traefik, f"{_ALL} mirror sticky"),
    "smi": Example("smi", smi, routing_model.smi, "match destinations", ""),
    "emissary": Example("emissary", emissary, routing_model.emissary, f"{_ALL} mirror", "/other"),
    "appmesh": Example("appmesh", app_mesh, routing_model.app_mesh, _ALL, evidence="status"),
}
# These need other CRDs than the sandbox's.
OLDER_EXAMPLES = {
    "appmesh_v1beta1": Example("appmesh_v1beta1", legacy_app_mesh, routing_model.legacy_app_mesh, "destinations"),
    "smi_v1alpha1": Example("smi", lambda ns: smi(ns, "v1alpha1"), routing_model.smi, "destinations", ""),
    "smi_v1alpha2": Example("smi", lambda ns: smi(ns, "v1alpha2"), routing_model.smi, "destinations", ""),
}


def mostly_soak(names: Iterable[str], *always: str) -> list:
    """Test parameters of which only those in `always` run outside the soak."""
    return [name if name in always else pytest.param(name, marks=pytest.mark.soak) for name in names]


class AppMeshController:
    """Stands in for the controller: while it is entered, it reports every VirtualRouter as active and current."""

    def __init__(self, scope: App | Api) -> None:
        """For one application, or for every namespace."""
        self._api, self._namespace = (scope.api, scope.namespace) if isinstance(scope, App) else (scope, None)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> AppMeshController:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._stopping.wait(0.1):
            for router in self._api.list("VirtualRouter", self._namespace):
                metadata = router["metadata"]
                if router.get("status", {}).get("observedGeneration") != metadata["generation"]:
                    conditions = [{"type": "VirtualRouterActive", "status": "True"}]
                    body = {"status": {"observedGeneration": metadata["generation"], "conditions": conditions}}
                    with contextlib.suppress(ApiError):  # deleted meanwhile
                        self._api.patch(
                            "VirtualRouter", metadata["namespace"], metadata["name"], body, subresource="status"
                        )
