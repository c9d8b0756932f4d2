"""Other workloads and other tools around the one that is released."""

from __future__ import annotations

import json

import pytest

from tests.support import manifests, workloads
from tests.support.app import ended
from tests.support.preflight import refused, warned, warnings_of

INSTANCE = "app.kubernetes.io/instance"
TRIGGERS = "image.openshift.io/triggers"


def behind_one_service(app, **replicas):
    ns, shared = app.namespace, {"tier": "front"}
    deployments = [manifests.deployment(ns, name, replicas=n, labels=shared) for name, n in replicas.items()]
    app.install(*deployments, manifests.service(ns, selector=shared))


@pytest.mark.parametrize("first_to_end", ["web", "api"])
def test_two_deployments_behind_one_service_are_released_at_once(app, first_to_end):
    behind_one_service(app, web=2, api=2)
    app.wait_at(50)
    app.wait_at(50, workload="api")
    for name in sorted(("web", "api"), key=lambda name: name != first_to_end):
        ended(app.run("release", workload=name), "promoted")
    workloads.await_counts(app, new=4, old=0)
    assert [item["metadata"]["name"] for item in app.api.list("Service", app.namespace)] == ["web"]


def test_a_canary_service_of_another_release_is_not_offered_for_lending(app):
    behind_one_service(app, web=2, api=2)
    app.wait_at(50)
    services = [{"name": "web", "canary": "web-canary"}]
    refused(app, "belongs to the release of", "another `canary`", workload="api", services=services)
    app.wait_at(50, workload="api", services=[{"name": "web", "canary": "other"}])


def test_the_plan_counts_the_other_pods_behind_the_service(app):
    behind_one_service(app, web=3, api=8)
    output = app.run("release", check_mode=True, image="shop:v2", steps=[50]).output
    assert "gets 18%, not 50%" in output
    assert output.count("18%") == 2
    assert "67%" not in output


def test_so_does_that_of_a_kind_that_changes_in_place(app):
    ns, shared = app.namespace, {"tier": "front"}
    others = manifests.deployment(ns, "api", replicas=5, labels=shared), manifests.service(ns, selector=shared)
    workloads.install(app, "statefulset", *others, labels=shared)
    assert "20%" in app.run("release", check_mode=True, image="shop:v2", steps=[40]).output


@pytest.mark.parametrize("kind", ["statefulset", "daemonset", "cloneset"])
def test_a_bare_name_hints_at_the_kind_that_has_it(app, kind):
    workloads.install(app, kind)
    refused(app, f"use rollout_workload={kind}/web", workload="web")


def tracked(app, manager, **annotations):
    """As Argo CD before 3.0 leaves them: with a label, and no annotation."""
    objects = [manifests.deployment(app.namespace, replicas=2), manifests.service(app.namespace)]
    for item in (*objects, manifests.http_route(app.namespace)):
        item["metadata"].update(labels={INSTANCE: "shop"}, annotations=annotations)
        app.api.create(item, manager)
    app.await_rolled_out()


def test_argo_cd_is_noticed_by_its_field_manager(app):
    tracked(app, "argocd-controller", **{"meta.helm.sh/release-name": "shop"})
    warned(app, "Argo CD or Flux manages")
    refused(app, "rollout_ignore=gitops", isolation="pin")
    app.wait_at(50)
    assert INSTANCE not in app.get("Deployment", "web-canary")["metadata"]["labels"]


def test_its_label_alone_is_a_warning(app):
    tracked(app, "unknown")
    warned(app, "Argo CD may track", INSTANCE)


@pytest.mark.parametrize(
    ("manager", "annotations"), [("helm", {"meta.helm.sh/release-name": "shop"}), ("kubectl-client-side-apply", {})]
)
def test_that_label_from_another_tool_is_not(app, manager, annotations):
    tracked(app, manager, **annotations)
    assert warnings_of(app) == []


def set_trigger(app, **fields):
    path = 'spec.template.spec.containers[?(@.name=="web")].image'
    trigger = {"from": {"kind": "ImageStreamTag", "name": "shop:latest"}, "fieldPath": path, **fields}
    app.patch("Deployment", "web", {"metadata": {"annotations": {TRIGGERS: json.dumps([trigger])}}})


def test_an_openshift_image_trigger_must_be_paused_and_is_not_copied(app):
    set_trigger(app.install_web(replicas=2))
    refused(app, "oc set triggers deployment/web --manual", "rollout_ignore=image_trigger")
    set_trigger(app, paused=True)
    app.wait_at(50)
    assert TRIGGERS not in app.get("Deployment", "web-canary")["metadata"].get("annotations", {})
