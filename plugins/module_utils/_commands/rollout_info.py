"""The rollout_info module."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from .._errors import ApiError, Refused
from .._model import marks
from .._model.documents import Json
from .._model.kinds import CONFIG_MAP
from .._model.selectors import of_labels
from .._release import results, start
from .._release.context import Context
from .._state.invocation import Invocation
from .._state.store import parse_record
from .drivers import namespace_of, open_context

T = TypeVar("T")


def run(invocation: Invocation, _options: Json) -> Json:
    releases, problems = for_each_release(invocation, results.describe)
    for problem in problems:
        invocation.warn(problem)
    return {"releases": releases}


def for_each_release(invocation: Invocation, act: Callable[[Context], T]) -> tuple[list[T], list[str]]:
    """Act on the named workload, or on each one that has a record. Then one's trouble does not stop the others."""
    if invocation.request.target.name:
        context = open_context(invocation)
        if not context.record.id:
            start.read_workload(context)  # a misspelt name should not look like a quiet workload
        return [act(context)], []
    namespace, wanted = namespace_of(invocation), invocation.request.target.id
    outcomes, problems = [], []
    for stored in invocation.cluster.select(CONFIG_MAP, namespace, of_labels({marks.RECORD: "true"})):
        try:
            if wanted in (None, (record := parse_record(stored)).id):
                outcomes.append(act(open_context(invocation, record.workload)))
        except (ApiError, Refused) as error:
            problems.append(str(error))
    return outcomes, problems
