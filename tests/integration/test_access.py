"""Every way to authenticate, and accounts with few rights. `make compatibility` runs this on other client versions."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path

import pytest
import yaml

from tests.support import fleet
from tests.support.accounts import USER, inline_certificate, kubeconfig_for, limited_account
from tests.support.app import ended
from tests.support.front_desk import Plugin

ACCOUNT = "system:serviceaccount:{namespace}:rollout"


def plugin(program: str) -> dict:
    command = {"command": sys.executable, "args": ["-c", program], "interactiveMode": "Never"}
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", **command}}


def token_plugin(token: str) -> dict:
    answer = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": token}}
    return plugin(f"print({json.dumps(answer)!r})")


def saved(path: Path, text: str) -> str:
    path.write_text(text)
    return str(path)


def ways_to_log_in(sandbox, token: str, folder: Path) -> dict[str, tuple[dict, dict, str]]:
    """Module options, environment variables, and who the server should take us for."""
    inline = kubeconfig_for(sandbox, inline_certificate(sandbox, folder))
    certificate, key = sandbox.client_certificate(folder, USER)
    by_token = kubeconfig_for(sandbox, {"token": token})
    file = saved(folder / "kubeconfig", yaml.safe_dump(by_token))
    server = {"host": sandbox.server, "ca_cert": sandbox.ca_cert}
    awx = {"K8S_AUTH_HOST": sandbox.server, "K8S_AUTH_API_KEY": token}
    token_file = {"tokenFile": saved(folder / "token", token + "\n")}
    relative = saved(folder / "relative", yaml.safe_dump(kubeconfig_for(sandbox, {"tokenFile": "token"})))
    impersonating = {"token": sandbox.token, "as": USER, "as-groups": ["a", "b"], "as-user-extra": {"a.test/b": ["c"]}}
    return {
        "a kubeconfig's path": ({"kubeconfig": file}, {}, ACCOUNT),
        "a kubeconfig as a map": ({"kubeconfig": by_token}, {}, ACCOUNT),
        "a kubeconfig as YAML": ({"kubeconfig": yaml.safe_dump(by_token)}, {}, ACCOUNT),
        "a kubeconfig as JSON": ({"kubeconfig": json.dumps(by_token)}, {}, ACCOUNT),
        "KUBECONFIG with a missing file first": ({}, {"KUBECONFIG": f"{folder}/none{os.pathsep}{file}"}, ACCOUNT),
        "a token file": ({"kubeconfig": kubeconfig_for(sandbox, token_file)}, {}, ACCOUNT),
        "a file beside the kubeconfig": ({"kubeconfig": relative}, {}, ACCOUNT),
        "an exec plugin": ({"kubeconfig": kubeconfig_for(sandbox, token_plugin(token))}, {}, ACCOUNT),
        "an inline certificate": ({"kubeconfig": inline}, {}, USER),
        "certificate options": ({**server, "client_cert": certificate, "client_key": key}, {}, USER),
        "api_key": ({**server, "api_key": token}, {}, ACCOUNT),
        "api_key over a kubeconfig": ({"api_key": token}, {}, ACCOUNT),
        "AWX with a CA": ({}, {**awx, "K8S_AUTH_VERIFY_SSL": "True", "K8S_AUTH_SSL_CA_CERT": sandbox.ca_cert}, ACCOUNT),
        "AWX with no CA": ({}, {**awx, "K8S_AUTH_VERIFY_SSL": "False"}, ACCOUNT),
        "K8S_AUTH_KUBECONFIG": ({}, {"K8S_AUTH_KUBECONFIG": file}, ACCOUNT),
        "impersonation": ({"impersonate_user": USER}, {}, USER),
        "a kubeconfig's impersonation": ({"kubeconfig": kubeconfig_for(sandbox, impersonating)}, {}, USER),
        "api_key over a certificate": ({"kubeconfig": inline, "api_key": token}, {}, ACCOUNT),
        "a kubeconfig over AWX's host": (
            {"kubeconfig": inline},
            {**awx, "K8S_AUTH_HOST": sandbox.server + "/none"},
            USER,
        ),
    }


def test_every_way_to_log_in_is_authenticated_as_the_right_user(app, tmp_path, monkeypatch):
    app.install_web(replicas=1)
    ways = ways_to_log_in(app.sandbox, limited_account(app.api, app.namespace), tmp_path)
    users = {}
    for way, (options, environment, _user) in ways.items():
        with monkeypatch.context() as patch:
            for name, value in environment.items():
                patch.setenv(name, value)
            call = app.modules(**options)
            call("canary_service")
            users[way] = app.record()["claim"]["user"]
            call("finalise_routing")
    assert users == {way: user.format(namespace=app.namespace) for way, (_options, _environment, user) in ways.items()}


@pytest.mark.parametrize(
    ("user", "message"),
    [
        ({"token": "wrong-secret"}, "did not accept the credentials (401)"),
        (plugin("raise SystemExit('please log in')"), "credential plugin failed"),
        ({"client-certificate": "/none/cert", "client-key": "/none/key"}, "cannot be used"),
    ],
)
def test_bad_credentials_are_named_and_never_fall_back_to_others(app, user, message):
    run = app.run("release", image="shop:v2", kubeconfig=kubeconfig_for(app.sandbox, user))
    assert run.rc != 0
    assert message in run.output
    assert "wrong-secret" not in run.output


@pytest.mark.parametrize("shipped", [False, True], ids=["in-the-controller", "shipped"])
def test_the_tasks_of_a_run_share_a_plugins_credential_which_is_never_printed_or_stored(app, tmp_path, shipped):
    """The plugin's first token is turned down. Tasks in the controller share its second; shipped ones keep none."""
    token, temporary = app.sandbox.token, tmp_path / "temporary"
    login = Plugin(tmp_path, before=f"mkdir {tmp_path}/first && token=stale || token={token}", token="$token")
    kubeconfig = saved(tmp_path / "kubeconfig", yaml.safe_dump(kubeconfig_for(app.sandbox, login.user())))
    task = {"progressive.delivery.rollout_info": {"namespace": app.namespace, "kubeconfig": kubeconfig}}
    copy = {"ansible.builtin.command": f"cp -r {temporary} {tmp_path}/midway", "run_once": True}
    play = {"hosts": "shop", "gather_facts": False, "tasks": [task, task, copy]}
    python = f"{Path(sys.executable).parent}/./python" if shipped else sys.executable
    hosts = {name: {"ansible_connection": "local", "ansible_python_interpreter": python} for name in "ab"}
    arguments = ["-vvv", *fleet.write_inventory(tmp_path, hosts)]

    run = app.play(saved(tmp_path / "play.yml", json.dumps([play])), arguments, {"ANSIBLE_LOCAL_TEMP": str(temporary)})

    assert run.rc == 0, run.output
    assert len(login.runs) == (5 if shipped else 2)
    files = [path.read_text(errors="replace") for path in (tmp_path / "midway").rglob("*") if path.is_file()]
    assert files
    assert not any(token in text for text in (run.output, *files))


