"""A group's members in threads of which only one runs at a time, so that a test goes the same way every time."""

from __future__ import annotations

import dataclasses
import threading
from collections.abc import Callable, Sequence


@dataclasses.dataclass(eq=False)
class _Member:
    go: threading.Semaphore = dataclasses.field(default_factory=lambda: threading.Semaphore(0))
    paused: threading.Semaphore = dataclasses.field(default_factory=lambda: threading.Semaphore(0))
    is_due: Callable[[], bool] = lambda: True
    done: bool = False


class Turns:
    """A member runs until it waits. The time passes only when all of them do."""

    def __init__(self, tick: Callable[[], None]) -> None:
        self._tick, self._own = tick, threading.local()

    @property
    def is_member(self) -> bool:
        return hasattr(self._own, "member")

    def run_all(self, jobs: Sequence[Callable[[], None]]) -> None:
        members = [_Member() for _job in jobs]
        for member, job in zip(members, jobs, strict=True):
            threading.Thread(target=self._work, args=(member, job), daemon=True).start()
        while members := [member for member in members if not member.done]:
            due = [member for member in members if member.is_due()]
            for member in due:
                member.go.release()
                member.paused.acquire()
            if not due:
                self._tick()

    def wait(self, is_due: Callable[[], bool]) -> None:
        self._own.member.is_due = is_due
        self._own.member.paused.release()
        self._own.member.go.acquire()

    def _work(self, member: _Member, job: Callable[[], None]) -> None:
        self._own.member = member
        member.go.acquire()
        try:
            job()
        finally:
            member.done = True
            member.paused.release()
