"""The states of a release, and the events that lead between them. Nothing else changes a record's state.

    closed -> stepping -> promoting -> finalising -> closed (promoted)
                 |            |
                 +------------+------> aborting ---> closed (aborted)

The stage is which way the release is going, and never moves back. The phase is what users are told.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from .._errors import OutOfOrder
from .._model.documents import Json
from . import events
from .record import (
    ABORTED,
    ABORTING,
    CLOSED,
    FAILED,
    FINALISING,
    KEPT,
    PROGRESSING,
    PROMOTED,
    PROMOTING,
    STEPPING,
    WAITING,
    Record,
)

_ADVANCING = (STEPPING, PROMOTING)
_OPEN = (*_ADVANCING, FINALISING, ABORTING)
_NO_REASON = {"reason": "", "message": ""}
_NO_GATE = {"gate": 0, "inconclusive": 0}
_LONGEST_MESSAGE = 8000


@dataclass(frozen=True)
class Transition:
    allowed_in: tuple[str, ...]
    stage: str | None = None  # None leaves it as it is
    phase: str | None = None
    sets: Callable[[Record, Any], Json] = lambda _record, _event: {}  # other fields, from the record and the event
    needs: str | None = None  # a flag of the record that must be set


def _cause(_record: Record, event: Any) -> Json:
    return {"reason": event.reason, "message": event.message[:_LONGEST_MESSAGE]}


def _approval(record: Record, event: events.Approved) -> Json:
    return {"approved": sorted({*record.approved, event.number}), "waived": record.inconclusive}


def _failed_soak(record: Record, event: events.SoakFailed) -> Json:
    cause, soak = _cause(record, event), record.soaking
    return {**cause, "soaking": soak and replace(soak, failure=cause["message"], verdicts=record.verdicts)}


LIFECYCLE: dict[type[events.Event], Transition] = {
    events.Opened: Transition((CLOSED,), STEPPING, PROGRESSING),
    events.Recovered: Transition((STEPPING,), sets=lambda _, event: {"rolled": event.rolled}),
    events.Resumed: Transition((*_ADVANCING, FINALISING), None, PROGRESSING, lambda *_: _NO_REASON),
    # The steps.
    events.GateReached: Transition(
        (STEPPING,),
        None,
        WAITING,
        lambda _, event: {**_NO_GATE, "gate": event.number, "reason": "approval", "message": str(event)},
    ),
    events.Inconclusive: Transition(
        (STEPPING,),
        None,
        WAITING,
        lambda record, event: {"inconclusive": record.step, "waived": 0, **_cause(record, event)},
    ),
    events.Approved: Transition((STEPPING,), sets=_approval),
    events.StepPassed: Transition(_ADVANCING, sets=lambda _, event: {"passed": event.number, **_NO_GATE}),
    events.Stopped: Transition(
        _ADVANCING, None, WAITING, lambda _, event: {"reason": "until_step", "message": str(event)}
    ),
    events.Held: Transition(_ADVANCING, None, WAITING, _cause),
    # The promotion. It can be aborted until the traffic begins to return to the workload.
    events.Promoting: Transition(
        (STEPPING,),
        PROMOTING,
        PROGRESSING,
        lambda record, event: {**_NO_GATE, **_NO_REASON, "soak": None if event.skips_steps else record.soak},
    ),
    events.Rolling: Transition((PROMOTING,), sets=lambda *_: {"rolled": True}),
    events.Rolled: Transition((PROMOTING,), sets=lambda *_: {"promoted": True}, needs="rolled"),
    events.Finalising: Transition((PROMOTING,), FINALISING, needs="promoted"),
    events.Promoted: Transition(
        (FINALISING,), CLOSED, PROMOTED, lambda _, event: {"reason": "", "message": event.message}
    ),
    # The soak. One that fails is rolled back by the next release.
    events.SoakEnded: Transition((CLOSED,), sets=lambda *_: {"soaking": None}, needs="soaking"),
    events.SoakFailed: Transition((CLOSED,), None, FAILED, _failed_soak, needs="soaking"),
    # The way back. A release that never had pods closes with no abort before it.
    events.Aborting: Transition(_ADVANCING, ABORTING, PROGRESSING, lambda *both: {"gate": 0, **_cause(*both)}),
    events.Kept: Transition((ABORTING,), None, KEPT),
    events.Aborted: Transition(
        (*_ADVANCING, ABORTING), CLOSED, ABORTED, lambda record, _: {"reason": record.reason or "requested"}
    ),
    # Nothing is left to do, but the last look shows that neither ending would be true.
    events.Disproved: Transition(_OPEN, CLOSED, FAILED, _cause),
    # A run stopped short of an ending, and the next one goes on from there.
    events.Failed: Transition(_OPEN, None, FAILED, _cause),
}


def allows(record: Record, event: type[events.Event]) -> bool:
    transition = LIFECYCLE[event]
    return record.stage in transition.allowed_in and bool(not transition.needs or getattr(record, transition.needs))


def apply(record: Record, event: events.Event) -> None:
    """Change the record as the table says, or refuse and leave it as it is."""
    if not allows(record, type(event)):
        raise OutOfOrder(f"Release {record.id} is {record.stage}, which does not allow `{event.name}` now.")
    transition = LIFECYCLE[type(event)]
    for name, value in transition.sets(record, event).items():
        setattr(record, name, value)
    record.stage, record.phase = transition.stage or record.stage, transition.phase or record.phase
