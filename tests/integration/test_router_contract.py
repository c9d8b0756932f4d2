"""One contract for every router, against the API server and the upstream schemas."""

from __future__ import annotations

import contextlib
import functools
import json

import pytest

from tests.sandbox import Cluster
from tests.sandbox.crds import legacy_app_mesh_crds
from tests.support import manifests
from tests.support.app import App, ended
from tests.support.direct import TaskFailed
from tests.support.fault_proxy import FaultProxy
from tests.support.newer_routers import NEWER_EXAMPLES
from tests.support.router_contract import MATCH, MATCHING, assert_routed, is_possible
from tests.support.router_examples import EXAMPLES, OLDER_EXAMPLES, AppMeshController, Example, mostly_soak

STATES = [
    {"match": MATCH},
    {"match": MATCH, "weight": 20},
    {"mirror": 20},
    {"weight": 10, "destinations": [{"side": "baseline", "weight": 10}]},
    {"weight": 25, "sticky": True},
    {"weight": 100},
    {"weight": 33},
]


def controller(app: App, example: Example) -> contextlib.AbstractContextManager:
    return AppMeshController(app) if example.router == "appmesh" else contextlib.nullcontext()


def check_contract(app: App, example: Example, **connection: str) -> None:
    example.install(app)
    # Traefik does not show that it mirrors, which it does not. Here only the schema and the model are asked.
    call = app.modules(**connection)
    scope = {"settle": 0, "ignore": "gateway_feature"}
    with controller(app, example):
        call("batch_partition", image="shop:v2", pods=1, baseline=True, **scope)
        call("canary_service")
        for state in STATES:
            if "mirror" in state and example.router == "gateway":
                call("traffic_weight", **state, **scope, wait=False)
            elif not is_possible(example, state):
                before = app.record()["history"]
                with pytest.raises(TaskFailed, match="nothing was changed"):
                    call("traffic_weight", **state, **scope)
                assert app.record()["history"] == before
                continue
            else:
                result = call("traffic_weight", **state, **scope)
                assert result["changed"]
                assert result["weight"]["effective"] == state.get("weight", 0)
                assert {(r["router"], r["confirmed_by"]) for r in result["routes"]} == {
                    (example.router, example.evidence)
                }
                assert not call("traffic_weight", **state, **scope)["changed"]
            assert_routed(example, state, functools.partial(example.where, app))
        call("finalise_routing")
        call("batch_partition", state="absent")
    app.assert_clean("shop:v1")


@pytest.mark.parametrize("name", EXAMPLES | NEWER_EXAMPLES)
def test_each_state_is_accepted_routed_as_asked_set_once_and_restored(app, name):
    check_contract(app, (EXAMPLES | NEWER_EXAMPLES)[name])


def test_app_mesh_v1beta1_keeps_the_contract():
    with Cluster(legacy_app_mesh_crds()) as cluster:
        cluster.api.create(manifests.namespace("shop"))
        check_contract(App(cluster, "shop"), OLDER_EXAMPLES["appmesh_v1beta1"], kubeconfig=cluster.kubeconfig)


@pytest.mark.parametrize("name", mostly_soak(EXAMPLES, "nginx", "alb", "istio_subset", "appmesh"))
def test_check_mode_writes_nothing_and_a_real_run_promotes(app, name):
    example = EXAMPLES[name]
    example.install(app)
    variables = {"image": "shop:v2", "steps": [{"match": MATCH}, 50]}
    with FaultProxy(app.sandbox) as proxy:
        rehearsal = app.run("release", check_mode=True, kubeconfig=proxy.kubeconfig, **variables)
    assert (ended(rehearsal, "unchanged")["reason"], proxy.writes) == ("check_mode", [])
    with controller(app, example):
        ended(app.run("release", **variables), "promoted")
    app.assert_clean("shop:v2")


@pytest.mark.parametrize("name", mostly_soak(EXAMPLES, "nginx", "istio_subset"))
def test_a_lost_record_does_not_keep_an_abort_from_restoring_the_route(app, name):
    example = EXAMPLES[name]
    example.install(app)
    with controller(app, example):
        app.wait_at([{"match": MATCH}] if name == "smi" else [{"match": MATCH, "weight": 50}])
        assert example.where(app, headers=MATCHING[0]).shares == {"web-canary": 100}
        app.api.delete("ConfigMap", app.namespace, "web-deployment-rollout")
        ended(app.run("abort"), "aborted", succeeded=True)
    app.assert_nothing_left()  # who owned the fields was known only to the record
    specs = [
        {key: item.get("spec") for key, item in found.items() if "spec" in item}
        for found in (app.originals, app.api.snapshot(app.namespace))
    ]
    assert specs[0] == specs[1]


@pytest.mark.parametrize("name", mostly_soak(["httproute", "nginx", "alb", "istio_subset", "emissary"], "nginx", "alb"))
def test_a_route_that_is_reset_or_deleted_is_drift_and_the_rest_is_cleaned_up(app, name):
    example = EXAMPLES[name]
    example.install(app)
    app.wait_at([50])
    route = example.objects(app.namespace)[4]
    kind = f"{route['apiVersion']}/{route['kind']}"
    if example.router in ("nginx", "emissary"):
        app.api.delete(kind, app.namespace, "web")
    else:
        app.api.apply(route, manager="owner", force=True)
    with pytest.raises(TaskFailed, match=f"{route['kind']} {app.namespace}/web"):
        app.modules()("rollout_check", pause=1)
    ended(app.run("abort"), "aborted", succeeded=True)
    app.assert_nothing_left()
    assert "canary" not in json.dumps(app.api.list(kind, app.namespace))
