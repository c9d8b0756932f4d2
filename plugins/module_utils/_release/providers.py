"""A release's providers: the run's own, and those that the record names by a Secret or a Service."""

from __future__ import annotations

import base64
from collections.abc import Collection

from .._checks.endpoints import secret_map
from .._checks.providers.base import Providers
from .._checks.providers.channels import Channel
from .._checks.providers.from_secret import FromSecret
from .._checks.providers.registry import is_reference, parse_channel, parse_providers, provider_entries
from .._cluster.access import Forbidden, unless_forbidden
from .._errors import InvalidInput, Refused
from .._input import values
from .._input.yaml_text import text_of
from .._model.documents import Json
from .._model.kinds import SECRET, Ref
from .._state.release import Release

_OWN_NAMESPACE = "${namespace}"


def for_checks(release: Release, fresh: bool = False) -> Providers:
    """Raises if any cannot be read, a channel aside. `fresh` is for a release that is yet to open."""
    channels = release.request.notify if fresh else release.record.notify
    entries = {
        name: entry for name, entry in _entries(release, fresh).items() if not _is_channel(name, entry, channels)
    }
    return {key: found for name, entry in entries.items() for key, found in _parsed(release, name, entry).items()}


def readable(release: Release) -> Providers:
    """For a release that is under way: the loss of one Secret must not stop the checks that do not use it."""
    found: Providers = {}
    for name, entry in _entries(release, fresh=False).items():
        try:
            if not _is_channel(name, entry, release.record.notify):
                found.update(_parsed(release, name, entry))
        except InvalidInput as problem:
            if not _reads_a_secret(entry):
                raise
            release.invocation.warn(str(problem))
    return found


def channel(release: Release, name: str, recorded: Json) -> Channel:
    entries = {**recorded, **provider_entries(release.request.providers)}
    if name not in entries:
        known = values.did_you_mean(name, entries) if entries else "Define it there, with a type such as slack."
        raise InvalidInput(f"notify: rollout_providers has no {values.shown(name)}. {known}")
    return parse_channel(_resolved(release, name, entries[name]), f"provider {name}")


def check_channels(release: Release) -> None:
    """A wrong name is bad input. A Secret that is gone or wrong only costs the messages."""
    entries = provider_entries(release.request.providers)
    for name in release.request.notify:
        try:
            channel(release, name, {})
        except InvalidInput as problem:
            if not _reads_a_secret(entries.get(name, {})):
                raise
            release.invocation.warn(f"No notification can be sent. {problem}")


def references(providers: object) -> Json:
    """The entries that hold no credential and no address outside the cluster, and so may be recorded."""
    return {name: entry for name, entry in provider_entries(providers).items() if is_reference(entry)}


def require_own_namespace(entry: Json, namespace: str, what: str) -> None:
    """Whoever may write in one namespace must not reach others with the runner's permissions."""
    if "service" in entry and str(entry["service"]).strip().partition("/")[0] not in (namespace, _OWN_NAMESPACE):
        raise InvalidInput(
            f"{what}: its service must be in the namespace {namespace}. For another, use a Secret with a url."
        )


def _parsed(release: Release, name: str, entry: Json) -> Providers:
    return parse_providers(
        {name: _resolved(release, name, entry)}, from_cluster=is_reference(entry) or _reads_a_secret(entry)
    )


def _entries(release: Release, fresh: bool) -> Json:
    record = release.record
    recorded = references(record.providers) if (record.open or record.soaking) and not fresh else {}
    return {**recorded, **provider_entries(release.request.providers)}


def _is_channel(name: str, entry: Json, channels: Collection[str]) -> bool:
    return name in channels and _reads_a_secret(entry)


def _reads_a_secret(entry: Json) -> bool:
    return "secret" in entry or "from_secret" in entry


def _resolved(release: Release, name: str, entry: Json) -> Json:
    what, namespace = f"provider {name}", release.ref.namespace
    if "from_secret" in entry and "secret" not in entry:
        wanted = FromSecret.parse(entry, what)
        return wanted.filled(_secret_data(release, Ref(SECRET, namespace, wanted.name), what), what)
    if "secret" not in entry:
        return entry
    if others := sorted(entry.keys() - {"secret", "type"}):  # no address may meet another's credentials
        raise InvalidInput(f"{what}: the Secret holds all its keys, so move {values.shown(others[0])} there.")
    ref = Ref(SECRET, namespace, values.object_name(entry["secret"], f"{what}: secret"))
    data = _secret_data(release, ref, what)
    try:
        texts = {key: text_of(base64.b64decode(value), key) for key, value in data.items()}
    except Refused:
        raise InvalidInput(f"{what}: a value in {ref} is not text. It must hold only the provider's keys.") from None
    given = secret_map({values.as_key(key): text.lstrip("\ufeff") for key, text in texts.items()}, what)
    if "type" in entry and str(given.setdefault("type", entry["type"])).strip() != entry["type"]:
        raise InvalidInput(f"{what}: {ref} has another type. Take the one beside `secret` out.")
    require_own_namespace(given, namespace, what)
    if "-----BEGIN" not in given.get("ca_cert", "-----BEGIN"):
        raise InvalidInput(f"{what}: ca_cert in {ref} must be the certificate's text. It cannot name a file.")
    return given


def _secret_data(release: Release, ref: Ref, what: str) -> Json:
    secret = unless_forbidden(lambda: release.cluster.get(ref))
    if isinstance(secret, Forbidden):
        raise InvalidInput(f"{what}: this account may not get {ref}. Grant that.")
    if secret is None:
        raise InvalidInput(f"{what}: {ref} does not exist. Create it, with the provider's keys, such as url.")
    return dict(secret.get("data") or {})
