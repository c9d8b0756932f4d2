"""Pins: making them, repairing them and lifting them."""

from __future__ import annotations

import pytest

from tests.support import manifests
from tests.support.app import RECORD, ended
from tests.support.direct import TaskFailed
from tests.support.pins import OWN_SELECTOR, install_pinned, restart_and_empty_the_pin, selected, selector
from tests.support.workloads import NEW, OLD, await_counts, install, names

pinned_kinds = pytest.mark.parametrize("kind", ["deployment", "statefulset"])


def test_a_resumed_release_repairs_the_pin_before_anything_else(app):
    install_pinned(app, "deployment")
    ended(app.run("release", image=NEW, steps=[30, 50], until_step=1), "waiting")
    restart_and_empty_the_pin(app)
    assert not app.modules()("rollout_info")["changed"]
    app.modules()("rollout_begin", command="release")
    assert selected(app) == {OLD}


def test_a_repair_under_way_does_not_put_back_a_pin_that_was_lifted_meanwhile(app):
    install_pinned(app, "deployment")
    app.wait_at([50])
    restart_and_empty_the_pin(app)
    with app.intercept() as proxy:

        def abort_first(call):
            if call.is_write and call.path.endswith("services/web"):
                proxy.before = None
                ended(app.run("abort"), "aborted", succeeded=True)

        proxy.before = abort_first
        app.modules(wait_timeout=600)("rollout_watchdog")
    assert [call.status for call in proxy.writes] == [409]
    app.assert_nothing_left()


@pinned_kinds
def test_batch_partition_alone_pins_before_the_first_new_pod(app, kind):
    install_pinned(app, kind)
    with app.intercept() as proxy:
        call = app.modules(isolation="pin", routes="httproute/web", settle=1)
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
