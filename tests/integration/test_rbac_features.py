"""examples/rbac-features.yml is enough for each router, workload kind and feature."""

from __future__ import annotations

import pytest

from tests.support import configured, manifests, workloads
from tests.support.accounts import grant_features, kubeconfig_for, limited_account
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
def test_the_primary_strategy(app):
    configured.install_configured(app)
    run = app.run("release", image="shop:v2", strategy="primary", ignore="service_managed")
    ended(run, "promoted")
