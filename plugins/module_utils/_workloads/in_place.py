"""Kinds that change in place: the workload gets the new template at once, under a hold that gives way in batches."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import ClassVar

from .._errors import Drift, OutOfOrder
from .._model import capacity
from .._model.batches import EVERYTHING
from .._model.documents import Json
from .._model.findings import Finding, Permission
from .._model.revisions import REVISION_HASH
from .._model.scope import REPLACE
from .._model.selectors import Labels
from .._model.steps import CANARY, STABLE, Amount, Batch, Step, Traffic
from .._model.templates import same_version
from .._state import undo
from .._state.record import ABORTING, ENDPOINTS
from .._state.release import Release
from . import in_place_plan, pods
from .base import Side, Steering, Survey, Workload
from .census import ready, side_of
from .controller import CONTROLLER_REVISION, HOLD, UNKNOWN_REVISION, Controller
from .pinning import Pins, busiest
from .roll_forward import RollForward
from .rollback import Rollback, stride


class InPlace(Workload):
    strategies = (REPLACE,)
    in_place = True
    controlled_by: ClassVar[type[Controller]]

    def __init__(self, release: Release) -> None:
        super().__init__(release)
        self.controller = self.controlled_by(release)

    def drift(self) -> str | None:
        item = self.live()
        if changed := super().drift():
            return changed
        if same_version(item["spec"]["template"], self.record.stable):
            return f"Someone rolled {self.ref} back during the release." if self.record.swaps.revisions else None
        held = all(undo.holds(item, field) for field in self.journal.topics(self.ref, item).get(HOLD, []))
        if not held and self.controller.census().old:
            return f"Someone changed the update strategy of {self.ref}, which was holding the new version back."
        return None

    def plan(self, survey: Survey) -> None:
        in_place_plan.plan(self.controller)

    def findings(self, survey: Survey, steps: Sequence[Step]) -> Iterator[Finding]:
        return in_place_plan.findings(self.controller, survey, steps)

    def permissions(self) -> list[Permission]:
        return in_place_plan.permissions(self.controller)

    def preview(self, batch: Batch, traffic: Traffic) -> tuple[int, int]:
        census = self.controller.census()
        wanted = self.controller.wanted(census, batch)
        return wanted, census.replicas - wanted

    def check_batch(self, batch: Batch) -> None:
        in_place_plan.check_batch(self.controller, self.controller.census(), batch)
        if self.record.traffic.reaches_canary and not batch.pods.value:
            raise OutOfOrder("The new pods still get traffic. Take it off them with traffic_weight first.")

    def check_promotable(self) -> None:
        record = self.record
        if record.scope.routes and record.traffic.weight < 100 and not record.rolled and self.promotion():
            raise OutOfOrder(
                f"The old pods of {self.ref} still get traffic. Bring all but one pod to the new version, and "
                "traffic_weight to 100, first."
            )

    def replicas(self) -> int:
        census = self.controller.census()
        return census.replicas if census.item else self.record.scope.replicas

    def stable(self) -> Side:
        return side_of(self.pods(STABLE))

    def canary(self) -> Side:
        return side_of(self.pods(CANARY))

    def pods(self, side: str) -> list[Json]:
        census = self.controller.census()
        return {STABLE: census.old, CANARY: census.new}.get(side, [])

    def selector_for(self, selector: Labels, side: str) -> Labels:
        expected = [UNKNOWN_REVISION, *self.record.swaps.revisions][-1]
        return {**selector, REVISION_HASH: expected, **busiest(REVISION_HASH, self.pods(side))}

    def pin(self) -> Labels:
        """The old pods until the promotion takes the last of them; and whichever are ready, rather than none."""
        census = self.controller.census()
        going_on = self.record.rolled and self.record.stage != ABORTING
        meant, others = (census.new, census.old) if going_on else (census.old, census.new)
        return busiest(REVISION_HASH, others if ready(others) and not ready(meant) else meant)

    def repin(self, claim: bool = True) -> None:
        super().repin(claim)
        if self.record.scope.services and (pin := busiest(REVISION_HASH, self.pods(CANARY))):
            Pins(self.release).move_canaries(pin, claim)

    def unready(self) -> str | None:
        if self.record.batch is None:
            return None
        self.live()
        if not self.record.rolled and (drift := self.drift()):
            raise Drift(drift)
        census = self.controller.census()
        tolerated = self.record.scope.tolerance.of(len(census.new))
        pods.raise_if_hopeless(census.new, tolerated)
        return census.shortfall(census.new, min(self.record.pods, census.replicas), tolerated)

    def not_whole(self) -> str | None:
        promoted = self.record.promoted and self.record.stage != ABORTING
        new = 0 if promoted else self.canary().pods
        return f"{self.ref.name} runs {new} pods of the new version" if new else None

    def weight_left(self) -> int:
        """Stable cannot grow until new pods go, so on the way back the traffic keeps one batch ahead of them."""
        if self.record.stage != ABORTING or self.record.swaps.set_aside:
            return 0
        census = self.controller.census()
        if not ready(census.old):
            return 100 if ready(census.new) else 0
        staying = max(ready(census.new) - stride(self.record, census.replicas), 0)
        return 100 * staying // max(census.replicas, 1)

    def promotion(self) -> list[Step]:
        """The last old pod stays until no traffic goes to it."""
        record, census = self.record, self.controller.census()
        if not record.scope.routes or record.rolled or census.replicas < 2 or not census.old:
            return []
        sizes = capacity.climb(len(census.new), census.replicas - 1, stride(record, census.replicas))
        weights = [*(max(100 * size // census.replicas, record.traffic.weight) for size in sizes[:-1]), 100]
        return [
            Step("promotion", Batch(Amount(size)), Traffic(weight)) for size, weight in zip(sizes, weights, strict=True)
        ]

    def grow(self, batch: Batch) -> None:
        """This waits too: new pods come only as old ones go, and some controllers need help with each."""
        RollForward(self, self.controller, batch).run()

    def make_room(self, traffic: Traffic) -> None:
        if traffic.weight < self.record.traffic.weight and traffic.weight < self.weight_left():
            raise OutOfOrder(
                f"Too few old pods are left for that traffic: {self.not_whole()}. Run batch_partition with "
                "`state: reverted`, which moves pods and traffic together."
            )

    def surplus(self) -> bool:
        return bool(self.controller.surplus(self.controller.census()))

    def shrink(self) -> None:
        def pending() -> str | None:
            census = self.controller.census()
            surplus = self.controller.surplus(census)
            if problem := census.unsettled() or pods.first_complaint(census.alive):
                return problem
            if census.leaving or self.controller.writer.lags(surplus):
                return "a pod is being replaced"
            return (self.controller.writer.remove(surplus[-1]) or f"{len(surplus)} to go") if surplus else None

        self.release.wait("new pods beyond the batch to return to the old version", pending)

    def promote(self, steering: Steering, write: bool) -> None:
        if not self.record.rolled:
            steering.finish_moving()
            if drift := self.drift():
                raise Drift(drift)
            self.record.rolled = True
            if not write and not self.release.call.wait:  # which is how the role learns to run its apply hook
                self.release.wait(f"{self.ref.name} to be applied", lambda: "its owner has yet to apply it")
        self.repin()
        self.release.settle(ENDPOINTS)
        RollForward(self, self.controller, Batch(EVERYTHING), adopt=not write).run()

    def revert(self, steering: Steering) -> None:
        Rollback(self, self.controller, steering).run()

    def make_whole(self, steering: Steering) -> None:
        if self.record.stage == ABORTING:
            self.revert(steering)

    def set_aside(self, steering: Steering) -> None:
        rollback = Rollback(self, self.controller, steering)
        if not self.stable().ready:
            self.release.call.warn("No old pod is left to take the traffic, so the new pods cannot be kept.")
            rollback.run()
            return
        rollback.restore_template()
        self.record.swaps.set_aside = True
        self.release.call.warn(
            f"Until the abort, {self.stable().ready} of {self.replicas()} pods take all the traffic."
        )

    def remove(self) -> None:
        Pins(self.release).lift()  # first, since without its hold the controller may replace any pod
        if not self.record.entry_for(self.ref):
            return
        if item := self.controller.census().item:
            self.journal.edit(self.ref, {HOLD: None})
            self.unmark_revisions(CONTROLLER_REVISION, item)
        self.journal.hand_over(self.ref)
