"""What kubectl, Helm and other writers do to the objects of an open release."""

from __future__ import annotations

import contextlib
import threading

import pytest

from tests.support import manifests
from tests.support.app import ended
from tests.support.fault_proxy import FaultProxy
from tests.support.tools import Chart, CommandFailed, kubectl
from tests.support.waiting import wait_for, wait_rolled_out


def objects(app, image="shop:v1", **deployment):
    ns = app.namespace
    return [
        manifests.deployment(ns, image=image, replicas=4, **deployment),
        manifests.service(ns),
        manifests.http_route(ns),
    ]


def scale_to_zero_and_back(app):
    kubectl(app.namespace, "scale", "deployment/web", "--replicas=0")
    wait_rolled_out(app.api, app.namespace, "web")
    kubectl(app.namespace, "scale", "deployment/web", "--replicas=3")


# Each gives the image and the replicas that the other person leaves behind.
MEDDLING = {
    "apply_old": (lambda app: kubectl(app.namespace, "apply", objects=objects(app)), "shop:v1", 4),
    "apply_new": (lambda app: kubectl(app.namespace, "apply", objects=objects(app, "shop:v2")), "shop:v2", 4),
    "replace": (lambda app: kubectl(app.namespace, "replace", objects=objects(app, "shop:v3")), "shop:v3", 4),
    "scale_to_zero_and_back": (scale_to_zero_and_back, "shop:v1", 3),
    "rollout_restart": (lambda app: kubectl(app.namespace, "rollout", "restart", "deployment/web"), "shop:v1", 4),
    "rollout_undo": (lambda app: kubectl(app.namespace, "rollout", "undo", "deployment/web"), "shop:v0", 4),
    "delete_pods": (lambda app: kubectl(app.namespace, "delete", "pods", "--all", "--wait=false"), "shop:v1", 4),
}


def assert_safe_then_abort(app, image, replicas):
    for name in ("web", "web-canary"):
        wait_rolled_out(app.api, app.namespace, name)
    wait_for(lambda: len(app.pods()) == replicas + 2 and not app.sample(50).failed, 30, "the cluster to settle")
    assert app.sample(200).failed == []
    theirs = app.get("Deployment")["spec"]

    ended(app.run("abort"), "aborted", succeeded=True)
    assert app.get("Deployment")["spec"] == theirs
    assert (app.image(), theirs["replicas"]) == (image, replicas)
    assert app.get("HTTPRoute")["spec"] == app.originals["HTTPRoute", "web"]["spec"]
    app.assert_nothing_left()


@pytest.mark.parametrize("meddling", MEDDLING)
def test_a_release_at_rest_survives_kubectl(app, meddling):
    for image in ("shop:v0", "shop:v1") if meddling == "rollout_undo" else ("shop:v1",):
        kubectl(app.namespace, "apply", objects=objects(app, image))
        wait_rolled_out(app.api, app.namespace, "web")
    app.remember().wait_at(50)
    app.await_share("v2", 50)
    act, image, replicas = MEDDLING[meddling]
    act(app)
    assert_safe_then_abort(app, image, replicas)


@pytest.fixture(name="chart")
def installed_chart(app, tmp_path):
    chart = Chart(tmp_path / "chart", app.namespace)
    chart.upgrade(*with_variables(objects(app), KEPT="1", DROPPED="1"))
    wait_rolled_out(app.api, app.namespace, "web")
    app.remember()
    return chart


def with_variables(items, **variables):
    container = items[0]["spec"]["template"]["spec"]["containers"][0]
    container["env"] = [{"name": name, "value": value} for name, value in variables.items()]
    return items


def test_a_release_at_rest_survives_helm_upgrade(app, chart):
    app.wait_at(50)
    with contextlib.suppress(CommandFailed):  # Helm may refuse the route, whose rules are ours for now
        chart.upgrade(*objects(app, "shop:v3"))
    assert_safe_then_abort(app, app.image(), 4)


@pytest.mark.parametrize("ending", ["promotion", "abort", "abort_of_a_promotion"])
def test_helm_upgrades_and_prunes_after_a_release(app, chart, ending):
    rendered = chart.template(*with_variables(objects(app, "shop:v2"), KEPT="2", ADDED="1"))
    if ending == "promotion":
        ended(app.run("release", definition=rendered, steps=[50], strategy="replace"), "promoted")
    else:
        app.wait_at(100, image=None, definition=rendered)
        if ending == "abort_of_a_promotion":
            app.modules()("batch_partition", state="promoted")
        ended(app.run("abort"), "aborted", succeeded=True)
        app.assert_clean("shop:v1")

    upgrade = with_variables(objects(app, "shop:v3"), KEPT="3")
    upgrade[0]["spec"]["replicas"] = 2
    upgrade[2]["spec"]["rules"][0]["backendRefs"][0]["weight"] = 7
    chart.upgrade(*upgrade)
    container = app.get("Deployment")["spec"]["template"]["spec"]["containers"][0]
    assert (container["image"], container["env"]) == ("shop:v3", [{"name": "KEPT", "value": "3"}])


def during_the_pause(app, act, **variables):
    """Run a release with a long pause, and act once it is in it."""
    with FaultProxy(app.sandbox) as proxy:
        acted = threading.Event()

        def act_once(call):
            if call.is_watch and call.path.endswith("/services") and not acted.is_set():  # only the pause watches them
                acted.set()
                act()

        proxy.before = act_once
        return app.run(
            "release", **{"image": "shop:v2", "steps": [50], "pause": 40, **variables}, kubeconfig=proxy.kubeconfig
        )


@pytest.mark.parametrize(
    ("act", "named"),
    [
        (lambda app: app.api.apply(manifests.http_route(app.namespace), "owner", force=True), "HTTPRoute"),
        (lambda app: app.api.delete("Service", app.namespace, "web-canary"), "Service web-canary"),
        (lambda app: app.api.delete("Deployment", app.namespace, "web-canary"), "web-canary"),
        (lambda app: kubectl(app.namespace, "set", "image", "deployment/web-canary", "web=shop:v9"), "another image"),
    ],
    ids=["route_applied_again", "canary_service_deleted", "copy_deleted", "copy_edited"],
)
def test_drift_in_a_pause_fails_the_step(app, act, named):
    app.install(*objects(app))
    result = ended(during_the_pause(app, lambda: act(app)), "aborted")
    assert result["reason"] == "drift"
    assert named in result["message"]
    assert "step_passed" not in [entry["event"] for entry in result["history"]]
    app.assert_clean("shop:v1")


def test_someone_applying_the_new_version_is_no_drift(app):
    app.install(*objects(app)).wait_at(50)
    app.api.apply(objects(app, "shop:v2")[0], "owner")
    ended(app.run("release"), "promoted")
    app.assert_clean("shop:v2")


@pytest.mark.parametrize(("strategy", "stable"), [("surge", 8), ("replace", 4)])
def test_counts_follow_scaling_during_a_pause(app, strategy, stable):
    app.install(*objects(app))
    run = during_the_pause(
        app, lambda: app.patch("Deployment", "web", {"spec": {"replicas": 8}}), pause=3, until_step=1, strategy=strategy
    )
    result = ended(run, "waiting")
    assert (result["canary"]["ready"], result["stable"]["pods"]) == (4, stable)
