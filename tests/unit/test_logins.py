"""A provider's `auth`, against issuers on loopback."""

from __future__ import annotations

import base64
import hashlib
import hmac
import json
import os
import subprocess
import sys
import time
from urllib.parse import parse_qsl, quote

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from ansible_collections.progressive.delivery.plugins.module_utils._checks.runner import take_measurement
from ansible_collections.progressive.delivery.plugins.module_utils._errors import InvalidInput
from tests.sandbox.processes import ROOT
from tests.support.mock_server import MockServer, vector
from tests.support.stores import AWS_KEYS, SECRET, check_of, loopback_only, sample, subject

TOKEN = "issu3d-t0ken"


@pytest.fixture(name="server")
def issuer_and_store(monkeypatch, tmp_path):
    """The runner has no login but what a test gives it."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "CLOUDSDK_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))

    def answer(seen):
        issued = {"access_token": TOKEN, "expires_in": server.lifetime, "expires_on": int(time.time()) + 3600}
        return (200, {**issued, "token_type": "Bearer"}) if seen.path.endswith("/token") else vector(1)

    with MockServer(answer) as server, loopback_only():
        server.lifetime = 3600
        yield server


@pytest.fixture(scope="module")
def private_key():
    return rsa.generate_private_key(65537, 2048)


def service_account(server, private_key) -> dict:
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    key = {"type": "service_account", "private_key": private_key.private_bytes(*form).decode(), "project_id": "shop"}
    return {**key, "client_email": "reader@example.com", "token_uri": f"{server.url}/token"}


def logged_in(server, auth: object, from_cluster: bool = False):
    """Returns the issuer's request."""
    assert sample({"url": server.url, "auth": auth}, "up", from_cluster=from_cluster).verdict == "pass"
    assert server.seen[-1].headers["authorization"] == f"Bearer {TOKEN}"
    return server.seen[-2]


def client(server, **more: object) -> dict:
    return {"oauth2": {"tokenUrl": f"{server.url}/token", "clientId": "me", "clientSecret": SECRET, **more}}


def test_oauth2_sends_its_secret_in_the_form_or_as_a_basic_login(server):
    form = dict(parse_qsl(logged_in(server, client(server, scopes=["a", "b"])).body))
    assert form == {"grant_type": "client_credentials", "client_id": "me", "client_secret": SECRET, "scope": "a b"}
    seen = logged_in(server, client(server, basic=True))
    assert (base64.b64decode(seen.headers["authorization"][6:]).decode(), SECRET in seen.body) == (
        f"me:{SECRET}",
        False,
    )


@pytest.mark.parametrize(("lifetime", "grants"), [(3600, 1), (0, 3)])
def test_a_token_is_kept_until_it_expires(server, lifetime, grants):
    server.lifetime, check = lifetime, check_of({"url": server.url, "auth": client(server)}, "up")
    assert [take_measurement(check, subject()).verdict for _look in range(3)] == ["pass"] * 3
    assert [seen.path for seen in server.seen].count("/token") == grants


def test_neither_the_secret_nor_the_token_is_shown(server):
    provider, issue = {"url": server.url, "auth": client(server)}, server.answer
    server.answer = lambda seen: issue(seen) if seen.path == "/token" else (500, {"error": f"{TOKEN} {SECRET}"})
    assert sample(provider, "up").message.endswith("answered 500: (hidden) (hidden)")
    server.answer = lambda seen: (400, {"error": seen.body})
    refused = sample(provider, "up")
    assert (refused.decisive, refused.message.endswith("client_secret=(hidden)")) == (True, True)


def test_azure_with_a_client_secret(server):
    settings = {"tenant_id": "t-1", "client_id": "me", "client_secret": SECRET, "authority": server.url}
    seen = logged_in(server, {"type": "azure", **settings}, from_cluster=True)
    scope = "https://prometheus.monitor.azure.com/.default"
    assert (seen.path, dict(parse_qsl(seen.body))["scope"]) == ("/t-1/oauth2/v2.0/token", scope)


def test_azure_with_the_runners_managed_identity(server, monkeypatch):
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "ManagedIdentityCredential")
    monkeypatch.setenv("IDENTITY_ENDPOINT", f"{server.url}/token")
    monkeypatch.setenv("IDENTITY_HEADER", "from-the-platform")
    assert logged_in(server, "azure").params["resource"] == "https://prometheus.monitor.azure.com"


