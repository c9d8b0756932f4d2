"""The rollout_info module."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from .._errors import ApiError, Refused
from .._groups import finding
from .._input import values
from .._input.request import EVERY_NAMESPACE
from .._model import marks
from .._model.documents import Json
from .._model.kinds import CONFIG_MAP, Ref
from .._model.selectors import of_labels
from .._release import recover, results, start
from .._release.context import Context
from .._state.invocation import Invocation
from .._state.store import parse_own_record, record_ref
from .drivers import kind_named, namespace_of, open_context, served_kinds
from .members import named_workloads

T = TypeVar("T")


def run(invocation: Invocation, options: Json) -> Json:
    whole = values.boolean(options["history"], "history")
    found, problems = for_each_release(invocation, results.history if whole else lambda one: [results.status(one)])
    invocation.releases.clear()  # a record that was rebuilt to be shown is not stored
    for problem in problems:
        invocation.warn(problem)
    return {"releases": [release for each in found for release in each]}


def for_each_release(invocation: Invocation, act: Callable[[Context], T]) -> tuple[list[T], list[str]]:
    """Act on the named workload, or on each one that has had a release. Then one's trouble does not stop the others."""
    target = invocation.request.target
    asked = invocation.request.group
    if (
        target.name or (asked and (asked.members or asked.manifests or asked.helm))
    ) and target.namespace != EVERY_NAMESPACE:
        named = _named(invocation)
        for context in named:
            if not (context.record.id or recover.take_up_lost(context)):
                start.read_workload(context)  # a misspelt name should not look like a quiet workload
        return list(map(act, named)), []
    outcomes, problems = [], list[str]()
    for ref in _released(invocation, problems):
        try:
            context = open_context(invocation, ref)
            if context.record.id or recover.take_up_lost(context) or context.record.history:
                outcomes.append(act(context))
        except (ApiError, Refused) as error:
            problems.append(str(error))
    return outcomes, problems


def _named(invocation: Invocation) -> list[Context]:
    """With the rest of any group whose release is open."""
    asked = invocation.request.group
    refs = named_workloads(invocation, asked) if asked else [None]
    found = {context.ref: context for context in (open_context(invocation, ref) for ref in refs)}
    for membership in {
        each.record.group.id: each.record.group for each in found.values() if each.record.group
    }.values():
        group = finding.whole(invocation, membership, list(found.values()))
        if group.open or invocation.request.target.id:
            found.update({member.ref: member for member in group.members})
    return list(found.values())


def _released(invocation: Invocation, problems: list[str]) -> list[Ref]:
    cluster, target, wanted = invocation.cluster, invocation.request.target, invocation.request.target.id
    namespace = "" if target.namespace == EVERY_NAMESPACE else namespace_of(invocation)
    stored, found = cluster.select(CONFIG_MAP, namespace, of_labels({marks.RECORD: "true"})), []
    for item in stored:
        try:
            record = parse_own_record(item)
            if wanted in (None, record.id, record.group and record.group.id):
                found.append(record.workload)
        except Refused as error:
            problems.append(str(error))
    recorded = [Ref(CONFIG_MAP, item["metadata"]["namespace"], item["metadata"]["name"]) for item in stored]
    marked = [] if wanted else recover.marked_workloads(cluster, namespace, served_kinds(cluster))
    found += [ref for ref in marked if record_ref(ref) not in recorded]
    if target.name:
        named = kind_named(cluster, target.kind).resource
        return [ref for ref in found if (ref.kind.resource, ref.name) == (named, target.name)]
    return found
