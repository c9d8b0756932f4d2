"""Obeying a server's rate-limit headers."""

from __future__ import annotations

import email.utils
import math
import time
from collections.abc import Mapping

from .measurements import NoData

_LONGEST_WAIT = 3600.0
_EPOCH_FLOOR = 1e9  # a larger number is a time, in seconds or a finer unit, and no duration


class RateLimited(NoData):
    def __init__(self, title: str, seconds: float) -> None:
        super().__init__(f"{title} limits its requests, and asks for a wait of {math.ceil(seconds)}s")
        self.seconds = seconds


class Throttle:
    """The checks that ask one provider share one, so that a limit which one has met holds them all."""

    def __init__(self) -> None:
        self._free_at = 0.0

    def require_free(self, title: str) -> None:
        if (left := self._free_at - time.monotonic()) > 0:
            raise RateLimited(title, left)

    def note(self, status: int, headers: Mapping[str, str]) -> None:
        """The headers' names are in lower case."""
        asked = [headers.get("retry-after", "")] if status in (429, 503) else []
        for prefix in ("x-ratelimit", "ratelimit"):
            if status == 429 or headers.get(f"{prefix}-remaining", "").strip() == "0":
                asked.append(headers.get(f"{prefix}-reset", ""))
        if (seconds := max(map(_seconds, asked), default=0)) > 0:
            self._free_at = max(self._free_at, time.monotonic() + min(seconds, _LONGEST_WAIT))


def _seconds(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        try:
            number = email.utils.parsedate_to_datetime(text).timestamp()
        except (ValueError, OverflowError):
            return 0
    if not math.isfinite(number):
        return 0
    while number > 100 * _EPOCH_FLOOR:
        number /= 1000
    return number - time.time() if number > _EPOCH_FLOOR else number
