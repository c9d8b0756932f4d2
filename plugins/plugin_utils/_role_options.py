"""Within the role, a task's options come from the variables of the same names.

`module_defaults` could say the same, but Ansible would compile a template for each option in every task, which took a
third of a task's time.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..module_utils._model.documents import Json

# The rest go only to the task that opens a run. It hands the later tasks what they need of them.
FOR_EVERY_TASK = ("kubeconfig", "context", "namespace", "workload", "reason", "wait_timeout", "settle")


def in_role(variables: Mapping[str, Any]) -> bool:
    return "__rollout_command" in variables


def from_variables(names: Iterable[str], variables: Mapping[str, Any], template: Callable[[Json], Json]) -> Json:
    options = {name: variables.get(f"rollout_{name}") for name in names}
    if doomed := variables.get("__rollout_doomed"):  # a release that the watchdog ends
        options.update({key: doomed[key] for key in ("workload", "id") if key in options})
    if "id" not in options:
        options["id"] = variables.get("__rollout_plan", {}).get("id")
    options["name"] = options.pop("workload")
    return dict(_without(variables.get("omit"), template(options)))


def _without(omitted: Any, value: Any) -> Any:
    """Before ansible-core 2.19, `omit` is a string that a task's arguments lose only later."""
    if isinstance(omitted, str) and isinstance(value, dict):
        return {key: _without(omitted, item) for key, item in value.items() if item != omitted}
    if isinstance(omitted, str) and isinstance(value, list):
        return [_without(omitted, item) for item in value]
    return value
