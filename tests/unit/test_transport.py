"""What the transport learns from a server's answers, and which failures it tries again."""

from __future__ import annotations

import email.utils
import math
import socket
import ssl
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.progressive.delivery.plugins.module_utils._cluster.server_clock import ServerClock
from ansible_collections.progressive.delivery.plugins.module_utils._errors import ApiError
from tests.support.front_desk import FrontDesk, forget_the_environment, get, transport

NOW = 1_800_000_000


@pytest.fixture(name="desk")
def running_desk(tmp_path, monkeypatch):
    forget_the_environment(monkeypatch, tmp_path)
    with FrontDesk(tmp_path) as desk:
        yield desk


def task_at(desk: FrontDesk, cluster: dict | None = None):
    return transport(kubeconfig=desk.kubeconfig({"token": "a"}, cluster))


def date(seconds: float) -> str:
    return email.utils.formatdate(math.floor(seconds), usegmt=True)


def test_each_warning_is_kept_once_even_from_a_refusal(desk):
    headers = ['299 - "a, \\"b\\" \\\\"', '299 - "caf\xc3\xa9\x1b", 110 cache "stale", 299 - "c" "a date"', "junk"]
    task = task_at(desk)
    desk.answer = lambda visit: (200, [("Warning", header) for header in headers])
    get(task)
    get(task)
    desk.answer = lambda visit: (422, [("Warning", '299 - "d"')])
    with pytest.raises(ApiError):
        get(task)
    assert task.warnings == [f"The API server warns: {text}" for text in ('a, "b" \\', "café", "c", "d")]


def test_a_watchs_socket_is_kept_alive_and_gives_a_dead_peer_up_within_30_seconds(desk):
    desk.answer = lambda visit: b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
    with task_at(desk).stream("/api", "a watch", {}, 60) as response:
        option = response.connection.sock.getsockopt
        assert option(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        names = (socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL, socket.TCP_KEEPCNT)
        idle, interval, probes = (option(socket.IPPROTO_TCP, name) for name in names)
    assert idle + interval * probes <= 30


def test_a_failure_that_only_mentions_a_certificate_is_tried_again(desk):
    answers = [b"reloading the certificate\r\n", (200, [])]
    desk.answer = lambda visit: answers.pop(0)
    get(task_at(desk))
    assert len(desk.visits) == 2


@pytest.mark.parametrize(
    ("cluster", "demand", "advice"),
    [
        ({"certificate-authority": None}, ssl.CERT_NONE, "Check ca_cert"),
        ({"tls-server-name": "other.invalid"}, ssl.CERT_NONE, "Check ca_cert and the host"),
        ({}, ssl.CERT_REQUIRED, "Check the client certificate"),
    ],
)
def test_a_certificate_that_is_turned_down_is_named(cluster, demand, advice, desk):
    desk.tls.verify_mode = demand
    with pytest.raises(ApiError, match=f"No trusted connection .* {advice}"):
        get(task_at(desk, cluster))


@pytest.mark.parametrize("offset", [-600, 0, 600])
def test_the_clock_offset_comes_from_the_date_header(offset, desk, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: NOW + 0.5)
    task = task_at(desk)
    assert task.clock_offset == 0
    for header in (date(NOW + offset), "yesterday", "Mon, 01 Jan 99999 00:00:00 GMT"):
        desk.answer = lambda visit, header=header: (200, [("Date", header)])
        get(task)
        assert task.clock_offset == offset


# For each call: when it is sent, and how long it takes to reach the server and to come back.
CALLS = st.lists(st.tuples(st.floats(0, 100), st.floats(0, 20), st.floats(0, 20)), min_size=1)


def observed(clock: ServerClock, offset: float, calls: list[tuple[float, float, float]]) -> float:
    for start, out, back in calls:
        clock.observe(date(NOW + start + out + offset), NOW + start, NOW + start + out + back)
    return clock.offset


@given(CALLS)
def test_slow_answers_never_make_clocks_that_agree_differ(calls):
    assert observed(ServerClock(), 0, calls) == 0


@given(st.integers(30, 10**6), st.sampled_from([-1, 1]), CALLS)
def test_the_estimate_is_as_good_as_the_quickest_answer(size, sign, calls):
    quickest = min(out + back for _start, out, back in calls)
    assert observed(ServerClock(), sign * size, calls) == pytest.approx(sign * size, abs=quickest / 2 + 0.501)


def test_the_estimate_follows_a_clock_that_is_set_and_ignores_a_fraction_of_a_second():
    clock, calls = ServerClock(), [(tenth / 10, 0, 0) for tenth in range(10)]
    assert observed(clock, 600, calls) == pytest.approx(600, abs=0.1)
    assert observed(clock, 0.6, calls) == 0


def test_connections_have_one_fingerprint_only_if_all_that_makes_them_is_the_same(desk, monkeypatch, tmp_path):
    def fingerprint(user: dict | None = None, cluster: dict | None = None, **options: object) -> str:
        return transport(kubeconfig=desk.kubeconfig(user or {"token": "a"}, cluster), **options).connection.fingerprint

    token_file = tmp_path / "token"
    found = [fingerprint(), fingerprint({"token": "b"}), fingerprint({"token": "a", "as": "b"})]
    found += [fingerprint(cluster={"tls-server-name": "b"}), fingerprint(proxy=desk.url)]
    for token in ("a", "b"):
        token_file.write_text(token)
        found.append(fingerprint({"tokenFile": str(token_file)}))
    assert fingerprint() == found[0]
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    assert len({*found, fingerprint()}) == len(found) + 1
