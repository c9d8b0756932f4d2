"""What is particular to one store of metrics."""

from __future__ import annotations

import email.utils
import re
import time

import boto3
import pytest
import yaml
from botocore.validate import ParamValidator
from moto.server import ThreadedMotoServer

from ansible_collections.progressive.delivery.plugins.module_utils._checks.measurements import Unusable
from ansible_collections.progressive.delivery.plugins.module_utils._checks.providers.registry import parse_providers
from ansible_collections.progressive.delivery.plugins.module_utils._checks.registry import parse_checks
from ansible_collections.progressive.delivery.plugins.module_utils._checks.runner import take_measurement
from ansible_collections.progressive.delivery.plugins.module_utils._checks.throttle import RateLimited, Throttle
from ansible_collections.progressive.delivery.plugins.module_utils._cluster.client import Cluster
from ansible_collections.progressive.delivery.plugins.module_utils._cluster.transport import Transport
from ansible_collections.progressive.delivery.plugins.module_utils._errors import InvalidInput
from tests.support import stores
from tests.support.manual import from_page
from tests.support.mock_server import MockServer, in_turn, vector
from tests.support.stores import AWS_KEYS, SECRET, STORES, check_of, loopback_only, sample, subject

ERRORS = {"metric": {"namespace": "Shop", "metric_name": "Errors"}, "period": "1m", "stat": "Sum"}


@pytest.fixture(name="server")
def mock_store():
    with MockServer() as server, loopback_only():
        yield server


def ask(server, name: str, query: object, *replies: object, **keys: object):
    server.answer = in_turn(*(reply if isinstance(reply, tuple) else (200, reply) for reply in replies))
    return sample({**STORES[name].provider, "url": server.url}, query, **keys)


