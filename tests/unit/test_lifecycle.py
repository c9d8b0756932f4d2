"""The table of states: what it allows, that the manual shows it, and that nothing else changes the state."""

from __future__ import annotations

import ast
import copy
import dataclasses
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.progressive.delivery.plugins.module_utils._errors import OutOfOrder
from ansible_collections.progressive.delivery.plugins.module_utils._model.kinds import DEPLOYMENT, Ref
from ansible_collections.progressive.delivery.plugins.module_utils._state import events, lifecycle
from ansible_collections.progressive.delivery.plugins.module_utils._state.record import Record
from tests.sandbox.processes import ROOT
from tests.support.manual import read

STATE = {"stage", "phase", "gate", "passed", "rolled", "promoted"}
ORDER = ["stepping", "promoting", "handing_back", "aborting"]
WEB = Ref(DEPLOYMENT, "shop", "web")
SAMPLE_FIELDS = {"int": 1, "str": "x", "bool": False, "Ref": WEB}
EVENTS = [
    kind(**{field.name: SAMPLE_FIELDS[field.type] for field in dataclasses.fields(kind)})
    for kind in lifecycle.LIFECYCLE
]


def test_the_manual_shows_the_table():
    rows = re.findall(r"^\| `([A-Z]\w+)` \|(.*?)\|(.*?)\|(.*?)\|", read("docs/architecture.md"), re.MULTILINE)
    shown = {event: [re.findall(r"`(\w+)`", cell) for cell in cells] for event, *cells in rows}
    assert shown == {
        kind.__name__: [list(row.allowed_in), [row.stage] * bool(row.stage), [row.phase] * bool(row.phase)]
        for kind, row in lifecycle.LIFECYCLE.items()
    }


@given(st.lists(st.sampled_from(EVENTS[1:]), max_size=25))
def test_no_order_of_events_leads_back_or_promotes_what_was_not_rolled(sequence):
    record = Record(WEB)
    lifecycle.apply(record, events.Opened())
    stages = [record.stage]
    for event in sequence:
        before = copy.deepcopy(record)
        try:
            lifecycle.apply(record, event)
        except OutOfOrder:
            assert record == before
        stages.append(record.stage)
    assert stages == sorted(stages, key=[*ORDER, "closed"].index)
    assert not {"handing_back", "aborting"} <= set(stages)
    assert record.phase == "failed" or (record.stage == "closed") == (record.phase in ("promoted", "aborted"))
    assert record.phase != "promoted" or (record.rolled and record.promoted and "handing_back" in stages)


def test_a_promotion_ends_only_by_the_whole_way():
    way = [events.Opened(), events.Promoting(), events.Rolling(), events.Rolled(), events.Finalising(WEB)]
    way.append(events.Promoted("done"))
    for left_out in range(len(way)):
        record = Record(WEB)
        try:
            for event in way[:left_out] + way[left_out + 1 :]:
                lifecycle.apply(record, event)
        except OutOfOrder:
            pass
        assert record.phase != "promoted"
    record = Record(WEB)
    for event in way:
        lifecycle.apply(record, event)
    assert (record.stage, record.phase, record.message) == ("closed", "promoted", "done")


def changes_of_state(source: str) -> list[int]:
    """The lines that assign a field of the state, make or copy a record with one, or could hide doing so."""
    lines = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and node.attr in STATE:
            if ast.unparse(node.value) != "self":
                lines.append(node.lineno)
        elif isinstance(node, ast.Call):
            called, keywords = ast.unparse(node.func).rpartition(".")[2], {each.arg for each in node.keywords}
            first = ast.unparse(node.args[0]) if node.args else ""
            makes_record = called == "Record" or (called == "replace" and "record" in first)
            if (makes_record and keywords & STATE) or (called in ("setattr", "vars") and "record" in first):
                lines.append(node.lineno)
    return lines


@pytest.mark.parametrize(
    "source",
    [
        "self.record.rolled = True",
        "record.gate, record.step = 0, 1",
        "last.passed += 1",
        "Record(ref, stage=STEPPING)",
        "replace(context.record, phase=KEPT)",
        "setattr(record, name, value)",
    ],
)
def test_the_search_finds_each_way_to_change_the_state(source):
    assert changes_of_state(source) == [1]


def test_nothing_but_the_lifecycle_changes_the_state():
    assert changes_of_state((ROOT / "plugins/module_utils/_state/lifecycle.py").read_text())
    others = (path for path in (ROOT / "plugins").rglob("*.py") if path.name != "lifecycle.py")
    assert {str(path): lines for path in others if (lines := changes_of_state(path.read_text()))} == {}
