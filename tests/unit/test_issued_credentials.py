"""Credentials from an exec plugin or an OIDC issuer: when they are asked for, and what a failure says."""

from __future__ import annotations

import base64
import json
import os
import select
import time
from pathlib import Path
from urllib.parse import parse_qsl

import pytest
import yaml

from ansible_collections.progressive.delivery.plugins.module_utils._cluster import transport as transport_module
from ansible_collections.progressive.delivery.plugins.module_utils._cluster.credential_cache import (
    CredentialCache,
)
from ansible_collections.progressive.delivery.plugins.module_utils._errors import ApiError, Refused
from tests.support.front_desk import FrontDesk, Plugin, forget_the_environment, get, saved, transport
from tests.support.mock_server import MockServer

YEAR_2100 = 4102444800


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    forget_the_environment(monkeypatch, tmp_path)


@pytest.fixture(name="desk")
def running_desk(tmp_path):
    with FrontDesk(tmp_path) as desk:
        yield desk


def tasks_of_a_run(desk: FrontDesk, user: dict) -> dict:
    return {"kubeconfig": desk.kubeconfig(user), "credential_cache": CredentialCache()}


def test_later_tasks_reuse_a_credential_until_it_gets_a_401(desk, tmp_path):
    run = tasks_of_a_run(desk, Plugin(tmp_path).user())
    assert [desk.visit(**run).token for _task in range(2)] == ["t1", "t1"]
    under_way = transport(**run)
    desk.answer = lambda visit: (401 if visit.token == "t1" else 200, [])
    assert [desk.visit(**run).token for _task in range(2)] == ["t2", "t2"]
    get(under_way)
    assert [visit.token for visit in desk.visits[2:]] == ["t1", "t2", "t2", "t1", "t2"]


def test_an_expired_credential_is_never_sent(desk, tmp_path, monkeypatch):
    run = tasks_of_a_run(desk, Plugin(tmp_path, token="t$run", expirationTimestamp="210$run-01-01T00:00:00Z").user())
    task = transport(**run)
    get(task)
    monkeypatch.setattr(time, "time", lambda: YEAR_2100 + 400 * 86400)
    get(task)
    desk.visit(**run)
    assert [visit.token for visit in desk.visits] == ["t1", "t2", "t2"]


def test_a_credential_that_comes_expired_costs_one_run_for_each_task(desk, tmp_path):
    run = tasks_of_a_run(desk, Plugin(tmp_path, token="t$run", expirationTimestamp="2001-01-01T00:00:00Z").user())
    task = transport(**run)
    get(task)
    get(task)
    desk.visit(**run)
    assert [visit.token for visit in desk.visits] == ["t1", "t1", "t2"]


def test_a_credential_is_not_shared_with_another_login(desk, tmp_path, monkeypatch):
    plugin = Plugin(tmp_path)
    run = tasks_of_a_run(desk, plugin.user())
    desk.visit(**run)
    desk.visit(**run | {"kubeconfig": desk.kubeconfig(plugin.user(args=["--role", "admin"]))})
    desk.visit(**run | {"kubeconfig": desk.kubeconfig(plugin.user(), {"server": f"{desk.url}/two"})})
    monkeypatch.setenv("AWS_PROFILE", "production")
    desk.visit(**run)
    monkeypatch.setenv("SSH_CONNECTION", "another port")
    desk.visit(**run)
    assert [visit.token for visit in desk.visits] == ["t1", "t2", "t3", "t4", "t4"]


@pytest.mark.timeout(60)
def test_a_plugin_that_hangs_is_ended_with_its_children_and_quoted(desk, tmp_path, monkeypatch):
    monkeypatch.setattr(transport_module, "_LONGEST_LOGIN", 2)
    os.mkfifo(tmp_path / "held")
    with open(os.open(tmp_path / "held", os.O_RDONLY | os.O_NONBLOCK), "rb") as held:
        plugin = Plugin(tmp_path, before=f"exec 3> {tmp_path}/held; echo Open this page >&2; sleep 100 & wait")
        with pytest.raises(Refused, match=r"did not end within \d s.* It said: Open this page"):
            transport(kubeconfig=desk.kubeconfig(plugin.user()))
        assert select.select([held], [], [], 30)[0], "a process still holds the pipe"


