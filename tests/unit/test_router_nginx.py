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
