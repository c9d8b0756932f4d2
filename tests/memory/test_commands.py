"""Approvals, resuming, superseding, undoing, and calls out of order."""

from __future__ import annotations

import pytest

from tests.support.app import BEHAVIOUR, ended
from tests.support.direct import TaskFailed
from tests.support.waiting import wait_for

GATED = [{"name": "staff", "weight": 10, "pause": "approve"}, {"weight": 50, "pause": "approve"}]


@pytest.fixture(autouse=True)
def installed(app):
    app.install_web(replicas=2)


def test_each_gate_needs_its_own_approval(app):
    first = app.run("release", image="shop:v2", steps=GATED)
    assert (ended(first, "waiting")["reason"], first.result["step"]) == ("approval", 1)
    assert "-e rollout_approve=staff" in first.output

    again = app.run("release", image="shop:v2")
    assert (ended(again, "waiting")["id"], again.changed) == (first.result["id"], 0)
    assert "Only a gate that has been reached" in ended(app.run("release", approve=2), "refused")["message"]

    for _repeat in range(2):
        second = ended(app.run("release", approve="Staff", reason="ticket 7"), "waiting")
        assert (second["step"], second["weight"]["effective"]) == (2, 50)
    (approval,) = [entry for entry in second["history"] if entry["event"] == "approved"]
    assert (approval["reason"], bool(approval["user"])) == ("ticket 7", True)

    ended(app.run("release", approve=2, id=second["id"]), "promoted")
    ended(app.run("release", approve=2, id=second["id"]), "unchanged")
    app.assert_clean("shop:v2")


def test_after_an_abort_only_naming_the_version_starts_again(app):
    first = ended(app.run("release", image="shop:v2", steps=GATED), "waiting")
    ended(app.run("abort", id=first["id"]), "aborted", succeeded=True)
    before = app.versions()
    ended(app.run("release"), "unchanged")
    ended(app.run("release", approve="staff", image="shop:v2"), "refused")
    ended(app.run("release", id=first["id"], image="shop:v2"), "refused")
    ended(app.run("promote_full", id=first["id"]), "refused")
    assert app.versions() == before
    assert ended(app.run("release", image="shop:v2", steps=GATED), "waiting")["id"] != first["id"]


def test_another_version_is_refused_unless_it_supersedes(app):
    steps = [{"name": "staff", "pods": 1, "weight": 0, "pause": "approve"}, *GATED[1:]]
    ended(app.run("release", image="shop:v2", steps=steps), "waiting")
    ended(app.run("release", approve="staff"), "waiting")
    assert "rollout_supersede" in ended(app.run("release", image="shop:v3", steps=steps), "refused")["message"]

    before = app.versions()
    ended(app.run("release", image="shop:v3", steps=steps, supersede=True, until_step=9), "refused")
    assert app.versions() == before

    result = ended(app.run("release", image="shop:v3", steps=steps, supersede="yes"), "waiting")
    assert (result["step"], result["canary"]["images"]) == (1, {"web": "shop:v3"})
    assert (app.record()["approved"], app.pods("shop:v2")) == ([], [])


@pytest.mark.parametrize(
    ("version", "cause"),
    [
        ({"image": "shop:v2-crash"}, "terminated with exit code 1 (Error)"),
        ({"image": "shop:v2-unready"}, "ContainersNotReady"),
        ({"image": "shop:v2-crashafter2", "pause": 40}, "exit code"),
        ({"patch": {"spec": {"nodeSelector": {"pool": "none"}}}}, "Unschedulable"),
    ],
    ids=["crash", "unready", "flapping", "unschedulable"],
)
def test_unhealthy_pods_abort_with_their_own_reason(app, version, cause):
    result = ended(app.run("release", steps=[50], wait_timeout=8, **version), "aborted")
    assert result["reason"] == "pods_unhealthy"
    assert cause in result["message"]
    app.assert_clean("shop:v1")


