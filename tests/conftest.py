"""Settings for every test."""

from __future__ import annotations

import os
from collections import Counter

import pytest
from hypothesis import settings

# Helpers that assert should explain their failures as the tests themselves do.
pytest.register_assert_rewrite("tests.support")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


def pytest_terminal_summary(terminalreporter):
    """The totals of the sweeps, for docs/safety.md."""
    totals, endings = {}, Counter()
    for report in (*terminalreporter.getreports("passed"), *terminalreporter.getreports("failed")):
        for name, outcome in getattr(report, "user_properties", []):
            if name == "outside_event":
                endings[outcome] += 1
            if name == "sweep":
                totals.setdefault(report.nodeid.rpartition("::")[0], []).append(outcome)
    for sweep, outcomes in sorted(totals.items()):
        points, requests, failed = map(sum, zip(*outcomes, strict=True))
        terminalreporter.write_line(f"{sweep}: {points} points, {requests} requests, {failed} of them lost")
    for phases, points in endings.most_common():
        terminalreporter.write_line(f"outside events: {points} points ended as {phases}")


# boto3 must never ask the EC2 metadata service for credentials, here or in a playbook that a test starts.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
