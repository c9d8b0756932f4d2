"""Several workloads in one rule, released at the same time, on every router that edits lists of backends."""

from __future__ import annotations

import copy
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.progressive.delivery.plugins.module_utils._input.steps import parse_traffic
from tests.support.memory_cluster import NAMESPACE, MemoryRelease
from tests.support.newer_routers import NEWER_EXAMPLES
from tests.support.router_contract import MATCH, is_possible
from tests.support.router_examples import EXAMPLES, OLDER_EXAMPLES

NEWER = ("contour", "apisix", "openshift", "virtualserver")
ALL = {**EXAMPLES, **OLDER_EXAMPLES, **{name: NEWER_EXAMPLES[name] for name in NEWER}}
WEIGHTED = [name for name, example in ALL.items() if example.router not in ("nginx", "emissary")]


def shared(name: str, web: int, other: int) -> list[dict]:
    """The example, with `/mixed` shared at these weights."""
    objects = ALL[name].objects(NAMESPACE)
    if ALL[name].router == "smi":
        objects[4]["spec"]["backends"] = [{"service": "web", "weight": 80}, {"service": "other", "weight": 20}]
    if name == "openshift":
        objects[4]["spec"]["to"]["weight"] = 80
        objects[4]["spec"]["alternateBackends"] = [{"kind": "Service", "name": "other", "weight": 20}]
    if name == "traefikservice":
        objects[4]["spec"]["weighted"]["services"] = objects[5]["spec"]["routes"][2]["services"]
        objects[5]["spec"]["routes"][2]["services"] = objects[5]["spec"]["routes"][0]["services"]
    weights = {"80": web, "20": other}
    return json.loads(re.sub(r'(weight\\?": ?)(80|20)\b', lambda m: f"{m[1]}{weights[m[2]]}", json.dumps(objects)))


@st.composite
def states(draw, name, workload):
    state = {"weight": draw(st.sampled_from([0, 10, 33, 100]))}
    extras = {"match": MATCH[:1], "mirror": 10, "sticky": True}
    if ALL[name].router == "istio" and workload == "other":
        del extras["mirror"]  # a route has one
    if ALL[name].router == "smi":
        del extras["match"]  # it needs the whole TrafficSplit
    for key, value in extras.items():
        if draw(st.booleans()) and is_possible(ALL[name], {**state, key: value}):
            state[key] = value
    return state


@pytest.mark.parametrize("name", WEIGHTED)
@settings(max_examples=10)
@given(data=st.data(), weights=st.sampled_from([(1, 1), (80, 20), (3, 7)]))
def test_in_any_interleaving_each_gets_its_share_neither_sees_drift_and_the_weights_end_as_they_began(
    name, data, weights
):
    if ALL[name].router == "f5":  # they must add up to 100
        weights = [100 * weight // sum(weights) for weight in weights]
    objects = shared(name, *weights)
    first = MemoryRelease(objects)
    original, releases, now = first.contents(), {"web": first}, {"web": {}, "other": {}}
    plans = {workload: data.draw(st.lists(states(name, workload), min_size=1, max_size=3)) for workload in now}
    for workload in data.draw(st.permutations([key for key, plan in plans.items() for _move in range(len(plan) + 1)])):
        if workload not in releases:
            releases[workload] = MemoryRelease(copy.deepcopy(objects[2:]), beside=first)
        releases[workload].cluster.forget()
        if plans[workload]:
            now[workload] = plans[workload].pop()
            for router in releases[workload].routers:
                router.apply(parse_traffic(now[workload]))
                router.unlist_drained(parse_traffic(now[workload]))
        else:
            now[workload] = {}
            releases[workload].restore()
        for key, release in releases.items():
            assert all(router.carries(parse_traffic(now[key])) for router in release.routers), key
        expected = {}
        for (key, state), weight in zip(now.items(), weights, strict=True):
            percent = state.get("weight", 0)
            expected |= {key: (100 - percent) * weight / sum(weights), f"{key}-canary": percent * weight / sum(weights)}
        shares = first.where(ALL[name].model, "/mixed").shares
        assert shares == pytest.approx({key: share for key, share in expected.items() if share}, abs=1.5)
    assert first.contents() == original
