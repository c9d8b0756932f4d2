"""When the user's Services are pinned, repaired and let go. The workload says to which revision."""

from __future__ import annotations

from collections.abc import Iterator

from .._model import marks
from .._model.documents import Json, dig
from .._model.findings import Finding, warning
from .._model.kinds import POD, SERVICE, Ref
from .._model.scope import PIN
from .._model.selectors import of_labels, selects
from .._model.steps import BASELINE, CANARY
from .._model.templates import labels_of
from .._state import undo
from .._state.record import ENDPOINTS
from .._state.sides import side_name
from .._workloads import pods
from .._workloads.base import Discovery
from .._workloads.pins import Pins, is_pinned, unpinned
from .context import Context


def findings(context: Context, discovery: Discovery) -> Iterator[Finding]:
    scope = context.record.scope
    if scope.isolation != PIN:
        return
    if any(route.ref.kind == SERVICE for route in scope.routes):
        yield Finding("With no route, blue/green switches the selector that a pin would hold. Unset the isolation.")
    pinned = {pair.name for pair in scope.services if not pair.shared}
    for service in discovery.services:
        name, headless = service["metadata"]["name"], service["spec"].get("clusterIP") == "None"
        if name not in pinned and (context.workload.capabilities.finds_services or not headless):
            yield warning(f"Service {name} is not pinned, so its clients will reach the new pods too.")


def ensure(context: Context) -> None:
    """Pin and settle before any new pod exists."""
    record = context.record
    if record.scope.isolation != PIN:
        return
    settled = record.pinned and record.batch is not None
    record.pinned = True
    context.workload.repin()
    if not settled:
        context.settle(ENDPOINTS)


def repair(context: Context) -> None:
    """A pin selects nothing once someone has rolled the workload. Mending it does not take the release over."""
    if context.record.open:
        context.workload.repin(claim=context.lease.held)


def lift(context: Context) -> None:
    """At the user's own request, whatever runs."""
    if context.record.pinned and _two_versions_run(context):
        context.invocation.warn("With the pin lifted, the new pods get a share of the stable traffic.")
    Pins(context).lift()


def lift_if_idle(context: Context) -> None:
    """A pin stays for as long as there are pods to keep out."""
    if context.record.scope.isolation == PIN and not _two_versions_run(context):
        Pins(context).lift()


def lift_when_pods_are_gone(context: Context) -> None:
    """The pods of a deleted copy outlive it for a moment, in which the Services must not find them."""
    record = context.record
    names = [side_name(record, side) for side in (CANARY, BASELINE)]
    copies = {"matchExpressions": [{"key": marks.SIDE, "operator": "In", "values": names}]}

    def pending() -> str | None:
        running = pods.alive(context.cluster.select(POD, context.ref.namespace, copies))
        return f"{len(running)} are running" if running else None

    if record.pinned:
        context.waiter.until("the copy's pods to go", pending)
    Pins(context).lift()


def left_behind(context: Context, item: Json) -> list[Ref]:
    """For a lost record: the workload's Services that carry a pin, or the mark of one that a roll has lifted."""
    labels = labels_of(item["spec"]["template"])
    return [
        Ref(SERVICE, context.ref.namespace, service["metadata"]["name"])
        for service in context.cluster.select(SERVICE, context.ref.namespace)
        if _pinned_or_lifted(service) and selects(of_labels(unpinned(service)["spec"]["selector"]), labels)
    ]


def _two_versions_run(context: Context) -> bool:
    workload = context.workload
    return bool(workload.canary().pods and workload.stable().pods)


def _pinned_or_lifted(service: Json) -> bool:
    release_id, groups = undo.from_annotation(service)
    return is_pinned(service) or bool(release_id and not groups and dig(service, "spec", "selector"))
