"""Under the primary strategy the user's own Deployment is the canary. Between releases it is parked, with no pods."""

from __future__ import annotations

import functools
from collections.abc import Iterator

from .._model.documents import Json
from .._model.findings import Finding
from .._model.kinds import Ref
from .._model.steps import CANARY
from .._model.templates import same_version, with_restart_mark
from .._state.journal import setting
from .._state.record import ABORTING, ENDPOINTS
from .._state.release import Release
from . import deployment_status as status
from .autoscalers import find_autoscaler, read_autoscaler
from .copies import Copy

_VERSION, _SIZE, _BOUNDS = "canary_version", "canary_size", "canary_bounds"


class OriginalAsCanary(Copy):
    def __init__(self, release: Release) -> None:
        super().__init__(release, CANARY)
        self.ref = release.ref

    @functools.cached_property
    def autoscaler(self) -> Ref | None:
        return find_autoscaler(self._cluster, self.ref)

    def findings(self) -> Iterator[Finding]:
        """It needs no name of its own."""
        yield from ()

    def read(self) -> Json | None:
        return self._cluster.get(self.ref)

    def unfinished(self) -> str | None:
        item = self.read()
        return status.unfinished(self._cluster, item) if item else None

    def grow(self, original: Json, template: Json, wanted: int) -> None:
        if wanted and not self.size():
            self._release.unsettle(ENDPOINTS)
        pods = max(wanted, self.size())
        self._journal.edit(
            self.ref,
            {_VERSION: lambda item: give_version(item, template), _SIZE: setting("spec", "replicas", value=pods)},
        )
        self._autoscale(wanted)

    def shrink(self, wanted: int) -> None:
        if self.exceeds(wanted):
            self._journal.edit(self.ref, {_SIZE: setting("spec", "replicas", value=wanted)})

    def delete(self) -> None:
        """A version that we wrote goes with an abort. One that the user applied is theirs, and stays."""
        self._autoscale(0)
        record, item = self._release.record, self.read()
        ours = item and (record.canary is None or same_version(item["spec"]["template"], record.canary))
        goes_back = record.stage == ABORTING and ours
        self._journal.edit(self.ref, dict.fromkeys((_SIZE, _VERSION) if goes_back else (_SIZE,)))
        self._hand_over()

    def park(self) -> None:
        """An HPA rests by itself at 0 replicas. KEDA has to be told."""
        if autoscaler := read_autoscaler(self._cluster, self.autoscaler):
            self._journal.overwrite(autoscaler.ref, autoscaler.park)
        if self.read():
            self._journal.overwrite(self.ref, setting("spec", "replicas", value=0))
        self._hand_over()

    def _hand_over(self) -> None:
        for ref in filter(None, (self.autoscaler, self.ref)):
            self._journal.hand_over(ref)

    def _autoscaler_ref(self) -> Ref | None:
        return self.autoscaler if self._release.record.scope.autoscaler else None

    def _autoscale(self, minimum: int) -> None:
        if autoscaler := read_autoscaler(self._cluster, self.autoscaler):
            awake = functools.partial(autoscaler.wake, minimum=minimum)
            self._journal.edit(autoscaler.ref, {_BOUNDS: awake if minimum else None})


def give_version(item: Json, version: Json) -> None:
    template = item["spec"]["template"]
    if not same_version(template, version):
        item["spec"]["template"] = with_restart_mark(version, template)
