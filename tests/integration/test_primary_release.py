"""Releases under the primary strategy."""

from __future__ import annotations

import json
import re
from pathlib import Path

import pytest
import yaml

from tests.support import manifests
from tests.support.app import RECORD, SAFE_SETTLE, ended
from tests.support.configured import (
    NEW_TOKEN,
    OLD_TOKEN,
    assert_no_token_in,
    await_seen,
    chart,
    install_configured,
    ours,
    reading,
    secret,
    settings,
    web,
)
from tests.support.primaries import LASTING, apply, image_of, install_adopted, primary_deployment, selector_of, sizes
from tests.support.sweep import Scenario, kill_sweep
from tests.support.waiting import wait_for

PAUSED = "autoscaling.keda.sh/paused-replicas"


def assert_at_rest(app, image, replicas=2):
    assert (image_of(app, "web-primary"), sizes(app)) == (image, {"web": 0, "web-primary": replicas})
    assert selector_of(app) == {"app": "web-primary"}
    assert app.get("HTTPRoute")["spec"] == app.originals["HTTPRoute", "web"]["spec"]
    everything = [*app.api.snapshot(app.namespace).values(), *app.api.list("ReplicaSet", app.namespace)]
    assert not re.search("progressive.delivery/(undo|stamp)", json.dumps([item["metadata"] for item in everything]))


def assert_unchanged(app, **variables):
    run = app.run("release", **variables)
    ended(run, "unchanged")
    assert run.changed == 0, run.output
    return run


def test_adoption_a_promotion_an_abort_and_the_removal_fail_no_request(app):
    install_configured(app)
    documented = yaml.safe_load(re.search(r"```yaml\n(.*?)```", Path("docs/primary.md").read_text("utf-8"), re.S)[1])
    app.variables.update(settle=SAFE_SETTLE, steps=[50])
    with app.load() as load:
        adopted = app.play("release", **{name.removeprefix("rollout_"): value for name, value in documented.items()})
        assert ended(adopted, "unchanged")["stable"] == {"images": {"web": "shop:v1"}, "pods": 2, "ready": 2}
        assert_at_rest(app, "shop:v1")
        assert_unchanged(app)

        apply(app, web(app.namespace, "shop:v2"))
        ended(app.play("release"), "promoted")
        assert_at_rest(app, "shop:v2")
        assert_unchanged(app)

        apply(app, web(app.namespace, "shop:v3"))
        ended(app.run("release", until_step=1), "waiting")
        assert sizes(app) == {"web": 1, "web-primary": 2}
        ended(app.run("abort"), "aborted", succeeded=True)
        assert_at_rest(app, "shop:v2")

        assert primary_deployment(app, "absent")["primary"] == {}
        app.await_share("v2", 100)
    assert load.failed == []
    answered = {(reply.body["pod"].rsplit("-", 2)[0], reply.version) for reply in load.answers}
    assert answered == {("web", "v1"), ("web-primary", "v1"), ("web", "v2"), ("web-primary", "v2"), ("web", "v3")}
    app.assert_clean("shop:v2")
    assert not primary_deployment(app, "absent")["changed"]
    assert ended(app.run("promote_full", image="shop:v4", settle=0), "promoted")["services"][0]["name"] == "web"


def test_an_applied_key_is_seen_only_by_the_canary_and_undo_brings_the_old_one_back(app):
    ns = install_adopted(app).namespace
    app.variables.update(steps=[50])
    apply(app, settings(ns, "green"))
    ended(app.run("release", until_step=1), "waiting")
    await_seen(app, {"web-primary": "blue", "web": "green"})
    ended(app.run("abort"), "aborted", succeeded=True)
    await_seen(app, {"web-primary": "blue"})
    assert ours(app) == LASTING
    assert "not tried again" in assert_unchanged(app).output

    apply(app, *chart(ns, "shop:v2", "green", NEW_TOKEN))
    ended(app.run("release"), "promoted")
    await_seen(app, {"web-primary": "green"})
    assert_no_token_in(app.record(), app.get("Deployment", "web-primary"))

    ended(app.run("undo"), "promoted")
    await_seen(app, {"web-primary": OLD_TOKEN}, "token")
    assert_at_rest(app, "shop:v1")
    assert (app.image(), app.get("ConfigMap", "settings")["data"]["colour"]) == ("shop:v1", "blue")
    assert_unchanged(app)

    apply(app, settings(ns, "red"))
    ended(app.run("release"), "promoted")
    await_seen(app, {"web-primary": "red"})


