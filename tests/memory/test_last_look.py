"""`promoted` and `aborted` are said only when the routes lead to ready pods of that version."""

from __future__ import annotations

import pytest

from tests.support import manifests, workloads
from tests.support.app import ended
from tests.support.direct import TaskFailed
from tests.support.routes import receivers


def by_name(app, target: str = "http") -> dict:
    service = manifests.service(app.namespace)
    service["spec"]["ports"][0]["targetPort"] = target
    return service


def test_a_side_gets_no_weight_without_an_address_on_the_routed_port(app):
    app.install_web(replicas=2).wait_at({"pods": 1, "weight": 0})
    app.patch("Service", "web-canary", {"spec": {"ports": by_name(app, "renamed")["spec"]["ports"]}})
    app.clock.sleep(1)
    with pytest.raises(TaskFailed, match="Service web-canary has no ready endpoint on port http"):
        app.modules(wait_timeout=5)("traffic_weight", weight=50)
    assert receivers(app.get("HTTPRoute")) == {"web"}


def test_a_port_that_no_route_uses_needs_no_address(app):
    service = manifests.service(app.namespace)
    service["spec"]["ports"].append({"name": "metrics", "port": 9090, "targetPort": "undeclared"})
    app.install_web(service, replicas=2)
    ended(app.run("release", image="shop:v2", steps=[50]), "promoted")


@pytest.mark.parametrize(
    ("meddle", "seen"),
    [
        (lambda app: app.api.apply(by_name(app, "renamed"), "owner"), "Service web has no ready endpoint on port http"),
        (lambda app: app.api.delete("Service", app.namespace, "web"), "Service web does not exist"),
        (lambda app: workloads.set_image(app, "shop:v1"), "another pod template, with shop:v1"),
    ],
    ids=["port", "service", "template"],
)
def test_a_promotion_that_does_not_serve_its_version_fails(app, meddle, seen):
    app.install_web(replicas=2).wait_at(100)
    call = app.modules()
    call("batch_partition", state="promoted")
    call("finalise_routing")
    meddle(app)
    app.clock.sleep(1)
    run = app.run("release")
    assert (ended(run, "failed")["reason"], "Next:" in run.output) == ("not_serving", False)
    assert seen in run.result["message"]
    app.assert_nothing_left()
    assert app.modules()("rollout_info")["releases"][0]["phase"] == "failed"


def test_a_workload_with_no_pods_needs_no_address(app):
    app.install_web(replicas=0)
    assert "It has no pods" in ended(app.run("release", image="shop:v2"), "promoted")["message"]


def test_status_sees_that_someone_has_rolled_a_promotion_back(app):
    app.install_web(replicas=2)
    ended(app.run("release", image="shop:v2", steps=[50]), "promoted")
    assert app.modules()("rollout_info")["releases"][0]["phase"] == "promoted"
    workloads.set_image(app, "shop:v1")
    (release,) = app.modules()("rollout_info")["releases"]
    assert (release["phase"], release["reason"]) == ("unchanged", "changed_since")
    assert release["message"].endswith("and runs shop:v1.")


def test_an_abort_is_not_called_one_while_the_owner_keeps_the_new_version_running(app):
    app.install_web(replicas=2).wait_at(100)
    app.modules()("batch_partition", state="promoted", external=True, wait=False)
    workloads.set_image(app, "shop:v2")
    app.clock.sleep(5)
    result = ended(app.run("abort"), "failed")
    assert "the new version, and has to take it back" in result["message"]
    app.assert_nothing_left()
    assert "has ended as failed" in ended(app.run("release", id=result["id"]), "refused")["message"]


def test_pods_that_a_third_version_has_yet_to_replace_do_not_fail_an_abort(app):
    workloads.install(app, "statefulset", routed=True, replicas=4)
    app.wait_at(75)
    workloads.set_image(app, "shop:v3-start30")
    ended(app.run("abort"), "aborted", succeeded=True)


def test_a_routed_port_that_comes_with_the_new_version_is_no_outage_of_stable(app):
    service, route = manifests.service(app.namespace), manifests.http_route(app.namespace)
    service["spec"]["ports"].append({"name": "admin", "port": 81, "targetPort": "admin"})
    route["spec"]["rules"].append(
        {"matches": [{"path": {"value": "/admin"}}], "backendRefs": [{"name": "web", "port": 81}]}
    )
    app.install_web(service, route, replicas=2)
    patch = {"spec": {"containers": [{"name": "web", "ports": [{"name": "admin", "containerPort": 8081}]}]}}
    ended(app.run("release", image="shop:v2", patch=patch, steps=[50], pause=5), "promoted")
