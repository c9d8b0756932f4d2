"""A temporary Deployment beside the original, with an autoscaler of its own where that is possible."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..._errors import Drift
from ..._model import certificates
from ..._model.documents import Json, digest
from ..._model.findings import Finding
from ..._model.kinds import DEPLOYMENT, Ref
from ..._model.marks import suffixed
from ..._model.selectors import Labels, selects
from ..._model.steps import CANARY
from ..._model.templates import images, with_restart_mark
from ..._state.invocation import is_ours
from ..._state.record import ENDPOINTS
from ..._state.release import Release
from ..._state.sides import side_labels, side_name
from .. import health
from ..autoscalers import clone_ref, read_autoscaler
from ..cloning import clone_deployment
from . import status


class CanaryDeployment:
    def __init__(self, release: Release, side: str) -> None:
        self._release, self._side = release, side
        self._cluster, self._journal = release.cluster, release.journal
        self.ref = Ref(DEPLOYMENT, release.ref.namespace, side_name(release.record, side))

    def findings(self) -> Iterator[Finding]:
        for ref in filter(None, (self.ref, self._autoscaler_ref())):
            if (item := self._cluster.get(ref)) and not is_ours(item, self._release.ref):
                yield Finding(f"{ref} exists, and the release needs that name for its copy. Rename it.")

    def read(self) -> Json | None:
        item = self._cluster.get(self.ref) if self.ref in self._release.record.created else None
        return item if item and is_ours(item, self._release.ref) else None

    def size(self) -> int:
        return status.size(self.read())

    def exceeds(self, wanted: int) -> bool:
        """What an autoscaler has added is not surplus."""
        return self.size() > wanted and not (wanted and self._autoscaler_ref())

    def unready(self, template: Json) -> str | None:
        record = self._release.record
        if (item := self.read()) is None:
            raise Drift(f"{self.ref} has been deleted.")
        if status.size(item) < record.pods and not self._autoscaler_ref():
            raise Drift(f"Someone scaled {self.ref} down to {status.size(item)} pods.")
        if images(item["spec"]["template"]) != images(template):
            raise Drift(f"Someone gave {self.ref} another image.")
        if record.copies_made.get(self._side) not in (None, _version_digest(item)):
            raise Drift(f"Someone gave {self.ref} another pod template, which a promotion would not have.")
        tolerated = record.scope.tolerance.of(status.size(item))
        # Pods that the autoscaler is adding need not hold the step up.
        if problem := status.unfinished(self._cluster, item, tolerated + max(status.size(item) - record.pods, 0)):
            health.raise_if_hopeless(self._release, status.newest_pods(self._cluster, item), tolerated)
        return problem

    def grow(self, original: Json, template: Json, wanted: int) -> None:
        record, current = self._release.record, self.read()
        if wanted and not status.size(current):
            self._release.unsettle(ENDPOINTS)
        if current is None:  # before its scaler, which KEDA's webhook checks against it
            labels = side_labels(record, self._side)
            template = certificates.with_own(record.scope, template, self._side)
            self._journal.ensure(self.ref, clone_deployment(original, template, labels, wanted))
            if (made := self.read()) and not self._cluster.check_mode:
                record.copies_made[self._side] = _version_digest(made)
        self._autoscale(wanted)
        if current and status.size(current) < wanted:
            self._journal.ensure(self.ref, {"spec": {"replicas": wanted}})

    def enlarge(self, wanted: int) -> None:
        """Only its size, so the original need not exist."""
        if 0 < self.size() < wanted:
            self._journal.ensure(self.ref, {"spec": {"replicas": wanted}})

    def shrink(self, wanted: int) -> None:
        if self.exceeds(wanted):
            self._journal.ensure(self.ref, {"spec": {"replicas": wanted}})

    def delete(self) -> None:
        for ref in (self._autoscaler_ref(), self.ref):
            if ref in self._release.record.created:
                self._journal.delete(ref)

    def _autoscaler_ref(self) -> Ref | None:
        """Two autoscalers that select the same pods both stop, so a copy that keeps its labels gets none."""
        scope = self._release.record.scope
        if scope.autoscaler is None or not scope.changed_labels:
            return None
        earlier = Ref(scope.autoscaler.kind, self.ref.namespace, suffixed(scope.autoscaler.name, self._side))
        # Version 0.1.0 did not shorten it for KEDA.
        return earlier if earlier in self._release.record.created else clone_ref(scope.autoscaler, self._side)

    def _autoscale(self, minimum: int) -> None:
        ref = self._autoscaler_ref()
        source = read_autoscaler(self._cluster, self._release.record.scope.autoscaler) if ref else None
        if ref and source and minimum:
            self._journal.ensure(ref, source.clone_for(self.ref.name, self._side, minimum))
        elif ref in self._release.record.created:
            self._journal.delete(ref)


def _version_digest(item: Json) -> str:
    return digest(with_restart_mark(item["spec"]["template"], {}))


def labels_to_change(
    labels: Labels, must_miss: Sequence[Json], bystanders: Sequence[Json], fixed: Sequence[Json] = ()
) -> Labels:
    """The labels that take the pods out of `must_miss`, and disturb fewest `fixed` selectors, then fewest others."""
    chosen: Labels = {}

    def changed(*keys: str) -> Labels:
        return {**labels, **{key: suffixed(labels[key], CANARY) for key in (*chosen, *keys)}}

    def cost(key: str) -> tuple[list[int], int, str]:
        after = changed(key)
        disturbed = [sum(selects(s, labels) != selects(s, after) for s in group) for group in (fixed, bystanders)]
        return disturbed, sum(selects(selector, changed(key)) for selector in must_miss), key

    while remaining := [selector for selector in must_miss if selects(selector, changed())]:
        useful = [key for key in labels if not all(selects(selector, changed(key)) for selector in remaining)]
        if not useful:
            break  # a selector that only asks for a key to exist cannot be left
        key = min(useful, key=cost)
        chosen[key] = labels[key]
    return chosen
