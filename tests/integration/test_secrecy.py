"""No token or key appears at -vvv, in the cluster, in the report or in a file that is left behind."""

from __future__ import annotations

import base64
import json
import sys
from pathlib import Path

import pytest
import yaml

from tests.support import manifests
from tests.support.accounts import inline_certificate, kubeconfig_for, limited_account
from tests.support.app import ended
from tests.support.mock_server import MockServer, vector
from tests.support.stores import SECRET, scalars

SHIPPED = ["-e", f"ansible_python_interpreter={Path(sys.executable).parent}/./python"]


def in_the_environment(sandbox, token: str, folder: Path) -> tuple[dict, dict, list[str]]:
    environment = {"K8S_AUTH_HOST": sandbox.server, "K8S_AUTH_API_KEY": token, "K8S_AUTH_SSL_CA_CERT": sandbox.ca_cert}
    return {}, environment, [token]


def key_in_a_map(sandbox, token: str, folder: Path) -> tuple[dict, dict, list[str]]:
    user = inline_certificate(sandbox, folder)
    first_line = base64.b64decode(user["client-key-data"]).decode().splitlines()[1]
    return {"kubeconfig": kubeconfig_for(sandbox, user)}, {}, [user["client-key-data"][60:120], first_line]


def token_in_text(sandbox, token: str, folder: Path) -> tuple[dict, dict, list[str]]:
    return {"kubeconfig": yaml.safe_dump(kubeconfig_for(sandbox, {"token": token}))}, {}, [token]


@pytest.mark.parametrize(
    ("credentials", "arguments"),
    [(in_the_environment, []), (key_in_a_map, []), (token_in_text, []), (key_in_a_map, SHIPPED)],
    ids=["environment", "map", "text", "map-shipped"],
)
def test_no_credential_is_printed_recorded_or_left_in_a_file(app, tmp_path, credentials, arguments):
    app.install_web(replicas=1)
    variables, environment, secrets = credentials(app.sandbox, limited_account(app.api, app.namespace), tmp_path)
    for name in ("TMPDIR", "ANSIBLE_LOCAL_TEMP", "ANSIBLE_REMOTE_TEMP"):
        environment[name] = str(tmp_path)
    environment["ANSIBLE_LOG_PATH"] = str(tmp_path / "ansible.log")
    variables.update(image="shop:v2", steps=[50], until_step=1, report=str(tmp_path / "report.json"))

    run = app.play("release", ["-vvv", "--diff", *arguments], environment, **variables)

    ended(run, "waiting")
    assert ("AnsiballZ" in run.output) == bool(arguments)
    places = {path.name: path.read_text(errors="replace") for path in tmp_path.rglob("*") if path.is_file()}
    assert sorted(places) == ["ansible.log", "report.json"]
    places["output"] = run.output
    places["cluster"] = json.dumps([*app.api.snapshot(app.namespace).values(), app.api.list("Event", app.namespace)])
    assert [place for place, text in places.items() if any(secret in text for secret in secrets)] == []


@pytest.mark.soak
def test_no_credential_of_a_store_is_printed_or_recorded_though_it_echoes_them(app, tmp_path):
    keys = {"api-key": f"api-{SECRET}", "app-key": f"app-{SECRET}"}

    def answer(seen):
        if seen.path == "/token":
            return 200, {"access_token": f"issued-{SECRET}"}
        if len(server.seen) > 6:
            return 400, {"errors": [str(seen.headers)]}
        return (200, scalars(1)) if "dd-api-key" in seen.headers else vector(1)

    with MockServer(answer) as server:
        argos = manifests.resource("v1", "Secret", app.namespace, "datadog", stringData={**keys, "address": server.url})
        app.install_web(replicas=1).api.create(argos)
        oauth2 = {"token_url": f"{server.url}/token", "client_id": "me", "client_secret": f"client-{SECRET}"}
        providers = {"datadog": {"secret": "datadog"}, "main": {"url": server.url, "auth": {"oauth2": oauth2}}}
        checks = [{"provider": name, "query": "errors", "max": 5, "delay": 0, "interval": 0.5} for name in providers]
        variables = {"image": "shop:v2", "steps": [50], "pause": 20, "report": str(tmp_path / "report.json")}
        run = app.play("release", ["-vvvv", "--diff"], providers=providers, checks=checks, **variables)

    assert "(hidden)" in ended(run, "aborted")["message"]
    assert any(seen.headers.get("dd-api-key") == keys["api-key"] for seen in server.seen)
    kept = [*app.api.list("ConfigMap", app.namespace), *app.api.list("Event", app.namespace)]
    assert SECRET not in run.output + json.dumps(kept) + (tmp_path / "report.json").read_text()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text.replace("clusters:", "clusters: ["),
        lambda text: text.replace("current-context: sandbox", "current-context: other"),
        lambda text: text.replace("server:", "sever:"),
        lambda text: base64.b64encode(text.encode()).decode(),
    ],
    ids=["not-yaml", "no-such-context", "no-server", "base64"],
)
def test_a_broken_kubeconfig_is_not_quoted(app, spoil):
    kubeconfig = spoil(yaml.safe_dump(kubeconfig_for(app.sandbox, {"token": "my-secret-token" * 20})))
    run = app.run("release", image="shop:v2", kubeconfig=kubeconfig, wait_timeout=1)
    assert "kubeconfig" in ended(run, "refused")["message"]
    assert "my-secret-token" not in run.output
    assert kubeconfig[-60:] not in run.output


def test_the_servers_refusal_names_the_field_and_does_not_quote_the_object(app):
    app.install_web(replicas=1)
    manifest = manifests.deployment(app.namespace)
    container = manifest["spec"]["template"]["spec"]["containers"][0]
    container.update(env=[{"name": "PASSWORD", "value": "my-secret"}], ports=[{"containerPort": "8080"}])
    message = ended(app.run("release", definition=manifest), "refused")["message"]
    assert "containerPort" in message
    assert "my-secret" not in message
