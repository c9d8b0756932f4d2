"""Today's code takes over what a released version left in the cluster, and what its users wrote for it."""

from __future__ import annotations

import shutil
from collections.abc import Iterator

import pytest
import yaml

from tests.support import examples, workloads
from tests.support.accounts import kubeconfig_for, limited_account
from tests.support.app import ended
from tests.support.configured import NEW_TOKEN, OLD_TOKEN, await_seen, chart, install_configured, ours
from tests.support.playbook import run_playbook
from tests.support.primaries import LASTING, apply, image_of, selector_of, sizes
from tests.support.released import RELEASED_COMMITS, TODAY, Collection, Released
from tests.support.workloads import NEW, OLD

GATED = [{"weight": 50, "pause": "approve"}]
CONFIGURATION = {OLD: ("blue", OLD_TOKEN), NEW: ("green", NEW_TOKEN)}


@pytest.fixture(name="released", scope="session", params=RELEASED_COMMITS)
def released_version(request, tmp_path_factory) -> Released:
    return Released.unpack(RELEASED_COMMITS[request.param], tmp_path_factory.mktemp("released"))


@pytest.fixture(name="app")
def app_with_released_variables(app):
    del app.variables["start_grace"]
    return app


class Surge:
    """Each kind of release installs an application, and has the variables that ask for its new version."""

    def __init__(self, app, released):
        self.app = app.install_web(replicas=2)
        self.new_version = {"image": NEW, "strategy": "surge"}

    def assert_only(self, image):
        self.app.assert_clean(image)
        workloads.await_counts(self.app, *((2, 0) if image == NEW else (0, 2)))


class StatefulSet(Surge):
    def __init__(self, app, released):
        self.app = workloads.install(app, "statefulset", replicas=2)
        self.new_version = {"image": NEW}


class ReplaceWithConfiguration:
    def __init__(self, app, released):
        self.app = install_configured(app)
        self.new_version = {"definition": chart(app.namespace, NEW, *CONFIGURATION[NEW]), "strategy": "replace"}

    def assert_only(self, image):
        app = self.app
        assert (app.image(), sizes(app)) == (image, {"web": 2})
        assert_configured(app, "web", image)
        assert {name for name in ours(app) if "-backup-" not in name} == set()


class Primary:
    def __init__(self, app, released):
        self.app = install_configured(app)
        app.variables.update(strategy="primary", ignore="service_managed")
        ended(released.run(app, "release"), "unchanged")  # the adoption
        apply(app, *chart(app.namespace, NEW, *CONFIGURATION[NEW]))
        self.new_version = {}

    def assert_only(self, image):
        app = self.app
        assert (image_of(app, "web-primary"), sizes(app)) == (image, {"web": 0, "web-primary": 2})
        assert selector_of(app) == {"app": "web-primary"}
        assert_configured(app, "web-primary", image)
        assert {name for name in ours(app) if "-backup-" not in name} == LASTING


def assert_configured(app, deployment, image):
    colour, token = CONFIGURATION[image]
    await_seen(app, {deployment: colour})
    await_seen(app, {deployment: token}, "token")
    assert app.get("HTTPRoute")["spec"] == app.originals["HTTPRoute", "web"]["spec"]


@pytest.fixture(name="case", params=[Surge, ReplaceWithConfiguration, StatefulSet, Primary])
def each_kind_of_release(request, app, released):
    return request.param(app, released)


def open_at_gate(case, released) -> dict:
    opened = ended(released.run(case.app, "release", steps=GATED, **case.new_version), "waiting")
    assert (opened["reason"], opened["canary"]["ready"]) == ("approval", 1)
    return opened


def test_its_open_release_is_resumed_and_then_undone(case, released):
    opened = open_at_gate(case, released)
    assert ended(case.app.run("release"), "waiting")["weight"] == opened["weight"]
    promoted = ended(case.app.run("release", approve=1), "promoted")
    assert promoted["id"] == opened["id"]
    assert events(promoted)[: len(opened["history"])] == events(opened)
    case.assert_only(NEW)
    ended(case.app.run("undo", steps=[50]), "promoted")
    case.assert_only(OLD)


def test_its_open_release_is_aborted(case, released):
    opened = open_at_gate(case, released)
    assert ended(case.app.run("abort"), "aborted", succeeded=True)["id"] == opened["id"]
    case.assert_only(OLD)


def test_its_finished_promotion_is_left_alone_and_can_be_undone(case, released):
    ended(released.run(case.app, "release", steps=[50], **case.new_version), "promoted")
    again = case.app.run("release", **case.new_version)
    ended(again, "unchanged")
    assert again.changed == 0, again.output
    ended(case.app.run("undo", steps=[50]), "promoted")
    case.assert_only(OLD)


def test_it_refuses_a_paused_release_and_its_promotion_can_be_rolled_back(app, released):
    case = Surge(app, released)
    ended(released.run(app, "promote_full", **case.new_version), "promoted")
    app.wait_at(50, image="shop:v3")
    ended(app.run("pause"), "waiting")
    assert "Upgrade the collection" in ended(released.run(app, "release"), "refused")["message"]
    ended(app.run("abort"), "aborted", succeeded=True)
    ended(app.run("rollback"), "promoted")
    case.assert_only(OLD)


