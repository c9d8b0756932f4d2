"""What the tests ask about a release's routes."""

from __future__ import annotations

from tests.support.app import ended


def refusal(app, **variables: object) -> str:
    with app.intercept() as proxy:
        run = app.run("release", **{"image": "shop:v2", "steps": [50], "kubeconfig": proxy.kubeconfig, **variables})
    assert proxy.writes == []
    return ended(run, "refused")["message"]


def ready_pods(app, service: str) -> set[str]:
    slices = app.api.list("EndpointSlice", app.namespace, {"kubernetes.io/service-name": service})
    endpoints = [endpoint for item in slices for endpoint in item.get("endpoints") or []]
    return {endpoint["targetRef"]["name"] for endpoint in endpoints if endpoint["conditions"].get("ready")}


def receivers(route: dict) -> set[str]:
    return {b["name"] for rule in route["spec"]["rules"] for b in rule["backendRefs"] if b["weight"]}


def is_route_change(call) -> bool:
    return call.is_write and "/httproutes/" in call.path and b'"rules"' in call.body and b'"f:' not in call.body
