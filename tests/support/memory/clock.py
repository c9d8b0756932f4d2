"""A clock that moves only when something waits on it."""

from __future__ import annotations

import dataclasses
import math
import threading
import time
from collections.abc import Callable

from ansible_collections.progressive.delivery.plugins.module_utils._cluster.clock import Clock
from tests.support.memory.turns import Turns

START = 1_900_000_000  # seconds since the epoch
TICK_MILLISECONDS = 100


@dataclasses.dataclass(eq=False)
class Cue:
    """An outside event. It happens once, or never if its moment does not come."""

    is_due: Callable[[], object]
    act: Callable[[], object]
    happened: bool = False


class FakeClock(Clock):
    def __init__(self, on_tick: Callable[[], None] = lambda: None) -> None:
        self.waits = 0  # the calls of `wait` so far
        self._milliseconds = 0  # a whole number, so that no rounding leaves a wait forever short of its end
        self._on_tick = on_tick
        self._cues: list[Cue] = []
        self.turns = Turns(lambda: self.sleep(TICK_MILLISECONDS / 1000))

    def monotonic(self) -> float:
        return self._milliseconds / 1000

    def now(self) -> float:
        return START + self.monotonic()

    def api_timestamp(self, later: float = 0) -> str:
        """As Kubernetes writes one, in whole seconds."""
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self.now() + later))

    def sleep(self, seconds: float) -> None:
        self._advance(seconds, until=lambda: False)

    def wait(self, event: threading.Event, seconds: float) -> bool:
        self.waits += 1
        if not self.turns.is_member:
            self._play_cues()
        self._advance(seconds, until=event.is_set)
        return event.is_set()

    def when(self, condition: Callable[[], object], act: Callable[[], object]) -> Cue:
        """Act when the condition first holds. It is asked at each tick, and as each wait begins."""
        self._cues.append(Cue(condition, act))
        return self._cues[-1]

    def after(self, seconds: float, act: Callable[[], object]) -> Cue:
        due = self.monotonic() + seconds
        return self.when(lambda: self.monotonic() >= due, act)

    def at_wait(self, number: int, act: Callable[[], object]) -> Cue:
        """Act as that wait begins. The next one is number 1."""
        due = self.waits + number
        return self.when(lambda: self.waits >= due, act)

    def _advance(self, seconds: float, until: Callable[[], bool]) -> None:
        end = self._milliseconds + math.ceil(seconds * 1000)
        if self.turns.is_member:
            self.turns.wait(lambda: self._milliseconds >= end or until())
            return
        while self._milliseconds < end and not until():
            self._milliseconds = min(self._milliseconds + TICK_MILLISECONDS, end)
            self._on_tick()
            self._play_cues()

    def _play_cues(self) -> None:
        for cue in self._cues:
            if not cue.happened and cue.is_due():
                cue.happened = True  # first, because the act may itself wait
                cue.act()
