"""Situations in which a router loses traffic unless the release takes care, and what discovery must not miss."""

from __future__ import annotations

import json
import re

import pytest

from tests.support import manifests, router_examples, routing_model
from tests.support.app import ended, temporary_namespace
from tests.support.direct import TaskFailed
from tests.support.fault_proxy import Answer, FaultProxy
from tests.support.manifests import GATEWAY_API, resource
from tests.support.router_contract import MATCH, MATCHING
from tests.support.router_examples import ALB, EXAMPLES, AppMeshController
from tests.support.routes import is_route_change, ready_pods, receivers, refusal
from tests.support.routing_model import Outcome, Request

ISTIO_ROUTE = "networking.istio.io/v1/VirtualService"


def test_with_two_routers_both_confirm_a_step_and_clean_up_tries_both(app):
    app.install_web(*router_examples.app_mesh(app.namespace), replicas=1)
    with AppMeshController(app):
        app.wait_at([50])
    with pytest.raises(TaskFailed, match=r"VirtualRouter .* has not reported"):
        app.modules()("traffic_weight", weight=60, wait_timeout=2)
    with AppMeshController(app):
        ended(app.run("abort"), "aborted", succeeded=True)
        app.wait_at([50])
        with FaultProxy(app.sandbox) as proxy:
            proxy.before = lambda call: Answer(403) if is_route_change(call) else None
            ended(app.run("abort", kubeconfig=proxy.kubeconfig), "failed")
        assert "web-canary" in receivers(app.get("HTTPRoute"))
        assert EXAMPLES["appmesh"].where(app).shares == {"web": 100}
        assert len(app.pods("shop:v2")) == 1
        ended(app.run("abort"), "aborted", succeeded=True)
    app.assert_clean("shop:v1")


def test_a_mirror_on_a_gateway_that_does_not_show_the_feature_is_refused(app):
    app.install_web(replicas=1)
    message = refusal(app, steps=[{"mirror": 20}])
    assert "HTTPRouteRequestMirror" in message
    assert "rollout_ignore=gateway_feature" in message


def test_on_an_alb_the_header_rule_comes_before_our_paths_only_and_stickiness_is_kept(app):
    route = router_examples.ingress(app.namespace, "alb", {"/static": "other", "/": "@shop"})
    theirs = router_examples.ingress(app.namespace, "alb", {"/": "other"}, "theirs.test")["spec"]["rules"][0]
    route["spec"]["rules"].insert(0, theirs)
    stickiness = {"Enabled": True, "DurationSeconds": 200}
    group = {"ServiceName": "web", "ServicePort": 80, "Weight": 100}
    action = {"Type": "forward", "ForwardConfig": {"TargetGroups": [group], "TargetGroupStickinessConfig": stickiness}}
    route["metadata"]["annotations"] = {ALB + "actions.shop": json.dumps(action, indent=2)}
    service = manifests.service(app.namespace)
    service["spec"]["type"] = "NodePort"
    app.install_web(route, service, service=False, replicas=1)
    app.wait_at([{"match": MATCH[:1], "weight": 10}])

    live = app.get("Ingress")
    assert live["spec"]["rules"][0] == theirs
    assert [path["path"] for path in live["spec"]["rules"][1]["http"]["paths"]] == ["/static", "/", "/"]
    assert routing_model.alb([live], Request(app.host, headers=MATCHING[0])).shares == {"web-canary": 100}
    assert routing_model.alb([live], Request(app.host)) == Outcome({"web": 90, "web-canary": 10}, sticky=True)
    assert '"durationSeconds":200' in live["metadata"]["annotations"][ALB + "actions.shop"]
    assert app.get("Service", "web-canary")["spec"]["type"] == "NodePort"
    ended(app.run("abort"), "aborted", succeeded=True)
    app.assert_clean("shop:v1")


def virtual_service(ns: str, name: str, *destinations: dict) -> dict:
    http = [{"route": [{"destination": destination} for destination in destinations]}]
    return resource("networking.istio.io/v1", "VirtualService", ns, name, spec={"hosts": [name], "http": http})


def test_istio_hosts_are_found_short_and_in_full_and_a_namesake_is_not(app):
    full = f"web.{app.namespace}.svc.cluster.local"
    with temporary_namespace(app.api) as elsewhere:
        app.api.create(virtual_service(elsewhere, "namesake", {"host": "web"}))
        app.api.create(virtual_service(elsewhere, "full", {"host": full}))
        app.install_web(virtual_service(app.namespace, "short", {"host": "web"}), route=False, replicas=1)
        result = app.wait_at([10])
        assert {(r["namespace"], r["name"]) for r in result["routes"]} == {
            (app.namespace, "short"),
            (elsewhere, "full"),
        }
        assert app.api.get(ISTIO_ROUTE, elsewhere, "namesake")["metadata"]["generation"] == 1
        assert app.api.get(ISTIO_ROUTE, elsewhere, "full")["spec"]["http"][0]["route"] == [
            {"destination": {"host": full}, "weight": 90},
            {"destination": {"host": full.replace("web", "web-canary")}, "weight": 10},
        ]


