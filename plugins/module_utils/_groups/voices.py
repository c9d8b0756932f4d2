"""Many members, one terminal: whose events are shown, and under which name."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from .._model.documents import Json
from .._release.context import Context
from .._state.events import Event, Planned, Tick, Waiting


@dataclass(frozen=True)
class OfMember(Event):
    member: str
    event: Event

    def __getattr__(self, name: str) -> object:
        return getattr(self.event, name)

    def __str__(self) -> str:
        return f"{self.member}: {self.event}"

    def as_json(self) -> Json:
        return {**self.event.as_json(), "message": str(self)}


def tell(report: Callable[[Event], None], member: Context, event: Event, at_work: Sequence[Context]) -> None:
    """There is one line for a wait, which the first member that is still at work has."""
    if isinstance(event, (Tick, Waiting)):
        if member in at_work[:1]:
            report(replace(event, what=f"{event.what} ({member.title})"))
    elif isinstance(event, Planned) or str(event)[:1] in ("", " "):  # a plan stands under its own heading
        report(event)
    else:
        report(OfMember(member.title, event))


def take_warnings(members: Sequence[Context]) -> Iterator[str]:
    """Each once, with the names of those that it is about, unless that is all of them."""
    speakers: dict[str, list[Context]] = {}
    for member in members:
        while member.invocation.warnings:
            speakers.setdefault(member.invocation.warnings.pop(0), []).append(member)
    for message, some in speakers.items():
        is_clear = len(some) == len(members) or str(some[0].ref) in message
        yield message if is_clear else f"{', '.join(member.title for member in some)}: {message}"
