"""The scenarios under extensions/molecule."""

from __future__ import annotations

import subprocess

import pytest

from tests.sandbox.processes import ROOT, die_with_parent


@pytest.mark.timeout(600)
@pytest.mark.usefixtures("sandbox")
def test_every_scenario_converges_is_idempotent_and_verifies():
    """One test, because the scenarios share a host name and so cannot run side by side."""
    command = ["molecule", "test", "--all"]
    subprocess.run(command, cwd=ROOT, stdin=subprocess.DEVNULL, preexec_fn=die_with_parent, check=True)
