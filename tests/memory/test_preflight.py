"""Refusals: each names its cause, and none writes anything."""

from __future__ import annotations

import itertools

import pytest

from tests.support import manifests, silent_gateway
from tests.support.app import ended
from tests.support.fault_proxy import Answer
from tests.support.manifests import resource
from tests.support.preflight import network_policy, refused
from tests.support.waiting import wait_for, wait_rolled_out


def test_an_unfinished_native_rollout_is_refused(app):
    app.install_web(replicas=2)
    app.api.apply(manifests.deployment(app.namespace, image="shop:v9-unready", replicas=2), "owner")
    wait_for(lambda: app.pods("shop:v9-unready"), 30, "the rollout to begin")
    refused(app, "in the middle of a rollout")


@pytest.mark.parametrize("check_mode", [False, True])
@pytest.mark.parametrize(
    ("module", "options"),
    [
        ("batch_partition", {"image": "shop:v2", "pods": 1}),
        ("primary_deployment", {"ignore": "service_managed", "settle": 0}),
    ],
)
def test_an_edit_that_the_controller_has_yet_to_see_is_not_taken_for_a_rollout(app, module, options, check_mode):
    app.install_web(replicas=2)
    unseen = app.get("Deployment")
    unseen["status"]["observedGeneration"] -= 1
    late = [Answer(200, unseen)] * 4
    with app.intercept() as proxy:
        proxy.before = lambda call: late.pop() if late and call.path.endswith("/deployments/web") else None
        assert app.modules(check_mode=check_mode)(module, **options)["changed"]
    assert late == []


def test_a_route_that_its_gateway_goes_on_rejecting_is_refused(app):
    silent_gateway.install(app, "late")
    silent_gateway.report(app, ResolvedRefs="False")
    refused(app, "ResolvedRefs=False")


def test_a_gateway_gets_a_moment_to_find_the_backends_of_a_new_route(app):
    silent_gateway.install(app, "late")
    silent_gateway.report(app, ResolvedRefs="False")
    reads = itertools.count(1)

    def catch_up(call):
        if "/httproutes" in call.path and next(reads) == 6:
            silent_gateway.report(app, ResolvedRefs="True")

    with app.intercept() as proxy:
        proxy.before = catch_up
        assert app.modules()("batch_partition", image="shop:v2", pods=1)["changed"]


@pytest.mark.parametrize(
    ("product", "api_version", "kind", "field"),
    [
        ("Argo Rollouts", "argoproj.io/v1alpha1", "Rollout", "workloadRef"),
        ("Flagger", "flagger.app/v1beta1", "Canary", "targetRef"),
        ("Kruise Rollouts", "rollouts.kruise.io/v1beta1", "Rollout", "workloadRef"),
    ],
)
def test_a_workload_that_another_controller_manages_is_refused(app, product, api_version, kind, field):
    app.install_web(replicas=1)
    app.api.create(
        resource(api_version, kind, app.namespace, "theirs", spec={field: {"kind": "Deployment", "name": "web"}})
    )
    refused(app, f"{product} manages", "theirs")


@pytest.mark.parametrize(("label", "selected_by"), [("app", "Deployment"), ("tier", "Service web")])
def test_a_new_version_that_leaves_a_selector_is_refused(app, label, selected_by):
    ns = app.namespace
    app.install(
        manifests.deployment(ns, replicas=1, labels={"tier": "front"}),
        manifests.service(ns, selector={"tier": "front"}),
        manifests.http_route(ns),
    )
    refused(app, f"label {label}", selected_by, patch={"metadata": {"labels": {label: "other"}}})


def test_a_config_map_with_the_records_name_is_not_taken_over(app):
    app.install_web(resource("v1", "ConfigMap", app.namespace, "web-deployment-rollout", data={"a": "b"}), replicas=1)
    refused(app, "is not a release record")


def test_a_deployment_with_the_copys_name_is_not_taken_over(app):
    app.install_web(manifests.deployment(app.namespace, "web-canary", replicas=1), replicas=1)
    refused(app, "web-canary exists")


def test_replace_is_refused_where_it_would_starve_a_service_with_no_route(app):
    app.install_web(manifests.service(app.namespace, "internal", {"app": "web"}), replicas=2)
    refused(app, "Service internal", "rollout_ignore=unrouted_service", strategy="replace")


def test_a_memory_autoscaler_that_would_count_the_copy_is_refused(app):
    app.install_web(manifests.autoscaler(app.namespace, resource_name="memory"), route=False, replicas=2)
    refused(app, "memory", "rollout_ignore=autoscaler")


def test_a_fix_for_crashing_pods_goes_forward_once_unhealthy_is_accepted(app):
    app.install_web(replicas=2)
    app.break_pods("shop:v1")
    wait_for(lambda: not app.get("Deployment")["status"].get("availableReplicas"), 30, "the pods to crash")
    run = app.run("release", image="shop:v2", steps=[50])
    assert "rollout_ignore=unhealthy" in ended(run, "refused")["message"]
    ended(app.run("release", image="shop:v2", steps=[50], ignore="unhealthy"), "promoted")
    app.assert_clean("shop:v2")


def test_the_copy_changes_the_label_that_the_fewest_selectors_depend_on(app):
    ns, both = app.namespace, {"app": "web", "instance": "a"}
    deployment = manifests.deployment(ns, replicas=2, labels=both)
    deployment["spec"]["selector"]["matchLabels"] = both
    app.install(
        deployment, manifests.service(ns, selector=both), manifests.http_route(ns), network_policy(ns, {"app": "web"})
    )
    app.wait_at(50)
    (pod,) = app.pods("shop:v2")
    assert {key: pod["metadata"]["labels"][key] for key in both} == {"app": "web", "instance": "a-canary"}


def test_risks_that_need_no_refusal_are_warnings(app, cluster):
    cluster.forbid("poddisruptionbudgets", "create")
    ns = app.namespace
    deployment = manifests.deployment(ns, replicas=2)
    del deployment["spec"]["template"]["spec"]["containers"][0]["readinessProbe"]
    budget = resource(
        "policy/v1",
        "PodDisruptionBudget",
        ns,
        "web",
        spec={"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}},
    )
    app.install(deployment, manifests.service(ns), manifests.http_route(ns), budget)
    wait_rolled_out(app.api, ns, "web")
    run = app.run("release", check_mode=True, image="shop:v2", strategy="replace")
    warnings = "\n".join(line for line in run.output.splitlines() if line.startswith("[WARNING]"))
    assert run.rc == 0, run.output
    assert [
        text for text in ("PodDisruptionBudget web", "no readiness probe", "no preStop") if text not in warnings
    ] == []
