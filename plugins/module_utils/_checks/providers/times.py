"""Times as Go programs write them."""

from __future__ import annotations

import re

from ..._cluster.clock import epoch_seconds


def rfc3339_seconds(text: str) -> float:
    """Before 3.11, Python takes a fraction only of three or six digits."""
    return epoch_seconds(re.sub(r"\.(\d+)", lambda fraction: f".{fraction[1][:6]:0<6}", text))
