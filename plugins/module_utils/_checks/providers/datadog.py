"""Datadog's metrics: the scalar query of its v2 API, or the time series of v1."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any, ClassVar

from ..._errors import InvalidInput
from ..._input import values
from ..._model.documents import Json
from ..endpoints import Request
from .base import Answer, Call, Provider, Series, post, settings_of
from .credentials import credential
from .points import AGGREGATORS, number_or_nan, over_time

_SITE = re.compile(r"([a-z0-9]+\.)?(datadoghq\.(com|eu)|ddog-gov\.com)")
_PERCENTILE = re.compile(r"p[\d.]+:")
_GROUPED = re.compile(r"\bby\s*\{")
_V2_AGGREGATORS = (*AGGREGATORS, "percentile", "mean", "l2norm", "area")


class Datadog(Provider):
    type = "datadog"
    keys = ("api_key", "app_key", "site", "api_version")
    aliases: ClassVar[Mapping[str, str]] = {"datadog_api_key": "api_key", "datadog_application_key": "app_key"}
    default_delay, default_interval = 30, 30
    method = "POST"

    def __init__(self, given: Json, what: str, from_cluster: bool) -> None:
        super().__init__(given, what, from_cluster)
        self._v1 = values.optional(values.one_of(("v1", "v2")), given, "api_version", what) == "v1"

    def _vendors_address(self, given: Json, what: str) -> Json:
        if not _SITE.fullmatch(site := str(given.get("site", "datadoghq.com")).strip().lower()):
            raise InvalidInput(f"{what}: site must be like datadoghq.eu or us3.datadoghq.com. Or give a url.")
        return {"url": f"https://api.{site}"}

    def _credentials(self, given: Json, what: str) -> dict[str, str]:
        api_key, app_key = (credential(given, key, what) for key in ("api_key", "app_key"))
        return {"DD-API-KEY": api_key, "DD-APPLICATION-KEY": app_key}

    def parse(self, query: Any, what: str) -> Json:
        settings = settings_of(query, what, "query", "queries", "formula", "aggregator")
        if ("query" in settings) == ("queries" in settings):
            raise InvalidInput(f"{what}: give either a query, or queries by name and a formula.")
        if self._v1 and settings.keys() & {"queries", "formula"}:
            raise InvalidInput(f"{what}: queries and formula need the v2 API. Take the provider's api_version out.")
        named = values.mapping(settings.get("queries", {"query": settings.get("query")}), f"{what}: queries")
        if len(named) != 1 and "formula" not in settings:
            raise InvalidInput(f"{what}: several queries need a formula that makes one number of them.")
        aggregators = values.one_of(AGGREGATORS if self._v1 else _V2_AGGREGATORS)
        aggregator = values.optional(aggregators, settings, "aggregator", what)
        queries = []
        for name, given in named.items():
            text = values.text(given, f"{what}: {name}")
            usual = "percentile" if _PERCENTILE.match(text) and not self._v1 else _usual_aggregator(text)
            queries.append({"data_source": "metrics", "name": name, "query": text, "aggregator": aggregator or usual})
        formula = values.optional(values.text, settings, "formula", what)
        return {"queries": queries, "formulas": [{"formula": formula or queries[0]["name"]}]}

    def _ask(self, query: Json, call: Call) -> Answer:
        series = self._time_series(query["queries"][0], call) if self._v1 else self._scalars(query, call)
        # By the query, so that a condition meets a list whether there is one group or several.
        if len(series) > 1 or any(_GROUPED.search(each["query"]) for each in query["queries"]):
            return Answer.listing(series)
        return Answer(series, series[0].value) if series else Answer.nothing()

    def _scalars(self, query: Json, call: Call) -> list[Series]:
        start, end = call.window.milliseconds
        body = {"data": {"type": "scalar_request", "attributes": {**query, "from": start, "to": end}}}
        answer = self._fetch(post("/api/v2/query/scalar", body), call)
        if errors := answer.get("errors"):
            raise self._doubt("reports an error", errors)
        columns = answer["data"]["attributes"]["columns"]
        groups = [column for column in columns if column.get("type") == "group"]
        return [
            Series({group["name"]: ",".join(group["values"][row]) for group in groups}, number_or_nan(value))
            for column in columns
            if column not in groups
            for row, value in enumerate(column["values"])
        ]

    def _time_series(self, query: Json, call: Call) -> list[Series]:
        params = {"query": query["query"], "from": math.ceil(call.window.start), "to": int(call.window.end)}
        answer = self._fetch(Request("GET", "/api/v1/query", params), call)
        if answer.get("status") != "ok":
            raise self._doubt("reports an error", answer.get("error") or answer.get("errors"))
        series = []
        for entry in answer["series"]:
            points = (value for _time, value in entry["pointlist"])
            series += over_time({"scope": entry.get("scope", "")}, points, query["aggregator"])
        return series


def _usual_aggregator(query: str) -> str:
    """Counts add up over time, and ratios of them do not."""
    untagged = re.sub(r"\{[^{}]*\}", "", re.sub(r"\$\{\w+\}", "", query))
    return "sum" if ".as_count()" in untagged and "/" not in untagged else "avg"
