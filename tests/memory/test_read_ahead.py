"""What a task reads ahead or holds saves calls, and never decides a write by itself."""

from __future__ import annotations

from collections import Counter

import pytest

from tests.support.app import ended
from tests.support.direct import TaskFailed
from tests.support.fault_proxy import Answer
from tests.support.routes import receivers


@pytest.fixture(name="task")
def run_with_ready_pods(app):
    task = app.install_web(replicas=2).modules()
    task("batch_partition", image="shop:v2", pods=1, settle=0)
    task("canary_service")
    app.clock.sleep(1)
    return task


def is_route(call) -> bool:
    return call.path.endswith("/httproutes/web")


def test_a_shift_reads_each_object_once_and_writes_the_record_before_the_route(app, task):
    with app.intercept() as proxy:
        task("traffic_weight", weight=50)
    before = proxy.calls[: next(place for place, call in enumerate(proxy.calls) if call.is_write and is_route(call))]
    reads = Counter(call.path for call in before if call.method == "GET" and not call.query)
    assert set(reads.values()) == {1}, reads
    assert (before[-1].method, before[-1].path.rpartition("/")[2]) == ("PATCH", "web-deployment-rollout")


def test_an_edit_after_the_read_is_kept(app, task):
    def edit_once(call) -> None:
        if call.is_write and not app.get("HTTPRoute")["spec"]["hostnames"][1:]:
            app.patch("HTTPRoute", "web", {"spec": {"hostnames": [app.host, "more.test"]}})

    with app.intercept() as proxy:
        proxy.before = edit_once
        task("traffic_weight", weight=50)
    assert [call.status for call in proxy.writes if is_route(call)] == [409, 200]
    route = app.get("HTTPRoute")
    assert (route["spec"]["hostnames"][1:], receivers(route)) == (["more.test"], {"web", "web-canary"})


def test_a_takeover_after_the_reads_stops_the_write(app, task):
    def abort_once(call) -> None:
        if call.is_write and app.get("Deployment", "web-canary"):
            ended(app.run("abort"), "aborted", succeeded=True)

    with app.intercept() as proxy, pytest.raises(TaskFailed, match="took over"):
        proxy.before = abort_once
        task("traffic_weight", weight=50)
    assert not any(map(is_route, proxy.writes))
    app.assert_clean("shop:v1")


def test_every_read_may_fail_once(app):
    app.install_web(replicas=2)
    asked = Counter()

    def fail_every_other(call) -> Answer | None:
        asked[key := (call.path, str(call.query))] += 1
        return Answer(503) if call.method == "GET" and not call.is_watch and asked[key] % 2 else None

    with app.intercept() as proxy:
        proxy.before = fail_every_other
        result = ended(app.run("release", image="shop:v2", steps=[50]), "promoted")
    assert [route["name"] for route in result["routes"]] == ["web"]
    app.assert_clean("shop:v2")
