"""The rollout_info module."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from .._errors import ApiError, Refused
from .._input import values
from .._model import marks
from .._model.documents import Json
from .._model.kinds import CONFIG_MAP
from .._model.selectors import of_labels
from .._state.call import Call
from .._state.store import parse_record
from .._workloads.registry import namespace_of
from . import opening, results
from .context import Rollout

T = TypeVar("T")


def run(call: Call) -> Json:
    releases, problems = for_each_release(call, results.describe)
    for problem in problems:
        call.warn(problem)
    return {"releases": releases}


def for_each_release(call: Call, act: Callable[[Rollout], T]) -> tuple[list[T], list[str]]:
    """Act on the named workload, or on each one that has a record. Then one's trouble does not stop the others."""
    if not values.unset(call.options.get("name")):
        rollout = Rollout(call)
        if not rollout.record.id:
            opening.read_workload(rollout)  # a misspelt name should not look like a quiet workload
        return [act(rollout)], []
    namespace, wanted = namespace_of(call.cluster, call.options), values.optional(values.text, call.options, "id")
    outcomes, problems = [], []
    for stored in call.cluster.select(CONFIG_MAP, namespace, of_labels({marks.RECORD: "true"})):
        try:
            if wanted in (None, (record := parse_record(stored)).id):
                outcomes.append(act(Rollout(call, record.workload)))
        except (ApiError, Refused) as error:
            problems.append(str(error))
    return outcomes, problems
