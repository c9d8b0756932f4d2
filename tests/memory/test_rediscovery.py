"""Routes and Services that appear while a release is open."""

from __future__ import annotations

import pytest

from tests.support import manifests
from tests.support.app import ended
from tests.support.fault_proxy import Answer
from tests.support.outside_events import EVENTS
from tests.support.routes import receivers


def backends(app, name: str) -> list[tuple[str, int]]:
    return [(each["name"], each["weight"]) for each in app.get("HTTPRoute", name)["spec"]["rules"][0]["backendRefs"]]


@pytest.mark.parametrize("routes", [None, "httproute/web"], ids=["found", "named"])
@pytest.mark.parametrize("weight", [50, 100])
def test_a_route_that_was_renamed_is_restored_before_the_canary_goes(app, routes, weight):
    app.install_web(replicas=2).wait_at(weight, routes=routes)
    EVENTS["route_renamed"].happen(app)
    ended(app.run("abort"), "aborted", succeeded=True)
    assert backends(app, "copy") == [("web", 1)]
    app.assert_nothing_left()


@pytest.mark.parametrize("weight", [50, 100])
def test_so_is_a_copy_without_our_annotation(app, weight):
    app.install_web(replicas=2).wait_at(weight)
    app.api.create({**manifests.http_route(app.namespace, "copy"), "spec": app.get("HTTPRoute")["spec"]})
    ended(app.run("abort"), "aborted", succeeded=True)
    assert (receivers(app.get("HTTPRoute", "copy")), len(backends(app, "copy"))) == ({"web"}, 1)


@pytest.mark.parametrize("command", ["release", "promote_full"])
@pytest.mark.parametrize("event", ["route_added", "service_added"])
def test_the_workload_is_not_rolled_under_a_new_route(app, event, command):
    app.install_web(replicas=2).wait_at(50)
    EVENTS[event].happen(app)
    result = ended(app.run(command), "aborted")
    assert result["reason"] == "drift"
    assert "HTTPRoute shop/second has appeared" in result["message"]
    assert app.get("Deployment")["metadata"]["generation"] == 1
    assert len(ended(app.run("release", image="shop:v2", steps=[50]), "promoted")["routes"]) == 2


def test_a_route_that_the_user_left_out_stays_out(app):
    app.install_web(replicas=2).wait_at(50, routes="httproute/web")
    EVENTS["route_added"].happen(app)
    ended(app.run("release"), "promoted")


def test_the_watchdog_sees_a_new_route(app):
    app.install_web(replicas=2).wait_at(50)
    EVENTS["route_added"].happen(app)
    assert len(app.modules()("rollout_watchdog")["to_finish"]) == 1


@pytest.mark.parametrize(("command", "phase"), [("release", "promoted"), ("abort", "aborted")])
def test_another_kind_of_route_that_cannot_be_listed_holds_up_neither_ending(app, command, phase):
    app.install_web(replicas=2).wait_at(50, routes=None)
    with app.intercept() as proxy:
        proxy.before = lambda call: Answer(500) if "/ingresses" in call.path else None
        run = app.run(command, routes=None)
    ended(run, phase, succeeded=True)
    assert "Cannot tell whether any ingresses" in run.output
