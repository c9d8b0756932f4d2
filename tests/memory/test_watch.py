"""Every wait keeps watch: a side that fails loses its traffic, in whichever stage."""

from __future__ import annotations

import pytest

from ansible_collections.progressive.delivery.plugins.module_utils._commands.drivers import WORKLOADS
from ansible_collections.progressive.delivery.plugins.module_utils._errors import PodsUnhealthy
from ansible_collections.progressive.delivery.plugins.module_utils._model.kinds import DEPLOYMENT, Ref
from ansible_collections.progressive.delivery.plugins.module_utils._release.context import Context
from tests.support import manifests, workloads
from tests.support.app import ended
from tests.support.direct import TaskFailed
from tests.support.outside_events import EVENTS, SCENARIOS
from tests.support.routes import ready_pods, receivers
from tests.support.waiting import wait_for

SLOW = "shop:v2-start5"


def crash(app, service: str) -> None:
    names = ready_pods(app, service)
    for pod in app.pods():
        if pod["metadata"]["name"] in names:
            app.break_pod(pod)


def routed_to(app) -> set[str]:
    return receivers(app.get("HTTPRoute"))


def weights(result: dict) -> list[int]:
    return [entry["weight"] for entry in result["history"] if entry["event"] == "weight"]


def test_a_canary_that_dies_while_the_original_rolls_loses_its_traffic_at_once_and_is_not_promoted(app):
    app.install_web(replicas=4)
    times = {}
    app.clock.when(lambda: app.image() == SLOW, lambda: crash(app, "web-canary"))

    def dead():
        return app.image() == SLOW and not ready_pods(app, "web-canary")

    app.clock.when(dead, lambda: times.update(dead=app.clock.monotonic()))
    app.clock.when(lambda: times and routed_to(app) == {"web"}, lambda: times.update(moved=app.clock.monotonic()))
    result = ended(app.run("release", image=SLOW, steps=[50]), "aborted")
    assert (result["reason"], weights(result)) == ("pods_unhealthy", [50, 100, 0])
    assert times["moved"] - times["dead"] < 0.5
    app.assert_clean("shop:v1")


def test_a_canary_that_dies_while_more_of_its_pods_start_loses_its_traffic(app):
    app.install_web(replicas=4).wait_at(25, image=SLOW)
    call = app.modules()
    app.break_pods(SLOW)
    wait_for(lambda: not ready_pods(app, "web-canary"))
    with pytest.raises(TaskFailed, match="gets traffic and has no ready pod"):
        call("batch_partition", pods=3)
    assert routed_to(app) == {"web"}


def test_a_canary_that_dies_in_an_abort_loses_the_share_that_stable_could_not_carry(app):
    app.install_web(replicas=4, image="shop:v1-start5").wait_at(75, strategy="replace")
    app.break_pods("shop:v2")
    began = app.clock.monotonic()
    moved = []
    app.clock.when(lambda: routed_to(app) == {"web"}, lambda: moved.append(app.clock.monotonic()))
    ended(app.run("abort"), "aborted", succeeded=True)
    assert moved[0] - began < 2


@pytest.mark.parametrize(
    ("fail", "cause"),
    [
        (lambda app: crash(app, "web"), "0 of 2 pods ready"),
        (lambda app: app.api.delete("Deployment", app.namespace, "web"), "has been deleted"),
        (lambda app: app.patch("Service", "web", {"spec": {"selector": {"tier": "none"}}}), "Service web"),
    ],
    ids=["pods", "workload", "service"],
)
def test_a_stable_side_that_fails_loses_its_traffic_to_a_canary_that_has_some(app, fail, cause):
    app.install_web(replicas=2)
    app.clock.after(5, lambda: fail(app))
    result = ended(app.run("release", image="shop:v2", steps=[50], pause=60, wait_timeout=10), "failed")
    assert cause in result["message"]
    assert (routed_to(app), result["weight"]["effective"]) == ({"web-canary"}, 100)
    assert app.modules()("rollout_watchdog")["to_finish"] == []


def test_a_version_that_has_had_no_share_gets_none_when_stable_fails(app):
    app.install_web(replicas=2)
    app.clock.after(5, lambda: crash(app, "web"))
    result = ended(app.run("release", image="shop:v2", steps=[{"pods": 1, "weight": 0}], pause=60), "failed")
    assert (result["reason"], weights(result)) == ("not_serving", [])


def test_the_watchdog_relieves_a_stable_side_that_fails_at_a_gate(app):
    app.install_web(replicas=2).wait_at(50)
    crash(app, "web")
    wait_for(lambda: not ready_pods(app, "web"))
    (release,) = app.modules()("rollout_watchdog")["releases"]
    assert (release["phase"], routed_to(app)) == ("failed", {"web-canary"})


