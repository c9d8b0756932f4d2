"""The reference pages and the example Role keep up with the code."""

from __future__ import annotations

import re

import pytest
import yaml

from ansible_collections.progressive.delivery.plugins.module_utils._input import matches, steps, yaml_text
from ansible_collections.progressive.delivery.plugins.module_utils._input.waves import wave_sizes
from ansible_collections.progressive.delivery.plugins.module_utils._operations.results import blank
from ansible_collections.progressive.delivery.plugins.module_utils._routers import undrivable
from ansible_collections.progressive.delivery.plugins.module_utils._routers.registry import DISCOVERED
from ansible_collections.progressive.delivery.plugins.module_utils._state.record import MAX_HISTORY
from ansible_collections.progressive.delivery.plugins.plugin_utils._variables import INPUTS, check_names
from tests.sandbox.processes import ROOT
from tests.support.examples import EXAMPLES, example_objects, yaml_blocks


def table(page: str, heading: str) -> dict[str, str]:
    """The first two columns of the first table with this heading."""
    text = (ROOT / "docs" / page).read_text().partition(f"\n## {heading}\n")[2]
    rows = re.search(r"^\|-.*\n((\|.*\n)+)", text, re.MULTILINE)[1].splitlines()
    return {row.split("|")[1].strip(): row.split("|")[2].strip() for row in rows}


def documented(*headings: str) -> set[str]:
    return {
        name for heading in headings for cell in table("variables.md", heading) for name in re.findall(r"\w+", cell)
    }


def test_the_modules_page_shows_the_example_that_is_run():
    assert yaml_blocks("modules.md") == [(EXAMPLES / "modules.yml").read_text()]


def test_the_reference_has_every_variable_step_key_and_result_key():
    assert documented("What to release", "How", "This run") == INPUTS
    assert documented("Step keys") == set(steps._KEYS)
    assert documented("Result keys") == blank().keys()


@pytest.mark.parametrize(
    ("row", "limit"),
    [
        ("Steps", steps.MAX_STEPS),
        ("Entries in one `match`", matches.MAX_MATCHES),
        ("Manifests", yaml_text.MAX_BYTES >> 20),
        ("Nesting", yaml_text.MAX_DEPTH),
        ("Values, with YAML aliases expanded", yaml_text.MAX_VALUES),
        ("History", MAX_HISTORY),
    ],
)
def test_the_stated_limits_are_the_real_ones(row, limit):
    assert f"{limit:,}" in table("variables.md", "Limits")[row].split()


def test_the_steps_in_the_reference_are_valid():
    (block,) = yaml_blocks("variables.md")
    parsed = steps.parse_steps({"steps": yaml.safe_load(block)["rollout_steps"]})
    assert [step.traffic.weight for step in parsed] == [0, 5, 25, 50]


def test_the_fleets_page_has_real_variables_and_true_waves():
    group = yaml.safe_load(yaml_blocks("fleets.md")[0])["shop"]
    for variables in group["hosts"].values():
        check_names({**group["vars"], **variables})
    for serial, waves in table("fleets.md", "Waves").items():
        assert str(wave_sizes(serial.strip("`").replace("unset", ""), 10, 10)) == f"[{waves}]"


def test_the_example_role_lets_discovery_list_every_route_kind():
    rules = [rule for item in example_objects("rbac.yml", "shop") for rule in item.get("rules", [])]
    listed = {(g, r) for rule in rules if "list" in rule["verbs"] for g in rule["apiGroups"] for r in rule["resources"]}
    kinds = [kind for router in (*DISCOVERED, *undrivable.KINDS) for kind in router.kinds]
    assert {(kind.group, kind.plural) for kind in kinds} - listed == set()
