"""Label and field selectors, as a query gives them."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable

from tests.support.memory.store import labels_of

TERM = re.compile(r"(?P<absent>!?)(?P<key>[\w./-]+)(\s*(?P<operator>==?|!=| in| notin)\s*\(?(?P<values>[^()]*)\)?)?")
COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^(]*\))")


def selector(query: dict[str, str]) -> Callable[[dict], bool]:
    labels, fields = (_terms(query.get(name, "")) for name in ("labelSelector", "fieldSelector"))

    def selects(item: dict) -> bool:
        return all(_holds(term, labels_of(item).get(term["key"])) for term in labels) and all(
            _holds(term, _field(item, term["key"])) for term in fields
        )

    return selects


def _terms(text: str) -> list[re.Match]:
    return [TERM.fullmatch(term.strip()) for term in COMMA_OUTSIDE_BRACKETS.split(text) if term]


def _holds(term: re.Match, value: str | None) -> bool:
    if not term["operator"]:
        return (value is None) == bool(term["absent"])
    listed = value in [entry.strip() for entry in term["values"].split(",")]
    return listed != (term["operator"] in ("!=", " notin"))


def _field(item: dict, path: str) -> str:
    return functools.reduce(lambda node, key: (node or {}).get(key), path.split("."), item) or ""
