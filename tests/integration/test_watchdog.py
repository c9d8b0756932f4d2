"""One pass of the watchdog over a namespace."""

from __future__ import annotations

import time
import types
from unittest import mock

from ansible_collections.progressive.delivery.plugins.module_utils._cluster import carrier
from ansible_collections.progressive.delivery.plugins.module_utils._cluster.clock import Clock
from tests.support import manifests
from tests.support.app import RECORD, ended
from tests.support.waiting import wait_for


def test_it_aborts_the_unhealthy_the_drifted_and_the_overdue_and_leaves_the_rest(app):
    ns, names = app.namespace, ("healthy", "crashing", "drifted", "overdue")
    for name in names:
        route = manifests.http_route(ns, name, name)
        route["spec"]["hostnames"] = [f"{name}.{app.host}"]
        app.install(manifests.deployment(ns, name, replicas=2), manifests.service(ns, name), route)
        app.wait_at(50, workload=name, image=f"shop:{name}", deadline=1 if name == "overdue" else "1h")
    app.break_pods("shop:crashing")
    app.patch("HTTPRoute", "drifted", {"spec": manifests.http_route(ns, "drifted", "drifted")["spec"]})
    wait_for(lambda: not app.get("Deployment", "crashing-canary")["status"].get("availableReplicas"), 30, "the crash")
    healthy = app.get("ConfigMap", "healthy-deployment-rollout")

    run = app.play("watchdog", workload=None)
    assert run.rc == 0, run.output
    assert {release["workload"]: (release["phase"], release["reason"]) for release in run.releases} == {
        "deployment/healthy": ("waiting", "until_step"),
        "deployment/crashing": ("aborted", "pods_unhealthy"),
        "deployment/drifted": ("aborted", "drift"),
        "deployment/overdue": ("aborted", "deadline"),
    }
    assert app.get("ConfigMap", "healthy-deployment-rollout") == healthy
    assert [name for name in names if app.get("Deployment", f"{name}-canary")] == ["healthy"]

    status = app.play("status", workload=None)
    assert (status.rc, status.changed, len(status.releases)) == (0, 0, 4), status.output


def test_it_does_not_disturb_a_running_release(app):
    app.install_web(replicas=2)
    running, passes = app.start("release", image="shop:v2", steps=[25, 50], pause=1, settle=0.5), 0
    while running.running:
        passes += 1
        assert app.modules()("rollout_watchdog")["to_finish"] == []
    ended(running.wait(), "promoted")
    assert passes > 5


def test_a_damaged_record_does_not_stop_the_pass(app):
    damaged = manifests.resource("v1", "ConfigMap", app.namespace, "a-deployment-rollout", data={"format": "1"})
    damaged["metadata"]["labels"] = {RECORD: "true"}
    app.install_web(replicas=2).wait_at(50, deadline=0)
    app.api.create(damaged)
    run = app.play("watchdog", workload=None)
    assert (run.rc, run.result["phase"]) == (2, "aborted"), run.output
    assert "a-deployment-rollout is damaged" in run.output


def test_a_clock_that_is_wrong_ages_no_release(app):
    class Ahead(Clock):
        def now(self) -> float:
            return super().now() + 600

    app.install_web(replicas=1).wait_at(50, deadline="5m")
    with mock.patch.object(carrier, "time", types.SimpleNamespace(**{**vars(time), "time": Ahead().now})):
        assert app.modules(clock=Ahead())("rollout_watchdog")["to_finish"] == []
