"""From an Argo Rollout to a Deployment. Both run behind the same Services until the Rollout's pods go."""

from __future__ import annotations

from .._model import argo
from .._model.controllers import workload_named_by
from .._model.documents import Json, clone, dig, merged
from .._model.kinds import DEPLOYMENT, INGRESS, REPLICA_SET, SERVICE, Ref
from .._model.metadata import GITOPS, helm_release, untracked_metadata
from .._model.selectors import of_labels
from .._model.templates import annotations_of, images, labels_of
from .._workloads.deployment.status import size
from . import successor
from .inventory import DESTINATION_RULES, ROUTES
from .plan import Plan, Pods, Stage, strings_in
from .successor import Serving

_MANAGED_BY = "argo-rollouts.argoproj.io/managed-by-rollouts"
_ALB_ACTIONS = "rollouts.argoproj.io/managed-alb-actions"


def plan_takeover(plan: Plan) -> None:
    subject, lender = plan.subject, workload_named_by(plan.subject.original)
    ref = plan.workload = plan.ref(DEPLOYMENT, lender.get("name", subject.ref.name))
    if lender.get("kind", DEPLOYMENT.name) != DEPLOYMENT.name:
        plan.refuse(f"workloadRef names a {lender['kind']}. Give the Rollout that template as its own first.")
        return
    if dig(subject.original, "spec", "strategy", "canary", "trafficRouting", "appMesh"):
        plan.refuse("trafficRouting.appMesh cannot be adopted: its VirtualNodes take in pods by Argo's hash.")
    if subject.live or successor.is_under_way(plan, ref):
        _replace(plan, ref)
    successor.finish(plan, ref)


def _replace(plan: Plan, ref: Ref) -> None:
    replica_sets = {each: item for each, item in plan.owned() if each.kind == REPLICA_SET}
    if (serving := _serving(plan, ref, replica_sets)) is None:
        return
    _hold(plan)
    if ref not in plan.objects:
        _create_deployment(plan, ref, serving)
    successor.start(plan, ref, serving)
    _let_go_of_routing(plan, ref, serving, {labels_of(item).get(argo.POD_HASH) for item in replica_sets.values()})
    successor.switch_services(plan, ref, serving)
    _lend_idle_services(plan)
    _move_autoscalers(plan, ref)
    _remove(plan, list(replica_sets))
    if argo.POD_HASH in serving.labels:
        successor.check_mentions(plan, ref, serving.labels[argo.POD_HASH])


def _serving(plan: Plan, ref: Ref, replica_sets: dict[Ref, Json]) -> Serving | None:
    """The template is the stable ReplicaSet's, since after an abort the Rollout's is the version that failed."""
    subject, uids = plan.subject, {item["metadata"]["uid"] for item in replica_sets.values()}
    at_rest = subject.original if subject.begun and dig(subject.live or {}, "spec", "paused") else subject.live
    by_hash = {labels_of(item).get(argo.POD_HASH): item for item in replica_sets.values()}
    stable = by_hash.get(dig(at_rest or subject.original, "status", "stableRS"))
    others = [each.name for each, item in replica_sets.items() if item is not stable and size(item)]
    if sign := _sign_of_release(at_rest or {}) or (stable and others and f"ReplicaSet {others[0]} has pods too"):
        plan.refuse_midway(sign)
        return None
    pods = Pods(
        {"matchExpressions": [{"key": argo.POD_HASH, "operator": "Exists"}]},
        lambda pod: any(owner["uid"] in uids for owner in pod["metadata"].get("ownerReferences") or []),
    )
    if stable:
        template = argo.stable_template(subject.original, _without_injected_affinity(stable["spec"]["template"]))
        wanted = size(subject.live) if size(stable) else 0
        return Serving(labels_of(stable["spec"]["template"]), max(size(stable), wanted), pods, template)
    if successor.is_under_way(plan, ref) and not others:
        return Serving({}, 0, pods, plan.objects[ref]["spec"]["template"])
    plan.refuse(f"{subject.ref} has no stable ReplicaSet, so nothing tells which version serves. Let it get healthy.")
    return None


