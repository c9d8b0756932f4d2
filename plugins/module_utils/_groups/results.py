"""One result that stands for a whole group: for hooks, notifications and the last line of a run."""

from __future__ import annotations

from collections.abc import Sequence

from .._model.documents import Json
from .._release.summary import blank
from .._state.record import ABORTED, FAILED, KEPT, PROGRESSING, PROMOTED, REFUSED, UNCHANGED, WAITING, Record

_WORST_FIRST = (REFUSED, FAILED, KEPT, WAITING, PROGRESSING, ABORTED, PROMOTED, UNCHANGED)


def untouched(result: Json, group: str) -> Json:
    """For a workload that the run names and has nothing for. Its record is of an earlier release."""
    present = {key: result[key] for key in ("stable", "earlier")}
    return {**blank(result["namespace"], result["workload"]), **present, "group": group, "message": "Nothing to do."}


def as_rolled_back(results: Sequence[Json], records: Sequence[Record]) -> list[Json]:
    """A member whose own soak was over a moment before another's failed has gone back too."""
    pairs = list(zip(results, records, strict=True))
    failed = next((result for result, record in pairs if record.undoes and result["phase"] == ABORTED), None)
    verdict = {key: failed[key] for key in ("group", "phase", "reason", "message")} if failed else {}
    return [{**result, **verdict} if result["phase"] == PROMOTED else result for result in results]


def overall(results: Sequence[Json]) -> Json:
    """The result of the member that fared worst, with all of them under `members`."""
    worst = min(results, key=lambda result: (_WORST_FIRST.index(result["phase"]), not result["failures"]))
    alike = [result for result in results if result["phase"] == worst["phase"]]
    messages = [result["message"] for result in alike if result["message"]]
    if worst["phase"] == UNCHANGED:
        messages = messages[:1]
    elif worst["phase"] != PROMOTED:  # the others repeat the cause, with the name of the member that had it
        messages = [text for text in messages if not any(text != other and text in other for other in messages)]
    changes = [f"{result['workload']}: {result['change']}" for result in results if result["phase"] != UNCHANGED]
    return {
        **worst,
        "id": worst["group"] or worst["id"],
        "message": " ".join(dict.fromkeys(messages)),
        "change": "; ".join(changes),
        "members": [{**result, "history": [], "earlier": []} for result in results],
    }
