"""Prometheus's query API."""

from __future__ import annotations

import math
from typing import Any
from urllib.parse import urlencode

from ..._model.documents import Json, dig
from ..endpoints import Request, require_success, send
from ..measurements import NoData, Unusable
from ..target import AnalysisTarget
from .base import Provider, Series

_PATH = "/api/v1/query"
_LONGEST_GET = 4000  # proxies limit a URL's length; the API server does not, and its POST needs another permission


class Prometheus(Provider):
    type = "prometheus"

    def query(self, text: str, target: AnalysisTarget, timeout: float) -> list[Series]:
        endpoint = self.endpoint
        request, form = Request("GET", _PATH, {"query": text}), urlencode({"query": text})
        if endpoint.url and len(form) > _LONGEST_GET:
            request = Request("POST", _PATH, headers={"Content-Type": "application/x-www-form-urlencoded"}, body=form)
        reply = send(endpoint, request, target, timeout)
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
