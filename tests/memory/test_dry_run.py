"""What the API server would reject, anywhere in a release or its abort, is refused before the first write."""

from __future__ import annotations

import json

import pytest

from tests.support import configured, manifests, workloads
from tests.support.app import OWNER, ended
from tests.support.manifests import resource
from tests.support.preflight import refused, warned, warnings_of
from tests.support.router_examples import EXAMPLES

TEAM = {"labels": {"team": "shop"}, "annotations": {"example.test/contact": "shop"}}
JOB = {"job": {"definition": {"spec": {"template": {"spec": {"containers": [{"name": "e2e", "image": "e2e:1"}]}}}}}}


def named(kind, name):
    return lambda item: item["kind"] == kind and item["metadata"]["name"].startswith(name)


def lacks_team(item) -> bool:
    return "team" not in item["metadata"].get("labels", {})


def new_chart(app) -> dict:
    return {"image": None, "definition": configured.chart(app.namespace, "shop:v2", "green", configured.NEW_TOKEN)}


@pytest.mark.parametrize("check_mode", [False, True])
@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("ConfigMap", "web-deployment-rollout"),
        ("Deployment", "web-canary"),
        ("Service", "web-canary"),
        ("HTTPRoute", "web"),
        ("HorizontalPodAutoscaler", "web"),
        ("ConfigMap", "settings"),
        ("Secret", "keys"),
    ],
)
def test_a_policy_against_any_object_of_the_release(app, cluster, kind, name, check_mode):
    configured.install_configured(app).install(manifests.autoscaler(app.namespace))
    cluster.deny("not here", named(kind, name))
    refused(app, f"{kind} shop/{name}", "not here", "rollout_ignore=dry_run", check_mode=check_mode, **new_chart(app))


@pytest.mark.parametrize("router", EXAMPLES)
def test_a_policy_against_the_objects_of_any_router(app, cluster, router):
    EXAMPLES[router].install(app)
    cluster.deny("routes are frozen", lambda item: item["apiVersion"] not in ("v1", "apps/v1"))
    refused(app, "routes are frozen")


def test_a_policy_that_only_the_promotion_meets(app, cluster):
    app.install_web(replicas=4)
    cluster.deny("too many", lambda item: named("Deployment", "web-canary")(item) and item["spec"]["replicas"] > 3)
    refused(app, "The release could not make Deployment shop/web-canary", "too many", steps=[25])


def test_a_policy_that_only_a_middle_step_meets(app, cluster):
    app.install_web(replicas=4)
    cluster.deny("no baseline", named("Deployment", "web-baseline"))
    refused(app, "no baseline", steps=[25, {"experiment": {"pods": 1}}, 50])


@pytest.mark.parametrize("kind", ["deployment", *workloads.IN_PLACE])
def test_a_policy_against_the_old_version_which_an_abort_needs(app, cluster, kind):
    workloads.install(app, kind)
    cluster.deny("v1 is banned", lambda item: item["kind"] in app.kind and "shop:v1" in json.dumps(item.get("spec")))
    refused(app, "could not change", "v1 is banned")


def test_an_abort_that_could_not_bring_the_old_pods_back(app, cluster):
    app.install_web(replicas=2)
    cluster.deny("v1 is banned", lambda item: item["kind"] == "Pod" and "shop:v1" in json.dumps(item["spec"]))
    refused(app, "An abort could not make the pods of Deployment shop/web", "v1 is banned")
    ended(app.run("release", image="shop:v2", steps=[50], ignore="dry_run"), "promoted")


@pytest.mark.parametrize("kind", ["deployment", *workloads.IN_PLACE])
def test_a_policy_against_the_new_pods(app, cluster, kind):
    workloads.install(app, kind)
    cluster.deny("unsigned", lambda item: item["kind"] == "Pod" and "shop:v2" in json.dumps(item["spec"]))
    refused(app, "The release could not make the pods of", "unsigned")


def test_a_policy_against_a_primary(app, cluster):
    configured.install_configured(app)
    cluster.deny("not here", named("Service", "web-primary"))
    refused(app, "Service shop/web-primary", "not here", strategy="primary", ignore="service_managed")


def test_a_module_that_opens_a_release_tries_it_too(app, cluster):
    app.install_web(replicas=2)
    cluster.deny("not here", named("Service", "web-canary"))
    with app.intercept() as proxy, pytest.raises(Exception, match="not here"):
        app.modules()("batch_partition", image="shop:v2", pods=1)
    assert proxy.writes == []


