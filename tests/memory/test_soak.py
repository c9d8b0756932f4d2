"""Checks that go on after the promotion, and the rollback that a failed one starts."""

from __future__ import annotations

import pytest

from ansible_collections.progressive.delivery.plugins.module_utils._checks.query import QueryCheck
from ansible_collections.progressive.delivery.plugins.module_utils._cluster.clock import epoch_seconds
from ansible_collections.progressive.delivery.plugins.module_utils._model.templates import restarted
from ansible_collections.progressive.delivery.plugins.module_utils._release import soak
from tests.support import manifests, workloads
from tests.support.app import ended
from tests.support.mock_server import MockServer, in_turn, vector
from tests.support.operations import put_policy, put_provider

ERRORS = {"name": "errors", "prometheus": "${canary_service} ${weight} ${canary_pods} ${stable_pods}", "max": 5}


class Killed(BaseException):
    pass


def kill() -> None:
    raise Killed


@pytest.fixture(name="server")
def mock_provider(app):
    with MockServer(lambda seen: vector(1)) as server:
        app.variables.update(image="shop:v2", steps=[50], checks=[ERRORS], soak="5m")
        app.variables["providers"] = {"it": put_provider(app, "it", url=server.url)}
        yield server


def stored(app) -> dict:
    return app.api.list("ConfigMap", app.namespace, "progressive.delivery/record")[0]["data"]


def in_the_soak(app, seconds: float, act) -> None:
    def soaking() -> bool:
        return bool(app.api.list("ConfigMap", app.namespace, "progressive.delivery/record") and app.record()["soaking"])

    app.clock.when(soaking, lambda: app.clock.after(seconds, act))


def answering(server, answer: tuple):
    return lambda: setattr(server, "answer", lambda seen: answer)


def interrupt(app) -> None:
    """Leaves a soak that has had 20 s of its time, and whose run has been silent for 46 s more."""
    in_the_soak(app, 20, kill)
    with pytest.raises(Killed):
        app.run("release")
    app.clock.sleep(46)


def bare(app, command: str, **variables: object):
    return app.run(command, **dict.fromkeys(("image", "steps", "checks", "soak", "providers")) | variables)


@pytest.mark.parametrize("kind", ["deployment", "statefulset", "primary"])
def test_a_version_that_fails_after_its_promotion_is_rolled_back(app, server, kind):
    workloads.install(app, kind.replace("primary", "deployment"), routed=True, replicas=2)
    if kind == "primary":
        app.variables.update(strategy="primary", ignore="service_managed")
    promoted = []
    in_the_soak(app, 30, lambda: promoted.extend(sorted(pod["metadata"]["name"] for pod in app.pods("shop:v2"))))
    in_the_soak(app, 30, answering(server, vector(9)))
    result = ended(app.run("release"), "aborted")
    assert (result["reason"], result["id"][-2:], result["stable"]["images"]) == (
        "check_failed",
        "-1",
        {"web": "shop:v1"},
    )
    assert result["message"].startswith("After the promotion: Check errors failed: 9 is above the maximum of 5.")
    assert [(each["step"], each["verdict"]) for each in result["checks"]] == [(1, "pass"), (2, "fail")]
    assert server.seen[-1].params["query"].split() == ["web", "100", "|".join(promoted), "|".join(promoted)]
    app.clock.sleep(5)
    assert (len(promoted), len(app.pods("shop:v1")), len(app.pods()), stored(app)["format"]) == (2, 2, 2, "2")
    history = app.modules()("rollout_info", history=True)["releases"]
    assert [(each["phase"], each["goes_back"]) for each in history] == [("promoted", True), ("failed", False)]
    ended(bare(app, "rollback"), "unchanged")
    assert "failed its soak" in ended(bare(app, "retry"), "refused")["message"]
    assert "failed its soak" in ended(bare(app, "release", id=result["id"]), "refused")["message"]


@pytest.mark.parametrize("answer", [vector(1), vector(), vector("NaN"), (503, ""), (401, "")])
def test_only_a_failed_measurement_rolls_back(app, server, answer):
    app.install_web(replicas=1).variables["soak"] = 30
    in_the_soak(app, 0, answering(server, answer))
    run = app.run("release")
    assert ended(run, "promoted")["history"][-1]["event"] == "soak_ended"
    assert ("check errors has no data" in run.output) == (answer != vector(1))
    app.assert_clean("shop:v2")
    assert ended(app.run("release"), "unchanged")


@pytest.mark.parametrize("kind", ["deployment", "statefulset"])
@pytest.mark.parametrize("crashing", [1, 2])
def test_a_soak_ends_with_a_last_look_and_no_data_still_rolls_nothing_back(app, server, kind, crashing):
    workloads.install(app, kind, routed=True, replicas=2)
    in_the_soak(app, 5, answering(server, vector()))
    in_the_soak(app, 5, lambda: [app.break_pod(pod) for pod in app.pods()[:crashing]])
    result = ended(app.run("release", soak=30), "promoted" if crashing == 1 else "failed")
    assert (result["reason"], app.image()) == ("" if crashing == 1 else "not_serving", "shop:v2")
    if crashing == 2:
        assert "progressive.delivery.rollback" in result["message"] and "did not finish" not in result["message"]
        ended(bare(app, "rollback"), "promoted")
        assert app.image() == "shop:v1"


