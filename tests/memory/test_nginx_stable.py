"""ingress-nginx answers 503 while stable has no endpoint, whatever the canary's weight."""

from __future__ import annotations

import pytest

from tests.support import manifests, router_examples, routing_model, workloads
from tests.support.app import ended
from tests.support.routes import ready_pods, refusal


def install(app, replicas: int, surge: int | str = 1, unavailable: int | str = 0) -> None:
    web = manifests.deployment(app.namespace, replicas=replicas)
    web["spec"]["strategy"] = {
        "type": "RollingUpdate",
        "rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable},
    }
    app.install(web, manifests.service(app.namespace), router_examples.ingress(app.namespace, "nginx", {"/": "web"}))


def release_meets_503(app, **variables: object) -> bool:
    def is_unanswered() -> bool:
        request = routing_model.Request(app.host, down=() if ready_pods(app, "web") else {"web"})
        return not routing_model.nginx(app.api.list("Ingress", app.namespace), request).shares

    outage = app.clock.when(is_unanswered, lambda: None)
    ended(app.run("release", image="shop:v2-start2", steps=[50], **variables), "promoted")
    return outage.happened


@pytest.mark.parametrize(
    ("replicas", "surge", "unavailable", "strategy"),
    [(1, 0, 1, "surge"), (1, 0, "25%", "surge"), (2, 1, "100%", "surge"), (2, 1, 1, "replace")],
)
def test_a_roll_that_would_leave_stable_no_endpoint_is_refused(app, replicas, surge, unavailable, strategy):
    install(app, replicas, surge, unavailable)
    assert "maxUnavailable 0 and maxSurge 1" in refusal(app, strategy=strategy)
    assert release_meets_503(app, strategy=strategy, ignore="stable_endpoint")


@pytest.mark.parametrize(
    ("replicas", "surge", "unavailable", "variables"),
    [(1, "25%", "25%", {}), (2, 0, 1, {}), (2, 1, 0, {"strategy": "replace"}), (1, 0, 1, {"isolation": "pin"})],
)
def test_any_other_keeps_one(app, replicas, surge, unavailable, variables):
    install(app, replicas, surge, unavailable)
    assert not release_meets_503(app, **variables)


def test_a_stable_side_that_is_down_is_said_to_starve_the_canary(app):
    install(app, 1)
    app.break_pods("shop:v1")
    app.clock.sleep(1)
    assert "nginx answers 503, and sends the canary nothing" in refusal(app)


def test_a_module_that_has_accepted_the_risk_need_not_do_so_again_for_each_weight(app):
    install(app, 1, 0, 1)
    call = app.modules()
    call("batch_partition", image="shop:v2", pods=1, ignore=["stable_endpoint"])
    call("canary_service")
    assert call("traffic_weight", weight=20)["weight"]["effective"] == 20


def test_a_stateful_set_keeps_one_while_its_last_old_pod_goes(app):
    route = router_examples.ingress(app.namespace, "nginx", {"/": "web"})
    workloads.install(app, "statefulset", manifests.service(app.namespace), route, replicas=3)
    assert not release_meets_503(app, routes="ingress/web")
