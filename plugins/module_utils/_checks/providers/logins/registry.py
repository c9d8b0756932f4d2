"""Every kind of `auth`, and reading one."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from ...._errors import InvalidInput
from ...._input import values
from ...._model.documents import Json
from ...endpoints import Login, secret_map, secret_settings
from .azure import KEYS as AZURE_KEYS
from .azure import azure_login
from .google import KEYS as GOOGLE_KEYS
from .google import google_login
from .oauth2 import OAuth2
from .sigv4 import SigV4, region_in

LOGINS: dict[str, tuple[Callable[[Json, str, bool], Login], tuple[str, ...]]] = {
    "sigv4": (SigV4, (*SigV4.keys, "service")),
    "oauth2": (OAuth2, OAuth2.keys),
    "azure": (azure_login, AZURE_KEYS),
    "google": (google_login, GOOGLE_KEYS),
}


def parse_login(provider: Json, what: str, from_cluster: bool, aws_service: str) -> Login:
    what = f"{what}: auth"
    kind, settings = _split(provider["auth"], what)
    make, keys = LOGINS[kind]
    snake_case = {re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key): value for key, value in settings.items()}  # from Argo's
    given = secret_settings(snake_case, what, keys)
    if empty := [key for key, value in snake_case.items() if values.unset(value)]:  # or another login would be used
        raise InvalidInput(f"{what}: {empty[0]} is empty. Is its variable set?")
    defaults = {"service": aws_service, "region": region_in(str(provider.get("url")))} if make is SigV4 else {}
    return make({**defaults, **given}, what, from_cluster)


def _split(value: Any, what: str) -> tuple[str, Json]:
    """`sigv4`, `{sigv4: {region: ...}}` and `{type: sigv4, region: ...}` all name a kind."""
    given = {value.strip(): {}} if isinstance(value, str) and value.strip().isalnum() else secret_map(value, what)
    if "type" in given:
        given = {str(given.pop("type")): given}
    if len(given) != 1 or (kind := next(iter(given)).lower()) not in LOGINS:
        raise InvalidInput(f"{what}: give one of {', '.join(LOGINS)}, as in {{sigv4: {{region: eu-west-1}}}}.")
    return kind, secret_map(next(iter(given.values())) or {}, what)
