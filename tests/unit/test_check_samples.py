"""From a server's answer to a sample, against loopback servers."""

from __future__ import annotations

import base64
import dataclasses
import math
import re
import ssl
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.progressive.delivery.plugins.module_utils._checks import runner
from ansible_collections.progressive.delivery.plugins.module_utils._checks.base import take_measurement
from ansible_collections.progressive.delivery.plugins.module_utils._checks.counters import Counters
from ansible_collections.progressive.delivery.plugins.module_utils._checks.measurements import Measurement, Unusable
from ansible_collections.progressive.delivery.plugins.module_utils._checks.metric import quantile
from ansible_collections.progressive.delivery.plugins.module_utils._checks.providers.base import Series
from ansible_collections.progressive.delivery.plugins.module_utils._checks.providers.registry import parse_providers
from ansible_collections.progressive.delivery.plugins.module_utils._checks.registry import parse_checks
from ansible_collections.progressive.delivery.plugins.module_utils._checks.sources import SOURCES, source_for
from ansible_collections.progressive.delivery.plugins.module_utils._checks.target import AnalysisTarget
from ansible_collections.progressive.delivery.plugins.module_utils._cluster.clock import Clock
from tests.sandbox import certificates
from tests.support.mock_server import MockServer, in_turn, vector

QUERY = {"prometheus": "up", "min": 1, "max": 2}
FIGURE = {"http": {"json_path": "a[*]"}, "max": 2}
SUBJECT = AnalysisTarget(
    None,
    "shop",
    "web",
    services={"stable": ["web"], "canary": ["web-canary"]},
    pods={"stable": ["web-1"], "canary": ["web-canary-1"]},
    ports=["http", "80"],
    routes=[{"kind": "Ingress", "metadata": {"name": "front"}}],
    source="traefik",
)


@pytest.fixture(scope="module")
def server():
    with MockServer() as running:
        yield running


def check_at(url: str, check: dict, **provider: object):
    return parse_checks([check], parse_providers({"main": {"url": url, **provider}}))[0]


@pytest.mark.parametrize(
    ("check", "answer", "verdict", "words"),
    [
        (QUERY, vector(1, 2), "pass", "1"),
        (QUERY, vector(1.5, 2.1), "fail", '2.1 for {pod="p1"} is above the maximum of 2'),
        (QUERY, vector("NaN", 0), "fail", "below the minimum of 1"),
        (QUERY, vector(1, "NaN"), "no_data", "NaN"),
        (QUERY, vector("+Inf"), "no_data", "infinite"),
        (QUERY, vector(), "no_data", "empty"),
        (QUERY, vector(1, warnings=["one store is down"]), "no_data", "one store is down"),
        (QUERY, (200, "<html>Log in</html>"), "no_data", "did not answer as Prometheus"),
        (QUERY, (200, {"status": "success", "data": {}}), "no_data", "malformed"),
        (QUERY, (422, {"error": "many-to-many"}), "no_data", "422: many-to-many"),
        (QUERY, (403, ""), "fail", "authentication failed"),
        (QUERY, (302, "", {"Location": "/elsewhere"}), "fail", "never followed"),
        (FIGURE, (200, {"a": [1, "2"]}), "pass", "2"),
        (FIGURE, (200, {"a": [1, None]}), "no_data", "null"),
        (FIGURE, (200, {"a": [1], "errors": ["partial"]}), "no_data", "partial"),
        (FIGURE, (200, "ok"), "no_data", "did not send JSON"),
        (FIGURE, (429, ""), "no_data", "429"),
        ({"http": {"path": "/"}}, (204, ""), "pass", "204"),
        ({"http": {"path": "/"}}, (503, ""), "fail", "503, not 2xx"),
        ({"http": {"status": "401,404"}}, (401, ""), "pass", "401"),
        ({"http": {"wait_status": 403}}, (403, ""), "no_data", "not yet"),
    ],
)
def test_each_answer_gives_its_verdict_after_one_request(server, check, answer, verdict, words):
    server.answer, server.seen = lambda seen: answer, []
    sample = take_measurement(check_at(server.url, check), SUBJECT)
    assert (sample.verdict, len(server.seen)) == (verdict, 1)
    assert words in sample.message


def test_a_login_in_the_url_is_sent_as_basic_and_an_echo_of_it_is_hidden(server):
    server.answer = lambda seen: (500, {"error": f"{seen.headers['authorization']} {seen.path} {seen.params['key']}"})
    url = server.url.replace("//", "//me:hunter%402@") + "/secret-path/?key=secret-value"
    message = take_measurement(check_at(url, QUERY), SUBJECT).message
    assert server.seen[-1].headers["authorization"] == f"Basic {base64.b64encode(b'me:hunter@2').decode()}"
    assert message == "provider main answered 500: (hidden) /(hidden)/api/v1/query (hidden)"


