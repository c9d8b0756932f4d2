"""Pausing and resuming, and the windows and freezes in which a release may not advance."""

from __future__ import annotations

from datetime import timedelta

import pytest

from tests.support import workloads
from tests.support.app import RECORD, ended
from tests.support.direct import TaskFailed
from tests.support.mock_server import MockServer

GATED = [{"weight": 10, "pause": "approve"}, 50]


@pytest.fixture(autouse=True)
def installed(app):
    app.install_web(replicas=2)


def stored(app) -> dict:
    return app.api.list("ConfigMap", app.namespace, RECORD)[0]["data"]


def weight(app) -> int:
    return app.record()["traffic"]["weight"] if app.api.list("ConfigMap", app.namespace, RECORD) else 0


def window(app, opens: int, closes: int) -> list[dict]:
    """In minutes from now."""
    times = [f"{app.clock.moment() + timedelta(minutes=minutes):%H:%M}" for minutes in (opens, closes)]
    return [{"from": times[0], "to": times[1]}]


def test_a_pause_stops_the_run_at_work_and_every_later_one_until_it_is_lifted(app):
    pauses = []
    app.clock.when(lambda: weight(app) == 25, lambda: pauses.append(app.run("pause", reason="lunch")))
    began = app.clock.monotonic()
    run = app.run("release", image="shop:v2", steps=[25, 50], pause=100)

    assert ended(pauses[0], "waiting")["reason"] == ended(run, "waiting")["reason"] == "paused"
    assert app.clock.monotonic() - began < 30
    assert "lunch" in run.result["message"]
    assert "progressive.delivery.resume" in run.output
    assert (app.record()["claim"]["replaced"], stored(app)["format"]) == ([], "2")
    before = app.versions()
    for command in ("release", "pause", "promote_full"):
        assert ended(app.run(command, pause=None), "waiting")["weight"]["effective"] == 25
    assert ended(app.run("release", image="shop:v3", supersede=True), "refused")["reason"] == "paused"
    assert app.versions() == before

    result = ended(app.run("resume", pause=None), "promoted")
    assert "pause_lifted" in [entry["event"] for entry in result["history"]]
    assert (stored(app)["format"], "pause" in stored(app)) == ("1", False)
    app.assert_clean("shop:v2")


def test_a_pause_at_any_write_is_either_too_late_or_keeps_the_workload_as_it_is(app):
    outcomes, answers = [], []
    for number in range(1, 34, 2):
        image, old = f"shop:v{number + 1}", app.image()
        answers.clear()
        with app.intercept() as proxy:

            def pause_once(call, number=number, proxy=proxy):
                if call.is_write and not answers and len([c for c in proxy.writes if "events" not in c.path]) == number:
                    answers.append(app.run("pause").result)

            proxy.before = pause_once
            result = app.run("release", image=image, steps=[50]).result
        outcomes.append(answers[0]["reason"] if answers else "")
        if outcomes[-1] == "paused":
            assert (result["phase"], result["reason"], app.image()) == ("waiting", "paused", old), number
            result = app.run("resume").result
        assert result["phase"] == "promoted", number
    assert {"paused", "too_late"} <= set(outcomes)


def test_a_gate_stays_shut_through_a_pause(app):
    ended(app.run("release", image="shop:v2", steps=GATED), "waiting")
    ended(app.run("pause"), "waiting")
    assert "approval is not taken" in app.run("release", approve=1).output
    assert ended(app.run("resume"), "waiting")["reason"] == "approval"
    ended(app.run("pause"), "waiting")
    ended(app.run("resume", approve=1), "promoted")


@pytest.mark.parametrize("command", ["abort", "rollback"])
def test_a_paused_release_can_go_back_and_the_next_is_not_paused(app, command):
    app.wait_at(50)
    ended(app.run("pause"), "waiting")
    with pytest.raises(TaskFailed, match="Paused"):
        app.modules()("batch_partition", pods=2)
    ended(app.run(command), "aborted", succeeded=True)
    ended(app.run("pause"), "unchanged")
    ended(app.run("release", image="shop:v2", steps=[50]), "promoted")


