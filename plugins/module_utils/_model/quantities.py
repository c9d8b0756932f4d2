"""Kubernetes' quantities. The package `kubernetes` parses them too, but importing it costs every run 0.3 s."""

from __future__ import annotations

import re
from decimal import Decimal

_FACTORS = {
    **{suffix: Decimal(1000) ** power for power, suffix in enumerate(("n", "u", "m", "", *"kMGTPE"), -3)},
    **{f"{prefix}i": Decimal(1024) ** power for power, prefix in enumerate("KMGTPE", 1)},
}
_QUANTITY = re.compile(rf"([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{{1,3}})?)({'|'.join(_FACTORS)})", re.ASCII)


def parse_quantity(quantity: object) -> Decimal:
    if not (found := _QUANTITY.fullmatch(str(quantity))):
        raise ValueError(f"{quantity!r} is not a quantity, such as 500m or 2Gi")
    return Decimal(found[1]) * _FACTORS[found[2]]
