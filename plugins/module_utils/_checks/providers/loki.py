"""Loki's metric queries, which answer in Prometheus's shape."""

from __future__ import annotations

import re
from typing import Any

from ..._errors import InvalidInput
from ..._model.documents import Json
from .prometheus import Prometheus


class Loki(Prometheus):
    type = "loki"
    api = "/loki/api/v1"
    default_delay = 10

    def __init__(self, given: Json, what: str, from_cluster: bool) -> None:
        root = {"url": re.sub(r"(?<!/)/loki/?$", "", str(given["url"]).strip())} if "url" in given else {}
        super().__init__({**given, **root}, what, from_cluster)

    def parse(self, query: Any, what: str) -> Json:
        parsed = super().parse(query, what)
        if parsed["query"].startswith("{"):
            raise InvalidInput(f"{what}: that gives lines, not numbers. Use sum(count_over_time(... [${{window}}s])).")
        return parsed
