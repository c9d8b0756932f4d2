"""An application of several workloads, each with an image, a Service and a route of its own."""

from __future__ import annotations

import json

from tests.support import manifests, workloads
from tests.support.app import RECORD, App, users_view

TITLES = {"web": "deployment/web", "api": "deployment/api", "jobs": "deployment/jobs", "db": "statefulset/db"}


def workload(ns: str, name: str, tag: str = "v1", replicas: int = 2, **keywords: object) -> dict:
    keywords |= {"name": name, "image": f"{name}:{tag}", "replicas": replicas}
    if name == "db":
        return workloads.manifest(ns, "statefulset", spec={"podManagementPolicy": "Parallel"}, **keywords)
    return manifests.deployment(ns, **keywords)


def route(ns: str, name: str) -> dict:
    item = manifests.http_route(ns, name, name)
    item["spec"]["hostnames"] = [host(ns, name)]
    return item


def host(ns: str, name: str) -> str:
    return f"{ns}.test" if name == "web" else f"{name}.{ns}.test"


def objects(ns: str, *names: str, **keywords: object) -> list[dict]:
    """`jobs` takes no requests."""
    served = [name for name in names if name != "jobs"]
    return [
        *(workload(ns, name, **keywords) for name in names),
        *(manifests.service(ns, name) for name in served),
        *(route(ns, name) for name in served),
    ]


def install(app: App, *names: str, **keywords: object) -> App:
    app.variables.update(workload=None, workloads=[TITLES[name] for name in names], steps=[25, 50])
    if "db" in names:
        app.variables["routes"] = ["httproute/db"]
    return app.install(*objects(app.namespace, *names, **keywords))


def images(*names: str, tag: str = "v2") -> list[str]:
    return [f"{name}:{tag}" for name in names]


def tags(app: App) -> dict[str, str]:
    """What the user's workloads have in their templates."""
    items = [item for kind in ("Deployment", "StatefulSet") for item in app.api.list(kind, app.namespace)]
    found = {item["metadata"]["name"]: item["spec"]["template"]["spec"]["containers"][0]["image"] for item in items}
    return {name: image.partition(":")[2] for name, image in found.items()}


def weights(app: App) -> dict[str, int]:
    """By Service, the share that the routes send its canary."""
    shares = {}
    for rule in (rule for item in app.api.list("HTTPRoute", app.namespace) for rule in item["spec"]["rules"]):
        stable, *others = rule["backendRefs"]
        diverted = sum(each["weight"] for each in others)
        shares[stable["name"]] = round(100 * diverted / (diverted + stable["weight"]))
    return shares


def records(app: App) -> dict[str, dict]:
    stored = [json.loads(item["data"]["release"]) for item in app.api.list("ConfigMap", app.namespace, RECORD)]
    return {record["workload"]["name"]: record for record in stored}


def phases(run) -> dict[str, str]:
    return {result["workload"].partition("/")[2]: result["phase"] for result in run.results}


def assert_all_run(app: App, tag: str) -> None:
    """And that the user's objects are otherwise as they were, with nothing else left."""
    expected = json.loads(json.dumps(list(app.originals.values())))
    for item in (item for item in expected if "template" in item.get("spec", {})):
        item["spec"]["template"]["spec"]["containers"][0]["image"] = f"{item['metadata']['name']}:{tag}"
    assert users_view(app.api.snapshot(app.namespace)) == users_view(dict(zip(app.originals, expected, strict=True)))
