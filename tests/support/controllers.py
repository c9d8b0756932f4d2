"""Applications laid out as Argo Rollouts, Flagger and Kruise Rollouts leave them between releases. None runs."""

from __future__ import annotations

import copy
import dataclasses
import json
from collections.abc import Callable

from tests.support import manifests, router_examples
from tests.support.app import App
from tests.support.manifests import resource
from tests.support.waiting import wait_for

ARGO, FLAGGER, KRUISE = (
    "argoproj.io/v1alpha1/Rollout",
    "flagger.app/v1beta1/Canary",
    "rollouts.kruise.io/v1beta1/Rollout",
)
HASH, STABLE, EARLIER = "rollouts-pod-template-hash", "6cf78c66c5", "59d8f7b4d"
MANAGED_BY = {"argo-rollouts.argoproj.io/managed-by-rollouts": "web"}
NGINX = "nginx.ingress.kubernetes.io/"
ISTIO = "networking.istio.io/v1"
REPLICAS = 2


def with_metadata(item: dict, **metadata: object) -> dict:
    return {**item, "metadata": {**item["metadata"], **metadata}}


def owned_by(owner: dict, item: dict) -> dict:
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
    return with_metadata(item, ownerReferences=[reference | {key: owner["metadata"][key] for key in ("name", "uid")}])


def create_resource(app: App, kind: str, spec: dict, status: dict, **metadata: object) -> dict:
    api_version, _slash, name = kind.rpartition("/")
    app.api.create(with_metadata(resource(api_version, name, app.namespace, "web", spec=spec), **metadata), "owner")
    return set_status(app, kind, **status)


def set_status(app: App, kind: str, **status: object) -> dict:
    return app.patch(kind, "web", {"status": status}, subresource="status", manager="controller")


# Routes, for Services by weight


def http_route(ns: str, weights: dict[str, int]) -> list[dict]:
    route = manifests.http_route(ns)
    (backend,) = route["spec"]["rules"][0]["backendRefs"]
    route["spec"]["rules"][0]["backendRefs"] = [{**backend, "name": n, "weight": w} for n, w in weights.items()]
    return [route]


def canary_ingress(ns: str, name: str) -> dict:
    notes = {NGINX + "canary": "true", NGINX + "canary-weight": "0"}
    return with_metadata(router_examples.ingress(ns, "nginx", {"/": "web-canary"}), name=name, annotations=notes)


def virtual_service(ns: str, weights: dict[str, int]) -> list[dict]:
    split = [{"destination": {"host": name}, "weight": weight} for name, weight in weights.items()]
    http = [{"match": [{"headers": {"x-beta": {"exact": "1"}}}], "route": split}, {"route": split[:1]}]
    return [resource(ISTIO, "VirtualService", ns, "web", spec={"hosts": ["web"], "http": http})]


def istio_by_host(ns: str, weights: dict[str, int]) -> list[dict]:
    policy = {"tls": {"mode": "ISTIO_MUTUAL"}}
    rules = [resource(ISTIO, "DestinationRule", ns, n, spec={"host": n, "trafficPolicy": policy}) for n in weights]
    return [*virtual_service(ns, weights), *rules]


def istio_by_subset(ns: str) -> list[dict]:
    split = [{"destination": {"host": "web", "subset": n}, "weight": w} for n, w in (("stable", 100), ("canary", 0))]
    subsets = [{"name": name, "labels": {"app": "web", HASH: STABLE}} for name in ("stable", "canary")]
    rule = resource(ISTIO, "DestinationRule", ns, "web", spec={"host": "web", "subsets": subsets})
    route = resource(ISTIO, "VirtualService", ns, "web", spec={"hosts": ["web"], "http": [{"route": split}]})
    return [route, with_metadata(rule, annotations=MANAGED_BY)]


def traffic_split(ns: str, weights: dict[str, int]) -> list[dict]:
    spec = {"service": "web", "backends": [{"service": name, "weight": weight} for name, weight in weights.items()]}
    return [resource("split.smi-spec.io/v1alpha4", "TrafficSplit", ns, "web", spec=spec)]


def traefik_service(ns: str, weights: dict[str, int]) -> list[dict]:
    services = [{"name": name, "namespace": ns, "port": 80, "weight": weight} for name, weight in weights.items()]
    return [resource("traefik.io/v1alpha1", "TraefikService", ns, "web", spec={"weighted": {"services": services}})]


