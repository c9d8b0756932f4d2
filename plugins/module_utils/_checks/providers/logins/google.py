"""Google Cloud: a service account's key, or else the runner's application default credentials."""

from __future__ import annotations

import functools
import time
from typing import Any

from ...._errors import InvalidInput
from ...._model.documents import Json
from ...endpoints import parse_endpoint, secret_map
from ...target import AnalysisTarget
from .base import Token, TokenLogin, missing_library, refuse_runners_login, vendors_errors

KEYS = ("credentials",)
_SCOPE = "https://www.googleapis.com/auth/monitoring.read"
_GRANT = "urn:ietf:params:oauth:grant-type:jwt-bearer"
_ASSERTION_LIFETIME = 600
_ASKED_AGAIN_AFTER = 60  # the library knows when its token expires


def google_login(given: Json, what: str, from_cluster: bool) -> TokenLogin:
    refuse_runners_login(given, "credentials", what, from_cluster)
    try:
        if "credentials" in given:
            return _ServiceAccount(secret_map(given["credentials"], f"{what}: credentials"), what)
        return _RunnersLogin(what)
    except ImportError:
        raise missing_library("google-auth", what) from None


class _ServiceAccount(TokenLogin):
    """The library only signs. Its own loader also takes keys that make it read a file or run a program."""

    def __init__(self, key: Json, what: str) -> None:
        super().__init__(what)
        from google.auth import crypt, jwt

        try:
            signer = crypt.RSASigner.from_service_account_info(key)
            self._claims = {"iss": key["client_email"], "aud": key["token_uri"], "scope": _SCOPE}
        except (KeyError, TypeError, ValueError, AttributeError):
            raise InvalidInput(f"{what}: credentials must be the JSON text of a service account's key.") from None
        self._sign = functools.partial(jwt.encode, signer)
        self._issuer = parse_endpoint({"url": key["token_uri"]}, what, f"the issuer of {what}")

    def _issue(self, target: AnalysisTarget, timeout: float) -> Token:
        now = int(time.time())
        assertion = self._sign({**self._claims, "iat": now, "exp": now + _ASSERTION_LIFETIME}).decode()
        self.secrets.add(assertion)
        return self._grant(self._issuer, {"grant_type": _GRANT, "assertion": assertion}, target, timeout)


class _RunnersLogin(TokenLogin):
    def __init__(self, what: str) -> None:
        super().__init__(what)
        from google.auth import default
        from google.auth.transport.requests import Request

        self._find, self._transport = default, Request()
        self._credentials: Any = None

    def _issue(self, target: AnalysisTarget, timeout: float) -> Token:
        with vendors_errors(self._what, "Set GOOGLE_APPLICATION_CREDENTIALS on the runner, or give credentials"):
            self._credentials = self._credentials or self._find(scopes=[_SCOPE])[0]
            if not self._credentials.valid:
                self._credentials.refresh(self._transport)
        return self._credentials.token, _ASKED_AGAIN_AFTER
