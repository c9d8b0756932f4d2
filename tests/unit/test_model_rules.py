"""The pure rules under everything else: arithmetic, documents, names, selectors and images."""

from __future__ import annotations

import json
import re
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.progressive.delivery.plugins.module_utils._errors import InvalidInput
from ansible_collections.progressive.delivery.plugins.module_utils._input.steps import parse_steps
from ansible_collections.progressive.delivery.plugins.module_utils._model import (
    capacity,
    documents,
    marks,
    selectors,
    templates,
)
from ansible_collections.progressive.delivery.plugins.module_utils._model.codec import decode, encode
from ansible_collections.progressive.delivery.plugins.module_utils._model.kinds import DEPLOYMENT, Ref
from ansible_collections.progressive.delivery.plugins.module_utils._model.scope import ServicePair
from ansible_collections.progressive.delivery.plugins.module_utils._model.steps import (
    Amount,
    Destination,
    Step,
    Traffic,
)
from tests.support.documents import DOCUMENTS

REPLICAS, PERCENT = st.integers(1, 2000), st.integers(0, 100)


@given(PERCENT, REPLICAS)
def test_a_side_gets_the_fewest_pods_that_carry_its_weight(weight, replicas):
    pods = capacity.pods_for(weight, replicas)
    assert 100 * (pods - 1) < weight * replicas <= 100 * pods


@given(st.integers(0, 2500), REPLICAS)
def test_stable_is_given_as_much_as_its_ready_pods_carry_and_no_more(ready, replicas):
    stable_weight = 100 - capacity.weight_beyond(ready, replicas)
    assert capacity.pods_for(stable_weight, replicas) <= ready
    assert stable_weight == 100 or capacity.pods_for(stable_weight + 1, replicas) > ready


@given(REPLICAS, PERCENT, PERCENT)
def test_replace_keeps_one_stable_pod_its_traffics_pods_and_the_total(replicas, percent, stable_weight):
    canary = Amount(percent, percent=True).of(replicas)
    stable = capacity.stable_under_replace(replicas, canary, stable_weight)
    assert max(1, capacity.pods_for(stable_weight, replicas)) <= stable <= replicas <= stable + canary


@given(REPLICAS, PERCENT, st.integers(1, 50))
def test_a_climb_reaches_the_replicas_in_strides(replicas, percent, stride):
    start = replicas * percent // 100
    sizes = capacity.climb(start, replicas, stride)
    assert sizes[-1] == replicas
    assert all(0 <= after - before <= stride for before, after in pairwise([start, *sizes]))


@pytest.mark.parametrize(
    ("limit", "round_up", "pods"), [(2, True, 2), ("25%", True, 3), ("25%", False, 2), ("0%", True, 0)]
)
def test_rolling_limits_of_ten_pods_round_as_kubernetes_does(limit, round_up, pods):
    assert capacity.rolling_limit(limit, 10, round_up) == pods


@given(st.integers(0, 50), st.integers(0, 50))
def test_a_split_adds_up_to_100(weight, other):
    split = ServicePair("web", "web-canary").split(Traffic(weight, destinations=[Destination(other, "baseline")]))
    assert sum(split.values()) == 100
    assert (split.get("web-canary", 0), split.get("web-baseline", 0)) == (weight, other)


@given(DOCUMENTS, DOCUMENTS)
def test_a_merge_patch_turns_one_document_into_the_other(before, after):
    patch = documents.merge_patch(before, after)
    assert documents.merged(before, patch) == after
    assert (patch == {}) == (before == after)


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ({"ports": [{"port": 80}]}, True),
        ({"clusterIP": None}, True),
        ({"type": None}, False),
        ({"ports": []}, False),
        ({"ports": [{"port": 81}]}, False),
    ],
)
def test_the_servers_defaults_are_no_difference(wanted, expected):
    assert documents.contains({"type": "ClusterIP", "ports": [{"port": 80, "protocol": "TCP"}]}, wanted) is expected