def test_a_long_query_is_posted_and_text_stays_text(server):
    server.answer = lambda seen: vector(1)
    take_measurement(check_at(server.url, {**QUERY, "prometheus": "a&b=c#" * 1000}), SUBJECT)
    assert (server.seen[-1].method, server.seen[-1].body[:18]) == ("POST", "query=a%26b%3Dc%23")
    take_measurement(check_at(server.url, {"http": {"path": "/a b#c", "params": {"q": "x&y=z"}}}), SUBJECT)
    assert (server.seen[-1].path, server.seen[-1].params) == ("/a%20b%23c", {"q": "x&y=z"})


def test_a_private_ca_is_trusted_only_when_the_provider_says_so(tmp_path):
    authority, authority_key = certificates.create_authority(tmp_path)
    certificate, key = certificates.issue(authority, authority_key, tmp_path, "prometheus")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with MockServer(lambda seen: vector(1), tls) as secure:
        assert "is not trusted" in take_measurement(check_at(secure.url, QUERY), SUBJECT).message
        for provider in ({"ca_cert": authority}, {"ca_cert": Path(authority).read_text()}, {"validate_certs": "no"}):
            assert take_measurement(check_at(secure.url, QUERY, **provider), SUBJECT).verdict == "pass"


def reading(**counts: float) -> list[Series]:
    """`errors_a=2` is the canary's errors as process a counts them."""
    parts = [(*name.split("_"), value) for name, value in counts.items()]
    return [Series({"rollout_part": f"canary {what}", "instance": process}, value) for what, process, value in parts]


def test_counters_judge_only_what_happened_between_readings():
    counters = Counters()

    def growth(**counts: float) -> tuple[float, float]:
        grown = counters.advance(reading(**counts))
        return grown["canary", "errors", ""], grown["canary", "requests", ""]

    assert growth(requests_a=1000) == (0, 0)
    assert growth(requests_a=1010, errors_a=3) == (3, 10), "the error series is born"
    assert growth(requests_a=1020, errors_a=3, requests_b=900, errors_b=800) == (0, 10), "b's past is not ours"
    assert growth(requests_b=905, errors_b=801) == (1, 5), "a missed a scrape"
    assert growth(requests_a=1030, errors_a=4, requests_b=905, errors_b=801) == (1, 10)
    assert growth(requests_a=2, requests_b=999, errors_b=801) == (0, 0), "a restarted"
    assert growth(requests_a=9, errors_a=1, requests_b=999, errors_b=801) == (1, 7)


def counts(**sides: tuple[int, int]) -> tuple[int, dict]:
    result = [
        {"metric": {"rollout_part": f"{side} {what}"}, "value": [0, str(value)]}
        for side, pair in sides.items()
        for what, value in zip(("errors", "requests"), pair, strict=True)
    ]
    return 200, {"status": "success", "data": {"resultType": "vector", "result": result}}


def test_compare_takes_the_baseline_where_there_is_one(server):
    subject = AnalysisTarget(None, "shop", "web", pods={"stable": ["s"], "canary": ["c"], "baseline": ["b"]})
    check = check_at(server.url, {"compare": {"errors": 'e{p="${pods}"}', "requests": 'r{p="${pods}"}'}})
    server.answer = in_turn(counts(canary=(0, 0), baseline=(0, 0)), counts(canary=(40, 1000), baseline=(10, 1000)))
    assert take_measurement(check, subject).verdict == "no_data"
    sample = take_measurement(check, subject)
    assert (sample.verdict, sample.value, sample.reference) == ("fail", 4, 1)
    assert re.findall('p="(.)"', server.seen[-1].params["query"]) == ["c", "c", "b", "b"]


@pytest.mark.parametrize("entry", [{"compare": "success_rate"}, {"metric": "success_rate", "min": 99}], ids=str)
def test_an_empty_result_does_not_pass_on_earlier_counts(server, entry):
    check = check_at(server.url, entry)
    server.answer = in_turn(counts(canary=(0, 0), stable=(0, 0)), counts(canary=(0, 5000), stable=(0, 5000)), counts())
    assert [take_measurement(check, SUBJECT).verdict for _look in range(3)] == ["no_data", "pass", "no_data"]


def buckets(**sides: dict[str, int]) -> tuple[int, dict]:
    result = [
        {"metric": {"rollout_part": f"{side} buckets", "le": bound}, "value": [0, str(value)]}
        for side, histogram in sides.items()
        for bound, value in histogram.items()
    ]
    return 200, {"status": "success", "data": {"resultType": "vector", "result": result}}


