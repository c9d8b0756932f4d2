"""The part of JSONPath that picks values: keys, indexes and `[*]`."""

from __future__ import annotations

import math
import re
from typing import Any

from .._errors import InvalidInput
from .._input import values

# A key, an index, or None for every element.
Path = list["str | int | None"]

_PART = re.compile(
    r"""\.(?P<key>[^.\[\]\s*]+) | \[(?P<index>-?\d{1,9})\] | \[(["'])(?P<quoted>.*?)\3\] | \[\*\] | \.\*""", re.VERBOSE
)


def parse_path(value: Any, what: str) -> Path:
    """`a.b[0]`, `$.a.b[0]` and kubectl's `{.a.b[0]}` are the same path. `$` is the whole document."""
    text = values.text(value, what).removeprefix("{").removesuffix("}").removeprefix("$")
    text = text if text[:1] in ("", ".", "[") else f".{text}"
    path: Path = []
    position = 0
    while position < len(text):
        if not (part := _PART.match(text, position)):
            raise InvalidInput(
                f'{what}: cannot read {values.shown(text[position:])}. Use keys, [0], [-1], [*] and ["a.key"], '
                "as in data.results[0].value."
            )
        path.append(int(part["index"]) if part["index"] else part["key"] or part["quoted"])
        position = part.end()
    return path


def numbers_at(document: Any, path: Path) -> list[float]:
    """NaN stands for what is missing or is no number, so that it cannot be overlooked among good values."""
    return [as_number(value) for value in values_at(document, path)]


def values_at(document: Any, path: Path) -> list[Any]:
    found = [document]
    for part in path:
        found = [child for parent in found for child in _children(parent, part)]
    return found


def _children(parent: Any, part: str | int | None) -> list[Any]:
    if part is None and isinstance(parent, (list, dict)):
        return list(parent.values()) if isinstance(parent, dict) else parent
    if isinstance(part, int) and isinstance(parent, list) and -len(parent) <= part < len(parent):
        return [parent[part]]
    return [parent.get(part) if isinstance(parent, dict) else None]


def as_number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
