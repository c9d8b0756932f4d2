"""The order in which routes and pods change, and the traffic that is refused."""

from __future__ import annotations

import json
import re

import pytest

from tests.support import router_examples, silent_gateway
from tests.support.app import ended
from tests.support.direct import TaskFailed
from tests.support.fault_proxy import Answer, Drop
from tests.support.manifests import resource
from tests.support.router_contract import MATCH, MATCHING
from tests.support.router_examples import EXAMPLES
from tests.support.routes import is_route_change, ready_pods, receivers, refusal


@pytest.mark.parametrize(
    "step", [50, {"match": MATCH}, {"experiment": {"weight": 10}}], ids=["weight", "match", "trial"]
)
def test_nothing_points_at_a_service_before_its_slow_pods_are_ready(app, step):
    app.install_web(replicas=1, image="shop:v1-start2")
    seen = []
    with app.intercept() as proxy:

        def look(call):
            if is_route_change(call):
                seen.extend((name, bool(ready_pods(app, name))) for name in receivers(json.loads(call.body)))

        proxy.before = look
        app.wait_at([step], image="shop:v2-start2")
    assert ("web-canary", True) in seen
    assert [name for name, ready in seen if not ready] == []


def test_a_service_carries_no_weight_from_a_settle_before_its_pods_are_swapped_until_a_settle_after(app):
    """So a router that is slower over endpoints than over weights never sends a request to a pod that has gone."""
    app.install_web(replicas=2)
    settle, moments = 2, []
    with app.intercept() as proxy:

        def look(call):
            if is_route_change(call):
                moments.append((app.clock.now(), receivers(json.loads(call.body)), len(app.pods("shop:v1"))))
            elif call.is_write and call.path.endswith("/deployments/web") and b"shop:v2" in call.body:
                moments.append((app.clock.now(), "rolled", None))

        proxy.before = look
        ended(app.run("release", image="shop:v2", steps=[100], settle=settle), "promoted")
    off, rolled, back = moments
    assert [moment[1:] for moment in moments] == [({"web-canary"}, 2), ("rolled", None), ({"web"}, 0)]
    assert min(rolled[0] - off[0], back[0] - rolled[0]) >= settle


def test_a_status_that_stays_a_generation_behind_removes_no_pod_and_names_the_route(app):
    silent_gateway.install(app, "stuck")
    silent_gateway.report(app, Accepted="True", ResolvedRefs="True")
    call = app.modules()
    call("batch_partition", image="shop:v2", pods=1, strategy="replace", shrink=False, settle=0)
    call("canary_service")
    for module, options in (
        ("traffic_weight", {"weight": 50}),
        ("finalise_routing", {}),
        ("batch_partition", {"state": "absent"}),
    ):
        with pytest.raises(TaskFailed, match=f"HTTPRoute {app.namespace}/web: stuck has not reported on generation"):
            call(module, wait_timeout=1, **options)
    assert (len(app.pods("shop:v1")), len(app.pods("shop:v2"))) == (2, 1)


@pytest.mark.parametrize(
    ("variables", "traffic", "cause"),
    [
        ({"routes": []}, {"weight": 30}, "Use a weight of 0 or 100"),
        ({"routes": []}, {"match": MATCH}, "cannot express `match`"),
        ({"routes": [], "strategy": "replace"}, {"mirror": 10}, "need a route"),
        ({}, {"match": [{"path": {"regex": "/a.*"}}]}, "regex path"),
    ],
)
def test_traffic_that_the_steps_did_not_name_is_judged_before_it_is_written(app, variables, traffic, cause):
    app.install_web(replicas=2).wait_at({"pods": 1, "weight": 0}, **variables)
    with app.intercept() as proxy, pytest.raises(TaskFailed, match=cause):
        app.modules()("traffic_weight", **traffic)
    assert proxy.writes == []
    ended(app.run("release"), "promoted")
    app.assert_clean("shop:v2")


def test_a_risk_that_was_accepted_for_the_steps_does_not_refuse_another_weight(app):
    app.install_web(replicas=2).wait_at({"weight": 10, "mirror": 10}, ignore="gateway_feature")
    assert app.modules(settle=0)("traffic_weight", weight=20, mirror=10)["weight"]["effective"] == 20


def test_routes_that_no_router_can_drive_are_refused_until_the_routes_are_named(app):
    udp = {"routes": [{"services": [{"name": "web", "port": 80}]}]}
    app.install_web(
        router_examples.ingress(app.namespace, "haproxy", {"/": "web"}),
        resource("traefik.io/v1alpha1", "IngressRouteUDP", app.namespace, "web", spec=udp),
        replicas=1,
    )
    message = refusal(app)
    for kind in ("Ingress", "IngressRouteUDP"):
        assert f"{kind} {app.namespace}/web sends traffic to web, and no router can drive it" in message
    assert "give its `router`" in refusal(app, routes="ingress/web")
    result = app.wait_at([50], routes=["httproute/web", {"kind": "ingress", "name": "web", "router": "nginx"}])
    assert [route["router"] for route in result["routes"]] == ["gateway", "nginx"]


@pytest.mark.parametrize("plural", ["ingresses", "virtualservices", "tlsroutes"])
@pytest.mark.parametrize("fault", [Answer(403), Drop()], ids=["forbidden", "dropped"])
def test_a_kind_that_cannot_be_listed_is_never_read_as_no_routes(app, plural, fault):
    app.install_web(replicas=1)
    with app.intercept() as proxy:
        proxy.before = lambda call: fault if call.path.endswith(f"/{plural}") else None
        run = app.run("release", image="shop:v2", wait_timeout=1)
    assert (run.rc, proxy.writes) == (2, [])
    assert plural in run.result["message"]


@pytest.mark.parametrize("name", ["nginx", "emissary"])
def test_an_object_is_created_with_no_traffic_and_loses_it_again_before_it_is_deleted(app, name):
    example, shares = EXAMPLES[name], []
    example.install(app)
    with app.intercept() as proxy:

        def look(call):
            if re.search("/(ingresses|mappings)", call.path) and call.is_write:
                shares.append((call.method, example.where(app, headers=MATCHING[0]).shares))

        proxy.after = lambda call: look(call) if call.method == "POST" else None
        proxy.before = lambda call: look(call) if call.method == "DELETE" else None
        app.wait_at([{"match": MATCH[:1]}])
        ended(app.run("abort"), "aborted", succeeded=True)
    assert shares == [("POST", {"web": 100}), ("DELETE", {"web": 100})]


def test_behind_a_status_with_no_generation_a_step_and_its_abort_are_confirmed_by_delay(app):
    silent_gateway.install(app, "linkerd")
    silent_gateway.report(app, generation=None, Accepted="True", ResolvedRefs="True")
    assert app.wait_at([50])["routes"][0]["confirmed_by"] == "delay"
    ended(app.run("abort"), "aborted", succeeded=True)
    app.assert_clean("shop:v1")


def test_the_webhook_of_nginx_judges_the_canary_ingress_before_any_pod_exists(app):
    EXAMPLES["nginx"].install(app)
    with app.intercept() as proxy:
        proxy.before = lambda call: Answer(400) if call.method == "POST" and call.path.endswith("/ingresses") else None
        run = app.run("release", image="shop:v2", steps=[50])
    assert f"Ingress {app.namespace}/web-canary" in ended(run, "refused")["message"]
    assert proxy.writes == []
