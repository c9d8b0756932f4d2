"""What a move is about to read one object at a time, asked for at once. Leaving one out costs only a round trip."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from .._cluster.access import may_list, user_name
from .._cluster.client import Selection
from .._model import marks
from .._model.controllers import CONTROLLERS
from .._model.kinds import AUTOSCALER, DEPLOYMENT, POD, REPLICA_SET, RESOURCE_QUOTA, SCALED_OBJECT, SERVICE, Kind, Ref
from .._model.scope import PRIMARY
from .._model.selectors import as_query
from .._model.steps import CANARY, STABLE
from .._routers.discovery import last_route_listings, route_listings
from .._state.sides import side_name
from .endpoints import slices_of

if TYPE_CHECKING:
    from .context import Context


def companions(context: Context) -> list[Ref | Selection]:
    """The objects that nearly every move of an open release looks at."""
    record, namespace = context.record, context.ref.namespace
    wanted: list[Ref | Selection] = [context.workload.ref]
    if not record.open:
        return wanted
    if context.workload.capabilities.runs_sides_apart:
        wanted.append(Ref(context.ref.kind, namespace, side_name(record, CANARY)))
    services = [Ref(SERVICE, namespace, name) for pair in record.scope.services for name in (pair.name, pair.canary)]
    routes = [route.ref for route in record.scope.routes]
    wanted += [*services, *routes, *(map(slices_of, services) if routes else ())]
    wanted += [ref for ref in record.created if any(ref.kind == route.kind for route in routes)]
    return list(dict.fromkeys([*wanted, *filter(None, [record.scope.autoscaler])]))


def pods_of(context: Context, side: str, kind: Kind = POD) -> list[Selection]:
    """The list of a Deployment's pods or ReplicaSets, if its selector is at hand."""
    ref = context.workload.ref if side == STABLE else replace(context.ref, name=side_name(context.record, side))
    item = context.cluster.held(ref) if ref.kind == DEPLOYMENT else None
    return [Selection(kind, ref.namespace, as_query(item["spec"]["selector"]))] if item else []


def for_discovery(context: Context) -> list[Selection]:
    """It asks whose pods each Service selects, and most have the workload's own selector."""
    return [each.metadata_only() for each in pods_of(context, STABLE)]


def for_preflight(context: Context) -> list[Ref | Selection]:
    """Once the Services and the routes are known."""
    return [*companions(context), *pods_of(context, STABLE, REPLICA_SET)]


def for_opening(context: Context, *others: Ref) -> None:
    """Discovery and the preflight."""
    cluster, ref, namespace = context.cluster, context.ref, context.ref.namespace
    objects = [ref, Ref(SERVICE, namespace, marks.suffixed(ref.name, CANARY)), *others]
    if ref.kind == DEPLOYMENT:
        objects += [Ref(DEPLOYMENT, namespace, marks.suffixed(ref.name, side)) for side in (CANARY, PRIMARY)]
    rivals = [kind for controller in CONTROLLERS for kind in controller.kinds]
    kinds = [SERVICE, RESOURCE_QUOTA, *filter(cluster.serves, (SCALED_OBJECT, AUTOSCALER, *rivals))]
    listings = [Selection(kind, namespace) for kind in kinds]
    listings += [Selection.of_metadata(kind, namespace, marks.made_for(ref)) for kind in (DEPLOYMENT, SERVICE)]
    listings += route_listings(context) if context.request.scope.routes is None else []
    reviews: list[Callable[[], object]] = [partial(may_list, cluster, namespace), partial(user_name, cluster)]
    cluster.read_ahead([*cluster.reads_of([*objects, *listings]), *reviews])


def for_rediscovery(context: Context, *others: Selection) -> None:
    """The kinds that were served the last time are listed while discovery says whether there are more."""
    cluster = context.cluster
    listings = last_route_listings(context)
    cluster.read_ahead([cluster.resources.load, *cluster.reads_of([*cluster.companions, *others, *listings])])
