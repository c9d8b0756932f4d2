"""Failures that only a real kubelet shows as they are."""

from __future__ import annotations

import pytest

from tests.real_node.manifests import image, job, workload
from tests.real_node.traffic import traffic
from tests.support import manifests
from tests.support.app import ended
from tests.support.configured import settings
from tests.support.waiting import wait_for


def install(app, *objects: dict) -> None:
    app.install(*objects, manifests.service(app.namespace), manifests.http_route(app.namespace))


@pytest.mark.parametrize("tag", ["v2-fill5", "v2-fill5-deaf"], ids=["exits with 0", "is killed"])
def test_a_canary_that_is_evicted_for_its_own_storage_is_aborted(app, tag):
    limited = {"resources": {"limits": {"ephemeral-storage": "1Mi"}}, "pod": {"terminationGracePeriodSeconds": 2}}
    install(app, workload(app.namespace, replicas=1, **limited))
    result = ended(app.run("release", image=image(tag), steps=[{"pods": 1, "weight": 0}], pause=150), "aborted")
    assert "evicted for passing its own storage limit" in result["message"]


def test_the_first_crash_of_a_pod_that_has_served_is_quoted_with_its_events_and_its_log(app):
    install(app, workload(app.namespace, replicas=1))
    run = app.play("release", image=image("v2-crashafter5"), steps=[50], pause=60, logs=5)
    assert "exit code 1 (Error)" in ended(run, "aborted")["message"]
    (failure,) = run.result["failures"]
    assert any(event.startswith("Normal Started") for event in failure["events"])
    assert (failure["logs"], "crashing, as told" in run.output) == (["crashing, as told"], True)
    assert "as told" not in str(app.record())


@pytest.mark.parametrize("word", ["crashonce", "pullafter2"])
def test_a_pod_that_has_never_served_gets_a_grace(app, word):
    install(app, workload(app.namespace, replicas=1))
    new = image(f"{app.namespace}-{word}")
    assert ended(app.run("release", image=new, steps=[50], until_step=1, start_grace=90), "waiting")["canary"]["ready"]


@pytest.mark.parametrize(
    ("tag", "cause"), [("v1-nopull", "ErrImagePull|ImagePullBackOff"), ("v1-exit3", "exit code 3")]
)
def test_a_job_check_is_judged_by_its_pod(app, tag, cause):
    install(app, workload(app.namespace, replicas=1))
    check = {"name": "smoke", "job": {"definition": {"spec": job(app.namespace, tag)["spec"]}}}
    result = ended(app.run("release", image=image("v2"), steps=[50], checks=[check], start_grace=5), "aborted")
    assert any(words in result["message"] for words in cause.split("|")), result["message"]
    assert [failure["kind"] for failure in result["failures"]] == ["Job", "Pod"]


def test_no_pod_that_has_read_rejected_data_gets_traffic_back(app):
    ns = app.namespace
    install(app, settings(ns, "blue"), workload(ns, config="settings"))
    old = {pod["metadata"]["name"] for pod in app.pods()}
    app.wait_at(100, image=None, definition=settings(ns, "green"))
    # No new pod can start, so the old ones stay until they have read the new file.
    app.api.create(manifests.resource("v1", "ResourceQuota", ns, "full", spec={"hard": {"pods": "0"}}))
    with traffic(app) as load:
        app.modules()("batch_partition", state="promoted", wait=False)
        for name in old:  # any change to a pod makes its kubelet write the volume again
            app.patch("Pod", name, {"metadata": {"annotations": {"sandbox.test/refresh": "now"}}})
        wait_for(lambda: all(colour_read_by(app, name) == "green" for name in old), what="the new file")
        app.api.delete("ResourceQuota", ns, "full")
        ended(app.run("abort"), "aborted", succeeded=True)
    assert load.failed == {}
    assert not old & {reply.body["pod"] for reply in load.answers}
    assert {reply.body["config"]["colour"] for reply in app.sample(40).answers} == {"blue"}


def colour_read_by(app, pod: str) -> str:
    return app.api.request("GET", f"/api/v1/namespaces/{app.namespace}/pods/{pod}:8080/proxy/")["config"]["colour"]
