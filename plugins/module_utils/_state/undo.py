"""The original values of the fields that we change in a user's object, and how to put them back."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from .._errors import Refused
from .._model import marks
from .._model.codec import decode, encode
from .._model.documents import Json, clone, compact, dig, digest, put
from .._model.templates import CONTAINER_LISTS, with_reload_variables


@dataclass(frozen=True)
class Field:
    path: list[str]
    original: Any  # None where it was absent
    written: str  # a digest of our value, to tell it from someone else's
    made: int = 0  # how many of the maps above it we had to make


# One object can be changed for several reasons, each undone on its own.
Groups = dict[str, list[Field]]


def differences(before: Json, after: Json, path: tuple[str, ...] = (), made: int = 0) -> list[Field]:
    """Maps are compared key by key. A list counts as one value, as it does in a merge patch."""
    fields = []
    for key in sorted(before.keys() | after.keys()):
        old, new = before.get(key), after.get(key)
        if isinstance(new, dict) and (isinstance(old, dict) or (old is None and new)):
            fields += differences(old or {}, new, (*path, key), made + (old is None))
        elif old != new:
            fields.append(Field([*path, key], old, digest(new), made))
    return fields


def holds(document: Json, field: Field) -> bool:
    """A reloader's variable in a list of containers does not make that list someone else's."""
    value = dig(document, *field.path)
    if digest(value) == field.written:
        return True
    listed = value and field.path[-1] in CONTAINER_LISTS
    return bool(listed) and digest(with_reload_variables(value, field.original or [])) == field.written


def revert(document: Json, fields: list[Field]) -> None:
    """Put back each field that still has our value. One that someone else has changed since is theirs."""
    for field in [field for field in fields if holds(document, field)]:
        if field.original is not None:
            original = json.loads(compact(field.original))
            if field.path[-1] in CONTAINER_LISTS:
                original = with_reload_variables(original, [*original, *dig(document, *field.path, default=[])])
            put(document, *field.path, value=original)
            continue
        dig(document, *field.path[:-1], default={}).pop(field.path[-1], None)
        for depth in range(1, field.made + 1):
            if dig(document, *field.path[:-depth]) == {}:
                del dig(document, *field.path[: -depth - 1])[field.path[-depth - 1]]


def content(live: Json) -> Json:
    """A copy of an object to edit: no status, no bookkeeping and none of our marks."""
    metadata = live["metadata"]
    kept = {key: metadata[key] for key in ("name", "namespace") if key in metadata}
    for key in ("labels", "annotations"):
        kept[key] = {k: v for k, v in (metadata.get(key) or {}).items() if k not in (marks.UNDO, marks.FENCING_LABEL)}
    return clone({**{key: value for key, value in live.items() if key != "status"}, "metadata": kept})


def to_annotation(release_id: str, groups: Groups) -> str:
    return compact({"format": marks.FIRST_FORMAT, "id": release_id, "topics": encode(groups)})


def from_annotation(live: Json) -> tuple[str, Groups]:
    """The release id and the undo data that an object carries. An unreadable annotation counts as none."""
    try:
        stored = json.loads(dig(live, "metadata", "annotations", marks.UNDO, default=""))
        if stored["format"] > marks.FORMAT:
            raise Refused(f"{live['metadata']['name']} was changed by a newer version of this collection. Upgrade it.")
        return stored["id"], decode(Groups, stored["topics"])
    except (ValueError, KeyError, TypeError, AttributeError):
        return "", {}
