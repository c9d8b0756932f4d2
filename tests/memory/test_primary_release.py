"""Releases under the primary strategy."""

from __future__ import annotations

import json

import pytest

from tests.support import manifests
from tests.support.app import RECORD, ended
from tests.support.configured import (
    NEW_TOKEN,
    await_seen,
    chart,
    ours,
    secret,
    settings,
    web,
)
from tests.support.primaries import LASTING, apply, image_of, install_adopted, primary_deployment, selector_of, sizes
from tests.support.primary_outcomes import assert_at_rest, assert_unchanged

PAUSED = "autoscaling.keda.sh/paused-replicas"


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
