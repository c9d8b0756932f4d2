"""Looking at a release from outside: whether its run lives, how long its pause has to go, and `watch`."""

from __future__ import annotations

import pytest

from ansible_collections.progressive.delivery.plugins.module_utils._commands.overview import overview
from tests.support.app import ended


@pytest.fixture(autouse=True)
def installed(app):
    app.install_web(replicas=2)


def status(app) -> dict:
    return app.modules()("rollout_info")["releases"][0]


def open_release(app):
    run = app.modules()
    run("rollout_begin", command="release", image="shop:v2", steps=[50], pause=0, start_grace=0)
    run("batch_partition", pods=1)
    return run


def test_a_run_in_a_long_pause_is_live_and_shows_the_time_left(app):
    run, seen = open_release(app), []
    app.clock.after(100, lambda: seen.append(status(app)))
    run("rollout_check", pause=160)
    assert (seen[0]["run"], seen[0]["pause_left"]) == ("live", pytest.approx(60, abs=1))
    assert " left)" in overview(seen, app.clock)
    assert status(app)["pause_left"] is None


def test_a_run_that_has_fallen_silent_is_interrupted(app):
    open_release(app)
    app.clock.sleep(46)
    result = status(app)
    assert (result["phase"], result["run"], result["reason"]) == ("progressing", "interrupted", "interrupted")
    assert "deployment/web  interrupted" in overview([result], app.clock)


@pytest.mark.parametrize(("command", "phase"), [("release", "promoted"), ("abort", "aborted"), ("pause", "waiting")])
def test_watch_follows_to_the_end_writes_nothing_and_exits_as_the_run_does(app, command, phase):
    open_release(app)
    writes = []
    with app.intercept() as proxy:

        def other_run():
            writes.append(len(proxy.writes))
            app.run(command, pause=None)
            writes.append(len(proxy.writes))

        app.clock.after(5, other_run)
        run = app.run("watch")
    assert (ended(run, phase)["id"], run.changed, writes) == (app.record()["id"], 0, [0, len(proxy.writes)])
    assert "new pods: 1" in run.output


def test_watch_fails_when_the_run_is_gone(app):
    ended(app.run("watch"), "unchanged")
    open_release(app)
    run = app.run("watch")
    assert ended(run, "progressing")["reason"] == "interrupted"
    assert "Next: ansible-playbook progressive.delivery.release" in run.output
