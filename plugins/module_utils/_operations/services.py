"""The Services that select one side's pods."""

from __future__ import annotations

from .._errors import Drift, OutOfOrder
from .._model.documents import contains, dig
from .._model.kinds import SERVICE, Ref
from .._model.revisions import without_pin
from .._model.scope import PRIMARY, ServicePair
from .._model.selectors import Labels
from .._model.steps import BASELINE, CANARY
from .._state.journal import setting
from .._state.record import ENDPOINTS
from .._workloads.cloning import clone_service
from .._workloads.pinning import SELECTOR_TOPIC
from .context import Rollout


def ensure(rollout: Rollout) -> None:
    record, release = rollout.record, rollout.release
    for pair in record.scope.services:
        original = rollout.cluster.get(_ref(rollout, pair.name))
        if original is None:
            raise Drift(f"Service {pair.name} has been deleted.")
        for side in _sides(rollout):
            ref, selector = _ref(rollout, pair.of_side(side)), _selector(rollout, pair, side)
            if not contains(dig(rollout.cluster.get(ref), "spec", "selector"), selector):
                release.unsettle(ENDPOINTS)
            if pair.borrowed and side == CANARY:
                rollout.journal.edit(ref, {SELECTOR_TOPIC: setting("spec", "selector", value=selector)})
            else:
                rollout.journal.ensure(ref, clone_service(original, selector, _needs_node_port(rollout)))
        baseline = _ref(rollout, pair.of_side(BASELINE))
        if baseline in record.created and BASELINE not in _sides(rollout) and not record.traffic.destinations:
            rollout.routing.finish_moving()
            rollout.journal.delete(baseline)
    if rollout.workload.canary().ready >= max(record.pods, 1) and BASELINE not in _sides(rollout):
        release.start_settling(ENDPOINTS)


def need_ready_pods(rollout: Rollout) -> bool:
    """Only new Services for a copy can come ahead of their pods: others have clients, or select by revision."""
    scope = rollout.record.scope
    return rollout.workload.in_place or scope.strategy == PRIMARY or any(pair.borrowed for pair in scope.services)


def due(rollout: Rollout) -> bool:
    """False only where `ensure` would surely write nothing."""
    for pair in rollout.record.scope.services:
        original = rollout.cluster.get(_ref(rollout, pair.name))
        experiment = BASELINE in _sides(rollout) or _ref(rollout, pair.of_side(BASELINE)) in rollout.record.created
        if original is None or pair.borrowed or experiment:
            return True
        wanted = clone_service(original, _selector(rollout, pair, CANARY), _needs_node_port(rollout))
        if not rollout.journal.holds(_ref(rollout, pair.canary), wanted):
            return True
    return False


def remove(rollout: Rollout) -> None:
    record = rollout.record
    if record.traffic.diverted:
        raise OutOfOrder(f"The routes still carry {record.traffic}. Run finalise_routing, which also removes these.")
    rollout.routing.finish_moving()
    for pair in record.scope.services:
        if record.entry_for(canary := _ref(rollout, pair.canary)):
            rollout.journal.edit(canary, {SELECTOR_TOPIC: None})
            rollout.journal.hand_over(canary)
    for ref in [ref for ref in record.created if ref.kind == SERVICE]:
        rollout.journal.delete(ref)


def drift(rollout: Rollout) -> str | None:
    """A Service that carries traffic must still be there, and still select its side."""
    if not rollout.record.traffic.diverted:
        return None
    for pair in rollout.record.scope.services:
        if rollout.cluster.get(_ref(rollout, pair.name)) is None:
            return f"Service {pair.name} has been deleted."
        canary = rollout.cluster.get(ref := _ref(rollout, pair.canary))
        lasting = rollout.record.scope.strategy == PRIMARY
        managed = lasting or ref in rollout.record.created or rollout.record.entry_for(ref)
        selector = dig(canary, "spec", "selector", default={})
        if managed and without_pin(selector) != without_pin(_selector(rollout, pair, CANARY)):
            return f"Someone {'changed' if canary else 'deleted'} Service {pair.canary}."
    return None


def _ref(rollout: Rollout, name: str) -> Ref:
    return Ref(SERVICE, rollout.ref.namespace, name)


def _needs_node_port(rollout: Rollout) -> bool:
    return any(router.needs_node_port() for router in rollout.routing.routers)


def _sides(rollout: Rollout) -> tuple[str, ...]:
    batch = rollout.record.batch
    return (CANARY, BASELINE) if batch and batch.baseline else (CANARY,)


def _selector(rollout: Rollout, pair: ServicePair, side: str) -> Labels:
    original = rollout.cluster.get(_ref(rollout, pair.name))
    return rollout.workload.selector_for(without_pin(dig(original, "spec", "selector", default={})), side)