def test_a_failed_version_is_not_retried_until_it_changes_or_is_named(app):
    ns = install_adopted(app).namespace
    app.variables.update(steps=[50])
    apply(app, web(ns, "shop:v2-crash"))
    assert ended(app.run("release"), "aborted")["reason"] == "pods_unhealthy"
    assert_unchanged(app)
    ended(app.run("release", image="shop:v2-crash"), "aborted")
    ended(app.run("release", image="shop:v3-crash"), "aborted")
    assert app.image() == "shop:v2-crash"
    assert_unchanged(app)
    apply(app, web(ns, "shop:v4", replicas=3))
    ended(app.run("release"), "promoted")
    assert_at_rest(app, "shop:v4", replicas=3)


def test_a_new_size_that_comes_with_a_new_version_is_not_taken_for_ill_health(app):
    ns = app.namespace
    slow = web(ns)
    slow["spec"]["minReadySeconds"] = 2
    install_adopted(app, slow, settings(ns), secret(ns))
    apply(app, web(ns, "shop:v2", replicas=3))
    ended(app.run("release", steps=[50]), "promoted")
    assert_at_rest(app, "shop:v2", replicas=3)


@pytest.mark.parametrize("record_lost", [False, True])
def test_an_abort_that_interrupts_a_promotion_restores_the_primary(app, record_lost):
    install_adopted(app)
    app.wait_at(100, image=None, definition=chart(app.namespace, "shop:v2", "green"))
    app.modules()("batch_partition", state="promoted")
    await_seen(app, {"web-primary": "green", "web": "green"})
    if record_lost:
        (record,) = app.api.list("ConfigMap", app.namespace, RECORD)
        app.api.delete("ConfigMap", app.namespace, record["metadata"]["name"])
    ended(app.run("abort"), "aborted", succeeded=True)
    await_seen(app, {"web-primary": "blue"})
    assert_at_rest(app, "shop:v1")
    assert (app.image(), ours(app)) == ("shop:v1", LASTING)
    assert app.get("ConfigMap", "settings")["data"]["colour"] == "blue"


def test_what_is_applied_during_a_release_ends_it_and_is_released_next(app):
    ns = install_adopted(app).namespace
    app.variables.update(steps=[50])
    for change in (web(ns, "shop:v3"), settings(ns, "green")):
        apply(app, web(ns, "shop:v2"))
        ended(app.run("release", until_step=1), "waiting")
        app.api.apply(change, manager="owner", force=True)  # the release holds the replicas
        assert ended(app.run("release"), "aborted")["reason"] == "drift"
        ended(app.run("release", until_step=1), "waiting")
        app.api.apply(web(ns, "shop:v4"), manager="owner", force=True)
        ended(app.run("release", supersede=True), "promoted")
    assert_at_rest(app, "shop:v4")
    await_seen(app, {"web-primary": "green"})


def test_the_watchdog_repairs_the_main_service_between_releases_and_during_one(app):
    install_adopted(app)
    apply(app, manifests.service(app.namespace))
    assert selector_of(app) == {"app": "web"}
    assert app.play("watchdog", workload=None).rc == 0
    assert_at_rest(app, "shop:v1")

    app.wait_at(50)
    apply(app, manifests.service(app.namespace))
    assert app.modules()("rollout_watchdog")["to_finish"]
    assert ended(app.run("abort"), "aborted", succeeded=True)["reason"] == "drift"
    assert_at_rest(app, "shop:v1")