@pytest.mark.parametrize("command", ["release", "promote_full", "abort"])
def test_check_mode_in_an_open_release_meets_a_policy_that_came_later(app, cluster, command):
    app.install_web(replicas=2).wait_at(50)
    cluster.deny("routes are frozen", named("HTTPRoute", "web"))
    run = app.run(command, check_mode=True)
    assert run.rc != 0
    assert "routes are frozen" in run.output


def test_a_policy_that_quotes_a_secret_does_not_get_it_printed(app, cluster):
    configured.install_configured(app)
    cluster.deny(
        f"{configured.NEW_TOKEN} is weak, as is {configured.encoded(configured.NEW_TOKEN)}", named("Secret", "")
    )
    configured.assert_no_token_in(refused(app, "is weak", **new_chart(app)))


@pytest.mark.parametrize("objection", ['admission webhook "x" does not support dry run', "web-canary not found"])
def test_what_a_dry_run_cannot_tell_is_a_warning(app, cluster, objection):
    app.install_web(replicas=2)
    cluster.deny(objection, named("HTTPRoute", "web"))
    warned(app, "A dry run cannot tell", objection)


def test_a_quota_of_objects_is_asked_for_all_of_them(app):
    configured.install_configured(app)
    app.api.create(resource("v1", "ResourceQuota", app.namespace, "few", spec={"hard": {"configmaps": "3"}}))
    app.patch("ResourceQuota", "few", {"status": {"used": {"configmaps": "1"}}}, subresource="status")
    refused(app, "allows 3 of configmaps, 1 is used and 3 more is needed", "rollout_ignore=quota", **new_chart(app))


def test_without_the_newer_permissions_there_is_one_warning_and_none_for_a_new_image(app, cluster):
    app.install_web(replicas=2)
    cluster.forbid("pods", "create")
    cluster.forbid("serviceaccounts", "get")
    assert warnings_of(app) == []
    (warning,) = warnings_of(app, patch={"spec": {"serviceAccountName": "shop"}})
    assert "create on pods" in warning
    assert "get on serviceaccounts" in warning


def test_the_dry_runs_do_not_grow_with_the_steps(app):
    app.install_web(replicas=20)
    counts = []
    for steps in ([10, 50], list(range(10, 60, 5))):
        with app.intercept() as proxy:
            app.run("release", check_mode=True, image="shop:v2", steps=steps)
        counts.append(sum("dryRun" in call.query for call in proxy.calls))
    assert counts[0] == counts[1] <= 16


def created_without_the_metadata(proxy) -> tuple[set[str], list[str]]:
    """The kinds that were created, and the objects among them that lack it."""
    posts = [(call.path.rpartition("/")[2], json.loads(call.body)) for call in proxy.writes if call.method == "POST"]
    lacking = [
        f"{plural}/{body['metadata']['name']}"
        for plural, body in posts
        if not all(TEAM[key].items() <= body["metadata"].get(key, {}).items() for key in TEAM)
    ]
    return {plural for plural, _body in posts}, lacking


@pytest.mark.parametrize("strategy", ["surge", "primary"])
def test_rollout_metadata_is_on_all_that_a_release_creates(app, cluster, strategy):
    configured.install_configured(app).install(manifests.autoscaler(app.namespace))
    cluster.deny("no team", lambda item: OWNER in item["metadata"].get("labels", {}) and lacks_team(item))
    variables = {**new_chart(app), "strategy": strategy, "ignore": "service_managed", "steps": [50]}
    refused(app, "no team", "rollout_metadata", **variables)
    with app.intercept() as proxy:
        ended(app.run("release", **variables, metadata=TEAM, until_step=1), "waiting")
        ended(app.run("release"), "promoted")
    kinds = {"configmaps", "secrets", "deployments", "services", "horizontalpodautoscalers", "events"}
    assert created_without_the_metadata(proxy) == (kinds, [])


@pytest.mark.parametrize("router", ["nginx", "emissary"])
def test_rollout_metadata_is_on_a_routers_own_objects(app, router):
    EXAMPLES[router].install(app)
    with app.intercept() as proxy:
        app.wait_at(50, metadata=TEAM)
    kinds, lacking = created_without_the_metadata(proxy)
    assert kinds & {"ingresses", "mappings"}
    assert lacking == []


def test_a_job_is_tried_with_rollout_metadata(app, cluster):
    app.install_web(replicas=2)
    cluster.deny("no team", lambda item: item["kind"] == "Job" and lacks_team(item))
    refused(app, "no team", checks=[JOB])
    assert warnings_of(app, checks=[JOB], metadata=TEAM) == []
