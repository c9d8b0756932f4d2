"""Rebuilding a record from the marks in the cluster, for when it was deleted or a dead run left something behind."""

from __future__ import annotations

from .._input.request import Plan, ScopeOptions
from .._model import marks
from .._model.documents import Json, dig
from .._model.kinds import AUTOSCALER, DEPLOYMENT, SCALED_OBJECT, SERVICE, Kind, Ref
from .._model.scope import PIN, REPLACE, Route
from .._model.steps import CANARY, Amount, Batch, Traffic
from .._model.templates import labels_of
from .._routers.base import TRAFFIC_GROUP
from .._routers.providers.selector import Selector
from .._state import undo
from .._state.events import Recovered
from .._state.record import Touched
from .._state.sides import side_name
from .._workloads.autoscalers import find_autoscaler
from .._workloads.base import TEMPLATE
from .._workloads.deployment.scaling import SIZE
from . import configuration, pins, start
from .context import Context
from .discovery import LEAST_SETTLE, discover, selects_pods

LOST = ("recovered", "Its record was lost.")


def recover(context: Context) -> bool:
    """If anything of ours is lying about with no release open, open one that covers it, ready to be aborted."""
    item = context.cluster.get(context.ref)
    if context.record.open or item is None:
        return False
    created, pinned = _created(context, DEPLOYMENT, SERVICE), pins.left_behind(context, item)
    if not created and not pinned and not _changed_since_last_record(context, item):
        return False
    strategy = context.choose_strategy(None)
    workload, record = context.workload, start.draft(context, item, None, Plan())
    context.start(record)
    asked = (
        ScopeOptions(isolation=PIN, services=dict.fromkeys(ref.name for ref in pinned))
        if pinned
        else ScopeOptions(strategy)
    )
    found = discover(context, item, asked, [])
    record.pinned = bool(pinned)
    record.created = created + _created(context, AUTOSCALER, SCALED_OBJECT, *(r.ref.kind for r in record.scope.routes))
    record.batch = Batch(Amount(0))
    configuration.recover(context)

    if switched := _switched(context, found.other_services):
        record.scope.settle = max(record.scope.settle, LEAST_SETTLE)
    record.scope.routes += [Route(ref, Selector.name, [ref.name]) for ref in switched]
    context.bind_scope()
    edited = (context.ref, workload.ref, record.scope.autoscaler, find_autoscaler(context.cluster, context.ref))
    for ref in filter(None, dict.fromkeys((*edited, *pinned, *(route.ref for route in record.scope.routes)))):
        release_id, groups = undo.from_annotation(context.cluster.get(ref) or {})
        if release_id:
            record.id = release_id
            record.touched.append(Touched(ref, groups))
    if entry := record.entry_for(workload.ref):
        record.scope.strategy = REPLACE if SIZE in entry.topics else record.scope.strategy
        if TEMPLATE in entry.topics:
            record.canary = record.stable
            before = context.journal.without(workload.ref, context.cluster.get(workload.ref) or item, TEMPLATE)
            record.stable = workload.version_in(before)
    if record.scope.routes:
        record.traffic = Traffic(100 if switched else context.traffic.weight())
    context.transition(Recovered(context.ref, rolled=record.canary is not None))
    return True


def _changed_since_last_record(context: Context, item: Json) -> bool:
    """`kubectl rollout undo` or a restored backup can bring back the annotation of a release that has ended."""
    return bool(undo.from_annotation(item)[0]) and not context.record.id


def _created(context: Context, *kinds: Kind) -> list[Ref]:
    namespace, ours = context.ref.namespace, marks.made_for(context.ref)
    return [
        Ref(kind, namespace, item["metadata"]["name"])
        for kind in dict.fromkeys(kinds)
        if kind in (DEPLOYMENT, SERVICE) or context.cluster.serves(kind)
        for item in context.cluster.select_metadata(kind, namespace, ours)
        if marks.PERSISTENT not in labels_of(item) and "deletionTimestamp" not in item["metadata"]
    ]


def _switched(context: Context, services: list[Json]) -> list[Ref]:
    """The Services whose selector we turned to the copy's pods."""
    copy = context.cluster.get(Ref(DEPLOYMENT, context.ref.namespace, side_name(context.record, CANARY)))
    labels = labels_of(dig(copy, "spec", "template", default={}))
    return [
        Ref(SERVICE, context.ref.namespace, service["metadata"]["name"])
        for service in services
        if TRAFFIC_GROUP in undo.from_annotation(service)[1] and selects_pods(service, labels)
    ]