def test_a_promotion_copies_the_rollout_settings_the_hpa_and_new_configuration(app):
    ns = app.namespace

    def hpa(most):
        target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
        spec = {"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": most}
        return manifests.resource("autoscaling/v2", "HorizontalPodAutoscaler", ns, "web", spec=spec)

    def bounds(name):
        spec = app.get("HorizontalPodAutoscaler", name)["spec"]
        return spec["scaleTargetRef"]["name"], spec["minReplicas"], spec["maxReplicas"]

    install_adopted(app, *chart(ns), hpa(4))
    changed = reading(web(ns), {"configMapRef": {"name": "other"}})
    changed["spec"].update(revisionHistoryLimit=3, strategy={"rollingUpdate": {"maxSurge": 2}})
    apply(app, settings(ns, "green", "other"), changed, hpa(6))
    ended(app.run("release", steps=[50], until_step=1), "waiting")
    assert (bounds("web"), bounds("web-primary")) == (("web", 1, 6), ("web-primary", 2, 4))
    ended(app.run("release"), "promoted")
    assert (bounds("web"), bounds("web-primary")) == (("web", 2, 6), ("web-primary", 2, 6))
    spec = app.get("Deployment", "web-primary")["spec"]
    assert (spec["revisionHistoryLimit"], spec["strategy"]["rollingUpdate"]["maxSurge"]) == (3, 2)
    assert {name for name in ours(app) if name.startswith(("ConfigMap", "Secret"))} == {"ConfigMap/other-primary"}
    assert_unchanged(app)
    primary_deployment(app, "absent")
    assert (ours(app), bounds("web")) == (set(), ("web", 2, 6))


def test_a_scaled_object_gets_no_temporary_marker_and_ends_as_it_began(app):
    query = 'sum(rate(hits{service=~"web|web-canary"}[1m]))'
    spec = {
        "scaleTargetRef": {"name": "web"},
        "minReplicaCount": 1,
        "idleReplicaCount": 0,
        "advanced": {"horizontalPodAutoscalerConfig": {"name": "web-hpa"}},
        "triggers": [{"type": "prometheus", "metadata": {"query": query}}],
    }
    install_adopted(
        app,
        *chart(app.namespace),
        manifests.resource("keda.sh/v1alpha1", "ScaledObject", app.namespace, "web", spec=spec),
    )

    def scaler(name):
        item = app.get("ScaledObject", name)
        return item["metadata"].get("annotations", {}), item["spec"]

    copied = json.loads(json.dumps(spec).replace("web-hpa", "web-hpa-primary"))
    copied["scaleTargetRef"]["name"] = "web-primary"
    copied["triggers"][0]["metadata"]["query"] = query.replace("web|web-canary", "web-primary|web-primary")
    for image, ending in (("shop:v2", "release"), ("shop:v3", "abort")):
        assert (scaler("web"), scaler("web-primary")) == (({PAUSED: "0"}, spec), ({}, copied))
        app.wait_at(100, image=image)
        assert (PAUSED in scaler("web")[0], scaler("web")[1]["minReplicaCount"]) == (False, 2)
        assert app.run(ending).rc == 0
    assert (scaler("web"), scaler("web-primary")) == (({PAUSED: "0"}, spec), ({}, copied))
    primary_deployment(app, "absent")
    app.assert_clean("shop:v2")


def test_with_no_route_the_service_is_switched_and_a_refusal_comes_before_the_adoption(app):
    app.install(*chart(app.namespace), manifests.service(app.namespace))
    app.variables.update(strategy="primary", ignore="service_managed", image="shop:v2")
    before = app.versions()
    refusal = ended(app.run("release"), "refused")["message"]
    assert ("goes blue/green" in refusal, "replace" in refusal) == (True, False)
    rehearsed = app.run("release", check_mode=True, steps=[100], definition=[secret(app.namespace, NEW_TOKEN)])
    assert ended(rehearsed, "unchanged")["message"] == "Check mode. A real run would end as promoted."
    assert f"would create Deployment {app.namespace}/web-primary" in rehearsed.output
    assert app.versions() == before

    app.wait_at([{"pods": "100%", "weight": 0}])
    assert (selector_of(app), sizes(app)) == ({"app": "web-primary"}, {"web": 2, "web-primary": 2})
    assert ended(app.run("abort"), "aborted", succeeded=True)
    assert app.wait_at(100)["weight"] == {"requested": 100, "effective": 100}
    assert selector_of(app) == {"app": "web"}
    ended(app.run("release"), "promoted")
    assert (selector_of(app), image_of(app, "web-primary")) == ({"app": "web-primary"}, "shop:v2")
    assert "served by a primary" in ended(app.run("release", strategy="surge"), "refused")["message"]
    other = app.run("release", workload="web-primary", strategy=None, image="shop:v3")
    assert "Release its original" in ended(other, "refused")["message"]