@pytest.mark.parametrize("by", ["subset", "host"])
def test_an_istio_subset_weights_one_of_the_workloads_behind_a_service(app, by):
    example = EXAMPLES["istio_subset"]
    objects = example.objects(app.namespace)
    sibling = manifests.deployment(app.namespace, "legacy", "shop:v0", replicas=1)
    sibling["spec"]["selector"]["matchLabels"] = sibling["spec"]["template"]["metadata"]["labels"] = {
        "app": "web",
        "track": "legacy",
    }
    objects[-1]["spec"]["subsets"].append({"name": "legacy", "labels": {"track": "legacy"}})
    legacy = {"destination": {"host": "web", "subset": "legacy"}, "weight": 50}
    objects[-2]["spec"]["http"][-1]["route"] = [
        {"destination": {"host": "web", "subset": "main"}, "weight": 50},
        legacy,
    ]
    app.install(*objects, sibling)
    options = {"kind": "virtualservice", "name": "web", "options": {"by": "host"}}
    app.wait_at([20], routes=[options] if by == "host" else None)

    stable, canary, theirs = app.get(ISTIO_ROUTE)["spec"]["http"][-1]["route"]
    assert (stable["weight"], canary["weight"], theirs) == (40, 10, legacy)
    (pod,) = app.pods("shop:v2")
    if by == "subset":
        assert canary["destination"] == {"host": "web", "subset": "web-canary"}
        subsets = {s["name"]: s["labels"].items() for s in app.get("DestinationRule")["spec"]["subsets"]}
        assert [name for name, labels in subsets.items() if labels <= pod["metadata"]["labels"].items()] == [
            "web-canary"
        ]
    else:
        assert canary["destination"] == {"host": "web-canary"}
        policy = {"tls": {"mode": "ISTIO_MUTUAL"}}
        assert app.get("DestinationRule", "web-canary")["spec"] == {"host": "web-canary", "trafficPolicy": policy}
    assert (pod["metadata"]["name"] in ready_pods(app, "web")) == (by == "subset")
    for protocol in ("tls", "tcp"):
        assert example.where(app, protocol=protocol).shares == {"web": 80, "web-canary": 20}
    ended(app.run("release"), "promoted")
    app.assert_clean("shop:v2")


def test_an_app_mesh_node_exists_before_the_first_pod_that_needs_it(app):
    EXAMPLES["appmesh"].install(app)
    with FaultProxy(app.sandbox) as proxy, AppMeshController(app):
        app.wait_at([50], kubeconfig=proxy.kubeconfig)
    created = [call.path.rpartition("/")[2] for call in proxy.writes if call.method == "POST"]
    assert created.index("virtualnodes") < created.index("deployments")
    labels = app.pods("shop:v2")[0]["metadata"]["labels"].items()
    nodes = app.api.list("VirtualNode", app.namespace)
    (node,) = [node for node in nodes if node["spec"]["podSelector"]["matchLabels"].items() <= labels]
    assert (node["metadata"]["name"], "awsName" in node["spec"]) == ("web-node-canary", False)


def test_a_grant_for_one_service_is_refused_and_the_grant_that_is_printed_works(app):
    with temporary_namespace(app.api) as edge:
        route = manifests.http_route(edge)
        route["spec"]["hostnames"] = [app.host]
        route["spec"]["rules"][0]["backendRefs"][0]["namespace"] = app.namespace
        source = {"group": "gateway.networking.k8s.io", "kind": "HTTPRoute", "namespace": edge}
        spec = {"from": [source], "to": [{"group": "", "kind": "Service", "name": "web"}]}
        grant = resource(f"{GATEWAY_API}beta1", "ReferenceGrant", app.namespace, "web", spec=spec)
        app.install_web(grant, route, route=False, replicas=1)
        app.api.create(json.loads(re.search(r"Apply this: (\{.*\})", refusal(app))[1]))
        app.wait_at([50])
        app.await_share("v2", 50)


def test_a_backend_called_web_canary_is_refused_until_it_is_lent_and_is_then_never_deleted(app):
    route = manifests.http_route(app.namespace)
    backends = route["spec"]["rules"][0]["backendRefs"]
    backends.insert(0, {**backends[0], "name": "web-canary", "weight": 0})
    app.install_web(manifests.service(app.namespace, "web-canary", {"app": "web"}), route, route=False, replicas=1)
    assert "rollout_services: [{name: web, canary: web-canary}]" in refusal(app)

    lent = [{"name": "web", "canary": "web-canary"}]
    app.wait_at([{"weight": 30, "match": MATCH}], services=lent)
    weighted = app.get("HTTPRoute")["spec"]["rules"][1]["backendRefs"]
    assert [(backend["name"], backend["weight"]) for backend in weighted] == [("web-canary", 30), ("web", 70)]
    app.await_share("v2", 30)
    app.patch("HTTPRoute", "web", [{"op": "add", "path": "/spec/rules/1/name", "value": "main"}], type="json")
    ended(app.run("abort"), "aborted", succeeded=True)
    assert app.get("HTTPRoute")["spec"]["rules"] == [{**route["spec"]["rules"][0], "name": "main"}]
    assert app.get("Service", "web-canary")["spec"]["selector"] == {"app": "web"}

    backends[0]["weight"] = 1
    app.install(route)
    assert "Set that to 0" in refusal(app, services=lent)


def test_under_a_pin_istio_goes_by_host_and_what_cannot_work_is_refused(app):
    example = EXAMPLES["istio_subset"]
    app.install(*example.objects(app.namespace), *router_examples.app_mesh(app.namespace))
    route = {"kind": "virtualservice", "name": "web"}
    assert "cannot go by subset" in refusal(app, isolation="pin", routes=[{**route, "options": {"by": "subset"}}])
    assert "a pod may have only one" in refusal(app, isolation="pin", routes="virtualrouter/web")
    app.wait_at([50], isolation="pin", routes=[route])
    assert app.get(ISTIO_ROUTE)["spec"]["http"][-1]["route"][1]["destination"] == {"host": "web-canary"}
    assert ready_pods(app, "web") == {pod["metadata"]["name"] for pod in app.pods("shop:v1")}
    ended(app.run("release"), "promoted")
    app.assert_clean("shop:v2")