def test_drift_ends_a_wait_for_pods(app):
    app.install_web(replicas=4)

    def growing():
        return len(app.pods(SLOW)) == 3

    app.clock.when(growing, lambda: app.api.apply(manifests.http_route(app.namespace), "owner", force=True))
    result = ended(app.run("release", image=SLOW, steps=[25, 75]), "aborted")
    assert (result["reason"], max(weights(result))) == ("drift", 25)


def test_one_waiter_watches_several_workloads(app):
    ns = app.namespace
    app.install_web(
        manifests.deployment(ns, "api", replicas=2),
        manifests.service(ns, "api"),
        manifests.http_route(ns, "api", "api"),
        replicas=2,
    )
    app.wait_at(50)
    app.wait_at(50, workload="api", image="api:v2")

    def wait_with_both(web):
        Context(web.invocation, Ref(DEPLOYMENT, ns, "api"), WORKLOADS[:1], web.waiter)
        web.waiter.until("nothing", lambda: "never")

    app.clock.after(3, lambda: app.break_pods("api:v2"))
    with pytest.raises(TaskFailed, match="api-canary") as failure:
        app.modules().task(wait_with_both)
    assert failure.value.reason == PodsUnhealthy.reason


def test_a_canary_that_takes_all_the_traffic_grows_to_full_size(app):
    app.install_web(replicas=4)
    app.clock.after(5, lambda: crash(app, "web"))
    ended(app.run("release", image="shop:v2", steps=[25], pause=60, wait_timeout=10), "failed")
    assert (routed_to(app), len(ready_pods(app, "web-canary"))) == ({"web-canary"}, 4)


def test_no_new_pod_is_removed_while_only_they_serve(app):
    app.install_web(replicas=8)
    app.clock.after(30, lambda: app.patch("Service", "web", {"spec": {"selector": {"tier": "none"}}}))
    steps = [25, 50, {"weight": 75, "pause": 60}]
    result = ended(app.run("release", image="shop:v2", strategy="replace", steps=steps, wait_timeout=30), "failed")
    assert "Service web" in result["message"]
    assert (routed_to(app), len(ready_pods(app, "web-canary"))) == ({"web-canary"}, 8)
    app.patch("Service", "web", {"spec": {"selector": {"tier": None}}})
    ended(app.run("abort"), "aborted", succeeded=True)
    app.assert_nothing_left()


def test_only_the_route_whose_service_fails_goes_to_the_canary(app):
    ns = app.namespace
    app.install_web(manifests.service(ns, "admin", {"app": "web"}), manifests.http_route(ns, "admin", "admin"))
    app.clock.after(10, lambda: app.patch("Service", "admin", {"spec": {"selector": {"tier": "none"}}}))
    ended(app.run("release", image="shop:v2", steps=[50], pause=60, wait_timeout=10, routes=None), "failed")
    assert (routed_to(app), receivers(app.get("HTTPRoute", "admin"))) == ({"web"}, {"admin-canary"})


def test_a_canary_that_fails_while_the_routers_learn_of_it_gets_no_traffic(app):
    app.install_web(replicas=2)

    def turn_away():
        return app.patch("Service", "web-canary", {"spec": {"selector": {"tier": "none"}}})

    def serves():
        return app.get("Service", "web-canary") and ready_pods(app, "web-canary")

    app.clock.when(serves, lambda: app.clock.after(0.6, turn_away))
    result = ended(app.run("release", image="shop:v2", steps=[50], settle=1.5, wait_timeout=10), "aborted")
    assert weights(result) == []


@pytest.mark.parametrize("scenario", ["replace", "statefulset"])
@pytest.mark.parametrize("event", ["canary_service_deleted", "canary_service_edited"])
@pytest.mark.parametrize("during", ["a pause", "an abort"])
def test_new_pods_that_their_service_has_lost_lose_all_the_traffic_though_stable_is_short(app, scenario, event, during):
    kind, variables = SCENARIOS[scenario]
    workloads.install(app, kind, routed=True, replicas=4, image="shop:v1-start12")
    times, steps = [], [25, 50]  # so that the way back goes a pod at a time

    def happen():
        assert "web-canary" in routed_to(app)
        times.append(app.clock.monotonic())
        app.clock.when(lambda: routed_to(app) == {"web"}, lambda: times.append(app.clock.monotonic()))
        EVENTS[event].happen(app)

    def meddle():
        app.clock.after(5, happen)

    if during == "a pause":
        app.clock.when(lambda: len(app.pods("shop:v1-start12")) == 1, meddle)
        steps.append({"weight": 75, "pause": 60})
        ended(app.run("release", image="shop:v2", steps=steps, **variables), "aborted")
    else:
        app.wait_at([*steps, 75], **variables)
        app.clock.sleep(5)
        meddle()
        ended(app.run("abort"), "aborted", succeeded=True)
    assert times[1] - times[0] < 2
    app.assert_nothing_left()
