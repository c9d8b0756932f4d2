"""Other tools' files after a take-over, and the ordinary features that they lean on."""

from __future__ import annotations

import pytest

from tests.support import manifests
from tests.support.app import ended
from tests.support.controllers import LAYOUTS
from tests.support.imports import flagger, run_resource
from tests.support.mock_server import MockServer, in_turn, vector
from tests.support.operations import put_policy, put_provider

ERRORS = {"prometheus": "errors", "max": 5, "samples": 1}


@pytest.fixture(name="server")
def mock_provider(app):
    with MockServer(lambda seen: vector(1)) as server:
        app.install_web(replicas=2).variables.update(image="shop:v2", steps=[50], wait_timeout="1h")
        yield server


@pytest.mark.parametrize(
    "layout", ["argo_gateway", "argo_blue_green", "argo_smi", "flagger_istio", "flagger_nginx", "kruise"]
)
def test_the_resource_that_was_live_is_adopted_and_then_runs_a_release(app, layout):
    LAYOUTS[layout].install(app).variables["wait_timeout"] = "1h"
    source = app.get(LAYOUTS[layout].kind)
    if layout == "flagger_nginx":
        source["spec"]["ingressRef"] = {"name": "web"}
    ended(run_resource(app, "adopt", source, confirm=True), "adopted")
    result = ended(run_resource(app, "release", source, image="shop:v2", until_step=1), "waiting")
    assert result["canary"]["ready"] > 0
    ended(run_resource(app, "promote_full", source, id=result["id"]), "promoted")


def test_the_primarys_autoscaler_gets_its_own_bounds_and_queries(app):
    triggers = [{"name": "load", "type": "prometheus", "metadata": {"query": "web"}}]
    spec = {"scaleTargetRef": {"name": "web"}, "minReplicaCount": 1, "triggers": triggers}
    scaler = manifests.resource("keda.sh/v1alpha1", "ScaledObject", app.namespace, "web", spec=spec)
    app.install_web(scaler, replicas=2)
    own = {"primaryScalerReplicas": {"minReplicas": 2, "maxReplicas": 7}, "primaryScalerQueries": {"load": "mine"}}
    canary = flagger({"stepWeights": [50], "interval": "10s"}, autoscalerRef={"name": "web", **own})
    ended(run_resource(app, "release", canary, image="shop:v2"), "promoted")
    copied = app.get("ScaledObject", "web-primary")["spec"]
    assert (copied["minReplicaCount"], copied["maxReplicaCount"], copied["triggers"][0]["metadata"]) == (
        2,
        7,
        {"query": "mine"},
    )
    assert app.get("ScaledObject", "web")["spec"] == spec


@pytest.mark.parametrize(
    ("keys", "header", "value"),
    [
        ({"token": "other"}, "authorization", "Bearer b"),
        ({"headers.X-Key": "other"}, "x-key", "b"),
        (None, "authorization", "Bearer a"),
    ],
)
def test_a_provider_takes_single_keys_from_a_secret(app, server, keys, header, value):
    put_provider(app, "login", token="a", other="b")
    provider = {"url": server.url, "from_secret": {"name": "login", "keys": keys}}
    ended(app.run("release", checks=[ERRORS], providers={"it": provider}), "promoted")
    assert {seen.headers[header] for seen in server.seen} == {value}
    assert app.record()["providers"] == {}


def test_an_address_from_a_secret_gets_no_other_credential_and_no_policy_reads_one(app, server):
    put_provider(app, "login", where=server.url)
    provider = {"from_secret": {"name": "login", "keys": {"url": "where"}}}
    refused = app.run("release", checks=[ERRORS], providers={"it": {**provider, "token": "mine"}})
    assert "gets only that Secret's keys" in ended(refused, "refused")["message"]
    put_policy(app, providers={"it": provider})
    assert "a policy may give only" in ended(app.run("release", checks=[ERRORS]), "refused")["message"]
    assert server.seen == []


@pytest.mark.parametrize(
    ("settings", "answers", "phase"),
    [
        ({"retries": 1}, [(503, ""), (200, "")], "promoted"),
        ({"retries": 1}, [(404, "")], "aborted"),
        ({"wait_status": "other"}, [(500, ""), (200, "")], "promoted"),
    ],
)
def test_an_http_check_asks_again_only_as_it_is_told(app, server, settings, answers, phase):
    server.answer = in_turn(*answers)
    check = {"http": {"url": server.url, **settings}, "samples": 1, "interval": "10ms"}
    ended(app.run("release", checks=[check], wait_timeout="100h"), phase)
    assert len(server.seen) == len(answers)
