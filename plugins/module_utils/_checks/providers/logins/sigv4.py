"""AWS's signature, version 4, by botocore: with the keys that are given, or else with its chain of credentials."""

from __future__ import annotations

import hashlib
import re
import threading
from typing import Any

from ...._errors import InvalidInput
from ...._input import values
from ...._model.documents import Json
from ...._model.marks import FIELD_MANAGER
from ...endpoints import Login, Request
from ...measurements import NoData
from ...target import AnalysisTarget
from ..credentials import credential
from .base import missing_library, refuse_runners_login, vendors_errors

_REGION = r"[a-z]{2,4}(?:-[a-z]+)+-\d+"
_OWN_KEYS = ("access_key_id", "secret_access_key", "session_token")
_ADVICE = "Log in to AWS on the runner, or give access_key_id and secret_access_key"


def parse_region(value: Any, what: str) -> str:
    if not re.fullmatch(_REGION, region := str(value).strip().lower()):
        raise InvalidInput(f"{what}: give the region, such as eu-west-1.")
    return region


def region_in(url: str) -> str | None:
    found = re.search(rf"\.({_REGION})\.(?:[a-z]+\.)?amazonaws\.com", url)
    return found[1] if found else None


class SigV4(Login):
    keys = ("region", *_OWN_KEYS, "profile", "role_arn")

    def __init__(self, given: Json, what: str, from_cluster: bool) -> None:
        super().__init__()
        refuse_runners_login(given, "secret_access_key", what, from_cluster)
        self._what, self._lock = what, threading.Lock()
        self._region, self._service = parse_region(given.get("region"), what), values.text(given["service"], what)
        self._profile, self._role = (values.optional(values.text, given, key, what) for key in ("profile", "role_arn"))
        self._credentials: Any = None
        try:
            from botocore.credentials import Credentials
        except ImportError:
            raise missing_library("boto3", what) from None
        if given.keys() & set(_OWN_KEYS):
            if self._profile or self._role:  # either would make botocore read the runner's settings
                raise InvalidInput(f"{what}: profile and role_arn go with the runner's own login, and not with keys.")
            self._credentials = Credentials(
                *(credential(given, key, what) for key in _OWN_KEYS if key in given or key != "session_token")
            )

    def headers(self, url: str, request: Request, target: AnalysisTarget, timeout: float) -> dict[str, str]:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        with self._lock, vendors_errors(self._what, _ADVICE):
            self._credentials = self._credentials or self._from_chain(timeout)
            keys = self._credentials.get_frozen_credentials()
        headers = dict(request.headers)
        if self._service == "aoss":  # OpenSearch Serverless asks for it
            headers["X-Amz-Content-SHA256"] = hashlib.sha256(request.payload or b"").hexdigest()
        signed = AWSRequest(request.method, url, headers, request.payload)
        SigV4Auth(keys, self._service, self._region).add_auth(signed)
        self.secrets.update((keys.access_key, keys.secret_key, keys.token or ""))
        return dict(signed.headers)

    def _from_chain(self, timeout: float) -> Any:
        from botocore.config import Config
        from botocore.credentials import AssumeRoleCredentialFetcher, DeferredRefreshableCredentials
        from botocore.session import Session

        session = Session(profile=self._profile)
        session.set_default_client_config(Config(self._region, connect_timeout=timeout, read_timeout=timeout))
        if (found := session.get_credentials()) is None:
            raise NoData(f"{self._what} found no credentials. {_ADVICE}")
        if not self._role:
            return found
        fetcher = AssumeRoleCredentialFetcher(
            session.create_client, found, self._role, extra_args={"RoleSessionName": FIELD_MANAGER}
        )
        return DeferredRefreshableCredentials(fetcher.fetch_credentials, "assume-role")