def _sign_of_release(rollout: Json) -> str | None:
    status = rollout.get("status") or {}
    if status.get("abort"):
        return None
    if status.get("currentPodHash", status.get("stableRS")) != status.get("stableRS"):
        return f"revision {status['currentPodHash']} is not stable yet"
    if status.get("phase") == "Progressing":
        return "its phase is Progressing"
    return "it is paused at a step" if status.get("pauseConditions") else None


def _without_injected_affinity(template: Json) -> Json:
    """`antiAffinity` keeps a revision away from the one before it."""
    affinity = clone(dig(template, "spec", "affinity", default={}))
    rules = affinity.pop("podAntiAffinity", {})
    rules = {when: [term for term in terms if not _selects_on_hash(term)] for when, terms in rules.items()}
    if rules := {when: terms for when, terms in rules.items() if terms}:
        affinity["podAntiAffinity"] = rules
    spec = {key: value for key, value in template["spec"].items() if key != "affinity"}
    return {**template, "spec": {**spec, "affinity": affinity} if affinity else spec}


def _selects_on_hash(term: Json) -> bool:
    return argo.POD_HASH in strings_in(dig(term.get("podAffinityTerm", term), "labelSelector"))


def _hold(plan: Plan) -> None:
    """A running controller must neither take up a change to the Deployment, nor scale that down again."""
    subject = plan.subject
    plan.set(Stage.HOLD, subject.ref, "pause it", "spec", "paused", value=True)
    if dig(subject.live, "spec", "workloadRef", "scaleDown", default="never") != "never":
        plan.set(Stage.HOLD, subject.ref, "pause it", "spec", "workloadRef", "scaleDown", value="never")


def _create_deployment(plan: Plan, ref: Ref, serving: Serving) -> None:
    rollout = plan.subject.original
    if workload_named_by(rollout):
        plan.refuse(f"{ref}, which workloadRef names, does not exist. Apply it again, with no replicas.")
        selector = of_labels(labels_of(serving.template))
        rollout = merged(rollout, {"spec": {"selector": selector, "template": serving.template}})
    elif images(rollout["spec"]["template"]) != images(serving.template) and not dig(rollout, "status", "abort"):
        asked = successor.version(rollout["spec"]["template"])
        plan.refuse_midway(
            f"its template has {asked}, which no pod runs yet", "Let it finish, or put the template back."
        )
    deployment = argo.deployment_for(rollout)
    if dig(rollout, "status", "abort"):
        plan.warn(
            f"The last release was aborted. {ref} gets the stable version, {successor.version(serving.template)}."
        )
    deployment["metadata"] = _without_gitops_marks(deployment)
    deployment["spec"].update(replicas=serving.size, template=serving.template)
    plan.create(Stage.START, ref, f"{serving.size} pods of {successor.version(serving.template)}", deployment)


def _without_gitops_marks(deployment: Json) -> Json:
    """With them it would be pruned. Helm's stay, so that the chart can take it up."""
    if not helm_release(deployment):
        return dict(untracked_metadata(deployment))
    parts = {"labels": labels_of(deployment), "annotations": annotations_of(deployment)}
    return {part: {k: v for k, v in entries.items() if not k.startswith(GITOPS)} for part, entries in parts.items()}