def test_another_template_ends_the_soak(app, server):
    def change() -> None:
        app.patch("Deployment", "web", {"spec": {"template": {"metadata": {"labels": {"by": "hand"}}}}})
        server.answer = lambda seen: vector(9)

    in_the_soak(app.install_web(replicas=1), 15, change)
    run = app.run("release")
    ended(run, "promoted")
    assert ("the soak ends early" in run.output, app.image()) == (True, "shop:v2")


def test_the_next_run_takes_an_interrupted_soak_up(app, server):
    interrupt(app.install_web(replicas=1))
    (status,) = app.modules()("rollout_info")["releases"]
    assert (status["phase"], status["reason"], status["run"]) == ("promoted", "soaking", "interrupted")
    assert stored(app)["format"] == "2"
    ended(bare(app, "watch"), "promoted", succeeded=False)
    server.answer = lambda seen: vector(9)
    ended(bare(app, "release"), "aborted")
    app.assert_clean("shop:v1")


def test_nothing_rolls_back_once_the_time_is_over(app, server):
    app.variables["soak"] = 60
    interrupt(app.install_web(replicas=1))
    server.answer, server.seen = lambda seen: vector(9), []
    assert "nothing was watching" in ended(app.run("release"), "promoted")["history"][-1]["message"]
    assert (server.seen, app.modules()("rollout_watchdog")["to_finish"], app.image()) == ([], [], "shop:v2")


def test_the_watchdog_takes_it_up_but_not_from_a_live_run(app, server):
    in_the_soak(app.install_web(replicas=1), 20, kill)
    with pytest.raises(Killed):
        app.run("release")
    server.answer = lambda seen: vector(9)
    assert app.modules()("rollout_watchdog")["to_finish"] == []
    app.clock.sleep(46)
    (doomed,) = app.modules()("rollout_watchdog", watch_for="1h")["to_finish"]
    result = ended(bare(app, doomed["command"], id=doomed["id"]), "aborted", succeeded=True)
    assert (result["id"], result["reason"]) == (doomed["id"], "check_failed")
    app.assert_clean("shop:v1")


@pytest.mark.parametrize("successor", ["release", "watchdog"])
def test_a_rollback_that_is_killed_at_any_wait_is_finished(app, server, successor):
    interrupt(app.install_web(replicas=1))
    server.answer = lambda seen: vector(9)
    for wait in range(1, 100):
        cue = app.clock.at_wait(wait, kill)
        try:
            if successor == "release":
                ended(app.run("release"), "aborted")
            else:
                (doomed,) = app.modules()("rollout_watchdog")["to_finish"]
                ended(bare(app, doomed["command"], id=doomed["id"]), "aborted", succeeded=True)
            cue.happened = True
            break
        except Killed:
            app.clock.sleep(46)
    assert wait > 2
    app.assert_clean("shop:v1")


def test_a_rollback_that_fails_does_not_pass_for_an_abort(app, server):
    app.install_web(replicas=1)
    in_the_soak(app, 5, answering(server, vector(9)))
    app.clock.when(
        lambda: len(app.pods("shop:v1")) and app.image() == "shop:v2" and app.record()["undoes"],
        lambda: app.break_pods("shop:v1"),
    )
    assert "Its rollback is not through" in ended(app.run("release"), "failed")["message"]
    assert app.image() == "shop:v2"
    assert "failed its soak and still runs" in ended(app.run("release"), "refused")["message"]


def test_a_rollback_that_is_refused_is_told_and_remembered(app, server, cluster):
    interrupt(app.install_web(replicas=1))
    server.answer = lambda seen: vector(9)
    cluster.forbid("deployments", "create")
    result = ended(app.run("release"), "failed")
    assert "The new version still runs" in result["message"]
    assert app.record()["soaking"]["failure"].startswith("After the promotion")


def test_promote_full_skips_it_and_a_new_version_replaces_it(app, server):
    interrupt(app.install_web(replicas=1))
    ended(bare(app, "promote_full"), "promoted")
    assert app.record()["soaking"] is None
    ended(app.run("promote_full", image="shop:v3"), "promoted")
    assert (app.record()["soaking"], stored(app)["format"]) == (None, "1")
    app.variables["image"] = "shop:v4"
    interrupt(app)
    ended(app.run("release", image="shop:v5", soak=None), "promoted")
    assert app.modules().task(soak.soak) is False


def test_what_could_never_fail_is_refused_and_check_mode_only_tells(app, server):
    before = app.install_web(replicas=1).versions()
    for checks in ([], [{**ERRORS, "advisory": True}]):
        assert "rollout_soak has no check" in ended(app.run("release", checks=checks), "refused")["message"]
    run = app.run("release", check_mode=True, checks=[ERRORS, {"compare": "success_rate", "source": "traefik"}])
    assert "would soak for 5m" in run.output
    assert "it leaves out: compare-2" in run.output
    for late in ({"delay": "5m"}, {"initial_delay": "6m"}):
        assert "rollout_soak has no check" in ended(app.run("release", checks=[ERRORS | late]), "refused")["message"]
        run = app.run("release", check_mode=True, checks=[ERRORS, ERRORS | late | {"name": "late"}])
        assert "ends before the first sample of: late" in run.output
    assert app.versions() == before


