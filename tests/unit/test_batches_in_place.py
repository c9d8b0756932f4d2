"""The pure parts of batches in place."""

from __future__ import annotations

import math
from collections import Counter
from datetime import datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.progressive.delivery.plugins.module_utils._cluster.clock import Clock
from ansible_collections.progressive.delivery.plugins.module_utils._errors import InvalidInput
from ansible_collections.progressive.delivery.plugins.module_utils._input.steps import parse_abort_steps
from ansible_collections.progressive.delivery.plugins.module_utils._model import capacity, selectors
from ansible_collections.progressive.delivery.plugins.module_utils._model.selectors import parse_selector
from ansible_collections.progressive.delivery.plugins.module_utils._model.steps import Amount
from ansible_collections.progressive.delivery.plugins.module_utils._model.strategic import patched
from ansible_collections.progressive.delivery.plugins.module_utils._workloads.partitioned.daemonset import (
    eviction_order,
    is_schedulable,
)
from ansible_collections.progressive.delivery.plugins.module_utils._workloads.pins import busiest
from ansible_collections.progressive.delivery.plugins.module_utils._workloads.pods import is_ready, is_starting


def pod(name: str, ready: bool = True, phase: str = "Running", created: int = 0, cost: str = "0", hash: str = "a"):
    metadata = {"name": name, "creationTimestamp": f"2030-01-01T00:00:0{created}Z", "labels": {"hash": hash}}
    metadata["annotations"] = {"controller.kubernetes.io/pod-deletion-cost": cost}
    return {"metadata": metadata, "status": {"phase": phase, "conditions": [{"type": "Ready", "status": str(ready)}]}}


@pytest.mark.parametrize(("percent", "left"), [(0, 6), (20, 4), (50, 3), (100, 0)])
def test_a_rollback_counts_within_the_pods_that_need_it(percent, left):
    assert capacity.left_after(Amount(percent, percent=True), 10, 4) == left


@given(st.integers(1, 5000), st.data())
def test_a_partition_written_as_a_percentage_holds_exactly_as_many_pods(replicas, data):
    pods = data.draw(st.integers(0, replicas))
    written = capacity.as_percentage(pods, replicas)
    assert (written if isinstance(written, int) else math.ceil(int(written[:-1]) * replicas / 100)) == pods


def test_one_percent_of_150_is_written_as_a_count():
    assert (capacity.as_percentage(148, 150), capacity.as_percentage(8, 10)) == (148, "80%")


@given(st.lists(st.integers(0, 30), min_size=1, max_size=6), st.integers(0, 30))
def test_labelling_fills_each_batch_once_however_it_is_interrupted(planned, done):
    places = capacity.open_places(planned, {})
    assert (len(places), places) == (max(planned), sorted(places, reverse=True))
    assert capacity.open_places(planned, Counter(places[:done])) == places[done:]


@pytest.mark.parametrize(
    ("given_steps", "shown"),
    [("", []), ("20, 50%", ["20%", "50%"]), ([{"pods": "2"}, {"pods": "50%"}], ["2", "50%"]), ("[{pods: 1}]", ["1"])],
)
def test_abort_steps_are_read_like_steps(given_steps, shown):
    assert [str(step) for step in parse_abort_steps({"abort_steps": given_steps})] == shown


@pytest.mark.parametrize("bad", [150, [{"weight": 10}], [{}], "20,", [10] * 101])
def test_bad_abort_steps_are_refused(bad):
    with pytest.raises(InvalidInput, match="abort_steps"):
        parse_abort_steps({"abort_steps": bad})


@pytest.mark.parametrize(
    ("text", "chosen"),
    [
        ("pool=early", True),
        (" pool == early , example.com/zone ", True),
        ("pool!=early", False),
        ("pool in (late, early),!gpu", True),
        ("example.com/zone notin (a,b)", False),
        ("gpu", False),
    ],
)
def test_node_selectors_mean_what_they_do_to_kubectl(text, chosen):
    assert selectors.selects(parse_selector(text, "nodes"), {"pool": "early", "example.com/zone": "a"}) == chosen


@pytest.mark.parametrize("text", ["pool=a,", "pool in a", "=a", "pool: early", "pool in (a"])
def test_what_is_no_selector_is_refused(text):
    with pytest.raises(InvalidInput, match=r"nodes: .* is not a label selector"):
        parse_selector(text, "nodes")