def test_traffic_stays_on_the_copy_while_the_promoted_workloads_own_pods_fail(app):
    app.wait_at(100, image="shop:v2-start3")
    modules = app.modules()
    assert modules("batch_partition", state="promoted", wait=False)["pending"]
    (pod,) = wait_for(lambda: [p for p in app.pods("shop:v2-start3") if p["metadata"]["labels"]["app"] == "web"], 20)
    app.patch("Pod", pod["metadata"]["name"], {"metadata": {"annotations": {BEHAVIOUR: "crash"}}})
    with pytest.raises(TaskFailed, match=r"terminated with exit code 1 \(Error\)"):
        modules("batch_partition", state="promoted")
    assert (app.record()["stage"], app.record()["traffic"]["weight"]) == ("aborting", 100)
    assert ended(app.run("release"), "aborted")["reason"] == "pods_unhealthy"
    app.assert_clean("shop:v1")


def test_modules_refuse_calls_out_of_order(app):
    modules = app.modules(settle=0)

    def out_of_order(module, **options):
        before = app.record()["history"] if modules.changed else None
        with pytest.raises(TaskFailed) as failure:
            modules(module, **options)
        assert failure.value.result["reason"] == "out_of_order", failure.value
        assert not failure.value.result["changed"]
        assert before is None or app.record()["history"] == before

    out_of_order("traffic_weight", weight=10)
    modules("canary_service")
    out_of_order("traffic_weight", weight=10)
    modules("batch_partition", image="shop:v2", pods=1)
    modules("traffic_weight", weight=10)
    out_of_order("batch_partition", pods=0)
    out_of_order("batch_partition", state="promoted")
    out_of_order("batch_partition", state="absent")
    out_of_order("canary_service", state="absent")

    modules("batch_partition", state="reverted")
    for module, options in (("traffic_weight", {"weight": 10}), ("batch_partition", {"pods": 2})):
        with pytest.raises(TaskFailed, match="being aborted"):
            modules(module, **options)
    modules("finalise_routing")
    assert modules("batch_partition", state="absent")["phase"] == "aborted"
    app.assert_clean("shop:v1")


def test_without_waiting_a_module_says_what_is_pending(app):
    modules = app.modules()
    assert "0 of 1 pods ready" in modules("batch_partition", image="shop:v2-start2", pods=1, wait=False)["pending"]
    assert modules("batch_partition", pods=1)["canary"]["ready"] == 1


def test_a_refused_release_supersedes_nothing(app):
    app.wait_at(50)
    before = app.record()
    ended(app.run("release", image="shop:v3", supersede=True, steps=[{"pods": 1, "nodes": "a=b"}]), "refused")
    assert app.record() == before


def test_a_crash_while_no_playbook_runs_fails_the_approval(app):
    ended(app.run("release", image="shop:v2", steps=GATED), "waiting")
    (pod,) = app.pods("shop:v2")
    pod["status"]["containerStatuses"][0]["restartCount"] = 1
    app.patch("Pod", pod["metadata"]["name"], {"status": pod["status"]}, subresource="status")
    assert ended(app.run("release", approve="staff"), "aborted")["reason"] == "pods_unhealthy"


def test_a_run_that_only_looked_at_a_gate_does_not_shut_it_again(app):
    ended(app.run("release", image="shop:v2", steps=GATED), "waiting")
    onlooker = app.modules()
    (step,) = onlooker("rollout_begin", command="release")["steps"]
    ended(app.run("release", approve="staff"), "waiting")
    assert not onlooker("rollout_advance", event="passed", step=step)["changed"]
    assert app.record()["gate"] == 2


def test_undo_during_a_hand_back_goes_back_one_version(app):
    ended(app.run("release", image="shop:v2", steps=[100]), "promoted")
    app.wait_at(100, image="shop:v3")
    modules = app.modules()
    modules("batch_partition", state="promoted")
    modules("finalise_routing")
    ended(app.run("undo", steps=[100]), "promoted")
    app.assert_clean("shop:v2")


def test_with_unhealthy_accepted_an_abort_does_not_wait_for_stable(app):
    app.wait_at(50)
    app.break_pods("shop:v1")
    wait_for(lambda: not app.get("Deployment")["status"].get("availableReplicas"), 30, "the pods to crash")
    assert "rollout_ignore=unhealthy" in ended(app.run("abort", wait_timeout=3), "failed")["message"]
    ended(app.run("release", image="shop:v3", steps=[100], supersede=True, ignore="unhealthy"), "promoted")
    app.assert_clean("shop:v3")