def ingress_route(ns: str) -> list[dict]:
    rule = {"kind": "Rule", "match": f"Host(`{ns}.test`)", "services": [{"name": "web", "kind": "TraefikService"}]}
    return [resource("traefik.io/v1alpha1", "IngressRoute", ns, "web", spec={"routes": [rule]})]


def http_proxy(ns: str, weights: dict[str, int]) -> list[dict]:
    def service(name: str, weight: int) -> dict:
        header = {"name": "l5d-dst-override", "value": f"{name}.{ns}.svc.cluster.local:80"}
        return {"name": name, "port": 80, "weight": weight, "requestHeadersPolicy": {"set": [header]}}

    routes = [{"conditions": [{"prefix": "/"}], "services": [service(*each) for each in weights.items()]}]
    return [resource("projectcontour.io/v1", "HTTPProxy", ns, "web", spec={"routes": routes})]


def apisix_route(ns: str, weights: dict[str, int]) -> list[dict]:
    backends = [{"serviceName": name, "servicePort": 80, "weight": weight} for name, weight in weights.items()]
    rule = {"name": "main", "match": {"hosts": [f"{ns}.test"], "paths": ["/*"]}, "backends": backends}
    return [resource("apisix.apache.org/v2", "ApisixRoute", ns, "web", spec={"http": [rule]})]


def alb_ingress(ns: str) -> list[dict]:
    action = json.dumps(router_examples.alb_action(**{"web": 100, "web-canary": 0}))
    notes = {router_examples.ALB + "actions.web": action, router_examples.ALB + "target-type": "ip"}
    notes["rollouts.argoproj.io/managed-alb-actions"] = json.dumps({"web": [router_examples.ALB + "actions.web"]})
    return [with_metadata(router_examples.ingress(ns, "alb", {"/": "@web"}), annotations=notes)]


def plain_ingress(ns: str) -> list[dict]:
    return [router_examples.ingress(ns, "nginx", {"/": "web"})]


def scaled_object(ns: str, name: str, **metadata: object) -> dict:
    spec = {"scaleTargetRef": {"name": name}, "minReplicaCount": 1, "triggers": [{"type": "cron", "metadata": {}}]}
    return with_metadata(resource("keda.sh/v1alpha1", "ScaledObject", ns, name, spec=spec), **metadata)


Objects = Callable[[str], list[dict]]
ARGO_WEIGHTS, FLAGGER_WEIGHTS = {"web": 100, "web-canary": 0}, {"web-primary": 100, "web-canary": 0}
SUBSETS = {"name": "web", "stableSubsetName": "stable", "canarySubsetName": "canary"}
TWO_SERVICES = {"stableService": "web", "canaryService": "web-canary"}


@dataclasses.dataclass(frozen=True)
class Argo:
    strategy: dict
    steered: tuple[str, ...] = ("web", "web-canary")  # the Services with its hash
    users: Objects = lambda ns: http_route(ns, ARGO_WEIGHTS)
    generated: Objects = lambda ns: []
    by_reference: bool = False
    autoscaled: bool = False
    role: dict = dataclasses.field(default_factory=dict)  # labels of the stable pods
    kind, title = ARGO, "rollout/web"

    def install(self, app: App, drain: int = 0) -> App:
        ns = app.namespace
        deployment = manifests.deployment(ns, replicas=0, drain=drain)
        spec = {**deployment["spec"], "replicas": REPLICAS, "strategy": self.strategy}
        if self.by_reference:
            app.install(deployment)
            del spec["template"]
            spec["workloadRef"] = {
                "apiVersion": "apps/v1",
                "kind": "Deployment",
                "name": "web",
                "scaleDown": "onsuccess",
            }
        status = {
            "phase": "Healthy",
            "stableRS": STABLE,
            "currentPodHash": STABLE,
            "canary": {"stablePingPong": "pong"},
        }
        rollout = create_resource(app, ARGO, spec, status)
        for revision, image, pods in ((EARLIER, "shop:v0", 0), (STABLE, "shop:v1", REPLICAS)):
            labels = {"app": "web", HASH: revision}
            own = manifests.deployment(ns, image=image, replicas=pods, labels=labels | self.role, drain=drain)
            own["spec"]["selector"]["matchLabels"] = labels
            app.api.create(owned_by(rollout, with_metadata(own, name=f"web-{revision}") | {"kind": "ReplicaSet"}))
        for name in {"web", *self.steered}:
            app.install(manifests.service(ns, name, {"app": "web", **(self.role if name == "web" else {})}))
        for name in self.steered:
            app.patch("Service", name, {"metadata": {"annotations": MANAGED_BY}, "spec": {"selector": {HASH: STABLE}}})
        for item in self.generated(ns):
            app.api.create(owned_by(rollout, item))
        if self.autoscaled:
            autoscaler = manifests.autoscaler(ns, minimum=1)
            autoscaler["spec"]["scaleTargetRef"].update(apiVersion="argoproj.io/v1alpha1", kind="Rollout")
            app.install(autoscaler)
        return _ready(app.install(*self.users(ns)), "ReplicaSet", f"web-{STABLE}", self.title)


