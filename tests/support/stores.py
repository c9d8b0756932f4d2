"""Each store of metrics as its maker describes it: what a request must look like, and the replies that it can give."""

from __future__ import annotations

import contextlib
import dataclasses
import socket
import time
from collections.abc import Callable, Iterator
from datetime import datetime, timezone

import pytest

from ansible_collections.progressive.delivery.plugins.module_utils._checks.measurements import Measurement
from ansible_collections.progressive.delivery.plugins.module_utils._checks.providers.registry import parse_providers
from ansible_collections.progressive.delivery.plugins.module_utils._checks.registry import parse_checks
from ansible_collections.progressive.delivery.plugins.module_utils._checks.runner import take_measurement
from ansible_collections.progressive.delivery.plugins.module_utils._checks.target import AnalysisTarget
from tests.support.mock_server import Seen, vector

SECRET = "s3cret-cr3dential"
AWS_KEYS = {"region": "eu-west-1", "access_key_id": "AKIDOFTHETEST", "secret_access_key": "aws-secret-key"}


def check_of(provider: dict, query: object, from_cluster: bool = False, **keys: object):
    limits = {} if keys.keys() & {"condition", "failure_condition"} else {"max": 5}
    return parse_checks([{"query": query, **limits, **keys}], parse_providers({"main": provider}, from_cluster))[0]


def subject(age: float = 600, cluster: object = None) -> AnalysisTarget:
    return AnalysisTarget(cluster, "shop", "web", pods={"canary": ["web-canary-1"]}, started=time.time() - age)


def sample(provider: dict, query: object, age: float = 600, **keys: object) -> Measurement:
    return take_measurement(check_of(provider, query, **keys), subject(age))


