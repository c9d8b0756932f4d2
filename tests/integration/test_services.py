"""Releases with no route, no Service, several Services, and a Service that others share."""

from __future__ import annotations

import pytest

from tests.support import manifests
from tests.support.app import SAFE_SETTLE, ended
from tests.support.tools import kubectl
from tests.support.waiting import wait_for


def endpoints(app, service):
    """The workloads behind a Service, with their numbers of ready pods."""
    slices = app.api.list("EndpointSlice", app.namespace, {"kubernetes.io/service-name": service})
    ready = [e for item in slices for e in item.get("endpoints") or [] if e["conditions"]["ready"]]
    names = [endpoint["targetRef"]["name"].rsplit("-", 2)[0] for endpoint in ready]
    return {name: names.count(name) for name in names}


def assert_endpoints(app, expected):
    wait_for(lambda: {service: endpoints(app, service) for service in expected} == expected, 20, str(expected))


def test_with_no_route_traffic_follows_pod_counts(app):
    app.install_web(drain=2 * SAFE_SETTLE)
    app.variables["routes"] = []  # the route is only there to carry the test's requests
    with app.load(rate=50) as load:
        result = app.wait_at(30)
        app.await_share("v2", 30)
        ended(app.run("release"), "promoted")
    assert (result["canary"]["pods"], result["stable"]["pods"]) == (3, 7)
    assert (result["weight"], result["routes"]) == ({"requested": 30, "effective": 30}, [])
    assert load.failed == []
    app.assert_clean("shop:v2")


def test_blue_green_switches_the_selector_with_no_failed_request(app):
    app.install_web(replicas=4)
    app.variables.update(routes=[], settle=SAFE_SETTLE, image="shop:v2", steps=[{"pods": "100%", "weight": 0}, 100])
    with app.load(rate=50) as load:
        ended(app.run("release", until_step=1), "waiting")
        assert_endpoints(app, {"web": {"web": 4}, "web-canary": {"web-canary": 4}})
        assert load.versions["v2"] == 0
        ended(app.run("release", until_step=2), "waiting")
        assert_endpoints(app, {"web": {"web-canary": 4}})
        ended(app.run("release"), "promoted")
    assert load.failed == []
    app.assert_clean("shop:v2")


def test_copies_of_services_are_internal_and_a_headless_one_stays_headless(app):
    headless, exposed = manifests.service(app.namespace, "peers", {"app": "web"}), manifests.service(app.namespace)
    headless["spec"]["clusterIP"], exposed["spec"]["type"] = "None", "LoadBalancer"
    app.install_web(headless, exposed, service=False, replicas=2).wait_at(50)
    assert app.get("Service", "peers-canary")["spec"]["clusterIP"] == "None"
    copy = app.get("Service", "web-canary")["spec"]
    assert (copy["type"], "nodePort" in copy["ports"][0]) == ("ClusterIP", False)


def test_a_service_with_no_route_does_not_leak_traffic_to_the_canary(app):
    internal = manifests.service(app.namespace, "internal", {"tier": "front"})
    app.install_web(internal, replicas=2, labels={"tier": "front"}).wait_at(50)
    stable, canary = {"web": 2}, {"web-canary": 1}
    assert_endpoints(app, {"web": stable, "internal": stable, "web-canary": canary, "internal-canary": canary})
    ended(app.run("release"), "promoted")
    app.assert_clean("shop:v2")


def test_a_sibling_instance_is_never_selected_or_counted(app):
    objects = [manifests.http_route(app.namespace)]
    for name in ("web", "twin"):
        labels = {"app": "shop", "instance": name}
        deployment = manifests.deployment(app.namespace, name, replicas=2, labels=labels)
        deployment["spec"]["selector"]["matchLabels"] = labels
        objects += [deployment, manifests.service(app.namespace, name, labels)]
    result = app.install(*objects).wait_at(50)
    assert (result["services"], result["stable"]["pods"]) == ([{"name": "web", "canary": "web-canary"}], 2)
    assert_endpoints(app, {"web": {"web": 2}, "twin": {"twin": 2}, "web-canary": {"web-canary": 1}})


@pytest.mark.parametrize("steps", [[50], [100]])
def test_a_service_that_selects_three_deployments_is_never_weighted_or_switched(app, steps):
    ns, shared = app.namespace, {"pool": "all"}
    deployments = [manifests.deployment(ns, name, replicas=2, labels=shared) for name in ("web", "two", "three")]
    app.install(*deployments, manifests.service(ns, selector=shared), manifests.http_route(ns))
    result = app.wait_at(steps)
    assert result["routes"] == []
    assert_endpoints(app, {"web": {"web": 1, "web-canary": steps[0] // 50, "two": 2, "three": 2}})
    for kind in ("Service", "HTTPRoute"):
        assert app.get(kind)["spec"] == app.originals[kind, "web"]["spec"]
    ended(app.run("release"), "promoted")
    app.assert_clean("shop:v2")


def test_a_canary_service_of_the_users_own_is_used_and_restored(app):
    app.install_web(manifests.service(app.namespace, "preview", {"app": "web"}), replicas=2)
    app.wait_at(50, services=[{"name": "web", "canary": "preview"}])
    assert_endpoints(app, {"preview": {"web-canary": 1}})
    app.await_share("v2", 50)
    ended(app.run("release"), "promoted")
    app.assert_clean("shop:v2")


def test_a_finished_jobs_pod_does_not_make_the_service_shared(app):
    pod = {
        "metadata": {"labels": {"app": "web"}},
        "spec": {"restartPolicy": "Never", "containers": [{"name": "m", "image": "migrate:v1"}]},
    }
    app.install_web(manifests.resource("batch/v1", "Job", app.namespace, "migrate", spec={"template": pod}), replicas=2)
    wait_for(lambda: app.get("Job", "migrate")["status"].get("succeeded"), 30, "the Job to finish")
    assert [route["name"] for route in app.wait_at(50)["routes"]] == ["web"]


def test_a_switched_service_that_is_applied_again_selects_stable(app):
    app.install_web(service=False, replicas=2)
    kubectl(app.namespace, "apply", objects=[manifests.service(app.namespace)])
    app.wait_at(100)
    assert_endpoints(app, {"web": {"web-canary": 2}})
    kubectl(app.namespace, "apply", objects=[manifests.service(app.namespace)])
    assert_endpoints(app, {"web": {"web": 2}})
