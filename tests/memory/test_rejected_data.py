"""An abort during the promotion of configuration: old pods may have read the data that it takes back."""

from __future__ import annotations

import pytest

from tests.support import workloads
from tests.support.app import RECORD, ended
from tests.support.configured import await_seen, install_configured, secret, settings, web
from tests.support.fault_proxy import Answer
from tests.support.primaries import install_adopted

SLOW = "shop:v1-start5"


def mounting(ns, image=SLOW):
    deployment = web(ns, image, replicas=4)
    deployment["spec"]["template"]["spec"]["volumes"] = [{"name": "files", "configMap": {"name": "settings"}}]
    return deployment


def begin_promotion(app, *documents):
    """Returns the pods that ran before."""
    before = workloads.uids(app)
    app.wait_at(100, image=None, definition=[settings(app.namespace, "green"), *documents])
    app.modules()("batch_partition", state="promoted", wait=False)
    app.clock.sleep(1)
    assert workloads.uids(app) & before
    return before


def abort_watching(app, suspects):
    """None of the suspects may be left when stable gets traffic."""
    left = []

    def stable_has_traffic():
        return app.get("HTTPRoute")["spec"]["rules"][0]["backendRefs"][0]["weight"]

    app.clock.when(stable_has_traffic, lambda: left.extend(workloads.uids(app) & suspects))
    ended(app.run("abort"), "aborted", succeeded=True)
    assert [*left, *workloads.uids(app) & suspects] == []


@pytest.mark.parametrize("install", [install_configured, install_adopted])
@pytest.mark.parametrize("image", [SLOW, "shop:v2-start5"])
@pytest.mark.parametrize("record_lost", [False, True])
def test_old_pods_that_mount_it_are_replaced_before_they_get_traffic(app, install, image, record_lost):
    ns = app.namespace
    install(app, settings(ns), secret(ns), mounting(ns))
    old = begin_promotion(app, mounting(ns, image))
    if record_lost:
        (record,) = app.api.list("ConfigMap", ns, RECORD)
        app.api.delete("ConfigMap", ns, record["metadata"]["name"])
    abort_watching(app, old)
    await_seen(app, {"web" if install is install_configured else "web-primary": "blue"})


def test_so_they_are_when_the_run_died_between_the_data_and_the_template(app):
    ns = app.namespace
    old = workloads.uids(install_configured(app, settings(ns), secret(ns), mounting(ns)))
    app.wait_at(100, image=None, definition=[settings(ns, "green")])

    def has_new_data():
        return app.get("ConfigMap", "settings")["data"]["colour"] == "green"

    with app.intercept() as calls:
        calls.before = lambda _call: Answer(418) if has_new_data() else None
        app.run("promote_full")
    assert has_new_data()
    abort_watching(app, old)
    app.assert_nothing_left()


def test_an_abort_that_is_resumed_restarts_them_once(app):
    ns = app.namespace
    install_configured(app, settings(ns), secret(ns), mounting(ns))
    old = begin_promotion(app)
    app.modules()("batch_partition", state="reverted", wait=False)
    template = app.get("Deployment")["spec"]["template"]
    app.clock.sleep(1)
    abort_watching(app, old)
    assert app.get("Deployment")["spec"]["template"] == template


def test_an_old_pod_that_started_meanwhile_has_it_in_its_environment(app):
    ns = app.namespace
    install_configured(app, settings(ns), secret(ns), web(ns, SLOW, replicas=4))
    old = begin_promotion(app)
    app.api.delete("Pod", ns, next(pod for pod in app.pods() if pod["metadata"]["uid"] in old)["metadata"]["name"])
    app.clock.sleep(1)
    ended(app.run("abort"), "aborted", succeeded=True)
    await_seen(app, {"web": "blue"})


@pytest.mark.parametrize("promoting", [False, True])
def test_pods_that_cannot_have_read_it_stay(app, promoting):
    ns = app.namespace
    install_configured(app, settings(ns), secret(ns), web(ns, SLOW, replicas=4) if promoting else mounting(ns))
    begin_promotion(app) if promoting else app.wait_at(100, image=None, definition=[settings(ns, "green")])
    ended(app.run("abort"), "aborted", succeeded=True)
    app.assert_clean(SLOW)
