"""A run's hold on one workload's record: claiming it, saving it, and waiting while it is ours."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable

from .._cluster.access import user_name
from .._errors import ApiError, RolloutError, Timeout
from .._input import values
from .._model import marks
from .._model.kinds import Ref
from . import events
from .call import Call, is_ours
from .record import ABORTING, MAX_HISTORY, Claim, Entry, Record, now
from .store import Store, replaced, stored_form

_REMEMBERED_RUNS = 50
_TICK = 0.25
_BRIEF = 2.0
_REPEAT_PROGRESS = 15.0
_QUIET_PROGRESS = 1.0

# What is still missing, for the user to read, or None when the wait is over.
Pending = Callable[[], "str | None"]


class NotYet(Exception):
    """With `wait: false`, an operation ends at the first point where it would have to wait."""


class Release:
    def __init__(self, call: Call, workload: Ref) -> None:
        self.call, self.cluster, self.ref = call, call.cluster, workload
        self.store = Store(call.cluster, workload, call.run)
        self.record = self.store.load()
        if self.record.open:
            self.ref = self.record.workload  # in the API version that it began with, if a newer one is served by now
        self._saved = stored_form(self.record)
        self._unpublished: list[Entry] = []
        self.noted = False  # whether this call has added to the history

    @property
    def claimed(self) -> bool:
        return self.record.claim.run == self.call.run and self.record.claim.stamped

    def propose(self, record: Record) -> None:
        """Take this as the record from now on. It is stored by the next save."""
        self.record = record

    def check_not_replaced(self) -> None:
        if self.call.run in self.record.claim.replaced:
            raise replaced(self.record)

    def claim(self) -> None:
        """The newest claim wins, so a killed run leaves no lock."""
        record = self.record
        if record.claim.run != self.call.run:
            earlier = [run for run in (*record.claim.replaced, record.claim.run) if run and run != self.call.run]
            in_scope = bool(record.touched or record.created)
            record.claim = Claim(self.call.run, user_name(self.cluster), earlier[-_REMEMBERED_RUNS:], not in_scope)
            record.unsettled = dict.fromkeys(record.unsettled)  # the other run's clock may differ from ours
            for entry in self._unpublished:
                entry.user = record.claim.user
        if not record.claim.stamped:
            self._store()
            for ref in [*(entry.ref for entry in record.touched), *record.created]:
                try:
                    self._stamp(ref)
                except ApiError as error:
                    if record.stage != ABORTING or not error.status:
                        raise
                    self.call.warn(str(error))  # one object that is out of reach must not hold up the rest of an abort
            record.claim.stamped = True
            self.cluster.forget()  # the replaced run may have written since we read

    def save(self) -> bool:
        """Whether the record had to be written."""
        self.claim()
        return self._store()

    def flush(self) -> None:
        """Save what has changed in memory, and publish the Events that go with it."""
        if stored_form(self.record) != self._saved:
            self.save()
        while self._unpublished:
            events.publish(self.call, self.record, self._unpublished.pop(0))

    def flush_after_failure(self) -> None:
        """Keep what explains the failure, if this run had got as far as writing and the server still answers."""
        if self._unpublished and self.claimed and self.cluster.transport.answering:
            with contextlib.suppress(RolloutError):
                self.flush()

    def note(self, event: str, message: str) -> None:
        """Add a line to the history. It is stored by the next save."""
        record = self.record
        entry = Entry(now(), record.id, event, message[:2000], record.step, record.traffic.weight, record.pods)
        entry.user, entry.job = record.claim.user, self.call.job
        entry.reason = str(self.call.options.get("reason") or "")[:500]
        record.history = [*record.history, entry][-MAX_HISTORY:]
        self._unpublished.append(entry)
        self.noted = True
        self.call.say(message)

    def wait(
        self, what: str, pending: Pending, timeout: float | None = None, alarm: threading.Event | None = None
    ) -> None:
        """Block until nothing is pending. `pending` reads from watches, and may raise to end the wait.

        Another thread sets `alarm` when `pending` must be asked at once.
        """
        if self.cluster.rehearsing:
            return
        timeout = self.call.wait_timeout if timeout is None else timeout
        started = said_at = time.monotonic()
        said = None
        # Most waits are soon over. Until then a watch on the pods or on the claim would cost more than it tells.
        brief_until = started + min(_BRIEF, timeout / 2) if self.call.wait and not alarm else started
        with self.cluster.watching():
            while True:
                spent, lasting = time.thread_time(), time.monotonic() >= brief_until
                with self.cluster.explaining_if(lasting):
                    status = pending()
                if status is None:
                    return
                spent = time.thread_time() - spent
                self.flush()  # `pending` may have learnt something that a later run needs
                if not self.call.wait:
                    raise NotYet(f"{what}: {status}")
                self.call.check_alive()
                if lasting:
                    self.store.check()
                moment = time.monotonic()
                if moment - started >= timeout:
                    raise Timeout(
                        f"Gave up after {values.spelt_duration(round(timeout, 1))} waiting for {what}: {status}"
                    )
                if said is None or moment - said_at > (_REPEAT_PROGRESS if status == said else _QUIET_PROGRESS):
                    self.call.say(f"waiting for {what}: {status} [{moment - started:.0f}s]")
                    said, said_at = status, moment
                # Resting in proportion to the work keeps the cost of a burst of pod events linear.
                (alarm.wait if alarm else time.sleep)(min(10 * spent, 1) if spent > 0.01 else 0)
                self.cluster.await_change(min(_TICK, started + timeout - moment))

    def unsettle(self, what: str) -> None:
        """Call before a change that routers will need time to take up."""
        self.record.unsettled[what] = None

    def start_settling(self, what: str) -> None:
        """Call once that change has happened."""
        if what in self.record.unsettled and self.record.unsettled[what] is None:
            self.record.unsettled[what] = time.time()

    def settle(self, what: str, guard: Callable[[], None] = lambda: None) -> None:
        """Wait out what remains of the settle time. `guard` may raise to end the wait."""
        if what not in self.record.unsettled:
            return
        self.claim()
        self.start_settling(what)
        seconds = values.optional(values.duration, self.call.options, "settle")
        seconds = self.record.scope.settle if seconds is None else seconds
        end = time.monotonic() + min(seconds, (self.record.unsettled[what] or 0) + seconds - time.time())

        def pending() -> str | None:
            if time.monotonic() >= end:
                return None
            guard()
            return f"{values.spelt_duration(seconds)} to settle"

        self.wait(f"routers to take up the new {what}", pending, timeout=seconds + self.call.wait_timeout)
        del self.record.unsettled[what]

    def _store(self) -> bool:
        written = self.store.save(self.record)
        self._saved = stored_form(self.record)
        if self.noted:
            self.call.acted("record", self.store.ref)
        return written

    def _stamp(self, ref: Ref) -> None:
        """Move the resourceVersion, so that a write which a replaced run has under way is rejected."""
        while (live := self.cluster.fetch(ref)) and (ref not in self.record.created or is_ours(live, self.ref)):
            self.store.check(fresh=True)
            metadata = {"resourceVersion": live["metadata"]["resourceVersion"], "labels": {marks.STAMP: self.call.run}}
            try:
                self.cluster.patch(ref, {"metadata": metadata})
                return
            except ApiError as error:
                if error.status not in (404, 409):
                    raise
