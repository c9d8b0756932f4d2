"""The preflight's dry runs against the API server's own admission: policies, Pod Security and priorities."""

from __future__ import annotations

import pytest

from tests.support import configured, manifests
from tests.support.api import ApiError
from tests.support.app import ended
from tests.support.manifests import resource
from tests.support.preflight import refused
from tests.support.waiting import wait_for

ADMISSION = "admissionregistration.k8s.io/v1"
POLICY, BINDING = "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"


@pytest.fixture(name="enforce")
def policy_for_the_namespace(app):
    """`enforce` returns once the policy turns away `offender`, a manifest that is only ever a dry run."""
    name = app.namespace

    def enforce(operation: str, resources: list[str], expression: str, message: str, offender: dict) -> None:
        rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": [operation], "resources": resources}
        here = {"matchLabels": {"kubernetes.io/metadata.name": app.namespace}}
        spec = {
            "matchConstraints": {"resourceRules": [rule], "namespaceSelector": here},
            "validations": [{"expression": expression, "message": message}],
        }
        app.api.create(resource(ADMISSION, POLICY, None, name, spec=spec))
        app.api.create(
            resource(ADMISSION, BINDING, None, name, spec={"policyName": name, "validationActions": ["Deny"]})
        )
        wait_for(lambda: message in objection_to(app, offender), 30, "the policy to apply")

    yield enforce
    for kind in (BINDING, POLICY):
        app.api.delete(kind, None, name)


def objection_to(app, manifest: dict) -> str:
    try:
        app.api.apply(manifest, force=True, dry_run=True)
    except ApiError as error:
        return str(error)
    return ""


def test_a_label_that_a_policy_demands_is_asked_for_and_rollout_metadata_gives_it(app, enforce):
    ns = app.namespace
    configured.install_configured(app)
    kinds = ["configmaps", "secrets", "services", "deployments"]
    has_team = "has(object.metadata.labels) && 'team' in object.metadata.labels"
    enforce("CREATE", kinds, has_team, "name a team", configured.settings(ns, name="offender"))
    version = {"image": None, "definition": configured.chart(ns, "shop:v2", "green", configured.NEW_TOKEN)}
    created = ("web-deployment-rollout", "settings-canary", "keys-canary")
    expected = [*created, f"Service {ns}/web-canary", f"Deployment {ns}/web-canary", "name a team", "rollout_metadata"]

    refused(app, *expected, **version)
    refused(app, *expected, **version, check_mode=True)

    ended(app.run("release", **version, steps=[50], metadata={"labels": {"team": "shop"}}), "promoted")


def test_a_policy_against_the_routes_change(app, enforce):
    app.install_web(replicas=1)
    offender = manifests.http_route(app.namespace)
    offender["spec"]["rules"][0]["backendRefs"] *= 2
    enforce("UPDATE", ["httproutes"], "object.spec.rules.all(r, size(r.backendRefs) == 1)", "one backend", offender)
    refused(app, f"The release could not change HTTPRoute {app.namespace}/web", "one backend")


def test_a_policy_that_only_the_abort_would_meet(app, enforce):
    app.install_web(replicas=1)
    offender = manifests.deployment(app.namespace, replicas=2)
    allowed = "object.spec.template.spec.containers.all(c, c.image != 'shop:v1')"
    enforce("UPDATE", ["deployments"], allowed, "v1 is banned", offender)
    refused(app, f"An abort could not change Deployment {app.namespace}/web", "v1 is banned", "rollout_ignore=dry_run")


def test_pods_that_would_not_be_admitted(app):
    app.install_web(replicas=1)
    refused(app, "could not make the pods of", "no PriorityClass", patch={"spec": {"priorityClassName": "none-such"}})
    refused(app, "could not make the pods of", "RuntimeClass", patch={"spec": {"runtimeClassName": "none-such"}})
    baseline = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "baseline"}}}
    app.api.patch("Namespace", None, app.namespace, baseline)
    refused(app, "violates PodSecurity", "hostPID", patch={"spec": {"hostPID": True}})
