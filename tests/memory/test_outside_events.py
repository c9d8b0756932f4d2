"""The sweep of outside events, on the cluster in memory."""

from __future__ import annotations

import itertools

import pytest

from tests.support.memory.app import MemoryApp
from tests.support.memory.cluster import MemoryCluster
from tests.support.outside_events import EVENTS, SCENARIOS, Point, run_point, sample


@pytest.mark.parametrize("point", sample(40, "memory"), ids=str)
def test_sample(app, point):
    run_point(app, point)


@pytest.mark.soak
@pytest.mark.parametrize("event", EVENTS)
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_every_wait(scenario, event):
    for wait in itertools.count(1):
        with MemoryCluster().connected() as cluster:
            if not run_point(MemoryApp(cluster), Point(scenario, event, wait)):
                break
    assert wait > 1
