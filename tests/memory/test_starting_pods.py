"""Tasks may run while a batch's pods start, but neither traffic nor a hook gets ahead of those pods."""

from __future__ import annotations

import pytest

from tests.support import manifests

SLOW = "shop:v2-start2"
EARLY = {"shrink": False, "await_pods": False}


def ready(app) -> int:
    return app.get("Deployment", "web-canary").get("status", {}).get("readyReplicas", 0)


def test_traffic_follows_once_every_pod_is_ready(app):
    app.install_web(replicas=4)
    call = app.modules()
    call("batch_partition", image=SLOW, pods=1)
    call("canary_service")
    call("batch_partition", pods=3, **EARLY)
    call("traffic_weight", weight=75)
    assert ready(app) == 3


def test_a_service_that_may_have_clients_gets_ready_pods(app):
    app.install_web(manifests.service(app.namespace, "preview", {"app": "web"}), replicas=2)
    services = [{"name": "web", "canary": "preview"}]
    assert app.modules()("batch_partition", image=SLOW, pods=1, services=services, **EARLY)["canary"]["ready"] == 1


@pytest.mark.parametrize(
    ("hooks", "expected"),
    [([], [True, False, True, True, False]), (["pre_traffic"], [True] * 5)],
    ids=["plain", "hook"],
)
def test_the_role_waits_at_once_unless_the_step_raises_the_weight(app, hooks, expected):
    app.install_web(replicas=4)
    steps = [{"pods": pods, "weight": weight} for pods, weight in [(1, 0), (1, 25), (2, 25), (3, 10), (3, 75)]]
    plan = app.modules(check_mode=True)("rollout_begin", command="release", image=SLOW, steps=steps, hooks=hooks)
    assert [step["await_pods"] for step in plan["steps"]] == expected


def test_a_step_below_the_weight_that_a_gate_has_kept_waits_for_its_own_pods(app):
    app.install_web(replicas=2)
    app.wait_at([{"pods": 1, "pause": "approve"}, {"pods": 2}])
    app.patch("Deployment", "web", {"spec": {"replicas": 5}})
    plan = app.modules(check_mode=True)("rollout_begin", command="release", approve=1)
    assert [(step["weight"], step["await_pods"]) for step in plan["steps"]] == [(20, True), (40, True)]


def test_a_higher_weight_waits_for_the_whole_batch_and_a_lower_one_does_not(app):
    app.install_web(replicas=4)
    call = app.modules(settle=0)
    call("batch_partition", image=SLOW, pods=1)
    call("canary_service")
    call("traffic_weight", weight=25)

    assert call("batch_partition", pods=3, **EARLY)["canary"]["ready"] < 3
    assert call("traffic_weight", weight=75, wait=False)["pending"].startswith("the new pods")
    assert app.record()["traffic"]["weight"] == 25
    assert call("traffic_weight", weight=10)["weight"]["effective"] == 10
    assert call("traffic_weight", weight=0)["weight"]["effective"] == 0
    assert ready(app) < 3
