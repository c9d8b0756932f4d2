"""Finding the routes that lead to a release's Services."""

from __future__ import annotations

from collections.abc import Iterator

from .._cluster.client import Cluster
from .._errors import ApiError, InvalidInput, Refused
from .._input.values import did_you_mean
from .._model.documents import Json
from .._model.kinds import Kind, Ref
from .._model.scope import NamedRoute, Route
from .._state.call import Call
from .base import Router
from .registry import DISCOVERED


def find_routes(call: Call, namespace: str, services: list[str], named: list[NamedRoute] | None) -> list[Route]:
    if named is not None:
        return [_named(call.cluster, namespace, services, entry) for entry in named]
    routes = []
    for router, kind in _served(call.cluster) if services else ():
        for item in _visible(call, router, kind, namespace):
            if ours := sorted(router.backends(item, namespace) & set(services)):
                routes.append(
                    Route(Ref(kind, item["metadata"]["namespace"], item["metadata"]["name"]), router.name, ours)
                )
    return routes


def _served(cluster: Cluster) -> Iterator[tuple[type[Router], Kind]]:
    for router in DISCOVERED:
        first: dict[str, Kind] = {}
        for kind in router.kinds:
            if kind.name not in first and cluster.serves(kind):
                first[kind.name] = kind
        yield from ((router, kind) for kind in first.values())


def _visible(call: Call, router: type[Router], kind: Kind, namespace: str) -> list[Json]:
    """A 403 is never read as "there are none"."""
    for place in ["", namespace] if router.crosses_namespaces else [namespace]:
        try:
            return call.cluster.select(kind, place)
        except ApiError as error:
            if error.status != 403:
                raise
            if not place:
                call.say(f"looking for {kind.plural} in {namespace} only; name any elsewhere in rollout_routes")
    raise Refused(
        f"Cannot tell whether a {kind.name} leads to this workload: listing {kind.resource} in {namespace} is "
        "forbidden. Allow it, or name the routes in rollout_routes ([] for none)."
    )


def _named(cluster: Cluster, namespace: str, services: list[str], named: NamedRoute) -> Route:
    served = [
        (r, kind) for r, kind in _served(cluster) if named.kind in (kind.name.lower(), kind.plural, kind.resource)
    ]
    if not served:
        known = {kind.name.lower() for router in DISCOVERED for kind in router.kinds}
        hint = "Install its CRD." if named.kind in known else did_you_mean(named.kind, known)
        raise InvalidInput(f"routes: this cluster has no route kind {named.kind!r}. {hint}")
    if named.router and named.router not in (drivers := [router.name for router, _kind in served]):
        raise InvalidInput(
            f"routes: {named.router!r} does not drive {named.kind}. {did_you_mean(named.router, drivers)}"
        )
    place = named.namespace or namespace
    for router, kind in served:
        ref = Ref(kind, place, named.name)
        item = cluster.fetch(ref) if named.router in (None, router.name) else None
        if item and (ours := sorted(router.backends(item, namespace) & set(services))):
            if unknown := named.options.keys() - set(router.option_names):
                raise InvalidInput(f"routes: the {router.name} router has no option {', '.join(sorted(unknown))}.")
            return Route(ref, router.name, ours, named.rules, named.options)
    raise Refused(
        f"routes: there is no {named.kind} {place}/{named.name} that sends traffic to "
        f"{' or '.join(services) or 'a Service of this workload'}. Check its name and namespace."
    )
