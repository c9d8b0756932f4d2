"""Single values, steps and waves as people type them."""

from __future__ import annotations

import contextlib
import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.progressive.delivery.plugins.module_utils._errors import InvalidInput
from ansible_collections.progressive.delivery.plugins.module_utils._input import values
from ansible_collections.progressive.delivery.plugins.module_utils._input.request import parse_scope_options
from ansible_collections.progressive.delivery.plugins.module_utils._input.steps import MAX_STEPS, parse_steps
from ansible_collections.progressive.delivery.plugins.module_utils._input.version import parse_version
from ansible_collections.progressive.delivery.plugins.module_utils._input.waves import wave_sizes
from ansible_collections.progressive.delivery.plugins.module_utils._model.steps import Amount
from ansible_collections.progressive.delivery.plugins.plugin_utils._variables import check_names

WORDS = ["weight", "pods", "pause", "name", "match", "headers", "experiment", "kind", "items", "10%", "5m", "approve"]
TEXT = st.sampled_from(WORDS) | st.text("[]{}:,-&*!%#'\" \n\t01.amx", max_size=12) | st.text(max_size=8)
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


@pytest.mark.parametrize(
    ("parse", "spellings", "meaning"),
    [
        (values.duration, [90, 90.0, "90", " 90s ", "90 S", "1m30s", "1.5m", "1 min 30 secs", "90 seconds"], 90),
        (values.duration, ["1h30m", "1H 30M", "1.5 hrs", "90 minutes\r\n"], 5400),
        (values.duration, [0.5, ".5", "500ms"], 0.5),
        (values.duration, [0, "0", "0s"], 0),
        (values.percentage, [10, 10.0, "10", "10%", " 10 % ", "10.0", "+10", "010"], 10),
        (values.amount, [2, "2", " 2 "], Amount(2)),
        (values.amount, ["20%", "20 %"], Amount(20, percent=True)),
        (values.boolean, [True, "true", "True", " YES ", "on", 1], True),
        (values.boolean, [False, "false", "No", "off", "0"], False),
        (values.object_name, ["web", " Web ", "WEB\r\n"], "web"),
        (values.listed, ["a,b", "a, b", "a;b", "a\r\nb\r\n", "a,\nb", "[a, b]", '["a","b"]', ["a", "b"]], ["a", "b"]),
        (values.listed, ["- a\n- b", "\ufeff- a\r\n- b", "---\n# two\n- a\n- b\n"], ["a", "b"]),
        (values.listed, ["[]", []], []),
        (values.structured, ["my-app: shop:v2", '{"my-app": "shop:v2"}'], {"my-app": "shop:v2"}),
        (values.structured, ["registry:5000/shop:v2"], "registry:5000/shop:v2"),
    ],
)
def test_every_spelling_gives_the_same_value(parse, spellings, meaning):
    assert [parse(spelling, "it") for spelling in spellings] == [meaning] * len(spellings)


