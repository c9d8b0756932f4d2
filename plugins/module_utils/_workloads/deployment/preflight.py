"""Before the first write: how the canary Deployment is kept apart, and what speaks against the release."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..._cluster.client import Cluster
from ..._model.documents import Json, condition, dig
from ..._model.findings import EDIT, MANAGE, READ, UNHEALTHY, Finding, Permission, warning
from ..._model.kinds import DEPLOYMENT, DISRUPTION_BUDGET, NETWORK_POLICY, POD, REPLICA_SET, SERVICE
from ..._model.scope import LABEL, REPLACE, SURGE
from ..._model.selectors import Labels, of_labels, placement_selectors, selects
from ..._model.steps import CANARY, Step
from ..._model.templates import drains, labels_of
from ..._state.record import Record
from ..._state.sides import side_labels
from ..autoscalers import find_autoscaler, read_autoscaler
from ..base import Discovery
from . import canary, room, status

NO_NODES = "`nodes` chooses among a DaemonSet's nodes, and this is a Deployment. Take it out."


def plan(cluster: Cluster, record: Record, discovery: Discovery) -> None:
    scope, asked = record.scope, discovery.asked
    scope.replicas = status.size(discovery.item)
    scope.autoscaler = find_autoscaler(cluster, record.workload)
    scope.strategy = asked.strategy or (SURGE if scope.routes else REPLACE)
    scope.isolation = (asked.isolation or LABEL) if scope.routes else None
    if scope.isolation == LABEL and not scope.changed_labels:  # Istio subsets have chosen theirs
        others = [*bystanders(cluster, record.workload.namespace), *placement_selectors(record.stable)]
        must_miss = [
            discovery.item["spec"]["selector"],
            *(of_labels(s["spec"]["selector"]) for s in discovery.services),
        ]
        scope.changed_labels = canary.labels_to_change(labels_of(record.stable), must_miss, others)


def bystanders(cluster: Cluster, namespace: str) -> list[Json]:
    """The selectors that a changed label may disturb."""
    policies = [s for p in cluster.select(NETWORK_POLICY, namespace) for s in canary.policy_selectors(p)]
    return policies + [dig(b, "spec", "selector", default={}) for b in cluster.select(DISRUPTION_BUDGET, namespace)]


def permissions(record: Record) -> list[Permission]:
    namespace, autoscaler = record.workload.namespace, record.scope.autoscaler
    needed = [
        (DEPLOYMENT, MANAGE),
        (REPLICA_SET, EDIT),
        (POD, READ),
        *([(autoscaler.kind, MANAGE)] if autoscaler else []),
    ]
    return [Permission(kind, namespace, verbs) for kind, verbs in needed]


def findings(cluster: Cluster, record: Record, discovery: Discovery, steps: Sequence[Step]) -> Iterator[Finding]:
    with_copy = bool(record.scope.routes) or not discovery.skips_steps
    yield from state_findings(cluster, record, discovery.item, with_copy)
    yield from _selection(cluster, record, discovery)
    yield from room.findings(cluster, record, discovery, steps, with_copy)
    yield from _serving(cluster, record, discovery, steps)
    if any(step.batch.nodes for step in steps):
        yield Finding(NO_NODES)
    if record.abort_steps:
        yield Finding(
            "rollout_abort_steps is for kinds that change in place. A Deployment goes back at once: unset it."
        )
    if discovery.asked.isolation and not record.scope.routes:
        yield Finding("With no route, traffic follows pod counts and the copy cannot be isolated. Unset the isolation.")


def state_findings(cluster: Cluster, record: Record, item: Json, with_copy: bool = True) -> Iterator[Finding]:
    ref = record.workload
    if dig(item, "spec", "paused"):
        yield Finding(f"{ref} is paused, so it could not be rolled. Run `kubectl rollout resume` first.")
    if dig(item, "spec", "strategy", "type") == "Recreate":
        if with_copy:
            whole = ", or release it in one go with promote_full" if record.scope.strategy in (SURGE, REPLACE) else ""
            yield Finding(
                f"{ref} has the Recreate strategy, which forbids two versions at once. Use RollingUpdate{whole}."
            )
        else:
            yield warning(f"{ref} has the Recreate strategy, so nothing serves until the new pods are ready.")
    stalled = condition(item.get("status") or {}, "Progressing").get("reason") == "ProgressDeadlineExceeded"
    if status.swapping(item) and not stalled:
        yield Finding(f"{ref} is in the middle of a rollout. Let it finish, or run `kubectl rollout undo`.")
    elif problem := status.unfinished(cluster, item, record.scope.tolerance.of(status.size(item))):
        yield Finding(f"Stable is not healthy, so traffic could not safely return to it: {problem}.", word=UNHEALTHY)


def _selection(cluster: Cluster, record: Record, discovery: Discovery) -> Iterator[Finding]:
    """What selects the copy differently from the original."""
    namespace, original = record.workload.namespace, labels_of(record.stable)
    promoted = labels_of(record.canary or record.stable)
    copy: Labels = {**promoted, **side_labels(record, CANARY)}
    canaries = [pair.canary for pair in record.scope.services]
    for service in discovery.other_services:
        name, selector = service["metadata"]["name"], dig(service, "spec", "selector")
        if selector and name not in canaries and selects(of_labels(selector), copy) and record.scope.routes:
            yield Finding(f"Service {name} would select the canary's pods. Name it as a `canary` in rollout_services.")
    if not record.scope.changed_labels:
        return
    changed = ", ".join(f"{key}={copy[key]}" for key in record.scope.changed_labels)
    pin = "" if any(route.ref.kind == SERVICE for route in record.scope.routes) else ", or use `rollout_isolation: pin`"
    for policy in cluster.select(NETWORK_POLICY, namespace):
        if any(selects(s, promoted) != selects(s, copy) for s in canary.policy_selectors(policy)):
            yield Finding(
                f"The copy changes the label {', '.join(record.scope.changed_labels)}, so NetworkPolicy "
                f"{policy['metadata']['name']} would treat it differently. Let it select {changed} too{pin}.",
                word="network_policy",
            )
    for budget in cluster.select(DISRUPTION_BUDGET, namespace):
        selector = dig(budget, "spec", "selector", default={})
        if selects(selector, original) and not selects(selector, copy):
            yield warning(f"PodDisruptionBudget {budget['metadata']['name']} does not cover the canary's pods.")


def _serving(cluster: Cluster, record: Record, discovery: Discovery, steps: Sequence[Step]) -> Iterator[Finding]:
    """What the plan does to pods that have traffic."""
    scope, unrouted = record.scope, room.unrouted_services(record, discovery)
    for name in unrouted if scope.strategy == REPLACE and scope.routes and not scope.autoscaler else ():
        message = f"`replace` would shrink the pods behind Service {name}, which has no route. Use `surge`."
        yield Finding(message, word="unrouted_service")
    autoscaler = read_autoscaler(cluster, scope.autoscaler)
    if autoscaler and autoscaler.counts_memory and not scope.changed_labels:
        fix = "Scale on CPU, or unset the isolation" if scope.routes else "Scale on CPU, or add a route"
        yield Finding(f"{autoscaler.ref} would count the copy's memory and keep adding pods. {fix}.", word="autoscaler")
    counts = [step.batch.pods.of(scope.replicas) for step in steps]
    serving_pods_go = scope.strategy == REPLACE or unrouted or counts != sorted(counts)
    if serving_pods_go and discovery.services and not drains(record.stable):
        yield warning("This plan removes pods that are serving, and they have no preStop hook. Requests may fail.")
