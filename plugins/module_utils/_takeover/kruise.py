"""From a Kruise Rollout, which owns nothing that serves between releases. No pod moves."""

from __future__ import annotations

from .._model.controllers import KRUISE_MARKS, workload_named_by
from .._model.documents import Json, dig
from .._model.kinds import DEPLOYMENT, INGRESS, SERVICE, Ref
from .._model.metadata import is_observed
from .._model.revisions import TEMPLATE_HASH
from .._model.templates import annotations_of, labels_of
from .plan import Plan, Stage

_CANARY_OF = "rollouts.kruise.io/canary-deployment"
_REVISION_LABELS = (TEMPLATE_HASH, "controller-revision-hash")
_SAVED_STRATEGY = ("deployment-strategy", "original-deployment-strategy")
# What holds back a new version, in each kind of workload.
_BRAKES = (
    ("paused",),
    *(("updateStrategy", name) for name in ("paused", "partition")),
    *(("updateStrategy", "rollingUpdate", name) for name in ("paused", "partition")),
)


def plan_takeover(plan: Plan) -> None:
    subject, target = plan.subject, workload_named_by(plan.subject.original)
    wanted = (target.get("apiVersion", "apps/v1").rpartition("/")[0], target.get("kind"), target.get("name"))
    ref = plan.workload = next((r for r in plan.objects if (r.kind.group, r.kind.name, r.name) == wanted), None)
    if ref is None:
        missing = f"{wanted[1]} {wanted[2]} does not exist, or this account may not list its kind."
        plan.refuse(missing if target else f"{subject.ref} names no workload, so there is nothing to adopt. Delete it.")
        return
    item = plan.objects[ref]
    if not (subject.live or plan.owned() or any(map(_is_mark, labels_of(item) | annotations_of(item)))):
        return
    if sign := _sign_of_release(plan, ref, item):
        plan.refuse_midway(sign, "Let it finish, or put the old template back: the new one would roll out in full.")
    for path in _BRAKES:
        if dig(item, "spec", *path) not in (None, False, 0, "0%"):
            if not is_observed(item):
                plan.refuse_midway(f"{ref} has just been changed", "Try again in a moment.")
            what = f"lift {'.'.join(path)}, which holds nothing back"
            plan.set(Stage.START, ref, what, "spec", *path, value=False if path[-1] == "paused" else 0)
    plan.delete(Stage.DELETE, subject.ref, f"{subject.copy} has a copy")
    for each, _item in plan.owned():
        plan.delete(Stage.DELETE, each, "the Rollout owns it")
    plan.unmark(Stage.FINISH, ref, "take Kruise's marks off", _is_mark)
    if subject.live:
        plan.warn("When you remove Kruise Rollouts, remove its webhooks too: without it they reject every write.")


def _is_mark(key: str) -> bool:
    return key.startswith(KRUISE_MARKS)


def _sign_of_release(plan: Plan, ref: Ref, item: Json) -> str | None:
    if dig(plan.subject.live, "status", "phase") == "Progressing":
        return "the Rollout's phase is Progressing"
    if not _runs_one_version(item):
        return f"not every pod of {ref} runs its template"
    notes = {key.partition("/")[2] for key in annotations_of(item) if _is_mark(key)}
    if notes.intersection(_SAVED_STRATEGY) and ("in-progressing" in notes or dig(item, "spec", "paused")):
        return f"{ref} has not got its own strategy back"
    canaries = [each for each, other in plan.of(DEPLOYMENT) if labels_of(other).get(_CANARY_OF) == ref.name]
    canaries += [each for each, _other in plan.owned() if each.kind in (SERVICE, INGRESS)]
    if canaries:
        return f"{canaries[0]} is still there"
    strategy = dig(plan.subject.original, "spec", "strategy", default={})
    routings = [each for style in strategy.values() for each in dig(style, "trafficRoutings", default=[])]
    for service in (plan.ref(SERVICE, routing.get("service", "")) for routing in routings):
        if dig(plan.objects.get(service), "spec", "selector", default={}).keys() & _REVISION_LABELS:
            return f"{service} selects one revision"
    return None


def _runs_one_version(item: Json) -> bool:
    status = item.get("status") or {}
    pods = status.get("replicas", status.get("currentNumberScheduled", 0))
    return bool(status.get("updatedReplicas", status.get("updatedNumberScheduled", 0)) >= pods)
