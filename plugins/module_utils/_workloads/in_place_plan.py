"""Before the first write: what speaks against changing a workload in place."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

from .._errors import InvalidInput, Refused
from .._model.findings import EDIT, READ, UNHEALTHY, Finding, Permission, caution
from .._model.kinds import DISRUPTION_BUDGET, POD
from .._model.scope import LABEL, PIN, REPLACE
from .._model.steps import Batch, Step
from .._model.templates import drains
from .base import Survey
from .census import Census, runs
from .controller import CONTROLLER_REVISION, Controller


def plan(controller: Controller) -> None:
    scope = controller.release.record.scope
    scope.replicas, scope.strategy = controller.census().replicas, REPLACE
    scope.isolation = PIN if scope.routes else None


def permissions(controller: Controller) -> list[Permission]:
    namespace = controller.ref.namespace
    return [
        Permission(controller.ref.kind, namespace, EDIT),
        Permission(CONTROLLER_REVISION, namespace, EDIT),
        Permission(POD, namespace, (*EDIT, "delete")),
        Permission(POD, namespace, ("create",), "eviction"),
        Permission(DISRUPTION_BUDGET, namespace, READ),
        *controller.permissions(),
    ]


def check_batch(controller: Controller, census: Census, batch: Batch) -> None:
    ref, routed = controller.ref, bool(controller.release.record.scope.routes)
    if batch.baseline:
        raise InvalidInput(f"An experiment needs a fresh copy of the old version, and {ref} has none. Take it out.")
    if not controller.within(census, batch.nodes).replicas and census.replicas and census.missing <= 0:
        raise InvalidInput(f"nodes: no ready node with a pod of {ref} matches {batch.nodes}. Check the labels.")
    if routed and 0 < census.replicas <= controller.wanted(census, batch):
        raise Refused(
            f"`pods: {batch.pods}` would leave none of the {census.replicas} pods of {ref} for stable traffic. "
            "Keep one: the promotion takes the last."
        )


def findings(controller: Controller, survey: Survey, steps: Sequence[Step]) -> Iterator[Finding]:
    census = controller.census()
    yield from controller.findings(census, survey)
    yield from _state(controller, census)
    yield from _isolation(controller, census, survey)
    yield from _steps(controller, census, steps)


def _state(controller: Controller, census: Census) -> Iterator[Finding]:
    ref, record = controller.ref, controller.release.record
    tolerated = record.scope.tolerance.of(census.replicas)
    if census.revision is None:
        yield Finding(f"The controller of {ref} has not caught up with it. Check that it runs, and try again.")
    elif stragglers := controller.stragglers(census):
        yield Finding(
            f"{ref} is in the middle of a rollout: {len(stragglers)} pods run an earlier template. "
            "Let it finish, or run `kubectl rollout undo`."
        )
    elif problem := census.shortfall(census.alive, census.replicas, tolerated):
        yield Finding(f"Stable is not healthy, and a batch takes more of its pods away: {problem}.", word=UNHEALTHY)
    if reserved := controller.reserved(census):
        yield caution(f"{ref} has a partition of its own, so {reserved} pods stay as they are, even at promotion.")


def _isolation(controller: Controller, census: Census, survey: Survey) -> Iterator[Finding]:
    ref, record = controller.ref, controller.release.record
    if survey.wishes.isolation == LABEL:
        yield Finding(f"{ref} changes in place, so there is no copy whose label could change. Unset the isolation.")
    elif survey.wishes.isolation and not record.scope.routes:
        yield Finding("A pin needs a route to carry traffic to the new pods. Name one, or unset the isolation.")
    mixed = census.revision and not all(runs(pod, census.revision) for pod in census.alive)
    if record.scope.routes and (mixed or controller.reserved(census)):
        yield Finding(f"A pin selects one revision, and {ref} keeps pods at several. Release it with no route.")
    if record.scope.services and not drains(record.stable):
        yield caution("Each batch removes pods that are serving, and they have no preStop hook. Requests may fail.")


def _steps(controller: Controller, census: Census, steps: Sequence[Step]) -> Iterator[Finding]:
    routed = bool(controller.release.record.scope.routes)
    for step in steps:
        try:
            check_batch(controller, census, step.batch)
        except Refused as error:
            yield Finding(f"Step {step.name}: {error}")
        if routed and step.batch.nodes and step.weight_follows_pods:
            yield Finding(f"Step {step.name} counts its pods within some nodes, so it needs a weight. Give it one.")
    for before, after in pairwise(step for step in steps if not step.batch.nodes):
        if after.batch.pods.of(census.replicas) < before.batch.pods.of(census.replicas):
            yield Finding(f"Step {after.name} has fewer pods than step {before.name}. In place, batches only grow.")
