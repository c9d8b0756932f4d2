"""examples/rbac-features.yml is enough for each router, workload kind and feature."""

from __future__ import annotations

import pytest

from tests.support import configured, manifests, workloads
from tests.support.accounts import grant_features, kubeconfig_for, limited_account, service_account_token
from tests.support.app import App, ended
from tests.support.newer_routers import NEWER_EXAMPLES
from tests.support.router_examples import EXAMPLES, AppMeshController, mostly_soak


@pytest.fixture(name="app")
def limited_app(app: App) -> App:
    token = limited_account(app.api, app.namespace)
    grant_features(app.api, app.namespace)
    app.variables.update(kubeconfig=kubeconfig_for(app.sandbox, {"token": token}), steps=[50])
    return app


def promote_then_abort(app: App, **version: object) -> None:
    ended(app.run("release", **(version or {"image": "shop:v2"})), "promoted")
    app.wait_at(50, image="shop:v3")
    ended(app.run("abort"), "aborted", succeeded=True)
    assert app.image() == "shop:v2"


@pytest.mark.parametrize("router", mostly_soak(EXAMPLES | NEWER_EXAMPLES, "nginx"))
def test_a_router(app, router):
    (EXAMPLES | NEWER_EXAMPLES)[router].install(app)
    with AppMeshController(app):
        promote_then_abort(app)


@pytest.mark.parametrize("kind", mostly_soak(("statefulset", "daemonset", "cloneset"), "daemonset"))
def test_a_kind_that_changes_in_place(app, kind):
    promote_then_abort(workloads.install(app, kind, replicas=2))


def test_an_autoscaler_configuration_and_a_job(app):
    configured.install_configured(app).install(manifests.autoscaler(app.namespace))
    pod = {"spec": {"containers": [{"name": "e2e", "image": "e2e:1"}]}}
    app.variables["checks"] = [{"job": {"definition": {"spec": {"template": pod}}}}]
    promote_then_abort(app, definition=configured.chart(app.namespace, "shop:v2", "green", "another-token"))


@pytest.mark.soak
def test_kubernetes_edit_role_with_routes_is_enough_on_openshift(sandbox, namespace):
    app, rbac = NEWER_EXAMPLES["openshift"].install(App(sandbox, namespace)), "rbac.authorization.k8s.io"
    rule = {"apiGroups": ["route.openshift.io"], "resources": ["routes"], "verbs": ["get", "list", "watch", "patch"]}
    scalers = {"apiGroups": ["keda.sh"], "resources": ["scaledobjects"], "verbs": ["list"]}  # the sandbox has KEDA
    app.api.create(manifests.resource("v1", "ServiceAccount", namespace, "editor"))
    app.api.create(manifests.resource(f"{rbac}/v1", "Role", namespace, "routes", rules=[rule, scalers]))
    for kind, name in (("ClusterRole", "edit"), ("Role", "routes")):
        binding = {"roleRef": {"apiGroup": rbac, "kind": kind, "name": name}}
        binding["subjects"] = [{"kind": "ServiceAccount", "name": "editor"}]
        app.api.create(manifests.resource(f"{rbac}/v1", "RoleBinding", namespace, name, **binding))
    token = service_account_token(app.api, namespace, "editor")
    app.variables.update(kubeconfig=kubeconfig_for(sandbox, {"token": token}), steps=[50])
    assert "name the routes in rollout_routes" in ended(app.run("release", image="shop:v2"), "refused")["message"]
    app.variables["routes"] = "route/web"
    promote_then_abort(app)


@pytest.mark.soak
def test_the_primary_strategy(app):
    configured.install_configured(app)
    run = app.run("release", image="shop:v2", strategy="primary", ignore="service_managed")
    ended(run, "promoted")
