"""Putting back the fields that a release changed, and their owners."""

from __future__ import annotations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.progressive.delivery.plugins.module_utils._errors import Refused
from ansible_collections.progressive.delivery.plugins.module_utils._model import marks
from ansible_collections.progressive.delivery.plugins.module_utils._model.documents import clone
from ansible_collections.progressive.delivery.plugins.module_utils._state import ownership, undo
from tests.support.documents import DOCUMENTS

FIELDS = st.sets(st.sampled_from("abcde"))


def annotated(text: str) -> dict:
    return {"metadata": {"name": "web", "annotations": {marks.UNDO: text}}}


@given(DOCUMENTS, DOCUMENTS)
def test_any_change_is_undone_from_its_annotation_and_undoing_twice_is_harmless(before, after):
    stored = undo.to_annotation("web-1", {"route": undo.differences(before, after)})
    release_id, topics = undo.from_annotation(annotated(stored))
    live = clone(after)
    for _attempt in range(2):
        undo.revert(live, topics["route"])
        assert (release_id, live) == ("web-1", before)


def test_what_someone_else_changed_since_is_kept():
    before = {"spec": {"replicas": 10, "rules": [1]}}
    after = {"spec": {"replicas": 5, "rules": [1, 2], "selector": {"pin": "x"}}}
    live = {"spec": {"replicas": 7, "rules": [1, 2], "selector": {"pin": "x", "theirs": "y"}}}
    undo.revert(live, undo.differences(before, after))
    assert live == {"spec": {"replicas": 7, "rules": [1], "selector": {"theirs": "y"}}}


@pytest.mark.parametrize("text", ["", "{", "[]", '{"format": 1}', '{"format": 1, "id": "a", "topics": {"x": [1]}}'])
def test_an_unreadable_annotation_counts_as_none(text):
    assert undo.from_annotation(annotated(text)) == ("", {})


def test_an_annotation_of_a_newer_format_is_refused():
    with pytest.raises(Refused, match="newer version"):
        undo.from_annotation(annotated(f'{{"format": {marks.FORMAT + 1}}}'))


def entries(**owned: set[str] | str) -> list[dict]:
    """managedFields in which each manager owns these fields of the spec. `us` is the collection."""
    return [
        {
            "manager": marks.FIELD_MANAGER if manager == "us" else manager,
            "operation": "Apply" if manager == "helm" else "Update",
            "fieldsV1": {"f:spec": {f"f:{name}": {} for name in fields}},
        }
        for manager, fields in owned.items()
        if fields
    ]


def owners(managed: list[dict]) -> dict:
    return {entry["manager"]: entry["fieldsV1"] for entry in managed if entry}


@given(FIELDS, FIELDS, FIELDS, FIELDS)
def test_fields_taken_in_two_writes_go_back_to_all_their_owners(helm, kubectl, first, second):
    def after_taking(taken: set[str]) -> list[dict]:
        return entries(helm=helm - taken, kubectl=kubectl - taken, us=taken & (helm | kubectl))

    saved = ownership.remember(ownership.remember([], after_taking(set())), after_taking(first))
    assert owners(ownership.returned(saved, after_taking(first | second))) == owners(after_taking(set()))


def test_a_field_that_someone_took_meanwhile_stays_theirs():
    saved = ownership.remember([], entries(helm="ab"))
    assert owners(ownership.returned(saved, entries(kubectl="a", us="b"))) == owners(entries(kubectl="a", helm="b"))


def test_a_new_field_goes_to_whoever_applies_its_relatives():
    saved = ownership.remember([], entries(kubectl="a", helm="b"))
    returned = ownership.returned(saved, entries(kubectl="a", helm="b", us="c"))
    assert owners(returned) == owners(entries(kubectl="a", helm="bc"))


def test_with_no_other_owner_the_list_is_cleared_in_the_servers_spelling():
    assert ownership.returned([], entries(us="a")) == [{}]
