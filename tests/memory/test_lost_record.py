"""A record that has been deleted, copied elsewhere, or written by a later version or by another clock."""

from __future__ import annotations

import json

import pytest

from tests.support import manifests, workloads
from tests.support.app import ended
from tests.support.direct import TaskFailed
from tests.support.memory.app import MemoryApp
from tests.support.outside_events import EVENTS
from tests.support.routes import receivers

GATED = [{"weight": 50, "pause": "approve"}]
NAME = "web-deployment-rollout"
delete_record = EVENTS["record_deleted"].happen


def test_a_run_writes_its_record_again(app):
    app.install_web(replicas=2)
    deleted = app.clock.after(5, lambda: delete_record(app))
    ended(app.run("release", image="shop:v2", steps=[50], pause=10), "promoted")
    assert deleted.happened
    app.assert_clean("shop:v2")


@pytest.mark.parametrize("given", [("id", "approve"), ("id", "approve", "image"), ("approve",), ()], ids=str)
def test_a_run_that_goes_on_with_no_record_takes_the_release_back(app, given):
    app.install_web(replicas=2)
    variables = {
        "id": ended(app.run("release", image="shop:v2", steps=GATED), "waiting")["id"],
        "approve": 1,
        "image": "shop:v2",
    }
    delete_record(app)
    result = ended(app.run("release", **{name: variables[name] for name in given}), "aborted")
    assert (result["id"], result["reason"]) == (variables["id"], "recovered")
    app.assert_clean("shop:v1")


def test_a_task_that_finds_no_record_cannot_go_forward_and_the_abort_works(app):
    app.install_web(replicas=2)
    call = app.modules(id=app.wait_at(50)["id"])
    delete_record(app)
    with pytest.raises(TaskFailed, match="being aborted"):
        call("traffic_weight", weight=75)
    ended(app.run("abort", id=call.defaults["id"]), "aborted", succeeded=True)
    delete_record(app)
    ended(app.run("abort", id=call.defaults["id"]), "unchanged")


@pytest.mark.parametrize("name", ["web", None], ids=["named", "namespace"])
@pytest.mark.parametrize("kind", ["deployment", "statefulset"])
def test_status_and_the_watchdog_find_a_release_by_its_marks(app, kind, name):
    workloads.install(app, kind, routed=True)
    waiting = app.wait_at(40)
    delete_record(app)
    call, before = app.modules(name=name and f"{kind}/web"), app.versions()
    (release,) = call("rollout_info")["releases"]
    assert (release["id"], release["phase"], release["reason"]) == (waiting["id"], "failed", "recovered")
    assert app.versions() == before
    assert call("rollout_watchdog")["to_finish"] == [
        {"namespace": app.namespace, "name": f"{kind}/web", "id": waiting["id"]}
    ]


@pytest.mark.parametrize("gone", [["Deployment"], ["Deployment", "Service", "HTTPRoute"]], ids=str)
def test_abort_cleans_up_with_neither_record_nor_workload(app, gone):
    app.install_web(replicas=2).wait_at(50)
    delete_record(app)
    for kind in gone:
        app.api.delete(kind, app.namespace, "web")
    assert [release["workload"] for release in app.modules(name=None)("rollout_info")["releases"]] == ["deployment/web"]
    run = app.run("abort")
    if route := app.get("HTTPRoute"):
        assert (ended(run, "failed")["reason"], receivers(route)) == ("not_serving", {"web"})
    else:
        ended(run, "aborted", succeeded=True)
    app.assert_nothing_left()


@pytest.mark.parametrize("way", [{}, {"strategy": "replace"}, {"isolation": "pin"}], ids=str)
@pytest.mark.parametrize("rolled", [False, True])
def test_fields_return_to_their_owners_with_no_record(app, way, rolled):
    app.install_web(replicas=4).wait_at(100 if rolled else 50, **way)
    if rolled:
        app.modules()("batch_partition", state="promoted", wait=False)
    delete_record(app)
    ended(app.run("abort"), "aborted", succeeded=True)
    app.assert_clean("shop:v1")


def test_a_record_that_was_copied_elsewhere_is_refused(app, cluster):
    ended(app.install_web(replicas=2).run("release", image="shop:v2", steps=GATED), "waiting")
    clone, stored = MemoryApp(cluster, "clone").install_web(replicas=2), app.get("ConfigMap", NAME)
    copy = manifests.resource("v1", "ConfigMap", "clone", NAME, data=stored["data"])
    copy["metadata"]["labels"] = stored["metadata"]["labels"]
    clone.api.create(copy)
    before = app.versions()
    assert (
        "is a copy of the record of Deployment shop/web" in ended(clone.run("release", approve=1), "refused")["message"]
    )
    assert "is a copy" in clone.modules(name=None)("rollout_watchdog")["problems"][0]
    assert app.versions() == before
    delete_record(clone)
    ended(clone.run("release", image="shop:v2", steps=[50]), "promoted")


def test_what_a_later_version_added_survives_this_release_and_the_next(app):
    app.install_web(replicas=2).wait_at(50)
    app.patch("ConfigMap", NAME, {"data": {"release": json.dumps({**app.record(), "later": [1]}), "beside": "it"}})
    ended(app.run("abort"), "aborted", succeeded=True)
    ended(app.run("release", image="shop:v2", steps=[50]), "promoted")
    assert (app.record()["later"], app.get("ConfigMap", NAME)["data"]["beside"]) == ([1], "it")


def test_a_promotion_that_loses_its_record_at_the_very_end_is_not_called_aborted_while_it_runs(app):
    app.install_web(replicas=2)
    call = app.modules(id=app.wait_at(100)["id"])
    call("batch_partition", state="promoted")
    call("finalise_routing")
    delete_record(app)
    with pytest.raises(TaskFailed, match="still has the new version"):
        call("batch_partition", state="absent")
    ended(app.run("abort"), "aborted", succeeded=True)
    app.assert_clean("shop:v1")


@pytest.mark.parametrize("routes", [None, ["httproute/web"]], ids=str)
def test_a_route_that_nothing_can_drive_does_not_stop_the_recovery(app, routes):
    backend = {"service": {"name": "web", "port": {"number": 80}}}
    spec = {"ingressClassName": "other", "defaultBackend": backend}
    app.install_web(manifests.resource("networking.k8s.io/v1", "Ingress", app.namespace, "plain", spec=spec))
    app.wait_at(50, routes=["httproute/web"])
    delete_record(app)
    ended(app.run("abort", routes=routes), "aborted", succeeded=True)
    assert receivers(app.get("HTTPRoute")) == {"web"}
    app.assert_clean("shop:v1")
