"""Hooks are files on the controller, so each run names them again. The record knows which a release relies on."""

from __future__ import annotations

from .._errors import Refused
from .._state.record import PROMOTING, STEPPING
from .context import Rollout

_NEEDED_IN = {STEPPING: ("pre_traffic", "post_step", "apply"), PROMOTING: ("apply",)}


def remember(rollout: Rollout) -> None:
    rollout.record.hooks = [name for name in _NEEDED_IN[STEPPING] if name in given(rollout)]


def require(rollout: Rollout, stage: str) -> None:
    """Without them a run would skip a smoke test, or write a workload that only its owner may write."""
    needed = [name for name in rollout.record.hooks if name in _NEEDED_IN.get(stage, ())]
    if missing := [name for name in needed if name not in given(rollout)]:
        raise Refused(
            f"Release {rollout.record.id} began with rollout_hooks for {' and '.join(missing)}. "
            "Give them on every run. Nothing was changed."
        )


def given(rollout: Rollout) -> list[str]:
    return list(rollout.options.get("hooks") or [])
