"""Moving the traffic on all of a release's routes as one: route, confirm, settle."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

from .._errors import ApiError, Drift, Refused, RolloutError, Timeout
from .._model import capacity
from .._model.documents import dig
from .._model.findings import UNHEALTHY
from .._model.kinds import ENDPOINT_SLICE, SERVICE, Ref
from .._model.selectors import of_labels
from .._model.steps import BASELINE, CANARY, STABLE, Batch, Traffic
from .._routers.base import Router
from .._routers.registry import router_for
from .._state import events, lifecycle
from .._state.record import ENDPOINTS, FINALISING, ROUTES
from .._state.release import Release
from .._workloads.base import Workload
from . import rules


class TrafficManager:
    def __init__(self, release: Release, workload: Workload) -> None:
        self._release, self._workload, self._record = release, workload, release.record
        self.routers = [router_for(release, route) for route in release.record.scope.routes]

    def weight(self) -> int:
        """The share of the traffic that the new version gets now."""
        if self.routers:
            return max(router.weight() for router in self.routers)
        return capacity.share(self._workload.canary().ready, self._workload.stable().ready)

    def drift(self) -> str | None:
        if self._record.unsettled.get(ROUTES, 0) is None:
            return None  # they are being written
        if changed := [str(router.ref) for router in self.routers if not router.carries(self._record.traffic)]:
            return f"Someone changed {' and '.join(changed)}, which no longer carries {self._record.traffic}."
        return None

    def stable_is_down(self) -> bool:
        """Whether routes send traffic to stable although it has no ready pod, and nobody has accepted that."""
        judged = self.routers and self._record.traffic.stable_weight and UNHEALTHY not in self._record.scope.ignore
        return bool(judged and self._workload.stable_is_down())

    def side_to_relieve(self) -> str | None:
        """The side that gets traffic and has no ready pod, if the other can take that traffic."""
        workload = self._workload
        if self._record.traffic.reaches_canary and not workload.canary().ready and workload.stable().ready:
            return CANARY
        return STABLE if self._canary_may_take_all() and self.stable_is_down() else None

    def before_pods(self, batch: Batch) -> None:
        sides = (CANARY, BASELINE) if batch.baseline else (CANARY,)
        self._on_every_route(lambda router: router.before_pods(sides))

    def move(self, traffic: Traffic) -> None:
        """Traffic goes only where ready pods await it."""
        self._workload.repin()
        rules.require_old_pods_before_traffic_returns(self._record, self._workload, traffic)
        self._workload.make_room(traffic)
        if self.routers and not self._carried(traffic):
            self._await_receivers(traffic)
            if traffic.stable_weight > self._record.traffic.stable_weight:
                self._release.waiter.until("stable to take its share", lambda: self._stable_short_of(traffic))
                self.begin_finalising()
            self._release.settle(ENDPOINTS)
            self._write(traffic)
        self.finish_moving()

    def shift_back(self) -> None:
        """Lower the weight as far as ready stable pods allow. A side with no ready pod loses all of its share."""
        self._workload.repin()
        if self.side_to_relieve() == STABLE:
            self._write(Traffic(100))
            return
        self.begin_finalising()
        if not self.routers or not self._record.traffic.diverted:
            return
        # The record is written first, so after a kill it may be ahead of the routes.
        weight = min(self._record.traffic.weight, self._workload.weight_left())
        with contextlib.suppress(ApiError):  # one route that cannot be read must not keep the others as they are
            weight = min(weight, self.weight())
        if not self._workload.canary().ready and self._workload.stable().ready:
            weight = 0  # too few pods are better than none
        elif self._record.rolled and weight < self._record.traffic.weight:
            self._release.settle(ENDPOINTS)
        if weight < self._record.traffic.weight or not self._carried(Traffic(weight)):
            self._write(Traffic(weight))

    def finish_moving(self) -> None:
        if ROUTES not in self._record.unsettled:
            return
        self._release.lease.claim()
        if self._record.unsettled[ROUTES] is None:  # an earlier run may have died before it wrote them all
            self._apply()
        try:
            self._release.waiter.until("the routes to be confirmed", self._unconfirmed)
        except Timeout as error:
            self._release.note(events.RoutingFailed(str(error)))
            raise
        self._record.confirmed_by = {str(router.ref): router.evidence() for router in self.routers}
        self._release.settle(ROUTES)

    def clean_up(self) -> None:
        self._on_every_route(lambda router: router.clean_up())

    def begin_finalising(self) -> None:
        """From here on a promotion can no longer be aborted."""
        if lifecycle.allows(self._record, events.Finalising):
            self._release.transition(events.Finalising(self._release.ref))
            self._release.lease.save()

    def _carried(self, traffic: Traffic) -> bool:
        return self._record.traffic == traffic and all(r.carries(self._share_of(r, traffic)) for r in self.routers)

    def _canary_may_take_all(self) -> bool:
        """A version that has not been given a share yet, or has been judged and lost it, gets no traffic."""
        record, cluster, namespace = self._record, self._release.cluster, self._release.ref.namespace
        if not (record.traffic.weight or record.stage == FINALISING) or not self._workload.canary().ready:
            return False
        return all(cluster.get(Ref(SERVICE, namespace, pair.canary)) for r in self.routers for pair in r.pairs)

    def _share_of(self, router: Router, traffic: Traffic) -> Traffic:
        """On the way back a route's weight goes up only to relieve stable: someone may have reset it or deleted it."""
        if self._record.advancing:
            return traffic
        relieves = traffic.weight == 100 and self._workload.stable_is_down()
        if relieves and (item := self._release.cluster.get(router.ref)) and router.leads_here(item):
            return traffic
        return Traffic(min(traffic.weight, router.weight()))

    def _write(self, traffic: Traffic) -> None:
        self._record.traffic = traffic
        self._release.unsettle(ROUTES)
        self._release.note(events.TrafficChanged(traffic))
        self._apply()

    def _apply(self) -> None:
        self._on_every_route(lambda router: router.apply(self._share_of(router, self._record.traffic)))
        self._release.start_settling(ROUTES)

    def _on_every_route(self, act: Callable[[Router], None]) -> None:
        """One route's trouble must not leave the others as they were."""
        errors: list[RolloutError] = []
        for router in self.routers:
            try:
                act(router)
            except (ApiError, Drift, Refused, Timeout) as error:
                errors.append(error)
        if errors:
            errors[0].args = (" ".join(map(str, errors)),)
            self._release.note(events.RoutingFailed(str(errors[0])))
            raise errors[0]

    def _unconfirmed(self) -> str | None:
        for router in self.routers:
            if (problem := router.unconfirmed()) and not self._restored_to_nothing(router):
                return problem
        return None

    def _restored_to_nothing(self, router: Router) -> bool:
        """No router accepts a route whose Service has been deleted, and that must not hold up the clean-up."""
        cluster, namespace = self._release.cluster, self._release.ref.namespace
        services = (cluster.get(Ref(SERVICE, namespace, pair.name)) for pair in router.pairs)
        return not self._record.traffic.diverted and not all(services)

    def _stable_short_of(self, traffic: Traffic) -> str | None:
        if self._workload.weight_left() <= 100 - traffic.stable_weight:
            return next(filter(None, (router.stable_unready() for router in self.routers)), None)
        return self._workload.stable_shortfall() or "its pods are being swapped"

    def _await_receivers(self, traffic: Traffic) -> None:
        cluster, namespace = self._release.cluster, self._release.ref.namespace
        pairs = [pair for router in self.routers for pair in router.pairs]
        receivers = {name for pair in pairs for name in pair.split(traffic) if name != pair.name}
        receivers |= {pair.canary for pair in pairs if traffic.reaches_canary}
        rules.require_services_before_traffic(
            sorted(name for name in receivers if cluster.get(Ref(SERVICE, namespace, name)) is None)
        )

        def without_endpoints() -> str | None:
            for name in sorted(receivers):
                slices = cluster.select(ENDPOINT_SLICE, namespace, of_labels({"kubernetes.io/service-name": name}))
                if not any(dig(e, "conditions", "ready") for item in slices for e in item.get("endpoints") or []):
                    return f"Service {name} has no ready endpoint"
            return None

        rules.require_pods_before_traffic(self._workload, without_endpoints)
        self._release.waiter.until("endpoints", without_endpoints)
        self._release.start_settling(ENDPOINTS)
