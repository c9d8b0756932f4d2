"""Taking a workload that changes in place back to the old version, batch by batch."""

from __future__ import annotations

from ..._model import capacity
from ..._model.capacity import EVERYTHING, left_after
from ..._model.documents import Json
from ..._model.findings import UNHEALTHY
from ..._model.marks import NO_NEED_UPDATE, suffixed
from ..._model.steps import Amount
from ..._model.templates import labels_of, same_version
from ..._state.events import PodsRolledBack
from ..._state.record import ENDPOINTS, Record
from .. import pods
from ..base import TEMPLATE, TrafficControl, Workload
from .base import PARTITION, Move, PartitionAdapter, PodCounts


def largest_step(record: Record, replicas: int) -> int:
    """How far traffic may run ahead of pods: no further than the user's own steps let pods run ahead of traffic."""
    return capacity.largest_step([step.batch.pods for step in record.steps if not step.batch.nodes], replicas)


class Rollback:
    def __init__(self, workload: Workload, adapter: PartitionAdapter, traffic_manager: TrafficControl) -> None:
        self._workload, self._adapter, self._traffic_manager = workload, adapter, traffic_manager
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
        """Put the old template back, and move no pod yet. False if the workload has someone else's, or is gone."""
        counts = self._observed()
        if not counts.item:
            return False
        ours = TEMPLATE in self._workload.journal.undo_groups(self._workload.ref, counts.item)
        if ours and self._adapter.has_new_version(counts.item):
            self._record.swaps.revisions = self._adapter.new_revisions(counts.item, counts.revision)
            self._workload.journal.edit(self._workload.ref, {TEMPLATE: None, PARTITION: self._adapter.partition_none})
            counts = self._observed()
        return bool(counts.item) and same_version(counts.item["spec"]["template"], self._record.stable)

    def _observed(self) -> PodCounts:
        def pending() -> str | None:
            counts = self._adapter.counts()
            return counts.unsettled() if counts.item and counts.revision is None else None

        self._release.waiter.until(f"the controller of {self._workload.ref.name}", pending)
        return self._adapter.counts()

    def _give_way(self) -> None:
        """Another's template is kept. It rolls at the workload's own pace once the partition is lifted."""
        self._record.swaps.set_aside = True
        self._shift_back()
        if (counts := self._adapter.counts()).item:
            self._release.invocation.warn(
                f"Someone else gave {self._workload.ref} another pod template during the release. It is kept."
            )
            self._adapter.push(Move(counts, counts.new, [], 0))

    def _mark_untouched(self) -> None:
        for pod in self._adapter.counts().old:
            self._adapter.writer.label(pod, {NO_NEED_UPDATE: self._record.id})
        self._record.swaps.marked = True

    def _untouched(self, pod: Json) -> bool:
        return labels_of(pod).get(NO_NEED_UPDATE) == self._record.id

    def _take(self, step: Amount) -> None:
        """While the new pods carry traffic, a batch goes in turns, and each turn's traffic leaves before its pods."""
        counts = self._adapter.counts()
        marked = len(counts.old) if self._release.cluster.check_mode else sum(map(self._untouched, counts.old))
        goal = left_after(step, counts.replicas, marked)
        while True:
            if len(counts.new) > goal:
                self._shift_back()
            left = goal
            if self._record.traffic.diverted and len(counts.new) > 1:
                left = max(goal, len(counts.new) - largest_step(self._record, counts.replicas), 1)
            self._replace_all_but(left)
            counts = self._adapter.counts()
            if left == goal or len(counts.new) > left:  # the latter if someone has changed the template meanwhile
                return

    def _shift_back(self) -> None:
        self._traffic_manager.shift_back()
        self._traffic_manager.finish_moving()
        self._release.settle(ENDPOINTS)

    def _replace_all_but(self, left: int) -> None:
        before = self._adapter.counts()
        if len(before.new) > left:
            self._record.pods = left
            self._release.note(PodsRolledBack(left))
        self._partition_back(before, left)
        already_old = pods.uids(before.old)

        def pending() -> str | None:
            counts = self._adapter.counts()
            if not counts.item or not same_version(counts.item["spec"]["template"], self._record.stable):
                return None
            if counts.revision is None:
                return counts.unsettled()
            self._workload.repin()
            self._partition_back(counts, left)  # a pod that was on its way may have come up new
            # An old pod that is unready for reasons of its own must not keep the new version running.
            arrived = [pod for pod in counts.old if pod["metadata"]["uid"] not in already_old or self._returning(pod)]
            obstacle = self._adapter.push(Move(counts, counts.new, arrived, len(counts.new) - left))
            if len(counts.new) > left or counts.leaving:
                return "; ".join(filter(None, (f"{len(counts.new)} pods are new", obstacle, counts.unsettled())))
            tolerated = self._record.scope.tolerance.of(len(arrived))
            return counts.unsettled() or counts.shortfall(arrived, len(arrived), tolerated)

        self._release.waiter.until(f"{self._workload.ref.name} to roll back", pending)

    def _returning(self, pod: Json) -> bool:
        """Whether an earlier call, or someone else's rollback, has brought this pod back and it is still starting."""
        clock = self._release.clock
        since_opening = clock.age(self._record.started) + 1  # a pod's times are cut to whole seconds
        within = min(since_opening, self._release.request.run.wait_timeout)
        return UNHEALTHY not in self._record.scope.ignore and pods.is_starting(pod, within, clock)

    def _partition_back(self, counts: PodCounts, left: int) -> None:
        def mutate(item: Json) -> None:
            self._adapter.partition_back(item, counts, left)

        if len(counts.new) > left and not self._adapter.shows(counts.item, mutate):
            self._workload.journal.edit(self._workload.ref, {PARTITION: mutate})

    def _label(self, steps: list[Amount]) -> None:
        """Pods that really went back get their batch first, and the untouched make up the number."""
        counts = self._adapter.counts()
        planned = [step.of(counts.replicas) for step in steps]
        members = sorted(counts.old, key=self._untouched)
        self._adapter.writer.label_batches(members, suffixed(self._record.id, "rollback"), planned)
