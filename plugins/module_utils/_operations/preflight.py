"""One read-only look before the first write, which reports every finding at once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from .._cluster.access import missing_permissions
from .._errors import ApiError, Refused
from .._input.version import Version
from .._model import capacity
from .._model.codec import encode
from .._model.documents import Json, compact, dig
from .._model.findings import EDIT, MANAGE, READ, Finding, Permission, caution
from .._model.kinds import CONFIG_MAP, ENDPOINT_SLICE, SERVICE, Kind, Ref
from .._model.marks import OWNER
from .._model.metadata import GITOPS
from .._model.scope import PIN
from .._model.selectors import of_labels, unmet
from .._model.steps import BASELINE, CANARY, Step, Traffic
from .._model.templates import annotations_of, containers, labels_of
from .._state.call import is_ours
from .._state.record import Record
from .._workloads.base import Survey
from . import configuration, pins
from .catching_up import await_routers
from .context import Rollout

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


def preflight(rollout: Rollout, survey: Survey, steps: Sequence[Step], version: Version | None) -> None:
    findings = [
        *rivals(rollout, survey.item),
        *rollout.workload.findings(survey, steps),
        *_services(rollout, survey, steps),
        *traffic_findings(rollout, [step.traffic_for(rollout.record.scope.replicas) for step in steps]),
        *configuration.findings(rollout, version),
        *_plan(rollout, steps),
        *pins.findings(rollout, survey),
        *_gitops(rollout, survey),
        *_permissions(rollout),
    ]
    judge(rollout, findings, survey.wishes.ignore)


def judge(rollout: Rollout, findings: Sequence[Finding], ignore: Sequence[str]) -> None:
    refusals = []
    for finding in dict.fromkeys(findings):
        if not finding.refuses or finding.word in ignore:
            rollout.call.warn(finding.message)
        elif finding.word:
            refusals.append(f"{finding.message} To accept this: rollout_ignore={finding.word}.")
        else:
            refusals.append(finding.message)
    if refusals:
        lines = "".join(f"\n- {refusal}" for refusal in refusals)
        raise Refused(f"Refused for {rollout.ref}; nothing was changed:{lines}", "preflight")


def traffic_findings(rollout: Rollout, plan: Sequence[Traffic]) -> Iterator[Finding]:
    await_routers(rollout)
    routers = rollout.routing.routers
    for router in routers:
        if item := rollout.cluster.get(router.ref):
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


def rivals(rollout: Rollout, item: Json) -> Iterator[Finding]:
    ref = rollout.ref
    if OWNER in labels_of(item):
        yield Finding(f"{ref} is a copy that this collection made. Release its original.")
    if any(key.startswith(_RIVAL_MARKS) for key in (*labels_of(item), *annotations_of(item))):
        yield Finding(f"{ref} carries the marks of another rollout controller. Take it out of that one's care first.")
    if any(owner["apiVersion"].startswith("flagger.app/") for owner in item["metadata"].get("ownerReferences") or []):
        yield Finding(f"{ref} is a primary that Flagger manages. Delete its Canary with revertOnDeletion first.")
    for product, kind, path in _RIVALS:
        try:
            others = rollout.cluster.select(kind, ref.namespace) if rollout.cluster.serves(kind) else []
        except ApiError as error:
            if error.status != 403:
                raise
            yield caution(f"Cannot tell whether {product} manages {ref}: listing {kind.resource} is forbidden.")
            continue
        for rival in others:
            target = dig(rival, "spec", *path, default={})
            if (target.get("kind", "Deployment"), target.get("name")) == (ref.kind.name, ref.name):
                yield Finding(
                    f"{product} manages {ref}, through {kind.name} {rival['metadata']['name']}. Remove that first."
                )


def _services(rollout: Rollout, survey: Survey, steps: Sequence[Step]) -> Iterator[Finding]:
    record, namespace = rollout.record, rollout.ref.namespace
    yield from label_findings(record, survey.services)
    sides = (CANARY, BASELINE) if any(step.batch.baseline for step in steps) else (CANARY,)
    for pair in record.scope.services:
        lend = f"`rollout_services: [{{name: {pair.name}, canary: {pair.canary}}}]`"
        for side in sides:
            if side == CANARY and pair.borrowed:
                continue
            existing = rollout.cluster.get(Ref(SERVICE, namespace, pair.of_side(side)))
            if existing and not is_ours(existing, rollout.ref):
                fix = f"To use it as the canary Service: {lend}" if side == CANARY else "Rename it"
                yield Finding(f"Service {pair.of_side(side)} exists, and the release needs that name. {fix}.")
        for router in rollout.routing.routers:
            if not pair.borrowed and pair.canary in router.backends(rollout.cluster.get(router.ref) or {}):
                yield Finding(f"{router.ref} already has a backend {pair.canary}. To use that Service: {lend}.")


def _plan(rollout: Rollout, steps: Sequence[Step]) -> Iterator[Finding]:
    record = rollout.record
    if record.scope.replicas and record.scope.services and not record.scope.routes:
        yield from _missed_weights(rollout, steps)
    probed = any("readinessProbe" in container for container in containers(record.canary or record.stable))
    if not (probed or record.checks or any(step.checks for step in steps)):
        yield caution("There is no readiness probe and no check, so only a crash would fail this release.")
    parts = {"The pod template": record.stable, "The new pod template": record.canary}
    for what, part in {**parts, "The plan": [encode(record.steps), record.checks]}.items():
        if len(compact(part)) > _LARGEST_PART:
            yield Finding(
                f"{what} is past the limit of {_LARGEST_PART // 1000} kB that the record can hold. Shorten it."
            )


def _missed_weights(rollout: Rollout, steps: Sequence[Step]) -> Iterator[Finding]:
    for step in steps:
        traffic = step.traffic_for(rollout.record.scope.replicas)
        share = capacity.share(*rollout.workload.preview(step.batch, traffic))
        if abs(share - traffic.weight) > _WEIGHT_SLACK:
            yield caution(
                f"With no route traffic follows pod counts: step {step.name} gets {share}%, not {traffic.weight}%."
            )


def _gitops(rollout: Rollout, survey: Survey) -> Iterator[Finding]:
    scope = rollout.record.scope
    routes = [rollout.cluster.get(route.ref) or {} for route in scope.routes]
    keys = [
        key for item in (survey.item, *survey.services, *routes) for key in (*labels_of(item), *annotations_of(item))
    ]
    if not any(key.startswith(GITOPS) for key in keys):
        return
    message = "Argo CD or Flux manages these objects, and a sync during the release would undo its changes."
    if scope.isolation == PIN or rollout.workload.in_place:
        yield Finding(f"{message} Suspend the sync first.", word="gitops")
    else:
        yield caution(f"{message} Commit the new version too, or the next sync will roll it back.")


def _permissions(rollout: Rollout) -> Iterator[Finding]:
    namespace = rollout.ref.namespace
    needed = [Permission(CONFIG_MAP, namespace, (*EDIT, "create")), *rollout.workload.permissions()]
    needed += rollout.workload.configuration.permissions()
    if rollout.record.scope.services:
        needed += [Permission(SERVICE, namespace, MANAGE), Permission(ENDPOINT_SLICE, namespace, READ)]
    needed += [permission for router in rollout.routing.routers for permission in router.permissions()]
    if missing := missing_permissions(rollout.cluster, needed):
        yield Finding(f"The release or its abort needs permissions that this account lacks: {'; '.join(missing)}.")
