"""Latency, load and the soak, through real Traefik and Prometheus."""

from __future__ import annotations

import json

import pytest

from tests.support.accounts import kubeconfig_for, limited_account
from tests.support.app import BEHAVIOUR, SAFE_SETTLE, ended
from tests.support.load import wait_until_routed
from tests.support.manual import from_page
from tests.support.mock_server import MockServer, vector
from tests.support.waiting import wait_for

LATENCY = {"name": "no-slower", "compare": "latency", "interval": 0.5}


@pytest.fixture
def real(sandbox):
    return {"main": {"url": sandbox.prometheus_url}}


def await_soak(app) -> None:
    wait_for(lambda: app.get("ConfigMap", "web-deployment-rollout") and app.record()["soaking"], 120, "the soak")


def test_a_canary_that_is_200_ms_slower_is_aborted(app, real):
    with app.install_web(replicas=2).load(rate=40):
        run = app.run("release", image="shop:v2-slow200", steps=[50], checks=[LATENCY], providers=real, pause=60)
    print(message := ended(run, "aborted")["message"])
    assert "the canary is slower" in message
    assert "took over 100 ms" in message


@pytest.mark.soak
def test_an_equally_quick_canary_is_promoted(app, real):
    with app.install_web(replicas=2).load(rate=150):
        result = ended(app.run("release", image="shop:v2", steps=[50], checks=[LATENCY], providers=real), "promoted")
    print(result["checks"][0]["message"])


@pytest.mark.soak
def test_load_through_the_router_feeds_its_metrics(app, real):
    wait_until_routed(app.sandbox, app.install_web(replicas=2).host)
    load = {"url": app.sandbox.traefik_url, "headers": {"Host": app.host}, "rate": 20, "min": 0}
    checks = [{"name": "success", "metric": "success_rate", "min": 99, "interval": 0.5}]
    run = app.run("release", image="shop:v2-errors100", steps=[50], load=load, checks=checks, providers=real, pause=60)
    assert "Check success failed" in ended(run, "aborted")["message"]


@from_page("docs/soak.md", example="rollout_soak")
def test_a_version_that_fails_only_after_its_promotion_is_rolled_back_and_no_request_is_lost(app, real, example):
    """It turns slow, so any request that fails is the rollback's doing."""
    variables = example.replacing({"interval: 30s": "interval: 0.5", "max: 500": "max: 300"}).variables()
    variables.update(image="shop:v2", steps=[50], providers=real, settle=SAFE_SETTLE)
    with app.install_web(replicas=2).load(rate=30) as load:
        running = app.start("release", **variables)
        await_soak(app)
        for pod in app.pods("shop:v2"):
            app.patch("Pod", pod["metadata"]["name"], {"metadata": {"annotations": {BEHAVIOUR: "slow400"}}})
        run = running.wait()
        result = ended(run, "aborted")
        app.await_share("v1", 100)
    print(f"{load.total} requests, of which {len(load.failed)} failed")
    assert result["message"].startswith("After the promotion: Check latency failed")
    assert (result["reason"], load.failed) == ("check_failed", [])
    assert run.output.index("Check latency failed") < run.output.index("started: shop:v2 -> shop:v1")
    app.assert_clean("shop:v1")


@pytest.mark.soak
def test_the_watchdog_rolls_back_a_soak_whose_run_was_killed(app, tmp_path):
    kubeconfig = kubeconfig_for(app.sandbox, {"token": limited_account(app.api, app.namespace)})
    with MockServer(lambda seen: vector(1)) as server, app.install_web(replicas=2).load(rate=30) as load:
        app.variables.update(providers={"main": {"url": server.url}}, settle=SAFE_SETTLE, kubeconfig=kubeconfig)
        running = app.start("release", image="shop:v2", steps=[50], checks=[{"query": "a", "max": 5}], soak="10m")
        await_soak(app)
        running.kill()
        running.wait()
        assert "Its soak was interrupted" in app.play("status").output
        server.answer = lambda seen: vector(9)
        run = app.play("watchdog", watch_for="5m")
    assert (ended(run, "aborted", succeeded=True)["reason"], load.failed) == ("check_failed", [])
    app.assert_clean("shop:v1")


@pytest.mark.soak
def test_the_hooks_see_the_version_that_the_rollback_goes_to(app, tmp_path):
    image = "{{ rollout_result.canary.images.web }}"
    hooks = {"apply": f"kubectl -n {app.namespace} set image deployment/web web={image}"}
    hooks |= {name: f"touch {tmp_path}/{name}" for name in ("post_promote", "on_abort")}
    for name, command in hooks.items():
        (tmp_path / f"{name}.yml").write_text(json.dumps([{"ansible.builtin.command": command}]))
    with MockServer(lambda seen: vector(9 if seen.params["query"] == "web" else 1)) as server:
        variables = {"providers": {"main": {"url": server.url}}, "checks": [{"query": "${canary_service}", "max": 5}]}
        variables["hooks"] = {name: str(tmp_path / f"{name}.yml") for name in hooks}
        run = app.install_web(replicas=1).play("release", image="shop:v2", steps=[50], soak="1m", **variables)
    ended(run, "aborted")
    assert (app.image(), (tmp_path / "on_abort").exists(), (tmp_path / "post_promote").exists()) == (
        "shop:v1",
        True,
        False,
    )
