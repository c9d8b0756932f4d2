"""A kubeconfig's `oidc` auth provider: its ID token, refreshed at the issuer once it has expired."""

from __future__ import annotations

import base64
import json
from pathlib import Path
from typing import Any
from urllib.parse import quote_plus, urlencode

from .._errors import Refused
from .._model.documents import Json
from .credential_cache import Credential, CredentialCache
from .kubeconfig import Entry, read_document, unusable
from .pools import pool_factory, tls_context

try:
    import urllib3
    import yaml
except ImportError:
    pass  # the module reports missing libraries before it connects

_LOG_IN = "Log in again, so that kubectl works"


def credential(
    user: Entry, persist: bool, cache: CredentialCache, rejected: Credential | None, timeout: float
) -> Credential:
    provider = user.fields["auth-provider"]
    if provider.get("name") != "oidc":
        cause = f"kubectl has no `auth-provider` named {provider.get('name', '')!r}"
        raise unusable(user.file, cause, "Use an `exec` plugin, such as gke-gcloud-auth-plugin or kubelogin")
    config = provider.get("config", {})
    stored = _from_tokens(config.get("id-token", ""), config.get("refresh-token", ""))
    if not stored.expired:
        return stored
    for name in ("idp-issuer-url", "client-id", "refresh-token"):
        if name not in config:
            raise unusable(user.file, f"its `id-token` has expired, and it has no `{name}` to renew it", _LOG_IN)

    def issue(replaced: Credential) -> Credential:
        # An issuer may take each refresh token only once.
        issued = _refresh(config, replaced.refresh_token or stored.refresh_token, timeout)
        if persist and user.file:
            _save(user, issued)
        return issued

    return cache.obtain(config, issue, rejected)


def _from_tokens(id_token: str, refresh_token: str) -> Credential:
    try:
        expires = float(json.loads(base64.urlsafe_b64decode(id_token.split(".")[1] + "=="))["exp"])
    except (ValueError, LookupError, TypeError):
        expires = 0
    return Credential(id_token, refresh_token=refresh_token, expires=expires)


def _refresh(config: Json, refresh_token: str, timeout: float) -> Credential:
    issuer = config["idp-issuer-url"].rstrip("/")
    form = {"grant_type": "refresh_token", "refresh_token": refresh_token, "client_id": config["client-id"]}
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    if "client-secret" in config:
        login = f"{quote_plus(config['client-id'])}:{quote_plus(config['client-secret'])}"
        headers.update(urllib3.make_headers(basic_auth=login))
    try:
        trust = {
            "certificate-authority": config.get("idp-certificate-authority"),
            "certificate-authority-data": base64.b64decode(config.get("idp-certificate-authority-data", "")),
        }
        endpoint = _ask(f"{issuer}/.well-known/openid-configuration", trust, timeout / 2)["token_endpoint"]
        answer = _ask(endpoint, trust, timeout / 2, "POST", body=urlencode(form), headers=headers)
        return _from_tokens(str(answer["id_token"]), answer.get("refresh_token") or refresh_token)
    except (urllib3.exceptions.HTTPError, OSError) as error:
        raise Refused(f"The kubeconfig's `id-token` cannot be renewed at {issuer}: {error}. {_LOG_IN}.") from None
    except (ValueError, LookupError, TypeError):
        raise Refused(f"The kubeconfig's `id-token` has expired, and {issuer} gave no new one. {_LOG_IN}.") from None


def _ask(url: str, trust: Json, timeout: float, method: str = "GET", **request: Any) -> Any:
    server = {"server": url, **trust}
    with pool_factory(server, tls_context(server), {})() as pool:
        return json.loads(pool.request(method, url, timeout=timeout, retries=False, redirect=False, **request).data)


def _save(user: Entry, issued: Credential) -> None:
    try:
        document = read_document(user.file)
        entry = next(item for item in document["users"] if item.get("name") == user.name)
        config = entry["user"]["auth-provider"]["config"]
        config.update({"id-token": issued.token, "refresh-token": issued.refresh_token})
        Path(user.file).write_text(yaml.safe_dump(document), encoding="utf-8")
    except OSError as error:
        raise unusable(user.file, f"a new token cannot be saved ({error.strerror})", "Unset persist_config") from None
