"""`adopt` under load, from objects laid out as each controller leaves them."""

from __future__ import annotations

import contextlib
import json
import os
import random

import pytest

from tests.support import manifests
from tests.support.accounts import grant_features, kubeconfig_for, limited_account
from tests.support.app import SAFE_DRAIN, SAFE_SETTLE, ended
from tests.support.controllers import LAYOUTS, REPLICAS, assert_adopted
from tests.support.fault_proxy import FaultProxy
from tests.support.router_examples import mostly_soak
from tests.support.sweep import MOMENTS, SOAK_RATE, Guillotine, Point

# Those that the sandbox's router serves.
LOADED = (
    *("argo_basic", "argo_gateway", "argo_reference", "argo_blue_green", "argo_ping_pong", "argo_nginx"),
    *("argo_traefik", "flagger_gateway", "flagger_nginx", "flagger_traefik", "kruise", "kruise_paused"),
)
FEWEST_WRITES = {"argo_gateway": 26, "flagger_gateway": 44, "kruise": 6}


def install(app, layout, drain=0):
    LAYOUTS[layout].install(app, drain).variables.update(settle=SAFE_SETTLE, confirm=True)


@pytest.mark.parametrize("layout", mostly_soak(LAYOUTS, "argo_nginx"))
def test_an_adoption_and_then_a_release_lose_no_request(app, layout, record_property):
    install(app, layout, drain=SAFE_DRAIN * (layout in ("argo_basic", "argo_ping_pong")))
    token = limited_account(app.api, app.namespace)
    grant_features(app.api, app.namespace)
    app.variables["kubeconfig"] = kubeconfig_for(app.sandbox, {"token": token})
    with app.load(rate=SOAK_RATE) if layout in LOADED else contextlib.nullcontext() as load:
        ended(app.play("adopt"), "adopted")
        assert_adopted(app, LAYOUTS[layout].kind)
        ended(app.run("release", workload="web", confirm=None, image="shop:v2", steps=[50]), "promoted")
    if load:
        record_property("sweep", (1, load.total, len(load.failed)))
        assert (load.failed, set(load.versions)) == ([], {"v1", "v2"})


def test_the_plan_and_a_refusal_change_nothing(app):
    install(app, "flagger_gateway")
    before = app.versions()
    run = app.play("adopt", confirm=None)
    assert (ended(run, "unchanged")["reason"], run.changed) == ("unconfirmed", 0)
    assert f"delete Secret {app.namespace}/token-primary" in run.output
    run = app.play("adopt", ["--check", "--diff"])
    assert ended(run, "unchanged")["reason"] == "check_mode"
    assert "--- before: HTTPRoute" in run.output
    assert "c2VzYW1l" not in run.output
    assert "It has: canary/web." in ended(app.play("adopt", workload="canary/wbe"), "refused")["message"]
    assert app.versions() == before


@pytest.mark.soak
@pytest.mark.parametrize("layout", ["argo_gateway", "flagger_gateway"])
def test_the_owners_next_apply_meets_no_conflict_with_us(app, layout):
    install(app, layout)
    ended(app.run("adopt", settle=0), "adopted")
    owners = [entry for item in app.api.snapshot(app.namespace).values() for entry in item["metadata"]["managedFields"]]
    assert [entry["manager"] for entry in owners].count("progressive.delivery") == 1  # of the copy
    app.api.apply(manifests.deployment(app.namespace, image="shop:v2", replicas=REPLICAS), manager="owner")


@pytest.mark.soak
@pytest.mark.parametrize("layout", ["argo_gateway", "flagger_gateway", "kruise"])
def test_the_controllers_own_file_names_what_to_adopt(app, layout, tmp_path):
    install(app, layout)
    live = app.get(LAYOUTS[layout].kind)
    manifest = {**{key: live[key] for key in ("apiVersion", "kind", "spec")}, "metadata": {"name": "web"}}
    (tmp_path / "web.yml").write_text(json.dumps(manifest))
    app.variables.update(workload=None, resource=tmp_path / "web.yml", settle=0)
    ended(app.play("adopt"), "adopted")
    assert_adopted(app, LAYOUTS[layout].kind)
    run = app.play("release", image="shop:v2", steps=[50], confirm=None)
    assert (ended(run, "promoted")["workload"], app.image()) == ("deployment/web", "shop:v2")


def kill_points():
    """One runs in CI, and PD_SWEEP_SAMPLE says how many of each layout the soak runs."""
    chance, count = random.Random(20), int(os.environ.get("PD_SWEEP_SAMPLE", 5))
    for layout, writes in FEWEST_WRITES.items():
        for place, write in enumerate(chance.sample(range(1, writes + 1), min(count, writes))):
            point = Point("adoption", chance.choice(MOMENTS), "adopt", write)
            marks = [] if (layout, place) == ("flagger_gateway", 0) else [pytest.mark.soak]
            yield pytest.param(layout, point, marks=marks, id=f"{layout}-{point}")


class TestKillSweep:
    @pytest.mark.parametrize(("layout", "point"), list(kill_points()))
    def test_a_killed_adoption_is_finished_by_the_next(self, app, layout, point, record_property):
        install(app, layout)
        with app.load(rate=SOAK_RATE) as load:
            with FaultProxy(app.sandbox) as proxy:
                guillotine = Guillotine(proxy, point)
                running = app.start("adopt", kubeconfig=proxy.kubeconfig)
                guillotine.on_fall = running.kill
                killed = running.wait()
            assert guillotine.fallen, killed.output
            run = app.run("adopt")
            assert run.rc == 0, run.output
            assert_adopted(app, LAYOUTS[layout].kind)
            ended(app.run("release", workload="web", confirm=None, image="shop:v2", steps=[100]), "promoted")
        record_property("sweep", (1, load.total, len(load.failed)))
        assert load.failed == []
