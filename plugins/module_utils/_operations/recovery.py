"""Rebuilding a record from the marks in the cluster, for when it was deleted or a dead run left something behind."""

from __future__ import annotations

from .._input.plan import Plan
from .._model import marks
from .._model.documents import Json, dig
from .._model.kinds import AUTOSCALER, DEPLOYMENT, SCALED_OBJECT, SERVICE, Kind, Ref
from .._model.scope import PIN, REPLACE, Route, Wishes
from .._model.steps import CANARY, Amount, Batch, Traffic
from .._model.templates import labels_of
from .._routers.base import TOPIC
from .._routers.selector import Selector
from .._state import undo
from .._state.record import Touched
from .._state.sides import side_name
from .._workloads.autoscalers import find_autoscaler
from .._workloads.base import TEMPLATE
from .._workloads.primary_copy import strategy_in_force
from .._workloads.registry import workload_for
from .._workloads.stable_size import SIZE
from . import configuration, opening, pins
from .context import Rollout
from .survey import LEAST_SETTLE, selects_pods, survey


def recover(rollout: Rollout) -> bool:
    """If anything of ours is lying about with no release open, open one that covers it, ready to be aborted."""
    item = rollout.cluster.get(rollout.ref)
    if rollout.record.open or item is None:
        return False
    created, pinned = _created(rollout, DEPLOYMENT, SERVICE), pins.left_behind(rollout, item)
    if not created and not pinned and not _changed_since_last_record(rollout, item):
        return False
    strategy = strategy_in_force(rollout.release, None)
    workload = workload_for(rollout.release, strategy)
    record = opening.draft(rollout, workload, item, None, Plan())
    rollout.release.propose(record)
    wishes = Wishes(isolation=PIN, services=dict.fromkeys(ref.name for ref in pinned)) if pinned else Wishes(strategy)
    found = survey(rollout, workload, item, wishes, [])
    record.pinned = bool(pinned)
    record.created = created + _created(rollout, AUTOSCALER, SCALED_OBJECT, *(r.ref.kind for r in record.scope.routes))
    record.batch = Batch(Amount(0))
    configuration.recover(rollout)

    if switched := _switched(rollout, found.other_services):
        record.scope.settle = max(record.scope.settle, LEAST_SETTLE)
    record.scope.routes += [Route(ref, Selector.name, [ref.name]) for ref in switched]
    edited = (rollout.ref, workload.ref, record.scope.autoscaler, find_autoscaler(rollout.cluster, rollout.ref))
    for ref in filter(None, dict.fromkeys((*edited, *pinned, *(route.ref for route in record.scope.routes)))):
        release_id, topics = undo.from_annotation(rollout.cluster.get(ref) or {})
        if release_id:
            record.id = release_id
            record.touched.append(Touched(ref, topics))
    if entry := record.entry_for(workload.ref):
        record.scope.strategy = REPLACE if SIZE in entry.topics else record.scope.strategy
        if TEMPLATE in entry.topics:
            record.canary, record.rolled = record.stable, True
            before = rollout.journal.without(workload.ref, rollout.cluster.get(workload.ref) or item, TEMPLATE)
            record.stable = workload.version_in(before)
    if record.scope.routes:
        record.traffic = Traffic(100 if switched else rollout.routing.weight())
    rollout.release.note("recovered", f"found the remains of a release of {rollout.ref} that has no open record")
    return True


def _changed_since_last_record(rollout: Rollout, item: Json) -> bool:
    """`kubectl rollout undo` or a restored backup can bring back the annotation of a release that has ended."""
    return bool(undo.from_annotation(item)[0]) and not rollout.record.id


def _created(rollout: Rollout, *kinds: Kind) -> list[Ref]:
    namespace, ours = rollout.ref.namespace, marks.made_for(rollout.ref)
    return [
        Ref(kind, namespace, item["metadata"]["name"])
        for kind in dict.fromkeys(kinds)
        if kind in (DEPLOYMENT, SERVICE) or rollout.cluster.serves(kind)
        for item in rollout.cluster.select_metadata(kind, namespace, ours)
        if marks.LASTING not in labels_of(item) and "deletionTimestamp" not in item["metadata"]
    ]


def _switched(rollout: Rollout, services: list[Json]) -> list[Ref]:
    """The Services whose selector we turned to the copy's pods."""
    copy = rollout.cluster.get(Ref(DEPLOYMENT, rollout.ref.namespace, side_name(rollout.record, CANARY)))
    labels = labels_of(dig(copy, "spec", "template", default={}))
    return [
        Ref(SERVICE, rollout.ref.namespace, service["metadata"]["name"])
        for service in services
        if TOPIC in undo.from_annotation(service)[1] and selects_pods(service, labels)
    ]
