"""The options that say what a release acts on."""

from __future__ import annotations

from typing import Any

from .._errors import InvalidInput
from .._model.documents import Json
from .._model.findings import IGNORABLE
from .._model.scope import LABEL, PIN, PRIMARY, REPLACE, SURGE, NamedRoute, Wishes
from . import values


def parse_wishes(options: Json) -> Wishes:
    ignore = values.optional(values.listed, options, "ignore") or []
    return Wishes(
        strategy=values.optional(values.one_of((SURGE, REPLACE, PRIMARY)), options, "strategy"),
        isolation=values.optional(values.one_of((LABEL, PIN)), options, "isolation"),
        services=values.optional(_services, options, "services"),
        routes=values.optional(_routes, options, "routes"),
        ignore=[values.choice(word, "ignore", IGNORABLE) for word in ignore],
        settle=values.optional(values.duration, options, "settle"),
        tolerance=values.optional(values.amount, options, "tolerance"),
    )


def _services(value: Any, what: str) -> dict[str, str | None]:
    services = {}
    for entry in values.listed(value, what):
        given = values.mapping(entry, what, ("name", "canary")) if isinstance(entry, dict) else {"name": entry}
        name = values.object_name(given.get("name"), f"{what}: name")
        services[name] = values.optional(values.object_name, given, "canary", what)
    canaries = [canary for canary in services.values() if canary]
    if len({*services, *canaries}) < len(services) + len(canaries):
        raise InvalidInput(f"{what}: each canary Service needs a name of its own.")
    return services


def _routes(value: Any, what: str) -> list[NamedRoute]:
    return [_route(entry, what) for entry in values.listed(value, what)]


def _route(entry: Any, what: str) -> NamedRoute:
    if not isinstance(entry, dict):
        kind, slash, name = values.text(entry, what).partition("/")
        if not slash:
            raise InvalidInput(f"{what}: expected kind/name, such as httproute/{kind}, or [] for no routes.")
        entry = {"kind": kind, "name": name}
    given = values.mapping(entry, what, ("kind", "name", "namespace", "rules", "router", "options"))
    rules = values.optional(values.listed, given, "rules", what) or []
    router = values.optional(values.text, given, "router", what)
    return NamedRoute(
        kind=values.text(given.get("kind"), f"{what}: kind").lower(),
        name=values.object_name(given.get("name"), f"{what}: name"),
        namespace=values.optional(values.object_name, given, "namespace", what),
        router=router.lower() if router else None,
        rules=[values.text(rule, f"{what}: rules") for rule in rules],
        options=values.optional(values.mapping, given, "options", what) or {},
    )