@pytest.mark.parametrize(
    ("parse", "inputs", "message"),
    [
        (values.duration, [-1, "soon", "1,5s", "1:30", "5 weeks", "m", True, float("inf"), "nan"], "such as 90s"),
        (values.percentage, [101, -1, 0.1, "12.5%", "ten", "10%%", True], "from 0 to 100"),
        (values.amount, ["1.5", "-1", "two", [1]], "a count such as 2"),
        (values.boolean, ["maybe", 2], "true or false"),
        (values.text, [1.10, True, ["a"]], "in quotes"),
        (values.object_name, ["a b", "../secrets", "web?x=1", "-web", "x" * 254], "not a Kubernetes name"),
        (values.listed, ["10%,", "10,,50"], "ends a value at the first space"),
        (values.listed, ["[10,"], "not valid YAML or JSON at line"),
        (values.mapping, ["text", [1]], "expected a map"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused_with_its_name_and_the_fix(parse, inputs, message):
    for value in inputs:
        with pytest.raises(InvalidInput, match=f"^it: .*{message}"):
            parse(value, "it")


@given(st.integers(0, 10**6))
def test_a_printed_duration_reads_back(seconds):
    assert values.duration(values.spelt_duration(seconds), "it") == seconds


@given(st.lists(st.integers(0, 100), min_size=1, max_size=6), st.sampled_from([",", ", ", ";", "\r\n"]))
def test_steps_mean_the_same_in_every_form(weights, separator):
    maps = [{" Weight": f"{weight}%"} for weight in weights]
    forms = [separator.join(f"{weight}%" for weight in weights), str(weights), maps, json.dumps(maps), yaml.dump(maps)]
    expected = parse_steps({"steps": weights})
    assert [step.traffic.weight for step in expected] == weights
    assert [parse_steps({"steps": form}) for form in forms] == [expected] * len(forms)


def test_what_a_step_leaves_out_follows_from_the_rest():
    given_steps = [{"pods": 2}, {"weight": 30, "pause": "Approve"}, {"match": {"headers": {"x": "y"}}, "pause": 0}]
    steps = parse_steps({"steps": given_steps, "pause": "5m"})
    assert [(step.batch.pods.of(10), step.traffic_for(10).weight, step.pause, step.gate) for step in steps] == [
        (2, 20, 300, False),
        (3, 30, 0, True),
        (1, 0, 0, False),
    ]


@pytest.mark.parametrize("unset", [None, "", "  "])
def test_unset_steps_are_the_default(unset):
    steps = parse_steps({"steps": unset, "pause": unset})
    assert [(step.traffic.weight, step.pause) for step in steps] == [(10, 60), (25, 60), (50, 60)]


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([{"wieght": 10}], "Did you mean weight?"),
        ([{"weight": 10, "Weight": 20}], "given twice"),
        ([{"pause": "1m"}], "give a weight or pods"),
        ([{"weight": 10, "pods": 0}], "traffic to 0 pods"),
        ([{"weight": 10, "name": "a"}, {"weight": 20, "name": "A"}], "could also mean another step"),
        ([{"weight": 10, "name": "2"}], "could also mean another step"),
        ([{"experiment": {"weight": 60}}], "add up to 120%"),
        ([], "give 1 to 100 steps"),
        ([1] * (MAX_STEPS + 1), "not 101"),
    ],
)
def test_a_bad_step_is_refused(steps, message):
    with pytest.raises(InvalidInput) as raised:
        parse_steps({"steps": steps})
    assert message in str(raised.value)


@pytest.mark.parametrize("option", ["steps", "pause", "image", "patch", "definition", "services", "routes", "ignore"])
@given(value=ANYTHING)
def test_any_value_is_read_or_refused_and_never_crashes(option, value):
    for parse in (parse_steps, parse_version, parse_scope_options):
        with contextlib.suppress(InvalidInput):
            assert parse({option: value}) == parse({option: value})


@pytest.mark.parametrize(
    ("serial", "forks", "sizes"),
    [
        ("", 50, [10]),
        (None, 4, [4, 4, 2]),
        (3, 50, [3, 3, 3, 1]),
        ("25%", 50, [2, 2, 2, 2, 2]),
        ("1%", 50, [1] * 10),
        ("1, 30%, 100%", 50, [1, 3, 6]),
        ("[1, 7]", 5, [1, 5, 2, 2]),
        (["1", "100%"], 5, [1, 5, 4]),
    ],
)
def test_ten_hosts_go_in_these_waves(serial, forks, sizes):
    assert wave_sizes(serial, 10, forks) == sizes


@given(st.lists(st.integers(1, 100), min_size=1), st.sampled_from(["", "%"]), st.integers(1, 300), st.integers(1, 60))
def test_waves_hold_every_host_and_never_exceed_forks(numbers, unit, hosts, forks):
    sizes = wave_sizes([f"{number}{unit}" for number in numbers], hosts, forks)
    assert sum(sizes) == hosts
    assert all(1 <= size <= forks for size in sizes)


@pytest.mark.parametrize("serial", [0, "0%", [], "-1", "1,", "half"])
def test_a_bad_wave_is_refused(serial):
    with pytest.raises(InvalidInput, match=r"^rollout_serial: "):
        wave_sizes(serial, 10, 5)


@pytest.mark.parametrize("name", ["rollout_stepz", "Rollout_Steps", "rolout_steps", "rollouts_steps", "rollout-steps"])
def test_a_misspelt_variable_is_reported_with_the_nearest_name(name):
    with pytest.raises(InvalidInput, match=f"^{name} is not a variable .* Did you mean rollout_steps"):
        check_names({name: "10"})


def test_only_the_misspelt_variable_is_reported():
    others = {"rollout_steps": 1, "rollback_image": 1, "my_rollout_image": 1, "rollout_status": {"changed": False}}
    with pytest.raises(InvalidInput, match=r"^rollout_imgae is not [^.]*\. Did you mean rollout_image\?$"):
        check_names({**others, "rollout_imgae": 1})
