"""The time, and the passing of it. A release reads no other clock, so tests can put their own in its place."""

from __future__ import annotations

import threading
import time
from datetime import datetime, timezone


class Clock:
    def monotonic(self) -> float:
        return time.monotonic()

    def now(self) -> float:
        """Seconds since the epoch."""
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def wait(self, event: threading.Event, seconds: float) -> bool:
        """Sleep until the event is set, or for so long. Returns whether it is set."""
        return event.wait(seconds)

    def timestamp(self) -> str:
        moment = datetime.fromtimestamp(self.now(), timezone.utc)
        return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def age(self, timestamp: str) -> float:
        return self.now() - epoch_seconds(timestamp)


def epoch_seconds(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp.replace("Z", "+00:00")).timestamp()