@pytest.mark.parametrize(
    ("name", "query", "complaint"),
    [
        ("prometheus", {"query": "up", "aggregator": "max"}, "needs a step"),
        ("prometheus", {"query": "rate(up[${window}s])", "step": "15s"}, "would reach back before the step"),
        ("loki", '{app="web"} |= "panic"', "gives lines"),
        ("datadog", {"queries": {"a": "x", "b": "y"}}, "need a formula"),
        ("datadog", {"query": "x", "aggregator": "median"}, "not known"),
        ("datadog-v1", {"query": "x", "formula": "query * 2"}, "need the v2 API"),
        ("newrelic", "SELECT count(*) FROM Log since 1 hour ago", "Take SINCE and UNTIL out"),
        ("cloudwatch", {"metric_data_queries": [{"expression": "1"}]}, "each with an id"),
        ("cloudwatch", {"metric_stat": {**ERRORS, "dimensions": []}}, 'MetricStat: "Dimensions", must be one of'),
        ("cloudwatch", {"query": "SELECT 1", "window": "5m"}, '"Window", must be one of'),
        ("cloudwatch", {"query": "SELECT 1", "expression": "SELECT 2"}, "expected an expression"),
        ("elasticsearch", {"index": "../_cluster/settings?x="}, "give an index"),
        ("graphite", "target=a&from=-2min", "take 'from' out"),
        ("graphite", "from=-2min&target=a", "take 'from' out"),
        ("graphite", "format=json", "give a target"),
        ("alertmanager", "HighErrorRate", "expected matchers"),
        ("alertmanager", "{}", "expected matchers"),
        ("external_metrics", "../../../api/v1/secrets", "expected a metric's name"),
        ("dynatrace", "a:filter(eq(pod,${canary_pod}))", "Did you mean canary_pods?"),
    ],
)
def test_a_bad_query_is_explained(name, query, complaint):
    with pytest.raises(InvalidInput, match=re.escape(complaint)):
        check_of({**STORES[name].provider, "url": "http://127.0.0.1:1"}, query)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("{type: datadog, api_key: hunter2}", "app_key is missing"),
        ("{type: datadog, api_key: hunter2, app_key: a, site: example.com}", "site must be like"),
        ("{type: datadog, api_key: hunter2, datadog_api_key: hunter2}", "two of its keys stand for api_key"),
        ("{type: newrelic, api_key: hunter2, account_id: hunter2}", "account's number"),
        ("{type: dynatrace, token: hunter2}", "give either a url"),
        ("{type: cloudwatch}", "give the region"),
        ("{type: cloudwatch, region: eu-west-1, secret_access_key: ''}", "secret_access_key is empty"),
        ("{type: cloudwatch, region: eu-west-1, service: 'a/b:80'}", "Use a url"),
        ("{type: loki, url: 'http://a', api_key: hunter2}", "'api_key' is not known"),
        ("{url: 'http://a', token: hunter2, username: a, password: hunter2}", "Keep one login"),
        ("{url: 'http://a', token:hunter2 }", "a key has no value"),
        ("{url: 'http://a', username: a, password: first,hunter2}", "a key has no value"),
        ("{url: 'http://a', auth: {oauth2: {client_secret=hunter2}}}", "a key has no value"),
        ("{url: 'http://a', 'token hunter2': 1}", "a key has no value, or is no name"),
        ("{url: 'http://me:hunter2@a', token: hunter2}", "Keep one login"),
        ("{type: cloudwatch, region: eu-west-1, secret-access-key: ''}", "secret_access_key is empty"),
        ("{url: 'http://a', auth: hunter2}", "give one of sigv4, oauth2, azure, google"),
        ("{url: 'http://a', auth: {azure: {client_secret: ''}}}", "client_secret is empty"),
        ("{url: 'http://a', auth: {google: {credentials: {private_key: hunter2}}}}", "service account's key"),
        ("{service: 'a/b:80', auth: {sigv4: {region: eu-west-1}}}", "auth needs a url"),
    ],
)
def test_a_bad_provider_is_explained_without_its_credential(text, complaint):
    with pytest.raises(InvalidInput, match=re.escape(complaint)) as refusal:
        parse_providers({"main": yaml.safe_load(text)})
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("keys", "kind", "url"),
    [
        ({"api-key": "a", "app-key": "b", "address": "https://api.datadoghq.eu"}, "datadog", "api.datadoghq.eu"),
        ({"datadog_api_key": "a", "datadog_application_key": "b"}, "datadog", "api.datadoghq.com"),
        ({"personal-api-key": "a", "account-id": "1", "region": "EU"}, "newrelic", "api.eu.newrelic.com"),
        ({"newrelic_query_key": "a", "newrelic_account_id": "1"}, "newrelic", "insights-api.newrelic.com"),
        ({"dynatrace_token": "a", "address": "https://a.example.com"}, "dynatrace", "a.example.com"),
        ({"username": "a", "password": "b", "url": "https://a.example.com"}, "prometheus", "a.example.com"),
        ({"type": "cloudwatch", **AWS_KEYS}, "cloudwatch", "monitoring.eu-west-1.amazonaws.com"),
    ],
)
def test_the_keys_of_argos_and_flaggers_secrets_tell_the_type_and_the_address(keys, kind, url):
    provider = parse_providers({"main": keys}, from_cluster=True)["main"]
    assert (provider.type, provider.endpoint.url) == (kind, f"https://{url}")


@from_page("docs/providers.md", example="rollout_providers:")
def test_the_manual_has_a_valid_query_for_each_store(example):
    providers = parse_providers(example.variables()["providers"])
    assert {check._provider for check in parse_checks(example.variables()["checks"], providers)} == {
        *providers.values()
    }


def test_a_promql_note_is_no_doubt(server):
    assert ask(server, "prometheus", "up", vector(1, warnings=["PromQL info: might not be a counter"])).value == 1


def test_a_range_judges_every_point_or_their_aggregate(server):
    result = [{"metric": {}, "values": [[0, "1"], [1, "7"], [2, "NaN"], [3, "1"]]}]
    reply = {"status": "success", "data": {"resultType": "matrix", "result": result}}
    query = {"query": "up", "step": 1}
    assert ask(server, "prometheus", query, reply).value == 7
    assert ask(server, "prometheus", {**query, "aggregator": "avg"}, reply, window="1m").value == 3
    assert float(server.seen[1].params["end"]) - float(server.seen[1].params["start"]) == pytest.approx(59, abs=0.01)


@pytest.mark.parametrize(("age", "points"), [(5, 1), (20, 1), (50, 3)])
def test_a_range_has_a_point_at_its_end_and_none_on_the_time_before_the_step(server, age, points):
    ask(server, "prometheus", {"query": "rate(up[15s])", "step": "15s"}, {}, age=age)
    start, end = (float(server.seen[0].params[key]) for key in ("start", "end"))
    assert (round(end - start, 2), end) == (15 * (points - 1), pytest.approx(time.time(), abs=2))


