"""The rollout_info module."""

from __future__ import annotations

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


def run(call: Call) -> Json:
    return {"releases": [results.describe(rollout) for rollout in rollouts(call)]}


def rollouts(call: Call) -> list[Rollout]:
    """The named workload's, or every one in the namespace that has a record."""
    if not values.unset(call.options.get("name")):
        rollout = Rollout(call)
        if not rollout.record.id:
            opening.read_workload(rollout)  # a misspelt name should not look like a quiet workload
        return [rollout]
    stored = call.cluster.select(
        CONFIG_MAP, namespace_of(call.cluster, call.options), of_labels({marks.RECORD: "true"})
    )
    wanted = values.optional(values.text, call.options, "id")
    return [Rollout(call, record.workload) for record in map(parse_record, stored) if wanted in (None, record.id)]
