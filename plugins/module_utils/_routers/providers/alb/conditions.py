"""A step's `match` as the conditions of a listener rule."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...._model.documents import Json, dig
from ...base import Inexpressible
from ...matching import allow_only, as_regex, with_cookie_header

_WILDCARD = re.compile(r"[*?]")
_MOST_VALUES, _LONGEST_VALUE = 5, 128
_METHOD, _METHOD_CONFIG = "http-request-method", "httpRequestMethodConfig"


def narrowed_conditions(existing: Sequence[Json], entry: Json) -> list[Json] | None:
    """A path's own conditions and the entry's. None if no request can meet both."""
    allow_only([entry], "headers", "cookies", "query_params", "method")  # a second path would widen the rule
    entry = with_cookie_header(entry)
    conditions = list(existing)
    conditions += [_header(name, test) for name, test in sorted(entry.get("headers", {}).items())]
    conditions += [_query(name, test) for name, test in sorted(entry.get("query_params", {}).items())]
    if "method" in entry:
        theirs = [condition for condition in existing if condition.get("field") == _METHOD]  # a rule may have only one
        if any(entry["method"] not in dig(condition, _METHOD_CONFIG, "values", default=[]) for condition in theirs):
            return None
        conditions = [condition for condition in conditions if condition not in theirs]
        conditions.append({"field": _METHOD, _METHOD_CONFIG: {"values": [entry["method"]]}})
    return conditions


def check_limits(host: str | None, path: Json, conditions: Sequence[Json]) -> None:
    is_prefix = path.get("pathType") == "Prefix" and path.get("path", "/") != "/"
    count = 2 if is_prefix else 1  # the controller turns the prefix /a into /a and /a/*
    if host:
        count += 1
    configs = [config for condition in conditions for config in condition.values() if isinstance(config, dict)]
    count += sum(len(config.get(key, [])) for config in configs for key in ("values", "regexValues"))
    if count > _MOST_VALUES:
        raise Inexpressible(
            f"a rule would test {count} values with its host and path, past the limit of {_MOST_VALUES}. Test fewer."
        )


def _header(name: str, test: Json) -> Json:
    ((how, text),) = test.items()
    if how == "regex" or _WILDCARD.search(text):
        key, value = "regexValues", as_regex(test)
    else:
        key, value = "values", f"{text}*" if how == "prefix" else text
    if len(value) > _LONGEST_VALUE:
        raise Inexpressible(f"the test of header {name} is past the limit of {_LONGEST_VALUE} characters. Shorten it.")
    return {"field": "http-header", "httpHeaderConfig": {"httpHeaderName": name, key: [value]}}


def _query(name: str, test: Json) -> Json:
    ((how, text),) = test.items()
    if how == "regex":
        raise Inexpressible("a load balancer cannot match a query parameter by regex. Use exact or prefix.")
    key, value = (_WILDCARD.sub(r"\\\g<0>", part) for part in (name, text))
    parameter = {"key": key, "value": f"{value}*" if how == "prefix" else value}
    return {"field": "query-string", "queryStringConfig": {"values": [parameter]}}
