"""Autoscaled Deployments, with the real HPA controller. KEDA is checked by its objects alone."""

from __future__ import annotations

import json

import pytest

from tests.support import manifests
from tests.support.app import ended
from tests.support.fault_proxy import FaultProxy
from tests.support.waiting import wait_for

HPA = "HorizontalPodAutoscaler"


def use(app, stable, canary="100m"):
    """The autoscaler aims at 100m a pod."""
    usage = json.dumps({"cpu": stable, "memory": "1Mi", "pods": {"^web-canary-": {"cpu": canary}}})
    app.api.patch("Namespace", None, app.namespace, {"metadata": {"annotations": {"sandbox.test/usage": usage}}})


def replicas(app, name="web"):
    return app.get("Deployment", name)["spec"]["replicas"]


@pytest.fixture(name="autoscaled")
def autoscaled_app(app):
    use(app, "100m")
    return app.install_web(manifests.autoscaler(app.namespace, minimum=2, maximum=12), replicas=6)


@pytest.mark.parametrize("strategy", ["surge", "replace"])
def test_replicas_do_not_creep_during_a_long_pause(autoscaled, strategy):
    app = autoscaled
    app.wait_at([{"weight": 30, "pause": 3}, {"weight": 50, "pause": 4}], strategy=strategy)
    assert (replicas(app), replicas(app, "web-canary")) == (6, 3)
    clone = app.get(HPA, "web-canary")
    assert (clone["spec"]["minReplicas"], clone["spec"]["scaleTargetRef"]["name"]) == (3, "web-canary")
    for autoscaler in (clone, app.get(HPA)):
        conditions = {entry["type"]: entry["status"] for entry in autoscaler["status"]["conditions"]}
        assert conditions["ScalingActive"] == "True"


@pytest.mark.parametrize(("command", "phase"), [("abort", "aborted"), ("release", "promoted")])
def test_a_shrunken_stable_side_is_sized_for_the_whole_load_before_traffic_returns(autoscaled, command, phase):
    app = autoscaled
    app.wait_at(100)
    use(app, "1m")
    wait_for(lambda: app.get("Deployment")["status"]["replicas"] == 2, 60, "the autoscaler to shrink stable")
    at_return = []

    def look(call):
        if call.is_write and "/httproutes/" in call.path and b"web-canary" not in call.body and b"rules" in call.body:
            at_return.append((replicas(app), app.get(HPA)["spec"]["minReplicas"]))

    with FaultProxy(app.sandbox) as proxy:
        proxy.before = look
        ended(app.run(command, kubeconfig=proxy.kubeconfig), phase, succeeded=True)
    assert set(at_return) == {(6, 6)}
    assert app.get(HPA)["spec"] == app.originals[HPA, "web"]["spec"]
    app.assert_nothing_left()


def test_load_that_grew_on_the_copy_is_handed_back_too(autoscaled):
    app = autoscaled
    app.wait_at(100)
    use(app, "1m", canary="900m")
    wait_for(lambda: (replicas(app), replicas(app, "web-canary")) == (2, 12), 60, "the autoscalers to follow the load")
    app.modules()("batch_partition", state="reverted")
    assert (replicas(app), app.get(HPA)["spec"]["minReplicas"]) == (12, 12)


def test_a_copy_that_keeps_its_labels_gets_no_second_autoscaler(autoscaled):
    autoscaled.wait_at(50, routes=[])
    assert autoscaled.get(HPA, "web-canary") is None
    assert replicas(autoscaled) == 6
    ended(autoscaled.run("release"), "promoted")
    autoscaled.assert_clean("shop:v2")


def test_a_scaled_object_is_cloned_and_held_in_place_of_its_hpa(app):
    spec = {
        **{"scaleTargetRef": {"name": "web"}, "minReplicaCount": 1, "idleReplicaCount": 0, "maxReplicaCount": 9},
        "advanced": {"horizontalPodAutoscalerConfig": {"name": "by-keda"}},
        "triggers": [{"type": "cpu", "metadata": {"value": "50"}}],
    }
    scaler = manifests.resource("keda.sh/v1alpha1", "ScaledObject", app.namespace, "web", spec=spec)
    app.install_web(scaler, manifests.autoscaler(app.namespace), replicas=4).wait_at(50)
    clone = app.get("ScaledObject", "web-canary")["spec"]
    assert (clone["scaleTargetRef"], clone["minReplicaCount"], "idleReplicaCount" in clone) == (
        {"name": "web-canary"},
        2,
        False,
    )
    assert clone["advanced"]["horizontalPodAutoscalerConfig"]["name"] == "by-keda-canary"
    assert app.get(HPA, "web-canary") is None

    app.modules()("batch_partition", state="reverted")
    assert app.get("ScaledObject")["spec"]["minReplicaCount"] == 4
    ended(app.run("abort"), "aborted", succeeded=True)
    app.assert_clean("shop:v1")


def test_a_step_down_regrows_a_shrunken_stable_side_without_counting_the_copy(autoscaled):
    app, steps = autoscaled, [100, 25]
    app.wait_at(steps, until_step=1)
    use(app, "1m", canary="1m")
    wait_for(lambda: app.get("Deployment")["status"]["replicas"] == 2, 60, "the autoscaler to shrink stable")
    result = ended(app.run("release", until_step=2), "waiting")
    assert (result["weight"]["effective"], app.get(HPA)["spec"]["minReplicas"], app.record()["whole_size"]) == (
        25,
        5,
        6,
    )