@pytest.mark.parametrize(
    ("before", "status", "message"),
    [
        ("echo hunter2; echo please log in >&2; exit 3", {}, "exited with 3. It said: please log in"),
        ("echo hunter2", {}, "did not print an ExecCredential in JSON"),
        ("", {"token": "hunter2", "expirationTimestamp": "soon"}, "did not print an ExecCredential in JSON"),
        ("""echo '{"status": {"token": "hunter2"}}'; exit""", {}, "Correct `apiVersion`"),
        ("", {"token": ""}, "neither a token nor a certificate"),
        ("", {"clientKeyData": "hunter2", "token": "hunter2"}, "neither a token nor a certificate"),
    ],
)
def test_a_plugins_failure_is_named_and_its_output_is_not_quoted(before, status, message, desk, tmp_path):
    with pytest.raises(Refused, match=f"credential plugin failed: .*{message}") as raised:
        transport(kubeconfig=desk.kubeconfig(Plugin(tmp_path, before, **status).user()))
    assert "hunter2" not in str(raised.value)


def test_a_missing_plugin_gives_its_install_hint(desk, tmp_path):
    user = Plugin(tmp_path).user(command="no-such-plugin", installHint="Get it from the platform team.")
    with pytest.raises(Refused, match=r"no-such-plugin cannot be started .* Get it from the platform team"):
        transport(kubeconfig=desk.kubeconfig(user))


def test_a_renewal_that_fails_is_no_refusal_since_the_task_may_have_written(desk, tmp_path):
    task = transport(kubeconfig=desk.kubeconfig(Plugin(tmp_path, before='[ "$run" = 1 ] || exit 1').user()))
    desk.answer = lambda visit: (401, [])
    with pytest.raises(ApiError, match=r"Cannot renew the credentials .* exited with 1"):
        get(task)


def id_token(expires: int) -> str:
    return f"e30.{base64.urlsafe_b64encode(json.dumps({'exp': expires}).encode()).decode().rstrip('=')}.c2ln"


@pytest.fixture(name="issuer")
def issuer_that_takes_each_refresh_token_once(desk):
    def answer(seen):
        if seen.path == "/.well-known/openid-configuration":
            return 200, {"token_endpoint": f"{issuer.url}/token"}
        login = f"Basic {base64.b64encode(b'shop:hunter2').decode()}"
        if (dict(parse_qsl(seen.body))["refresh_token"], seen.headers["authorization"]) != (f"r{issuer.issued}", login):
            return 400, {"error": "invalid_grant"}
        issuer.issued += 1
        return 200, {"id_token": id_token(YEAR_2100 + issuer.issued), "refresh_token": f"r{issuer.issued}"}

    with MockServer(answer, desk.tls) as issuer:
        issuer.issued = 0
        yield issuer


def oidc_user(desk: FrontDesk, issuer: MockServer, **changes: str | None) -> dict:
    config = {"idp-issuer-url": issuer.url, "idp-certificate-authority": desk.ca_cert, "id-token": id_token(1)}
    config.update({"client-id": "shop", "client-secret": "hunter2", "refresh-token": "r0"})
    config.update({name.replace("_", "-"): value for name, value in changes.items()})
    return {"auth-provider": {"name": "oidc", "config": {name: value for name, value in config.items() if value}}}


def test_an_id_token_is_used_while_it_lasts(desk, issuer):
    user = oidc_user(desk, issuer, id_token=id_token(YEAR_2100))
    assert (desk.visit(kubeconfig=desk.kubeconfig(user)).token, issuer.seen) == (id_token(YEAR_2100), [])


def test_an_id_token_is_refreshed_once_for_a_run_and_then_with_the_newest_refresh_token(desk, issuer):
    run = tasks_of_a_run(desk, oidc_user(desk, issuer))
    assert [desk.visit(**run).token for _task in range(2)] == [id_token(YEAR_2100 + 1)] * 2
    desk.answer = lambda visit: (401 if visit.token == id_token(YEAR_2100 + 1) else 200, [])
    assert desk.visit(**run).token == id_token(YEAR_2100 + 2)


@pytest.mark.parametrize(("persist", "stored"), [(True, "r1"), (None, "r0")])
def test_persist_config_saves_the_new_tokens(persist, stored, desk, issuer, tmp_path):
    file = saved(tmp_path / "config", desk.kubeconfig(oidc_user(desk, issuer)))
    desk.visit(kubeconfig=file, persist_config=persist)
    user = yaml.safe_load(Path(file).read_text())["users"][0]["user"]
    assert user["auth-provider"]["config"]["refresh-token"] == stored


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"refresh_token": "spent"}, "gave no new one"),
        ({"refresh_token": None}, "no `refresh-token`"),
        ({"idp_certificate_authority": None}, "cannot be renewed at .*CERTIFICATE_VERIFY_FAILED"),
    ],
)
def test_an_id_token_that_cannot_be_refreshed_is_refused(changes, message, desk, issuer):
    with pytest.raises(Refused, match=message):
        transport(kubeconfig=desk.kubeconfig(oidc_user(desk, issuer, **changes)))
