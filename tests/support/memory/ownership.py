"""`managedFields`: who owns which field, and so what a server-side apply prunes or conflicts with."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from tests.support.memory.patches import LIST_KEYS, identity, merge
from tests.support.memory.store import with_metadata

Path = tuple[str, ...]
Owners = dict[tuple[str, str], set[Path]]  # by manager and operation
ATOMIC_MAPS = {"f:selector", "f:nodeSelector", "f:configMapKeyRef", "f:secretKeyRef"}
BRANCH, ENTRY = object(), object()  # the values of a map or keyed list, and of an entry in such a list


class Conflict(Exception):
    """Its message is the API server's."""


def updated(before: dict, after: dict, manager: str, built_in: bool) -> dict:
    """`after`, with the fields that changed given to the manager. The write may name the owners to start from."""
    owners = _owners(after if after["metadata"].get("managedFields") else before)
    old, new = _fields(before, built_in), _fields(after, built_in)
    changed = {path for path, value in new.items() if path not in old or old[path] != value}
    owners = {owner: (paths & new.keys()) - changed for owner, paths in owners.items()}
    owners.setdefault((manager, "Update"), set()).update(changed)
    return _with_owners(after, owners)


def applied(before: dict, wanted: dict, manager: str, built_in: bool, force: bool) -> dict:
    owners, old = _owners(before), _fields(before, built_in)
    new = {path: value for path, value in _fields(wanted, built_in).items() if value is not BRANCH}
    changed = {path for path, value in new.items() if old.get(path) != value}
    formerly = owners.pop((manager, "Apply"), set())
    for (other, _operation), paths in owners.items():
        if paths & changed and not force:
            raise Conflict(f'Apply failed: conflict with "{other}": {".".join(min(paths & changed))}')
        paths -= changed
    dropped = formerly.difference(new, *owners.values())
    dropped -= {path[:depth] for path in new for depth in range(len(path))}
    after = merge(_without(before, dropped | {path for path in new if path[-1] in ATOMIC_MAPS}), wanted, built_in)
    remaining = _fields(after, built_in).keys()
    owners = {owner: paths & remaining for owner, paths in owners.items()}
    return _with_owners(after, {**owners, (manager, "Apply"): set(new)})


def _fields(item: dict, built_in: bool) -> dict[Path, Any]:
    """Each field's value. The lists of a custom kind count as one field."""

    def walk(node: Any, path: Path) -> Iterator[tuple[Path, Any]]:
        name = path[-1].removeprefix("f:")
        if isinstance(node, dict) and node and path[-1] not in ATOMIC_MAPS:
            yield path, ENTRY if name.startswith("k:") else BRANCH
            for key, child in node.items():
                yield from walk(child, (*path, f"f:{key}"))
        elif isinstance(node, list) and built_in and name in LIST_KEYS:
            yield path, BRANCH
            for entry in node:
                yield from walk(entry, (*path, _entry_step(name, entry)))
        else:
            yield path, BRANCH if node == {} else node

    content = {key: value for key, value in item.items() if key not in ("apiVersion", "kind", "metadata", "status")}
    content["metadata"] = {key: value for key, value in item["metadata"].items() if key in ("labels", "annotations")}
    fields = {path: value for key, node in content.items() for path, value in walk(node, (f"f:{key}",))}
    return {path: value for path, value in fields.items() if path not in (("f:metadata",), ("f:spec",))}


def _entry_step(list_name: str, entry: dict) -> str:
    return "k:" + json.dumps(identity(list_name, entry), separators=(",", ":"))


def _without(node: Any, paths: set[Path], here: Path = ()) -> Any:
    if isinstance(node, dict):
        steps = {key: (*here, f"f:{key}") for key in node}
        return {key: _without(node[key], paths, path) for key, path in steps.items() if path not in paths}
    if isinstance(node, list) and (name := here[-1].removeprefix("f:")) in LIST_KEYS:
        entries = [((*here, _entry_step(name, entry)), entry) for entry in node]
        return [_without(entry, paths, path) for path, entry in entries if path not in paths]
    return node


def _owners(item: dict) -> Owners:
    entries = filter(None, item["metadata"].get("managedFields", []))  # [{}] clears them
    return {(entry["manager"], entry["operation"]): set(_paths(entry["fieldsV1"])) for entry in entries}


def _with_owners(item: dict, owners: Owners) -> dict:
    common = {"apiVersion": item["apiVersion"], "fieldsType": "FieldsV1"}
    entries = [
        {"manager": manager, "operation": operation, **common, "fieldsV1": _tree(paths)}
        for (manager, operation), paths in sorted(owners.items(), key=lambda pair: pair[0][::-1])
        if paths
    ]
    return with_metadata(item, managedFields=entries)


def _paths(tree: dict, here: Path = ()) -> Iterator[Path]:
    for step, branch in tree.items():
        if branch:
            yield from _paths(branch, (*here, step))
        else:
            yield here if step == "." else (*here, step)


def _tree(paths: set[Path]) -> dict:
    tree: dict = {}
    for path in sorted(paths, reverse=True):  # children before their parent
        node = tree
        for step in path:
            node = node.setdefault(step, {})
        if node:
            node["."] = {}
    return tree
