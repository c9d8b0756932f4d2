"""Defaults from a ConfigMap, providers from a Secret, and what neither can make a run do."""

from __future__ import annotations

import json

import pytest

from tests.support import manifests
from tests.support.app import ended
from tests.support.mock_server import MockServer
from tests.support.operations import put_policy, put_provider

TOKEN = "token-5e1f"
GATE = {"weight": 20, "pause": "approve"}
PING = {"name": "ping", "http": {"provider": "it", "path": "/ping"}}
JOB = {"job": {"definition": {"spec": {"template": {"spec": {"containers": [{"name": "x", "image": "x:v1"}]}}}}}}


@pytest.fixture(name="server")
def installed(app):
    app.install_web(replicas=2)
    with MockServer() as server:
        put_provider(app, "it", url=f"{server.url}\n", headers={"Authorization": f"Bearer {TOKEN}"})
        yield server


def test_a_release_takes_its_steps_checks_and_provider_from_the_cluster(app, server):
    put_policy(app, steps=[GATE, 60], pause="1h", checks=[PING], providers={"it": {"secret": "it"}}, wait_timeout="1m")
    run = app.run("release", image="shop:v2", wait_timeout=None)
    assert (ended(run, "waiting")["weight"]["effective"], run.result["checks"][0]["verdict"]) == (20, "pass")
    assert "steps, checks, wait_timeout, providers from the policy rollout-policy; pause, " in run.output
    assert server.seen[0].headers["authorization"] == f"Bearer {TOKEN}"

    put_policy(app, steps=[5])  # the open release keeps its plan
    app.api.delete("ConfigMap", app.namespace, "rollout-policy")
    last = app.run("release", approve=1)
    assert [check["step"] for check in ended(last, "promoted")["checks"]] == [1, 2]
    assert TOKEN not in run.output + last.output + json.dumps(app.record())
    assert server.url not in json.dumps(app.record())


def test_a_changed_policy_does_not_hold_up_the_open_release_but_its_freeze_does(app, server):
    put_policy(app, steps=[GATE])
    ended(app.run("release", image="shop:v2"), "waiting")
    put_policy(app, steps=[5], strategy="replace", freezes=[{"from": "2000-01-01", "to": "9999-12-31"}])
    assert ended(app.run("release", approve=1), "waiting")["reason"] == "window"
    put_policy(app, steps=[5], strategy="replace", freezes=[])
    ended(app.run("release", image="shop:v2", supersede=True), "promoted")


@pytest.mark.parametrize(
    ("variable", "annotation", "weight"),
    [(None, None, 20), (None, "mine", 30), ("other", "mine", 40), ("none", "mine", 10), (None, "none", 10)],
)
def test_which_policy_is_read(app, server, variable, annotation, weight):
    for name, first in {"rollout-policy": 20, "mine": 30, "other": 40}.items():
        put_policy(app, name, steps=[first])
    app.patch("Deployment", "web", {"metadata": {"annotations": {"progressive.delivery/policy": annotation}}})
    assert (
        ended(app.run("release", image="shop:v2", policy=variable, until_step=1), "waiting")["weight"]["effective"]
        == weight
    )


