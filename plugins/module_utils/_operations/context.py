"""What an operation works with: the record, the workload and the routes."""

from __future__ import annotations

from dataclasses import replace

from .._cluster.rehearsal import Rehearsal
from .._errors import Refused
from .._input import values
from .._model.kinds import Ref
from .._model.scope import PRIMARY
from .._state.call import Call
from .._state.journal import Journal
from .._state.record import Record
from .._state.release import Release
from .._workloads.base import Workload
from .._workloads.registry import workload_for, workload_ref
from .routing import Routing


class Rollout:
    def __init__(self, call: Call, ref: Ref | None = None) -> None:
        self.call, self.cluster, self.options = call, call.cluster, call.options
        self.release = Release(call, ref or workload_ref(call.cluster, call.options))
        self.ref = self.release.ref
        self.journal = Journal(self.release)
        call.releases.append(self.release)
        self.wanted_id = values.optional(values.text, call.options, "id")
        if self.wanted_id and self.wanted_id != self.record.id:
            latest = f"the latest is {self.record.id} ({self.record.phase})" if self.record.id else "it has had none"
            raise Refused(
                f"{self.ref} is not in release {self.wanted_id}: {latest}. Nothing was changed.", "other_release"
            )

    def trial(self) -> Rollout:
        """The same rollout in a silent check mode, to learn of a refusal before an earlier write."""
        cluster = Rehearsal(
            self.cluster.transport, self.cluster.overlay() if isinstance(self.cluster, Rehearsal) else {}
        )
        silent = replace(self.call, cluster=cluster, say=lambda _: None, actions=[], diffs=[], warnings=[], releases=[])
        return Rollout(silent, self.ref)

    @property
    def record(self) -> Record:
        return self.release.record

    @property
    def workload(self) -> Workload:
        strategy = self.record.scope.strategy  # a primary is there before the first release
        return workload_for(self.release, strategy if self.record.id or strategy == PRIMARY else None)

    @property
    def routing(self) -> Routing:
        return Routing(self.release, self.workload)