def test_it_can_abort_a_release_of_ours_that_needs_no_newer_format(app, released):
    """As a watchdog that has yet to be upgraded would."""
    case = Surge(app, released)
    ended(app.run("promote_full", **case.new_version), "promoted")
    app.wait_at(50, image="shop:v3")
    ended(released.run(app, "abort"), "aborted", succeeded=True)
    ended(app.run("rollback"), "promoted")
    case.assert_only(OLD)


def events(result: dict) -> list[tuple]:
    return [(entry["time"], entry["event"], entry["step"], entry["weight"]) for entry in result["history"]]


def key_paths(value: object, path: str = "") -> Iterator[str]:
    """Such as `.history.event`, for every key at every depth."""
    if isinstance(value, list):
        for item in value:
            yield from key_paths(item, path)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from key_paths(item, f"{path}.{key}")


def test_the_playbook_takes_its_variables_and_gives_its_result_keys(app, released):
    app.install_web(replicas=2)
    checks = [{"http": {"service": "${namespace}/web:80"}, "interval": 0.1}]
    steps = [{"weight": 50, "pause": 0.2}, {"weight": 50, "pause": "approve"}]
    opened = ended(released.run(app, "release", image=NEW, steps=steps, checks=checks), "waiting")
    unset = {name.removeprefix("rollout_"): "" for name in variables_of(released) if name != "rollout_report"}
    promoted = ended(app.play("release", **{**unset, **app.variables, "approve": 2}), "promoted")
    assert {".checks.samples.verdict", ".history.event", ".routes.confirmed_by"} <= set(key_paths(opened))
    assert set(key_paths(opened)) - set(key_paths(promoted)) == set()
    app.assert_clean(NEW)


def variables_of(collection: Collection) -> set[str]:
    """The role's variables, and the two that only the playbooks read."""
    specification = yaml.safe_load((collection.root / "roles/rollout/meta/argument_specs.yml").read_text("utf-8"))
    return {*specification["argument_specs"]["main"]["options"], "rollout_hosts", "rollout_serial"}


def documented_names(entries: dict, path: str) -> Iterator[str]:
    """Options or return values, with their aliases, choices and parts."""
    for name, entry in entries.items():
        yield from (f"{path} {spelling}" for spelling in (name, *entry.get("aliases", [])))
        yield from (f"{path} {name}={choice}" for choice in entry.get("choices", []))
        yield from documented_names(entry.get("suboptions") or entry.get("contains") or {}, f"{path} {name}")


def public_names(collection: Collection) -> set[str]:
    playbooks = {path.stem for path in collection.root.glob("playbooks/*.yml")}
    task_files = {path.stem for path in collection.root.glob("roles/rollout/tasks/*.yml")}
    names = {f"playbook {name}" for name in playbooks}
    names |= {f"entry point {name}" for name in task_files & {"main", *playbooks}}
    names |= {f"variable {name}" for name in variables_of(collection)}

    runtime = yaml.safe_load((collection.root / "meta/runtime.yml").read_text("utf-8"))
    modules = {*collection.public_modules(), *runtime["plugin_routing"]["modules"]}
    for group, members in runtime["action_groups"].items():
        names |= {f"module {name} in group {group}" for name in modules.intersection(members)}
    for module, page in collection.documentation(*modules).items():
        names.update(documented_names(page["doc"]["options"], f"module {module} option"))
        names.update(documented_names(page["return"], f"module {module} returns"))
    return names


def test_its_public_names_all_exist(released):
    promised = public_names(released)
    assert promised >= {
        *("playbook undo", "entry point undo", "variable rollout_steps", "module finalize_routing in group k8s"),
        *("module batch_partition option state", "module traffic_weight returns routes"),
    }
    assert promised - public_names(TODAY) == set()


def test_its_hand_written_playbook_releases(app, released, tmp_path):
    app.install_web(replicas=2)
    playbook = shutil.copy(released.root / "examples/modules.yml", tmp_path)
    run = run_playbook(playbook, {"shop_namespace": app.namespace, "shop_image": NEW, "shop_pause": 0})
    assert run.rc == 0, run.output
    app.assert_clean(NEW)


def test_its_example_role_is_enough_to_promote_abort_and_undo(app, released, monkeypatch):
    app.install_web(replicas=2)
    monkeypatch.setattr(examples, "EXAMPLES", released.root / "examples")
    app.variables["kubeconfig"] = kubeconfig_for(app.sandbox, {"token": limited_account(app.api, app.namespace)})
    run = app.run("release", image=NEW, steps=[50])
    assert [route["kind"] for route in ended(run, "promoted")["routes"]] == ["HTTPRoute"]
    (warning,) = [line for line in run.output.splitlines() if "WARNING" in line]
    assert "for lack of a permission" in warning
    app.wait_at(50, image="shop:v3")
    ended(app.run("abort"), "aborted", succeeded=True)
    ended(app.run("undo", steps=[50]), "promoted")
    app.assert_clean(OLD)