@dataclasses.dataclass(frozen=True)
class Flagger:
    provider: str
    generated: Objects = lambda ns: []
    users: Objects = lambda ns: []
    autoscaler: str = ""
    configured: bool = False
    kind, title = FLAGGER, "canary/web"

    def install(self, app: App, drain: int = 0) -> App:
        ns, target = app.namespace, {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
        spec = {"provider": self.provider, "targetRef": target, "service": {"port": 80}}
        if self.provider.startswith("gatewayapi"):
            spec["service"]["gatewayRefs"] = [{"name": "gateway", "namespace": "sandbox"}]
        spec["analysis"] = {"interval": "1m", "threshold": 2, "stepWeight": 20}
        canary = create_resource(
            app,
            FLAGGER,
            {**spec, "revertOnDeletion": True},
            {"phase": "Succeeded"},
            finalizers=["finalizer.flagger.app"],
        )
        own = manifests.deployment(ns, replicas=0, drain=drain)
        primary = manifests.deployment(ns, "web-primary", replicas=REPLICAS, drain=drain)
        primary["spec"]["template"]["metadata"]["annotations"] = {"flagger-id": "4f1c"}
        users, made = [own, *self.users(ns)], [primary, *self.generated(ns)]
        for name, pods in (("web", "web-primary"), ("web-primary", "web-primary"), ("web-canary", "web")):
            notes = {"kustomize.toolkit.fluxcd.io/reconcile": "disabled"}
            made.append(with_metadata(manifests.service(ns, name, {"app": pods}), annotations=notes))
        for item, suffix, objects in ((own, "", users), (primary, "-primary", made)):
            if self.configured:
                sources = [{"configMapRef": {"name": f"settings{suffix}"}}, {"secretRef": {"name": f"token{suffix}"}}]
                item["spec"]["template"]["spec"]["containers"][0]["envFrom"] = sources
                objects.insert(0, resource("v1", "ConfigMap", ns, f"settings{suffix}", data={"colour": "blue"}))
                objects.insert(0, resource("v1", "Secret", ns, f"token{suffix}", data={"token": "c2VzYW1l"}))
            if self.autoscaler == "hpa":
                objects.append(manifests.autoscaler(ns, f"web{suffix}", minimum=1))
            if self.autoscaler == "keda":
                paused = {} if suffix else {"autoscaling.keda.sh/paused-replicas": "0"}
                objects.append(scaled_object(ns, f"web{suffix}", annotations=paused))
        for item in made:
            app.api.create(owned_by(canary, item), "flagger")
        return _ready(app.install(*users), "Deployment", "web-primary", self.title)


@dataclasses.dataclass(frozen=True)
class Kruise:
    paused: bool = False
    kind, title = KRUISE, "rollout/web"

    def install(self, app: App, drain: int = 0) -> App:
        app.install_web(replicas=REPLICAS, drain=drain)
        marks = {"metadata": {"labels": {"rollouts.kruise.io/workload-type": "deployment"}}}
        app.patch("Deployment", "web", {**marks, "spec": {"paused": self.paused or None}}, manager="kruise")
        routing = {"service": "web", "gateway": {"httpRouteName": "web"}}
        spec = {"workloadRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}}
        spec["strategy"] = {"canary": {"steps": [{"replicas": 1}], "trafficRoutings": [routing]}}
        status = {"phase": "Healthy", "currentStepIndex": 1, "currentStepState": "Completed"}
        create_resource(app, KRUISE, spec, status, finalizers=["rollouts.kruise.io/rollout"])
        app.await_rolled_out()
        return _ready(app, "Deployment", "web", self.title)


def _ready(app: App, kind: str, name: str, title: str) -> App:
    wait_for(lambda: app.get(kind, name).get("status", {}).get("readyReplicas") == REPLICAS, 60, f"the pods of {name}")
    app.variables["workload"] = title
    return app


def canary(**routing: object) -> dict:
    return {"canary": {**TWO_SERVICES, "trafficRouting": routing, "steps": [{"setWeight": 20}, {"pause": {}}]}}


def alone(ns: str) -> list[dict]:
    return http_route(ns, {"web": 1})


LAYOUTS: dict[str, Argo | Flagger | Kruise] = {
    "argo_basic": Argo({"canary": {"maxSurge": 1}}, (), alone),
    "argo_gateway": Argo(canary(plugins={"argoproj-labs/gatewayAPI": {"httpRoute": "web"}}), autoscaled=True),
    "argo_reference": Argo(canary(plugins={"argoproj-labs/gatewayAPI": {"httpRoute": "web"}}), by_reference=True),
    "argo_blue_green": Argo(
        {
            "blueGreen": {
                "activeService": "web",
                "previewService": "preview",
                "activeMetadata": {"labels": {"role": "on"}},
            }
        },
        ("web", "preview"),
        alone,
        role={"role": "on"},
    ),
    "argo_unrouted": Argo({"canary": TWO_SERVICES}, users=lambda ns: []),
    "argo_ping_pong": Argo({"canary": {"pingPong": {"pingService": "web-canary", "pongService": "web"}}}),
    "argo_nginx": Argo(
        canary(nginx={"stableIngress": "web"}),
        users=plain_ingress,
        generated=lambda ns: [canary_ingress(ns, "web-web-canary")],
    ),
    "argo_alb": Argo(canary(alb={"ingress": "web", "servicePort": 80}), users=alb_ingress),
    "argo_istio_hosts": Argo(
        canary(istio={"virtualService": {"name": "web"}}), users=lambda ns: virtual_service(ns, ARGO_WEIGHTS)
    ),
    "argo_istio_subsets": Argo(
        {"canary": {"trafficRouting": {"istio": {"destinationRule": SUBSETS}}}}, (), istio_by_subset
    ),
    "argo_smi": Argo(canary(smi={}), users=lambda ns: [], generated=lambda ns: traffic_split(ns, ARGO_WEIGHTS)),
    "argo_traefik": Argo(
        canary(traefik={"weightedTraefikServiceName": "web"}),
        users=lambda ns: [*traefik_service(ns, ARGO_WEIGHTS), *ingress_route(ns)],
    ),
    "flagger_kubernetes": Flagger("kubernetes", autoscaler="keda"),
    "flagger_gateway": Flagger(
        "gatewayapi:v1", lambda ns: http_route(ns, FLAGGER_WEIGHTS), autoscaler="hpa", configured=True
    ),
    "flagger_nginx": Flagger("nginx", lambda ns: [canary_ingress(ns, "web-canary")], plain_ingress),
    "flagger_istio": Flagger("istio", lambda ns: istio_by_host(ns, FLAGGER_WEIGHTS)),
    "flagger_smi": Flagger("linkerd", lambda ns: traffic_split(ns, {"web-canary": 0, "web-primary": 100})),
    "flagger_traefik": Flagger("traefik", lambda ns: traefik_service(ns, {"web-primary": 100}), ingress_route),
    "flagger_contour": Flagger("contour", lambda ns: http_proxy(ns, FLAGGER_WEIGHTS)),
    "flagger_apisix": Flagger("apisix", lambda ns: apisix_route(ns, FLAGGER_WEIGHTS)),
    "kruise": Kruise(),
    "kruise_paused": Kruise(paused=True),
}


def assert_adopted(app: App, kind: str) -> None:
    """The Deployment alone serves, and but for the copy of the resource nothing tells of its controller or of us."""
    assert app.get(kind) is None
    wait_for(lambda: not app.api.list("ReplicaSet", app.namespace, "app=web-primary"), 30, "the garbage collector")
    assert (app.image(), app.get("Deployment")["spec"].get("paused")) in (("shop:v1", None), ("shop:v1", False))
    assert [pod["metadata"]["labels"]["app"] for pod in app.pods()] == ["web"] * REPLICAS
    assert app.get("Service")["spec"]["selector"].keys() <= {"app", "role"}
    left = copy.deepcopy(app.api.snapshot(app.namespace))
    left |= {("ReplicaSet", item["metadata"]["name"]): item for item in app.api.list("ReplicaSet", app.namespace)}
    for (of_kind, name), item in left.items():
        item.pop("status", None)
        item["metadata"].pop("managedFields", None)
        for sign in (HASH, "argoproj.io", "-primary", "flagger", "kruise.io", "adopting", "held-", "paused-", "fluxcd"):
            assert name.endswith("-rollout-copy") or sign not in json.dumps(item), f"{of_kind} {name} has {sign}"
