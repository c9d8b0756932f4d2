"""A release's history: lines in its record, and Kubernetes Events for `kubectl describe` and for alerting."""

from __future__ import annotations

from .._cluster.carrier import Call
from .._cluster.client import WRITE_OPTIONS
from .._errors import ApiError
from .._model.documents import Json, digest
from .._model.kinds import EVENT, Ref
from .._model.marks import FIELD_MANAGER, suffixed
from . import events
from .invocation import Invocation
from .record import MAX_HISTORY, Entry, Record

_WARNINGS = (events.Aborting.name, events.Failed.name, events.RoutingFailed.name)
_LONGEST_LINE, _LONGEST_EVENT = 2000, 1024


class History:
    def __init__(self, invocation: Invocation) -> None:
        self._invocation = invocation
        self.unpublished: list[Entry] = []
        self._is_first = True  # an earlier task may have left Events under way
        self.grown = False  # whether this invocation has added to it

    def add(self, record: Record, event: events.Event) -> None:
        """The line is stored by the record's next save."""
        invocation = self._invocation
        entry = Entry(
            time=invocation.clock.timestamp(),
            id=record.id,
            event=event.name,
            message=str(event)[:_LONGEST_LINE],
            step=record.step,
            weight=record.traffic.weight,
            pods=record.pods,
            user=record.claim.user,
            job=invocation.job,
            reason=invocation.request.run.reason,
            details={name: getattr(event, name) for name in event.stored},
        )
        record.history = [*record.history, entry][-MAX_HISTORY:]
        self.unpublished.append(entry)
        self.grown = True

    def sign(self, user: str) -> None:
        """Name the user in the lines that were added before the lease told who that is."""
        for entry in self.unpublished:
            entry.user = user

    def publish(self, record: Record) -> None:
        """Nothing reads an Event back, so the run goes on while they are written, if its carrier can see to that."""
        cluster, entries, self.unpublished = self._invocation.cluster, self.unpublished, []
        if cluster.check_mode:
            return
        transport, path = cluster.transport, EVENT.path(record.workload.namespace)
        calls = [transport.prepare("POST", path, self._event(record, entry), WRITE_OPTIONS) for entry in entries]
        failed = transport.carrier.undelivered(record.workload) if calls or self._is_first else []
        self._is_first = False
        if failed or not (calls and transport.carrier.carry_later(record.workload, calls)):
            for call in (*failed, *calls):
                self._create(call, record.workload)

    def _create(self, call: Call, workload: Ref) -> None:
        """An Event that cannot be written never stops a release."""
        try:
            self._invocation.cluster.transport.deliver(call, f"an Event for {workload}")
        except ApiError as error:
            if error.status != 409:  # an earlier attempt landed
                self._invocation.warn(f"Events are not being written. {error}")

    def _event(self, record: Record, entry: Entry) -> Json:
        workload = record.workload
        ref = Ref(EVENT, workload.namespace, suffixed(workload.name, digest([entry.time, entry.event, entry.message])))
        subject = {"apiVersion": workload.kind.api_version, "kind": workload.kind.name, "uid": record.uid}
        return {
            "metadata": {**record.scope.metadata, "name": ref.name, "namespace": ref.namespace},
            "involvedObject": {**subject, "namespace": workload.namespace, "name": workload.name},
            "type": "Warning" if entry.event in _WARNINGS else "Normal",
            "reason": "Rollout" + entry.event.title().replace("_", ""),
            "message": f"{entry.id}: {entry.message}{f' ({entry.reason})' if entry.reason else ''}"[:_LONGEST_EVENT],
            "source": {"component": FIELD_MANAGER},
            "firstTimestamp": entry.time,
            "lastTimestamp": entry.time,
            "count": 1,
        }
