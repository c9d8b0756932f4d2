"""For every router and any sequence of steps: each state means what it says, and a restore gives back the original."""

from __future__ import annotations

import copy
import functools
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.progressive.delivery.plugins.module_utils._input.steps import parse_traffic
from ansible_collections.progressive.delivery.plugins.module_utils._routers import weighted
from tests.support.memory_cluster import NAMESPACE, MemoryRelease
from tests.support.newer_routers import NEWER_EXAMPLES
from tests.support.router_contract import MATCH, assert_routed, is_possible
from tests.support.router_examples import EXAMPLES, OLDER_EXAMPLES

ALL = {**EXAMPLES, **OLDER_EXAMPLES, **NEWER_EXAMPLES}
del ALL["virtualserverroute"], ALL["tlsroute"]  # each shares its description with another
EDITING = [name for name, example in ALL.items() if example.router not in ("nginx", "emissary", "traefik_ingress")]


@st.composite
def states(draw, example):
    state = {"weight": draw(st.sampled_from([0, 1, 100]) | st.integers(0, 100))}
    extras = {"match": MATCH, "mirror": draw(st.integers(1, 100)), "sticky": True}
    if state["weight"] < 100:
        extras["destinations"] = [{"side": "baseline", "weight": draw(st.integers(1, 100 - state["weight"]))}]
    for key, value in extras.items():
        if draw(st.booleans()) and is_possible(example, {**state, key: value}):
            state[key] = value
    return state


def add_a_rule(release: MemoryRelease) -> None:
    """Another writer changes each list that we write, so that no field holds our value any more."""
    for router in release.routers:
        spec = release.cluster.get(router.ref)["spec"]
        if router.name == "alb":
            spec["rules"].append({"host": "added.test", "http": {"paths": []}})
            continue
        if router.name == "openshift":
            spec.setdefault("alternateBackends", []).append({"kind": "Service", "name": "added", "weight": 0})
        for key in ("rules", "http", "tls", "tcp", "routes"):
            if isinstance(spec.get(key), list):
                others = [rule for rule in spec[key] if "'other" in str(rule) and "'web" not in str(rule)]
                for rule in others:
                    rule["edited"] = True
                if not others:
                    spec[key].append({"host": "added.test", "match": [{"port": 1}]})


@pytest.mark.parametrize("name", ALL)
@settings(max_examples=25)
@given(data=st.data())
def test_any_sequence_of_steps_routes_as_asked_and_is_restored(name, data):
    example = ALL[name]
    release = MemoryRelease(example.objects(NAMESPACE))
    original = release.contents()
    assert {router.name for router in release.routers} == {example.router}
    for state in data.draw(st.lists(states(example), min_size=1, max_size=4)):
        assert release.refusals(**state) == ""
        release.set(**state)
        assert not release.set(**state)
        assert_routed(example, state, functools.partial(release.where, example.model))
        read_back = max(router.weight() for router in release.routers)
        assert read_back == pytest.approx(state["weight"], abs=2 if "appmesh" in name or example.router == "f5" else 0)
    release.restore()
    assert release.contents() == original


@pytest.mark.parametrize("name", EDITING)
@settings(max_examples=25)
@given(data=st.data())
def test_a_restore_keeps_what_others_wrote_meanwhile_and_nothing_of_ours(name, data):
    example = ALL[name]
    release, untouched = (MemoryRelease(example.objects(NAMESPACE)) for _each in range(2))
    release.set(**data.draw(states(example)))
    add_a_rule(release)
    add_a_rule(untouched)
    if data.draw(st.booleans()):
        release.set(**data.draw(states(example)))
    release.restore()
    assert release.contents() == untouched.contents()


@pytest.mark.parametrize("name", EDITING)
@settings(max_examples=25)
@given(data=st.data())
def test_strip_undoes_mutate_with_no_journal_to_help(name, data):
    """The owner's numbers are lost then, so only the proportions can come back."""
    example = ALL[name]
    release = MemoryRelease(example.objects(NAMESPACE))
    state = data.draw(states(example))
    if example.router == "traefik":  # its stand-ins are known from the record
        state.update(mirror=0, sticky=False)
    for router in release.routers:
        item = release.cluster.get(router.ref)
        item["metadata"].setdefault("annotations", {})
        original = copy.deepcopy(item)
        router.strip(item)
        assert item == original
        router.mutate(item, parse_traffic(state))
        router.strip(item)
        assert without_weights(item) == without_weights(original)
    assert_routed(example, {}, functools.partial(release.where, example.model))


def without_weights(item: dict) -> str:
    return re.sub(r',? ?"weight": ?"?\d+m?"?', "", json.dumps(item, sort_keys=True).replace("\\", ""))


@given(
    st.lists(st.integers(0, 1_000_000), min_size=1, max_size=5).filter(any),
    st.integers(0, 100),
    st.sampled_from([100, 999, 1_000_000]),
)
def test_divided_weights_fit_the_limit_and_keep_every_share(original, percent, limit):
    original = weighted.fitted(original, limit)
    shares = [[100 - percent, percent]] + [[100]] * (len(original) - 1)
    exact = [weight * share for weight, group in zip(original, shares, strict=True) for share in group]
    parts = weighted.divided(original, shares, limit)
    assert max(parts) <= limit
    assert [part > 0 for part in parts] == [part > 0 for part in exact]
    for part, wanted in zip(parts, exact, strict=True):
        assert part / sum(parts) == pytest.approx(wanted / sum(exact), abs=len(parts) / limit)
