"""An HTTPRoute whose Gateway has no controller, so that a test says what it reports."""

from __future__ import annotations

from tests.support import manifests
from tests.support.app import App


def install(app: App, gateway: str) -> None:
    route = manifests.http_route(app.namespace)
    route["spec"]["parentRefs"][0]["name"] = gateway
    app.install_web(route, route=False, replicas=2)


def report(app: App, generation: int | None = 1, **statuses: str) -> None:
    """Set these conditions, about this generation of the route."""
    (parent,) = app.get("HTTPRoute")["spec"]["parentRefs"]
    common = {"message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}
    common |= {"observedGeneration": generation} if generation else {}
    conditions = [{"type": name, "reason": name, "status": status, **common} for name, status in statuses.items()]
    parents = [{"parentRef": parent, "controllerName": "example.test/silent", "conditions": conditions}]
    app.patch("HTTPRoute", "web", {"status": {"parents": parents}}, subresource="status")
