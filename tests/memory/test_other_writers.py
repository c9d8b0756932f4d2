"""What a release decides when others have changed or deleted its objects."""

from __future__ import annotations

import pytest

from tests.support import manifests
from tests.support.app import RECORD, ended
from tests.support.direct import TaskFailed
from tests.support.fault_proxy import Answer
from tests.support.waiting import wait_rolled_out


def test_nothing_that_we_create_carries_a_tracking_mark(app):
    labels = {
        "app.kubernetes.io/managed-by": "Helm",
        "helm.sh/chart": "shop-1",
        "kustomize.toolkit.fluxcd.io/name": "a",
    }
    annotations = {"meta.helm.sh/release-name": "shop", "argocd.argoproj.io/tracking-id": "shop", "team": "a"}
    ns = app.namespace
    items = [manifests.deployment(ns, replicas=4), manifests.service(ns), manifests.http_route(ns)]
    items.append(manifests.autoscaler(ns, minimum=4))
    for item in items:
        item["metadata"].update(labels={**labels, "monitored": "yes"}, annotations=annotations)
    app.install(*items)
    run = app.run("release", image="shop:v2", steps=[50], until_step=1)
    assert "Argo CD or Flux manages" in run.output
    for kind in ("Deployment", "Service", "HorizontalPodAutoscaler"):
        metadata = app.get(kind, "web-canary")["metadata"]
        assert metadata["labels"] == {"monitored": "yes", "progressive.delivery/owner": "web-deployment"}
        assert metadata["annotations"].keys() - {"deployment.kubernetes.io/revision"} == {"team"}
        assert "ownerReferences" not in metadata


def test_a_promotion_over_someone_elses_template_stops_and_keeps_theirs(app):
    app.install_web(replicas=4).wait_at(50)
    app.install(manifests.deployment(app.namespace, image="shop:v3", replicas=4))
    run = app.run("promote_full")
    assert ended(run, "aborted")["reason"] == "drift"
    assert "It is kept" in run.output
    assert app.image() == "shop:v3"
    app.assert_nothing_left()


def test_other_edits_to_a_route_survive_its_restoration(app):
    app.install_web(manifests.service(app.namespace, "other"), replicas=4).wait_at(50)
    route = app.get("HTTPRoute")
    theirs = manifests.http_route(app.namespace, service="other")["spec"]["rules"][0]
    theirs["matches"][0]["path"]["value"] = "/other"
    route["spec"]["rules"].insert(0, theirs)
    route["metadata"]["annotations"] = {"note": "theirs"}  # which also erases the undo annotation
    app.api.replace(route)
    ended(app.run("abort"), "aborted", succeeded=True)
    route = app.get("HTTPRoute")
    assert route["spec"]["rules"] == [theirs, *app.originals["HTTPRoute", "web"]["spec"]["rules"]]
    assert route["metadata"]["annotations"] == {"note": "theirs"}


def test_a_field_that_someone_reset_stays_theirs_and_the_others_are_restored(app):
    app.install_web(replicas=4).wait_at(50, strategy="replace")
    app.patch("Deployment", "web", {"spec": {"replicas": 6}})
    ended(app.run("abort"), "aborted", succeeded=True)
    assert app.get("Deployment")["spec"]["replicas"] == 6
    assert app.get("HTTPRoute")["spec"] == app.originals["HTTPRoute", "web"]["spec"]
    app.assert_nothing_left()


@pytest.mark.parametrize(
    "gone", ["Service/web-canary", "Service/web", "HTTPRoute/web", "Deployment/web", "Deployment/web-canary"]
)
def test_what_is_left_is_cleaned_up_when_one_object_is_gone(app, gone):
    app.install_web(replicas=4).wait_at(50)
    kind, name = gone.split("/")
    app.api.delete(kind, app.namespace, name)
    run = app.run("abort", wait_timeout=15)
    if gone in ("Service/web", "Deployment/web"):
        assert ended(run, "failed")["reason"] == "not_serving"
    else:
        ended(run, "aborted", succeeded=True)
    app.assert_nothing_left()


@pytest.mark.parametrize("way", [{}, {"strategy": "replace"}, {"routes": [], "steps": [100]}], ids=str)
def test_abort_works_from_the_marks_when_the_record_was_deleted(app, way):
    app.install_web(replicas=4).wait_at(way.pop("steps", 50), **way)
    (record,) = app.api.list("ConfigMap", app.namespace, RECORD)
    app.api.delete("ConfigMap", app.namespace, record["metadata"]["name"])
    ended(app.run("abort"), "aborted", succeeded=True)
    for key, original in app.originals.items():
        assert app.get(*key).get("spec") == original.get("spec")
    app.assert_nothing_left()


def test_counts_follow_scaling_while_waiting(app):
    app.install_web()
    steps = [{"weight": 1, "pause": "approve"}]
    ended(app.run("release", image="shop:v2", steps=steps), "waiting")
    for replicas in (28, 2):
        app.patch("Deployment", "web", {"spec": {"replicas": replicas}})
        wait_rolled_out(app.api, app.namespace, "web")
        result = ended(app.run("release"), "waiting")
        assert (result["stable"]["ready"], result["canary"]["ready"]) == (replicas, 1)


def test_the_workload_is_not_rolled_when_its_route_sends_it_traffic_again(app):
    app.install_web(replicas=4).wait_at(100)
    app.api.apply(manifests.http_route(app.namespace), "owner", force=True)
    with pytest.raises(TaskFailed, match="no longer carries weight 100%"):
        app.modules()("batch_partition", state="promoted")
    assert app.image() == "shop:v1"


def test_a_route_that_cannot_be_read_does_not_keep_the_others_on_the_canary(app):
    app.install_web(manifests.http_route(app.namespace, "second"), replicas=4).wait_at(50)
    with app.intercept() as proxy:
        proxy.before = lambda call: Answer(403) if call.path.endswith("/httproutes/second") else None
        assert "second" in ended(app.run("abort"), "failed")["message"]
    assert app.get("HTTPRoute")["spec"] == app.originals["HTTPRoute", "web"]["spec"]
