"""Traefik's rule language, version 3."""

from __future__ import annotations

import json
from collections.abc import Sequence

from .._model.documents import Json
from .base import Inexpressible
from .matching import as_regex, with_cookie_header

_PATH = {"exact": "Path", "prefix": "PathPrefix", "regex": "PathRegexp"}


def priority(route: Json) -> int:
    """Unless it is given, the length of the rule."""
    return int(route.get("priority") or len(route["match"].encode()))


def narrowed(route: Json, entries: Sequence[Json]) -> str:
    if route.get("syntax") == "v2":
        raise Inexpressible("`match` is written in Traefik's v3 rule syntax, and a route has `syntax: v2`. Convert it.")
    return f"({route['match']}) && ({' || '.join(map(_condition, entries))})"


def _condition(entry: Json) -> str:
    entry, calls = with_cookie_header(entry), []
    for part, matcher in (("headers", "Header"), ("query_params", "Query")):
        for name, test in sorted(entry.get(part, {}).items()):
            if "exact" in test:
                calls.append(_call(matcher, name, test["exact"]))
            else:
                calls.append(_call(f"{matcher}Regexp", name, as_regex(test)))
    if "method" in entry:
        calls.append(_call("Method", entry["method"]))
    for how, value in entry.get("path", {}).items():
        calls.append(_call(_PATH[how], as_regex(entry["path"]) if how == "regex" else value))
    return f"({' && '.join(calls)})"


def _call(matcher: str, *arguments: str) -> str:
    """Arguments are Go strings. A backtick cannot be escaped inside backticks."""
    quoted = [json.dumps(text, ensure_ascii=False) if "`" in text else f"`{text}`" for text in arguments]
    return f"{matcher}({', '.join(quoted)})"
