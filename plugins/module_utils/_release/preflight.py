"""One read-only look before the first write, which reports every finding at once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from .._cluster.access import missing_permissions
from .._errors import ApiError, Refused
from .._input.version import Version
from .._model import capacity
from .._model.codec import encode
from .._model.documents import Json, compact, dig
from .._model.findings import EDIT, MANAGE, READ, Finding, Permission, warning
from .._model.kinds import CONFIG_MAP, ENDPOINT_SLICE, SERVICE, Kind, Ref
from .._model.marks import OWNER
from .._model.metadata import GITOPS, is_observed
from .._model.scope import PIN
from .._model.selectors import of_labels, unmet
from .._model.steps import BASELINE, CANARY, Step, Traffic
from .._model.templates import annotations_of, containers, labels_of
from .._state.invocation import is_ours
from .._state.record import Record
from .._workloads.base import Discovery
from . import configuration, pins
from .context import Context

# Controllers that would fight us for the workload: their kind, and where it names its target.
_RIVALS = (
    ("Argo Rollouts", Kind("argoproj.io/v1alpha1", "Rollout", "rollouts"), ("workloadRef",)),
    ("Flagger", Kind("flagger.app/v1beta1", "Canary", "canaries"), ("targetRef",)),
    ("Kruise Rollouts", Kind("rollouts.kruise.io/v1beta1", "Rollout", "rollouts"), ("workloadRef",)),
    ("Kruise Rollouts", Kind("rollouts.kruise.io/v1alpha1", "Rollout", "rollouts"), ("objectRef", "workloadRef")),
)
_RIVAL_MARKS = ("rollouts.kruise.io/", "rollout.argoproj.io/")
_WEIGHT_SLACK = 3  # points
_LARGEST_PART = 150_000  # bytes: the record holds up to four templates, and an annotation one

_PATIENCE = 5.0  # a status lags behind an edit of a moment ago; one that stays behind for longer is reported


def preflight(context: Context, discovery: Discovery, steps: Sequence[Step], version: Version | None) -> None:
    findings = [
        *rivals(context, discovery.item),
        *context.workload.findings(discovery, steps),
        *_services(context, discovery, steps),
        *traffic_findings(context, [step.traffic_for(context.record.scope.replicas) for step in steps]),
        *configuration.findings(context, version),
        *_plan(context, steps),
        *pins.findings(context, discovery),
        *_gitops(context, discovery),
        *_permissions(context),
    ]
    judge(context, findings, discovery.asked.ignore)


def judge(context: Context, findings: Sequence[Finding], ignore: Sequence[str]) -> None:
    refusals = []
    for finding in dict.fromkeys(findings):
        if not finding.refuses or finding.word in ignore:
            context.invocation.warn(finding.message)
        elif finding.word:
            refusals.append(f"{finding.message} To accept this: rollout_ignore={finding.word}.")
        else:
            refusals.append(finding.message)
    if refusals:
        lines = "".join(f"\n- {refusal}" for refusal in refusals)
        raise Refused(f"Refused for {context.ref}; nothing was changed:{lines}", "preflight")


def traffic_findings(context: Context, plan: Sequence[Traffic]) -> Iterator[Finding]:
    _await_routers(context)
    routers = context.traffic.routers
    for router in routers:
        if item := context.cluster.get(router.ref):
            yield from router.findings(item, plan)
    if not routers and any(traffic != Traffic(traffic.weight) for traffic in plan):
        yield Finding("match, mirror, sticky and experiment need a route, and none leads to this workload alone.")


def label_findings(record: Record, services: Iterable[Json]) -> Iterator[Finding]:
    old, new = labels_of(record.stable), labels_of(record.canary or record.stable)
    for service in services:
        for key in unmet(of_labels(service["spec"]["selector"]), new):
            if key in old:
                name = service["metadata"]["name"]
                yield Finding(f"The new version changes the label {key}, which Service {name} selects on. Keep it.")


def rivals(context: Context, item: Json) -> Iterator[Finding]:
    ref = context.ref
    if OWNER in labels_of(item):
        yield Finding(f"{ref} is a copy that this collection made. Release its original.")
    if any(key.startswith(_RIVAL_MARKS) for key in (*labels_of(item), *annotations_of(item))):
        yield Finding(f"{ref} carries the marks of another rollout controller. Take it out of that one's care first.")
    if any(owner["apiVersion"].startswith("flagger.app/") for owner in item["metadata"].get("ownerReferences") or []):
        yield Finding(f"{ref} is a primary that Flagger manages. Delete its Canary with revertOnDeletion first.")
    for product, kind, path in _RIVALS:
        try:
            others = context.cluster.select(kind, ref.namespace) if context.cluster.serves(kind) else []
        except ApiError as error:
            if error.status != 403:
                raise
            yield warning(f"Cannot tell whether {product} manages {ref}: listing {kind.resource} is forbidden.")
            continue
        for rival in others:
            target = dig(rival, "spec", *path, default={})
            if (target.get("kind", "Deployment"), target.get("name")) == (ref.kind.name, ref.name):
                yield Finding(
                    f"{product} manages {ref}, through {kind.name} {rival['metadata']['name']}. Remove that first."
                )


def _services(context: Context, discovery: Discovery, steps: Sequence[Step]) -> Iterator[Finding]:
    record, namespace = context.record, context.ref.namespace
    yield from label_findings(record, discovery.services)
    sides = (CANARY, BASELINE) if any(step.batch.baseline for step in steps) else (CANARY,)
    for pair in record.scope.services:
        lend = f"`rollout_services: [{{name: {pair.name}, canary: {pair.canary}}}]`"
        for side in sides:
            if side == CANARY and pair.borrowed:
                continue
            existing = context.cluster.get(Ref(SERVICE, namespace, pair.of_side(side)))
            if existing and not is_ours(existing, context.ref):
                fix = f"To use it as the canary Service: {lend}" if side == CANARY else "Rename it"
                yield Finding(f"Service {pair.of_side(side)} exists, and the release needs that name. {fix}.")
        for router in context.traffic.routers:
            if not pair.borrowed and pair.canary in router.backends(context.cluster.get(router.ref) or {}):
                yield Finding(f"{router.ref} already has a backend {pair.canary}. To use that Service: {lend}.")


def _plan(context: Context, steps: Sequence[Step]) -> Iterator[Finding]:
    record = context.record
    if record.scope.replicas and record.scope.services and not record.scope.routes:
        yield from _missed_weights(context, steps)
    probed = any("readinessProbe" in container for container in containers(record.canary or record.stable))
    if not (probed or record.checks or any(step.checks for step in steps)):
        yield warning("There is no readiness probe and no check, so only a crash would fail this release.")
    parts = {"The pod template": record.stable, "The new pod template": record.canary}
    for what, part in {**parts, "The plan": [encode(record.steps), record.checks]}.items():
        if len(compact(part)) > _LARGEST_PART:
            yield Finding(
                f"{what} is past the limit of {_LARGEST_PART // 1000} kB that the record can hold. Shorten it."
            )


def _missed_weights(context: Context, steps: Sequence[Step]) -> Iterator[Finding]:
    for step in steps:
        traffic = step.traffic_for(context.record.scope.replicas)
        share = capacity.share(*context.workload.preview(step.batch, traffic))
        if abs(share - traffic.weight) > _WEIGHT_SLACK:
            yield warning(
                f"With no route traffic follows pod counts: step {step.name} gets {share}%, not {traffic.weight}%."
            )


def _gitops(context: Context, discovery: Discovery) -> Iterator[Finding]:
    scope = context.record.scope
    routes = [context.cluster.get(route.ref) or {} for route in scope.routes]
    keys = [
        key
        for item in (discovery.item, *discovery.services, *routes)
        for key in (*labels_of(item), *annotations_of(item))
    ]
    if not any(key.startswith(GITOPS) for key in keys):
        return
    message = "Argo CD or Flux manages these objects, and a sync during the release would undo its changes."
    if scope.isolation == PIN or not context.workload.capabilities.runs_sides_apart:
        yield Finding(f"{message} Suspend the sync first.", word="gitops")
    else:
        yield warning(f"{message} Commit the new version too, or the next sync will roll it back.")


def _permissions(context: Context) -> Iterator[Finding]:
    namespace = context.ref.namespace
    needed = [Permission(CONFIG_MAP, namespace, (*EDIT, "create")), *context.workload.permissions()]
    needed += context.workload.configuration.permissions()
    if context.record.scope.services:
        needed += [Permission(SERVICE, namespace, MANAGE), Permission(ENDPOINT_SLICE, namespace, READ)]
    needed += [permission for router in context.traffic.routers for permission in router.permissions()]
    if missing := missing_permissions(context.cluster, needed):
        yield Finding(f"The release or its abort needs permissions that this account lacks: {'; '.join(missing)}.")


def await_observed_generation(context: Context, ref: Ref) -> None:
    def behind() -> bool:
        item = context.cluster.get(ref)
        return item is not None and not is_observed(item)

    context.waiter.allow(_PATIENCE, behind)


def _await_routers(context: Context) -> None:
    untouched = [router for router in context.traffic.routers if router.is_untouched()]
    context.waiter.allow(_PATIENCE, lambda: any(router.objection() for router in untouched))
