"""The data of ConfigMaps and Secrets."""

from __future__ import annotations

from . import marks
from .documents import Json, dig, digest
from .kinds import Ref
from .templates import annotations_of

# Objects as they are to be, by the user's names for them.
Wanted = dict[Ref, Json]

_DATA = ("data", "binaryData")
# The cluster fills these in, so a copy would not work.
_ISSUED = ("kubernetes.io/service-account-token", "bootstrap.kubernetes.io/token")


def data_of(item: Json | None) -> Json:
    return {field: item[field] for field in _DATA if item and item.get(field)}


def same_data(one: Json | None, other: Json | None) -> bool:
    """An absent object differs from an empty one."""
    return (one is None) == (other is None) and data_of(one) == data_of(other)


def set_data(item: Json, source: Json) -> None:
    for field in _DATA:
        item.pop(field, None)
    item.update(data_of(source))


def tracked(item: Json | None) -> bool:
    annotations = annotations_of(item or {})
    ours, flaggers = annotations.get(marks.TRACK, ""), annotations.get("flagger.app/config-tracking", "")
    opted_out = str(ours).lower() == "false" or str(flaggers).startswith("disable")
    return not opted_out and dig(item, "type") not in _ISSUED


def fingerprint(item: Json | None, data: Json | None = None) -> str:
    """Of an object's data, or of the object as if it held that of `data`.

    It is keyed by the object's UID, so that whoever cannot read a Secret cannot test guesses against it.
    """
    return digest([item["metadata"]["uid"], data_of(data or item)]) if item else ""


def is_edited(item: Json | None, as_made: str) -> bool:
    """Records of version 0.1.0 have no fingerprints to tell by."""
    return bool(item and as_made) and fingerprint(item) != as_made
