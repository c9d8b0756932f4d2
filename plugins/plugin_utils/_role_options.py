"""What a task within the role takes from the run around it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..module_utils._input import values
from ..module_utils._model.documents import Json

# Every task takes these from the variables. In a result, the first might be printed.
CONNECTION = ("kubeconfig", "context", "namespace", "wait_timeout")


def in_role(variables: Mapping[str, Any]) -> bool:
    return "__rollout_command" in variables


def from_variables(names: Iterable[str], variables: Mapping[str, Any], template: Callable[[Json], Json]) -> Json:
    options = {name: variables.get(f"rollout_{name}") for name in names}
    return dict(_without(variables.get("omit"), template(options)))


def target_of(arguments: Json, variables: Mapping[str, Any]) -> Json:
    """The role's own tasks pass theirs. A hook's task acts on the release around it, unless it names another."""
    if "target" in arguments:
        return {**arguments["target"], **_shares(arguments, variables)}
    around = dict(variables.get("__rollout_plan", {}).get("target", {}))
    elsewhere = arguments.get("namespace") not in (None, "", around.get("namespace"))
    return {} if elsewhere or not values.unset(arguments.get("name")) else around


def _shares(arguments: Json, variables: Mapping[str, Any]) -> Json:
    """A step's tasks pass on its keys under their own names. Some may differ for single members of a group."""
    step = variables.get("rollout_step")
    shares = step.get("shares", {}) if isinstance(step, Mapping) else {}
    own = {name: share and {key: share[key] for key in share if key in arguments} for name, share in shares.items()}
    return {"shares": own} if own else {}


def _without(omitted: Any, value: Any) -> Any:
    """Before ansible-core 2.19, `omit` is a string that a task's arguments lose only later."""
    if isinstance(omitted, str) and isinstance(value, dict):
        return {key: _without(omitted, item) for key, item in value.items() if item != omitted}
    if isinstance(omitted, str) and isinstance(value, list):
        return [_without(omitted, item) for item in value]
    return value
