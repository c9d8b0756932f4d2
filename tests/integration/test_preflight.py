"""Refusals that rest on the API server's validation or its quotas."""

from __future__ import annotations

from tests.support import manifests
from tests.support.app import ended
from tests.support.manifests import resource
from tests.support.preflight import refused, unfollowable_policy
from tests.support.waiting import wait_for


def quota(app, **hard):
    app.install(resource("v1", "ResourceQuota", app.namespace, "small", spec={"hard": hard}))
    wait_for(lambda: app.get("ResourceQuota", "small")["status"].get("used"), 30, "the quota to be counted")


def test_every_finding_is_reported_at_once(app):
    ns = app.namespace
    app.install_web(unfollowable_policy(ns), manifests.service(ns, "web-canary"), replicas=2)
    app.patch("Deployment", "web", {"spec": {"paused": True, "strategy": {"type": "Recreate", "rollingUpdate": None}}})
    app.patch("Deployment", "web", {"metadata": {"annotations": {"rollouts.kruise.io/in-progressing": "{}"}}})
    quota(app, pods="2")
    refused(
        app,
        *("is paused", "Recreate", "another rollout controller", "Service web-canary exists", "rollout_services"),
        *("NetworkPolicy not-web", "rollout_isolation: pin", "rollout_ignore=network_policy"),
        *("ResourceQuota small allows 2 of pods", "rollout_strategy: replace", "rollout_ignore=quota"),
    )


def test_bad_input_is_refused_with_its_cause(app):
    app.install_web(replicas=1)
    refused(app, "does not exist", "That namespace has: web", workload="wbe")
    refused(app, "Did you mean deployment?", workload="deploymnet/web")
    refused(app, "step 1", "Did you mean weight?", steps=[{"wieght": 10}])
    refused(app, "there is no step '7'", until_step=7)
    refused(app, "Service nope does not exist", services="nope")
    refused(app, "no httproute", routes="httproute/nope")
    refused(
        app,
        "rejects the new version",
        "imagePulPolicy",
        patch={"spec": {"containers": [{"name": "web", "imagePulPolicy": "Never"}]}},
    )
    refused(app, "kept pods would go on getting traffic", routes=[], on_failure="keep")
    refused(app, "nothing to undo", command="undo", image=None)
    refused(app, "is not in release web-0000-1", id="web-0000-1")


def test_a_full_quota_that_was_ignored_is_quoted_and_nothing_is_left(app):
    app.install_web(replicas=2)
    quota(app, pods="2")
    result = ended(app.run("release", image="shop:v2", ignore="Quota", wait_timeout=5), "aborted")
    assert "exceeded quota: small" in result["message"]
    app.assert_clean("shop:v1")
