"""What each release has made of a list of backends. It is kept on the route, where other releases can read it.

Several workloads in one rule may be released at once. The list is then worked out from the owner's own numbers and
every release's split, so it is the same whichever wrote last, and the last to leave gives those numbers back.
"""

from __future__ import annotations

import json
from dataclasses import dataclass

from .._model import marks
from .._model.codec import as_text, decode
from .._model.documents import Json, digest
from .._model.kinds import Ref
from .._model.templates import annotations_of

PREFIX = marks.PREFIX + "split-"  # of one annotation for each release


@dataclass(frozen=True)
class Part:
    """A backend that takes a percentage of one of the owner's."""

    source: int  # that one's position in the owner's list
    entry: Json
    percent: int
    into: int | None = None  # its own position there, if the owner lists it too


@dataclass(frozen=True)
class Split:
    original: list[Json]  # the owner's list
    parts: list[Part]
    text: str | None = None  # how the owner spelt the rule, where that is text
    sticky: bool = False


def key_of(workload: Ref) -> str:
    return PREFIX + digest(str(workload), 10)


def read(item: Json) -> dict[str, list[Split]]:
    """Each release's splits, by its key. An unreadable annotation counts as none."""
    found = {}
    for key, text in annotations_of(item).items():
        try:
            if key.startswith(PREFIX):
                found[key] = list(filter(None, decode(list[Split], json.loads(text)) or []))
        except (ValueError, TypeError, AttributeError):
            continue
    return found


def add(item: Json, key: str, split: Split) -> None:
    if split not in (listed := read(item).get(key, [])):
        item["metadata"].setdefault("annotations", {})[key] = as_text([*listed, split])


def remove(item: Json, key: str) -> None:
    item["metadata"].get("annotations", {}).pop(key, None)