@pytest.mark.parametrize("name", ["cloudwatch", "dynatrace"])
@pytest.mark.parametrize(("window", "minutes"), [("30s", 1), ("1m", 1), ("5m", 5)])
def test_a_store_that_counts_by_the_minute_is_asked_for_the_last_whole_ones(server, name, window, minutes):
    store = STORES[name]
    assert ask(server, name, store.query, store.values(2), window=window, delay=0).verdict == "pass"
    start, end = store.window(server.seen[0])
    assert (end % 60, end - start, 0 <= time.time() - end < 62) == (0, 60 * minutes, True)
    assert "no whole period" in ask(server, name, store.query, {}, age=50, delay=0).message
    assert check_of({**store.provider, "url": server.url}, store.query, delay=7).least_time(1) == 127


@pytest.mark.parametrize(
    ("query", "aggregator"),
    [
        ("p99.9:trace.http.request{service:web}", "percentile"),
        ("sum:hits{path:/a}.as_count() + sum:more{*}.as_count()", "sum"),
        ("100 * sum:good{*}.as_count() / sum:hits{*}.as_count()", "avg"),
    ],
)
def test_datadogs_default_aggregator_fits_the_query(server, query, aggregator):
    ask(server, "datadog", query, stores.scalars(2))
    assert server.seen[0].json["data"]["attributes"]["queries"][0]["aggregator"] == aggregator


def test_datadogs_older_api_adds_no_ratios_up_and_gives_a_list_for_one_group_too(server):
    reply = {"status": "ok", "series": [{"scope": "pod:a", "pointlist": [[0, 0.5], [1, 0.5]]}]}
    query = "sum:good{*} by {pod}.as_count() / sum:hits{*} by {pod}.as_count()"
    measurement = ask(server, "datadog-v1", query, reply, condition="all(result, # > 0.99)")
    assert (measurement.verdict, measurement.value, measurement.decisive) == ("fail", 0.5, False)


def test_datadog_gets_named_queries_and_a_formula(server):
    query = {"queries": {"a": "sum:errors{*}.as_count()", "b": "avg:load{*}"}, "formula": "a / b"}
    assert ask(server, "datadog", query, stores.scalars(2), condition="result < 3").verdict == "pass"
    sent = server.seen[0].json["data"]["attributes"]
    assert [(each["name"], each["aggregator"]) for each in sent["queries"]] == [("a", "sum"), ("b", "avg")]
    assert sent["formulas"] == [{"formula": "a / b"}]


def test_new_relics_rows_percentiles_and_errors(server):
    nrql, found = "SELECT 1 FROM Log WHERE message = 'since'", {"results": [{"p": {"95": 4, "99": 6}, "n": 1}]}
    reply = {"data": {"actor": {"account": {"nrql": found}}}, "errors": [{"message": "This field is deprecated"}]}
    assert ask(server, "newrelic", nrql, reply).message.startswith('6 for {column="p.99"} is above')
    assert ask(server, "newrelic", nrql, reply, condition='result.p["95"] < 5 && result.n > 0').verdict == "pass"
    bad_key = {"errors": [{"message": "Invalid", "extensions": {"error_code": "BAD_API_KEY"}}]}
    assert ask(server, "newrelic", nrql, bad_key).decisive


def nrql_reply(*rows: dict, messages: tuple = ()) -> dict:
    return {"data": {"actor": {"account": {"nrql": {"results": rows, "metadata": {"messages": messages}}}}}}


def test_new_relics_notes_gaps_and_text(server):
    noted = nrql_reply({"cpu": 2}, messages=("Your infrastructure query has been transformed to use events.",))
    assert ask(server, "newrelic", "a", noted).verdict == "pass"
    for points, verdict in (((2, None), "pass"), ((None, 7), "fail"), ((None, None), "no_data")):
        rows = [{"beginTimeSeconds": index, "ms": point} for index, point in enumerate(points)]
        assert ask(server, "newrelic", "a TIMESERIES", nrql_reply(*rows)).verdict == verdict
    for state, verdict in (("up", "pass"), ("down", "fail"), (None, "no_data"), ([], "no_data")):
        reply = nrql_reply({"state": state})
        assert ask(server, "newrelic", "a", reply, failure_condition='result.state == "down"').verdict == verdict