def _let_go_of_routing(plan: Plan, ref: Ref, serving: Serving, hashes: set[str | None]) -> None:
    """A running controller puts its hash back until the strategy names nothing. One that has gone takes none out."""
    subject, strategy = plan.subject, dig(plan.subject.original, "spec", "strategy", default={})
    role = dig(strategy, "canary", "stableMetadata") or dig(strategy, "blueGreen", "activeMetadata")
    bare = {"canary": {"stableMetadata": role} if role else {}}
    plan.set(Stage.OPEN, subject.ref, "steer no Service or route", "spec", "strategy", value=bare)
    named = set(strings_in(strategy))

    def is_steered(other: Ref, item: Json, labels: Json) -> bool:
        manager = annotations_of(item).get(_MANAGED_BY)
        is_named = manager == subject.ref.name or (manager is None and other.name in named)
        return argo.POD_HASH in labels and (labels[argo.POD_HASH] in hashes or is_named)

    for service, item in plan.of(SERVICE):
        if is_steered(service, item, selector := dig(item, "spec", "selector", default={})):
            wider = {key: value for key, value in selector.items() if key != argo.POD_HASH}
            if not wider or successor.strangers(plan, wider, ref, serving):
                plan.refuse(
                    f"Without Argo's hash, {service} would select other pods or none. Add a label to its selector."
                )
            plan.set(Stage.OPEN, service, "select the new pods too", "spec", "selector", value=wider)
    for rule, item in plan.of(DESTINATION_RULES):
        subsets = clone(item).get("spec", {}).get("subsets") or []
        for subset in subsets if rule.namespace == plan.namespace else ():
            if is_steered(rule, item, subset.get("labels") or {}):
                del subset["labels"][argo.POD_HASH]
                plan.set(Stage.OPEN, rule, "its subsets select the new pods too", "spec", "subsets", value=subsets)
    for other, item in plan.of(SERVICE, INGRESS, DESTINATION_RULES):
        notes = annotations_of(item)
        only_its_actions = _ALB_ACTIONS in notes and other.name in named and notes[_ALB_ACTIONS].count("[") == 1
        if other.namespace == plan.namespace and (notes.get(_MANAGED_BY) == subject.ref.name or only_its_actions):
            plan.unmark(Stage.OPEN, other, "take Argo's mark off", {_MANAGED_BY, _ALB_ACTIONS}.__contains__)


def _lend_idle_services(plan: Plan) -> None:
    """They are the owner's, and routes and testers may name them, so they stay."""
    rollout = plan.subject.original
    canary, blue_green = (dig(rollout, "spec", "strategy", style, default={}) for style in ("canary", "blueGreen"))
    ping_pong = [dig(canary, "pingPong", key) for key in ("pingService", "pongService")]
    pairs = [
        (canary.get("canaryService"), canary.get("stableService")),
        (blue_green.get("previewService"), blue_green.get("activeService")),
        tuple(ping_pong[::-1] if dig(rollout, "status", "canary", "stablePingPong") == "ping" else ping_pong),
    ]
    for idle, live in pairs:
        others = [service.name for service in plan.services if service.name != idle]
        live = live or (others[0] if len(others) == 1 else None)
        if idle and live in others:
            successor.lend(plan, idle, live)


def _move_autoscalers(plan: Plan, ref: Ref) -> None:
    own = successor.autoscalers(plan, ref.kind.name, ref.name, vertical=False)
    if own and (moved := successor.autoscalers(plan, argo.ROLLOUT.name, plan.subject.ref.name, vertical=False)):
        plan.refuse(f"{moved[0]} scales the Rollout and {own[0]} scales {ref}, and they would fight. Delete one.")
    for autoscaler in successor.autoscalers(plan, argo.ROLLOUT.name, plan.subject.ref.name):
        successor.retarget(plan, autoscaler, ref)


def _remove(plan: Plan, replica_sets: list[Ref]) -> None:
    """Never with its dependents orphaned: the Deployment would take up the ReplicaSets."""
    subject = plan.subject
    successor.delete_canary_ingresses(plan, subject.owns)
    for route, item in plan.owned():
        is_canary_mapping = route.kind.name == "Mapping" and not dig(item, "spec", "weight")
        if (route.kind.resource in ROUTES and not is_canary_mapping) or route.kind == SERVICE:
            plan.disown(Stage.HOLD, route)
    for each in (subject.ref, *replica_sets):
        plan.set(Stage.STOP, each, "scale to 0", "spec", "replicas", value=0)
    plan.delete(Stage.DELETE, subject.ref, f"{subject.copy} has a copy")
    for each, _item in plan.owned():
        plan.delete(Stage.DELETE, each, "the Rollout owns it")