def test_an_untrusted_server_is_refused(app):
    kubeconfig = kubeconfig_for(app.sandbox, {"token": app.sandbox.token})
    del kubeconfig["clusters"][0]["cluster"]["certificate-authority"]
    assert "No trusted connection" in app.run("release", image="shop:v2", kubeconfig=kubeconfig).output


def test_the_example_role_is_enough_to_promote_and_to_abort(app):
    app.install_web(replicas=2)
    app.variables["kubeconfig"] = kubeconfig_for(app.sandbox, {"token": limited_account(app.api, app.namespace)})
    run = app.run("release", image="shop:v2", steps=[50])
    assert [route["kind"] for route in ended(run, "promoted")["routes"]] == ["HTTPRoute"]
    assert "WARNING" not in run.output
    app.wait_at(50, image="shop:v3")
    call = app.modules(kubeconfig=app.variables["kubeconfig"], name=None)
    assert [release["phase"] for release in call("rollout_info")["releases"]] == ["waiting"]
    ended(app.run("abort"), "aborted", succeeded=True)
    app.assert_clean("shop:v2")


@pytest.mark.parametrize(
    ("resource", "message"),
    [
        ("httproutes", "listing httproutes.gateway.networking.k8s.io in"),
        ("endpointslices", "get, list, watch on endpointslices.discovery.k8s.io"),
        ("deployments", 'cannot get resource "deployments"'),
        ("horizontalpodautoscalers", 'cannot list resource "horizontalpodautoscalers"'),
    ],
)
def test_a_403_is_never_read_as_absent(app, resource, message):
    app.install_web(replicas=1)
    token = limited_account(app.api, app.namespace, lambda rule: resource not in rule["resources"])
    before = app.versions()
    run = app.run("release", image="shop:v2", kubeconfig=kubeconfig_for(app.sandbox, {"token": token}))
    assert run.rc != 0
    assert message in run.output
    assert app.versions() == before


def test_a_kubeconfig_that_the_tasks_host_lacks_names_the_host_and_the_paths(app, tmp_path):
    """The other host is played by a shipped module with a home and an environment of its own."""
    task = {
        "progressive.delivery.rollout_info": {"namespace": app.namespace},
        "environment": {"HOME": str(tmp_path), "KUBECONFIG": ""},
    }
    playbook = saved(tmp_path / "play.yml", json.dumps([{"hosts": "shop", "gather_facts": False, "tasks": [task]}]))
    python = f"{Path(sys.executable).parent}/./python"
    hosts = {"bastion": {"ansible_connection": "local", "ansible_python_interpreter": python}}
    run = app.play(playbook, fleet.write_inventory(tmp_path, hosts))
    assert run.rc == 2
    assert f"No kubeconfig on the host {os.uname().nodename}" in run.output
    assert "Tried: ~/.kube/config" in run.output