def test_a_sum_in_elasticsearch_is_over_the_documents_that_have_its_field(server):
    ask(server, "elasticsearch", {"query": "a:b", "aggregation": {"sum": {"field": "ms"}}}, {})
    wanted = [{"query_string": {"query": "a:b"}}, {"exists": {"field": "ms"}}]
    assert server.seen[0].json["aggs"]["matching"]["filter"] == {"bool": {"filter": wanted}}


def test_an_alert_counts_that_began_in_the_step_before_its_pause(server):
    server.answer = lambda seen: (200, [{"startsAt": stores.rfc3339(time.time() - age)} for age in (100, 300)])
    target, provider = subject(age=50), {"type": "alertmanager", "url": server.url}
    target.step_began = stores.rfc3339(time.time() - 200)
    assert take_measurement(check_of(provider, "a=b"), target).value == 1
    assert take_measurement(check_of(provider, "a=b", window="30s"), target).value == 0


def tried(server, name: str, reply: object, query: object = None, **keys: object) -> None:
    """As the preflight does, before the step."""
    server.answer, store = lambda seen: (200, reply), STORES[name]
    check_of({**store.provider, "url": server.url}, query or store.query, **keys).try_out(subject(age=0))


def test_the_preflight_takes_a_quiet_index_and_asks_for_a_long_period(server):
    quiet = {**STORES["elasticsearch"].values(), "hits": {"total": {"value": 0}}}
    tried(server, "elasticsearch", quiet)
    assert "no document at all" in ask(server, "elasticsearch", "a:b", quiet).message
    tried(server, "cloudwatch", stores.metric_data(), {"metric_stat": {**ERRORS, "period": "1h"}})
    assert server.seen[-1].json["EndTime"] - server.seen[-1].json["StartTime"] == 3600


def test_the_preflight_finds_a_condition_that_does_not_fit_the_result(server):
    with pytest.raises(Unusable, match=r"needs a number where it has a list. Use result\[0\]"):
        tried(server, "prometheus", STORES["prometheus"].values(), condition="result < 1")
    with pytest.raises(Unusable, match="needs a list where it has a number"):
        tried(server, "datadog", stores.scalars(2), failure_condition="result[0] > 1")
    tried(server, "prometheus", STORES["prometheus"].values(), condition="result[0] < 1")
    for name in ("datadog", "datadog-v1", "elasticsearch"):
        tried(server, name, STORES[name].values(), condition="result < 1")
    tried(server, "newrelic", STORES["newrelic"].values(), condition="result.ms < 1")
    tried(server, "newrelic", STORES["newrelic"].values(1), condition="all(result, .ms < 1)")


@pytest.mark.parametrize("query", ["SELECT 1", {"query": "SELECT 1"}, {"expression": "SELECT 1", "return_data": "yes"}])
def test_each_way_to_give_cloudwatch_an_expression(server, query):
    assert ask(server, "cloudwatch", query, stores.metric_data(2)).verdict == "pass"
    (sent,) = server.seen[0].json["MetricDataQueries"]
    assert (sent.pop("ReturnData", True), sent) == (True, {"Id": "result", "Expression": "SELECT 1", "Period": 60})


def test_pages_are_followed(server):
    pages = stores.dynatrace(1, nextPageKey="more"), stores.dynatrace(7)
    assert (ask(server, "dynatrace", "a", *pages).value, server.seen[1].params) == (7, {"nextPageKey": "more"})
    pages = stores.metric_data(1, status="PartialData", NextToken="more"), stores.metric_data(2)
    assert ask(server, "cloudwatch", "a", *pages, condition="sum(result[0].Values) == 3").verdict == "pass"
    assert server.seen[-1].json["NextToken"] == "more"
    assert "more than 20 pages" in ask(server, "cloudwatch", "a", pages[0]).message


