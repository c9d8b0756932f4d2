"""Kruise's Rollout, in v1alpha1 and v1beta1."""

from __future__ import annotations

from ...module_utils._input import values
from ...module_utils._model.documents import Json, dig
from ...module_utils._model.kinds import Kind
from ...module_utils._model.steps import APPROVE
from .fields import Fields, filled, spelt
from .patterns import searching
from .translation import Translation

ROLLOUT = Kind("rollouts.kruise.io/v1beta1", "Rollout", "rollouts")
_KINDS = {
    ("apps", "Deployment"): "deployment",
    ("apps", "StatefulSet"): "statefulset",
    ("apps", "DaemonSet"): "daemonset",
    ("apps.kruise.io", "CloneSet"): "cloneset",
    ("apps.kruise.io", "StatefulSet"): "asts",
    ("apps.kruise.io", "DaemonSet"): "ads",
}
_TESTS = {"Exact": "exact", "RegularExpression": "regex"}
_PATH_TESTS = {**_TESTS, "PathPrefix": "prefix"}
_SHARED_ROUTING = "a TrafficRouting that several Rollouts share cannot be kept. Move it into trafficRoutings."


def translate(result: Translation) -> None:
    spec, alpha = result.ledger.spec_of(result.resource), result.resource["apiVersion"].endswith("/v1alpha1")
    holder = spec.section("objectRef") if alpha else spec
    if alpha:
        holder.choice("type", ("workloadRef",))
    kind = _workload(result, holder.section("workloadRef", required=True))
    spec.skip("rolloutID")
    spec.refuse("disabled", "the Rollout is switched off. Take the field out to release by it.")
    strategy = spec.section("strategy", required=True)
    strategy.refuse("paused", "take it out, and hold a release with progressive.delivery.pause.")
    canary, blue_green = strategy.section("canary"), None if alpha else strategy.section("blueGreen")
    if bool(canary) == bool(blue_green):
        strategy.refuse_whole("give either canary or blueGreen.")
    annotations = dig(result.resource, "metadata", "annotations", default={})
    if "rollouts.kruise.io/trafficrouting" in annotations:
        result.ledger.refuse(f"{result.title}: the annotation rollouts.kruise.io/trafficrouting: {_SHARED_ROUTING}")
    if alpha:
        copies = str(annotations.get("rollouts.kruise.io/rolling-style")).lower() != "partition"
    else:
        copies = canary.flag("enableExtraWorkloadForCanary") or bool(blue_green)
    if kind == "deployment":
        result.set(strategy="surge" if copies else "replace")
    elif blue_green and kind:
        strategy.refuse("blueGreen", f"a {kind} changes in place, so stable cannot stay whole. Use canary.")
    _plan(result, blue_green or canary, alpha, is_canary=not blue_green)
    if str(annotations.get("rollouts.kruise.io/rollback-in-batch")).lower() == "true":
        _abort_steps(result, kind)


def _workload(result: Translation, reference: Fields) -> str:
    group, name = reference.text("apiVersion").rpartition("/")[0] or "apps", reference.name()
    kind = _KINDS.get((group, reference.text("kind", required=True)), "")
    if not kind:
        reference.refuse("kind", f"only these can be released: {', '.join(f'{k}.{g}' for g, k in _KINDS)}.")
    result.set(workload=kind and name and f"{kind}/{name}")
    return kind


def _plan(result: Translation, plan: Fields, alpha: bool, is_canary: bool) -> None:
    plan.refuse("trafficRoutingRef", _SHARED_ROUTING)
    plan.refuse("disableGenerateCanaryService", "a route here always leads to a canary Service. Take it out.")
    routers = _routing(result, plan.sections("trafficRoutings"), alpha)
    result.set(tolerance=_amount(plan, "failureThreshold"))
    if result.variables.get("strategy") == "surge":
        result.set(canary_patch=filled(metadata=plan.metadata("patchPodTemplateMetadata")))
    else:
        plan.note("patchPodTemplateMetadata", "Kruise too applies it only to the copy of a Deployment.")
    given = plan.sections("steps")
    if plan and not given:
        plan.ledger.refuse(f"{plan.path}.steps is empty. Give at least one.")
    steps = [_step(step, alpha, routers, ends=is_canary and step is given[-1]) for step in given]
    result.set(steps=steps)
    if (
        routers
        and result.variables.get("strategy") == "surge"
        and any(not s.keys() & {"weight", "match"} for s in steps)
    ):
        result.ledger.note("A step with no traffic gets the weight of its pods among the replicas, not among all pods.")


