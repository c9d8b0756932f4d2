"""Argo's Rollout: its workload, and its two strategies."""

from __future__ import annotations

from ....module_utils._input import values
from ....module_utils._input.configuration import is_configuration
from ....module_utils._model.argo import POD_HASH, deployment_for, stable_template
from ....module_utils._model.documents import Json, dig
from ....module_utils._model.kinds import DEPLOYMENT, SERVICE
from ....module_utils._model.references import references
from ....module_utils._model.steps import APPROVE
from ..fields import Fields, filled, spelt
from ..library import is_a
from ..translation import Translation
from .analysis import Analyses
from .routing import translate_routing
from .steps import Walk

_LONGEST_SETTLE = 300
_AUTOSCALERS = {
    "HorizontalPodAutoscaler": "scaleTargetRef",
    "ScaledObject": "scaleTargetRef",
    "VerticalPodAutoscaler": "targetRef",
}
_ALLOCATED = ("clusterIP", "clusterIPs")
_NOT_SPREAD = "the versions may share a node. Keep them apart with an affinity in rollout_canary_patch."


def translate(result: Translation) -> None:
    spec = result.ledger.spec_of(result.resource)
    strategy = spec.section("strategy", required=True)
    canary, blue_green = strategy.section("canary"), strategy.section("blueGreen")
    if strategy and bool(canary) == bool(blue_green):
        strategy.refuse_whole("give either canary or blueGreen.")
    _workload(result, spec)
    scaled = _retarget_autoscalers(result)
    _unpin_services(result)
    spec.skip("analysis")
    spec.refuse("paused", "take it out, and hold a release with progressive.delivery.pause.")
    spec.note("restartAt", "no pods are restarted. Use `kubectl rollout restart`.")
    spec.note("rollbackWindow", "an earlier version takes every step. progressive.delivery.rollback takes none.")
    result.set(wait_timeout=spelt(spec.seconds("progressDeadlineSeconds")), pause=0)
    if not spec.flag("progressDeadlineAbort"):
        spec.note("progressDeadlineSeconds", "a release that is late is aborted, where Argo only marks it.")
    if any(key.startswith("notifications.") for key in dig(result.resource, "metadata", "annotations", default={})):
        result.ledger.note("The subscriptions to notifications are left out. Set rollout_notify.")
    if blue_green:
        _blue_green(result, blue_green)
    else:
        _canary(result, canary, replicas=None if scaled else spec.count("replicas"))


def _workload(result: Translation, spec: Fields) -> None:
    counts = {key: spec.count(key) for key in ("replicas", "minReadySeconds", "revisionHistoryLimit")}
    counts["progressDeadlineSeconds"] = spec.count("progressDeadlineSeconds")
    rollout = {**result.resource, "spec": {**spec.given, **counts}}  # as numbers, however they were typed
    spec.data("selector")
    pods, reference = spec.section("template"), spec.section("workloadRef")
    template = {part: pods.data(part) for part in ("metadata", "spec")}
    if not reference:
        result.set(workload=f"deployment/{result.name}")
        result.needs.append((DEPLOYMENT, result.name))
        with spec.blamed():
            result.manifests.append(deployment := result.placed(deployment_for(rollout)))
            result.version = [deployment, *_configuration(result, template)]
        return
    reference.skip("apiVersion", "scaleDown")  # the Deployment has the pods from now on
    reference.choice("kind", ("Deployment",))
    name = reference.name()
    result.set(workload=name and f"deployment/{name}")
    if dig(template, "spec", "containers"):
        spec.refuse("template", "Argo too refuses it beside a workloadRef. Keep one.")
    if (lender := result.library.in_file(DEPLOYMENT, name)) and isinstance(dig(lender, "spec", "template"), dict):
        with spec.blamed():
            result.rewrite(_with_pods(lender, rollout))
    else:
        spec.note("workloadRef", f"Deployment {name} runs the pods. Give it the Rollout's replicas and pod metadata.")


def _with_pods(lender: Json, rollout: Json) -> Json:
    """The Deployment of a workloadRef has none while Argo runs them."""
    borrowed = {key: lender["spec"].get(key) for key in ("selector", "template")}
    own = deployment_for({**rollout, "spec": {**rollout["spec"], **borrowed}})["spec"]
    template = stable_template(rollout, lender["spec"]["template"])
    return {**lender, "spec": {**lender["spec"], "replicas": 1, **own, "template": template}}


def _retarget_autoscalers(result: Translation) -> bool:
    """Those of the file name the Rollout, which is going. Returns whether one of them decides the replicas."""
    name, scaled = result.variables.get("workload", "").partition("/")[2], False
    for document in result.library.documents:
        key = _AUTOSCALERS.get(document["kind"], "")
        target = dig(document, "spec", key)
        if dig(target, "kind") == "Rollout" and dig(target, "name") == result.name and result.is_beside(document):
            target = {**target, "apiVersion": DEPLOYMENT.api_version, "kind": DEPLOYMENT.name, "name": name}
            result.rewrite({**document, "spec": {**document["spec"], key: target}})
            scaled = scaled or key == "scaleTargetRef"
    return scaled


