"""Gateway API as its implementations have it."""

from __future__ import annotations

import copy

import pytest

from ansible_collections.progressive.delivery.plugins.module_utils._errors import Refused
from tests.support import routing_model
from tests.support.manifests import GATEWAY_API
from tests.support.router_cases import Case
from tests.support.router_contract import MATCH

MESH_PARENT = {"group": "core", "kind": "Service", "name": "web", "port": 80}
ADMIN_USERS = [{"path": {"prefix": "/admin/users"}}, {"path": {"prefix": "/cart"}}]


def report(release, controller="linkerd.io/policy-controller", **conditions):
    live = release.cluster.get(release.routers[0].ref)
    listed = [{"type": name, "status": status} for name, status in conditions.items()]
    parent = {"parentRef": live["spec"]["parentRefs"][0], "controllerName": controller, "conditions": listed}
    live["status"] = {"parents": [parent]}


def test_a_status_with_no_generation_confirms_by_delay_and_still_rejects():
    release = Case("httproute").release()
    (router,) = release.routers
    report(release, Accepted="True", ResolvedRefs="True")
    assert (router.unconfirmed(), router.evidence()) == (None, "delay")
    assert "confirmed only by a delay" in release.warnings(weight=5)
    report(release, Accepted="True", ResolvedRefs="False")
    assert "ResolvedRefs=False" in router.unconfirmed()


def beside_admin(match: dict, **spec: object) -> Case:
    case = Case("httproute")
    rules = [
        {"matches": [{"path": {"type": "PathPrefix", "value": "/admin"}, **match}], "backendRefs": [{"name": "admin"}]}
    ]
    case.add(
        GATEWAY_API,
        "HTTPRoute",
        "admin",
        "back-office",
        **{**copy.deepcopy(case.route["spec"]), "rules": rules, **spec},
    )
    return case


@pytest.mark.parametrize(
    ("spec", "answers"),
    [
        ({}, "admin"),
        ({"hostnames": []}, "admin"),
        ({"hostnames": ["*.test"]}, "admin"),
        ({"hostnames": ["else.test"]}, "web-canary"),
        ({"parentRefs": [{"name": "another"}]}, "web-canary"),
    ],
)
def test_a_path_takes_nothing_from_another_route_on_the_same_host_and_parent(spec, answers):
    release = beside_admin({}, **spec).release()
    assert release.refusals(match=ADMIN_USERS) == ""
    release.set(match=ADMIN_USERS)
    assert release.where(routing_model.gateway, "/admin/users").shares == {answers: 100}
    assert release.where(routing_model.gateway, "/cart").shares == {"web-canary": 100}


def test_another_routes_method_or_header_is_treated_as_our_own_routes_is():
    assert "would outrank" in beside_admin({"method": "POST"}).release().refusals(match=ADMIN_USERS)
    release = beside_admin({"headers": [{"name": "a", "value": "b"}]}).release()
    assert "another rule may go to the canary" in release.warnings(match=MATCH)


@pytest.mark.parametrize(
    ("features", "refusal", "warning"),
    [
        (None, "", "unknown"),
        ([{"name": "HTTPRoute"}], "does not show", ""),
        ([{"name": "HTTPRouteRequestMirror"}], "", ""),
    ],
)
def test_only_a_list_of_features_that_lacks_one_refuses(features, refusal, warning):
    case = Case("httproute")
    case.add(GATEWAY_API, "Gateway", "gateway", "sandbox", gatewayClassName="envoy")
    case.add(GATEWAY_API, "GatewayClass", "envoy", None)["status"] = {"supportedFeatures": features}
    release = case.release()
    found = release.refusals("gateway_feature", mirror=100)
    assert refusal in found if refusal else found == ""
    assert ("is unknown" in release.warnings(mirror=100)) == bool(warning)


def test_a_mesh_has_unknown_features_and_calls_the_core_group_core():
    case = Case("httproute")
    case.route["spec"]["parentRefs"] = [MESH_PARENT]
    for backend in (backend for rule in case.route["spec"]["rules"] for backend in rule["backendRefs"]):
        backend["group"] = "core"
    release = case.release()
    assert (release.refusals("gateway_feature", mirror=100), "is unknown" in release.warnings(mirror=100)) == ("", True)
    release.set(weight=10)
    assert release.where(routing_model.gateway).shares == {"web": 90, "web-canary": 10}


@pytest.mark.parametrize(("profile", "refused"), [("web.shop.svc.cluster.local", True), ("a.shop.svc.x", False)])
def test_a_service_profile_that_overrides_the_route_is_refused(profile, refused):
    case = Case("httproute")
    case.route["spec"]["parentRefs"] = [MESH_PARENT]
    case.add("linkerd.io/v1alpha2", "ServiceProfile", profile)
    assert (f"ServiceProfile shop/{profile} overrides it" in case.release().refusals(weight=5)) == refused


def test_linkerds_own_http_route_is_refused_or_warned_of_where_it_cannot_be_listed():
    case = Case("httproute")
    case.add("policy.linkerd.io/v1beta3", "HTTPRoute", rules=[{"backendRefs": [{"name": "web", "group": "core"}]}])
    with pytest.raises(Refused, match="HTTPRoute shop/theirs sends traffic to web, and no router can drive it"):
        case.release()
    case.objects[4:5] = []
    release = case.release(forbidden={("httproutes", ""), ("httproutes", "shop")})
    assert [found.lacks for found in release.left_out] == ["list on httproutes.policy.linkerd.io"]


@pytest.mark.parametrize(("controller", "needed"), [("gateway.k8s.aws/alb", True), ("traefik.io/x", False)])
def test_behind_the_gateway_of_aws_a_node_port_service_gets_a_node_port_canary(controller, needed):
    case = Case("httproute")
    case.service["spec"]["type"] = "NodePort"
    release = case.release()
    report(release, controller)
    assert release.routers[0].needs_node_port() == needed
