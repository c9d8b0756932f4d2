"""What earlier versions stored in a cluster still opens whole. The samples came from real runs; never edit them."""

from __future__ import annotations

import base64
import json
import zlib
from pathlib import Path

import pytest

from ansible_collections.progressive.delivery.plugins.module_utils._errors import Refused
from ansible_collections.progressive.delivery.plugins.module_utils._input.router_kinds import parse_router_kinds
from ansible_collections.progressive.delivery.plugins.module_utils._model import marks
from ansible_collections.progressive.delivery.plugins.module_utils._model.codec import decode, encode
from ansible_collections.progressive.delivery.plugins.module_utils._model.documents import contains
from ansible_collections.progressive.delivery.plugins.module_utils._model.kinds import DEPLOYMENT, Kind, Ref
from ansible_collections.progressive.delivery.plugins.module_utils._model.router_kinds import RouterKind
from ansible_collections.progressive.delivery.plugins.module_utils._routers.declared.router import DESCRIPTION
from ansible_collections.progressive.delivery.plugins.module_utils._state import archive, undo
from ansible_collections.progressive.delivery.plugins.module_utils._state.store import (
    Store,
    parse_record,
    record_ref,
    stored_form,
)

STORED = Path(__file__).parent / "stored"
SAMPLES = {f"{path.parent.name}/{path.stem}": json.loads(path.read_text()) for path in sorted(STORED.glob("*/*.json"))}
OPEN = [name for name in SAMPLES if name not in ("2/soaking", "2/soak_rolled_back")]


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
    assert sample not in OPEN or (record.phase, record.traffic.weight, record.batch.pods.of(4)) == ("waiting", 50, 2)
    assert record_ref(record.workload).name == f"web-{record.workload.kind.name.lower()}-rollout"


@pytest.mark.parametrize("sample", OPEN)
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


def test_the_keys_beside_a_record_lose_nothing():
    data = SAMPLES["2/paused"]["record"]
    record, store = parse_record(config_map(data)), Store(None, Ref(DEPLOYMENT, "shop", "web"), "run")
    store.take(config_map(data))
    assert encode(store.pause_of(record)) == json.loads(data["pause"])
    assert contains(encode(store.heartbeat), json.loads(data["heartbeat"]))
    (past,) = archive.unpack(store.archive)
    assert contains(encode(past), json.loads(zlib.decompress(base64.b64decode(data["archive"])))[0])
    assert (past.result["phase"], past.configuration[0].backup.name) == ("promoted", "settings-backup-1")


def test_a_stored_description_still_means_the_same():
    (route,) = parse_record(config_map(SAMPLES["2/described"]["record"])).scope.routes
    written = {"name": "turnstile", "kind": "Turnstile", "api": "gates.example.com/v1", "rules": "spec.lanes[*]"}
    written |= {"backends": "targets", "service": "to", "weight": {"field": "share", "max": 1000}}
    assert [decode(RouterKind, route.notes[DESCRIPTION])] == parse_router_kinds(written, "router_kinds")


def test_a_stored_load_and_soak_still_mean_the_same():
    names = ("2/load_and_soak", "2/soaking", "2/soak_rolled_back")
    waiting, soaking, rolled_back = records = [parse_record(config_map(SAMPLES[name]["record"])) for name in names]
    assert (waiting.load, waiting.soak, waiting.soaking) == ({"path": "/cart", "rate": 100}, 300, None)
    assert (soaking.phase, soaking.soaking.id, soaking.soaking.failure) == ("promoted", waiting.id, "")
    assert (rolled_back.undoes.id, rolled_back.undoes.verdicts[-1]["verdict"]) == (waiting.id, "fail")
    assert [stored_form(record)["format"] for record in records] == ["2"] * 3


def test_a_stored_group_still_means_the_same():
    record = parse_record(config_map(SAMPLES["2/group"]["record"]))
    assert (record.group.id, [ref.name for ref in record.group.members]) == (record.id, ["web", "jobs"])
    assert (record.ports[0].moves(record.canary), record.provisions[0].name) == (True, "shop")
    assert (record.group.helm["release"], stored_form(record)["format"]) == ("shop", "2")


def test_a_newer_format_is_refused():
    with pytest.raises(Refused, match="Upgrade"):
        parse_record(config_map({"format": str(marks.FORMAT + 1), "release": "{}"}))


def test_fields_that_a_later_version_added_are_saved_again_at_every_depth():
    stored = json.loads(SAMPLES["1/deployment"]["record"]["release"])
    for holder in (stored, stored["scope"], stored["history"][0], stored["touched"][0]["ref"]["kind"]):
        holder.update(later={"kept": [1]}, entry_for="the name of one of our methods")
    record = parse_record(config_map({"format": "1", "release": json.dumps(stored)}))
    assert record.entry_for(record.touched[0].ref)
    assert contains(json.loads(stored_form(record)["release"]), stored)
    assert contains(encode(record), stored)


@pytest.mark.parametrize(
    ("api_version", "owner"),
    [
        ("apps/v1", "web-job"),
        ("apps.kruise.io/v1beta1", "web-kruise-job"),
        ("batch/v1", "web-batch-job"),
        ("v1", "web-job"),
    ],
)
def test_the_owner_label_for_any_api_group(api_version, owner):
    assert marks.owner_of(Ref(Kind(api_version, "Job", "jobs"), "shop", "web")) == owner
