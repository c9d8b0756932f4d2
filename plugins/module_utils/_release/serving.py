"""Which side can serve the requests that a release's routes send it. It only reads."""

from __future__ import annotations

from collections.abc import Set

from .._errors import ApiError
from .._model.documents import Json, dig
from .._model.findings import UNHEALTHY
from .._model.kinds import SERVICE, Ref
from .._model.ports import declared
from .._model.scope import PIN, ServicePair
from .._model.selectors import of_labels, selects
from .._model.service_ports import with_new_ports
from .._model.steps import BASELINE, CANARY, STABLE
from .._model.templates import labels_of
from .._routers.base import Router
from .._state.record import FINALISING
from .._state.release import Release
from .._workloads.base import Workload
from . import endpoints


class Serving:
    def __init__(self, release: Release, workload: Workload, routers: list[Router]) -> None:
        self._release, self._workload, self._record = release, workload, release.record
        self._cluster, self._routers = release.cluster, routers

    def stable_outage(self, thorough: bool = True, behind: Router | None = None) -> str | None:
        """Why stable would fail the requests that any route, or this one, sends it, unless the user accepts that."""
        record, workload = self._record, self._workload
        if not self._routers or UNHEALTHY in record.scope.ignore or record.abandoned:
            return None
        if self._cluster.get(workload.ref) is None:
            return f"{workload.ref} has been deleted"
        if workload.stable_is_down():
            with self._cluster.explaining_if(True):
                return workload.stable_shortfall() or f"{workload.ref} has no ready pod"
        if not thorough:
            return None
        pairs = [pair for pair in self.pairs() if behind is None or pair in behind.pairs]
        if missing := [pair.name for pair in pairs if not self.service(pair.name)]:
            return f"Service {missing[0]} has been deleted"
        if record.scope.isolation == PIN:
            return None  # a pin follows the ready pods by itself, and its endpoints lag behind each move
        lacking = (self.unserved(pair, pair.name, self._added_ports(pair)) for pair in pairs if self._needs_addresses())
        return next(filter(None, lacking), None) or self._turned_away(pairs)

    def stable_unserved(self) -> str | None:
        """What the user's routed Services lack."""
        pairs = self.pairs() if self._needs_addresses() else []
        return next(filter(None, (self.unserved(pair, pair.name) for pair in pairs)), None)

    def side_to_relieve(self, thorough: bool = True) -> str | None:
        """The side that gets traffic and cannot serve it, if the other can."""
        traffic = self._record.traffic
        if traffic.reaches_canary and self.stable_must_take_all(thorough):
            return CANARY
        return STABLE if traffic.stable_weight and self.canary_must_take_all(thorough) else None

    def stable_must_take_all(self, thorough: bool = True) -> bool:
        """Too few old pods are better than new ones that have failed, or that their Service no longer leads to."""
        workload = self._workload
        if not workload.stable().ready:
            return False
        if not workload.canary().ready:
            return True
        return thorough and self._needs_addresses() and self._canary_is_unserved()

    def canary_must_take_all(self, thorough: bool = True) -> bool:
        """A version that has not been given a share yet, or has been judged and lost it, gets no traffic."""
        record = self._record
        cleared = record.traffic.weight or record.stage == FINALISING
        if not (cleared and self._workload.canary().ready and self.stable_outage(thorough)):
            return False
        return not self._canary_is_unserved()

    def unserved(self, pair: ServicePair, name: str, excused: Set[str] = frozenset()) -> str | None:
        """Judged on the ports to which the routes lead the user's Service. A third party names its ports itself."""
        routes = filter(None, map(self.route, self._routers))
        service = self.service(pair.name if name in map(pair.of_side, (CANARY, BASELINE)) else name)
        service = with_new_ports(service, self._record.ports) if service and name == pair.canary else service
        ports = endpoints.routed_ports(routes, service) if service else set()
        return endpoints.unserved(self._cluster, self._release.ref.namespace, name, ports - excused or ports)

    def pairs(self) -> list[ServicePair]:
        """The Services that the routes lead to now."""
        leading = [r for r in self._routers if (item := self.route(r)) and r.leads_here(item)]
        return [pair for pair in self._record.scope.services if any(pair in router.pairs for router in leading)]

    def route(self, router: Router) -> Json | None:
        """One that cannot be read says so when it is written, and must not keep the others as they are."""
        try:
            return self._cluster.get(router.ref)
        except ApiError as error:
            if not error.status:
                raise
            return None

    def service(self, name: str) -> Json | None:
        return self._cluster.get(Ref(SERVICE, self._release.ref.namespace, name))

    def _canary_is_unserved(self) -> bool:
        return any(self.unserved(pair, pair.canary) for pair in self.pairs())

    def _needs_addresses(self) -> bool:
        scaled_to_zero = self._cluster.get(self._workload.ref) and not self._workload.replicas()
        return not (self._cluster.check_mode or scaled_to_zero)

    def _added_ports(self, pair: ServicePair) -> set[str]:
        """Stable has never served a port that comes with the new version, so that is no outage of its own."""
        added = declared(self._record.canary or {}, "TCP") - declared(self._record.stable, "TCP")
        ports = dig(self.service(pair.name), "spec", "ports", default=[])
        return {port.get("name", "") for port in ports if port.get("targetPort") in added}

    def _turned_away(self, pairs: list[ServicePair]) -> str | None:
        """A selector that has just been changed, before its endpoints show that. One that we switch is ours."""
        if self._workload.capabilities.switches_services:
            return None
        template = dig(self._cluster.get(self._workload.ref), "spec", "template", default={})
        for pair in pairs:
            ref = Ref(SERVICE, self._release.ref.namespace, pair.name)
            selector = of_labels(dig(self._cluster.get(ref), "spec", "selector", default={}))
            if self._record.entry_for(ref) or selects(selector, labels_of(template)):
                continue
            pods = self._workload.pods(STABLE)  # they may have got a label since they started
            if pods and not any(selects(selector, labels_of(pod)) for pod in pods):
                return f"Service {pair.name} no longer selects the pods of {self._workload.ref.name}"
        return None
