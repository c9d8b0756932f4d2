"""`replace`: stable shrinks as the canary grows."""

from __future__ import annotations

import pytest

from tests.support import manifests
from tests.support.app import ended
from tests.support.waiting import wait_for


def test_on_abort_stable_is_regrown_before_it_gets_traffic_back(app):
    app.install_web(image="shop:v1-start2").wait_at([45, 90], strategy="replace")
    moves = []

    def note_the_move(call):
        if call.is_write and "/httproutes/" in call.path:
            backends = app.get("HTTPRoute")["spec"]["rules"][0]["backendRefs"]
            stable_share = 100 * backends[0]["weight"] // sum(backend["weight"] for backend in backends)
            moves.append((stable_share, app.get("Deployment")["status"]["availableReplicas"]))

    with app.intercept() as proxy:
        proxy.after = note_the_move
        ended(app.run("abort"), "aborted", succeeded=True)
    assert moves[-1][0] == 100
    for share, ready in moves:
        assert share <= 10 * ready or ready >= 8  # with 25% unavailable, 8 of 10 count as whole
    app.assert_clean("shop:v1-start2")


def test_a_step_down_regrows_stable_first(app):
    app.install_web()
    result = app.wait_at([80, 25], strategy="replace")
    assert (result["canary"]["pods"], result["stable"]["pods"], result["weight"]["effective"]) == (3, 8, 25)


def test_one_pending_stable_pod_does_not_keep_a_bad_canary_serving(app):
    app.install_web().wait_at(50)
    app.break_pods("shop:v1", count=1)
    ended(app.run("abort", wait_timeout=15), "aborted", succeeded=True)
    app.assert_clean("shop:v1")


@pytest.mark.parametrize("routes", [None, []])
def test_a_promotion_waits_for_the_last_pod_that_stable_grows_back(app, routes):
    app.install_web(replicas=4).wait_at([25, 50], image="shop:v2-start2", strategy="replace", routes=routes)
    assert ended(app.run("release"), "promoted")["stable"]["ready"] == 4


@pytest.mark.parametrize(
    ("tolerance", "phase", "recovery"), [(0, "failed", "abort"), (0, "failed", "release"), (1, "promoted", None)]
)
def test_a_last_pod_that_does_not_run_is_judged_by_the_tolerance(app, tolerance, phase, recovery):
    app.install_web(replicas=4).wait_at([25, 50], image="shop:v2-start2", strategy="replace", tolerance=tolerance)

    def newest_pod():
        pods = [pod for pod in app.pods() if pod["metadata"]["labels"]["app"] == "web"]
        return len(pods) == 4 and max(pods, key=lambda pod: pod["metadata"]["creationTimestamp"])

    def break_the_last_pod(call):
        if call.is_write and call.path.endswith("/deployments/web") and app.get("Deployment")["spec"]["replicas"] == 4:
            proxy.after = None
            app.break_pod(wait_for(newest_pod))
            wait_for(lambda: "CrashLoopBackOff" in str(newest_pod()["status"]))
            wait_for(lambda: app.get("Deployment")["status"]["availableReplicas"] == 3)

    with app.intercept() as proxy:
        proxy.after = break_the_last_pod
        result = ended(app.run("release"), phase)
    if phase == "failed":
        assert (result["reason"], "exit code 1" in result["message"]) == ("pods_unhealthy", True)
        assert (result["canary"]["ready"], result["weight"]["effective"]) == (1, 25)
    if recovery == "abort":
        assert "too late to abort" in ended(app.run("abort"), "promoted")["message"]
    elif recovery == "release":
        app.api.delete("Pod", app.namespace, newest_pod()["metadata"]["name"])
        app.await_rolled_out()
        assert ended(app.run("release"), "promoted")["stable"]["ready"] == 4
    app.assert_clean("shop:v2-start2")


@pytest.mark.parametrize(("replicas", "steps"), [(3, [10, 25, 50]), (6, [10, 20, 30])])
@pytest.mark.parametrize(("command", "phase"), [("release", "promoted"), ("abort", "aborted")])
def test_a_ramp_of_single_pods_ends(app, replicas, steps, command, phase):
    app.install_web(replicas=replicas).wait_at(steps, strategy="replace")
    ended(app.run(command), phase, succeeded=True)
    app.assert_clean("shop:v2" if command == "release" else "shop:v1")


@pytest.mark.parametrize("meddling", ["deleted", "applied"])
def test_one_route_that_others_changed_neither_stops_the_abort_nor_gets_weight_again(app, meddling):
    second = manifests.http_route(app.namespace, "second")
    second["spec"]["hostnames"] = [f"second.{app.host}"]
    app.install_web(second, replicas=4).wait_at([25, 50, 75], strategy="replace")
    if meddling == "deleted":
        app.api.delete("HTTPRoute", app.namespace, "second")
    else:
        app.api.apply(second, "owner", force=True)
    with app.intercept() as proxy:
        ended(app.run("abort"), "aborted", succeeded=True)
    assert [call for call in proxy.writes if call.path.endswith("/second") and b"web-canary" in call.body] == []
    app.assert_nothing_left()


def test_traffic_leaves_a_canary_with_no_pods_at_once(app):
    app.install_web(replicas=4).wait_at(75, strategy="replace")
    app.api.delete("Deployment", app.namespace, "web-canary")
    assert app.modules()("rollout_begin", command="abort")["release"]["weight"]["effective"] == 0


@pytest.mark.parametrize("routes", [None, []])
def test_abort_cleans_up_after_a_shrunken_workload_was_deleted(app, routes):
    app.install_web(replicas=2).wait_at(50, strategy="replace", routes=routes)
    app.api.delete("Deployment", app.namespace, "web")
    run = app.run("abort", wait_timeout=15)
    if routes is None:
        assert "Service web has no ready endpoint" in ended(run, "failed")["message"]
    else:
        ended(run, "aborted", succeeded=True)
    app.assert_nothing_left()