def test_steps_survive_storage_and_a_format_that_gains_fields():
    steps = parse_steps({"steps": [10, {"experiment": {"weight": 5}}, {"match": {"path": "/a"}, "pause": "approve"}]})
    assert decode(list[Step], json.loads(json.dumps(encode(steps)))) == steps
    assert decode(Traffic, {"weight": 5, "later": 1}) == Traffic(5)


@given(st.from_regex(r"[a-z][-a-z0-9]{0,90}[a-z]", fullmatch=True))
def test_a_suffixed_name_is_valid_and_tells_long_names_apart(name):
    assert re.fullmatch(r"[a-z][-a-z0-9]{0,55}-canary", marks.suffixed(name, "canary"))
    assert marks.suffixed(name + "a", "canary") != marks.suffixed(name + "b", "canary")


def test_a_name_stays_within_its_part_of_the_path():
    assert Ref(DEPLOYMENT, "a/b", "c?d").path == "/apis/apps/v1/namespaces/a%2Fb/deployments/c%3Fd"


@pytest.mark.parametrize(
    ("operator", "query", "selected"),
    [
        ("In", "tier in (a)", [True, False, False]),
        ("NotIn", "tier notin (a)", [False, True, True]),
        ("Exists", "tier", [True, True, False]),
        ("DoesNotExist", "!tier", [False, False, True]),
    ],
)
def test_selector_operators(operator, query, selected):
    selector = {"matchExpressions": [{"key": "tier", "operator": operator, "values": ["a"]}]}
    assert selectors.as_query(selector) == query
    assert [selectors.selects(selector, labels) for labels in ({"tier": "a"}, {"tier": "b"}, {})] == selected


def pod_template(init: str, **images: str) -> dict:
    containers = [{"name": name, "image": image} for name, image in images.items()]
    return {"spec": {"containers": containers, "initContainers": [{"name": "init", "image": init}]}}


@pytest.mark.parametrize(
    ("old", "new"),
    [("shop:v1", "shop:v2"), ("docker.io/library/shop", "shop@sha256:ab"), ("hub:5000/shop:v1", "hub:5000/shop:v2")],
)
def test_an_image_goes_to_every_container_of_its_repository(old, new):
    changed = templates.with_images(pod_template(old, web=old, proxy="envoy:1"), new)
    assert templates.images(changed) == {"web": new, "proxy": "envoy:1", "init": new}


def test_an_image_of_another_repository_needs_a_single_container():
    changed = templates.with_images(pod_template("tools:1", web="shop:v1"), "store:v2")
    assert templates.images(changed) == {"web": "store:v2", "init": "tools:1"}
    with pytest.raises(InvalidInput, match="Give a map by container"):
        templates.with_images(pod_template("tools:1", web="shop:v1", proxy="envoy:1"), "store:v2")


def test_a_restart_is_not_another_version():
    template = pod_template("tools:1", web="shop:v1")
    restarted = {**template, "metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}}
    assert templates.same_version(template, restarted)
    assert not templates.same_version(template, {**template, "metadata": {"annotations": {"checksum": "1"}}})


STAFF, BASELINE_TENTH = [{"headers": {"x-staff": "1"}}], [Destination(10, side="baseline")]


@pytest.mark.parametrize(
    ("before", "after", "exceeds"),
    [
        (Traffic(10), Traffic(11), True),
        (Traffic(10), Traffic(10), False),
        (Traffic(50, sticky=True), Traffic(10, sticky=True), False),
        (Traffic(50), Traffic(0, match=STAFF), True),
        (Traffic(50, match=STAFF), Traffic(10, match=STAFF), False),
        (Traffic(mirror=20), Traffic(mirror=30), True),
        (Traffic(mirror=20), Traffic(mirror=10), False),
        (Traffic(10), Traffic(10, destinations=BASELINE_TENTH), True),
        (Traffic(10, destinations=BASELINE_TENTH), Traffic(10, destinations=[Destination(5, side="baseline")]), False),
        (Traffic(10, match=STAFF, destinations=BASELINE_TENTH), Traffic(10, match=STAFF), False),
    ],
)
def test_traffic_exceeds_only_what_sends_new_pods_less(before, after, exceeds):
    assert after.exceeds(before) == exceeds
