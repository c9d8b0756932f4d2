"""Making a primary, and taking it away again."""

from __future__ import annotations

import contextlib
import itertools
import json

import pytest

from tests.support import manifests
from tests.support.app import SAFE_SETTLE, App, ended, temporary_namespace
from tests.support.configured import (
    await_seen,
    encoded,
    install_configured,
    ours,
    reading,
    secret,
    settings,
    web,
    with_every_reference,
)
from tests.support.direct import TaskFailed
from tests.support.fault_proxy import FaultProxy
from tests.support.primaries import LASTING, install_adopted, primary_deployment, selector_of, sizes
from tests.support.primary_outcomes import refusal
from tests.support.sweep import SOAK_RATE, Guillotine, Outcome, Point, Scenario, assert_traffic_has_pods


def test_the_primary_keeps_every_other_term_and_has_its_own_configuration(app):
    ns = app.namespace
    deployment = with_every_reference(manifests.deployment(ns, replicas=0, labels={"tier": "front", "part": "shop"}))
    other_term = {"key": "part", "operator": "In", "values": ["shop"]}
    deployment["spec"]["selector"] = {"matchLabels": {"app": "web", "tier": "front"}, "matchExpressions": [other_term]}
    deployment["spec"]["template"]["spec"]["volumes"] += [
        {"name": "d", "secret": {"secretName": "absent", "optional": True}},
        {"name": "e", "configMap": {"name": "flags"}},
    ]
    flags = manifests.resource("v1", "ConfigMap", ns, "flags", data={"flag": "on"})
    flags["metadata"]["annotations"] = {"progressive.delivery/track": "false"}
    binary = {**settings(ns), "binaryData": {"blob": encoded("bytes")}}
    app.install(binary, secret(ns), flags, deployment, manifests.service(ns, selector={"app": "web", "tier": "front"}))

    result = primary_deployment(app, primary='{"selector_label": "tier"}')
    assert result["primary"] == {
        "name": "web-primary",
        "images": {"web": "shop:v1", "init": "init:v1"},
        "services": ["web"],
        "pods": 1,
        "ready": 1,
    }
    spec = app.get("Deployment", "web-primary")["spec"]
    assert spec["selector"] == {
        "matchLabels": {"app": "web", "tier": "front-primary"},
        "matchExpressions": [other_term],
    }
    pod = json.dumps(spec["template"]["spec"])
    assert [pod.count(f'"{name}"') for name in ("settings-primary", "keys-primary", "flags", "absent")] == [4, 4, 1, 1]
    assert ours(app) == LASTING
    await_seen(app, {"web-primary": "bytes"}, "blob")
    tiers = [selector_of(app, name)["tier"] for name in ("web", "web-primary", "web-canary")]
    assert tiers == ["front-primary", "front-primary", "front"]
    assert "absent" not in " ".join(result["warning_messages"])
    assert not primary_deployment(app)["changed"]
    assert "that is fixed" in refusal(app, primary={"selector_label": "app"})


def test_a_missing_service_is_made_with_the_discovered_ports_and_stays_after_the_removal(app):
    ns = app.namespace
    deployment = reading(web(ns), {"configMapRef": {"name": "settings"}})
    containers = deployment["spec"]["template"]["spec"]["containers"]
    containers[0]["ports"] += [{"containerPort": 9090}, {"name": "admin", "containerPort": 9191}]
    containers.append({"name": "istio-proxy", "image": "proxy:v1", "ports": [{"containerPort": 15090}]})
    app.install(settings(ns), deployment, manifests.http_route(ns))
    primary_deployment(app, ignore=None, primary={"port": "80", "port_discovery": "yes", "track_config": False})
    for name in ("web", "web-primary", "web-canary"):
        ports = [(port["name"], port["port"], port["targetPort"]) for port in app.get("Service", name)["spec"]["ports"]]
        assert ports == [("http", 80, "http"), ("tcp-web-1", 9090, 9090), ("admin", 9191, "admin")]
    assert app.get("ConfigMap", "settings-primary") is None

    ended(app.run("release", image="shop:v2", steps=[50]), "promoted")
    app.await_share("v2", 100)
    assert not primary_deployment(app)["changed"]
    primary_deployment(app, "absent")
    assert selector_of(app) == {"app": "web"}
    app.assert_nothing_left()


def test_a_deleted_primary_is_made_again(app):
    install_adopted(app)
    app.api.delete("Deployment", app.namespace, "web-primary")
    ended(app.run("release", ignore="service_managed"), "unchanged")
    assert sizes(app) == {"web": 0, "web-primary": 2}
    app.await_share("v1", 100)


def killed_and_recovered(sandbox, state, recovery, write, under_load=False):
    """`state` is stopped after that many writes, if it makes as many, and `recovery` follows."""
    with temporary_namespace(sandbox.api) as namespace, contextlib.ExitStack() as stack:
        app = install_configured(App(sandbox, namespace))
        app.variables["settle"] = SAFE_SETTLE * under_load
        load = stack.enter_context(app.load(rate=SOAK_RATE)) if under_load else None
        if state == "absent":
            primary_deployment(app)
        with FaultProxy(sandbox) as proxy, contextlib.suppress(TaskFailed):
            guillotine = Guillotine(proxy, Point(state, "after", recovery, write))
            primary_deployment(app, state, kubeconfig=proxy.kubeconfig)
        assert_traffic_has_pods(app, Scenario(install_configured))
        primary_deployment(app, recovery)
        if recovery == "present":
            assert (ours(app), sizes(app)) == (LASTING, {"web": 0, "web-primary": 2})
            primary_deployment(app, "absent")
        app.assert_clean("shop:v1")
    return Outcome(guillotine.fallen, load.total, load.failed) if load else Outcome(guillotine.fallen)


KILLS = [("present", "present"), ("present", "absent"), ("absent", "absent")]


@pytest.mark.parametrize(("state", "recovery", "write"), [(*KILLS[0], 9), (*KILLS[1], 11), (*KILLS[2], 8)])
def test_a_killed_adoption_or_removal_goes_on(sandbox, state, recovery, write):
    assert killed_and_recovered(sandbox, state, recovery, write).reached


@pytest.mark.soak
@pytest.mark.timeout(3600)
@pytest.mark.parametrize(("state", "recovery"), KILLS)
def test_every_write_of_an_adoption_or_a_removal(sandbox, record_property, state, recovery):
    for write in itertools.count(1):
        outcome = killed_and_recovered(sandbox, state, recovery, write, under_load=True)
        record_property("sweep", (int(outcome.reached), outcome.requests, len(outcome.failed)))
        assert not outcome.failed, write
        if not outcome.reached:
            break
    assert write > 1
