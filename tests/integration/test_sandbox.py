"""The sandbox and the rig themselves: other tests prove nothing unless these hold."""

from __future__ import annotations

import json

import pytest
import urllib3

from tests.support import manifests
from tests.support.api import Api, ApiError
from tests.support.fault_proxy import Answer, Drop, FaultProxy
from tests.support.load import Load, sample, wait_until_routed
from tests.support.playbook import run_playbook
from tests.support.waiting import wait_for, wait_rolled_out


def deploy(api, namespace, name="web", replicas=1, **options):
    api.create(manifests.deployment(namespace, name, replicas=replicas, **options))
    api.create(manifests.service(namespace, name))
    wait_rolled_out(api, namespace, name)


def only_pod(api, namespace):
    return wait_for(lambda: api.list("Pod", namespace), what="a pod")[0]


def ask_pod(api, pod, path="/"):
    namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
    return api.request("GET", f"/api/v1/namespaces/{namespace}/pods/{name}:8080/proxy{path}")


def test_traefik_follows_route_weights(sandbox, api, namespace):
    deploy(api, namespace)
    deploy(api, namespace, "next", image="shop:v2-errors50")
    route = manifests.http_route(namespace)
    backends = route["spec"]["rules"][0]["backendRefs"]
    backends[:] = [{**backends[0], "weight": 70}, {**backends[0], "name": "next", "weight": 30}]
    api.create(route)
    wait_until_routed(sandbox, f"{namespace}.test")

    tally = sample(sandbox, f"{namespace}.test", 200)

    assert tally.share("v2") == pytest.approx(30, abs=3)
    assert len(tally.failed) == pytest.approx(30, abs=4)


@pytest.mark.parametrize("drain", [0, 8])
def test_a_rolling_update_fails_requests_unless_pods_drain(sandbox, api, namespace, drain):
    deploy(api, namespace, replicas=4, drain=drain)
    api.create(manifests.http_route(namespace))
    wait_until_routed(sandbox, f"{namespace}.test")

    with Load(sandbox, f"{namespace}.test", rate=200) as load:
        api.replace(manifests.deployment(namespace, image="shop:v2", replicas=4, drain=drain))
        wait_rolled_out(api, namespace, "web")
        wait_for(lambda: load.versions["v2"])

    assert bool(load.failed) == (drain == 0), load


@pytest.mark.parametrize(("word", "reason"), [("nopull", "ImagePullBackOff"), ("crashafter1", "CrashLoopBackOff")])
def test_the_image_tag_breaks_a_pod(api, namespace, word, reason):
    api.create(manifests.deployment(namespace, image=f"shop:v2-{word}", replicas=1))

    wait_for(lambda: reason in json.dumps(only_pod(api, namespace)["status"]), what=reason)


def test_an_annotation_breaks_a_running_pod(api, namespace):
    deploy(api, namespace)
    annotations = {"sandbox.test/behaviour": "unready"}

    api.patch(
        "Pod", namespace, only_pod(api, namespace)["metadata"]["name"], {"metadata": {"annotations": annotations}}
    )

    wait_for(lambda: not api.get("Deployment", namespace, "web")["status"].get("readyReplicas"))


def test_a_pod_waits_for_its_configuration_and_shows_it(api, namespace):
    deployment = manifests.deployment(namespace, replicas=1)
    deployment["spec"]["template"]["spec"]["containers"][0]["envFrom"] = [{"secretRef": {"name": "settings"}}]
    api.create(deployment)
    wait_for(lambda: "CreateContainerConfigError" in json.dumps(only_pod(api, namespace)["status"]))

    api.create(manifests.resource("v1", "Secret", namespace, "settings", stringData={"colour": "blue"}))
    wait_rolled_out(api, namespace, "web")

    assert ask_pod(api, only_pod(api, namespace))["config"] == {"colour": "blue"}
    assert ask_pod(api, only_pod(api, namespace), "/hits") == 1


@pytest.mark.parametrize(("image", "outcome"), [("check:v1", "succeeded"), ("check:v1-crash", "failed")])
def test_a_job_ends(api, namespace, image, outcome):
    template = {"spec": {"restartPolicy": "Never", "containers": [{"name": "check", "image": image}]}}

    api.create(manifests.resource("batch/v1", "Job", namespace, "check", spec={"template": template}))

    wait_for(lambda: api.get("Job", namespace, "check")["status"].get(outcome))


def test_a_daemon_set_runs_on_the_nodes_that_it_selects(api, namespace):
    spec = manifests.deployment(namespace)["spec"]
    del spec["replicas"]
    spec["template"]["spec"]["nodeSelector"] = {"pool": "early"}

    api.create(manifests.resource("apps/v1", "DaemonSet", namespace, "web", spec=spec))
    wait_rolled_out(api, namespace, "web", "DaemonSet")

    assert sorted(pod["spec"]["nodeName"] for pod in api.list("Pod", namespace)) == ["node-3", "node-4"]


