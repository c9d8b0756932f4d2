"""What the AWS Load Balancer Controller reads beside an action, and when its targets can take traffic."""

from __future__ import annotations

import json
import sys

import pytest

from ansible_collections.progressive.delivery.plugins.module_utils._model.steps import Traffic
from ansible_collections.progressive.delivery.plugins.module_utils._routers.providers.alb.api import LoadBalancer
from tests.support import routing_model
from tests.support.router_cases import Case
from tests.support.router_contract import MATCH, MATCHING
from tests.support.router_examples import ALB

COGNITO = {ALB + "auth-type": "cognito", ALB + "auth-idp-cognito": "{}"}
STICKY = {ALB + "target-group-attributes": "slow_start.duration_seconds=30, stickiness.enabled=true"}
LOOSE = {ALB + "target-group-attributes": "stickiness.enabled=false"}


def annotated(service: dict, ingress: dict) -> Case:
    case = Case("alb")
    case.service["metadata"]["annotations"] = service
    case.annotations.update(ingress)
    return case


@pytest.mark.parametrize(
    ("service", "ingress", "refused"),
    [
        (COGNITO, {}, True),
        ({ALB + "auth-type": "oidc"}, COGNITO, True),
        ({ALB + "auth-type": "none"}, COGNITO, True),
        ({}, COGNITO, False),
        (COGNITO, COGNITO, False),
        ({ALB + "auth-type": "none"}, {}, False),
    ],
)
def test_a_release_is_refused_just_where_it_would_change_the_login(service, ingress, refused):
    release = annotated(service, ingress).release()
    assert ("Move them to the Ingress" in release.refusals(weight=5)) == refused
    before = release.where(routing_model.alb).login
    release.set(weight=5)
    assert (release.where(routing_model.alb).login != before) == refused


def test_a_login_on_a_service_that_is_never_alone_in_an_action_is_not_in_force():
    case = annotated(COGNITO, {})
    del case.route["spec"]["rules"][0]["http"]["paths"][0]
    assert case.release().refusals(weight=5) == ""


def test_a_rewrite_follows_its_path_into_every_action_and_no_copy_is_left():
    rewrites = [{"type": "url-rewrite", "urlRewriteConfig": {"rewrites": [{"regex": "^/", "replace": "/v1/"}]}}]
    release = annotated({}, {ALB + f"transforms.{name}": json.dumps(rewrites) for name in ("web", "mixed")}).release()
    original = release.contents()
    release.set(weight=10, match=MATCH[:1])
    for path in ("/", "/mixed"):
        for headers in ({}, MATCHING[0]):
            assert release.where(routing_model.alb, path, headers=headers).rewrites == rewrites
    stripped = json.loads(json.dumps(release.cluster.get(release.routers[0].ref)))
    release.routers[0].strip(stripped)  # as when the undo annotation no longer fits
    assert sum("transforms." in key for key in stripped["metadata"]["annotations"]) == 2
    release.restore()
    assert release.contents() == original


@pytest.mark.parametrize(
    ("service", "ingress", "sticky"),
    [(STICKY, {}, True), (STICKY, LOOSE, True), (LOOSE, STICKY, False), ({}, STICKY, True)],
)
def test_an_action_is_sticky_where_its_service_says_so_or_else_its_ingress(service, ingress, sticky):
    case = annotated(service, ingress)
    case.add("v1", "Service", "web-canary")["metadata"]["annotations"] = service
    release = case.release()
    release.set(weight=10)
    assert release.where(routing_model.alb).sticky == sticky


@pytest.mark.parametrize(("method", "answers"), [("POST", "web-canary"), ("PUT", "web")])
def test_a_method_that_the_path_tests_too_is_tested_once(method, answers):
    theirs = [{"field": "http-request-method", "httpRequestMethodConfig": {"values": ["GET", "POST"]}}]
    release = annotated({}, {ALB + "conditions.web": json.dumps(theirs)}).release()
    release.set(match=[{"method": method}])
    assert release.where(routing_model.alb, method="POST").shares == {answers: 100}
    assert release.where(routing_model.alb, method="GET").shares == {"web": 100}
    with pytest.raises(LookupError):
        release.where(routing_model.alb, method="PUT")


@pytest.mark.parametrize(
    ("targets", "problem"),
    [
        ({"192.0.2.1": "initial", "192.0.2.2": "initial"}, "no healthy target for web"),
        ({"192.0.2.1": "healthy", "192.0.2.2": "initial"}, "not healthy targets yet: 1"),
        ({"192.0.2.9": "healthy"}, "not healthy targets yet: 2"),
        ({"192.0.2.1": "healthy", "192.0.2.2": "healthy", "192.0.2.9": "draining"}, None),
        ({"192.0.2.1": "healthy", "192.0.2.2": "unused"}, None),
        ({"i-0a": "healthy", "i-0b": "initial"}, None),
    ],
)
def test_a_side_can_take_more_once_every_ready_pod_is_a_healthy_target(monkeypatch, targets, problem):
    described = [{"Target": {"Id": name}, "TargetHealth": {"State": state}} for name, state in targets.items()]
    monkeypatch.setattr(LoadBalancer, "is_readable", True)
    monkeypatch.setattr(LoadBalancer, "_read", lambda _self: ([], {"arn": "web"}))
    monkeypatch.setattr(LoadBalancer, "_ask", lambda *_all, **_named: described)
    case = Case("alb")
    pods = {"192.0.2.1": True, "192.0.2.2": True, "192.0.2.3": False, "2001:db8::1": True}
    endpoints = case.add("discovery.k8s.io/v1", "EndpointSlice")
    endpoints["metadata"]["labels"] = {"kubernetes.io/service-name": "web"}
    endpoints["endpoints"] = [{"addresses": [ip], "conditions": {"ready": ready}} for ip, ready in pods.items()]
    (router,) = case.release().routers
    router.release.record.rolled = True
    found = router.unready({"web"})
    assert found is None if problem is None else problem in found


def test_the_lack_of_boto3_is_warned_of(monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    case = Case("alb")
    case.route["status"] = {"loadBalancer": {"ingress": [{"hostname": "balancer.test"}]}}
    release = case.release()
    assert release.routers[0].evidence() == "delay"
    assert ["only by a delay: boto3 is not installed" in warning for warning in release.call.warnings] == [True]


def test_a_state_that_the_first_version_wrote_otherwise_is_no_drift_until_someone_edits_it():
    release = annotated({}, {}).release()
    (router,), traffic = release.routers, Traffic(10)
    record = router.release.record
    record.stage, record.traffic = "stepping", traffic
    router.journal.edit(router.ref, {"traffic": lambda item: router.mutate(item, traffic)})
    release.cluster.get(router.ref)["metadata"]["annotations"][ALB + "transforms.web"] = "[]"  # it copied none
    assert router.carries(traffic)
    release.cluster.get(router.ref)["metadata"]["annotations"][ALB + "actions.mixed"] = "{}"
    assert not router.carries(traffic)
