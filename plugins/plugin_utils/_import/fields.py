"""Reading another tool's resource so that no field is lost: whatever nobody has read is refused by its path."""

from __future__ import annotations

import contextlib
import difflib
from collections.abc import Callable, Collection, Iterator
from typing import Any, TypeVar

from ...module_utils._errors import InvalidInput
from ...module_utils._input import values
from ...module_utils._model.documents import Json

T = TypeVar("T")


class Ledger:
    """What a translation cannot keep, and what it keeps in another way."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self._problems: list[str] = []
        self._opened: list[Fields] = []

    def open(self, value: Any, path: str) -> Fields:
        if not isinstance(value, dict | None):
            self.refuse(f"{path}: expected a map of fields, got {type(value).__name__}.")
        self._opened.append(Fields(self, value if isinstance(value, dict) else None, path))
        return self._opened[-1]

    def spec_of(self, document: Json) -> Fields:
        """A custom resource's `spec`. Its metadata and status are the API server's business."""
        title = f"{document['kind']} {document['metadata']['name']}:"
        for key in document.keys() - {"apiVersion", "kind", "metadata", "spec", "status"}:
            self.refuse(f"{title} {key} is no field of a resource. Check its spelling and its indentation.")
        return self.open(document.get("spec") or {}, f"{title} spec")

    def note(self, text: str) -> None:
        self.notes += [text] * (text not in self.notes)

    def refuse(self, text: str) -> None:
        self._problems.append(text)

    def problems(self) -> list[str]:
        """Ask once everything has been read. A misspelt field comes first, since others may follow from it."""
        return list(dict.fromkeys([*(text for each in self._opened for text in each.unread()), *self._problems]))


class Fields:
    """One map of a resource. A bad value is put in the ledger and read as unset, so that all are reported at once."""

    def __init__(self, ledger: Ledger, given: Json | None, path: str) -> None:
        self.ledger, self.path, self._present = ledger, path, given is not None
        self.given: Json = {key: value for key, value in (given or {}).items() if value is not None}
        self._read: set[str] = set()

    def __bool__(self) -> bool:
        """An empty map is there too, as in `pause: {}`."""
        return self._present

    def __contains__(self, key: str) -> bool:
        return bool(self.given.get(key, "") != "")

    def get(self, key: str, parse: Callable[[Any, str], T], required: bool = False) -> T | None:
        self._read.add(key)
        if required and key not in self:
            self.ledger.refuse(f"{self.path}.{key} is missing. Add it.")
        try:
            return parse(self.given[key], f"{self.path}.{key}") if key in self else None
        except InvalidInput as problem:
            self.ledger.refuse(str(problem))
            return None

    def text(self, key: str, required: bool = False) -> str:
        return self.get(key, text, required) or ""

    def name(self, key: str = "name", required: bool = True) -> str:
        return self.get(key, values.object_name, required) or ""

    def count(self, key: str) -> int | None:
        return self.get(key, values.count)

    def flag(self, key: str) -> bool:
        return bool(self.get(key, values.boolean))

    def seconds(self, key: str) -> float | None:
        return self.get(key, values.duration)

    def choice(self, key: str, known: Collection[str], default: str = "") -> str:
        def parse(value: Any, what: str) -> str:
            if (word := text(value, what)) not in known:
                raise InvalidInput(f"{what}: {values.shown(value)} cannot be kept. Use one of: {', '.join(known)}.")
            return word

        return self.get(key, parse) or default

    def data(self, key: str) -> Json:
        """A map that is passed on whole."""
        return self.get(key, _map) or {}

    def labels(self, key: str) -> dict[str, str]:
        return self.get(key, lambda value, what: {k: text(v, what) for k, v in _map(value, what).items()}) or {}

    def texts(self, key: str) -> list[str]:
        return self.get(key, lambda value, what: [text(item, what) for item in _list(value, what)]) or []

    def entries(self, key: str) -> list[Any]:
        """A list that is passed on whole."""
        return self.get(key, _list) or []

    def section(self, key: str, required: bool = False) -> Fields:
        return self.ledger.open(self.get(key, _map, required), f"{self.path}.{key}")

    def sections(self, key: str) -> list[Fields]:
        return [self.ledger.open(item, f"{self.path}.{key}[{index}]") for index, item in enumerate(self.entries(key))]

    def metadata(self, key: str) -> Json:
        section = self.section(key)
        return filled(labels=section.labels("labels"), annotations=section.labels("annotations"))

    def skip(self, *keys: str) -> None:
        """Only for the other controller's housekeeping."""
        self._read.update(keys)

    def note(self, key: str, difference: str) -> None:
        """If it is set: it changes no traffic and no verdict, or is kept in another way."""
        self._read.add(key)
        if self.given.get(key) not in (None, "", []) and self.given[key] is not False:
            self.ledger.note(f"{self.path}.{key}: {difference}")

    def refuse(self, key: str, cause: str) -> None:
        """If it is set. An empty map is not: Go writes one for a part that nobody has filled in."""
        self._read.add(key)
        if self.given.get(key) not in (None, "", [], {}) and self.given[key] is not False:
            self.ledger.refuse(f"{self.path}.{key}: {cause}")

    def refuse_whole(self, cause: str) -> None:
        self.skip(*self.given)
        self.ledger.refuse(f"{self.path}: {cause}")

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        """What the ordinary parser says within is said of this field."""
        try:
            yield
        except InvalidInput as problem:
            self.refuse_whole(str(problem))

    def unread(self) -> Iterator[str]:
        known = {key.lower(): key for key in self._read}
        for key in (key for key in self.given if key not in self._read):
            nearest = difflib.get_close_matches(key.lower(), known, n=1, cutoff=0.8)
            advice = f"Did you mean {known[nearest[0]]}?" if nearest else "Check its place, or take it out."
            yield f"{self.path}.{key} is not a field that can be kept. {advice}"


def text(value: Any, what: str) -> str:
    """YAML makes numbers and truth values of what Go would read as text."""
    if isinstance(value, dict | list) or value is None:
        raise InvalidInput(f"{what}: expected text. In YAML, a value that starts with {{ or [ needs quotes.")
    return str(value).lower() if isinstance(value, bool) else str(value)


def filled(**keys: Any) -> Json:
    """The keys that say something. 0 does."""
    return {key: value for key, value in keys.items() if value not in (None, "", [], {}) and value is not False}


def spelt(seconds: float | None) -> str | None:
    return values.spelt_duration(seconds) if seconds else None


def _map(value: Any, what: str) -> Json:
    if not isinstance(value, dict):
        raise InvalidInput(f"{what}: expected a map of fields, got {type(value).__name__}.")
    return value


def _list(value: Any, what: str) -> list[Any]:
    if not isinstance(value, list):
        raise InvalidInput(f"{what}: expected a list, got {type(value).__name__}. Start each entry with `- `.")
    return value