def test_the_autoscaler_follows_the_usage_annotation(api, namespace):
    deploy(api, namespace)
    usage = {"sandbox.test/usage": json.dumps({"cpu": "10m", "pods": {"^web-": {"cpu": "900m"}}})}
    api.patch("Namespace", None, namespace, {"metadata": {"annotations": usage}})
    target = {"type": "AverageValue", "averageValue": "100m"}
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "maxReplicas": 3,
        "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}],
    }

    api.create(manifests.resource("autoscaling/v2", "HorizontalPodAutoscaler", namespace, "web", spec=spec))

    wait_for(lambda: api.get("Deployment", namespace, "web")["spec"]["replicas"] == 3)


def test_the_service_proxy_reaches_pods_and_prometheus(api, namespace):
    deploy(api, namespace)
    wait_for(lambda: (api.get("Endpoints", namespace, "web") or {}).get("subsets", [{}])[0].get("addresses"))
    query = "/api/v1/namespaces/sandbox/services/prometheus:9090/proxy/api/v1/query?query=traefik_config_reloads_total"

    assert api.request("GET", f"/api/v1/namespaces/{namespace}/services/web:http/proxy/")["version"] == "v1"
    wait_for(lambda: api.request("GET", query)["data"]["result"], what="Prometheus to scrape Traefik")


def test_a_service_account_token_is_subject_to_rbac(sandbox, api, namespace):
    api.create(manifests.resource("v1", "ServiceAccount", namespace, "nobody"))
    grant = api.request("POST", f"/api/v1/namespaces/{namespace}/serviceaccounts/nobody/token", {"spec": {}})

    with pytest.raises(ApiError, match=r"403 .*serviceaccount"):
        Api(sandbox.server, grant["status"]["token"], sandbox.ca_cert).list("Pod", namespace)


def test_a_snapshot_holds_what_users_write(api, namespace):
    deploy(api, namespace)
    api.create(manifests.http_route(namespace))

    assert set(api.snapshot(namespace)) == {("Deployment", "web"), ("Service", "web"), ("HTTPRoute", "web")}


@pytest.mark.parametrize(
    ("change", "subresource", "counts"),
    [
        ({"status": {"currentReplicas": 7}}, "status", False),
        ({"spec": {"maxReplicas": 77}}, None, True),
        ({"metadata": {"labels": {"written": "yes"}}}, None, True),
    ],
)
def test_every_write_but_a_status_changes_the_versions(app, change, subresource, counts):
    app.api.create(manifests.autoscaler(app.namespace))
    before = app.versions()
    app.api.patch("HorizontalPodAutoscaler", app.namespace, "web", change, subresource=subresource)
    assert (app.versions() != before) == counts


def test_the_fault_proxy_refuses_loses_and_streams(sandbox, api, namespace):
    http = urllib3.PoolManager(headers={"Authorization": f"Bearer {sandbox.token}"}, retries=False, timeout=10)
    config_map = manifests.resource("v1", "ConfigMap", namespace, "settings")
    with FaultProxy(sandbox) as proxy:
        url = f"{proxy.url}/api/v1/namespaces/{namespace}/configmaps"
        watch = http.request("GET", f"{url}?watch=true", preload_content=False)

        proxy.before = lambda call: Answer(503)
        assert http.request("POST", url, json=config_map).status == 503
        assert api.get("ConfigMap", namespace, "settings") is None

        proxy.before, proxy.after = None, lambda call: Drop()
        with pytest.raises(urllib3.exceptions.ProtocolError):
            http.request("POST", url, json=config_map)
        assert b"ADDED" in next(watch.stream())

    assert [call.status for call in proxy.writes] == [503, 201]


def test_the_tests_client_repeats_a_read_that_was_cut_off_and_never_a_write(sandbox, namespace):
    with FaultProxy(sandbox) as proxy:
        api = Api(proxy.url, sandbox.token, sandbox.ca_cert)
        assert api.serves("ConfigMap")

        faults = iter([Drop(), None, Drop(), None])
        proxy.after = lambda call: next(faults)
        assert api.list("ConfigMap", namespace, {"no": "match"}) == []
        with pytest.raises(urllib3.exceptions.MaxRetryError):
            api.create(manifests.resource("v1", "ConfigMap", namespace, "settings"))

    assert len(proxy.writes) == 1


def test_a_playbook_run_gives_its_recap_and_report(tmp_path):
    report = {"content": "{{ {'releases': [{'name': workload}]} | to_json }}", "dest": "{{ rollout_report }}"}
    play = {"hosts": "localhost", "gather_facts": False, "tasks": [{"ansible.builtin.copy": report}]}
    playbook = tmp_path / "report.yml"
    playbook.write_text(json.dumps([play]), encoding="utf-8")

    run = run_playbook(playbook, {"workload": "web"})

    assert (run.rc, run.changed, run.result) == (0, 1, {"name": "web"}), run.output
