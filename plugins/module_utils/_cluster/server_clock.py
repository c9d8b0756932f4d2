"""How far the API server's clock is from ours, from the `Date` headers of its answers."""

from __future__ import annotations

import email.utils
import math

_RESOLUTION = 1.0  # seconds: the header drops the fraction


class ServerClock:
    def __init__(self) -> None:
        self._bounds = (-math.inf, math.inf)  # of the offset

    def observe(self, date: str, sent: float, received: float) -> None:
        """The server wrote `date` at some moment between the two times, which are by our clock."""
        try:
            stamp = email.utils.parsedate_to_datetime(date).timestamp()
        except (ValueError, OverflowError):
            return
        least, most = stamp - received, stamp + _RESOLUTION - sent
        low, high = max(self._bounds[0], least), min(self._bounds[1], most)
        # An answer that contradicts the earlier ones means that a clock has been set.
        self._bounds = (low, high) if low <= high else (least, most)

    @property
    def offset(self) -> float:
        low, high = self._bounds
        middle = (low + high) / 2
        return 0.0 if low <= 0 <= high or abs(middle) <= _RESOLUTION else middle
