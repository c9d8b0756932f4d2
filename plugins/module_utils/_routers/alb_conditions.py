"""A `match` entry as the conditions of a load balancer rule, all of which must hold."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .._model.documents import Json
from .base import Inexpressible
from .matching import as_regex, only, with_cookie_header

_WILDCARD = re.compile(r"[*?]")
_MOST_VALUES, _LONGEST_VALUE = 5, 128


def of(entry: Json) -> list[Json]:
    only([entry], "headers", "cookies", "query_params", "method")  # a second path would widen the rule
    entry = with_cookie_header(entry)
    conditions = [_header(name, rule) for name, rule in sorted(entry.get("headers", {}).items())]
    conditions += [_query(name, rule) for name, rule in sorted(entry.get("query_params", {}).items())]
    if "method" in entry:
        conditions.append({"field": "http-request-method", "httpRequestMethodConfig": {"values": [entry["method"]]}})
    return conditions


def check_limits(host: str | None, path: Json, conditions: Sequence[Json]) -> None:
    # The controller turns the prefix /a into /a and /a/*.
    count = bool(host) + 1 + (path.get("pathType") == "Prefix" and path.get("path", "/") != "/")
    configs = [config for condition in conditions for config in condition.values() if isinstance(config, dict)]
    count += sum(len(config.get(key, [])) for config in configs for key in ("values", "regexValues"))
    if count > _MOST_VALUES:
        raise Inexpressible(
            f"a rule would test {count} values with its host and path, past the limit of {_MOST_VALUES}. Test fewer."
        )


def _header(name: str, rule: Json) -> Json:
    ((how, text),) = rule.items()
    is_plain = how != "regex" and not _WILDCARD.search(text)
    key, value = ("values", text + "*" * (how == "prefix")) if is_plain else ("regexValues", as_regex(rule))
    if len(value) > _LONGEST_VALUE:
        raise Inexpressible(f"the test of header {name} is past the limit of {_LONGEST_VALUE} characters. Shorten it.")
    return {"field": "http-header", "httpHeaderConfig": {"httpHeaderName": name, key: [value]}}


def _query(name: str, rule: Json) -> Json:
    ((how, text),) = rule.items()
    if how == "regex":
        raise Inexpressible("a load balancer cannot match a query parameter by regex. Use exact or prefix.")
    key, value = (_WILDCARD.sub(r"\\\g<0>", part) for part in (name, text))
    test = {"key": key, "value": value + "*" * (how == "prefix")}
    return {"field": "query-string", "queryStringConfig": {"values": [test]}}
