"""EndpointSlices, and what the sandbox's Gateway reports about its routes."""

from __future__ import annotations

from tests.support.kruise import is_ready
from tests.support.memory.controllers import workload
from tests.support.memory.store import Store, is_terminating, labels_of

GATEWAY = ("sandbox", "gateway")


def run_endpoint_slices(store: Store) -> None:
    for service in store.list("Service"):
        if not service["spec"].get("selector"):
            continue
        live = {item["metadata"]["name"]: item for item in store.owned_by(service, "discovery.k8s.io/EndpointSlice")}
        labels = {**labels_of(service), "kubernetes.io/service-name": service["metadata"]["name"]}
        for content in _slices(store, service):
            name = f"{service['metadata']['name']}-{workload.template_hash(content['ports'])[:5]}"
            if name in live:
                store.put(live.pop(name) | content)
            else:
                store.add(
                    workload.dependent(service, "discovery.k8s.io/v1", "EndpointSlice", name, labels=labels) | content
                )
        for item in live.values():
            store.remove(item)


def _slices(store: Store, service: dict) -> list[dict]:
    """One for each way in which the pods resolve the Service's ports, or an empty one."""
    slices: dict[str, dict] = {}
    for pod in store.list("Pod", service["metadata"]["namespace"]):
        selected = service["spec"]["selector"].items() <= labels_of(pod).items()
        if selected and "podIP" in pod["status"] and not workload.has_finished(pod):
            ports = _ports(service, pod)
            slices.setdefault(str(ports), {"ports": ports, "endpoints": []})["endpoints"].append(_endpoint(pod))
    return [{"addressType": "IPv4", **content} for content in slices.values() or [{"ports": None, "endpoints": None}]]


def _ports(service: dict, pod: dict) -> list[dict]:
    """Without those whose target is a name that the pod does not declare."""
    declared = [port for container in pod["spec"]["containers"] for port in container.get("ports", [])]
    numbers = {port.get("name"): port["containerPort"] for port in declared}
    targets = [(port, numbers.get(port["targetPort"], port["targetPort"])) for port in service["spec"].get("ports", [])]
    return [
        {"name": port.get("name", ""), "protocol": port["protocol"], "port": target}
        for port, target in targets
        if isinstance(target, int)
    ]


def _endpoint(pod: dict) -> dict:
    serving = is_ready({**pod, "metadata": {}})
    return {
        "addresses": [pod["status"]["podIP"]],
        "conditions": {"ready": is_ready(pod), "serving": serving, "terminating": is_terminating(pod)},
        "nodeName": pod["spec"]["nodeName"],
        "targetRef": {"kind": "Pod", **{key: pod["metadata"][key] for key in ("namespace", "name", "uid")}},
    }


def run_gateway(store: Store) -> None:
    for kind in ("HTTPRoute", "GRPCRoute"):
        for route in store.list(f"gateway.networking.k8s.io/{kind}"):
            parents = [p for p in route["spec"].get("parentRefs", []) if (p.get("namespace"), p["name"]) == GATEWAY]
            if parents:
                report = {"controllerName": "example.test/memory", "conditions": _conditions(store, route)}
                store.put({**route, "status": {"parents": [{"parentRef": parent, **report} for parent in parents]}})


def _conditions(store: Store, route: dict) -> list[dict]:
    backends = [backend for rule in route["spec"]["rules"] for backend in rule.get("backendRefs", [])]
    places = [(backend.get("namespace", route["metadata"]["namespace"]), backend["name"]) for backend in backends]
    good = {"status": "True", "message": "", "observedGeneration": route["metadata"]["generation"]}
    resolved = {"type": "ResolvedRefs", "reason": "ResolvedRefs", **good}
    if missing := ["/".join(place) for place in places if not store.get("Service", *place)]:
        resolved.update(status="False", reason="BackendNotFound", message=f"service {missing[0]} not found")
    return [{"type": "Accepted", "reason": "Accepted", **good}, resolved]