def test_pods_that_change_in_place_are_paused_too(app):
    app.api.delete("Deployment", app.namespace, "web")
    workloads.install(app, "statefulset", routed=False, replicas=4)
    app.clock.when(lambda: app.pods("shop:v2"), lambda: app.run("pause"))
    ended(app.run("release", image="shop:v2", steps=[25, 75], pause=30), "waiting")
    assert len(app.pods("shop:v2")) == 1
    ended(app.run("resume", pause=None), "promoted")


def test_on_wait_makes_waiting_a_failure(app):
    ended(app.run("release", image="shop:v2", steps=GATED, on_wait="fail"), "waiting", succeeded=False)


@pytest.mark.parametrize("command", ["release", "promote_full"])
def test_outside_a_window_nothing_starts_unless_a_reason_is_given(app, command):
    before, closed = app.versions(), {"image": "shop:v2", "windows": window(app, 60, 120)}
    assert ended(app.run(command, **closed), "refused")["reason"] == "window"
    assert "rollout_reason" in ended(app.run(command, **closed, ignore="window"), "refused")["message"]
    assert app.versions() == before

    result = ended(app.run(command, **closed, ignore="window", reason="hotfix"), "promoted")
    assert [entry["reason"] for entry in result["history"] if entry["event"] == "window_ignored"] == ["hotfix"]
    ended(app.run("undo", windows=closed["windows"], steps=[50]), "promoted")
    ended(app.run("rollback", windows="nonsense", to=result["id"]), "promoted")


@pytest.mark.parametrize("steps", [[25, 50], [25]], ids=["next step", "promotion"])
def test_a_window_that_closes_lets_the_step_end_and_holds_what_follows(app, steps):
    run = app.run("release", image="shop:v2", steps=steps, pause=150, windows=window(app, 0, 2))
    assert (ended(run, "waiting")["reason"], run.result["weight"]["effective"], app.record()["passed"]) == (
        "window",
        25,
        1,
    )

    before = app.versions()
    for command in ("release", "promote_full"):  # the windows need not be given again
        assert ended(app.run(command, pause=None), "waiting")["reason"] == "window"
    assert app.versions() == before
    ended(app.run("release", pause=None, windows=window(app, -1, 60)), "promoted")


def test_ignoring_the_window_lasts_for_one_run(app):
    today = f"{app.clock.moment():%Y-%m-%d}"
    frozen = {"freezes": [{"from": today, "to": today}], "ignore": "window", "reason": "hotfix"}
    ended(app.run("release", image="shop:v2", steps=GATED, **frozen), "waiting")
    assert ended(app.run("release"), "waiting")["reason"] == "approval"
    held = app.run("release", approve=1)
    assert (ended(held, "waiting")["reason"], "rollout_approve" in held.output) == ("window", False)
    ended(app.run("release", **frozen), "promoted")


def test_a_promotion_that_has_begun_is_finished(app):
    ended(
        app.run("release", image="shop:v2-start40", steps=[50], wait_timeout=900, windows=window(app, 0, 2)),
        "promoted",
    )
    assert app.record()["schedule"]["windows"]
    assert ended(app.run("release", image="shop:v3", windows=window(app, -10, -5)), "refused")["reason"] == "window"


def test_supersede_does_not_get_past_a_recorded_freeze(app):
    today = f"{app.clock.moment():%Y-%m-%d}"
    app.wait_at([25, 50], until_step=1, freezes=[{"from": today, "to": today}], ignore="window", reason="hotfix")
    assert ended(app.run("release", image="shop:v2", supersede=True), "waiting")["reason"] == "window"
    assert ended(app.run("release", image="shop:v3", supersede=True), "refused")["reason"] == "window"


def test_pause_says_what_its_next_command_lacks_and_a_refused_resume_lifts_nothing(app):
    with MockServer() as server:
        app.wait_at([25, 50], until_step=1, checks=[{"http": {"path": "/"}}], providers={"it": {"url": server.url}})
    assert "Add the rollout_providers that the release began with" in app.run("pause").output
    refused = app.run("resume")
    assert (refused.result["phase"], "lifted" in refused.output, "pause" in stored(app)) == ("refused", False, True)
