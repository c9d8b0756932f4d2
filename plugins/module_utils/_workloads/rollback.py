"""Taking a workload that changes in place back to the old version, batch by batch."""

from __future__ import annotations

from .._model import capacity
from .._model.batches import EVERYTHING, left_after
from .._model.documents import Json
from .._model.findings import UNHEALTHY
from .._model.marks import NO_NEED_UPDATE, suffixed
from .._model.steps import Amount
from .._model.templates import labels_of, same_version
from .._state.record import ENDPOINTS, Record, age
from . import pods
from .base import TEMPLATE, Steering, Workload
from .census import Census, Move, uids
from .controller import HOLD, Controller


def stride(record: Record, replicas: int) -> int:
    """How far traffic may run ahead of pods: no further than the user's own steps let pods run ahead of traffic."""
    return capacity.stride([step.batch.pods for step in record.steps if not step.batch.nodes], replicas)


class Rollback:
    def __init__(self, workload: Workload, controller: Controller, steering: Steering) -> None:
        self._workload, self._controller, self._steering = workload, controller, steering
        self._release, self._record = workload.release, workload.record

    def run(self) -> None:
        if not self._record.entry_for(self._workload.ref):
            return
        if not self.restore_template():
            self._give_way()
            return
        steps = self._record.abort_steps
        if steps and not self._record.swaps.marked:
            self._mark_untouched()
        for number, step in enumerate([*steps, EVERYTHING], 1):
            self._take(step)
            if steps:
                self._label([*steps, EVERYTHING][:number])

    def restore_template(self) -> bool:
        """Put the old template back under a hold on every pod. False if the workload has someone else's, or is gone."""
        census = self._observed()
        if not census.item:
            return False
        ours = TEMPLATE in self._workload.journal.topics(self._workload.ref, census.item)
        if ours and self._controller.has_new_version(census.item):
            self._record.swaps.revisions = self._controller.new_revisions(census.item, census.revision)
            self._workload.journal.edit(self._workload.ref, {TEMPLATE: None, HOLD: self._controller.hold_all})
            census = self._observed()
        return bool(census.item) and same_version(census.item["spec"]["template"], self._record.stable)

    def _observed(self) -> Census:
        def pending() -> str | None:
            census = self._controller.census()
            return census.unsettled() if census.item and census.revision is None else None

        self._release.wait(f"the controller of {self._workload.ref.name}", pending)
        return self._controller.census()

    def _give_way(self) -> None:
        """Another's template is kept. It rolls at the workload's own pace once the hold is lifted."""
        self._record.swaps.set_aside = True
        self._retreat()
        if (census := self._controller.census()).item:
            self._release.call.warn(
                f"Someone else gave {self._workload.ref} another pod template during the release. It is kept."
            )
            self._controller.push(Move(census, census.new, [], 0))

    def _mark_untouched(self) -> None:
        for pod in self._controller.census().old:
            self._controller.writer.label(pod, {NO_NEED_UPDATE: self._record.id})
        self._record.swaps.marked = True

    def _untouched(self, pod: Json) -> bool:
        return labels_of(pod).get(NO_NEED_UPDATE) == self._record.id

    def _take(self, step: Amount) -> None:
        """While the new pods carry traffic, a batch goes in turns, and each turn's traffic leaves before its pods."""
        census = self._controller.census()
        marked = len(census.old) if self._release.cluster.rehearsing else sum(map(self._untouched, census.old))
        goal = left_after(step, census.replicas, marked)
        while True:
            if len(census.new) > goal:
                self._retreat()
            left = goal
            if self._record.traffic.diverted and len(census.new) > 1:
                left = max(goal, len(census.new) - stride(self._record, census.replicas), 1)
            self._replace_all_but(left)
            census = self._controller.census()
            if left == goal or len(census.new) > left:  # the latter if someone has changed the template meanwhile
                return

    def _retreat(self) -> None:
        self._steering.retreat()
        self._steering.finish_moving()
        self._release.settle(ENDPOINTS)

    def _replace_all_but(self, left: int) -> None:
        before = self._controller.census()
        if len(before.new) > left:
            self._record.pods = left
            self._release.note("pods", f"rolling back; new pods: {left}")
        self._hold_back(before, left)
        already_old = uids(before.old)

        def pending() -> str | None:
            census = self._controller.census()
            if not census.item or not same_version(census.item["spec"]["template"], self._record.stable):
                return None
            if census.revision is None:
                return census.unsettled()
            self._workload.repin()
            self._hold_back(census, left)  # a pod that was on its way may have come up new
            # An old pod that is unready for reasons of its own must not keep the new version running.
            arrived = [pod for pod in census.old if pod["metadata"]["uid"] not in already_old or self._returning(pod)]
            obstacle = self._controller.push(Move(census, census.new, arrived, len(census.new) - left))
            if len(census.new) > left or census.leaving:
                return "; ".join(filter(None, (f"{len(census.new)} pods are new", obstacle, census.unsettled())))
            tolerated = self._record.scope.tolerance.of(len(arrived))
            return census.unsettled() or census.shortfall(arrived, len(arrived), tolerated)

        self._release.wait(f"{self._workload.ref.name} to roll back", pending)

    def _returning(self, pod: Json) -> bool:
        """Whether an earlier call, or someone else's rollback, has brought this pod back and it is still starting."""
        since_opening = age(self._record.started) + 1  # a pod's times are cut to whole seconds
        within = min(since_opening, self._release.call.wait_timeout)
        return UNHEALTHY not in self._record.scope.ignore and pods.is_starting(pod, within)

    def _hold_back(self, census: Census, left: int) -> None:
        def shape(item: Json) -> None:
            self._controller.hold_back(item, census, left)

        if len(census.new) > left and not self._controller.shows(census.item, shape):
            self._workload.journal.edit(self._workload.ref, {HOLD: shape})

    def _label(self, steps: list[Amount]) -> None:
        """Pods that really went back get their batch first, and the untouched make up the number."""
        census = self._controller.census()
        planned = [step.of(census.replicas) for step in steps]
        members = sorted(census.old, key=self._untouched)
        self._controller.writer.label_batches(members, suffixed(self._record.id, "rollback"), planned)
