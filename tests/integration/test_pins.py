"""Pins: making them, repairing them and lifting them."""

from __future__ import annotations

import pytest

from tests.support import manifests, workloads
from tests.support.app import RECORD, SAFE_SETTLE, ended
from tests.support.direct import TaskFailed
from tests.support.fault_proxy import FaultProxy
from tests.support.waiting import wait_for
from tests.support.workloads import NEW, OLD, await_counts, install, names, uids

OWN_SELECTOR = {"app": "web"}
pinned_kinds = pytest.mark.parametrize("kind", ["deployment", "statefulset"])


def install_pinned(app, kind: str, *others, **keywords):
    app.variables["isolation"] = "pin"
    return install(app, kind, *others, routed=True, **{"replicas": 2, **keywords})


def selector(app, name: str = "web") -> dict:
    return app.get("Service", name)["spec"]["selector"]


def selected(app, name: str = "web") -> set[str]:
    """The images of the pods that a Service selects."""
    pods = [pod for pod in app.pods() if selector(app, name).items() <= pod["metadata"]["labels"].items()]
    return {pod["spec"]["containers"][0]["image"] for pod in pods}


def restart_and_empty_the_pin(app) -> None:
    workloads.restart(app)
    wait_for(lambda: not selected(app))
    app.await_rolled_out()


def test_a_deployment_under_a_network_policy_is_released_by_pin_and_its_pods_keep_every_label(app):
    spec = {"podSelector": {"matchLabels": OWN_SELECTOR}}
    policy = manifests.resource("networking.k8s.io/v1", "NetworkPolicy", app.namespace, "web", spec=spec)
    app.install_web(policy, manifests.service(app.namespace, "internal", OWN_SELECTOR), replicas=2, labels={"a": "b"})
    assert "rollout_isolation: pin" in ended(app.run("release", image=NEW), "refused")["message"]

    app.variables.update(isolation="pin", settle=SAFE_SETTLE)
    with app.load(rate=50) as load:
        ended(app.run("release", image=NEW, steps=[{"pods": 1, "weight": 0}, 30], until_step=1), "waiting")
        (canary,) = app.pods(NEW)
        assert canary["metadata"]["labels"].items() >= {"app": "web", "a": "b"}.items()
        assert [selected(app, name) for name in ("web", "internal", "web-canary")] == [{OLD}, {OLD}, {NEW}]
        assert load.versions["v2"] == 0
        ended(app.run("release", until_step=2), "waiting")
        app.await_share("v2", 30)
        ended(app.run("release"), "promoted")
        app.await_share("v2", 100)
    assert load.failed == []
    app.assert_clean(NEW)


def test_after_someone_rolls_a_pinned_workload_one_watchdog_pass_brings_its_traffic_back(app):
    install_pinned(app, "deployment")
    app.wait_at([30])
    claim = app.record()["claim"]
    restart_and_empty_the_pin(app)
    wait_for(lambda: app.sample(20).failed)

    ended(app.play("watchdog"), "waiting")
    app.await_share("v2", 30)
    assert app.record()["claim"] == claim

    app.api.replace(manifests.service(app.namespace))
    assert app.modules()("rollout_watchdog")["changed"]
    assert selected(app) == {OLD}
    assert not app.modules()("rollout_watchdog")["changed"]
    ended(app.run("abort"), "aborted", succeeded=True)
    assert selector(app) == OWN_SELECTOR
    app.assert_nothing_left()


def test_a_resumed_release_repairs_the_pin_before_anything_else(app):
    install_pinned(app, "deployment")
    ended(app.run("release", image=NEW, steps=[30, 50], until_step=1), "waiting")
    restart_and_empty_the_pin(app)
    assert not app.modules()("rollout_info")["changed"]
    app.modules()("rollout_begin", command="release")
    assert selected(app) == {OLD}


def test_the_watchdog_follows_a_statefulset_that_is_restarted_and_then_rolled_whole(app):
    install_pinned(app, "statefulset")
    app.wait_at([50])
    before = uids(app, NEW)
    workloads.restart(app)
    wait_for(lambda: uids(app, NEW) - before)
    await_counts(app, 1, 1)
    assert selected(app, "web-canary") == set()
    assert app.modules()("rollout_watchdog")["to_finish"] == []
    assert (selected(app), selected(app, "web-canary")) == ({OLD}, {NEW})

    workloads.change(app, {"updateStrategy": {"rollingUpdate": {"partition": 0}}})
    await_counts(app, 2, 0)
    assert selected(app) == set()
    app.modules()("rollout_watchdog")
    app.await_share("v2", 100)
    ended(app.run("release"), "promoted")
    app.assert_nothing_left()


