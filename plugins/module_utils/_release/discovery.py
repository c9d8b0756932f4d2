"""Finding what a release acts on: the Services that select the workload, and the routes to them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .._errors import Refused
from .._input.request import PROMOTE_FULL, ROLLBACK, ScopeOptions
from .._model import marks
from .._model.documents import Json, dig
from .._model.kinds import POD, SERVICE, Ref
from .._model.metadata import belongs_to
from .._model.scope import PIN, REPLACE, SURGE, Route, Scope, ServicePair
from .._model.selectors import of_labels, selects
from .._model.steps import BASELINE, CANARY, Amount, Step
from .._model.templates import annotations_of, labels_of
from .._routers.discovery import find_routes
from .._routers.providers.istio import separating_labels
from .._routers.providers.selector import Selector
from .._routers.registry import router_for
from .._state.invocation import is_ours
from .._workloads.base import Discovery, Workload
from .._workloads.pods import is_ready
from . import ports, read_ahead
from .context import Context

LEAST_SETTLE = 3
_WITHOUT_STEPS = (PROMOTE_FULL, ROLLBACK)


def discover(context: Context, item: Json, asked: ScopeOptions, steps: Sequence[Step]) -> Discovery:
    """Fill in the record's scope, and return what was read on the way."""
    record, workload = context.record, context.workload
    recreates = dig(item, "spec", "strategy", "type") == "Recreate" and SURGE in workload.strategies
    in_one_go = recreates and context.request.run.command in _WITHOUT_STEPS
    if in_one_go:  # to move its traffic would take a copy, and so two versions at once
        asked = replace(asked, routes=[], isolation=None)
    found = read_services(context, item, asked)

    scope = record.scope = Scope(ignore=asked.ignore, tolerance=asked.tolerance or Amount(0))
    scope.start_grace = scope.start_grace if asked.start_grace is None else asked.start_grace
    scope.metadata, scope.canary_patch = context.lease.metadata, asked.canary_patch or {}
    scope.services = _pairs(context, workload, found)
    scope.routes = [] if in_one_go else _routes(context, workload, found, steps)
    if SURGE in workload.strategies and asked.isolation != PIN:
        scope.changed_labels = separating_labels(scope.routes, item["spec"]["selector"], found.services)
    if (
        not workload.capabilities.finds_services and asked.services is None
    ):  # a named route implies its Services, and no others
        scope.services = [pair for pair in scope.services if any(pair.name in r.services for r in scope.routes)]
    ports.fit_scope(context)
    cluster = context.cluster
    cluster.while_reading(lambda: workload.plan(found), cluster.reads_of(read_ahead.for_preflight(context)))
    if asked.settle is not None:
        scope.settle = asked.settle
    elif scope.routes:
        scope.settle = default_settle(context, scope.routes)
    context.bind_scope()
    return found


def read_services(context: Context, item: Json, asked: ScopeOptions) -> Discovery:
    everything, labels = users_services(context, context.workload), labels_of(context.record.stable)
    canaries = {*(asked.services or {}).values(), *(pair.canary for pair in context.record.scope.services)}
    canaries |= {*_lent(everything).values()} - {*(asked.services or ())}
    selecting = [s for s in everything if selects_pods(s, labels) and s["metadata"]["name"] not in canaries]
    others = [service for service in everything if service not in selecting]
    return Discovery(item, selecting, others, asked, skips_steps=context.request.run.command in _WITHOUT_STEPS)


def pods_sharing_traffic(context: Context) -> int:
    """The ready pods of other workloads behind the Service in which this workload weighs most."""
    cluster, ref, pairs = context.cluster, context.ref, context.record.scope.services
    if not all(pair.shared for pair in pairs) or (item := cluster.get(ref)) is None:
        return 0
    if not pairs and context.workload.capabilities.finds_services:
        return 0
    counts = []
    for service in read_services(context, item, context.request.scope).services:
        selected = cluster.select(POD, ref.namespace, of_labels(service["spec"]["selector"]))
        counts.append(sum(is_stranger(pod, item) and is_ready(pod) for pod in selected))
    return min(counts, default=0)


def default_settle(context: Context, routes: list[Route]) -> float:
    return max([LEAST_SETTLE, *(router_for(context, route).settle for route in routes)])


