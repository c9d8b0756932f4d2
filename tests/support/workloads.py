"""A workload of any kind as the application `web`, and what the tests ask about its pods."""

from __future__ import annotations

from tests.support import manifests
from tests.support.app import App
from tests.support.kruise import StandInController, is_ready
from tests.support.waiting import wait_for, wait_rolled_out

OLD, NEW = "shop:v1", "shop:v2"
KRUISE = "apps.kruise.io"
NODES = 5
# By the spelling of `rollout_workload`: the group and the kind.
KINDS = {
    "deployment": ("apps", "Deployment"),
    "statefulset": ("apps", "StatefulSet"),
    "daemonset": ("apps", "DaemonSet"),
    "cloneset": (KRUISE, "CloneSet"),
    "asts": (KRUISE, "StatefulSet"),
    "ads": (KRUISE, "DaemonSet"),
}
IN_PLACE = [spelling for spelling in KINDS if spelling != "deployment"]


def manifest(ns: str, spelling: str, version: str = "v1beta1", spec: dict | None = None, **keywords: object) -> dict:
    """`version` is Kruise's. `spec` is laid over the usual one, and `keywords` are those of a Deployment."""
    group, kind = KINDS[spelling]
    item = manifests.deployment(ns, **{"replicas": NODES, **keywords})
    item.update(apiVersion=f"{group}/{version if group == KRUISE else 'v1'}", kind=kind)
    if kind == "DaemonSet" and item["spec"].pop("replicas") == 0:
        item["spec"]["template"]["spec"]["nodeSelector"] = {"pool": "none"}
    if kind == "StatefulSet":
        item["spec"]["serviceName"] = "peers"
    item["spec"].update(spec or {})
    return item


def headless_service(ns: str) -> dict:
    service = manifests.service(ns, "peers", {"app": "web"})
    service["spec"]["clusterIP"] = "None"
    return service


def install(app: App, spelling: str, *others: dict, routed: bool = False, **keywords: object) -> App:
    """With `routed`, behind a Service and an HTTPRoute that the release is told of."""
    item = manifest(app.namespace, spelling, **keywords)
    app.kind = f"{item['apiVersion']}/{item['kind']}"
    app.variables["workload"] = f"{spelling}/web"
    if routed:
        others = (*others, manifests.service(app.namespace), manifests.http_route(app.namespace))
        app.variables["routes"] = ["httproute/web"]
    app.install(item, *others)
    if item["apiVersion"].startswith(KRUISE):
        app.controller = StandInController(app.api, item).start()
        wait_rolled_out(app.api, app.namespace, "web", app.kind)
    return app.remember()


def uids(app: App, image: str | None = None) -> set[str]:
    return {pod["metadata"]["uid"] for pod in app.pods(image)}


def names(app: App, image: str | None = None) -> list[str]:
    return sorted(pod["metadata"]["name"] for pod in app.pods(image))


def counts(app: App) -> tuple[int, int]:
    """The ready pods of the new and of the old version."""
    ready = [pod["spec"]["containers"][0]["image"] for pod in app.pods() if is_ready(pod)]
    return len(ready) - ready.count(OLD), ready.count(OLD)


def await_counts(app: App, new: int, old: int) -> None:
    wait_for(lambda: counts(app) == (new, old) and len(app.pods()) == new + old, 60, f"{new} new and {old} old pods")


def change(app: App, spec: dict) -> dict:
    """As someone else would."""
    return app.patch(app.kind, app.name, {"spec": spec})


def set_image(app: App, image: str) -> dict:
    operation = {"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": image}
    return app.patch(app.kind, app.name, [operation], type="json")


def restart(app: App) -> dict:
    """What `kubectl rollout restart` writes."""
    annotations = {"kubectl.kubernetes.io/restartedAt": "2030-01-01T00:00:00Z"}
    return change(app, {"template": {"metadata": {"annotations": annotations}}})
