"""Graphite's render API."""

from __future__ import annotations

import math
import re
from typing import Any
from urllib.parse import unquote

from ..._errors import InvalidInput
from ..._input import values
from ..._model.documents import Json, dig
from ..endpoints import Request
from .base import Answer, Call, Provider, settings_of
from .points import over_time, parse_aggregator


class Graphite(Provider):
    type = "graphite"
    default_delay = 10

    def parse(self, query: Any, what: str) -> Json:
        settings = settings_of(query, what, "query", "aggregator")
        text = values.text(settings.get("query"), what)
        return {"targets": _targets(text, what), "aggregator": parse_aggregator(settings, what)}

    def _ask(self, query: Json, call: Call) -> Answer:
        start, end = math.ceil(call.window.start), int(call.window.end)
        params = {"target": query["targets"], "from": start, "until": end, "format": "json", "noCache": "true"}
        if start >= end:  # which Graphite would refuse
            return Answer.listing([])
        answer, series = self._fetch(Request("GET", "/render", params), call), []
        if isinstance(answer, dict):
            raise self._doubt("reports an error", dig(answer, "errors") or dig(answer, "error"))
        for entry in answer:
            # summarize() dates a bucket by its start, which may be before the step.
            points = (value for value, moment in entry["datapoints"] if moment >= start)
            series += over_time({"target": entry["target"]}, points, query["aggregator"])
        return Answer.listing(series)


def _targets(text: str, what: str) -> list[str]:
    """Argo and Flagger write the whole query string."""
    if not re.match(r"\w+=", text):
        return [text]
    pairs = [part.strip().partition("=") for part in text.split("&")]
    if others := [name for name, _equals, value in pairs if name != "target" and (name, value) != ("format", "json")]:
        raise InvalidInput(f"{what}: take {values.shown(others[0])} out. The check sets the time, by window and delay.")
    if not (targets := [unquote(value).strip() for name, _equals, value in pairs if name == "target"]):
        raise InvalidInput(f"{what}: give a target, such as shop.errors.")
    return targets
