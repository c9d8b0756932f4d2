"""ingress-nginx, whose canary belongs to a Service and port and not to an Ingress."""

from __future__ import annotations

import pytest

from ansible_collections.progressive.delivery.plugins.module_utils._input.steps import parse_traffic
from tests.support import router_examples, routing_model
from tests.support.router_cases import Case
from tests.support.router_contract import MATCH

NGINX = "nginx.ingress.kubernetes.io/"
WEB = {"service": {"name": "web", "port": {"number": 80}}}


def add_ingress(case: Case, name: str, host: str | None, backend: str, ns: str = "shop", of: str = "nginx") -> dict:
    item = router_examples.ingress(ns, of, {"/blog": backend}, host)
    item["metadata"]["name"] = name
    if host is None:
        del item["spec"]["rules"][0]["host"]
    case.objects.append(item)
    return item


def elsewhere(release, host: str) -> dict:
    return routing_model.nginx(release.cluster.objects(), routing_model.Request(host, "/blog")).shares


@pytest.mark.parametrize("neighbour", [True, False])
def test_a_default_backend_beside_rules_neither_drops_the_canary_nor_takes_another_applications_requests(neighbour):
    case = Case("nginx")
    case.route["spec"]["defaultBackend"] = WEB
    add_ingress(case, "blog", None if neighbour else "blog.test", "blog", ns="press")
    release = case.release()
    assert release.findings(weight=30) == []
    release.set(weight=30)
    assert release.where(routing_model.nginx).shares == {"web": 70, "web-canary": 30}
    assert elsewhere(release, "blog.test") == {"blog": 100}


def test_a_default_backend_that_no_rule_repeats_cannot_be_moved():
    case = Case("nginx")
    case.route["spec"]["defaultBackend"] = {"service": {"name": "web", "port": {"number": 81}}}
    assert "cannot move a default backend" in case.release().warnings()
    del case.route["spec"]["rules"][0]["http"]["paths"][0]
    assert "cannot move a default backend" in case.release().refusals()


def test_a_default_backend_alone_is_refused_where_its_class_has_or_may_have_another_ingress_with_no_host():
    case = Case("nginx")
    case.route["spec"] = {"ingressClassName": "nginx", "defaultBackend": WEB}
    add_ingress(case, "hosted", "blog.test", "blog", ns="press")
    add_ingress(case, "internal", None, "blog", ns="press", of="internal")
    assert case.release().findings() == []
    assert "other namespaces is forbidden" in case.release(forbidden={("ingresses", "")}).refusals("default_backend")
    add_ingress(case, "blog", None, "blog", ns="press")
    assert "would take requests from Ingress press/blog" in case.release().refusals()


def test_an_ingress_that_was_left_out_moves_too_and_is_warned_of_and_a_canary_of_it_is_refused():
    case = Case("nginx")
    add_ingress(case, "second", "second.test", "web")
    assert case.release().warnings() == ""
    release = case.release(routes=["ingress/web"])
    assert "Ingress shop/second leads to the same Service and port" in release.warnings()
    release.set(weight=30)
    assert elsewhere(release, "second.test") == {"web": 70, "web-canary": 30}
    add_ingress(case, "trial", "second.test", "other")["metadata"]["annotations"] = {NGINX + "canary": "true"}
    assert "Ingress trial is a canary of it already" in case.release(routes=["ingress/web"]).refusals()


@pytest.mark.parametrize("state", [{"weight": 10}, {"weight": 100}, {"match": MATCH[:1]}])
def test_the_canarys_clients_keep_their_pod_until_it_is_being_emptied(state):
    case = Case("nginx")
    case.annotations[NGINX + "affinity"] = "cookie"
    release = case.release()
    (router,) = release.routers
    router.release.record.stage = "stepping"
    release.set(**state)
    assert release.where(routing_model.nginx).sticky
    release.set()
    assert not release.where(routing_model.nginx).sticky
    release.set(**state)
    router.release.record.stage = "aborting"
    assert router.carries(parse_traffic(state))
    release.set(weight=5)
    assert not release.where(routing_model.nginx).sticky


@pytest.mark.parametrize(("value", "refused"), [("true", True), ("True", True), ("false", False)])
def test_ssl_passthrough_is_refused(value, refused):
    case = Case("nginx")
    case.annotations[NGINX + "ssl-passthrough"] = value
    assert ("has ssl-passthrough" in case.release().refusals(weight=5)) == refused


def test_a_header_with_an_underscore_is_warned_of():
    release = Case("nginx").release()
    assert "nginx drops the header x_user" in release.warnings(match=[{"headers": {"x_user": "a"}}])
    assert release.warnings(match=MATCH) == ""


def test_the_canary_ingress_says_of_its_hosts_what_the_original_says_and_claims_no_other():
    case, dns = Case("nginx"), "external-dns.alpha.kubernetes.io/"
    case.route["spec"]["tls"] = [
        {"hosts": ["shop.test", "blog.test"], "secretName": "both"},
        {"hosts": ["blog.test"], "secretName": "blog"},
    ]
    case.annotations.update({f"{dns}target": "lb.test", f"{dns}hostname": "x.test", "cert-manager.io/issuer": "ca"})
    release = case.release()
    release.set(weight=10)
    (canary,) = release.routers[0].clones().values()
    assert canary["spec"]["tls"] == [{"hosts": ["shop.test", "blog.test"], "secretName": "both"}]
    assert [key for key in canary["metadata"]["annotations"] if not key.startswith(NGINX)] == [f"{dns}target"]
    del canary["spec"]["tls"], canary["metadata"]["annotations"][f"{dns}target"]  # as version 0.1.0 made it
    assert release.routers[0].carries(parse_traffic({"weight": 10}))


def test_a_canary_service_that_a_plain_ingress_leads_to_is_refused():
    case = Case("nginx")
    add_ingress(case, "elsewhere", "preview.test", "web-canary", of="alb")
    assert case.release(borrowed=True).refusals("shared_canary", weight=5) == ""
    add_ingress(case, "preview", "preview.test", "web-canary")
    assert "Ingress shop/preview leads to web-canary" in case.release(borrowed=True).refusals("shared_canary", weight=5)


def test_a_match_that_traefik_would_apply_to_a_longer_path_is_warned_of():
    case = Case("nginx")
    case.add("traefik.io/v1alpha1", "Middleware")
    release = case.release()
    assert "matching requests for /other" in release.warnings(match=MATCH)
    assert "/other" not in release.warnings(weight=5)