def rfc3339(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")


@contextlib.contextmanager
def loopback_only() -> Iterator[None]:
    """A chain of credentials that looks for a metadata service or its vendor gets no further than its name."""
    resolve, attempts = socket.getaddrinfo, []

    def guarded(host: object, *arguments: object, **keywords: object):
        if host != "127.0.0.1":
            attempts.append(host)
            raise socket.gaierror("only loopback is allowed")
        return resolve(host, *arguments, **keywords)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", guarded)
        for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"):
            patch.delenv(name, raising=False)
        for name in ("AWS_EC2_METADATA_DISABLED", "NO_GCE_CHECK"):
            patch.setenv(name, "true")
        yield
    assert attempts == []


@dataclasses.dataclass(frozen=True)
class Store:
    provider: dict
    query: object
    call: tuple[str, str]  # its method and path
    login: tuple[str, str]  # a header, and its value
    window: Callable[[Seen], tuple[float | None, float | None]]  # as far as the request tells, in seconds
    values: Callable[..., object]  # the reply with one series for each value
    partial: object  # these two hold a good value beside the bad news, where the API allows
    error: Callable[[str], object]
    wait_header: str = "Retry-After"


def _fields(source: Callable[[Seen], dict], start: str, end: str, per_second: float = 1):
    return lambda seen: (float(source(seen)[start]) / per_second, float(source(seen)[end]) / per_second)


def _params(seen: Seen) -> dict:
    return seen.params


def _promql(*values: float | None, **extra: object) -> dict:
    return vector(*("NaN" if value is None else value for value in values), **extra)[1]


def _matrix(*values: float | None, **extra: object) -> dict:
    series = [{"metric": one["metric"], "values": [one["value"]]} for one in _promql(*values)["data"]["result"]]
    return {"status": "success", "data": {"resultType": "matrix", "result": series}, **extra}


def _promql_error(text: str) -> dict:
    return {**_promql(1), "status": "error", "errorType": "execution", "error": text}


def scalars(*values: float | None, **extra: object) -> dict:
    groups = [{"type": "group", "name": "pod", "values": [[f"p{n}"] for n in range(len(values))]}] * (len(values) > 1)
    columns = [*groups, {"type": "number", "name": "query", "values": list(values), "meta": {"unit": None}}]
    return {"data": {"type": "scalar_response", "attributes": {"columns": columns}}, **extra}


def _pointlists(*values: float | None, **extra: object) -> dict:
    series = [
        {"scope": f"pod:p{n}", "pointlist": [[1e12, value], [1e12 + 1e4, None]]} for n, value in enumerate(values)
    ]
    return {"status": "ok", "res_type": "time_series", "series": series, **extra}


def _rows(*values: float | None, messages: tuple = ()) -> dict:
    rows = [{"facet": "200", "code": 200 + n, "average.duration": value} for n, value in enumerate(values)]
    return {"results": rows, "metadata": {"facets": ["code"], "messages": list(messages)}}


def _nerdgraph(*values: float | None, messages: tuple = (), **extra: object) -> dict:
    return {"data": {"actor": {"account": {"nrql": _rows(*values, messages=messages)}}}, **extra}


def _insights(*values: float | None, messages: tuple = ()) -> dict:
    return {"results": [{"result": value} for value in values], "metadata": {"messages": list(messages)}}


def _since(nrql: str) -> tuple[float, float]:
    since, start, until, end = nrql.split()[-4:]
    assert (since, until) == ("SINCE", "UNTIL")
    return int(start) / 1000, int(end) / 1000


def metric_data(*values: float | None, status: str = "Complete", **extra: object) -> dict:
    results = [
        {"Id": "result", "Label": f"p{n}", "StatusCode": status, "Timestamps": [0] * (value is not None)}
        | {"Values": [value] * (value is not None)}
        for n, value in enumerate(values)
    ]
    return {"MetricDataResults": results, "Messages": [], **extra}


def dynatrace(*values: float | None, warnings: tuple = (), **extra: object) -> dict:
    data = [{"dimensionMap": {"pod": f"p{n}"}, "timestamps": [0], "values": [value]} for n, value in enumerate(values)]
    result = {"metricId": "builtin:service.errors.total.rate", "data": data, "warnings": list(warnings)}
    return {"totalCount": len(data), "nextPageKey": None, "resolution": "Inf", "result": [result], **extra}


def _search(*values: float | None, **extra: object) -> dict:
    found = {"value": values[0]} if len(values) == 1 else {"values": {f"9{n}.0": v for n, v in enumerate(values)}}
    shards = {"total": 2, "successful": 2, "skipped": 0, "failed": 0}
    hits = {"total": {"value": 10, "relation": "eq"}, "hits": []}
    aggregations = {"matching": {"doc_count": len(values), "value": found}}
    return {"took": 1, "timed_out": False, "_shards": shards, "hits": hits, "aggregations": aggregations, **extra}


def _rendered(*values: float | None) -> list:
    now = int(time.time())
    points = [[[99, now - 9000], [value, now - 60], [None, now - 50]] for value in values]
    return [{"target": f"shop.p{n}", "datapoints": each} for n, each in enumerate(points)]


def _alerts(*values: float | None) -> list:
    """It has one number: as many alerts as the largest value. An empty list is a true 0."""
    if None in values:
        return [{"labels": {}, "startsAt": None}]
    starts = [rfc3339(time.time() - 9000), *[rfc3339(time.time() - 60)] * int(max(values, default=0))]
    return [{"labels": {"alertname": "Errors"}, "startsAt": start} for start in starts]


def external(*values: float | None, age: float = 1, **extra: object) -> dict:
    quantities = [value and f"{value * 1000:.0f}m" for value in values]
    stamp = rfc3339(time.time() - age)
    items = [{"metricLabels": {"q": f"p{n}"}, "timestamp": stamp, "value": each} for n, each in enumerate(quantities)]
    return {"kind": "ExternalMetricValueList", "metadata": {}, "items": items, **extra}


_BEARER = ("authorization", f"Bearer {SECRET}")
_DATADOG = {"type": "datadog", "api_key": SECRET, "app_key": f"app-{SECRET}"}
STORES = {
    "prometheus": Store(
        *({"token": SECRET}, "up", ("GET", "/api/v1/query"), _BEARER),
        *(lambda seen: (None, float(seen.params["time"])), _promql, _promql(1, isPartial=True), _promql_error),
    ),
    "prometheus-range": Store(
        *({"token": SECRET}, {"query": "up", "step": "15s"}, ("GET", "/api/v1/query_range"), _BEARER),
        *(_fields(_params, "start", "end"), _matrix, _matrix(1, warnings=["a store is down"]), _promql_error),
    ),
    "loki": Store(
        *({"type": "loki", "token": SECRET}, '${window} rate({app="web"}[${window}s])'),
        *(("GET", "/loki/api/v1/query"), _BEARER),
        lambda seen: ((end := float(seen.params["time"])) - int(seen.params["query"].split()[0]), end),
        *(_promql, _promql(1, warnings=["maximum of series (500) reached"]), _promql_error),
    ),
    "datadog": Store(
        *(_DATADOG, "avg:errors{*}", ("POST", "/api/v2/query/scalar"), ("dd-application-key", f"app-{SECRET}")),
        _fields(lambda seen: seen.json["data"]["attributes"], "from", "to", 1000),
        *(scalars, scalars(1, None), lambda text: scalars(1, errors=text), "X-RateLimit-Reset"),
    ),
    "datadog-v1": Store(
        *({**_DATADOG, "api_version": "v1"}, "avg:errors{*}", ("GET", "/api/v1/query"), ("dd-api-key", SECRET)),
        *(_fields(_params, "from", "to"), _pointlists, _pointlists(1, None)),
        *(lambda text: _pointlists(1, status="error", error=text), "X-RateLimit-Reset"),
    ),
    "newrelic": Store(
        *({"type": "newrelic", "api_key": SECRET, "account_id": 7}, "SELECT average(duration) FROM Transaction"),
        *(("POST", "/graphql"), ("api-key", SECRET), lambda seen: _since(seen.json["variables"]["nrql"])),
        *(_nerdgraph, _nerdgraph(1, messages=["The inspected count limit was reached"])),
        lambda text: _nerdgraph(1, errors=[{"message": text, "extensions": {"errorClass": "TIMEOUT"}}]),
    ),
    "newrelic-insights": Store(
        *({"newrelic_query_key": SECRET, "newrelic_account_id": "7"}, "SELECT 1 * count(*) FROM Transaction"),
        *(("GET", "/v1/accounts/7/query"), ("x-query-key", SECRET), lambda seen: _since(seen.params["nrql"])),
        *(_insights, _insights(1, messages=["partial"]), lambda text: {**_insights(1), "error": text}),
    ),
    "cloudwatch": Store(
        *({"type": "cloudwatch", **AWS_KEYS, "session_token": SECRET}, 'SELECT AVG(Errors) FROM "Shop"'),
        *(("POST", "/"), ("x-amz-security-token", SECRET), _fields(lambda seen: seen.json, "StartTime", "EndTime")),
        *(metric_data, metric_data(1, status="PartialData")),
        lambda text: metric_data(1, Messages=[{"Code": "MaxMetricsExceeded", "Value": text}]),
    ),
    "dynatrace": Store(
        *({"type": "dynatrace", "token": SECRET}, "builtin:service.errors.total.rate"),
        *(("GET", "/api/v2/metrics/query"), ("authorization", f"Api-Token {SECRET}")),
        *(_fields(_params, "from", "to", 1000), dynatrace, dynatrace(1, warnings=["The result is truncated"])),
        lambda text: {"error": {"code": 500, "message": text}},
    ),
    "elasticsearch": Store(
        {"type": "elasticsearch", "api_key": SECRET, "index": "logs-*"},
        *({"query": "level:error", "aggregation": {"avg": {"field": "ms"}}}, ("POST", "/logs-*/_search")),
        ("authorization", f"ApiKey {SECRET}"),
        _fields(lambda seen: seen.json["query"]["range"]["@timestamp"], "gte", "lt", 1000),
        *(_search, _search(1, _shards={"total": 2, "failed": 1}), lambda text: _search(1, error={"reason": text})),
    ),
    "graphite": Store(
        *({"type": "graphite", "token": SECRET}, "shop.*", ("GET", "/render"), _BEARER),
        *(_fields(_params, "from", "until"), _rendered, _rendered(1, None), lambda text: {"errors": {"target": text}}),
    ),
    "alertmanager": Store(
        *({"type": "alertmanager", "token": SECRET}, 'severity="page"', ("GET", "/api/v2/alerts"), _BEARER),
        *(lambda seen: (None, None), _alerts, '[{"labels": {}, "startsAt": "20', lambda text: {"message": text}),
    ),
    "external_metrics": Store(
        *({"type": "external_metrics", "token": SECRET}, "depth?labelSelector=q%3Dorders"),
        *(("GET", "/apis/external.metrics.k8s.io/v1beta1/namespaces/shop/depth"), _BEARER, lambda seen: (None, None)),
        *(external, external(1, age=9000), lambda text: {"kind": "Status", "status": "Failure", "message": text}),
    ),
}
STORES["opensearch"] = dataclasses.replace(
    STORES["elasticsearch"], provider={"type": "opensearch", "token": SECRET, "index": "logs-*"}, login=_BEARER
)
