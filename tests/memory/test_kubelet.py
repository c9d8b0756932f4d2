"""What the kubelet in memory has in common with a real one."""

from __future__ import annotations

from tests.support import manifests


def test_a_crashing_container_is_terminated_for_most_of_its_back_off(app):
    app.api.create(manifests.deployment(app.namespace, image="shop:v1-crash", replicas=1))
    states = []
    for _look in range(60):
        app.clock.sleep(0.2)
        states += app.pods()[0]["status"]["containerStatuses"][0]["state"]
    assert states.count("terminated") > 2 * states.count("waiting") > 0


def test_a_pod_that_ignores_sigterm_stays_for_its_grace_period(app):
    app.install_web(image="shop:v1-deaf", replicas=1)
    name = app.pods()[0]["metadata"]["name"]
    app.api.delete("Pod", app.namespace, name)
    app.clock.sleep(29)
    assert app.get("Pod", name)
    app.clock.sleep(2)
    assert not app.get("Pod", name)


def test_a_mounted_config_map_changes_in_a_running_pod_and_its_environment_does_not(app):
    web = manifests.deployment(app.namespace, replicas=1)
    spec = web["spec"]["template"]["spec"]
    spec["volumes"] = [{"name": "file", "configMap": {"name": "file"}}]
    spec["containers"][0]["envFrom"] = [{"configMapRef": {"name": "env"}}]
    sources = [
        manifests.resource("v1", "ConfigMap", app.namespace, name, data={name: "old"}) for name in ("file", "env")
    ]
    app.install(*sources, web)
    for name in ("file", "env"):
        app.patch("ConfigMap", name, {"data": {name: "new"}})
    app.clock.sleep(61)
    path = f"/api/v1/namespaces/{app.namespace}/pods/{app.pods()[0]['metadata']['name']}:8080/proxy/"
    assert app.api.request("GET", path)["config"] == {"file": "new", "env": "old"}
