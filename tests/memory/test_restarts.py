"""Restarts: those that a reloader makes during a release, and one that is itself released."""

from __future__ import annotations

import hashlib
import json

import pytest

from tests.support import workloads
from tests.support.app import ended
from tests.support.configured import await_seen, chart, install_configured, settings, web
from tests.support.primaries import image_of, install_adopted
from tests.support.workloads import NEW, OLD

RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"


def by_variable(template, value):
    container = template["spec"]["containers"][0]
    others = [entry for entry in container.get("env", []) if not entry["name"].startswith("STAKATER_")]
    container["env"] = [*others, {"name": "STAKATER_SETTINGS_CONFIGMAP", "value": value}]


def by_annotation(template, value):
    template["metadata"].setdefault("annotations", {})["reloader.stakater.com/last-reloaded-from"] = value


def reload(app, stamp, value):
    template = app.get(app.kind)["spec"]["template"]
    stamp(template, value)
    workloads.change(app, {"template": template})


def run_reloader(app, stamp):
    """Stakater Reloader: whenever the data of `settings` changes, it stamps the template of `web` with its hash."""

    def data_hash():
        return hashlib.sha256(json.dumps(app.get("ConfigMap", "settings")["data"]).encode()).hexdigest()

    def watch():
        known = data_hash()
        app.clock.when(lambda: data_hash() != known, lambda: (reload(app, stamp, data_hash()), watch()))

    watch()


def restart_at(time):
    return {"metadata": {"annotations": {RESTARTED_AT: time}}}


@pytest.mark.parametrize("stamp", [by_variable, by_annotation])
class TestReloader:
    @pytest.mark.parametrize("install", [install_configured, install_adopted])
    @pytest.mark.parametrize("image", [OLD, NEW])
    def test_its_stamp_is_no_drift_and_no_new_version(self, app, stamp, install, image):
        run_reloader(install(app), stamp)
        for colour in ("green", "red"):
            new = chart(app.namespace, image, colour)
            ended(app.run("release", definition=new, steps=[50]), "promoted")
            await_seen(app, {"web" if install is install_configured else "web-primary": colour})
            ended(app.run("release", definition=new), "unchanged")

    @pytest.mark.parametrize("stamped_before", [False, True])
    @pytest.mark.parametrize("ending", ["abort", "release"])
    def test_a_later_run_goes_either_way_from_a_stamped_template(self, app, stamp, stamped_before, ending):
        run_reloader(install_configured(app), stamp)
        if stamped_before:
            reload(app, stamp, "earlier")
            app.await_rolled_out()
        app.wait_at(100, image=None, definition=chart(app.namespace, NEW, "green"))
        app.modules()("batch_partition", state="promoted", wait=False)
        app.clock.sleep(1)
        ended(app.run(ending), "aborted" if ending == "abort" else "promoted", succeeded=True)
        await_seen(app, {"web": "blue" if ending == "abort" else "green"})
        assert app.image() == (OLD if ending == "abort" else NEW)

    def test_an_abort_takes_the_image_back_from_the_original_of_a_primary(self, app, stamp):
        run_reloader(install_adopted(app), stamp)
        app.wait_at(50, image=None, definition=chart(app.namespace, NEW, "green"))
        ended(app.run("abort"), "aborted", succeeded=True)
        assert image_of(app, "web") == OLD

    @pytest.mark.parametrize(("ending", "image"), [("abort", OLD), ("promote_full", NEW)])
    def test_a_kind_that_changes_in_place_goes_either_way(self, app, stamp, ending, image):
        workloads.install(app, "statefulset").wait_at(40)
        reload(app, stamp, "rotated")
        assert app.run(ending).rc == 0
        app.await_rolled_out()
        assert (app.image(), len(app.pods(image))) == (image, 5)
        assert "rotated" in json.dumps(app.get(app.kind)["spec"])


