"""When the user's Services are pinned, repaired and let go. The workload says to which revision."""

from __future__ import annotations

from collections.abc import Iterator

from .._model import marks
from .._model.documents import Json
from .._model.findings import Finding, caution
from .._model.kinds import POD, SERVICE, Ref
from .._model.scope import PIN
from .._model.selectors import of_labels, selects
from .._model.steps import BASELINE, CANARY
from .._model.templates import labels_of
from .._state.record import ENDPOINTS
from .._state.sides import side_name
from .._workloads import pods
from .._workloads.base import Survey
from .._workloads.pinning import Pins, is_pinned, unpinned
from .context import Rollout


def findings(rollout: Rollout, survey: Survey) -> Iterator[Finding]:
    scope = rollout.record.scope
    if scope.isolation != PIN:
        return
    if any(route.ref.kind == SERVICE for route in scope.routes):
        yield Finding("With no route, blue/green switches the selector that a pin would hold. Unset the isolation.")
    pinned = {pair.name for pair in scope.services if not pair.shared}
    for service in survey.services:
        name, headless = service["metadata"]["name"], service["spec"].get("clusterIP") == "None"
        if name not in pinned and not (headless and rollout.workload.in_place):
            yield caution(f"Service {name} is not pinned, so its clients will reach the new pods too.")


def ensure(rollout: Rollout) -> None:
    """Pin and settle before any new pod exists."""
    record = rollout.record
    if record.scope.isolation != PIN:
        return
    settled = record.pinned and record.batch is not None
    record.pinned = True
    rollout.workload.repin()
    if not settled:
        rollout.release.settle(ENDPOINTS)


def repair(rollout: Rollout) -> None:
    """A pin selects nothing once someone has rolled the workload. Mending it does not take the release over."""
    if rollout.record.open:
        rollout.workload.repin(claim=rollout.release.claimed)


def lift(rollout: Rollout) -> None:
    """At the user's own request, whatever runs."""
    if rollout.record.pinned and _two_versions_run(rollout):
        rollout.call.warn("With the pin lifted, the new pods get a share of the stable traffic.")
    Pins(rollout.release).lift()


def lift_if_idle(rollout: Rollout) -> None:
    """A pin stays for as long as there are pods to keep out."""
    if rollout.record.scope.isolation == PIN and not _two_versions_run(rollout):
        Pins(rollout.release).lift()


def lift_after_copies(rollout: Rollout) -> None:
    """The pods of a deleted copy outlive it for a moment, in which the Services must not find them."""
    record = rollout.record
    names = [side_name(record, side) for side in (CANARY, BASELINE)]
    copies = {"matchExpressions": [{"key": marks.SIDE, "operator": "In", "values": names}]}

    def pending() -> str | None:
        running = pods.alive(rollout.cluster.select(POD, rollout.ref.namespace, copies))
        return f"{len(running)} are running" if running else None

    if record.pinned:
        rollout.release.wait("the copy's pods to go", pending)
    Pins(rollout.release).lift()


def left_behind(rollout: Rollout, item: Json) -> list[Ref]:
    """The Services of this workload that carry a pin, for when the record is lost."""
    labels = labels_of(item["spec"]["template"])
    return [
        Ref(SERVICE, rollout.ref.namespace, service["metadata"]["name"])
        for service in rollout.cluster.select(SERVICE, rollout.ref.namespace)
        if is_pinned(service) and selects(of_labels(unpinned(service)["spec"]["selector"]), labels)
    ]


def _two_versions_run(rollout: Rollout) -> bool:
    workload = rollout.workload
    return bool(workload.canary().pods and workload.stable().pods)
