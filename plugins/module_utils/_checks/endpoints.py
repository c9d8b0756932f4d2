"""Where a check sends its requests: a URL, or a Service behind the API server's proxy."""

from __future__ import annotations

import base64
import os
import re
import ssl
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit, urlunsplit

from .._errors import InvalidInput
from .._input import values
from .._model.documents import Json

_KEYS = ("url", "service", "headers", "ca_cert", "validate_certs")
_NAME = r"(?:[-a-z0-9.]|\$\{[a-z_]+\})+"
_SERVICE = re.compile(rf"{_NAME}/(?:https?:)?{_NAME}:[-a-z0-9]+")
_HEADER_NAME = re.compile(r"[-\w!#$%&'*+.^`|~]+", re.ASCII)
_SHORTEST_SECRET = 4
_LONGEST_QUOTE = 300


@dataclass(frozen=True, repr=False)
class Endpoint:
    """Messages give its title and never its URL, which may be a secret in itself."""

    title: str
    url: str = ""
    service: str = ""  # namespace/name:port
    headers: dict[str, str] = field(default_factory=dict)
    tls: ssl.SSLContext | None = None
    secrets: tuple[str, ...] = ()

    @property
    def address(self) -> str:
        return self.url or self.service

    def quote(self, foreign: object) -> str:
        """Someone else's words, fit to print: a server may echo what it was sent."""
        text = str(foreign)
        for secret in self.secrets:
            text = text.replace(secret, "(hidden)")
        return "".join(letter if letter.isprintable() else " " for letter in text[:_LONGEST_QUOTE]).strip()


Providers = dict[str, Endpoint]


def parse_providers(options: Json) -> Providers:
    """No message here shows a value."""
    if values.unset(options.get("providers")):
        return {}
    entries = _map(options["providers"], "providers")
    return {name: _provider(entry, f"provider {name}") for name, entry in entries.items()}


def choose(providers: Providers, name: Any, what: str) -> Endpoint:
    if values.unset(name) and len(providers) == 1:
        return next(iter(providers.values()))
    if not providers:
        raise InvalidInput(f"{what} needs rollout_providers. They are never recorded, so give them on every run.")
    if values.unset(name):
        raise InvalidInput(f"{what}: name its provider, since there are several: {', '.join(providers)}.")
    if str(name) not in providers:
        hint = values.did_you_mean(str(name), providers)
        raise InvalidInput(f"{what}: rollout_providers has no {values.shown(name)}. {hint}")
    return providers[str(name)]


def provider_of(given: Json, settings: Json, what: str) -> Any:
    """`provider` may stand beside the check's name or among its settings."""
    if "provider" in given and "provider" in settings:
        raise InvalidInput(f"{what}: provider is given twice. Keep one.")
    return given.get("provider", settings.get("provider"))


def parse_endpoint(given: Json, what: str, title: str) -> Endpoint:
    if ("url" in given) == ("service" in given):
        raise InvalidInput(f"{what}: give either a url, or a service as namespace/name:port.")
    headers = parse_headers(given.get("headers", {}), what)
    if "service" in given:
        return _service(given, headers, what, title)
    address = str(given["url"]).strip()
    try:
        parts = urlsplit(address)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not re.fullmatch(r"[!-~]+", address):
        raise InvalidInput(f"{what}: the url must be like https://host:port/path, in ASCII and with no spaces.")
    login = [unquote(part or "") for part in (parts.username, parts.password)]
    if any(login):
        headers.setdefault("Authorization", f"Basic {base64.b64encode(':'.join(login).encode()).decode()}")
    url = urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], parts.path, parts.query, ""))
    parameters = [value for _key, value in parse_qsl(parts.query)]
    hidden = [*login, str(parts.hostname), *parts.path.split("/"), parts.query, *parameters]
    tls = _tls(given, what) if parts.scheme == "https" else None
    return Endpoint(title, url=url, headers=headers, tls=tls, secrets=_secrets(headers, hidden))


def parse_headers(value: Any, what: str) -> dict[str, str]:
    headers = {}
    for name, content in _map(value, f"{what}: headers").items():
        if not _HEADER_NAME.fullmatch(name):
            raise InvalidInput(f"{what}: headers: a name has a character that HTTP does not allow.")
        if isinstance(content, (dict, list)) or values.unset(content):
            raise InvalidInput(f"{what}: the header {name} is empty or is not text. Is its variable set?")
        if not re.fullmatch(r"[ -~]+", str(content).strip()):
            raise InvalidInput(f"{what}: the header {name} must be one line of ASCII.")
        headers[name.title()] = str(content).strip()
    return headers


def _provider(entry: Any, what: str) -> Endpoint:
    return parse_endpoint(values.mapping(_map(entry, what), what, _KEYS), what, title=what)


def _map(value: Any, what: str) -> Json:
    try:
        return values.mapping(value, what)
    except InvalidInput:  # its message may quote the text
        raise InvalidInput(f"{what}: expected a map of names and values, as YAML or JSON.") from None


def _service(given: Json, headers: dict[str, str], what: str, title: str) -> Endpoint:
    service = str(given["service"]).strip()
    if not _SERVICE.fullmatch(service):
        raise InvalidInput(f"{what}: the service must be like monitoring/prometheus:9090, or ns/https:name:port.")
    if given.keys() & {"ca_cert", "validate_certs"}:
        raise InvalidInput(f"{what}: the API server connects to a service, so ca_cert and validate_certs need a url.")
    refuse_consumed_headers(headers, what)
    return Endpoint(title, service=service, headers=headers, secrets=_secrets(headers, []))


def refuse_consumed_headers(headers: dict[str, str], what: str) -> None:
    for name in headers:
        if name in ("Authorization", "Host") or name.startswith("Impersonate-"):
            raise InvalidInput(f"{what}: the API server does not pass the header {name} on to a service. Use a url.")


def _secrets(headers: dict[str, str], others: list[str]) -> tuple[str, ...]:
    tokens = [value.rpartition(" ")[2] for value in headers.values()]
    found = {text for text in (*headers.values(), *tokens, *others) if len(text) >= _SHORTEST_SECRET}
    return tuple(sorted(found, key=len, reverse=True))


def _tls(given: Json, what: str) -> ssl.SSLContext:
    authority = str(given.get("ca_cert", ""))
    try:
        if "-----BEGIN" in authority:
            context = ssl.create_default_context(cadata=authority)
        else:
            context = ssl.create_default_context(cafile=os.path.expanduser(authority) or None)
    except (OSError, ValueError, TypeError):
        raise InvalidInput(f"{what}: ca_cert cannot be read. Give the path of a PEM file, or its text.") from None
    if values.optional(values.boolean, given, "validate_certs", what) is False:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