def _unpin_services(result: Translation) -> None:
    """One that was saved from the cluster selects on Argo's hash, and so none of the Deployment's pods."""
    for service in (each for each in result.library.documents if is_a(each, SERVICE) and result.is_beside(each)):
        if POD_HASH in (selector := dig(service, "spec", "selector", default={})):
            spec = {key: part for key, part in service["spec"].items() if key not in _ALLOCATED or _headless(part)}
            spec["selector"] = {key: value for key, value in selector.items() if key != POD_HASH}
            result.rewrite({**service, "spec": spec})


def _headless(address: object) -> bool:
    return address in ("None", ["None"])


def _configuration(result: Translation, template: Json) -> list[Json]:
    """The file's ConfigMaps and Secrets that the pods use."""
    if not any(map(is_configuration, result.library.documents)):
        return []
    found = (result.library.in_file(ref.kind, ref.name) for ref in references(template, ""))
    return [result.placed(manifest) for manifest in found if manifest]


def _canary(result: Translation, canary: Fields, replicas: int | None) -> None:
    routing = translate_routing(result, canary)
    shrinks = canary.flag("dynamicStableScale") or not routing.routed
    result.set(strategy="replace" if shrinks else "surge")
    for key in ("maxSurge", "maxUnavailable"):  # they are the Deployment's
        canary.get(key, values.amount)
    _roles(result, canary, "canaryMetadata", "stableMetadata")
    _delays(result, canary, switches=routing.routed)
    if threshold := canary.section("replicaProgressThreshold"):
        kind, needed = threshold.choice("type", ("Percent", "Percentage")), threshold.get("value", values.percentage)
        result.set(tolerance=f"{100 - needed}%" if kind and needed is not None else None)
    Walk(result, canary, routing, replicas).translate()


def _blue_green(result: Translation, plan: Fields) -> None:
    service = filled(name=plan.name("activeService"), canary=plan.name("previewService", required=False))
    result.set(strategy="surge", services=[service if "canary" in service else service.get("name")])
    result.variables["routes"] = []
    plan.note("maxUnavailable", "the switch waits for every new pod. rollout_tolerance lets some be unready.")
    _roles(result, plan, "previewMetadata", "activeMetadata")
    _delays(result, plan, switches=True)
    analyses, pods = Analyses(result), plan.count("previewReplicaCount")
    before, after = (analyses.of_step(plan.section(key)) for key in ("prePromotionAnalysis", "postPromotionAnalysis"))
    by_itself, seconds = plan.get("autoPromotionEnabled", values.boolean), plan.seconds("autoPromotionSeconds")
    pause = APPROVE if by_itself is False else spelt(seconds)
    preview = filled(name="preview", pods="100%" if pods is None else pods, weight=0, pause=pause, checks=before)
    result.set(steps=[preview, filled(name="active", weight=100, checks=after)])


def _roles(result: Translation, plan: Fields, new: str, old: str) -> None:
    """The stable pods' labels are in the Deployment's template, so the copy's patch takes them off."""
    plan.note("antiAffinity", _NOT_SPREAD)
    ours, theirs = plan.metadata(new), plan.metadata(old)
    parts = {part: {**dict.fromkeys(theirs.get(part, {})), **ours.get(part, {})} for part in ("labels", "annotations")}
    for key in sorted(parts["labels"].keys() & _selected_on(result)) if parts["labels"] else ():
        del parts["labels"][key]
        result.ledger.note(f"{plan.path}: a Service selects on the label {key}, so the new pods have the stable value.")
    result.set(canary_patch=filled(metadata=filled(**parts)))


def _selected_on(result: Translation) -> set[str]:
    """The labels in the selectors of the release's stable Services."""
    names = [dig(entry, "name", default=entry) for entry in result.variables.get("services", [])]
    services = filter(None, (result.library.find(SERVICE, name) for name in names))
    return {key for found in services for key in dig(found.document, "spec", "selector", default={})}


def _delays(result: Translation, plan: Fields, switches: bool) -> None:
    plan.skip("scaleDownDelayRevisionLimit")
    if (seconds := plan.seconds("scaleDownDelaySeconds") or 0) > _LONGEST_SETTLE:
        plan.note("scaleDownDelaySeconds", "old pods go once the traffic has left them. `rollback` starts them again.")
    else:
        result.set(settle=spelt(seconds))
    if plan.seconds("abortScaleDownDelaySeconds") == 0 and switches:
        result.set(on_failure="keep")
    else:
        plan.note("abortScaleDownDelaySeconds", "after an abort the new pods go once the traffic has left them.")
