"""`rollout_metadata`: labels and annotations for all that a release creates."""

from __future__ import annotations

import re
from typing import Any

from .._errors import InvalidInput
from .._model.documents import Json
from .._model.marks import PREFIX
from . import values

_WORD = r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?"
_KEY = re.compile(rf"([a-z0-9]([-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_WORD}", re.ASCII)
_LABEL_VALUE = re.compile(f"({_WORD})?", re.ASCII)


def parse_metadata(value: Any, what: str) -> Json:
    given = values.mapping(value, what, ("labels", "annotations"))
    metadata = {part: _entries(entries, f"{what}: {part}") for part, entries in given.items()}
    for key, text in metadata.get("labels", {}).items():
        if not _LABEL_VALUE.fullmatch(text):
            raise InvalidInput(
                f"{what}: labels: {key}: {values.shown(text)} is not a label's value. Use at most 63 letters, digits, "
                "'-', '_' and '.', or make it an annotation."
            )
    return metadata


def _entries(value: Any, what: str) -> dict[str, str]:
    entries = values.mapping(value, what)
    for key in entries:
        if not _KEY.fullmatch(key):
            raise InvalidInput(
                f"{what}: {values.shown(key)} is not a valid key. Write it like team or example.com/team."
            )
        if key.startswith(PREFIX):
            raise InvalidInput(f"{what}: keys that start with {PREFIX} are the collection's own. Choose another.")
    return {key: "" if text == "" else values.text(text, f"{what}: {key}") for key, text in entries.items()}