def test_modules_alone_run_a_release_and_a_baseline_reads_the_old_configuration(app):
    ns = install_adopted(app).namespace
    call = app.modules(settle=0)
    apply(app, settings(ns, "green"))
    call("batch_partition", pods=1, baseline=True)
    await_seen(app, {"web-primary": "blue", "web-baseline": "blue", "web": "green"})
    call("traffic_weight", weight=20)
    assert not call("primary_deployment")["changed"]
    assert call("primary_deployment", state="promoted")["phase"] == "promoted"
    await_seen(app, {"web-primary": "green"})

    apply(app, web(ns, "shop:v2"), secret(ns, NEW_TOKEN))
    assert call("primary_deployment", state="promoted")["primary"]["images"] == {"web": "shop:v2"}
    assert not call("primary_deployment", state="promoted")["changed"]
    assert_at_rest(app, "shop:v2")


def install_for_the_sweep(app):
    settle, app.variables["settle"] = app.variables["settle"], 0
    install_adopted(app)
    app.variables.update(settle=settle, definition=chart(app.namespace, "shop:v2", "green", NEW_TOKEN))
    wait_for(lambda: len(app.pods()) == 2, 30, "the original's pods to go")
    app.await_share("v1", 100, count=20)


def all_old_or_all_new(app, promoted):
    image, colour = ("shop:v2", "green") if promoted else ("shop:v1", "blue")
    assert_at_rest(app, image)
    await_seen(app, {"web-primary": colour})
    assert (app.image(), app.get("ConfigMap", "settings")["data"]["colour"]) == (image, colour)
    backups = {f"{name}-backup-{app.record()['number']}" for name in ("ConfigMap/settings", "Secret/keys")}
    assert ours(app) == LASTING | (backups if promoted else set())


TestKillSweep = kill_sweep(Scenario(install_for_the_sweep, check_end=all_old_or_all_new))


def test_removal_with_an_unreleased_version_applied_leaves_the_original_whole(app):
    install_adopted(app)
    apply(app, web(app.namespace, "shop:v2"))
    primary_deployment(app, "absent")
    assert (image_of(app, "web"), app.get("Deployment")["status"]["readyReplicas"]) == ("shop:v1", 2)


def test_a_deleted_canary_service_is_drift(app):
    install_adopted(app)
    app.wait_at(50)
    app.api.delete("Service", app.namespace, "web-canary")
    assert app.modules()("rollout_watchdog")["to_finish"]
    assert app.record()["reason"] == "drift"


def test_an_abort_keeps_the_whole_of_what_the_user_applied_over_a_named_version(app):
    def with_extra(image, colour):
        deployment = web(app.namespace, image)
        pod = deployment["spec"]["template"]["spec"]
        pod["volumes"] = [{"name": "extra", "configMap": {"name": "extra"}}]
        pod["containers"][0]["volumeMounts"] = [{"name": "extra", "mountPath": "/extra"}]
        return settings(app.namespace, colour, "extra"), deployment

    install_adopted(app)
    app.wait_at(50, image=None, definition=list(with_extra("shop:v2", "green")))
    for item in with_extra("shop:v3", "red"):
        app.api.apply(item, "owner", force=True)  # the release owns these fields for now
    theirs = app.get("Deployment")["spec"]["template"]
    ended(app.run("abort"), "aborted", succeeded=True)
    assert app.get("Deployment")["spec"]["template"] == theirs
    assert app.get("ConfigMap", "extra")["data"]["colour"] == "red"
