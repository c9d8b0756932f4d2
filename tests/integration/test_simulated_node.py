"""What the sandbox's node has in common with a real one."""

from __future__ import annotations

import json

from tests.integration.test_sandbox import ask_pod
from tests.support import manifests
from tests.support.app import ended
from tests.support.waiting import wait_for


def test_the_scheduler_honours_host_ports(app):
    web = manifests.deployment(app.namespace, replicas=3)
    spec = web["spec"]["template"]["spec"]
    spec["nodeSelector"], spec["containers"][0]["ports"][0]["hostPort"] = {"pool": "early"}, 18080
    app.api.create(web)
    wait_for(lambda: "didn't have free ports" in json.dumps(app.pods()))
    wait_for(lambda: sorted(pod["spec"].get("nodeName", "") for pod in app.pods()) == ["", "node-3", "node-4"])


def test_a_pod_needs_its_service_account(app):
    web = manifests.deployment(app.namespace, replicas=1)
    web["spec"]["template"]["spec"]["serviceAccountName"] = "absent"
    app.api.create(web)
    wait_for(lambda: "error looking up service account" in json.dumps(app.get("Deployment").get("status")))


def test_a_mounted_config_map_changes_in_a_running_pod(app):
    web = manifests.deployment(app.namespace, image="shop:v1-sync0.5", replicas=1)
    web["spec"]["template"]["spec"]["volumes"] = [{"name": "file", "configMap": {"name": "file"}}]
    app.install(manifests.resource("v1", "ConfigMap", app.namespace, "file", data={"colour": "red"}), web)
    app.patch("ConfigMap", "file", {"data": {"colour": "blue"}})
    wait_for(lambda: ask_pod(app.api, app.pods()[0])["config"] == {"colour": "blue"})


def test_an_evicted_pod_fails_a_release(app):
    app.install_web(replicas=2, route=False)
    run = app.run("release", image="shop:v2-evictafter1", steps=[{"pods": 1, "pause": 30}])
    assert "exceeds the total limit" in ended(run, "aborted")["message"]
