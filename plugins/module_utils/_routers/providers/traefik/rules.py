"""Traefik's kinds, and the routes that we add to an IngressRoute, in version 3 of its rule language."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

from ...._model.documents import Json
from ...._model.kinds import Kind, Ref
from ...base import Inexpressible
from ...matching import as_regex, with_cookie_header

INGRESS_ROUTE = Kind("traefik.io/v1alpha1", "IngressRoute", "ingressroutes")
TRAEFIK_SERVICE = Kind("traefik.io/v1alpha1", "TraefikService", "traefikservices")

_PATH = {"exact": "Path", "prefix": "PathPrefix", "regex": "PathRegexp"}
# Traefik names a route after its rule, so a fallback needs a rule of its own. This term changes nothing else.
_FALLBACK = " && !Path(`/.progressive-delivery/fallback/"


def fallback_route(route: Json, backends: list[Json], workload: Ref) -> Json:
    """A route for the same requests, which gets them only while Traefik has dropped this one."""
    priority = rule_priority(route) - 1 or -1  # 0 would mean the rule's length
    match = f"({route['match']}){_fallback_term(workload)}"
    return {**route, "match": match, "priority": priority, "services": backends}


def is_fallback(route: Json, workload: Ref | None = None) -> bool:
    """Of this workload's release, or else of any."""
    return (_fallback_term(workload) if workload else _FALLBACK) in route.get("match", "")


def _fallback_term(workload: Ref) -> str:
    return f"{_FALLBACK}{workload.namespace}/{workload.kind.plural}/{workload.name}`)"


def rule_priority(route: Json) -> int:
    """Unless it is given, the length of the rule."""
    return int(route.get("priority") or len(route["match"].encode()))


def narrowed_rule(route: Json, entries: Sequence[Json]) -> str:
    if route.get("syntax") == "v2":
        raise Inexpressible("`match` is written in Traefik's v3 rule syntax, and a route has `syntax: v2`. Convert it.")
    return f"({route['match']}) && {any_condition(entries)}"


def any_condition(entries: Sequence[Json]) -> str:
    return f"({' || '.join(map(_condition, entries))})"


def _condition(entry: Json) -> str:
    entry, calls = with_cookie_header(entry), []
    for part, matcher in (("headers", "Header"), ("query_params", "Query")):
        for name, test in sorted(entry.get(part, {}).items()):
            if "exact" in test:
                calls.append(call(matcher, name, test["exact"]))
            else:
                calls.append(call(f"{matcher}Regexp", name, as_regex(test)))
    if "method" in entry:
        calls.append(call("Method", entry["method"]))
    for how, value in entry.get("path", {}).items():
        calls.append(call(_PATH[how], as_regex(entry["path"]) if how == "regex" else value))
    return f"({' && '.join(calls)})"


def call(matcher: str, *arguments: str) -> str:
    """Arguments are Go strings. A backtick cannot be escaped inside backticks."""
    quoted = [json.dumps(text, ensure_ascii=False) if "`" in text else f"`{text}`" for text in arguments]
    return f"{matcher}({', '.join(quoted)})"


def in_backticks(rule: str) -> str:
    """For comparing rules: some versions of Traefik, and some people, write their arguments in double quotes."""

    def requoted(found: re.Match[str]) -> str:
        return found[0] if found[1] is None else "`" + re.sub(r"\\(.)", r"\1", found[1]) + "`"

    return re.sub(r'`[^`]*`|"((?:[^"\\]|\\.)*)"', requoted, rule)
