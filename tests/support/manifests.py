"""Ordinary objects, as a user would have written them."""

from __future__ import annotations

GATEWAY_API = "gateway.networking.k8s.io/v1"


def resource(api_version: str, kind: str, ns: str | None, name: str, **fields: object) -> dict:
    metadata = {"name": name, "namespace": ns} if ns else {"name": name}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def namespace(name: str) -> dict:
    return resource("v1", "Namespace", None, name)


def deployment(
    ns: str,
    name: str = "web",
    image: str = "shop:v1",
    replicas: int = 10,
    labels: dict[str, str] | None = None,
    drain: int = 0,
) -> dict:
    """`labels` go on the Deployment and its pods, not into the selector. `drain` is a preStop sleep, in seconds."""
    container = {
        "name": "web",
        "image": image,
        "ports": [{"name": "http", "containerPort": 8080}],
        "readinessProbe": {"httpGet": {"path": "/", "port": 8080}},
    }
    if drain:
        container["lifecycle"] = {"preStop": {"sleep": {"seconds": drain}}}
    all_labels = {"app": name, **(labels or {})}
    spec = {
        "replicas": replicas,
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": dict(all_labels)}, "spec": {"containers": [container]}},
    }
    manifest = resource("apps/v1", "Deployment", ns, name, spec=spec)
    manifest["metadata"]["labels"] = all_labels
    return manifest


def service(ns: str, name: str = "web", selector: dict[str, str] | None = None) -> dict:
    spec = {
        "selector": {"app": name} if selector is None else selector,
        "ports": [{"name": "http", "port": 80, "targetPort": 8080}],
    }
    return resource("v1", "Service", ns, name, spec=spec)


def http_route(ns: str, name: str = "web", service: str = "web") -> dict:
    """A route for the host `<ns>.test`. It spells out the defaults, which a stand-in CRD does not apply."""
    gateway = {"group": "gateway.networking.k8s.io", "kind": "Gateway", "namespace": "sandbox", "name": "gateway"}
    rule = {
        "matches": [{"path": {"type": "PathPrefix", "value": "/"}}],
        "backendRefs": [{"group": "", "kind": "Service", "name": service, "port": 80, "weight": 1}],
    }
    spec = {"parentRefs": [gateway], "hostnames": [f"{ns}.test"], "rules": [rule]}
    return resource(GATEWAY_API, "HTTPRoute", ns, name, spec=spec)


def autoscaler(ns: str, name: str = "web", minimum: int = 2, maximum: int = 20, resource_name: str = "cpu") -> dict:
    """An HPA that aims at 100m of CPU, or 100Mi of memory, for each pod."""
    target = {"type": "AverageValue", "averageValue": "100m" if resource_name == "cpu" else "100Mi"}
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
        "minReplicas": minimum,
        "maxReplicas": maximum,
        "metrics": [{"type": "Resource", "resource": {"name": resource_name, "target": target}}],
    }
    return resource("autoscaling/v2", "HorizontalPodAutoscaler", ns, name, spec=spec)


def kubeconfig(server: str, token: str, ca_cert: str | None = None) -> dict:
    cluster = {"server": server, "certificate-authority": ca_cert} if ca_cert else {"server": server}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "sandbox", "cluster": cluster}],
        "users": [{"name": "sandbox", "user": {"token": token}}],
        "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
        "current-context": "sandbox",
    }
