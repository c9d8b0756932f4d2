"""Following another run's release, with no write."""

from __future__ import annotations

import math

from .._state.events import Notice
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
            record = parse_own_record(stored)
            if wanted not in (record.id, record.undoes and record.undoes.id):
                return None
            context.lease.look_at(stored, record)
        for entry in context.record.history:
            if entry.id in (wanted, context.record.id) and (entry.time, entry.message) not in told:
                told.add((entry.time, entry.message))
                context.invocation.report(Notice(f"{entry.time[11:19]} UTC  {entry.message}"))
        record, now = context.record, results.presence(context)
        if now["run"] != results.LIVE:
            return None
        if record.soaking:
            return "its soak" if now["pause_left"] is None else f"{now['pause_left']}s of its soak left"
        left = "" if now["pause_left"] is None else f", {now['pause_left']}s of its pause left"
        return f"step {record.step} of {len(record.steps)}, weight {record.traffic.weight}%{left}"

    progress.report_heading(context)
    Waiter(context.invocation).until("the release", pending, math.inf)  # one that watches nothing, and so saves nothing