@pytest.mark.parametrize("spelling", workloads.KINDS)
def test_a_restart_is_released_in_steps_and_can_be_aborted(app, spelling):
    workloads.install(app, spelling, routed=True, image="shop:latest")
    app.variables.update(image="shop:latest", patch=restart_at("2031-01-01T00:00:00Z"))
    first = workloads.uids(app)
    app.wait_at(40, image="shop:latest")
    restarted = workloads.uids(app) - first
    assert len(restarted) == 2
    assert "another version" in ended(app.run("release", patch=restart_at("2032")), "refused")["message"]
    ended(app.run("abort"), "aborted", succeeded=True)
    app.clock.sleep(5)
    assert workloads.uids(app).isdisjoint(restarted)
    app.assert_clean("shop:latest")

    second = workloads.uids(app)
    ended(app.run("release", steps=[40]), "promoted")
    assert workloads.uids(app).isdisjoint(second)
    ended(app.run("release"), "unchanged")


def test_a_primary_is_restarted_once(app):
    install_adopted(app)
    app.variables.update(patch=restart_at("2031-01-01T00:00:00Z"), steps=[50])
    before = workloads.uids(app)
    ended(app.run("release"), "promoted")
    assert workloads.uids(app).isdisjoint(before)
    for version in ({}, {"patch": None}, {"patch": None, "image": OLD}):
        ended(app.run("release", **version), "unchanged")


def test_a_manifest_restarts_only_with_a_later_time_than_the_workload_has(app):
    workloads.install(app, "deployment")
    for year, phase in ((2031, "promoted"), (2031, "unchanged"), (2029, "unchanged")):
        manifest = workloads.manifest(app.namespace, "deployment")
        manifest["spec"]["template"]["metadata"].update(restart_at(f"{year}-01-01T00:00:00Z")["metadata"])
        ended(app.run("promote_full", definition=[manifest]), phase)


def test_latest_again_says_how_to_pull_it_and_that_works(app):
    workloads.install(app, "deployment", image="shop:latest")
    run = app.run("release", image="shop:latest")
    ended(run, "unchanged")
    advice = run.output.partition("rollout_patch to ")[2].splitlines()[0]
    ended(app.run("promote_full", image="shop:latest", patch=advice), "promoted")


def restarted_manifest(ns, time):
    manifest = web(ns)
    manifest["spec"]["template"]["metadata"].update(restart_at(time)["metadata"])
    return manifest


@pytest.mark.parametrize(
    ("time", "phase"),
    [("2031-01-01T09:00:00Z", "promoted"), ("2031-01-01T11:00:00+05:00", "unchanged"), ("1925100000", "promoted")],
)
def test_times_are_compared_across_zones_and_any_other_new_value_restarts(app, time, phase):
    ns = app.namespace
    install_configured(app, *chart(ns)[:2], restarted_manifest(ns, "2031-01-01T10:00:00+02:00"))
    ended(app.run("promote_full", definition=[restarted_manifest(ns, time)]), phase)


def test_new_data_and_a_restart_in_one_manifest_are_one_release(app):
    install_configured(app)
    documents = [settings(app.namespace, "green"), restarted_manifest(app.namespace, "2131-01-01T00:00:00Z")]
    for phase in ("promoted", "unchanged"):
        ended(app.run("promote_full", definition=documents), phase)


@pytest.mark.parametrize("spelling", ["deployment", "statefulset", "daemonset"])
@pytest.mark.parametrize("ending", ["abort", "promote_full"])
def test_someone_restarts_the_workload_during_a_release_of_a_restart(app, spelling, ending):
    workloads.install(app, spelling, routed=True)
    app.variables["patch"] = restart_at("2031-01-01T00:00:00Z")
    first = workloads.uids(app)
    app.wait_at(40, image=OLD)
    workloads.change(app, {"template": restart_at("2031-01-01T00:05:00Z")})
    result = app.run(ending).result
    if ending == "abort":
        assert result["phase"] == "aborted"
    elif spelling == "deployment":
        assert result["phase"] == "promoted"
    else:
        assert (result["phase"], "Someone restarted" in result["message"]) == ("aborted", True)
    app.await_rolled_out()
    app.assert_nothing_left()
    assert workloads.uids(app).isdisjoint(first)


def test_a_variable_of_the_users_own_is_released_although_it_starts_like_a_reloaders(app):
    workloads.install(app, "deployment")
    patch = {"spec": {"containers": [{"name": "web", "env": [{"name": "STAKATER_URL", "value": "here"}]}]}}
    ended(app.run("promote_full", patch=patch), "promoted")
    assert "STAKATER_URL" in json.dumps(app.get(app.kind)["spec"])