@pytest.mark.parametrize(
    ("patch", "result"),
    [
        ({"env": [{"name": "B"}]}, {"env": [{"name": "A", "value": "1"}, {"name": "B"}], "args": ["x"]}),
        ({"env": [{"name": "A", "value": None}], "args": ["y"]}, {"env": [{"name": "A"}], "args": ["y"]}),
        ({"env": [{"name": "A", "$patch": "delete"}], "args": None}, {"env": []}),
        ({"env": [{"$patch": "replace"}, {"name": "B"}]}, {"env": [{"name": "B"}], "args": ["x"]}),
        ({"$patch": "replace", "args": []}, {"args": []}),
    ],
)
def test_a_strategic_patch_merges_lists_by_key(patch, result):
    assert patched({"env": [{"name": "A", "value": "1"}], "args": ["x"]}, patch) == result


@pytest.mark.parametrize("patch", [{"env": [{"value": "1"}]}, {"env": ["A"]}, {"$retainKeys": ["env"]}])
def test_a_patch_that_cannot_be_merged_is_refused(patch):
    with pytest.raises(InvalidInput, match="patch: "):
        patched({}, patch)


def test_daemon_pods_go_pending_then_unready_then_cheapest_then_newest():
    order = [
        pod("pending", ready=False, phase="Pending", cost="9"),
        pod("unready", ready=False, created=5),
        pod("cheap", cost="-1"),
        pod("newer", created=2, cost="nonsense"),
        pod("older", created=1),
    ]
    assert eviction_order(order[::-1]) == order


@pytest.mark.parametrize(
    ("toleration", "counted"),
    [({"operator": "Exists"}, True), ({"key": "dead", "operator": "Exists", "effect": "NoExecute"}, False)],
)
def test_a_tainted_node_counts_only_for_a_pod_that_tolerates_it(toleration, counted):
    node = {"spec": {"taints": [{"key": "dead", "effect": "NoSchedule"}, {"key": "b", "effect": "PreferNoSchedule"}]}}
    assert is_schedulable(node, {"spec": {"tolerations": [toleration]}}) == counted


def test_a_pin_goes_to_most_ready_pods_and_then_to_the_later_revision():
    assert busiest("hash", [pod("1"), pod("2", False, hash="b", created=1), pod("3", False, hash="b")]) == {"hash": "a"}
    assert busiest("hash", [pod("1"), pod("2", hash="b", created=1)]) == {"hash": "b"}
    assert busiest("hash", []) == {}


@pytest.mark.parametrize("gate", [True, False])
def test_a_pod_that_is_being_updated_in_place_is_not_ready_yet(gate):
    updating = {**pod("1"), "spec": {"readinessGates": [{"conditionType": "InPlaceUpdateReady"}]}}
    updating["status"]["conditions"].append({"type": "InPlaceUpdateReady", "status": str(gate)})
    assert is_ready(updating) == gate


def ago(hours: int) -> str:
    return f"{datetime.now(timezone.utc) - timedelta(hours=hours):%Y-%m-%dT%H:%M:%SZ}"


@pytest.mark.parametrize(
    ("made", "gate_moved", "ready", "waiting", "starting"),
    [
        (0, None, False, "ContainerCreating", True),
        (0, None, True, None, False),
        (0, None, False, "CrashLoopBackOff", False),
        (2, None, False, "ContainerCreating", False),
        (2, 0, False, None, True),
        (3, 2, False, None, False),
    ],
)
def test_a_pod_is_starting_while_it_is_young_and_may_get_ready(made, gate_moved, ready, waiting, starting):
    item = {**pod("1", ready), "spec": {"readinessGates": [{"conditionType": "InPlaceUpdateReady"}]}}
    item["metadata"]["creationTimestamp"] = ago(made)
    item["status"]["containerStatuses"] = [{"state": {"waiting": {"reason": waiting}} if waiting else {}}]
    if gate_moved is not None:
        gate = {"type": "InPlaceUpdateReady", "status": "True", "lastTransitionTime": ago(gate_moved)}
        item["status"]["conditions"].append(gate)
    assert is_starting(item, within=3600, clock=Clock()) == starting
