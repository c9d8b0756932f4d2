"""The Services that select one side's pods."""

from __future__ import annotations

from .._errors import Drift
from .._model import certificates
from .._model.documents import Json, contains, dig
from .._model.kinds import SERVICE, Ref
from .._model.revisions import without_pin
from .._model.scope import ServicePair
from .._model.selectors import Labels
from .._model.service_ports import with_new_ports
from .._model.steps import BASELINE, CANARY
from .._state.record import ENDPOINTS
from .._state.release import Release
from .._workloads.base import Workload
from .._workloads.cloning import clone_service
from .._workloads.pins import SELECTOR_GROUP
from . import rules
from .traffic import TrafficManager


class CanaryServices:
    def __init__(self, release: Release, workload: Workload, traffic: TrafficManager) -> None:
        self._release, self._record, self._journal = release, release.record, release.journal
        self._workload, self._traffic = workload, traffic

    def need_ready_pods(self) -> bool:
        """Only new Services for new Deployments can come ahead of their pods: others have clients, or a revision."""
        able = self._workload.capabilities
        lent = any(pair.borrowed for pair in self._record.scope.services)
        return lent or able.keeps_its_services or not able.runs_sides_apart

    def due(self) -> bool:
        """False only where `ensure` would surely write nothing."""
        for pair in self._record.scope.services:
            original = self._read(pair.name)
            experiment = BASELINE in self._sides() or self._ref(pair.of_side(BASELINE)) in self._record.created
            if original is None or pair.borrowed or experiment:
                return True
            if not self._journal.holds(self._ref(pair.canary), self._clone(original, pair, CANARY)):
                return True
        return False

    def drift(self) -> str | None:
        """A Service that carries traffic must still be there, and still select its side."""
        record = self._record
        for pair in record.scope.services if record.traffic.diverted else ():
            if self._read(pair.name) is None:
                return f"Service {pair.name} has been deleted."
            ref, canary = self._ref(pair.canary), self._read(pair.canary)
            managed = self._workload.capabilities.keeps_its_services or ref in record.created or record.entry_for(ref)
            selector = dig(canary, "spec", "selector", default={})
            if managed and without_pin(selector) != without_pin(self._selector(pair, CANARY)):
                change = f"changed the selector of Service {pair.name}, or of" if canary else "deleted"
                return f"Someone {change} Service {pair.canary}."
        return None

    def ensure(self) -> None:
        record, sides = self._record, self._sides()
        for pair in record.scope.services:
            if (original := self._read(pair.name)) is None:
                raise Drift(f"Service {pair.name} has been deleted.")
            for side in sides:
                self._ensure_side(original, pair, side)
            baseline = self._ref(pair.of_side(BASELINE))
            if baseline in record.created and BASELINE not in sides and not record.traffic.destinations:
                self._traffic.finish_moving()
                self._journal.delete(baseline)
        if self._workload.canary().ready >= max(record.pods, 1) and BASELINE not in sides:
            self._release.start_settling(ENDPOINTS)

    def remove(self) -> None:
        record = self._record
        rules.require_routes_restored_before_deleting(record)
        self._traffic.finish_moving()
        for pair in record.scope.services:
            if record.entry_for(canary := self._ref(pair.canary)):
                self._journal.edit(canary, {SELECTOR_GROUP: None})
                self._journal.return_ownership(canary)
        for ref in [ref for ref in record.created if ref.kind == SERVICE]:
            self._journal.delete(ref)

    def _ensure_side(self, original: Json, pair: ServicePair, side: str) -> None:
        ref, selector = self._ref(pair.of_side(side)), self._selector(pair, side)

        def lend(service: Json) -> None:
            service["spec"]["selector"] = selector
            if any(staged.service == pair.name for staged in self._record.ports):
                service["spec"]["ports"] = self._clone(original, pair, side)["spec"]["ports"]

        if not contains(dig(self._read(ref.name), "spec", "selector"), selector):
            self._release.unsettle(ENDPOINTS)
        if pair.borrowed and side == CANARY:
            self._journal.edit(ref, {SELECTOR_GROUP: lend})
        else:
            self._journal.ensure(ref, self._clone(original, pair, side))

    def _clone(self, original: Json, pair: ServicePair, side: str) -> Json:
        node_port = any(router.needs_node_port() for router in self._traffic.routers)
        original = with_new_ports(original, self._record.ports) if side == CANARY else original
        service = clone_service(original, self._selector(pair, side), node_port)
        service["metadata"]["annotations"].update(certificates.request(self._record.scope, pair.name, side))
        return service

    def _selector(self, pair: ServicePair, side: str) -> Labels:
        selector = dig(self._read(pair.name), "spec", "selector", default={})
        return self._workload.selector_for(without_pin(selector), side)

    def _sides(self) -> tuple[str, ...]:
        batch = self._record.batch
        return (CANARY, BASELINE) if batch and batch.baseline else (CANARY,)

    def _ref(self, name: str) -> Ref:
        return Ref(SERVICE, self._release.ref.namespace, name)

    def _read(self, name: str) -> Json | None:
        return self._release.cluster.get(self._ref(name))
