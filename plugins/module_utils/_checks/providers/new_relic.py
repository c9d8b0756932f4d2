"""New Relic's NRQL, through NerdGraph. With the query key of Flagger's Secrets it goes through Insights."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from ..._errors import InvalidInput
from ..._input import values
from ..._model.documents import Json, dig
from ..endpoints import Request
from ..measurements import Unusable
from .base import Answer, Call, Provider, Series, post, settings_of
from .credentials import credential
from .points import number_or_nan, over_time

_NERDGRAPH = {"us": "api", "eu": "api.eu", "jp": "api.jp", "gov": "gov-api"}
_INSIGHTS = {"us": "insights-api", "eu": "insights-api.eu"}
_GRAPHQL = """query($account: Int!, $nrql: Nrql!) {
  actor { account(id: $account) { nrql(query: $nrql) { results metadata { facets messages } } } }
}"""
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`""")
_ONLY_A_NOTE = "query has been transformed"  # from events to metrics, or back
_NO_MEASURES = ("facet", "beginTimeSeconds", "endTimeSeconds", "inspectedCount", "timestamp")


class NewRelic(Provider):
    type = "newrelic"
    keys = ("api_key", "query_key", "account_id", "region", "base_url_rest")  # Argo's Secret may have the last
    aliases: ClassVar[Mapping[str, str]] = {
        "personal_api_key": "api_key",
        "base_url_nerdgraph": "url",
        "newrelic_account_id": "account_id",
        "newrelic_query_key": "query_key",
    }
    default_delay, default_interval = 60, 30
    method = "POST"

    def __init__(self, given: Json, what: str, from_cluster: bool) -> None:
        self._insights = "query_key" in given and "api_key" not in given
        super().__init__(given, what, from_cluster)
        if not re.fullmatch(r"[0-9]{1,12}", account := credential(given, "account_id", what)):
            raise InvalidInput(f"{what}: account_id must be the account's number.")
        self._account = int(account)

    def _vendors_address(self, given: Json, what: str) -> Json:
        hosts = _INSIGHTS if self._insights else _NERDGRAPH
        region = values.optional(values.one_of(hosts), given, "region", what) or "us"
        return {"url": f"https://{hosts[region]}.newrelic.com"}

    def _credentials(self, given: Json, what: str) -> dict[str, str]:
        header, key = ("X-Query-Key", "query_key") if self._insights else ("Api-Key", "api_key")
        return {header: credential(given, key, what)}

    def parse(self, query: Any, what: str) -> Json:
        nrql = values.text(settings_of(query, what, "query").get("query"), what).rstrip(";")
        if re.search(r"\b(since|until)\b", _QUOTED.sub("", nrql), re.I):
            raise InvalidInput(f"{what}: the check sets the time. Take SINCE and UNTIL out, and use window or delay.")
        return {"query": nrql}

    def _ask(self, query: Json, call: Call) -> Answer:
        start, end = call.window.milliseconds
        nrql = f"{query['query']}\nSINCE {start} UNTIL {end}"  # on a line of its own, past any comment
        found = self._ask_insights(nrql, call) if self._insights else self._ask_nerdgraph(nrql, call)
        if messages := [text for text in dig(found, "metadata", "messages", default=[]) if _ONLY_A_NOTE not in text]:
            raise self._doubt("warns that the result may be partial", messages)
        rows, skipped = found["results"], {*_NO_MEASURES, *dig(found, "metadata", "facets", default=[])}
        series = [
            Series({**({"facet": str(row["facet"])} if "facet" in row else {}), "column": name}, value)
            for row in rows
            for name, value in _numbers({key: cell for key, cell in row.items() if key not in skipped})
        ]
        if any("beginTimeSeconds" in row for row in rows):
            series = _without_gaps(series)
        if call.probe:  # its number of rows, which decides the result's shape, tells nothing of the step's
            return Answer.nothing()
        return Answer(series, rows[0] if len(rows) == 1 else rows)

    def _ask_nerdgraph(self, nrql: str, call: Call) -> Any:
        path = "" if self.endpoint.url.endswith("/graphql") else "/graphql"
        body = {"query": _GRAPHQL, "variables": {"account": self._account, "nrql": nrql}}
        answer = self._fetch(post(path, body), call)
        errors = [error for error in answer.get("errors") or [] if "deprecated" not in error["message"].lower()]
        if any(dig(error, "extensions", "error_code") == "BAD_API_KEY" for error in errors):
            raise Unusable(f"authentication failed: {self.endpoint.title} does not know the api_key")
        if errors:
            raise self._doubt("reports an error", "; ".join(error["message"] for error in errors))
        return answer["data"]["actor"]["account"]["nrql"]

    def _ask_insights(self, nrql: str, call: Call) -> Any:
        answer = self._fetch(Request("GET", f"/v1/accounts/{self._account}/query", {"nrql": nrql}), call)
        if error := answer.get("error"):
            raise self._doubt("reports an error", error)
        if "results" not in answer and answer.keys() & {"facets", "timeSeries"}:
            raise Unusable("with a query_key, FACET and TIMESERIES are not read. Give the provider an api_key")
        return answer


def _numbers(cells: Json) -> Iterator[tuple[str, float]]:
    """A percentile comes as a map."""
    for name, cell in cells.items():
        if isinstance(cell, dict):
            yield from ((f"{name}.{inner}", value) for inner, value in _numbers(cell or {"": None}))
        elif cell == []:
            yield name, math.nan
        elif not isinstance(cell, (str, list)):
            yield name, number_or_nan(cell)


def _without_gaps(cells: list[Series]) -> list[Series]:
    """TIMESERIES gives a row for each stretch of time, with null where nothing happened."""
    points: dict[tuple[tuple[str, str], ...], list[float]] = {}
    for cell in cells:
        points.setdefault(tuple(cell.labels.items()), []).append(cell.value)
    return [series for labels, numbers in points.items() for series in over_time(dict(labels), numbers, None)]
