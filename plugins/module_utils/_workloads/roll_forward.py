"""Bringing one batch of a workload that changes in place to the new version."""

from __future__ import annotations

from .._errors import Drift, PodsUnhealthy, Timeout
from .._model.documents import Json
from .._model.steps import Batch
from .._model.templates import images, same_version, with_restart_mark
from .._state.record import ENDPOINTS
from . import pods
from .base import TEMPLATE, Workload
from .census import Census, Move, runs
from .controller import HOLD, Controller


class RollForward:
    def __init__(self, workload: Workload, controller: Controller, batch: Batch, adopt: bool = False) -> None:
        """With `adopt`, a template that someone else has applied counts as the new version if its images are."""
        self._workload, self._controller, self._batch, self._adopt = workload, controller, batch, adopt
        self._release, self._record = workload.release, workload.record

    def run(self) -> None:
        try:
            self._release.wait(f"{self._workload.ref.name} to be counted", self._uncounted)
            self._ask(self._census())
            self._release.wait("the new pods", self._pending)
        except Timeout as error:
            if pods.first_complaint(self._controller.census().new):
                raise PodsUnhealthy(str(error)) from None
            raise
        self._workload.repin()
        self._controller.writer.label_batches(self._census().new, self._record.id, self._record.swaps.planned)

    def _census(self) -> Census:
        self._workload.live()
        return self._controller.census()

    def _uncounted(self) -> str | None:
        """Pods are counted by node only while every node has one."""
        census = self._census()
        return census.unsettled() if census.revision is None or self._batch.nodes else None

    def _ask(self, census: Census) -> None:
        """The hold and the template go in one patch, so that the controller never sees the template alone."""
        record, wanted = self._record, self._controller.wanted(census, self._batch)
        if record.scope.routes and not record.rolled and 0 < census.replicas <= wanted:
            raise Drift(f"{self._workload.ref} was scaled down so far that the batch would take its last old pod.")
        planned = record.swaps.planned
        if record.batch == self._batch and planned:
            planned[-1] = wanted
        elif wanted > max(planned, default=0):
            planned.append(wanted)
        if wanted and not census.new and record.scope.routes:
            self._release.unsettle(ENDPOINTS)
        record.batch, record.pods, record.counted = self._batch, wanted, census.replicas

        def hold(item: Json) -> None:
            self._controller.hold(item, census, self._batch)

        adopted = self._adopted(census.item)
        shapes = {HOLD: hold} if adopted else {HOLD: hold, TEMPLATE: self._give_new_template}
        self._workload.journal.edit(self._workload.ref, shapes)

    def _give_new_template(self, item: Json) -> None:
        template, stable, canary = item["spec"]["template"], self._record.stable, self._record.canary or {}
        if not (same_version(template, stable) or same_version(template, canary)):
            raise self._other_template()
        item["spec"]["template"] = with_restart_mark(canary, template if template != stable else canary)

    def _adopted(self, item: Json) -> bool:
        template = item["spec"]["template"]
        applied = images(template) == images(self._record.canary or {})
        return self._adopt and applied and not same_version(template, self._record.stable)

    def _pending(self) -> str | None:
        census, record = self._census(), self._record
        if not (self._controller.has_new_version(census.item) or self._adopted(census.item)):
            raise self._other_template()
        if census.revision is None:
            return census.unsettled()
        if census.revision not in record.swaps.revisions:
            record.swaps.revisions.append(census.revision)
            census = self._census()
        if census.replicas != record.counted:
            self._ask(census)
            return "it has been scaled"
        if not record.rolled and (drift := self._workload.drift()):
            raise Drift(drift)
        self._workload.repin()
        return self._push(census)

    def _push(self, whole: Census) -> str | None:
        census = self._controller.within(whole, self._batch.nodes)
        wanted = self._batch.pods.of(census.replicas) if self._batch.nodes else self._record.pods
        arrived = [pod for pod in census.new if runs(pod, census.revision)]
        outgoing = [*census.old, *(pod for pod in census.new if not runs(pod, census.revision))]
        tolerated = self._record.scope.tolerance.of(len(arrived))
        pods.raise_if_hopeless(whole.new, tolerated)
        remaining = wanted - len(arrived) - len(census.leaving)
        obstacle = self._controller.push(Move(whole, outgoing, whole.new, remaining))
        problem = census.shortfall(arrived, wanted, tolerated) or census.unsettled()
        if not problem and len(outgoing) > census.replicas - wanted:
            problem = "old pods have yet to go"
        return problem and "; ".join(filter(None, (problem, obstacle)))

    def _other_template(self) -> Drift:
        changed = f"Someone gave {self._workload.ref} another pod template during the release."
        return Drift(self._workload.drift() or changed)
