"""Which changes of weight wait for a batch's pods."""

from __future__ import annotations

SLOW = "shop:v2-start2"
EARLY = {"shrink": False, "await_pods": False}



