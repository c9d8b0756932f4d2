"""Making a primary, and taking it away again."""

from __future__ import annotations

from tests.support import manifests
from tests.support.app import ended
from tests.support.configured import (
    await_seen,
    ours,
    reading,
    secret,
    settings,
    web,
)
from tests.support.preflight import unfollowable_policy
from tests.support.primaries import apply, install_adopted, primary_deployment, selector_of, sizes
from tests.support.primary_outcomes import refusal


def test_the_traffic_stays_on_the_original_until_the_primary_is_ready(app):
    app.install_web(image="shop:v1-start3", replicas=2)
    assert "web-primary has 0 of 2 pods ready" in primary_deployment(app, wait=False)["pending"]
    assert (selector_of(app), sizes(app)) == ({"app": "web"}, {"web": 2, "web-primary": 2})
    primary_deployment(app, "absent")
    app.assert_clean("shop:v1-start3")


def test_what_speaks_against_a_primary_is_refused_before_any_write(app):
    ns = app.namespace
    policy = unfollowable_policy(ns)
    app.install_web(policy, manifests.service(ns, "web-primary", {"app": "db"}), replicas=1, labels={"tier": "front"})
    message = refusal(app, ignore=None, primary={"port": 81})
    for cause in ("rollout_ignore=service_managed", "rollout_ignore=network_policy", "web-primary exists", "lack 81"):
        assert cause in message
    assert "Make selector_label a label of its selector: app" in refusal(app, primary={"selector_label": "tier"})
    assert "Unset the option" in refusal(app, strategy="surge")
    assert "the name is empty" in refusal(app, primary={"mesh": {"name": ""}})
    assert "Did you mean port_discovery" in refusal(app, primary={"portdiscovery": True})
    run = app.run("release", image="shop:v2", primary={"port": 80})
    assert "Set rollout_strategy=primary" in ended(run, "refused")["message"]


def test_two_primaries_do_not_share_a_copy_and_removal_gives_back_the_promoted_configuration(app):
    ns = app.namespace
    worker = reading(manifests.deployment(ns, "worker", replicas=1), {"configMapRef": {"name": "settings"}})
    install_adopted(app, settings(ns), secret(ns), web(ns), worker)
    primary_deployment(app, name="worker")
    assert "ConfigMap/settings-worker-primary" in ours(app)

    apply(app, settings(ns, "green"), web(ns, "shop:v2"))
    ended(app.run("release", steps=[50], until_step=1), "waiting")
    assert "still open" in refusal(app, "absent")
    ended(app.run("abort"), "aborted", succeeded=True)
    assert "also used by Deployment worker" in refusal(app, "absent")
    app.api.delete("Deployment", ns, "worker")
    primary_deployment(app, "absent", name="worker")
    primary_deployment(app, "absent")
    await_seen(app, {"web": "blue"})
    assert (app.image(), ours(app)) == ("shop:v1", set())
