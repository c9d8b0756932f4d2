"""An application that reads ConfigMaps and Secrets, and what its pods see of them."""

from __future__ import annotations

import base64
import json

from tests.support import manifests
from tests.support.app import OWNER, App
from tests.support.waiting import wait_for

OLD_TOKEN, NEW_TOKEN = "old-token-6f1c", "new-token-93ab"


def encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def settings(ns: str, colour: str = "blue", name: str = "settings") -> dict:
    return manifests.resource("v1", "ConfigMap", ns, name, data={"colour": colour, "size": "9"})


def secret(ns: str, token: str = OLD_TOKEN) -> dict:
    return manifests.resource("v1", "Secret", ns, "keys", data={"token": encoded(token)})


def reading(deployment: dict, *sources: dict) -> dict:
    deployment["spec"]["template"]["spec"]["containers"][0]["envFrom"] = list(sources)
    return deployment


def web(ns: str, image: str = "shop:v1", replicas: int = 2) -> dict:
    deployment = manifests.deployment(ns, image=image, replicas=replicas)
    return reading(deployment, {"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "keys"}})


def with_every_reference(deployment: dict) -> dict:
    """Eight references to `settings` and `keys`, and two that are not configuration."""
    pod = reading(deployment, {"configMapRef": {"name": "settings"}})["spec"]["template"]["spec"]
    pod["containers"][0]["env"] = [
        {"name": "COLOUR", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "colour"}}},
        {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "token"}}},
        {"name": "PLAIN", "value": "settings"},
    ]
    pod["initContainers"] = [{"name": "init", "image": "init:v1", "envFrom": [{"secretRef": {"name": "keys"}}]}]
    pod["volumes"] = [
        {"name": "a", "configMap": {"name": "settings"}},
        {"name": "b", "secret": {"secretName": "keys"}},
        {"name": "c", "projected": {"sources": [{"configMap": {"name": "settings"}}, {"secret": {"name": "keys"}}]}},
    ]
    pod["imagePullSecrets"] = [{"name": "keys"}]
    return deployment


def chart(ns: str, image: str = "shop:v1", colour: str = "blue", token: str = OLD_TOKEN) -> list[dict]:
    return [settings(ns, colour), secret(ns, token), web(ns, image)]


def install_configured(app: App, *objects: dict) -> App:
    ns = app.namespace
    return app.install(*(objects or chart(ns)), manifests.service(ns), manifests.http_route(ns))


def seen(app: App, key: str = "colour") -> dict[str, set[str]]:
    """What each Deployment's running pods read for a key, in their own words."""
    values: dict[str, set[str]] = {}
    for pod in app.pods():
        name = pod["metadata"]["name"]
        answer = app.api.request("GET", f"/api/v1/namespaces/{app.namespace}/pods/{name}:8080/proxy/")
        values.setdefault(name.rsplit("-", 2)[0], set()).add(answer["config"].get(key))
    return values


def await_seen(app: App, expected: dict[str, str], key: str = "colour") -> None:
    """Pods of a Deployment that was just deleted or scaled down take a moment to go."""

    def others_gone() -> bool:
        return {pod["metadata"]["name"].rsplit("-", 2)[0] for pod in app.pods()} == expected.keys()

    wait_for(others_gone, 30, f"pods of {', '.join(expected)} alone")
    assert seen(app, key) == {name: {value} for name, value in expected.items()}


def ours(app: App) -> set[str]:
    """The objects that carry the collection's label."""
    snapshot = app.api.snapshot(app.namespace).items()
    return {f"{kind}/{name}" for (kind, name), item in snapshot if OWNER in item["metadata"].get("labels", {})}


def assert_no_token_in(*places: object) -> None:
    text = json.dumps(places, default=str)
    for token in (OLD_TOKEN, NEW_TOKEN):
        assert token not in text
        assert encoded(token) not in text
