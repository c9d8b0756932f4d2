"""The cluster in memory itself: how a test makes things happen in it, and the rules that it keeps."""

from __future__ import annotations

import threading

import pytest

from tests.support import manifests, workloads
from tests.support.api import ApiError
from tests.support.app import ended
from tests.support.memory.clock import FakeClock
from tests.support.memory.controllers.deployments import run_deployments
from tests.support.waiting import wait_for


def test_each_cue_happens_once_at_its_moment():
    clock, seen = FakeClock(), []

    def note(name):
        return lambda: seen.append((name, clock.monotonic()))

    clock.after(2.5, note("time"))
    clock.when(lambda: seen, note("condition"))
    clock.at_wait(2, note("wait"))
    late = clock.after(11, note("late"))
    for _wait in range(2):
        assert not clock.wait(threading.Event(), 5)
    assert (seen, late.happened) == ([("time", 2.5), ("condition", 2.5), ("wait", 5)], False)


def test_a_wait_ends_as_its_event_is_set():
    clock, event = FakeClock(), threading.Event()
    clock.after(1, event.set)
    assert (clock.wait(event, 60), clock.monotonic()) == (True, 1)


def test_a_release_sees_an_event_in_its_pause_at_once(app):
    app.install_web(replicas=2)
    app.clock.after(30, lambda: app.break_pods("shop:v2"))
    assert ended(app.run("release", image="shop:v2", steps=[50], pause="1h"), "aborted")["reason"] == "pods_unhealthy"
    assert 30 < app.clock.monotonic() < 35


def test_a_right_that_is_forbidden_is_denied_in_reviews_and_in_calls(app, cluster):
    app.install_web(replicas=2)
    cluster.forbid("services", "create")
    assert "create on services" in ended(app.run("release", image="shop:v2"), "refused")["message"]
    cluster.forbid("deployments", "get")
    assert "(403)" in app.run("release", image="shop:v2").result["message"]


def test_a_controller_that_is_down_leaves_the_status_behind(app, cluster):
    app.install_web(replicas=2)
    cluster.controllers.remove(run_deployments)
    workloads.change(app, {"replicas": 3})
    app.clock.sleep(5)
    item = app.get("Deployment")
    assert (item["metadata"]["generation"], item["status"]["observedGeneration"], len(app.pods())) == (2, 1, 2)


def test_a_stale_version_another_uid_and_someone_elses_field_are_conflicts(app):
    stale = app.install_web(replicas=1).get("Deployment")
    workloads.change(app, {"replicas": 2})
    path = f"/apis/apps/v1/namespaces/{app.namespace}/deployments/web"
    for write in (
        lambda: app.api.replace(stale),
        lambda: app.api.request("DELETE", path, {"preconditions": {"uid": "another"}}),
        lambda: app.api.apply(manifests.deployment(app.namespace, replicas=1), "owner"),
    ):
        with pytest.raises(ApiError, match="409"):
            write()
    assert app.get("Deployment")["spec"]["replicas"] == 2


def test_an_apply_prunes_what_it_alone_had_set(app):
    app.install_web(replicas=1, labels={"old": "yes"})
    app.patch("Deployment", "web", {"metadata": {"labels": {"theirs": "yes"}}})
    applied = app.api.apply(manifests.deployment(app.namespace, replicas=1), "owner")
    assert applied["metadata"]["labels"] == {"app": "web", "theirs": "yes"}


def test_a_field_that_stays_with_another_manager_is_not_clean(app):
    app.install_web(replicas=1)
    for replicas in (2, 1):
        workloads.change(app, {"replicas": replicas})
    with pytest.raises(AssertionError):
        app.assert_clean("shop:v1")


def test_a_rolling_update_keeps_within_its_surge_and_its_unavailability(app):
    app.install_web(replicas=10)
    workloads.set_image(app, "shop:v2")
    seen = []
    wait_for(lambda: seen.append((len(app.pods()), sum(workloads.counts(app)))) or workloads.counts(app) == (10, 0))
    assert (max(pods for pods, _ready in seen), min(ready for _pods, ready in seen)) == (13, 8)


def test_pods_drain_and_go_after_their_owner(app):
    app.install_web(replicas=2, drain=5)
    app.api.delete("Deployment", app.namespace, "web")
    app.clock.sleep(4)
    assert (app.pods(), len(app.api.list("Pod", app.namespace))) == ([], 2)
    app.clock.sleep(2)
    assert app.api.list("Pod", app.namespace) == app.api.list("ReplicaSet", app.namespace) == []


@pytest.mark.parametrize(("target", "ports"), [("http", [8080]), (9090, [9090]), ("renamed", [])])
def test_an_endpoint_slice_has_the_ports_that_the_pods_resolve(app, target, ports):
    service = manifests.service(app.namespace)
    service["spec"]["ports"][0]["targetPort"] = target
    app.install_web(service, service=False, replicas=1)
    (found,) = app.api.list("EndpointSlice", app.namespace, {"kubernetes.io/service-name": "web"})
    assert [port["port"] for port in found["ports"]] == ports
    assert [endpoint["conditions"]["ready"] for endpoint in found["endpoints"]] == [True]