@pytest.mark.parametrize("given", [True, False], ids=["a key", "the runner's"])
def test_google_signs_an_assertion(server, private_key, monkeypatch, tmp_path, given):
    key = json.dumps(service_account(server, private_key))
    if not given:
        (tmp_path / "key.json").write_text(key)
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "key.json"))
    seen = logged_in(server, {"google": {"credentials": key} if given else {}}, from_cluster=given)
    assertion = dict(parse_qsl(seen.body))["assertion"]
    claims = jwt.decode(assertion, private_key.public_key(), ["RS256"], options={"verify_aud": False})
    assert (claims["iss"], claims["scope"]) == ("reader@example.com", "https://www.googleapis.com/auth/monitoring.read")


def signature_of(seen, secret: str) -> str:
    """As AWS computes it from what arrives."""
    fields = dict(part.strip().split("=") for part in seen.headers["authorization"].partition(" ")[2].split(","))
    scope, names = fields["Credential"].partition("/")[2], fields["SignedHeaders"]
    query = "&".join(f"{key}={quote(value, safe='')}" for key, value in sorted(seen.params.items()))
    headers = "".join(f"{name}:{seen.headers[name]}\n" for name in names.split(";"))
    parts = [seen.method, quote(seen.path), query, headers, names, hashlib.sha256(seen.body.encode()).hexdigest()]
    digest, key = hashlib.sha256("\n".join(parts).encode()).hexdigest(), f"AWS4{secret}".encode()
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    return hmac.digest(
        key, f"AWS4-HMAC-SHA256\n{seen.headers['x-amz-date']}\n{scope}\n{digest}".encode(), "sha256"
    ).hex()


@pytest.mark.parametrize("query", ['sum(up{a=~"b c|d+/é"})', "a+b " * 2000], ids=["GET", "POST"])
def test_sigv4_signs_what_is_sent_with_the_given_keys_or_the_runners(server, monkeypatch, query):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "AKIDOFTHERUNNER")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    monkeypatch.setenv("AWS_SESSION_TOKEN", "of-the-runner")
    for settings, secret in ((AWS_KEYS, AWS_KEYS["secret_access_key"]), ({"region": "eu-west-1"}, SECRET)):
        assert sample({"url": f"{server.url}/workspaces/ws-1", "auth": {"sigv4": settings}}, query).verdict == "pass"
        seen = server.seen[-1]
        assert "/eu-west-1/aps/aws4_request" in seen.headers["authorization"]
        assert seen.headers["authorization"].endswith(signature_of(seen, secret))
        assert ("x-amz-security-token" in seen.headers) == (secret == SECRET)


def test_a_runner_with_no_login_is_told_so(server):
    measurement = sample({"url": server.url, "auth": {"sigv4": {"region": "eu-west-1"}}}, "up")
    assert (measurement.verdict, "found no credentials" in measurement.message, server.seen) == ("no_data", True, [])


@pytest.mark.parametrize(
    "provider",
    [
        {"auth": "azure"},
        {"auth": "google"},
        {"auth": {"google": {"credentials": {"type": "external_account", "credential_source": {"file": "token"}}}}},
        {"auth": {"sigv4": {"region": "eu-west-1"}}},
        {"auth": {"sigv4": {**AWS_KEYS, "profile": "admin"}}},
        {"auth": {"oauth2": {"token_url": "https://a", "client_id": 1, "client_secret": 2, "ca_cert": "ca.pem"}}},
        {"type": "cloudwatch", "region": "eu-west-1"},
        {"type": "opensearch", "auth": {"sigv4": {"region": "eu-west-1", "role_arn": "arn:aws:iam::1:role/a"}}},
    ],
    ids=str,
)
def test_a_provider_from_the_cluster_gets_nothing_of_the_runners(server, provider):
    with pytest.raises(InvalidInput, match=r"runner's own login|service account's key|cannot name a file"):
        check_of({**provider, "url": server.url}, "up", from_cluster=True)


@pytest.mark.parametrize(
    ("module", "auth", "package"),
    [
        ("botocore.credentials", {"sigv4": AWS_KEYS}, "boto3"),
        ("azure.identity", "azure", "azure-identity"),
        ("google.auth", "google", "google-auth"),
    ],
)
def test_a_missing_library_is_named(server, monkeypatch, module, auth, package):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InvalidInput, match=f"pip install {package}$"):
        check_of({"url": server.url, "auth": auth}, "up")


def test_no_vendors_library_is_needed_to_load_the_checks():
    blocked = "import sys; sys.modules.update(dict.fromkeys(['botocore', 'boto3', 'azure', 'google']));"
    load = "import ansible_collections.progressive.delivery.plugins.module_utils._checks.providers.registry"
    subprocess.run([sys.executable, "-c", blocked + load], env={"PYTHONPATH": str(ROOT / ".cache")}, check=True)
