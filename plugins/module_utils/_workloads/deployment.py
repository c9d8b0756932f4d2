"""A Deployment: the new version runs in a copy beside the original, which is rolled only at promotion."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import ClassVar

from .._errors import Drift, InvalidInput, OutOfOrder
from .._model import capacity, marks
from .._model.documents import Json, dig
from .._model.findings import Finding, Permission
from .._model.kinds import DEPLOYMENT, REPLICA_SET, Ref
from .._model.scope import REPLACE, SURGE
from .._model.selectors import Labels
from .._model.steps import BASELINE, CANARY, STABLE, Amount, Batch, Step, Traffic
from .._model.templates import annotations_of, images, same_version, with_restart_mark
from .._state.journal import setting
from .._state.record import ABORTING, ENDPOINTS
from .._state.release import Release
from .._state.sides import side_selector
from . import deployment_plan, pods
from . import deployment_status as status
from .autoscalers import read_autoscaler
from .base import TEMPLATE, Side, Steering, Survey, Workload
from .copies import Copy
from .pinning import busiest

_SIZE = "size"
_MINIMUM = "minimum"


class Deployment(Workload):
    kinds = (DEPLOYMENT,)
    spellings = ("deployment", "deployments", "deploy")
    strategies: ClassVar[tuple[str, ...]] = (SURGE, REPLACE)

    def __init__(self, release: Release) -> None:
        super().__init__(release)
        self.copy, self.baseline = Copy(release, CANARY), Copy(release, BASELINE)

    def plan(self, survey: Survey) -> None:
        deployment_plan.plan(self.cluster, self.record, survey)

    def findings(self, survey: Survey, steps: Sequence[Step]) -> Iterator[Finding]:
        yield from deployment_plan.findings(self.cluster, self.record, survey, steps)
        for copy in (self.copy, self.baseline) if any(step.batch.baseline for step in steps) else (self.copy,):
            yield from copy.findings()

    def permissions(self) -> list[Permission]:
        return deployment_plan.permissions(self.record)

    def preview(self, batch: Batch, traffic: Traffic) -> tuple[int, int]:
        return batch.pods.of(self.record.scope.replicas), self._stable_size(self.record.scope.replicas, batch, traffic)

    def check_batch(self, batch: Batch) -> None:
        if batch.nodes:
            raise InvalidInput(deployment_plan.NO_NODES)

    def check_promotable(self) -> None:
        if self.record.scope.routes and self.record.traffic.weight < 100 and self.replicas() and not self.record.rolled:
            raise OutOfOrder(
                f"{self.ref} still gets traffic, and rolling it would swap pods that are serving. Bring the copy "
                "to `pods: 100%` and traffic_weight to 100 first."
            )

    def replicas(self) -> int:
        scope, original = self.record.scope, self._original()
        if original is None:
            return scope.replicas
        if not scope.autoscaler:
            return status.size(self.journal.without(self.ref, original, _SIZE))
        if self.record.held is not None:
            return self.record.held
        # An autoscaler shrinks a side that has lost traffic, and the copy's minimum says nothing about the load.
        grown = self.copy.size() if self.copy.size() > self.record.pods else 0
        autoscaler = read_autoscaler(self.cluster, scope.autoscaler)
        live = min(status.size(original) + grown, autoscaler.maximum) if autoscaler else 0
        return max(scope.replicas, status.size(original), live)

    def stable(self) -> Side:
        return status.side(self.cluster, self._original())

    def canary(self) -> Side:
        return status.side(self.cluster, self.copy.read())

    def pods(self, side: str) -> list[Json]:
        item = {STABLE: self._original, CANARY: self.copy.read, BASELINE: self.baseline.read}[side]()
        return status.own_pods(self.cluster, item) if item else []

    def selector_for(self, selector: Labels, side: str) -> Labels:
        return side_selector(self.record, selector, side)

    def pin(self) -> Labels:
        """Lifted while we roll the original, since every pod that it could select is about to go."""
        original, record = self._original(), self.record
        if original and record.rolled and record.stage == ABORTING:
            rolling = self._has_our_template(original) or status.swapping(original)
        else:
            rolling = record.rolled and not record.promoted
        return {} if rolling else busiest(status.HASH, self.pods(STABLE))

    def unready(self) -> str | None:
        batch = self.record.batch
        if batch is None:
            return None
        problem = self.copy.unready(self.record.canary or {})
        return problem or (self.baseline.unready(self.record.stable) if batch.baseline else None)

    def not_whole(self) -> str | None:
        original, replicas = self._original(), self.replicas()
        if original is None:
            return None
        if status.size(original) < replicas:
            return f"{self.ref.name} runs {status.size(original)} of its {replicas} pods"
        if self.record.rolled:
            return status.unfinished(self.cluster, original, status.may_be_unavailable(original, replicas))
        if self.stable().ready < replicas - status.may_be_unavailable(original, replicas):
            return status.unfinished(self.cluster, original)
        return None

    def weight_left(self) -> int:
        original = self._original()
        if original and self.record.rolled and not self.cluster.rehearsing:
            about_to_swap = self.record.stage == ABORTING and self._has_our_template(original)
            if about_to_swap or status.swapping(original):
                return 100  # a Service carries no weight while its pods are swapped
        return 0 if self.not_whole() is None else capacity.weight_beyond(self.stable().ready, self.replicas())

    def promotion(self) -> list[Step]:
        replicas = self.replicas()
        if not self.record.scope.routes or self.record.rolled or not replicas:
            return []
        sizes = capacity.climb(self.copy.size(), replicas, self._stride()) if self._shrinks else [replicas]
        stages = [(Amount(pods), 100 * pods // replicas) for pods in sizes[:-1]] + [(Amount(100, percent=True), 100)]
        return [
            Step("promotion", Batch(pods), Traffic(max(weight, self.record.traffic.weight))) for pods, weight in stages
        ]

    def grow(self, batch: Batch) -> None:
        original, replicas = self.live(), self.replicas()
        pods = batch.pods.of(replicas)
        self.record.batch, self.record.pods, self.record.counted = batch, pods, replicas
        self.copy.grow(original, self.configuration.for_canary(self.record.canary or {}), pods)
        if batch.baseline:
            self.baseline.grow(original, self._baseline_template(), pods)

    def make_room(self, traffic: Traffic) -> None:
        if not self._shrinks or self.record.rolled or self.record.batch is None:
            return
        needed = self._stable_size(self.replicas(), self.record.batch, traffic)
        if needed > self.stable().pods or self.copy.exceeds(self.record.pods):
            self._resize(max(needed, self.stable().pods))
            self.release.wait(
                f"{self.ref.name} to grow back",
                lambda: status.unfinished(self.cluster, self.live(), status.may_be_unavailable(self.live(), needed)),
            )

    def surplus(self) -> bool:
        batch = self.record.batch or Batch(Amount(0))
        stable = self._shrinks and self.stable().pods > self._stable_size(self.replicas(), batch, Traffic(100))
        return stable or self.copy.exceeds(self.record.pods) or self.baseline.exceeds(self.record.pods * batch.baseline)

    def shrink(self) -> None:
        batch, traffic = self.record.batch or Batch(Amount(0)), self.record.traffic
        serves_baseline = any(destination.side == BASELINE for destination in traffic.destinations)
        if (traffic.reaches_canary and not self.record.pods and self.replicas()) or (
            serves_baseline and not batch.baseline
        ):
            raise OutOfOrder("The pods to remove still get traffic. Take it off them with traffic_weight first.")
        self.copy.shrink(max(self.record.pods, traffic.reaches_canary))
        if batch.baseline:
            self.baseline.shrink(self.record.pods)
        else:
            self.baseline.delete()
        if self._shrinks and not self.record.rolled:
            self._resize(min(self.stable().pods, self._stable_size(self.replicas(), batch, traffic)))

    def promote(self, steering: Steering, write: bool) -> None:
        if not self.record.rolled:
            steering.finish_moving()
            if drift := self.drift():
                raise Drift(drift)
            self._hold_minimum()
            self.record.rolled = True
            self.release.unsettle(ENDPOINTS)
        self.repin()
        self.configuration.promote(write)
        if write or self.configuration.alone:
            self.journal.edit(self.ref, {TEMPLATE: self._give_new_template})
        self.release.wait(f"{self.ref.name} to roll", lambda: self._unpromoted(write))
        self.release.start_settling(ENDPOINTS)

    def revert(self, steering: Steering) -> None:
        self.configuration.restore()  # first, so that the pods which the old template brings back read it
        if (original := self._original()) is None:
            return
        if self._has_our_template(original):
            self.release.unsettle(ENDPOINTS)
            self.journal.edit(self.ref, {TEMPLATE: None})
        elif not same_version(original["spec"]["template"], self.record.stable):
            self.release.call.warn(f"Someone else gave {self.ref} another pod template during the release. It is kept.")
        if self.record.rolled:
            self.release.wait(f"{self.ref.name} to roll back", self._swap_under_way)
            self.release.start_settling(ENDPOINTS)

    def make_whole(self, steering: Steering) -> None:
        if self._original() is None:
            return
        self._hold_minimum()
        while self._shrinks and self._regrow(steering):
            pass
        if self.record.traffic.diverted or (self.canary().ready and not self.record.scope.routes):
            self.release.wait(f"{self.ref.name} to be whole", lambda: self._follow(steering))

    def remove(self) -> None:
        self.copy.delete()
        self.baseline.delete()
        self.configuration.hand_over()
        if autoscaler := self.record.scope.autoscaler:
            self.journal.edit(autoscaler, {_MINIMUM: None})
            self.journal.hand_over(autoscaler)
        if self.record.entry_for(self.ref):
            self.journal.edit(self.ref, {_SIZE: None})
            self.journal.hand_over(self.ref)
            self._clean_replica_sets(self._original())

    @property
    def _shrinks(self) -> bool:
        """Under an autoscaler, `replace` leaves the shrinking to it."""
        return self.record.scope.strategy == REPLACE and not self.record.scope.autoscaler

    def _original(self) -> Json | None:
        """On the way back, a workload that was deleted or made again is no reason to stop."""
        return self.cluster.get(self.ref)

    def _baseline_template(self) -> Json:
        return self.record.stable

    def _has_our_template(self, original: Json) -> bool:
        ours = TEMPLATE in self.journal.topics(self.ref, original)
        return ours and same_version(original["spec"]["template"], self.record.canary or {})

    def _stride(self) -> int:
        return capacity.stride([step.batch.pods for step in self.record.steps], self.replicas())

    def _stable_size(self, replicas: int, batch: Batch, traffic: Traffic) -> int:
        if not self._shrinks:
            return replicas
        stable_weight = traffic.stable_weight if self.record.scope.routes else 0
        return capacity.stable_under_replace(replicas, batch.pods.of(replicas), stable_weight)

    def _resize(self, pods: int) -> None:
        """The size is never set above the owner's, who may have scaled since it was read."""

        def shape(item: Json) -> None:
            item["spec"]["replicas"] = min(pods, status.size(item))

        self.journal.edit(self.ref, {_SIZE: shape})

    def _hold_minimum(self) -> None:
        """Size an autoscaled original for the whole load, and keep it there until the end."""
        autoscaler = read_autoscaler(self.cluster, self.record.scope.autoscaler)
        if self.record.scope.autoscaler is None or self.record.batch is None:
            return
        whole = self.record.held = min(self.replicas(), autoscaler.maximum if autoscaler else self.stable().pods)
        if autoscaler and whole:
            self.journal.edit(autoscaler.ref, {_MINIMUM: lambda item: autoscaler.raise_minimum(item, whole)})
            if self.stable().pods < whole:  # sooner than the autoscaler's next pass
                self.journal.overwrite(self.ref, setting("spec", "replicas", value=whole))

    def _give_new_template(self, item: Json) -> None:
        template, canary = item["spec"]["template"], self.record.canary or {}
        if not (same_version(template, self.record.stable) or same_version(template, canary)):
            raise Drift(f"Someone gave {self.ref} another pod template during the release.")
        restarted_since = template != self.record.stable and not self.configuration.alone
        item["spec"]["template"] = with_restart_mark(canary, template if restarted_since else canary)

    def _unpromoted(self, written: bool) -> str | None:
        original, canary = self.live(), self.record.canary or {}
        template = original["spec"]["template"]
        if written and not same_version(template, canary):
            raise Drift(f"Someone gave {self.ref} another pod template during the promotion.")
        # A chart or an overlay may render more than we were given, so only the images have to agree.
        if images(template) != images(canary) or same_version(template, self.record.stable) > same_version(
            template, canary
        ):
            return "it has not been given the new version yet"
        tolerated = self.record.scope.tolerance.of(status.size(original))
        if problem := status.unfinished(self.cluster, original, tolerated):
            pods.raise_if_hopeless(status.newest_pods(self.cluster, original), tolerated)
        return problem

    def _swap_under_way(self) -> str | None:
        original = self._original()
        return status.unfinished(self.cluster, original) if original and status.swapping(original) else None

    def _follow(self, steering: Steering) -> str | None:
        """Let the weight follow stable pods as they get ready."""
        problem = self.not_whole()
        if problem and self.weight_left() < self.record.traffic.weight:
            steering.retreat()
        return problem

    def _regrow(self, steering: Steering) -> bool:
        """One turn of the ramp: stable grows by a stride, the weight follows, and the copy shrinks behind it."""
        replicas, before = self.replicas(), self.stable()
        serving = self.record.traffic.diverted or not self.record.scope.routes
        goal = max(before.pods, replicas - self.canary().ready * serving + self._stride())
        self._resize(goal)
        if goal >= replicas:
            return False

        def pending() -> str | None:
            progress = self.stable().ready > before.ready or self.stable().ready >= goal
            return None if progress else status.unfinished(self.cluster, self.live()) or "scaling"

        self.release.wait(f"{self.ref.name} to grow back", pending)
        steering.retreat()
        steering.finish_moving()
        still_routed = capacity.pods_for(self.record.traffic.weight, replicas)
        self.record.pods = max(replicas - self.stable().ready, min(still_routed, replicas - goal + 1))
        self.copy.shrink(self.record.pods)
        return True

    def _clean_replica_sets(self, original: Json | None) -> None:
        """The controller copies annotations to ReplicaSets, and `kubectl rollout undo` would copy ours back."""
        for item in status.replica_sets(self.cluster, original) if original else []:
            ref = Ref(REPLICA_SET, self.ref.namespace, dig(item, "metadata", "name"))
            if marks.UNDO in annotations_of(item):
                self.cluster.patch(ref, {"metadata": {"annotations": {marks.UNDO: None}}})