def test_cloudwatch_asks_for_whole_periods_as_its_model_says_and_takes_throttling_for_no_data(server):
    throttled = (400, {"__type": "com.amazon.coral.availability#ThrottlingException"})
    assert ask(server, "cloudwatch", {"metric_stat": ERRORS}, throttled).verdict == "no_data"
    sent = server.seen[0].json
    model = boto3.Session()._session.get_service_model("cloudwatch").operation_model("GetMetricData")
    assert not ParamValidator().validate(sent, model.input_shape).has_errors()
    assert server.seen[0].headers["x-amz-target"] == f"{model.metadata['targetPrefix']}.GetMetricData"
    assert sent["StartTime"] % 60 == sent["EndTime"] % 60 == 0
    assert "no whole period" in ask(server, "cloudwatch", {"metric_stat": ERRORS}, {}, age=170).message


def test_cloudwatch_and_an_assumed_role_against_moto(monkeypatch):
    moto = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    moto.start()
    url = f"http://127.0.0.1:{moto.get_host_and_port()[1]}"
    for name, value in {"ACCESS_KEY_ID": "a", "SECRET_ACCESS_KEY": SECRET, "ENDPOINT_URL": url}.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    try:
        with loopback_only():
            data = [{"MetricName": "Errors", "Timestamp": time.time() - age, "Value": age} for age in (900, 400, 10)]
            boto3.Session().client("cloudwatch", "eu-west-1").put_metric_data(Namespace="Shop", MetricData=data)
            provider = {"type": "cloudwatch", "region": "eu-west-1", "url": url}
            assert sample(provider, {"metric_stat": ERRORS}).message == "400 is above the maximum of 5"
            role = {**provider, "role_arn": "arn:aws:iam::111111111111:role/reader"}
            assert "null" in sample(role, {"metric_stat": ERRORS}).message, "the other account has no such metric"
    finally:
        moto.stop()


def test_external_metrics_stay_in_the_namespace(server):
    assert ask(server, "external_metrics", "other/depth", stores.external(1)).decisive
    assert ask(server, "external_metrics", "${namespace}/depth", stores.external(1.5)).value == 1.5
    assert len(server.seen) == 1
    ask(server, "external_metrics", "${workload}-depth", stores.external(1))
    assert server.seen[1].path.endswith("/namespaces/shop/web-depth")


@pytest.mark.parametrize("provider", [{"type": "external_metrics"}, {"service": "shop/prometheus:9090"}], ids=str)
def test_the_api_servers_own_refusals_and_rate_limit(server, provider, monkeypatch, tmp_path):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    target = subject(cluster=Cluster(Transport({"host": server.url, "api_key": SECRET}, 1, lambda: None)))
    check = check_of(provider, "depth")
    server.answer = lambda seen: (403, {"kind": "Status", "message": "cannot list depth"})
    refused = take_measurement(check, target)
    assert (refused.decisive, "cannot list depth" in refused.message) == (True, True)
    server.answer = lambda seen: (429, {"kind": "Status", "message": "Too many requests"}, {"Retry-After": "120"})
    assert [take_measurement(check, target).verdict for _look in range(2)] == ["no_data"] * 2
    assert len(server.seen) == 2


def test_a_metric_check_takes_the_one_prometheus_among_the_providers(server):
    providers = parse_providers({"p": {"url": server.url}, "d": STORES["datadog"].provider})
    assert parse_checks([{"metric": "latency_p95", "max": 1}], providers)[0]._provider is providers["p"]
    with pytest.raises(InvalidInput, match="needs a provider of the type prometheus"):
        parse_checks([{"http": {"provider": "d"}}], providers)


def test_a_503_with_no_wait_is_asked_again(server):
    check = check_of({"url": server.url}, "up")
    server.answer = in_turn((503, ""), vector(1))
    assert [take_measurement(check, subject()).verdict for _look in range(2)] == ["no_data", "pass"]


@pytest.mark.parametrize(
    ("status", "headers"),
    [
        (503, lambda: {"retry-after": email.utils.formatdate(time.time() + 60)}),
        (429, lambda: {"x-ratelimit-reset": f"{(time.time() + 60) * 1e6:.0f}", "retry-after": "soon"}),
        (200, lambda: {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "60"}),
    ],
)
def test_each_way_to_ask_for_a_wait(status, headers):
    throttle = Throttle()
    throttle.note(200, {"x-ratelimit-remaining": "1", "x-ratelimit-reset": "600"})
    throttle.require_free("it")
    throttle.note(status, headers())
    with pytest.raises(RateLimited) as limit:
        throttle.require_free("it")
    assert 55 < limit.value.seconds <= 60.1
