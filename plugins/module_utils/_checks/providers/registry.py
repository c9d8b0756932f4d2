"""Every type of provider, and reading `rollout_providers`. No message here shows a value that could be a credential."""

from __future__ import annotations

from typing import Any

from ..._errors import InvalidInput
from ..._input import values
from ..._model.documents import Json
from ..endpoints import ENDPOINT_KEYS, parse_endpoint, secret_map, secret_settings
from .alertmanager import Alertmanager
from .base import Provider, Providers
from .channels import FLAGGER, FORMATS, Channel, Hook
from .cloudwatch import CloudWatch
from .datadog import Datadog
from .dynatrace import Dynatrace
from .elasticsearch import Elasticsearch, OpenSearch
from .external_metrics import ExternalMetrics
from .graphite import Graphite
from .loki import Loki
from .new_relic import NewRelic
from .prometheus import Prometheus

PROVIDERS: tuple[type[Provider], ...] = (
    *(Prometheus, Datadog, NewRelic, CloudWatch, Dynatrace, Loki),
    *(Elasticsearch, OpenSearch, Graphite, Alertmanager, ExternalMetrics),
)
_TYPES = {provider.type: provider for provider in PROVIDERS}
_COMMON_KEYS = ("type", "delay", *ENDPOINT_KEYS)
_KEYS_OF_A_LOGIN = ("access_key_id", "secret_access_key")  # without them, the runner's own would be used
_COMMON_ALIASES = {"address": "url"}
# The Secrets of Argo Rollouts and Flagger have no `type`, but these keys tell it.
_TELLING_KEYS = {"app_key": Datadog.type, **{key: each.type for each in PROVIDERS for key in each.aliases}}


def provider_entries(value: Any) -> Json:
    entries = {} if values.unset(value) else secret_map(value, "providers")
    return {name: _entry(entry, f"provider {name}") for name, entry in entries.items()}


def is_reference(entry: Json) -> bool:
    return entry.keys() - {"type"} in ({"secret"}, {"service"})


def parse_providers(value: Any, from_cluster: bool = False) -> Providers:
    """Those that checks can ask. Those that are `from_cluster` never get a login of the runner's."""
    providers: Providers = {}
    for name, given in provider_entries(value).items():
        what = f"provider {name}"
        if provider := _TYPES.get(_type_of(given, what)):
            providers[name] = provider(_own_keys(provider, given, what), what, from_cluster)
    return providers


def parse_channel(given: Json, what: str) -> Channel:
    if (kind := _type_of(given, what)) not in FORMATS:
        raise InvalidInput(f"notify: {what} cannot take a message. Give it a `type`, one of: {', '.join(FORMATS)}.")
    given = values.mapping(given, what, ("type", *ENDPOINT_KEYS, *["hook"] * (kind == FLAGGER)))
    hook = Hook.parse(given.get("hook", {}), f"{what}: hook")
    return Channel(kind, parse_endpoint(given, what, title=what), hook)


def _entry(entry: Any, what: str) -> Json:
    given = secret_map(entry, what)
    own = (key for provider in PROVIDERS for key in (*provider.keys, *provider.aliases))
    entry = secret_settings(given, what, {"secret", "from_secret", "hook", *_COMMON_KEYS, *_COMMON_ALIASES, *own})
    named = {values.as_key(key) for key in given}
    if empty := [key for key in _KEYS_OF_A_LOGIN if key in named and key not in entry]:
        raise InvalidInput(f"{what}: {empty[0]} is empty. Is its variable set?")
    return dict(entry)


def _own_keys(provider: type[Provider], given: Json, what: str) -> Json:
    aliases = {**_COMMON_ALIASES, **provider.aliases}
    renamed = {aliases.get(key, key): value for key, value in given.items()}
    if len(renamed) < len(given):
        twice = next(aliases[key] for key in given if key in aliases)
        raise InvalidInput(f"{what}: two of its keys stand for {twice}. Keep one.")
    return values.mapping(renamed, what, (*_COMMON_KEYS, *provider.keys))


def _type_of(given: Json, what: str) -> str:
    told = next((kind for key, kind in _TELLING_KEYS.items() if key in given), Prometheus.type)
    return values.optional(values.one_of((*_TYPES, *FORMATS)), given, "type", what) or told