def _step(step: Fields, alpha: bool, routers: set[str], ends: bool) -> Json:
    weight, pods = step.get("weight" if alpha else "traffic", values.percentage), _amount(step, "replicas")
    if pods is None and alpha and weight is not None:
        pods = f"{weight}%"
    elif "replicas" not in step:
        step.text("replicas", required=True)
    step.refuse("requestHeaderModifier", "requests reach the canary unchanged. Take it out.")
    match = [_match(entry, routers) for entry in step.sections("matches")] if routers else []
    if not routers:
        step.note("matches", "with no trafficRoutings, Kruise too ignores it.")
    if not routers or (match and "nginx" not in routers):
        weight = None
    elif match and weight and len(routers) > 1:
        step.refuse("matches", "nginx would apply the weight beside it, and the other routes would not. Keep one.")
    seconds = step.section("pause").seconds("duration")
    pause = (0 if ends and pods == "100%" else APPROVE) if seconds is None else spelt(seconds) or 0
    return filled(weight=weight, pods=None if weight and pods == f"{weight}%" else pods, match=match, pause=pause)


def _match(entry: Fields, routers: set[str]) -> Json:
    headers, path = _tests(entry, "headers"), entry.section("path")
    if "nginx" not in routers:
        where = {_PATH_TESTS[path.choice("type", _PATH_TESTS, "PathPrefix")]: path.text("value") or "/"} if path else {}
        return filled(headers=headers, query_params=_tests(entry, "queryParams"), path=where)
    path.skip(*path.given)
    for key in ("queryParams", "path"):
        entry.refuse(key, "an nginx Ingress matches only on a header or a cookie. Take it out.")
    if len(headers) > 1:
        entry.refuse("headers", "an nginx Ingress tests only the first. Keep one.")
    cookie = headers.get("canary-by-cookie")
    if isinstance(cookie, str):
        return {"cookies": {cookie: "always"}}
    return {"headers": {k: v if isinstance(v, str) else searching(v["regex"]) for k, v in headers.items()}}


def _tests(entry: Fields, key: str) -> Json:
    tests: Json = {}
    for test in entry.sections(key):
        how, value = _TESTS[test.choice("type", _TESTS, "Exact")], test.text("value", required=True)
        if (name := test.text("name", required=True)) in tests:
            test.refuse("name", "an earlier entry tests it too. Keep one.")
        tests[name] = value if how == "exact" else {how: value}
    return tests


def _routing(result: Translation, routings: list[Fields], alpha: bool) -> set[str]:
    """Returns the routers in use."""
    routes: list[tuple[str, str | Json]] = []
    for routing in routings:
        if alpha:  # the first releases had the Ingress's class here
            routing.choice("type", ("nginx",))
        if ingress := routing.section("ingress"):
            ingress.choice("classType", ("nginx",))
            routes.append(("nginx", {"kind": "ingress", "name": ingress.name(), "router": "nginx"}))
        if gateway := routing.section("gateway"):
            routes.append(("gateway", f"httproute/{gateway.name('httpRouteName')}"))
        for custom in routing.sections("customNetworkRefs"):
            custom.skip("apiVersion")
            if custom.text("kind", required=True) != "VirtualService":
                custom.refuse_whole("no Lua script is run. Name a VirtualService, or use rollout_router_kinds.")
            routes.append(("istio", f"virtualservice/{custom.name()}"))
    result.set(services=list(dict.fromkeys(routing.name("service") for routing in routings)))
    result.set(settle=spelt(max((routing.seconds("gracePeriodSeconds") or 0 for routing in routings), default=0)))
    result.variables["routes"] = [route for _router, route in routes]
    return {router for router, _route in routes}


def _abort_steps(result: Translation, kind: str) -> None:
    if kind in ("cloneset", "statefulset", "asts") and not result.variables["routes"]:
        result.set(abort_steps=[{"pods": step.get("pods")} for step in result.variables.get("steps", [])])
        result.ledger.note("rollback-in-batch: an abort waits for each batch to be ready, and takes no pause.")
    else:
        result.ledger.note("rollback-in-batch: Kruise too ignores it, but for a CloneSet or StatefulSet with no route.")


def _amount(fields: Fields, key: str) -> int | str | None:
    if (amount := fields.get(key, values.amount)) is None:
        return None
    return str(amount) if amount.percent else amount.value
