"""Microsoft Entra ID: a client secret, or else whatever azure-identity finds on the runner."""

from __future__ import annotations

import functools
import re
import time
from typing import Any

from ...._errors import InvalidInput
from ...._input import values
from ...._model.documents import Json
from ...target import AnalysisTarget
from ..credentials import credential
from .base import Token, TokenLogin, missing_library, refuse_runners_login, vendors_errors
from .oauth2 import OAuth2

KEYS = ("tenant_id", "client_id", "client_secret", "scope", "authority")
_SCOPE = "https://prometheus.monitor.azure.com/.default"
_AUTHORITY = "https://login.microsoftonline.com"


def azure_login(given: Json, what: str, from_cluster: bool) -> TokenLogin:
    refuse_runners_login(given, "client_secret", what, from_cluster)
    scope = values.optional(values.text, given, "scope", what) or _SCOPE
    if "client_secret" not in given:
        if stray := given.keys() & {"tenant_id", "authority"}:
            raise InvalidInput(f"{what}: {min(stray)} goes with a client_secret. The runner's own login has its own.")
        return _RunnersLogin(what, scope, values.optional(values.text, given, "client_id", what))
    if not re.fullmatch(r"\w[-\w.]*", tenant := credential(given, "tenant_id", what), re.ASCII):
        raise InvalidInput(f"{what}: tenant_id must be the tenant's id or its domain.")
    url = f"{str(given.get('authority', _AUTHORITY)).strip().rstrip('/')}/{tenant}/oauth2/v2.0/token"
    return OAuth2({**given, "token_url": url, "scopes": [scope]}, what, from_cluster)


class _RunnersLogin(TokenLogin):
    def __init__(self, what: str, scope: str, client: str | None) -> None:
        super().__init__(what)
        try:
            from azure.identity import DefaultAzureCredential
        except ImportError:
            raise missing_library("azure-identity", what) from None
        identity = {"managed_identity_client_id": client, "workload_identity_client_id": client} if client else {}
        self._scope, self._open = scope, functools.partial(DefaultAzureCredential, **identity)
        self._chain: Any = None

    def _issue(self, target: AnalysisTarget, timeout: float) -> Token:
        with vendors_errors(self._what, "Log in to Azure on the runner, or give a client_secret"):
            self._chain = self._chain or self._open()
            issued = self._chain.get_token(self._scope)
        return issued.token, issued.expires_on - time.time()