def test_a_repair_under_way_does_not_put_back_a_pin_that_was_lifted_meanwhile(app):
    install_pinned(app, "deployment")
    app.wait_at([50])
    restart_and_empty_the_pin(app)
    with FaultProxy(app.sandbox) as proxy:

        def abort_first(call):
            if call.is_write and call.path.endswith("services/web"):
                proxy.before = None
                ended(app.run("abort"), "aborted", succeeded=True)

        proxy.before = abort_first
        app.modules(kubeconfig=proxy.kubeconfig, wait_timeout=600)("rollout_watchdog")
    assert [call.status for call in proxy.writes] == [409]
    app.assert_nothing_left()


@pinned_kinds
def test_batch_partition_alone_pins_before_the_first_new_pod(app, kind):
    install_pinned(app, kind)
    with FaultProxy(app.sandbox) as proxy:
        call = app.modules(kubeconfig=proxy.kubeconfig, isolation="pin", routes="httproute/web", settle=1)
        call("batch_partition", image=NEW, pods=1)
    pin, pods = [call for call in proxy.writes if "configmaps" not in call.path and "events" not in call.path][:2]
    assert (pin.path.endswith("services/web"), f"/{kind}s" in pods.path) == (True, True)
    assert pods.time - pin.time >= 1
    assert selected(app) == {OLD}


@pinned_kinds
def test_the_modules_make_and_lift_the_pin_alone(app, kind):
    install_pinned(app, kind)
    call = app.modules(isolation="pin", routes="httproute/web", settle=0)
    assert call("canary_service", state="pinned")["changed"]
    assert not call("canary_service", state="pinned")["changed"]
    assert (len(selector(app)), app.get("Service", "web-canary")) == (2, None)

    call("canary_service")
    assert selected(app, "web-canary") == set()
    call("batch_partition", image=NEW, pods=1)
    call("traffic_weight", weight=20)
    assert selected(app, "web-canary") == {NEW}
    with pytest.raises(TaskFailed, match="still get"):
        call("batch_partition", state="promoted")

    route = app.get("HTTPRoute")["spec"]
    assert call("finalise_routing", stable_service_only=True)["changed"]
    assert not call("finalise_routing", stable_service_only="yes")["changed"]
    assert (selector(app), app.get("HTTPRoute")["spec"], selected(app, "web-canary")) == (OWN_SELECTOR, route, {NEW})

    call("batch_partition", pods=1)
    call("finalise_routing")
    assert selected(app) == {OLD}
    call("canary_service", state="absent")
    assert selector(app) == OWN_SELECTOR
    assert call("batch_partition", state="absent")["phase"] == "aborted"
    await_counts(app, 0, 2)
    app.assert_clean(OLD)


@pinned_kinds
def test_an_abort_lifts_a_pin_whose_record_was_lost(app, kind):
    install_pinned(app, kind)
    app.wait_at([50])
    (record,) = app.api.list("ConfigMap", app.namespace, RECORD)
    app.api.delete("ConfigMap", app.namespace, record["metadata"]["name"])
    ended(app.run("abort"), "aborted", succeeded=True)
    await_counts(app, 0, 2)
    assert (selector(app), app.get("HTTPRoute")["spec"]) == (OWN_SELECTOR, app.originals["HTTPRoute", "web"]["spec"])
    app.assert_nothing_left()


def test_a_named_service_with_no_route_gets_a_canary_service_and_is_never_switched(app):
    install(app, "statefulset", manifests.service(app.namespace), replicas=2)
    service = app.get("Service")
    app.wait_at([{"pods": 1, "weight": 0}], services="web")
    assert (app.get("Service"), selected(app, "web-canary"), names(app, NEW)) == (service, {NEW}, ["web-1"])
    ended(app.run("release"), "promoted")
    app.assert_clean(NEW)


def test_blue_green_by_selector_cannot_be_pinned(app):
    app.install_web(route=False, replicas=1)
    run = app.run("release", image=NEW, isolation="pin", steps=[{"pods": "100%", "weight": 0}])
    assert "switches the selector that a pin would hold" in ended(run, "refused")["message"]