def test_a_reference_is_recorded_and_a_url_is_not(app, server):
    providers = {"it": {"secret": "it"}, "direct": {"url": f"{server.url}/direct"}}
    ended(app.run("release", image="shop:v2", steps=[GATE], checks=[PING], providers=providers), "waiting")
    assert app.record()["providers"] == {"it": {"secret": "it"}}
    ended(app.run("release", approve=1), "promoted")


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        *(({name: "x"}, f"cannot set 'rollout_{name}'") for name in ("hooks", "patch", "canary_patch", "image", "src")),
        *(
            ({name: "x"}, f"cannot set 'rollout_{name}'")
            for name in ("metadata", "kubeconfig", "report", "ignore", "logs")
        ),
        ({"checks": [JOB]}, "runs a Job"),
        ({"steps": [{"weight": 5, "checks": [JOB]}]}, "runs a Job"),
        ({"steps": json.dumps([{"weight": 5, "Checks": json.dumps([{"JOB": JOB["job"]}])}])}, "runs a Job"),
        ({"checks": [{"http": {"url": "http://127.0.0.1:9/"}}]}, "address of its own"),
        ({"checks": [{"http": {"service": "kube-system/dns:53"}}]}, "address of its own"),
        ({"checks": [{"http": {"provider": "own", "method": "post"}}]}, "sends a POST"),
        ({"checks": [{"http": {"provider": "own", "method": "get", "body": "x"}}]}, "sends a body"),
        ({"checks": [{"http": {"provider": "own", "headers": {"Host": "elsewhere"}}}]}, "adds headers"),
        ({"providers": {"p": {"url": "http://127.0.0.1:9/"}}}, "only a `secret` or a `service`"),
        ({"providers": {"p": {"secret": "it", "url": "http://127.0.0.1:9/"}}}, "only a `secret` or a `service`"),
        ({"providers": {"p": {"service": "kube-system/dns:53"}}}, "must be in the namespace"),
        ({"steps": "10,{{ 7 * 7 }}"}, "{{"),
        ({"windows": [{"days": "Someday"}]}, "is not a day"),
    ],
)
def test_what_a_policy_cannot_ask_for_is_refused_before_any_write_or_request(app, server, policy, words):
    put_policy(app, **policy)
    before, own = app.versions(), {"own": {"url": server.url, "headers": {"Authorization": TOKEN}}}
    message = ended(app.run("release", image="shop:v2", providers=own), "refused")["message"]
    assert (words in message, "rollout-policy" in message) == (True, True), message
    assert (app.versions(), server.seen) == (before, [])


@pytest.mark.parametrize(
    ("entry", "keys", "words"),
    [
        ({"url": "http://127.0.0.1:9/"}, {"headers": {"Authorization": TOKEN}}, "move 'url' there"),
        ({"headers": {"Authorization": TOKEN}}, {"url": "http://127.0.0.1:9/"}, "move 'headers' there"),
        ({}, {"headers": {"Authorization": TOKEN}}, "give either a url"),
        ({}, {"url": "https://127.0.0.1:9/", "ca_cert": "/etc/hostname"}, "cannot name a file"),
        ({}, {"service": "kube-system/dns:53"}, "must be in the namespace"),
        ({}, {"url": "http://127.0.0.1:9/", "passphrase": TOKEN}, "'passphrase' is not known"),
        ({}, {"url": "http://127.0.0.1:9/", "password": TOKEN}, "username is missing"),
        ({}, {"url": "http://127.0.0.1:9/", "headers": TOKEN}, "expected a map"),
        ({"secret": "absent"}, {}, "does not exist"),
    ],
)
def test_a_secret_is_a_whole_provider(app, server, entry, keys, words):
    providers = {"it": {**put_provider(app, "other", **keys), **entry}}
    run = app.run("release", image="shop:v2", checks=[PING], providers=providers)
    assert (words in ended(run, "refused")["message"], TOKEN in run.output) == (True, False), run.output


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ({"policy.yaml": ""}, "It has: policy.yaml"),
        ({"policy.yml": "steps: [5]"}, "rollout_steps"),
        ({"policy.yml": "a: [b"}, "line"),
    ],
)
def test_a_broken_policy_refuses_a_release_and_never_an_abort(app, server, data, words):
    app.wait_at(50)
    app.api.create(manifests.resource("v1", "ConfigMap", app.namespace, "rollout-policy", data=data))
    assert words in ended(app.run("release"), "refused")["message"]
    ended(app.run("pause"), "waiting")
    run = app.run("abort")
    assert (ended(run, "aborted", succeeded=True)["reason"], "does without it" in run.output) == ("requested", True)


def test_a_policy_that_is_named_must_exist(app, server):
    assert "rollout_policy=none" in ended(app.run("release", image="shop:v2", policy="gone"), "refused")["message"]


def test_a_policy_cannot_swap_the_provider_under_a_recorded_check(app, server):
    put_policy(app, steps=[GATE], providers={"it": {"service": "${namespace}/web:80"}})
    ended(app.run("release", image="shop:v2"), "waiting")
    put_policy(app, providers={"it": {"secret": "it"}})
    ended(app.run("release", approve=1), "promoted")
    assert app.record()["providers"] == {"it": {"service": "${namespace}/web:80"}}
