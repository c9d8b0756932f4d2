"""An application under the primary strategy."""

from __future__ import annotations

from tests.support.app import App
from tests.support.configured import install_configured

LASTING = {
    "Deployment/web-primary",
    "Service/web-primary",
    "Service/web-canary",
    "ConfigMap/settings-primary",
    "Secret/keys-primary",
}


def primary_deployment(app: App, state: str = "present", **options: object) -> dict:
    """The tests apply their Services as a user's tool would, so they accept that finding."""
    defaults = {"settle": app.variables["settle"], "ignore": "service_managed"}
    return app.modules()("primary_deployment", state=state, **{**defaults, **options})


def install_adopted(app: App, *objects: dict) -> App:
    install_configured(app, *objects)
    primary_deployment(app)
    return app


def apply(app: App, *objects: dict) -> None:
    """As the owner does: with no force, so that a field which we kept would conflict."""
    for item in objects:
        app.api.apply(item, manager="owner")


def image_of(app: App, name: str) -> str:
    return app.get("Deployment", name)["spec"]["template"]["spec"]["containers"][0]["image"]


def sizes(app: App) -> dict[str, int]:
    return {item["metadata"]["name"]: item["spec"]["replicas"] for item in app.api.list("Deployment", app.namespace)}


def selector_of(app: App, service: str = "web") -> dict:
    return app.get("Service", service)["spec"]["selector"]
