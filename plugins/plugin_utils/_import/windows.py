"""Queries that name their own stretch of time, which here is the check's `window`."""

from __future__ import annotations

import re

from ...module_utils._input import values

_SINCE = re.compile(r"\s+since\s+(\d+\s*(?:second|minute|hour|day)s?)\s+ago\b", re.IGNORECASE)
_FROM = re.compile(r"&\s*from=-(\d+(?:s|min|h|d))\b")


def without_window(query: str) -> tuple[str, float | None]:
    """NRQL's `SINCE 5 minutes ago`, and Graphite's `&from=-5min`."""
    if found := _SINCE.search(query) or _FROM.search(query):
        return query.replace(found[0], ""), values.duration(found[1], "its query")
    return query, None
