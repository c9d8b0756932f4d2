"""When the watchdog takes a run for dead."""

from __future__ import annotations

from tests.support.waiting import wait_for


def test_it_finishes_an_abort_that_was_killed(app):
    app.install_web(replicas=2).wait_at(50)
    app.modules()("rollout_begin", command="abort")
    assert app.modules()("rollout_watchdog")["to_finish"] == []
    wait_for(lambda: app.modules(wait_timeout=1)("rollout_watchdog")["to_finish"], 20, "the abort to count as dead")
