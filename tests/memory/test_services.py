"""Releases with no route, no Service or no pods."""

from __future__ import annotations

import pytest

from tests.support.app import ended


@pytest.mark.parametrize(("replicas", "shares"), [(1, [50, 50, 50]), (2, [50, 67, 67])])
def test_with_few_replicas_the_plan_gives_the_true_share_and_one_stable_pod_stays(app, replicas, shares):
    app.install_web(route=False, replicas=replicas)
    run = app.run("release", image="shop:v2", steps=[10, 70, 95], until_step=3)
    assert ended(run, "waiting")["stable"]["ready"] == 1
    assert run.result["weight"] == {"requested": 95, "effective": shares[2]}
    plan = [line for line in run.output.splitlines() if line.startswith("  step")]
    assert [f"1 stable pods, {share}% of the traffic" in line for line, share in zip(plan, shares, strict=True)] == [
        True
    ] * 3
    assert "step 1 gets 50%, not 10%" in run.output
    ended(app.run("abort"), "aborted", succeeded=True)
    app.assert_clean("shop:v1")


def test_a_workload_with_no_service_goes_by_pod_count(app):
    result = app.install_web(service=False, replicas=4).wait_at(50)
    assert (result["canary"]["ready"], result["stable"]["pods"], result["services"]) == (2, 2, [])
    ended(app.run("release"), "promoted")
    app.assert_clean("shop:v2")


def test_a_workload_with_no_pods_is_updated_and_nothing_is_claimed(app):
    app.install_web(replicas=0)
    result = ended(app.run("release", image="shop:v2", pause="1h"), "promoted")
    assert "nothing was checked" in result["message"]
    assert "step_passed" not in [entry["event"] for entry in result["history"]]
    app.assert_clean("shop:v2")


def test_batch_partition_says_when_the_canary_services_need_work(app):
    app.install_web(replicas=2)
    call = app.modules()

    def needs_services() -> bool:
        return call("batch_partition", image="shop:v2", pods=1)["needs_services"]

    assert needs_services()
    for disturb in (
        lambda: app.api.delete("Service", app.namespace, "web-canary"),
        lambda: app.patch("Service", "web", {"spec": {"ports": [{"name": "http", "port": 80, "targetPort": 8081}]}}),
    ):
        assert call("canary_service")["changed"]
        assert not needs_services()
        disturb()
        assert needs_services()
