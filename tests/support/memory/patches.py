"""Merge patches, strategic merge patches and JSON patches."""

from __future__ import annotations

from typing import Any

from tests.support.memory.store import clone

# The lists of built-in kinds that merge entry by entry, and the fields that may identify an entry.
LIST_KEYS = {
    **dict.fromkeys(("containers", "initContainers", "env", "volumes", "imagePullSecrets"), ("name",)),
    "ports": ("containerPort", "port"),
    "volumeMounts": ("mountPath",),
}


def identity(list_name: str, entry: dict) -> dict:
    return {key: entry[key] for key in LIST_KEYS[list_name] if key in entry}


def merge(document: Any, patch: Any, strategic: bool = False) -> Any:
    if not isinstance(patch, dict):
        return patch
    replaces = not isinstance(document, dict) or patch.get("$patch") == "replace"
    result = {} if replaces else dict(document)
    for name, value in patch.items():
        if value is None or name == "$patch":
            result.pop(name, None)
        elif strategic and name in LIST_KEYS and isinstance(value, list):
            result[name] = _merge_list(name, result.get(name, []), value)
        else:
            result[name] = merge(result.get(name), value, strategic)
    return result


def _merge_list(name: str, entries: list[dict], changes: list[dict]) -> list[dict]:
    result = list(entries)
    for change in changes:
        place = next((n for n, entry in enumerate(result) if identity(name, entry) == identity(name, change)), None)
        if change.get("$patch") == "delete":
            result = [entry for n, entry in enumerate(result) if n != place]
        elif place is None:
            result.append(merge({}, change, strategic=True))
        else:
            result[place] = merge(result[place], change, strategic=True)
    return result


def json_patch(document: dict, operations: list[dict]) -> dict:
    """Knows `add`, `remove` and `replace`."""
    result = clone(document)
    for operation in operations:
        *way, last = (part.replace("~1", "/").replace("~0", "~") for part in operation["path"].split("/")[1:])
        parent = result
        for part in way:
            parent = parent[int(part) if isinstance(parent, list) else part]
        if isinstance(parent, list):
            last = len(parent) if last == "-" else int(last)
        match operation["op"]:
            case "add" if isinstance(parent, list):
                parent.insert(last, operation["value"])
            case "add" | "replace":
                parent[last] = operation["value"]
            case "remove":
                del parent[last]
            case other:
                raise NotImplementedError(f"the JSON patch operation {other}")
    return result