def test_a_policy_may_ask_for_it(app, server):
    put_policy(app.install_web(replicas=1), soak="20s")
    assert ended(app.run("release", soak=None), "promoted")["history"][-1]["event"] == "soak_ended"


@pytest.mark.parametrize(("first", "turns_at", "within"), [(vector(1), 10, 20), (vector(), 2, 6)])
def test_a_long_interval_misses_neither_the_end_nor_the_first_data(app, server, first, turns_at, within):
    app.install_web(replicas=1).variables.update(soak=20, checks=[{**ERRORS, "interval": "1m"}])
    server.answer = lambda seen: first if seen.params["query"].startswith("web 100") else vector(1)
    in_the_soak(app, turns_at, answering(server, vector(9)))
    times = {entry["event"]: epoch_seconds(entry["time"]) for entry in ended(app.run("release"), "aborted")["history"]}
    assert times["failed"] - times["soak_began"] <= within


def test_a_kill_forgives_no_failure_of_a_check_that_spans_the_release(app, server):
    app.variables["checks"] = [{**ERRORS, "span": "release", "failure_limit": 1}]
    in_the_soak(app, 5, lambda: setattr(server, "answer", in_turn(vector(9), vector(1))))
    interrupt(app.install_web(replicas=1))
    server.answer = in_turn(vector(9), vector(1))
    assert "failed 2 times" in ended(app.run("release"), "aborted")["message"]


@pytest.mark.parametrize("command", ["release", "promote_full", "rollback"])
def test_a_run_that_loses_its_soak_does_not_end_as_promoted(app, server, command):
    """Or its post_promote hook would run."""
    app.install_web(replicas=1).variables["soak"] = 10
    in_the_soak(app, 2, lambda: ended(bare(app, command), "promoted"))
    run = app.run("release")
    assert (ended(run, "failed")["reason"], "someone has changed" in run.output) == ("claim_lost", False)


def test_pause_says_that_it_holds_no_soak(app, server):
    interrupt(app.install_web(replicas=1))
    assert "its soak goes on" in ended(bare(app, "pause"), "refused")["message"]


def test_a_restart_that_fails_has_nothing_to_go_back_to(app, server):
    in_the_soak(app.install_web(replicas=1), 0, answering(server, vector(9)))
    run = app.run("release", image=None, patch=restarted({}, "2031-01-01T00:00:00Z"))
    ended(run, "failed")
    app.clock.sleep(46)
    assert ("nothing to go back to" in run.output, app.modules()("rollout_watchdog")["to_finish"]) == (True, [])


def test_a_run_that_finishes_the_promotion_needs_the_soaks_providers(app, server):
    app.install_web(replicas=1).variables.update(providers={"it": {"url": server.url}}, soak=5)
    app.clock.when(lambda: app.image() == "shop:v2", kill)
    with pytest.raises(Killed):
        app.run("release")
    assert "needs rollout_providers" in ended(app.run("release", providers=None), "refused")["message"]
    ended(app.run("release"), "promoted")


def test_a_cancel_does_not_abort_the_rollback(app, server):
    in_the_soak(app.install_web(replicas=1), 0, answering(server, vector(9)))
    app.clock.when(lambda: app.image() == "shop:v2" and app.record()["undoes"], kill)
    with pytest.raises(Killed):
        app.run("release")
    cancel = {"run": app.record()["claim"]["run"], "msg": "Cancelled."}
    assert not app.modules()("rollout_advance", event="cancelled", error=cancel)["aborting"]


def test_a_fault_in_a_check_is_no_data_and_its_text_is_not_shown(app, server, monkeypatch):
    def broken(_check, _target):
        raise ValueError("Bearer hunter2")

    in_the_soak(app.install_web(replicas=1), 0, lambda: monkeypatch.setattr(QueryCheck, "measure", broken))
    run = app.run("release", soak=15)
    ended(run, "promoted")
    assert ("unexpected ValueError" in run.output, "hunter2" in run.output) == (True, False)


def test_a_rollback_that_keeps_being_refused_does_not_blind_the_watchdog_to_others(app, server, cluster):
    interrupt(app.install_web(manifests.deployment(app.namespace, name="cart", replicas=2), replicas=1))
    cart = {"workload": "cart", "soak": None, "checks": [{"prometheus": "cart", "max": 5, "failure_limit": 1}]}
    app.wait_at(50, **cart)
    server.answer = lambda seen: vector(9)
    cluster.forbid("deployments", "create")
    ended(app.run("release"), "failed")
    app.clock.sleep(46)
    doomed = app.modules(name=None)("rollout_watchdog", watch_for="1h")["to_finish"]
    assert sorted(each["name"] for each in doomed) == ["deployment/cart", "deployment/web"]
