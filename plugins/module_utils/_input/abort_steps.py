"""The batches of a rollback."""

from __future__ import annotations

from typing import Any

from .._errors import InvalidInput
from .._model.documents import Json
from .._model.steps import Amount
from . import values
from .steps import MAX_STEPS

_WHAT = "abort_steps"


def parse_abort_steps(options: Json) -> list[Amount]:
    entries = values.optional(values.listed, options, _WHAT) or []
    if len(entries) > MAX_STEPS:
        raise InvalidInput(f"{_WHAT}: give at most {MAX_STEPS} steps, not {len(entries)}.")
    return [_batch(entry) for entry in entries]


def _batch(entry: Any) -> Amount:
    """As in `steps`, a bare number is a percentage and `pods` takes a count too."""
    if isinstance(entry, dict):
        return values.amount(values.mapping(entry, _WHAT, ("pods",)).get("pods"), f"{_WHAT}: pods")
    return Amount(values.percentage(entry, _WHAT), percent=True)
