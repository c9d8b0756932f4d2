"""Traefik drops a route that lists a Service with no endpoints, so a fallback stands behind each that we change."""

from __future__ import annotations

import pytest

from ansible_collections.progressive.delivery.plugins.module_utils._input.steps import parse_traffic
from tests.support import routing_model
from tests.support.memory_cluster import NAMESPACE, MemoryRelease
from tests.support.router_contract import MATCH, MATCHING
from tests.support.router_examples import EXAMPLES


@pytest.mark.parametrize("name", ["ingressroute", "traefikservice"])
@pytest.mark.parametrize("priority", [0, 1, 2])
@pytest.mark.parametrize(
    "state", [{"weight": 10, "match": MATCH}, {"weight": 100}, {"mirror": 5}, {"weight": 5, "sticky": True}]
)
def test_with_a_dead_canary_requests_go_where_the_owner_sent_them(name, priority, state):
    objects = EXAMPLES[name].objects(NAMESPACE)
    objects[-1]["spec"]["routes"][0]["priority"] = priority
    release = MemoryRelease(objects)
    release.set(**state)
    assert release.where(routing_model.traefik).shares.get("web-canary", 0) == state.get("weight", 0)
    for path, shares in {"/": {"web": 100}, "/mixed": {"web": 80, "other": 20}, "/other": {"other": 100}}.items():
        assert release.where(routing_model.traefik, path, headers=MATCHING[0], down={"web-canary"}).shares == shares


def test_a_fallback_keeps_the_routes_middlewares_and_one_that_lags_behind_them_is_drift():
    objects = EXAMPLES["ingressroute"].objects(NAMESPACE)
    del objects[-1]["spec"]["routes"][1:]
    objects[-1]["spec"]["routes"][0]["middlewares"] = [{"name": "login"}]
    release = MemoryRelease(objects)
    release.set(weight=10)
    (router,) = release.routers
    route, fallback = release.cluster.get(router.ref)["spec"]["routes"]
    assert fallback["middlewares"] == [{"name": "login"}]
    route["middlewares"] = [{"name": "login"}, {"name": "allow-list"}]
    assert not router.carries(parse_traffic({"weight": 10}))


def test_a_route_written_with_no_fallback_and_no_record_of_its_split_is_no_drift_and_is_restored():
    release = MemoryRelease(EXAMPLES["ingressroute"].objects(NAMESPACE))
    original, (router,) = release.contents(), release.routers

    def as_the_first_version_did(item):
        for route, weights in ((item["spec"]["routes"][0], (90, 10)), (item["spec"]["routes"][2], (72, 8))):
            sides = [{"name": n, "port": 80, "weight": w} for n, w in zip(("web", "web-canary"), weights, strict=True)]
            route["services"][:1] = sides

    router.journal.edit(router.ref, {"traffic": as_the_first_version_did})
    assert router.carries(parse_traffic({"weight": 10}))
    release.restore()
    assert release.contents() == original


def test_a_traefik_service_that_no_known_route_names_gets_a_warning():
    objects = EXAMPLES["traefikservice"].objects(NAMESPACE)
    assert MemoryRelease(objects).warnings(weight=5) == ""
    assert "allowEmptyServices" in MemoryRelease(objects[:-1]).warnings(weight=5)
