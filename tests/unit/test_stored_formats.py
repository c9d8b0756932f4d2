"""What earlier versions stored in a cluster still opens whole. The samples came from open releases; never edit them."""

from __future__ import annotations

import json
from pathlib import Path

import pytest

from ansible_collections.progressive.delivery.plugins.module_utils._errors import Refused
from ansible_collections.progressive.delivery.plugins.module_utils._model import marks
from ansible_collections.progressive.delivery.plugins.module_utils._model.codec import encode
from ansible_collections.progressive.delivery.plugins.module_utils._model.documents import contains
from ansible_collections.progressive.delivery.plugins.module_utils._state import undo
from ansible_collections.progressive.delivery.plugins.module_utils._state.store import parse_record, record_ref

STORED = Path(__file__).parent / "stored"
SAMPLES = {f"{path.parent.name}/{path.stem}": json.loads(path.read_text()) for path in sorted(STORED.glob("*/*.json"))}


def config_map(data):
    return {
        "metadata": {"namespace": "shop", "name": "web", "labels": {"progressive.delivery/record": "true"}},
        "data": data,
    }


def test_every_format_has_samples():
    assert {name.partition("/")[0] for name in SAMPLES} == {str(number + 1) for number in range(marks.FORMAT)}


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_record_loses_nothing(sample):
    data = SAMPLES[sample]["record"]
    record = parse_record(config_map(data))
    assert contains(encode(record), json.loads(data["release"]))
    assert (record.phase, record.traffic.weight, record.batch.pods.of(4)) == ("waiting", 50, 2)
    assert record_ref(record.workload).name == f"web-{record.workload.kind.name.lower()}-rollout"


@pytest.mark.parametrize("sample", SAMPLES)
def test_undo_annotations_lose_nothing(sample):
    assert SAMPLES[sample]["undo"]
    for annotation in SAMPLES[sample]["undo"].values():
        release_id, topics = undo.from_annotation(
            {"metadata": {"annotations": {"progressive.delivery/undo": annotation}}}
        )
        assert contains({"format": 1, "id": release_id, "topics": encode(topics)}, json.loads(annotation))


def test_a_stored_digest_still_recognises_our_value():
    annotation = SAMPLES["1/deployment"]["undo"]["Deployment/web"]
    _id, topics = undo.from_annotation({"metadata": {"annotations": {"progressive.delivery/undo": annotation}}})
    shrunken = {"spec": {"replicas": 2}}
    undo.revert(shrunken, topics["size"])
    assert shrunken == {"spec": {"replicas": 4}}


def test_a_newer_format_is_refused():
    with pytest.raises(Refused, match="Upgrade"):
        parse_record(config_map({"format": str(marks.FORMAT + 1), "release": "{}"}))
