"""The time, and the passing of it. A release reads no other clock, so tests can put their own in its place."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from datetime import datetime, timezone


class Clock:
    """Time stamps and ages are the API server's, so that runs on machines whose clocks differ agree on them."""

    _server_offset: Callable[[], float] = staticmethod(lambda: 0.0)

    def follow(self, server_offset: Callable[[], float]) -> None:
        self._server_offset = server_offset

    def monotonic(self) -> float:
        return time.monotonic()

    def now(self) -> float:
        """Seconds since the epoch, by this machine."""
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def wait(self, event: threading.Event, seconds: float) -> bool:
        """Sleep until the event is set, or for so long. Returns whether it is set."""
        return event.wait(seconds)

    def moment(self, later: float = 0) -> datetime:
        return datetime.fromtimestamp(self.now() + self._server_offset() + later, timezone.utc)

    def timestamp(self, later: float = 0) -> str:
        return self.moment(later).isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def age(self, timestamp: str) -> float:
        return self.now() + self._server_offset() - epoch_seconds(timestamp)


def epoch_seconds(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp.replace("Z", "+00:00")).timestamp()
