"""Fixtures for tests that run against a cluster in memory. Each test has a cluster and a clock of its own."""

from __future__ import annotations

from collections.abc import Iterator

import pytest

from tests.support.memory.app import MemoryApp
from tests.support.memory.cluster import MemoryCluster


@pytest.fixture(name="cluster")
def connected_cluster() -> Iterator[MemoryCluster]:
    with MemoryCluster().connected() as cluster:
        yield cluster


@pytest.fixture(name="app")
def empty_app(cluster: MemoryCluster) -> MemoryApp:
    return MemoryApp(cluster)