def users_services(context: Context, workload: Workload) -> list[Json]:
    """The namespace's Services as their owners wrote them. A main Service that we made for a primary counts as one."""
    services = context.cluster.select(SERVICE, context.ref.namespace)
    theirs = [s for s in services if marks.OWNER not in labels_of(s) or s["metadata"]["name"] == context.ref.name]
    return [workload.owners_view(service) for service in theirs]


def selects_pods(service: Json, labels: dict[str, str]) -> bool:
    selector = dig(service, "spec", "selector")
    return bool(selector) and dig(service, "spec", "type") != "ExternalName" and selects(of_labels(selector), labels)


def _pairs(context: Context, workload: Workload, found: Discovery) -> list[ServicePair]:
    selecting = {service["metadata"]["name"]: service for service in found.services}
    others = {service["metadata"]["name"] for service in found.other_services}
    named = found.asked.services
    if named is None:
        named = dict.fromkeys(selecting if workload.capabilities.finds_services or found.asked.routes else ())
    pairs, lent = [], _lent([*found.services, *found.other_services])
    for name, given in named.items():
        canary = given or (lent.get(name) if lent.get(name) in others else None)
        if name not in selecting:
            problem = f"does not select the pods of {context.ref}" if name in others else "does not exist"
            raise Refused(f"services: Service {name} {problem}. Those that do: {', '.join(selecting) or 'none'}.")
        selector = of_labels(selecting[name]["spec"]["selector"])
        pods = context.cluster.select_metadata(POD, context.ref.namespace, selector)
        shared = any(is_stranger(pod, found.item) for pod in pods)
        pairs.append(ServicePair(name, canary or _canary_name(context, name, shared), canary in others, shared))
    return pairs


def _lent(services: list[Json]) -> dict[str, str]:
    """By the name of a Service, the one that is annotated as its canary."""
    names = [service["metadata"]["name"] for service in services]
    stables = [annotations_of(service).get(marks.CANARY_OF) for service in services]
    return {stable: name for name, stable in zip(names, stables, strict=True) if stable and stable in names}


def _canary_name(context: Context, service: str, shared: bool) -> str:
    """Where another workload's release has the usual name or may take it, this workload's name goes between."""
    usual = marks.suffixed(service, CANARY)
    holder = context.cluster.get(Ref(SERVICE, context.ref.namespace, usual))
    taken = holder and marks.OWNER in labels_of(holder) and not is_ours(holder, context.ref)
    taken = taken or (shared and len(context.invocation.peers) > 1)
    return marks.suffixed(f"{service}-{context.ref.name.replace('.', '-')}", CANARY) if taken else usual


def is_stranger(pod: Json, workload: Json) -> bool:
    """Not counted: pods on their way out, those of our last copy, and a migration Job's that share the labels."""
    metadata = pod["metadata"]
    of_a_job = any(owner["kind"] == "Job" for owner in metadata.get("ownerReferences") or [])
    ours = dig(metadata, "labels", marks.SIDE) in {
        marks.suffixed(workload["metadata"]["name"], s) for s in (CANARY, BASELINE)
    }
    return not (belongs_to(pod, workload) or ours or of_a_job or "deletionTimestamp" in metadata)


def _routes(context: Context, workload: Workload, found: Discovery, steps: Sequence[Step]) -> list[Route]:
    pairs, asked = context.record.scope.services, found.asked
    own = [pair.name for pair in pairs if not pair.shared]
    routes = find_routes(context, own, asked.routes, found.left_out)
    for pair in pairs:
        if pair.shared and not any(pair.name in route.services for route in routes):
            context.invocation.warn(
                f"Service {pair.name} also selects other pods, so it is never weighted or switched."
            )
    all_or_nothing = all(step.traffic.weight in (0, 100) and not step.weight_follows_pods for step in steps)
    blue_green = all_or_nothing and (asked.strategy == SURGE if not steps else asked.strategy != REPLACE)
    blue_green = blue_green or (found.skips_steps and bool(ports.moving(context.record)))
    switches = workload.capabilities.switches_services or (blue_green and SURGE in workload.strategies)
    if routes or not switches or len(own) < len(pairs):
        return routes
    return [Route(Ref(SERVICE, context.ref.namespace, name), Selector.name, [name]) for name in own]
