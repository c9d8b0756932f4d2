"""Following another run's release, with no write."""

from __future__ import annotations

import math

from .._state.events import Notice
from .._state.record import PROGRESSING
from .._state.store import parse_own_record
from .._state.waiter import Waiter
from . import progress, results
from .context import Context


def follow(context: Context) -> None:
    """Tell each line of the history as it comes, until the release ends or waits, or its run is gone."""
    store, wanted = context.lease.store, context.record.id
    told: set[tuple[str, str]] = set()

    def pending() -> str | None:
        if stored := context.cluster.get(store.ref):
            if (record := parse_own_record(stored)).id != wanted:
                return None
            context.lease.look_at(stored, record)
        for entry in context.record.history:
            if entry.id == wanted and (entry.time, entry.message) not in told:
                told.add((entry.time, entry.message))
                context.invocation.report(Notice(f"{entry.time[11:19]} UTC  {entry.message}"))
        record, now = context.record, results.presence(context)
        if now.get("phase", record.phase) != PROGRESSING or now["run"] != results.LIVE:
            return None
        left = "" if now["pause_left"] is None else f", {now['pause_left']}s of its pause left"
        return f"step {record.step} of {len(record.steps)}, weight {record.traffic.weight}%{left}"

    progress.report_heading(context)
    Waiter(context.invocation).until("the release", pending, math.inf)  # one that watches nothing, and so saves nothing
