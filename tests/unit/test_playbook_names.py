"""The task that concludes a run is given its playbook's name as the command."""

from __future__ import annotations

import pytest

from ansible_collections.progressive.delivery.plugins.module_utils._input.request import parse_request
from tests.sandbox.processes import ROOT


@pytest.mark.parametrize("playbook", sorted(path.stem for path in (ROOT / "playbooks").glob("*.yml")))
def test_every_playbook_is_a_known_command(playbook):
    assert parse_request({"command": playbook}).run.command == playbook
