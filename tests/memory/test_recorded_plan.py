"""A `release` that goes on with an open one refuses a plan that differs from the record's."""

from __future__ import annotations

import json

import pytest

from tests.support.app import ended
from tests.support.primaries import install_adopted

STEPS = [{"weight": 10, "pause": 1}, 50]
CHECK = {"name": "smoke", "http": {"url": "http://127.0.0.1:1/"}}


@pytest.fixture(name="waiting")
def release_after_its_first_step(app):
    app.install_web(replicas=2).variables["pause"] = None
    ended(app.run("release", image="shop:v2", steps=STEPS, pause=2, until_step=1), "waiting")
    return app


@pytest.mark.parametrize(
    "other",
    [
        {"pause": "approve"},
        {"pause": 1},
        {"steps": [10, 60]},
        {"steps": [{"weight": 10, "pause": 5}, 50]},
        {"checks": [CHECK]},
        {"deadline": "1h"},
        {"strategy": "replace"},
        {"tolerance": 1},
        {"metadata": {"labels": {"team": "a"}}},
    ],
    ids=str,
)
def test_another_value_is_refused_and_leaving_it_out_works(waiting, other):
    before = waiting.versions()
    assert f"another rollout_{next(iter(other))}" in ended(waiting.run("release", **other), "refused")["message"]
    assert waiting.versions() == before
    ended(waiting.run("release"), "promoted")


@pytest.mark.parametrize("same", [{"steps": STEPS}, {"pause": "2s"}, {"steps": STEPS, "pause": 2}], ids=str)
@pytest.mark.parametrize("by_0_1_0", [False, True])
def test_any_part_of_the_same_plan_is_welcome(waiting, same, by_0_1_0):
    if by_0_1_0:
        record = {name: value for name, value in waiting.record().items() if name != "pause"}
        waiting.patch("ConfigMap", "web-deployment-rollout", {"data": {"release": json.dumps(record)}})
    ended(waiting.run("release", **same), "promoted")


@pytest.mark.parametrize(("command", "phase"), [("abort", "aborted"), ("promote_full", "promoted")])
def test_a_playbook_that_has_no_use_for_the_plan_takes_any(waiting, command, phase):
    ended(waiting.run(command, steps=[5], pause="approve"), phase, succeeded=True)


def test_a_primarys_settings_cannot_change_in_a_release(app):
    install_adopted(app).wait_at(50)
    assert (
        "track_config cannot change" in ended(app.run("release", primary={"track_config": False}), "refused")["message"]
    )
    ended(app.run("release", primary={"track_config": True}), "promoted")
