"""Finding what a release acts on: the Services that select the workload, and the routes to them."""

from __future__ import annotations

from collections.abc import Sequence

from .._errors import Refused
from .._model import marks
from .._model.documents import Json, dig
from .._model.kinds import POD, SERVICE, Ref
from .._model.metadata import belongs_to
from .._model.scope import PIN, PRIMARY, REPLACE, SURGE, Route, Scope, ServicePair, Wishes
from .._model.selectors import of_labels, selects
from .._model.steps import BASELINE, CANARY, Amount, Step
from .._model.templates import labels_of
from .._routers.discovery import find_routes
from .._routers.istio_subsets import separating_labels
from .._routers.registry import router_for
from .._routers.selector import Selector
from .._workloads.base import Survey, Workload
from .context import Rollout

LEAST_SETTLE = 3


def survey(rollout: Rollout, workload: Workload, item: Json, wishes: Wishes, steps: Sequence[Step]) -> Survey:
    """Fill in the record's scope, and return what was read on the way."""
    record, labels = rollout.record, labels_of(rollout.record.stable)
    everything = users_services(rollout, workload)
    canaries = set((wishes.services or {}).values())
    selecting = [s for s in everything if selects_pods(s, labels) and s["metadata"]["name"] not in canaries]
    found = Survey(item, selecting, [s for s in everything if s not in selecting], wishes)

    scope = record.scope = Scope(ignore=wishes.ignore, tolerance=wishes.tolerance or Amount(0))
    scope.services = _pairs(rollout, workload, found)
    scope.routes = _routes(rollout, workload, wishes, steps)
    if SURGE in workload.strategies and wishes.isolation != PIN:
        scope.changed_labels = separating_labels(scope.routes, item["spec"]["selector"], selecting)
    if workload.in_place and wishes.services is None:  # a named route implies its Services, and no others
        scope.services = [pair for pair in scope.services if any(pair.name in r.services for r in scope.routes)]
    workload.plan(found)
    if wishes.settle is not None:
        scope.settle = wishes.settle
    elif scope.routes:
        scope.settle = default_settle(rollout, scope.routes)
    return found


def default_settle(rollout: Rollout, routes: list[Route]) -> float:
    return max([LEAST_SETTLE, *(router_for(rollout.release, route).settle for route in routes)])


def users_services(rollout: Rollout, workload: Workload) -> list[Json]:
    """The namespace's Services as their owners wrote them. A main Service that we made for a primary counts as one."""
    services = rollout.cluster.select(SERVICE, rollout.ref.namespace)
    theirs = [s for s in services if marks.OWNER not in labels_of(s) or s["metadata"]["name"] == rollout.ref.name]
    return [workload.owners_view(service) for service in theirs]


def selects_pods(service: Json, labels: dict[str, str]) -> bool:
    selector = dig(service, "spec", "selector")
    return bool(selector) and dig(service, "spec", "type") != "ExternalName" and selects(of_labels(selector), labels)


def _pairs(rollout: Rollout, workload: Workload, found: Survey) -> list[ServicePair]:
    selecting = {service["metadata"]["name"]: service for service in found.services}
    others = {service["metadata"]["name"] for service in found.other_services}
    named = found.wishes.services
    if named is None:
        named = dict.fromkeys(() if workload.in_place and not found.wishes.routes else selecting)
    pairs = []
    for name, canary in named.items():
        if name not in selecting:
            problem = f"does not select the pods of {rollout.ref}" if name in others else "does not exist"
            raise Refused(f"services: Service {name} {problem}. Those that do: {', '.join(selecting) or 'none'}.")
        selector = of_labels(selecting[name]["spec"]["selector"])
        pods = rollout.cluster.select_metadata(POD, rollout.ref.namespace, selector)
        shared = any(is_stranger(pod, found.item) for pod in pods)
        pairs.append(ServicePair(name, canary or marks.suffixed(name, CANARY), canary in others, shared))
    return pairs


def is_stranger(pod: Json, workload: Json) -> bool:
    """Not counted: pods on their way out, those of our last copy, and a migration Job's that share the labels."""
    metadata = pod["metadata"]
    of_a_job = any(owner["kind"] == "Job" for owner in metadata.get("ownerReferences") or [])
    ours = dig(metadata, "labels", marks.SIDE) in {
        marks.suffixed(workload["metadata"]["name"], s) for s in (CANARY, BASELINE)
    }
    return not (belongs_to(pod, workload) or ours or of_a_job or "deletionTimestamp" in metadata)


def _routes(rollout: Rollout, workload: Workload, wishes: Wishes, steps: Sequence[Step]) -> list[Route]:
    pairs = rollout.record.scope.services
    own = [pair.name for pair in pairs if not pair.shared]
    routes = find_routes(rollout.release, own, wishes.routes)
    for pair in pairs:
        if pair.shared and not any(pair.name in route.services for route in routes):
            rollout.call.warn(f"Service {pair.name} also selects other pods, so it is never weighted or switched.")
    all_or_nothing = all(step.traffic.weight in (0, 100) and not step.weight_follows_pods for step in steps)
    blue_green = all_or_nothing and (wishes.strategy == SURGE if not steps else wishes.strategy != REPLACE)
    switches = wishes.strategy == PRIMARY or (blue_green and SURGE in workload.strategies)
    if routes or not switches or len(own) < len(pairs):
        return routes
    return [Route(Ref(SERVICE, rollout.ref.namespace, name), Selector.name, [name]) for name in own]
