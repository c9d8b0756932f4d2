"""The `rollout_*` variables that only the controller can check."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Mapping
from typing import Any

from ..module_utils._errors import InvalidInput
from ..module_utils._input import values
from ..module_utils._model.documents import Json
from ..module_utils._model.findings import Finding
from ._run import Run

NAMES = """
    namespace workload kubeconfig context hosts serial waves
    image patch src definition strategy isolation services routes
    steps pause checks providers hooks settle wait_timeout on_failure until_step approve id supersede abort_steps
    tolerance start_grace metadata canary_patch primary deadline ignore reason report
    load soak workloads helm
    to policy windows freezes notify on_wait on_cancel watch_for logs
    router_kinds
    confirm
    resource resource_defaults output
""".split()  # noqa: SIM905
INPUTS = frozenset(f"rollout_{name}" for name in NAMES)
PLAY_VARIABLES = ("rollout_hosts", "rollout_serial", "rollout_waves")
_OUTPUTS = ("rollout_result", "rollout_results", "rollout_step", "rollout_event")  # the last two are for hooks
_HOOKS = ("pre_release", "pre_traffic", "post_step", "apply", "post_promote", "on_abort", "notify")


def check_names(variables: Mapping[str, Any]) -> None:
    """Ansible would ignore a misspelt variable, and the release would run with the default."""
    problems = [
        f"{name} is not a variable of this collection. {values.did_you_mean(name, INPUTS)}"
        for name in variables
        if _meant_for_us(name)
        and name not in (*INPUTS, *_OUTPUTS)
        and not (isinstance(variables[name], Mapping) and "changed" in variables[name])  # a registered result
    ]
    if (seen := Run().play_variables()) is not None:
        problems += [
            f"{name} is set in the inventory or a play, too late to choose hosts and waves. Give it with -e."
            for name in PLAY_VARIABLES
            if name not in seen and not values.unset(variables.get(name))
        ]
    if problems:
        raise InvalidInput(" ".join(problems))


def stray_words(variables: Mapping[str, Any]) -> Finding | None:
    """`-e steps=10 25 50` sets 10, and Ansible puts the rest aside. It is not quoted here, as it may be a secret."""
    if not (words := variables.get("_raw_params")):
        return None
    return Finding(
        "`-e key=value` ends a value at the first space, and words after one were dropped. Leave the spaces out, "
        "as in -e rollout_steps=10,25,50, or quote twice, as in -e \"rollout_reason='two words'\".",
        refuses=values.continues_a_number(str(words)),
    )


def _meant_for_us(name: str) -> bool:
    """It has our prefix, or a slip in the prefix before one of our names."""
    prefix, _separator, rest = values.as_key(name).partition("_")
    if prefix == "rollout":
        return bool(rest)
    return f"rollout_{rest}" in INPUTS and bool(difflib.get_close_matches(prefix, ["rollout"], cutoff=0.85))


def hook_files(value: Any, find: Callable[[Any, str], str]) -> Json:
    hooks = {} if values.unset(value) else values.mapping(value, "hooks", _HOOKS)
    return {name: find(path, f"hooks: {name}") for name, path in hooks.items()}
