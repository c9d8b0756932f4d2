"""Giving `managedFields` back, so that the owner's next apply neither conflicts nor stops pruning."""

from __future__ import annotations

from collections.abc import Iterator

from .._model.documents import Json, dig
from .._model.marks import FIELD_MANAGER
from .._model.metadata import helm_release

_Path = tuple[str, ...]
_Manager = tuple[str, ...]
_RESTART_MARK = "f:kubectl.kubernetes.io/restartedAt"
_PARTITION = ("f:spec", "f:updateStrategy")  # only ever put back, so a default that nobody owned stays so


def remember(saved: list[Json], live: list[Json]) -> list[Json]:
    """Who owns what apart from us. Called before each write, since others may take fields in between."""
    others = [entry for entry in live if not _ours(entry) and entry.get("subresource") != "status"]
    claimed = {path for entry in others for path in _fields(entry)}
    return _combine(others, [(entry, _fields(entry) - claimed) for entry in saved])


def returned(saved: list[Json], live: list[Json]) -> list[Json]:
    """`live` without our entry, each of our fields back with its earlier owners."""
    ours = {path for entry in live if _ours(entry) for path in _fields(entry)}
    gains = [(entry, _fields(entry) & ours) for entry in saved]
    new = ours.difference(*(paths for _entry, paths in gains))
    owners = sorted(((entry, _fields(entry)) for entry in saved), key=lambda pair: pair[0]["operation"] != "Apply")
    if restart := {path for path in ours if path[-1] == _RESTART_MARK}:
        # With the owner, the mark would be pruned by their next apply, and every pod restarted.
        ours_entry = next(entry for entry in live if _ours(entry))
        gains.append(({**ours_entry, "manager": "kubectl-rollout"}, restart & new))
        new -= {path[:depth] for path in restart for depth in (-1, None)}
    for path in new:
        if path[0] != "f:metadata" and path[:2] != _PARTITION and (heir := _heir(path, owners)):
            gains.append((heir, {path}))
    # An empty list would mean "leave them as they are".
    return _combine([entry for entry in live if not _ours(entry)], gains) or [{}]


def of_a_gift(item: Json) -> list[Json]:
    """The owners of an object that we created and give to the user. Their first apply must meet none of ours."""
    if not helm_release(item):
        return [{}]  # one empty entry clears them
    # With no owner, the server would invent one at Helm's first upgrade, and the second would conflict with that.
    entries = dig(item, "metadata", "managedFields", default=[])
    return [{**entry, "manager": "helm", "operation": "Apply"} if _ours(entry) else entry for entry in entries] or [{}]


def _heir(path: _Path, owners: list[tuple[Json, set[_Path]]]) -> Json | None:
    """A field that the new version added goes to the owner of its nearest relative, as if they had applied it."""
    for depth in range(len(path) - 1, 0, -1):
        for entry, paths in owners:
            if not entry.get("subresource") and any(other[:depth] == path[:depth] for other in paths):
                return entry
    return None


def _combine(entries: list[Json], gains: list[tuple[Json, set[_Path]]]) -> list[Json]:
    result = {_manager(entry): entry for entry in entries}
    for entry, paths in gains:
        if paths:
            present = result.get(_manager(entry), {**entry, "fieldsV1": {}})
            result[_manager(entry)] = {**present, "fieldsV1": _tree(_fields(present) | paths)}
    return list(result.values())


def _ours(entry: Json) -> bool:
    return entry.get("manager") == FIELD_MANAGER


def _manager(entry: Json) -> _Manager:
    version = entry.get("apiVersion", "") if entry.get("operation") == "Update" else ""
    return (entry.get("manager", ""), entry.get("operation", ""), entry.get("subresource", ""), version)


def _fields(entry: Json) -> set[_Path]:
    def walk(tree: Json, path: _Path) -> Iterator[_Path]:
        for key, branch in tree.items():
            if key == ".":
                yield path
            elif branch:
                yield from walk(branch, (*path, key))
            else:
                yield (*path, key)

    return set(walk(entry.get("fieldsV1") or {}, ()))


def _tree(paths: set[_Path]) -> Json:
    tree: Json = {}
    for path in sorted(paths, key=len, reverse=True):
        node = tree
        for key in path:
            node = node.setdefault(key, {})
        if node:
            node["."] = {}  # owned itself, besides its children
    return tree
