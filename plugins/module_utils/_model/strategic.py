"""Strategic-merge patches for pod templates. The API server applies them to built-in kinds only."""

from __future__ import annotations

from typing import Any

from .._errors import InvalidInput
from .documents import Json

_DIRECTIVE = "$patch"
_BY_NAME = ("containers", "initContainers", "env", "volumes", "imagePullSecrets", "resourceClaims", "schedulingGates")
# The lists that are merged entry by entry, and the key that identifies an entry. Any other list is replaced.
_MERGE_KEYS = {
    **dict.fromkeys(_BY_NAME, "name"),
    "hostAliases": "ip",
    "ports": "containerPort",
    "topologySpreadConstraints": "topologyKey",
    "volumeDevices": "devicePath",
    "volumeMounts": "mountPath",
}


def patched(document: Any, patch: Json) -> Json:
    result = dict(document) if isinstance(document, dict) and patch.get(_DIRECTIVE) != "replace" else {}
    for name, value in patch.items():
        if name.startswith("$"):
            if (name, value) != (_DIRECTIVE, "replace"):
                raise InvalidInput(f"patch: `{name}: {value}` is not supported for this kind. Give a whole manifest.")
        elif value is None or _deletes(value):
            result.pop(name, None)
        elif isinstance(value, dict):
            result[name] = patched(result.get(name), value)
        elif isinstance(value, list) and name in _MERGE_KEYS:
            result[name] = _patched_list(result.get(name) or [], value, name)
        else:
            result[name] = value
    return result


def _deletes(value: Any) -> bool:
    return isinstance(value, dict) and value.get(_DIRECTIVE) == "delete"


def _patched_list(entries: list[Json], changes: list[Any], name: str) -> list[Json]:
    key, replace_all = _MERGE_KEYS[name], {_DIRECTIVE: "replace"}
    result = [] if replace_all in changes else list(entries)
    for change in (change for change in changes if change != replace_all):
        if not isinstance(change, dict) or key not in change:
            raise InvalidInput(f"patch: each entry of {name} needs its `{key}`, to say which one it changes.")
        place = next((index for index, entry in enumerate(result) if entry.get(key) == change[key]), None)
        if _deletes(change):
            result = [entry for entry in result if entry.get(key) != change[key]]
        elif place is None:
            result.append(patched({}, change))
        else:
            result[place] = patched(result[place], change)
    return result
