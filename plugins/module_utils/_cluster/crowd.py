"""Many clients in one task, as a large group has. What they would all ask, one asks for all."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

from .._model.kinds import Kind
from .clock import Clock

_FRESH = 1.0  # seconds


@dataclass
class _Answer:
    kind: Kind | None
    turn: threading.Lock = field(default_factory=threading.Lock)
    value: Any = None
    time: float = float("-inf")


class Crowd:
    def __init__(self, clock: Clock) -> None:
        self._clock, self._answers = clock, dict[Hashable, _Answer]()

    def answer(self, question: Hashable, kind: Kind | None, ask: Callable[[], Any]) -> Any:
        """One that another client got a moment ago, unless any of them has written to that kind since."""
        known = self._answers.setdefault(question, _Answer(kind))
        asked = self._clock.monotonic()
        with known.turn:
            if known.time < asked - _FRESH:
                known.value, known.time = ask(), self._clock.monotonic()
            return known.value

    def outdate(self, kind: Kind) -> None:
        for question, known in list(self._answers.items()):
            if known.kind == kind:
                self._answers.pop(question, None)
