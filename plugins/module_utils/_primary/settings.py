"""How a primary was set up, from `rollout_primary`, and how its pods differ from the user's template."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from .._errors import InvalidInput
from .._input import values
from .._model import marks
from .._model.documents import Json, clone, compact, put
from .._model.kinds import CONFIG_MAP, SECRET, Ref
from .._model.references import redirected
from .._model.scope import PRIMARY
from .._model.selectors import Labels, placement_selectors
from .._model.templates import annotations_of, labels_of

# Only while it is serving may the traffic be turned to a primary without a wait.
ADOPTING, SERVING, LEAVING = "adopting", "serving", "leaving"

_KINDS = {kind.name: kind for kind in (CONFIG_MAP, SECRET)}

_HIGHEST_PORT = 65535


@dataclass(frozen=True)
class Mesh:
    name: str
    backends: list[str] = field(default_factory=list)
    prefix: str = "/"


@dataclass
class Settings:
    """Kept in an annotation on the primary, so that no later run has to repeat them."""

    stage: str = ADOPTING
    labels: Labels = field(default_factory=dict)  # the original's values of the labels that the primary changes
    services: list[str] = field(default_factory=list)  # the main ones, which are turned to the primary
    borrowed: list[str] = field(default_factory=list)  # the user's own canary Services, which are not
    port: int | None = None
    port_discovery: bool = False
    track_config: bool = True
    mesh: Mesh | None = None
    scaler: Json | None = None  # where the primary's differs from the original's


def primary_labels(labels: Labels) -> Labels:
    return {key: marks.suffixed(value, PRIMARY) for key, value in labels.items()}


def turned(selector: Labels, old: Labels, new: Labels) -> Labels:
    """`selector` with the new value wherever it has the old one."""
    return {key: new[key] if old.get(key) == value else value for key, value in selector.items()}


def for_primary(version: Json, workload: Ref, labels: Labels, copies: Mapping[Ref, str]) -> Json:
    """The user's template as the primary runs it. `version_of` reverses this."""
    template = _relabelled(redirected(version, workload.namespace, copies), labels, primary_labels(labels))
    put(template, "metadata", "labels", marks.SIDE, value=marks.suffixed(workload.name, PRIMARY))
    if copies:
        names = {f"{ref.kind.name}/{ref.name}": name for ref, name in copies.items()}
        put(template, "metadata", "annotations", marks.COPIES, value=compact(names))
    return template


def version_of(template: Json, namespace: str, labels: Labels) -> Json:
    originals = {Ref(ref.kind, namespace, name): ref.name for ref, name in copies_in(template, namespace).items()}
    version = _relabelled(redirected(template, namespace, originals), primary_labels(labels), labels)
    metadata = version["metadata"]
    metadata["labels"].pop(marks.SIDE, None)
    metadata.setdefault("annotations", {}).pop(marks.COPIES, None)
    if not metadata["annotations"]:
        del metadata["annotations"]
    return version


def copies_in(template: Json, namespace: str) -> dict[Ref, str]:
    """The name of the primary's copy of each ConfigMap and Secret."""
    copies = {}
    for original, copy in json.loads(annotations_of(template).get(marks.COPIES, "{}")).items():
        kind, name = original.split("/")
        copies[Ref(_KINDS[kind], namespace, name)] = copy
    return copies


def _relabelled(source: Json, old: Labels, new: Labels) -> Json:
    """Affinity and spread terms follow the labels, or the pods would no longer keep apart."""
    template = clone(source)
    put(template, "metadata", "labels", value=turned(labels_of(template), old, new))
    for selector in placement_selectors(template["spec"]):
        if "matchLabels" in selector:
            selector["matchLabels"] = turned(selector["matchLabels"], old, new)
        for term in selector.get("matchExpressions") or []:
            if (key := term["key"]) in old and "values" in term:
                term["values"] = [new[key] if value == old[key] else value for value in term["values"]]
    return template


def parse_primary(asked: Json) -> Json:
    """The keys that were given, parsed. The others keep the values that the primary was set up with."""
    parsers: dict[str, Callable[[Any, str], Any]] = {
        "selector_label": values.text,
        "port": _port,
        "port_discovery": values.boolean,
        "track_config": values.boolean,
        "mesh": _mesh,
        "scaler": _scaler,
    }
    given = values.mapping(asked, "primary", parsers)
    return {key: parsers[key](value, f"primary: {key}") for key, value in given.items()}


def _port(value: Any, what: str) -> int:
    if not 0 < (port := values.count(value, what)) <= _HIGHEST_PORT:
        raise InvalidInput(f"{what}: {port} is not a port. Give a number from 1 to {_HIGHEST_PORT}.")
    return port


def _scaler(value: Any, what: str) -> Json:
    parsers: dict[str, Callable[[Any, str], Any]] = {
        "min": values.count,
        "max": values.count,
        "queries": values.mapping,
    }
    return {key: parsers[key](item, f"{what}: {key}") for key, item in values.mapping(value, what, parsers).items()}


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
