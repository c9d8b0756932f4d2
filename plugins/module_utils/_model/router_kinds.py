"""A router as data: where a kind keeps its weighted backends. Records hold these, so the field names are stored."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .documents import Json
from .kinds import Kind

EACH = "[*]"


@dataclass(frozen=True)
class Weights:
    field: str = "weight"
    default: int = 1
    max: int = 1_000_000
    total: int | None = None  # what a rule's weights must add up to
    all_zero: str | None = None  # `equal`, where backends that all have 0 share the traffic


@dataclass(frozen=True)
class Via:
    """A list of named items that stands between the backends and the Services."""

    list: str
    key: str
    service: str


@dataclass(frozen=True)
class Accepted:
    """Conditions that must be true, or a field with its good values."""

    conditions: str | None
    types: list[str]
    field: str | None
    values: list[str]


@dataclass(frozen=True)
class RouterKind:
    name: str
    kind: str
    plural: str
    api: list[str]
    rules: list[str]
    backends: list[str]
    service: list[str]
    namespace: str | None = None
    only: Json = field(default_factory=dict)
    skip: Json = field(default_factory=dict)
    via: Via | None = None
    lone: str | None = None
    weight: Weights = field(default_factory=Weights)
    max_backends: int | None = None
    copy_with_service: list[str] = field(default_factory=list)
    accepted: Accepted | None = None
    settle: float = 3

    @property
    def kinds(self) -> tuple[Kind, ...]:
        return tuple(Kind(version, self.kind, self.plural) for version in self.api)


def plural_of(kind: str) -> str:
    """As most kinds form it."""
    noun = kind.lower()
    if noun.endswith("y") and not noun.endswith(("ay", "ey", "oy")):
        return noun[:-1] + "ies"
    return noun + ("es" if noun.endswith(("s", "x", "ch", "sh")) else "s")


def at_path(document: Any, path: str) -> list[Any]:
    """Every value at a path such as `spec.routes[*].services`. They are the document's own, so they can be edited."""
    found = [document]
    for step in path.split("."):
        key = step.removesuffix(EACH)
        found = [node[key] for node in found if isinstance(node, dict) and node.get(key) is not None]
        if step != key:
            found = [each for node in found if isinstance(node, list) for each in node]
    return found


def value_at(document: Any, path: str, default: Any = None) -> Any:
    return next(iter(at_path(document, path)), default)


def spelt(value: Any) -> str:
    """For comparing with a description, where `true` and `1` may be text."""
    return str(value).lower() if isinstance(value, bool) else str(value)
