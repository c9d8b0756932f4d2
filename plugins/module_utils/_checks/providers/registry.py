"""Every type of provider, and reading `rollout_providers`."""

from __future__ import annotations

from typing import Any

from ..._input import values
from ..endpoints import secret_map
from .base import Provider, Providers
from .prometheus import Prometheus

PROVIDERS: tuple[type[Provider], ...] = (Prometheus,)
_TYPES = {provider.type: provider for provider in PROVIDERS}


def parse_providers(value: Any) -> Providers:
    """No message here shows a value that could be a credential."""
    entries = {} if values.unset(value) else secret_map(value, "providers")
    return {name: _provider(entry, f"provider {name}") for name, entry in entries.items()}


def _provider(entry: Any, what: str) -> Provider:
    given = secret_map(entry, what)
    provider = _TYPES[values.optional(values.one_of(_TYPES), given, "type", what) or Prometheus.type]
    return provider(values.mapping(given, what, ("type", *provider.keys)), what)
