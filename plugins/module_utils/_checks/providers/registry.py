"""Every type of provider, and reading `rollout_providers`. No message here shows a value that could be a credential."""

from __future__ import annotations

from typing import Any

from ..._errors import InvalidInput
from ..._input import values
from ..._model.documents import Json
from ..endpoints import ENDPOINT_KEYS, parse_endpoint, secret_map
from .base import Provider, Providers
from .channels import FORMATS, Channel
from .prometheus import Prometheus

PROVIDERS: tuple[type[Provider], ...] = (Prometheus,)
_TYPES = {provider.type: provider for provider in PROVIDERS}


def provider_entries(value: Any) -> Json:
    entries = {} if values.unset(value) else secret_map(value, "providers")
    return {name: _entry(entry, f"provider {name}") for name, entry in entries.items()}


def is_reference(entry: Json) -> bool:
    return entry.keys() == {"secret"} or entry.keys() - {"type"} == {"service"}


def parse_providers(value: Any) -> Providers:
    """Those that checks can ask."""
    providers: Providers = {}
    for name, given in provider_entries(value).items():
        what = f"provider {name}"
        if provider := _TYPES.get(_type_of(given, what)):
            providers[name] = provider(values.mapping(given, what, ("type", *provider.keys)), what)
    return providers


def parse_channel(given: Json, what: str) -> Channel:
    if (kind := _type_of(given, what)) not in FORMATS:
        raise InvalidInput(f"notify: {what} cannot take a message. Give it a `type`, one of: {', '.join(FORMATS)}.")
    return Channel(kind, parse_endpoint(values.mapping(given, what, ("type", *ENDPOINT_KEYS)), what, title=what))


def _entry(entry: Any, what: str) -> Json:
    given = secret_map(entry, what)
    known = {"secret", "type", *ENDPOINT_KEYS, *(key for provider in PROVIDERS for key in provider.keys)}
    return values.mapping(given, what, known)


def _type_of(given: Json, what: str) -> str:
    return values.optional(values.one_of((*_TYPES, *FORMATS)), given, "type", what) or Prometheus.type
