"""Istio takes the first route that matches, so a canary route goes in front of the user's and repeats its matches."""

from __future__ import annotations

from collections.abc import Sequence

from .._model.documents import Json
from .base import Inexpressible
from .matching import PATH_IS_REWRITTEN, as_regex, narrowed

_MAPS = {"headers": "headers", "query_params": "queryParams"}
_IGNORED_HEADERS = {"uri", "scheme", "method", "authority"}


def derived(route: Json, entries: Sequence[Json]) -> list[Json]:
    if "uri" in route.get("rewrite", {}) and any("path" in entry for entry in entries):
        raise Inexpressible(PATH_IS_REWRITTEN)
    combined = (_combined(existing, entry) for existing in route.get("match") or [{}] for entry in entries)
    return [match for match in combined if match]


def _combined(existing: Json, entry: Json) -> Json | None:
    if ignored := _IGNORED_HEADERS & {name.lower() for name in entry.get("headers", {})}:
        raise Inexpressible(f"Istio ignores a header called {ignored.pop()}, so every request would match. Rename it.")
    as_entry = {"path": existing.get("uri"), **{part: existing.get(key, {}) for part, key in _MAPS.items()}}
    if "method" in entry and "method" in existing:
        if "exact" not in existing["method"]:
            raise Inexpressible("a route tests the method with a pattern already. Match on a header.")
        as_entry["method"] = existing["method"]["exact"]
    if (tests := narrowed(as_entry, entry)) is None:
        return None
    match = dict(existing)
    for part, key in _MAPS.items():
        for name, test in tests.get(part, {}).items():
            if part == "headers":
                name = name.lower()
            elif "prefix" in test:  # older versions ignore a prefix in a query
                test = {"regex": as_regex(test)}
            match[key] = {**match.get(key, {}), name: test}
    if "method" in tests:
        match["method"] = {"exact": tests["method"]}
    if "path" in tests:
        match["uri"] = tests["path"]
    return match
