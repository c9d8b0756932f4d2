"""Calls that do not depend on each other, made at once so that they cost one round trip."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

WIDTH = 32  # each takes a connection


def side_by_side(call: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """The results in the items' order. The first runs in this thread, and the first error in that order is raised."""
    listed = list(items)
    if min(WIDTH, len(listed)) < 2:
        return [call(item) for item in listed]
    with ThreadPoolExecutor(WIDTH - 1) as pool:
        others = pool.map(call, listed[1:])
        return [call(listed[0]), *others]
