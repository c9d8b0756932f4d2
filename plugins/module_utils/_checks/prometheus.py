"""Prometheus's query API, and the check that judges a query of the user's."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from .._input import values
from .._model.documents import Json, dig
from .base import SampledCheck
from .endpoints import Endpoint, Providers, choose, provider_of
from .exchange import Request, require_success, send
from .samples import Limits, NoData, Sample, Unusable
from .subject import Subject, placeholders_in

_PATH = "/api/v1/query"
_LONGEST_GET = 4000  # proxies limit a URL's length; the API server does not, and its POST needs another permission


@dataclass(frozen=True)
class Series:
    labels: dict[str, str]
    value: float


def query(endpoint: Endpoint, text: str, subject: Subject, timeout: float) -> list[Series]:
    request, form = Request("GET", _PATH, {"query": text}), urlencode({"query": text})
    if endpoint.url and len(form) > _LONGEST_GET:
        request = Request("POST", _PATH, headers={"Content-Type": "application/x-www-form-urlencoded"}, body=form)
    reply = send(endpoint, request, subject, timeout)
    answer = reply.json()
    require_success(endpoint, reply, dig(answer, "error", default=""))
    if dig(answer, "status") != "success":
        raise NoData(f"{endpoint.title} did not answer as Prometheus does. Check its url")
    if warnings := answer.get("warnings"):
        raise NoData(f"{endpoint.title} warns that the result may be partial: {endpoint.quote(warnings)}")
    try:
        return _series(answer["data"]["resultType"], answer["data"]["result"])
    except (KeyError, IndexError, TypeError, ValueError, AttributeError):
        raise NoData(f"the result from {endpoint.title} is malformed") from None


def _series(shape: str, result: Any) -> list[Series]:
    if shape == "scalar":
        return [Series({}, float(result[1]))]
    if shape != "vector":
        raise Unusable("the query must give one number for each series. Wrap a range in rate() or max_over_time()")
    return [Series(dict(entry["metric"]), _value(entry)) for entry in result]


def _value(entry: Json) -> float:
    """A native histogram has none."""
    return float(entry["value"][1]) if "value" in entry else math.nan


class PrometheusCheck(SampledCheck):
    kind = "prometheus"
    keys = (*SampledCheck.COMMON_KEYS, "min", "max", "failure_limit")

    def __init__(self, name: str, given: Json, providers: Providers) -> None:
        super().__init__(name, given, providers)
        settings = given[self.kind] if isinstance(given[self.kind], dict) else {"query": given[self.kind]}
        settings = values.mapping(settings, f"{self.what}: prometheus", ("provider", "query"))
        self._query = values.text(settings.get("query"), f"{self.what}: query")
        self.limits = Limits.parse(given, self.what)
        self._endpoint = choose(providers, provider_of(given, settings, self.what), self.what)
        self.placeholders = placeholders_in([self._query, self._endpoint.address], self.what)

    def try_out(self, subject: Subject) -> None:
        self._ask(subject)

    def sample(self, subject: Subject) -> Sample:
        found = self._ask(subject)
        return self.limits.judge([(self._name_of(series) if len(found) > 1 else "", series.value) for series in found])

    def _ask(self, subject: Subject) -> list[Series]:
        return query(self._endpoint, subject.fill(self._query), subject, self.timeout)

    def _name_of(self, series: Series) -> str:
        return "{" + self._endpoint.quote(", ".join(f'{key}="{value}"' for key, value in series.labels.items())) + "}"
