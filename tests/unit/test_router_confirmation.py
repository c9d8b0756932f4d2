"""What routers make of their own evidence, and what they write on the way to a state."""

from __future__ import annotations

import io
import json

import pytest

from ansible_collections.progressive.delivery.plugins.module_utils._input.steps import parse_traffic
from tests.support import routing_model
from tests.support.memory_cluster import NAMESPACE, MemoryRelease
from tests.support.router_examples import EXAMPLES


def release_of(name: str, **keywords: object) -> MemoryRelease:
    return MemoryRelease(EXAMPLES[name].objects(NAMESPACE), **keywords)


@pytest.mark.parametrize(
    ("name", "confirmed"), [("shop-web", True), ("websecure-shop-web", True), ("shop-web-redirect", False)]
)
def test_traefik_is_asked_about_this_route_under_any_entry_point_and_before_the_first_write(
    monkeypatch, name, confirmed
):
    objects = EXAMPLES["ingressroute"].objects(NAMESPACE)
    del objects[-1]["spec"]["routes"][1:]
    (route,) = objects[-1]["spec"]["routes"]
    route["services"][0]["nativeLB"] = True
    running = {
        "routers": {f"{name}-{'0a' * 10}@kubernetescrd": {"rule": route["match"], "service": "found"}},
        "services": {"found@kubernetescrd": {"loadBalancer": {"servers": [{"url": "http://192.0.2.1"}]}}},
    }
    monkeypatch.setattr("ansible.module_utils.urls.open_url", lambda _url, timeout: io.StringIO(json.dumps(running)))
    release = MemoryRelease(
        objects, routes=[{"kind": "ingressroute", "name": "web", "options": {"api_url": "http://127.0.0.1"}}]
    )
    assert (release.routers[0].unconfirmed() is None) == confirmed
    assert ("no step could be confirmed" in release.refusals(weight=5)) != confirmed


def test_a_route_that_its_gateway_rejects_is_refused_unless_we_have_written_it():
    release = release_of("httproute")

    def reject():
        live = release.cluster.get(release.routers[0].ref)
        conditions = [{"type": "ResolvedRefs", "status": "False", "observedGeneration": 1}]
        live["status"] = {"parents": [{"parentRef": live["spec"]["parentRefs"][0], "conditions": conditions}]}

    assert release.refusals(weight=5) == ""
    reject()
    assert "ResolvedRefs=False" in release.refusals(weight=5)
    release.set(weight=5)
    reject()
    assert release.refusals(weight=0) == ""


def test_a_gateway_path_that_would_outrank_a_rule_with_a_method_is_refused():
    objects = EXAMPLES["httproute"].objects(NAMESPACE)
    objects[-1]["spec"]["rules"][1]["matches"][0]["method"] = "POST"
    release = MemoryRelease(objects)
    assert "would outrank" in release.refusals(match=[{"path": {"prefix": "/other/cart"}}])
    assert release.refusals(match=[{"path": {"prefix": "/cart"}}]) == ""


def test_an_alb_keeps_the_canarys_weight_while_a_baseline_warms_up():
    release = release_of("alb")
    release.set(weight=80)
    experiment = parse_traffic({"weight": 10, "destinations": [{"side": "baseline", "weight": 10}]})
    release.routers[0].write_prerequisites(experiment)
    assert release.where(routing_model.alb).shares == {"web": 20, "web-canary": 80}
    assert "web-baseline" in str(release.contents()["Ingress", "web"])


def test_nginx_gets_only_the_characters_that_it_accepts_in_a_pattern():
    release = release_of("nginx")
    release.set(match=[{"headers": {"x-user": "a@b.c, d"}}])
    annotations = release.contents()["Ingress", "web-canary"][2]
    assert annotations["nginx.ingress.kubernetes.io/canary-by-header-pattern"] == r"^a\x40b\.c\x2c\x20d$"
    assert release.where(routing_model.nginx, headers={"x-user": "a@b.c, d"}).shares == {"web-canary": 100}
    assert r"Write it as \x40" in release.refusals(match=[{"headers": {"x-user": {"regex": ".*@b"}}}])


def test_nginx_warns_that_cookie_affinity_keeps_clients_on_stable():
    (router,) = release_of("nginx").routers
    item = router.cluster.get(router.ref)
    assert list(router.findings(item, [])) == []
    item["metadata"]["annotations"]["nginx.ingress.kubernetes.io/affinity"] = "cookie"
    (finding,) = router.findings(item, [])
    assert ("may stay on stable" in finding.message, finding.refuses) == (True, False)
