"""ConfigMaps and Secrets among a user's manifests. No message here shows a value."""

from __future__ import annotations

import base64
import re

from .._errors import InvalidInput
from .._model.documents import Json
from .._model.kinds import CONFIG_MAP, SECRET, Ref
from . import values

_KEY = re.compile(r"(?!\.\.|\.$)[-._a-zA-Z0-9]{1,253}")
_FIELDS = {CONFIG_MAP: ("data", "binaryData"), SECRET: ("data", "stringData", "type")}
_COMMON_FIELDS = ("apiVersion", "kind", "metadata", "immutable")


def is_configuration(manifest: Json) -> bool:
    return manifest["kind"] in (CONFIG_MAP.name, SECRET.name)


def as_stored(manifest: Json, ref: Ref) -> Json:
    """The manifest with its data as the API server would store it, so that the two can be compared."""
    if unknown := manifest.keys() - {*_FIELDS[ref.kind], *_COMMON_FIELDS}:
        field = min(unknown)
        if not field.isidentifier():  # as in `password:hunter2`, with no space
            raise InvalidInput(f"{ref} has a field that Kubernetes does not know. Check the indents and the colons.")
        raise InvalidInput(f"{ref} has no field {field}. {values.did_you_mean(field, _FIELDS[ref.kind])}")
    stored = {"metadata": manifest["metadata"], "immutable": manifest.get("immutable")}
    if ref.kind == CONFIG_MAP:
        return {**stored, "data": _texts(manifest, "data", ref), "binaryData": _encoded(manifest, "binaryData", ref)}
    plain = {key: _base64(text.encode()) for key, text in _texts(manifest, "stringData", ref).items()}
    return {**stored, "data": {**_encoded(manifest, "data", ref), **plain}, "type": manifest.get("type") or "Opaque"}


def _texts(manifest: Json, field: str, ref: Ref) -> dict[str, str]:
    entries = manifest.get(field) or {}
    if not isinstance(entries, dict):
        raise InvalidInput(f"{ref}: {field} must be a map of keys and values.")
    for key, value in entries.items():
        if not _KEY.fullmatch(str(key)):
            raise InvalidInput(f"{ref}: a key in {field} is not valid. Use letters, digits, '-', '_' and '.'.")
        if isinstance(value, str) and re.search(r"[\ud800-\udfff]", value):
            raise InvalidInput(f"{ref}: the value of {key} in {field} is not Unicode text. Give it in base64.")
        if not isinstance(value, (str, type(None))):
            raise InvalidInput(f"{ref}: the value of {key} in {field} is not text. Put it in quotes.")
    return {str(key): value or "" for key, value in entries.items()}


def _encoded(manifest: Json, field: str, ref: Ref) -> dict[str, str]:
    entries = {}
    for key, text in _texts(manifest, field, ref).items():
        try:
            entries[key] = _base64(base64.b64decode(re.sub(r"[\r\n]", "", text), validate=True))
        except ValueError:
            plain = "stringData" if ref.kind == SECRET else "data"
            raise InvalidInput(f"{ref}: {key} in {field} is not base64. Encode it, or move it to {plain}.") from None
    return entries


def _base64(raw: bytes) -> str:
    return base64.b64encode(raw).decode()
