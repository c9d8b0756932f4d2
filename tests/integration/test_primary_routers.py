"""The primary strategy behind each router, and the App Mesh that it can set up."""

from __future__ import annotations

import functools

import pytest

from tests.support import manifests
from tests.support.app import ended
from tests.support.configured import ours
from tests.support.direct import TaskFailed
from tests.support.primaries import image_of, primary_deployment, sizes
from tests.support.router_contract import assert_routed
from tests.support.router_examples import EXAMPLES, AppMeshController

MESH_API = "appmesh.k8s.aws/v1beta2"
IN_CI = ("nginx", "istio_subset")
ROUTERS = [pytest.param(n, marks=() if n in IN_CI else pytest.mark.soak) for n in EXAMPLES if n != "appmesh"]


@pytest.mark.parametrize("name", ROUTERS)
def test_the_steps_run_on_this_router(app, name):
    example = EXAMPLES[name]
    example.install(app, replicas=1)
    primary_deployment(app)
    app.wait_at(30)
    assert_routed(example, {"weight": 30}, functools.partial(example.where, app))
    ended(app.run("release"), "promoted")
    assert image_of(app, "web-primary") == "shop:v2"
    primary_deployment(app, "absent")
    app.assert_clean("shop:v2")


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("appmesh", None, "No VirtualNode selects app=web-primary"),
        ("istio_subset", {"selector_label": "track"}, "Subset main of DestinationRule web would miss"),
    ],
)
def test_a_mesh_that_would_lose_the_pods_is_refused(app, name, settings, cause):
    EXAMPLES[name].install(app, replicas=0)
    with pytest.raises(TaskFailed, match=cause):
        primary_deployment(app, primary=settings)


@pytest.fixture(name="mesh")
def mesh_for_the_namespace(app):
    spec = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": app.namespace}}}
    app.api.create(manifests.resource(MESH_API, "Mesh", None, app.namespace, spec=spec))
    yield app.namespace
    app.api.delete("Mesh", None, app.namespace)


def test_a_first_release_may_set_the_mesh_up_and_use_its_weights(app, mesh):
    app.install_web(route=False, replicas=1)
    with AppMeshController(app):
        result = app.wait_at(30, strategy="primary", primary={"mesh": {"name": mesh}}, ignore="service_managed")
    assert ([route["router"] for route in result["routes"]], result["weight"]["effective"]) == (["appmesh"], 30)


def test_app_mesh_is_set_up_from_nothing_driven_and_handed_over(app, mesh):
    def spec(kind, name):
        return app.get(f"{MESH_API}/{kind}", name)["spec"]

    def weights(name):
        (route,) = spec("VirtualRouter", name)["routes"]
        return {t["virtualNodeRef"]["name"]: t["weight"] for t in route["httpRoute"]["action"]["weightedTargets"]}

    def pods_of(name):
        return spec("VirtualNode", name).get("podSelector", {}).get("matchLabels")

    app.install_web(route=False, replicas=1)
    with pytest.raises(TaskFailed, match="There is no Mesh other"):
        primary_deployment(app, primary={"mesh": {"name": "other"}})
    settings = {"mesh": {"name": mesh, "backends": "cart,pay/cards", "prefix": "/shop"}}
    created = [action["kind"] for action in primary_deployment(app, primary=settings)["actions"]]
    assert created.index("Deployment") > max(n for n, kind in enumerate(created) if kind == "VirtualNode")
    assert [pods_of(name) for name in ("web", "web-primary", "web-canary")] == [
        None,
        {"app": "web-primary"},
        {"app": "web"},
    ]
    backends = [
        backend["virtualService"]["virtualServiceRef"] for backend in spec("VirtualNode", "web-primary")["backends"]
    ]
    assert backends == [{"name": "cart"}, {"name": "cards", "namespace": "pay"}]
    for name in ("web", "web-canary"):
        assert spec("VirtualService", name)["provider"] == {"virtualRouter": {"virtualRouterRef": {"name": name}}}
        assert spec("VirtualRouter", name)["routes"][0]["httpRoute"]["match"] == {"prefix": "/shop"}
        assert weights(name) == {name: 100}
    assert not primary_deployment(app, primary=settings)["changed"]

    with AppMeshController(app):
        assert [route["router"] for route in app.wait_at(30)["routes"]] == ["appmesh"]
        primary_deployment(app, primary=settings)
        assert (weights("web"), weights("web-canary")) == ({"web": 70, "web-canary": 30}, {"web-canary": 100})
        ended(app.run("release"), "promoted")
    assert (weights("web"), pods_of("web-canary")) == ({"web": 100}, {"app": "web"})

    routes = spec("VirtualRouter", "web")["routes"]
    routes[0]["httpRoute"]["action"]["weightedTargets"][0]["weight"] = 60
    app.patch("VirtualRouter", "web", {"spec": {"routes": routes}})
    primary_deployment(app, primary={"mesh": {"name": mesh}})
    assert (weights("web"), spec("VirtualRouter", "web")["routes"][0]["httpRoute"]["match"]) == (
        {"web": 60},
        {"prefix": "/"},
    )

    primary_deployment(app, "absent")
    left = {key for key, item in app.api.snapshot(app.namespace).items() if item["apiVersion"] == MESH_API}
    assert left == {("VirtualNode", "web"), ("VirtualRouter", "web"), ("VirtualService", "web")}
    assert (pods_of("web"), ours(app), sizes(app)) == ({"app": "web"}, set(), {"web": 1})
