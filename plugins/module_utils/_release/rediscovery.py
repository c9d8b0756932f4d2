"""Discovery again, in an open release: others may have added, copied or renamed Services and routes since."""

from __future__ import annotations

from .._cluster.client import Selection
from .._errors import Drift
from .._model.kinds import SERVICE
from .._model.scope import Route
from .._model.steps import CANARY
from .._model.templates import labels_of
from .._routers.discovery import visible_routes
from .._routers.registry import router_for
from .._state import undo
from .._state.record import Touched
from . import read_ahead
from .context import Context
from .discovery import selects_pods, users_services
from .dry_run import is_trial
from .rules import guarded


def look_afresh(context: Context) -> None:
    """Forget what has been read, and read at once what a last check of the routes and the scope will need."""
    pods = read_ahead.pods_of(context, CANARY)
    context.cluster.forget()
    if context.record.advancing and _is_routed(context) and not context.cluster.check_mode:
        read_ahead.for_rediscovery(context, Selection(SERVICE, context.ref.namespace), *pods)


@guarded
def require_same_scope(context: Context) -> None:
    """A route that the release does not move would go on sending requests to pods as they are rolled or deleted."""
    record, scope = context.record, context.record.scope
    if not record.advancing or not _is_routed(context):
        return
    for route in _new_routes(context, [*_own_services(context), *_new_services(context)]):
        if "routes" in scope.open_ended or _has_our_change(context, route):
            raise Drift(
                f"{route.ref} has appeared during the release, and leads to {' and '.join(route.services)}. "
                "Release again, to have it moved with the others."
            )


def restore_copied_routes(context: Context) -> bool:
    """Before the canary's Services go: take our change out of any route that was copied from one of the release's."""
    if not _is_routed(context) or is_trial(context):
        return False
    context.cluster.forget()
    read_ahead.for_rediscovery(context)
    found = _new_routes(context, _own_services(context))
    copies = [route for route in found if _has_our_change(context, route)]
    for route in copies:
        _release_id, groups = undo.from_annotation(context.cluster.get(route.ref) or {})
        context.record.touched.append(Touched(route.ref, groups))
        context.traffic.add(route)
    return bool(copies)


def _is_routed(context: Context) -> bool:
    """Where traffic follows the pods or a Service's selector, any route to that Service follows too."""
    return any(route.ref.kind != SERVICE for route in context.record.scope.routes)


def _own_services(context: Context) -> list[str]:
    return [pair.name for pair in context.record.scope.services if not pair.shared]


def _new_services(context: Context) -> list[str]:
    record = context.record
    if not (context.workload.capabilities.finds_services and {"services", "routes"} <= set(record.scope.open_ended)):
        return []
    known = {name for pair in record.scope.services for name in (pair.name, pair.canary)}
    services = users_services(context, context.workload)
    selecting = {item["metadata"]["name"] for item in services if selects_pods(item, labels_of(record.stable))}
    return sorted(selecting - known)


def _new_routes(context: Context, services: list[str]) -> list[Route]:
    known = [route.ref for route in context.record.scope.routes]
    return [route for route in visible_routes(context, services) if route.ref not in known]


def _has_our_change(context: Context, route: Route) -> bool:
    """A route of the user's own to a canary Service that they lend us is no copy."""
    item, router = context.cluster.get(route.ref) or {}, router_for(context, route)
    if undo.from_annotation(item)[0] == context.record.id:
        return True
    ours = {pair.canary for pair in router.pairs if not pair.borrowed}
    return bool(item and ours & router.backends(item)) and not context.workload.capabilities.keeps_its_services
