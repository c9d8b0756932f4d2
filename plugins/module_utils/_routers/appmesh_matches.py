"""App Mesh routes for matching requests. A route has one match, and the lowest priority goes first."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .._model.documents import Json, digest
from .base import Inexpressible
from .matching import allow_only, as_regex, narrowed

_LAST = 1000  # the priority that we give a route which had none
_UNRANKED = "-unranked"  # ends the name of a route of ours whose source had no priority
_HEADERS = {"httpRoute": "headers", "http2Route": "headers", "grpcRoute": "metadata"}


def add(routes: list[Json], targets: Mapping[str | None, Json], entries: Sequence[Json], workload: str) -> None:
    """In front of each route named in `targets`, put routes that send the matching requests to that target."""
    sources = [(route, key) for route in routes for key in _HEADERS if key in route and route["name"] in targets]
    if not sources:
        raise Inexpressible("`match` needs an HTTP or gRPC route, and only TCP routes lead here. Take it out.")
    added = []
    for route, protocol in sources:
        priority = _priority_before(route, routes)
        suffix = "" if "priority" in route else _UNRANKED
        for number, entry in enumerate(entries, 1):
            if match := _match(route[protocol].get("match", {}), entry, protocol):
                body = {**route[protocol], "match": match, "action": {"weightedTargets": [targets[route["name"]]]}}
                name = f"{_prefix(workload)}{digest(route['name'], 6)}-{number}{suffix}"
                added.append((route, {"name": name, "priority": priority, protocol: body}))
    for route, ours in added:
        route.setdefault("priority", _LAST)
        routes.insert(routes.index(route), ours)


def remove(routes: list[Json], workload: str) -> None:
    ours = [route for route in routes if route["name"].startswith(_prefix(workload))]
    routes[:] = [route for route in routes if route not in ours]
    for route in routes:
        start = _prefix(workload) + digest(route["name"], 6)
        unranked = any(added["name"].startswith(start) and added["name"].endswith(_UNRANKED) for added in ours)
        if unranked and route.get("priority") == _LAST:
            del route["priority"]


def _prefix(workload: str) -> str:
    return f"progressive-delivery-{digest(workload, 6)}-"


def _priority_before(route: Json, routes: Sequence[Json]) -> int:
    taken = [other.get("priority") for other in routes if other is not route]
    # Only a lone route can be given a priority without changing the order among the user's.
    priority = route.get("priority", 0 if taken else _LAST) - 1
    if priority < 0 or priority in taken:
        raise Inexpressible(
            f"`match` needs a free priority just below that of route {route['name']}. Number the routes 10, 20, 30."
        )
    return int(priority)


def _match(existing: Json, entry: Json, protocol: str) -> Json | None:
    http = ("query_params", "method") if protocol != "grpcRoute" else ()
    allow_only([entry], "headers", "cookies", *http)
    if (tests := narrowed({"method": existing["method"]} if "method" in existing else {}, entry)) is None:
        return None
    if any("exact" not in test for test in tests.get("query_params", {}).values()):
        raise Inexpressible("App Mesh matches a query parameter by its exact value only. Give one.")
    match = dict(existing)
    if "method" in tests:
        match["method"] = tests["method"]
    for part, key in (("headers", _HEADERS[protocol]), ("query_params", "queryParameters")):
        for name, test in sorted(tests.get(part, {}).items()):
            matcher = {"name": name, "match": {"regex": as_regex(test)} if "regex" in test else test}
            match[key] = [*match.get(key, []), matcher]
    return match