def test_latencies_are_compared_at_bounds_that_are_equal_as_numbers_and_only_on_new_requests(server):
    check = check_at(server.url, {"compare": "latency"})
    server.answer = in_turn(
        buckets(canary={"1": 0, "+Inf": 500}, stable={"1.0": 500, "+Inf": 500}),
        buckets(canary={"1": 60, "+Inf": 600}, stable={"1.0": 900, "+Inf": 900}),
    )
    assert take_measurement(check, SUBJECT).verdict == "no_data"
    assert "slower: 40 of 100 requests (40%) took over 1000 ms" in take_measurement(check, SUBJECT).message
    server.answer = lambda seen: buckets(canary={"2": 1, "+Inf": 1}, stable={"1": 50, "+Inf": 50})
    assert "no bound in common" in take_measurement(check_at(server.url, {"compare": "latency"}), SUBJECT).message


def test_each_latency_has_its_own_quantile(server):
    for metric, expected in (("latency_p95", 200), ("latency_p99", 280)):
        check = check_at(server.url, {"metric": metric, "condition": "result < 1000"})
        server.answer = in_turn(*(buckets(canary={"0.1": 9 * n, "0.3": 10 * n, "+Inf": 10 * n}) for n in (0, 10)))
        assert [take_measurement(check, SUBJECT).value for _look in range(2)] == [None, pytest.approx(expected)]


def test_the_quantile_is_interpolated_and_knows_its_scale():
    assert quantile(0.99, {100: 90, 300: 100, math.inf: 100}) == (280, False)
    assert quantile(0.99, {100: 90, 300: 95, math.inf: 100}) == (300, True)


@pytest.mark.parametrize(
    ("name", "side"),
    [
        ("shop-web-http-80@kubernetesgateway", "stable"),
        ("shop-web-canary-http-80@kubernetesgateway", "canary"),
        ("shop-web-http@kubernetescrd", "stable"),
        ("shop-web-canary-80@kubernetescrd", "canary"),
        ("shop-front-web-80@kubernetesingressnginx", "stable"),
        ("shop-front-web-80-canary@kubernetesingressnginx", "canary"),
        ("shop-web-admin-80@kubernetescrd", None),
        ("other-web-canary-80@kubernetescrd", None),
    ],
)
def test_a_traefik_service_belongs_to_one_side_at_most(name, side):
    patterns = {each: SOURCES["traefik"].selectors(SUBJECT, each)[0].split('"')[1] for each in ("stable", "canary")}
    assert [each for each, pattern in patterns.items() if re.fullmatch(pattern, name)] == ([side] if side else [])


@pytest.mark.parametrize(
    ("source", "kind", "annotations"),
    [("nginx", "Ingress", {"nginx.ingress.kubernetes.io/backend-protocol": "GRPCS"}), ("traefik", "GRPCRoute", {})],
)
def test_a_success_rate_is_refused_where_the_router_cannot_see_a_grpc_call_fail(source, kind, annotations):
    routes = [{"kind": kind, "metadata": {"name": "front", "annotations": annotations}}]
    target = dataclasses.replace(SUBJECT, routes=routes, source=source)
    for check in ({"metric": "success_rate", "min": 99}, {"compare": "success_rate"}):
        with pytest.raises(Unusable, match=f"{kind} front carries gRPC"):
            check_at("http://127.0.0.1", check).require(target)
    check_at("http://127.0.0.1", {"metric": "requests", "min": 1}).require(target)


@pytest.mark.parametrize(
    ("routers", "source"),
    [
        (["traefik.io", "traefik"], "traefik"),
        (["smi"], "linkerd"),
        (["nginx", "istio"], None),
        (["alb"], None),
        ([], None),
    ],
)
def test_routers_must_agree_on_a_source(routers, source):
    assert source_for(routers) == source


@given(st.integers(1, 1500), st.integers(0, 1499))
def test_kept_samples_are_bounded_and_include_the_first_the_last_and_a_failure(count, bad):
    track = runner.CheckState(check_at("http://127.0.0.1:1", {**QUERY, "failure_limit": 1}), Clock())
    for index in range(count):
        track.add(Measurement("fail" if index == bad else "pass", "", index), closing=False)
    kept = [sample["value"] for sample in track.verdict(1)["samples"]]
    assert min(count, runner.MAX_SAMPLES // 2) <= len(kept) <= runner.MAX_SAMPLES
    assert kept == sorted(set(kept))
    assert {count - 1, min(bad, count - 1)} <= set(kept)
    assert kept[0] in (0, bad)


def test_the_verdicts_of_the_largest_plan_fit_in_the_record():
    samples = [{"time": "2030-01-01T00:00:00.000Z", "verdict": "pass", "value": 0.1234567}] * runner.MAX_SAMPLES
    recorded = []
    for step in range(100):
        recorded = runner.combined(recorded, [{"step": step, "name": str(n), "samples": samples} for n in range(50)])
    assert recorded[-1]["step"] == 99
    assert len(str(recorded)) < 150_000
