"""When the watchdog takes a run for dead, and how it judges a release that nobody is looking after."""

from __future__ import annotations

import pytest

from tests.support.app import ended
from tests.support.memory.app import MemoryApp
from tests.support.mock_server import MockServer, in_turn, vector
from tests.support.operations import put_provider
from tests.support.waiting import wait_for

GATE = {"weight": 50, "pause": "approve"}
PING = {"name": "ping", "http": {"provider": "it"}}
JOB = {"definition": {"spec": {"template": {"spec": {"containers": [{"name": "smoke", "image": "smoke:v1"}]}}}}}


@pytest.fixture(name="server")
def mock_provider():
    with MockServer(lambda seen: vector(1)) as server:
        yield server


def wait_with(app, server, *checks: dict) -> dict:
    providers = {"it": put_provider(app, "it", url=server.url)}
    app.install_web(replicas=2)
    result = ended(
        app.run("release", image="shop:v2", steps=[GATE], checks=list(checks), providers=providers), "waiting"
    )
    server.seen.clear()
    return result


def test_it_finishes_an_abort_that_was_killed(app):
    app.install_web(replicas=2).wait_at(50)
    app.modules()("rollout_begin", command="abort")
    assert app.modules()("rollout_watchdog")["to_finish"] == []
    wait_for(lambda: app.modules(wait_timeout=1)("rollout_watchdog")["to_finish"], 20, "the abort to count as dead")


def test_a_good_measurement_writes_nothing_and_a_failed_one_aborts(app, server):
    wait_with(app, server, PING)
    before = app.versions()
    (release,) = app.modules()("rollout_watchdog")["releases"]
    assert (len(server.seen), release["checks"][0]["verdict"], app.versions()) == (1, "pass", before)

    server.answer = lambda seen: (500, "")
    assert len(app.modules()("rollout_watchdog")["to_finish"]) == 1
    assert app.record()["traffic"]["weight"] == 0
    result = ended(app.run("abort"), "aborted", succeeded=True)
    assert (result["reason"], result["checks"][0]["verdict"]) == ("check_failed", "fail")


@pytest.mark.parametrize(("statuses", "aborts"), [((500, 500, 200), False), ((500, 500, 500), True)])
def test_one_look_goes_on_while_a_failure_is_within_its_limit(app, server, statuses, aborts):
    wait_with(app, server, {**PING, "failure_limit": 2})
    server.answer = in_turn(*((status, "") for status in statuses))
    assert (bool(app.modules()("rollout_watchdog")["to_finish"]), len(server.seen)) == (aborts, 3)


def test_it_keeps_judging_for_as_long_as_it_is_told(app, server):
    wait_with(app, server, PING)
    began = app.clock.monotonic()
    assert app.modules()("rollout_watchdog", watch_for="1m")["to_finish"] == []
    assert (round(app.clock.monotonic() - began), len(server.seen)) == (60, 7)
    app.clock.after(25, lambda: setattr(server, "answer", lambda seen: (500, "")))
    assert app.modules()("rollout_watchdog", watch_for="1h")["to_finish"]
    assert app.clock.monotonic() - began < 100


@pytest.mark.parametrize("trouble", [vector(), (503, ""), (401, ""), "no secret"])
def test_a_check_that_has_no_data_or_cannot_run_is_reported(app, server, trouble):
    wait_with(app, server, {"name": "errors", "prometheus": "errors", "max": 5})
    server.answer = lambda seen: trouble
    if trouble == "no secret":
        app.api.delete("Secret", app.namespace, "it")
    result = app.modules()("rollout_watchdog")
    assert (result["to_finish"], result["changed"]) == ([], False)
    assert "check errors" in result["warning_messages"][-1]


def test_it_runs_no_job_and_sends_nothing_but_a_get(app, server):
    providers = {"it": put_provider(app, "it", url=server.url)}
    checks = [{"job": JOB}, {"http": {"provider": "it", "method": "post"}}, PING]
    run = app.install_web(replicas=2).modules()
    run("rollout_begin", command="release", image="shop:v2", steps=[50], checks=checks, providers=providers)
    run("batch_partition", pods=1)
    app.clock.sleep(46)
    before = app.versions()
    result = app.modules()("rollout_watchdog")
    assert ([seen.method for seen in server.seen], app.versions(), len(result["warning_messages"])) == (
        ["GET"],
        before,
        2,
    )


def test_it_leaves_the_checks_of_a_live_run_to_that_run(app, server):
    providers = {"it": put_provider(app, "it", url=server.url)}
    app.install_web(replicas=2)
    run = app.modules()
    run("rollout_begin", command="release", image="shop:v2", steps=[50], checks=[PING], providers=providers)
    run("batch_partition", pods=1)
    server.answer = lambda seen: (500, "")
    assert app.modules()("rollout_watchdog")["to_finish"] == []
    app.clock.sleep(46)
    assert app.modules()("rollout_watchdog")["to_finish"]


def test_status_and_the_watchdog_cover_every_namespace(app, cluster):
    other = MemoryApp(cluster, "other")
    for each in (app, other):
        each.install_web(replicas=1).wait_at(50)
    other.api.delete("ConfigMap", "other", "web-deployment-rollout")
    everywhere = app.modules(namespace="*", name=None)
    found = everywhere("rollout_info")["releases"]
    assert [(each["namespace"], each["phase"]) for each in found] == [("shop", "waiting"), ("other", "failed")]
    assert everywhere("rollout_info", name="sts/web")["releases"] == []
    assert [each["namespace"] for each in everywhere("rollout_watchdog")["to_finish"]] == ["other"]
    assert "is for status" in ended(app.run("abort", namespace="*"), "refused")["message"]


def test_the_loss_of_a_secret_that_no_check_uses_does_not_blind_it(app, server):
    providers = {name: put_provider(app, name, url=server.url) for name in ("it", "other")}
    app.install_web(replicas=1)
    ended(app.run("release", image="shop:v2", steps=[GATE], checks=[PING], providers=providers), "waiting")
    app.api.delete("Secret", app.namespace, "other")
    server.answer = lambda seen: (500, "")
    assert app.modules()("rollout_watchdog")["to_finish"]
