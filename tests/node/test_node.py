"""The node is real and closed, and its application does what the words of a tag say."""

from __future__ import annotations

import errno
import json
import os
import subprocess

import pytest

from tests.real_node.manifests import image, job, workload
from tests.real_node.settings import BRIDGE, POD_RANGE, SERVICE_RANGE, VERSION
from tests.support import manifests
from tests.support.configured import settings
from tests.support.kruise import is_ready
from tests.support.waiting import wait_for

PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff")


def start_pod(app, tag: str, **keywords: object) -> None:
    template = workload(app.namespace, tag, **keywords)["spec"]["template"]
    app.api.create(manifests.resource("v1", "Pod", app.namespace, "web", spec=template["spec"]))


def container_status(app) -> dict:
    return app.get("Pod")["status"].get("containerStatuses", [{"state": {}, "lastState": {}}])[0]


def finished(app, job_manifest: dict) -> tuple[int, str]:
    """Run a Job, and return its pod's exit code and log."""
    app.api.create(job_manifest)

    def ended_pods() -> list[dict]:
        pods = app.api.list("Pod", app.namespace, "job-name=task")
        return [pod for pod in pods if pod["status"]["phase"] in ("Succeeded", "Failed")]

    (pod,) = wait_for(ended_pods)
    log = app.api.request("GET", f"/api/v1/namespaces/{app.namespace}/pods/{pod['metadata']['name']}/log")
    return pod["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"], log


def test_the_kubelet_has_the_chosen_version_and_runs_containerd(api):
    (node,) = api.list("Node", None)
    assert node["status"]["nodeInfo"]["kubeletVersion"].startswith(f"v{VERSION}.")
    assert node["status"]["nodeInfo"]["containerRuntimeVersion"].startswith("containerd://")


def test_the_only_routes_lead_to_pods_and_services():
    routes = json.loads(subprocess.check_output(["ip", "-json", "route"]))
    assert {(route["dst"], route["dev"]) for route in routes} == {(POD_RANGE, BRIDGE), (SERVICE_RANGE, BRIDGE)}


def test_the_machines_sysctls_cannot_be_opened_for_writing():
    with pytest.raises(OSError, match=os.strerror(errno.EROFS)):
        os.open("/proc/sys/vm/swappiness", os.O_WRONLY)


def test_a_pod_reaches_a_service_by_name_and_is_served_a_mounted_file(app):
    ns = app.namespace
    app.install(settings(ns, "blue"), workload(ns, replicas=1, config="settings"), manifests.service(ns))
    fetch = "for try in $(seq 30); do timeout 3 wget -qO- http://web/ 2>/dev/null && exit; sleep 1; done; exit 1"
    code, log = finished(app, job(ns, command=["sh", "-c", fetch]))
    assert (code, json.loads(log)["config"]["colour"]) == (0, "blue")


def test_a_job_exits_with_the_code_in_its_tag(app):
    assert finished(app, job(app.namespace, "v1-exit3")) == (3, "exiting with 3, as told\n")


def test_a_pod_that_fills_its_storage_is_evicted(app):
    start_pod(app, "v1-fill5", resources={"limits": {"ephemeral-storage": "1Mi"}})
    # A container that exits with 0 when it is evicted leaves a pod that has succeeded. Only the Event tells.
    wait_for(lambda: "Evicted" in {event["reason"] for event in app.api.list("Event", app.namespace)}, 120)
    wait_for(lambda: container_status(app)["state"].get("terminated"))


def test_a_pod_can_crash_once_before_it_is_ready(app):
    start_pod(app, "v1-crashonce")
    wait_for(lambda: is_ready(app.get("Pod")))
    assert container_status(app)["restartCount"] == 1


def test_a_pod_can_crash_after_it_is_ready(app):
    start_pod(app, "v1-crashafter3")
    wait_for(lambda: is_ready(app.get("Pod")))
    assert wait_for(lambda: container_status(app)["lastState"])["terminated"]["exitCode"] == 1


def test_an_annotation_crashes_a_running_pod(app):
    start_pod(app, "v1")
    wait_for(lambda: is_ready(app.get("Pod")))
    app.break_pods(image("v1"))
    assert wait_for(lambda: container_status(app)["lastState"])["terminated"]["exitCode"] == 1


@pytest.mark.parametrize(("tag", "code"), [("v1", 0), ("v1-deaf", 137)])
def test_only_a_deaf_pod_has_to_be_killed(app, tag, code):
    start_pod(app, tag, pod={"terminationGracePeriodSeconds": 5})
    wait_for(lambda: is_ready(app.get("Pod")))
    app.patch("Pod", "web", {"metadata": {"finalizers": ["sandbox.test/keep"]}})
    app.api.delete("Pod", app.namespace, "web")
    assert wait_for(lambda: container_status(app)["state"].get("terminated"))["exitCode"] == code


def test_an_image_can_be_missing_for_a_while(app):
    start_pod(app, f"{app.namespace}-pullafter2")
    wait_for(lambda: container_status(app)["state"].get("waiting", {}).get("reason") in PULL_FAILURES)
    wait_for(lambda: is_ready(app.get("Pod")))
