"""`rollout_primary`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._errors import InvalidInput
from .._model.documents import Json
from .._model.primary import Mesh
from . import values

_HIGHEST_PORT = 65535


def parse_primary(options: Json) -> Json:
    """The keys that were given, parsed. The others keep the values that the primary was set up with."""
    parsers: dict[str, Callable[[Any, str], Any]] = {
        "selector_label": values.text,
        "port": _port,
        "port_discovery": values.boolean,
        "track_config": values.boolean,
        "mesh": _mesh,
    }
    given = {} if values.unset(options.get("primary")) else values.mapping(options["primary"], "primary", parsers)
    return {key: parsers[key](value, f"primary: {key}") for key, value in given.items()}


def _port(value: Any, what: str) -> int:
    if not 0 < (port := values.count(value, what)) <= _HIGHEST_PORT:
        raise InvalidInput(f"{what}: {port} is not a port. Give a number from 1 to {_HIGHEST_PORT}.")
    return port


def _mesh(value: Any, what: str) -> Mesh:
    given = values.mapping(value, what, ("name", "backends", "prefix"))
    if "name" not in given:
        raise InvalidInput(f"{what}: the name is empty. Give the name of the Mesh, or leave `mesh` out.")
    prefix = values.optional(values.text, given, "prefix", what) or "/"
    if not prefix.startswith("/"):
        raise InvalidInput(f"{what}: prefix: {values.shown(prefix)} is not a path. Start it with a slash.")
    entries = values.optional(values.listed, given, "backends", what) or []
    backends = [_backend(entry, f"{what}: backends") for entry in entries]
    return Mesh(values.object_name(given["name"], f"{what}: name"), backends, prefix)


def _backend(value: Any, what: str) -> str:
    """A VirtualService's ARN, or its name with or without a namespace before it."""
    backend = values.text(value, what)
    if backend.startswith("arn:"):
        return backend
    return "/".join(values.object_name(part, what) for part in backend.split("/", 1))
