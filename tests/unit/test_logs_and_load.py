"""The checks that go through the API server, against a mock of it. tests/node has them on real pods."""

from __future__ import annotations

import threading
import time

import pytest

from ansible_collections.progressive.delivery.plugins.module_utils._checks import logs
from ansible_collections.progressive.delivery.plugins.module_utils._checks.registry import parse_checks
from ansible_collections.progressive.delivery.plugins.module_utils._checks.runner import take_measurement
from ansible_collections.progressive.delivery.plugins.module_utils._checks.target import AnalysisTarget
from ansible_collections.progressive.delivery.plugins.module_utils._cluster.client import Cluster
from ansible_collections.progressive.delivery.plugins.module_utils._cluster.transport import Transport
from ansible_collections.progressive.delivery.plugins.module_utils._errors import InvalidInput
from tests.support.mock_server import MockServer, in_turn
from tests.support.stores import check_of, external

DAY = "2030-01-01T00:00"


@pytest.fixture(name="server")
def mock_api_server():
    with MockServer() as server:
        yield server


@pytest.fixture(name="target")
def canary(server, monkeypatch, tmp_path):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    cluster = Cluster(Transport({"host": server.url, "api_key": "of-the-runner"}, 1, lambda: None))
    sides = {"services": {"canary": ["web-canary"]}, "pods": {"canary": ["web-1"]}, "ports": ["http", "80"]}
    return AnalysisTarget(cluster, "shop", "web", **sides, step_began=f"{DAY}:10.500Z", containers=["web"])


def serve_log(server, lines: list[tuple[float, str]]) -> None:
    def answer(seen):
        since = int(seen.params["sinceTime"][17:19])
        text = "".join(f"{DAY}:{second:012.9f}Z {line}\n" for second, line in lines if second >= since)
        return 200, text[: int(seen.params["limitBytes"])]

    server.answer = answer


def test_each_line_since_the_step_began_counts_once_and_none_is_shown(server, target):
    lines = [(9, "panic: before the step"), (11, "panic: hunter2"), (11.1, "fine")]
    serve_log(server, lines)
    (check,) = parse_checks([{"logs": "^panic", "max": 2}], {})
    assert [take_measurement(check, target).value for _look in range(2)] == [1, 1]
    lines += [(11.2, "panic"), (12, "no panic")]
    assert take_measurement(check, target).message == "2 log lines match"
    lines += [(12, "panic: hunter2")]
    assert take_measurement(check, target).message == "3 log lines match, above the maximum of 2. See web in pod web-1"


def test_a_long_log_is_read_in_parts_and_never_passes_unread(server, target, monkeypatch):
    monkeypatch.setattr(logs, "_BYTES_IN_A_READ", 150)
    serve_log(server, [(second, "panic") for second in range(11, 21)])
    assert take_measurement(parse_checks([{"logs": "panic", "max": 10}], {})[0], target).value == 10
    serve_log(server, [(11, "fine")] * 10)
    assert "logs faster" in take_measurement(parse_checks([{"logs": "panic"}], {})[0], target).message


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        ((200, ""), "pass"),
        ((200, "unable to retrieve container logs"), "no_data"),
        ((400, {}), "no_data"),
        ((403, {}), "fail"),
    ],
)
def test_a_log_that_cannot_be_read_is_no_empty_one(server, target, answer, verdict):
    server.answer = lambda seen: answer
    assert take_measurement(parse_checks([{"logs": "panic"}], {})[0], target).verdict == verdict


def test_what_a_container_wrote_before_it_crashed_counts_once(server, target):
    before, after = f"{DAY}:11.0Z panic: once\r\n", f"{DAY}:13.0Z started\n"
    server.answer = lambda seen: (200, before if seen.params.get("previous") else after)
    (check,) = parse_checks([{"logs": "once$", "max": 1}], {})
    assert take_measurement(check, target).value == 0
    target.crashes = {("web-1", "web"): 1}
    assert [take_measurement(check, target).value for _look in range(2)] == [1, 1]
    assert next(seen for seen in server.seen if seen.params.get("previous")).params["sinceTime"] == f"{DAY}:10Z"


@pytest.mark.parametrize(
    ("pattern", "complaint"),
    [
        ("Traceback\n  File", "one line at a time"),
        (r"Traceback.*\n.*KeyError", "one line at a time"),
        ("${workload} failed", "no placeholders"),
        (r"(\w+\s?)*$", "for ever"),
        (r"(\d+[,. ]?)+x", "for ever"),
    ],
)
def test_a_pattern_that_could_never_match_or_never_end_is_refused(pattern, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        parse_checks([{"logs": pattern}], {})


@pytest.mark.parametrize("pattern", [r"(\w+\.)+\w*Exception", r'"[^"\n]*"', r"C:\\new", r"\$\{name\}", "panic\n"])
def test_its_harmless_neighbours_are_taken(pattern):
    assert parse_checks([{"logs": pattern}], {})[0].kind == "logs"


def loaded(server, target, settings: dict, left: float = 0):
    """The verdict after 20 requests, with so many seconds of the pause to go."""
    (check,), stopped, began = parse_checks([{"load": settings}], {}), threading.Event(), time.time()
    assert take_measurement(check, target).verdict == "no_data"
    check.accompany(target, stopped, lambda: left)
    while check._answers.total() < 20:
        time.sleep(0.01)
    stopped.set()
    assert len(server.seen) <= 2 + settings["rate"] * (time.time() - began)
    return take_measurement(check, target)


def test_load_keeps_to_its_rate_and_stops_with_the_pause(server, target):
    assert loaded(server, target, {"path": "/cart/${workload}", "rate": 100}).value == 100
    time.sleep(0.2)
    sent = len(server.seen)
    time.sleep(0.1)
    assert [seen.path for seen in server.seen] == [
        "/api/v1/namespaces/shop/services/web-canary%3Ahttp/proxy/cart/web"
    ] * sent


@pytest.mark.parametrize(
    ("trouble", "least", "verdict"),
    [
        ((500, ""), 99, "fail"),
        ((404, ""), 99, "fail"),
        ((500, ""), 90, "pass"),
        ((503, {"kind": "Status"}), 99, "no_data"),
    ],
)
def test_load_judges_its_answers(server, target, trouble, least, verdict):
    server.answer = in_turn(trouble, (200, ""))
    assert loaded(server, target, {"rate": 100, "min": least}).verdict == verdict


@pytest.mark.parametrize(("left", "verdict"), [(60, "no_data"), (0.1, "fail")])
def test_an_early_error_fails_only_if_the_rest_of_the_pause_cannot_make_up_for_it(server, target, left, verdict):
    server.answer = in_turn((500, ""), (200, ""))
    assert loaded(server, target, {"rate": 100}, left).verdict == verdict


def test_the_runners_login_goes_to_its_api_server_alone(server, target):
    server.answer = lambda seen: (200, external(2, age=-5))
    for provider in ({}, {"url": server.url}):
        assert take_measurement(check_of({"type": "external_metrics", **provider}, "depth"), target).value == 2
    loaded_elsewhere = {"url": server.url, "headers": {"Host": "shop.test"}, "rate": 100}
    assert ["authorization" in seen.headers for seen in server.seen] == [True, False]
    server.seen = []
    loaded(server, target, loaded_elsewhere)
    assert {(seen.headers["host"], "authorization" in seen.headers) for seen in server.seen} == {("shop.test", False)}
