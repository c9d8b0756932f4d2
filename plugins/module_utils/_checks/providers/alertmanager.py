"""Alertmanager: how many alerts are firing that began in the step, and that nobody has silenced."""

from __future__ import annotations

import re
from typing import Any

from ..._errors import InvalidInput
from ..._input import values
from ..._model.documents import Json, dig
from ..endpoints import Request
from .base import Answer, Call, Provider, settings_of
from .times import rfc3339_seconds

_MATCHER = re.compile(r"""\s*([a-zA-Z_]\w*)\s*(=~|!~|!=|=)\s*("(?:[^"\\]|\\.)*"|[^\s,"'=~]+)\s*(?:,|$)""")


class Alertmanager(Provider):
    type = "alertmanager"

    def parse(self, query: Any, what: str) -> Json:
        settings = settings_of(query, what, "query", "older")
        text, matchers = values.text(settings.get("query"), what), list[str]()
        rest = text[1:-1].strip() if text.startswith("{") and text.endswith("}") else text
        while rest or not matchers:
            if not (found := _MATCHER.match(rest)):
                raise InvalidInput(f'{what}: expected matchers such as severity="page", namespace="${{namespace}}".')
            matchers.append("".join(found.groups()))
            rest = rest[found.end() :]
        return {"filter": matchers, "older": bool(values.optional(values.boolean, settings, "older", what))}

    def covers_time(self, query: Json) -> bool:
        return False

    def _ask(self, query: Json, call: Call) -> Answer:
        params = {"filter": query["filter"], "silenced": "false", "inhibited": "false"}
        alerts = self._fetch(Request("GET", "/api/v2/alerts", params), call)
        if not isinstance(alerts, list):
            raise self._doubt("sent no list of alerts", dig(alerts, "error") or dig(alerts, "message"))
        starts = [rfc3339_seconds(alert["startsAt"]) for alert in alerts]
        since = call.window.start
        if since <= call.target.started and call.target.step_began:  # or no step would count one between two pauses
            since = min(since, rfc3339_seconds(call.target.step_began))
        return Answer.single(float(sum(query["older"] or start >= since for start in starts)))
