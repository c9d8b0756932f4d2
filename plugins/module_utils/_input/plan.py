"""The options that make up a release's plan, and those that say how far one run should take it."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._model.documents import Json
from .._model.steps import Amount, Step
from . import values
from .abort_steps import parse_abort_steps
from .steps import parse_steps, step_number


@dataclass(frozen=True)
class Plan:
    """Empty for a release that modules open, where each call brings its own step."""

    steps: list[Step] = field(default_factory=list)
    checks: list[Json] = field(default_factory=list)
    abort_steps: list[Amount] = field(default_factory=list)
    deadline: float | None = None


def parse_plan(options: Json) -> Plan:
    return Plan(
        steps=parse_steps(options),
        checks=values.optional(values.listed, options, "checks") or [],
        abort_steps=parse_abort_steps(options),
        deadline=values.optional(values.duration, options, "deadline"),
    )


def named_step(options: Json, key: str, steps: list[Step]) -> int | None:
    """The number of the step that `until_step` or `approve` names."""
    return None if values.unset(options.get(key)) else step_number(options[key], key, steps)


def on_failure(options: Json) -> str:
    return values.optional(values.one_of(("abort", "keep")), options, "on_failure") or "abort"
