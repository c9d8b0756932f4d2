"""Every provider is held to the same cases."""

from __future__ import annotations

import threading
import time

import pytest

from ansible_collections.progressive.delivery.plugins.module_utils._checks import throttle
from ansible_collections.progressive.delivery.plugins.module_utils._checks.providers.registry import PROVIDERS
from ansible_collections.progressive.delivery.plugins.module_utils._checks.runner import take_measurement
from tests.support.mock_server import MockServer
from tests.support.stores import SECRET, STORES, check_of, loopback_only, subject


@pytest.fixture(scope="module")
def running():
    with MockServer() as server:
        yield server


@pytest.fixture(name="server")
def fresh_server(running):
    running.seen = []
    with loopback_only():
        yield running


@pytest.fixture(name="store", params=STORES)
def each_store(request):
    return STORES[request.param]


def check_at(server, store, **keys: object):
    return check_of({**store.provider, "url": server.url}, store.query, **keys)


def answered(server, store, *answer: object, **keys: object):
    server.answer = lambda seen: answer
    measurement = take_measurement(check_at(server, store, **keys), subject())
    assert SECRET not in measurement.message
    return measurement


def test_every_type_has_a_store_here(server):
    assert {type(check_at(server, store)._provider) for store in STORES.values()} == set(PROVIDERS)


def test_a_value(server, store):
    good, bad = (answered(server, store, 200, store.values(value)) for value in (2, 7))
    assert [(each.verdict, each.value) for each in (good, bad)] == [("pass", 2), ("fail", 7)]
    assert [(seen.method, seen.path, seen.headers[store.login[0]]) for seen in server.seen] == [
        (*store.call, store.login[1])
    ] * 2


def test_of_several_series_the_worst_counts(server, store):
    for values in ((7, 2, 3), (2, 7, 3), (2, 3, 7)):
        measurement = answered(server, store, 200, store.values(*values))
        assert (measurement.verdict, measurement.value) == ("fail", 7)


def test_empty(server, store):
    measurement = answered(server, store, 200, store.values())
    counts_alerts = store is STORES["alertmanager"]
    assert (measurement.verdict, measurement.value) == (("pass", 0) if counts_alerts else ("no_data", None))


@pytest.mark.parametrize("limit", [{"max": 5}, {"failure_condition": "isNil(result)"}], ids=["max", "condition"])
def test_null_partial_and_what_is_no_answer_are_no_data(server, store, limit):
    for reply in (store.values(None), store.partial, {}, "null", "<html>Log in</html>", [1]):
        measurement = answered(server, store, 200, reply, **limit)
        assert (measurement.verdict, measurement.value) == ("no_data", None), reply


def test_an_error_under_200_is_told(server, store):
    measurement = answered(server, store, 200, store.error(f"overloaded for {SECRET}"))
    assert (measurement.verdict, measurement.value) == ("no_data", None)
    assert "overloaded for (hidden)" in measurement.message


def test_401_is_final(server, store):
    measurement = answered(server, store, 401, {"error": SECRET})
    assert (measurement.verdict, measurement.decisive) == ("fail", True)
    assert "authentication failed" in measurement.message


def test_after_429_nothing_is_sent_until_the_wait_is_over(server, store, monkeypatch):
    check, began = check_at(server, store), time.monotonic()
    server.answer = lambda seen: (429, {}, {store.wait_header: "120"})
    assert "asks for a wait of 120s" in take_measurement(check, subject()).message
    server.answer = lambda seen: (200, store.values(2))
    for later, verdict, requests in ((110, "no_data", 1), (130, "pass", 2)):
        monkeypatch.setattr(throttle, "time", type("Later", (), {"monotonic": lambda at=began + later: at}))
        assert (take_measurement(check, subject()).verdict, len(server.seen)) == (verdict, requests)


def test_a_time_out_is_no_data(server, store):
    freed = threading.Event()
    server.answer = lambda seen: freed.wait(10) and (200, store.values(2))
    measurement = take_measurement(check_at(server, store, timeout="50ms"), subject())
    freed.set()
    assert (measurement.verdict, "timed out" in measurement.message) == ("no_data", True)


@pytest.mark.parametrize("status", [302, 400, 404, 500])
def test_an_echo_of_the_request_shows_no_credential(server, store, status):
    server.answer = lambda seen: (status, {"error": f"bad {seen.headers[store.login[0]]}"}, {"Location": "/elsewhere"})
    check = check_at(server, store)
    assert take_measurement(check, subject()).message.count("bad (hidden)") == len(server.seen) == 1
    assert SECRET not in repr(vars(check)) + repr(vars(check._provider))


def test_a_window_lies_between_the_steps_start_and_the_delay(server, store):
    server.answer, target = lambda seen: (200, store.values(2)), subject(age=400)
    check = check_at(server, store, delay="100s")
    assert take_measurement(check, subject(age=99)).message.endswith("as it is 1m40s behind")
    assert server.seen == []
    take_measurement(check, target)
    start, end = store.window(server.seen[0])
    assert start is None or target.started - 0.001 <= start <= target.started + 60
    assert end is None or time.time() - 170 <= end <= time.time() - 99.999
