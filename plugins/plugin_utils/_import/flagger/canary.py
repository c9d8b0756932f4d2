"""Flagger's Canary: its workload, and its ticks as steps."""

from __future__ import annotations

import re
from typing import Any

from ....module_utils._errors import InvalidInput
from ....module_utils._input import values
from ....module_utils._model.documents import Json
from ....module_utils._model.kinds import Kind
from ..fields import Fields, filled, spelt
from ..patterns import searching
from ..translation import Translation
from .metrics import Metrics
from .routes import PROVIDERS, translate_routes
from .webhooks import Webhooks, translate_alerts

CANARY = Kind("flagger.app/v1beta1", "Canary", "canaries")
_SHORTEST_TICK, _TICK, _ITERATIONS = 10, 60, 10
_MIRRORS = ("istio", "gatewayapi")  # these also keep sessions
# The fields that only one provider reads tell which it is.
_TELLING = {"gatewayRefs": "gatewayapi", "meshName": "appmesh", "gateways": "istio", "delegation": "istio"}


def translate(result: Translation) -> None:
    spec = result.ledger.spec_of(result.resource)
    target, service = spec.section("targetRef", required=True), spec.section("service", required=True)
    target.skip("apiVersion")
    name = target.name()
    if target.text("kind") in ("", "Deployment"):
        result.set(workload=name and f"deployment/{name}", strategy="primary")
    else:
        target.refuse("kind", "only a Deployment can have a primary. Release a DaemonSet in place, with rollout_steps.")
    provider = _provider(result, spec, service)
    names = translate_routes(result, spec, service, provider, name)
    _autoscaler(result, spec.section("autoscalerRef"))
    spec.refuse("suspend", "take it out, and hold a release with progressive.delivery.pause.")
    spec.note("revertOnDeletion", "`primary_deployment` with `state: absent` gives the Deployment its pods back.")
    result.set(wait_timeout=spelt(spec.seconds("progressDeadlineSeconds")), pause=0)
    if analysis := spec.section("analysis"):
        spec.note("canaryAnalysis", "Flagger too ignores it beside `analysis`.")
    elif "canaryAnalysis" in spec:
        analysis = spec.section("canaryAnalysis")
    metrics = Metrics(result, spec, provider, names)
    translate_alerts(result, analysis.sections("alerts"))
    _tolerance(result, analysis)
    _Ticks(result, analysis, provider, metrics).translate(skipped=spec.flag("skipAnalysis") or not analysis)


def _provider(result: Translation, spec: Fields, service: Fields) -> str:
    """Its whole name, such as smi:v1alpha2, or "" if it cannot be kept."""
    told = [provider for key, provider in _TELLING.items() if key in service] + ["apisix"] * ("routeRef" in spec)
    provider = spec.text("provider") or result.defaults.get("provider") or next(iter(told), "")
    if not provider:
        result.ledger.refuse(
            f"{spec.path}.provider is not set, so Flagger's flag -mesh-provider decides. Give it as `provider` in "
            "rollout_resource_defaults. Flagger's own default is istio."
        )
    elif provider.partition(":")[0] not in PROVIDERS:
        result.ledger.refuse(f"{spec.path}.provider: no router drives {provider}. Use one of: {', '.join(PROVIDERS)}.")
        return ""
    return str(provider)


def _autoscaler(result: Translation, reference: Fields) -> None:
    reference.skip("apiVersion", "kind", "name")  # a release finds it
    replicas = reference.section("primaryScalerReplicas")
    scaler = filled(
        min=replicas.count("minReplicas"),
        max=replicas.count("maxReplicas"),
        queries=reference.labels("primaryScalerQueries"),
    )
    result.set(primary={**result.variables.get("primary", {}), **filled(scaler=scaler)})


def _tolerance(result: Translation, analysis: Fields) -> None:
    keys = ("canaryReadyThreshold", "primaryReadyThreshold")
    needed = [100 if (found := analysis.get(key, values.percentage)) is None else found for key in keys]
    result.set(tolerance=f"{100 - max(needed)}%" if max(needed) < 100 else None)
    if needed[0] != needed[1]:
        analysis.note(
            keys[needed[1] < needed[0]], f"one tolerance holds for both sides, so {max(needed)}% must be ready."
        )


class _Ticks:
    """Each tick is a round of one `sequence` check. It has one name in all the steps, and so one count of failures."""

    def __init__(self, result: Translation, analysis: Fields, provider: str, metrics: Metrics) -> None:
        self._result, self._analysis, self._provider = result, analysis, provider.partition(":")[0]
        self._interval = spelt(max(analysis.seconds("interval") or _TICK, _SHORTEST_TICK))
        self._threshold = analysis.count("threshold") or 1
        self._hooks, self._metrics = Webhooks(result, analysis.sections("webhooks")), metrics
        self._steps: list[Json] = []
        self._tick: list[Json] = []  # what each asks, in order
        self._made: list[Json] = []  # the distinct checks, which steps share

    def translate(self, skipped: bool) -> None:
        hooks, analysis = self._hooks, self._analysis
        if gates := hooks.of("confirm-rollout"):
            self._steps.append(
                {"name": "confirm", "pods": 0, "weight": 0, "checks": [self._check([], gates, first=True)]}
            )
        if skipped:
            analysis.skip(*analysis.given)
            self._result.ledger.note("With the analysis skipped, the new pods get all the traffic once they are ready.")
            self._result.set(steps=[*self._steps, {"pods": "100%", "weight": 0}])
            return
        self._tick = [*hooks.of("rollout"), *self._metrics.checks(analysis.sections("metrics"))]
        iterations = analysis.count("iterations") or _ITERATIONS * (self._provider == "kubernetes")
        before = hooks.of("pre-rollout")
        gates = [] if iterations else hooks.of("confirm-traffic-increase")
        if before or gates:
            self._steps.append(
                {"name": "before", "pods": "100%", "weight": 0, "checks": [self._check(before, gates, first=True)]}
            )
        if iterations:
            self._iterate(iterations)
        else:
            self._raise_weights()
        self._result.set(steps=self._steps)
        if len(self._made) == 1 and all("checks" in step for step in self._steps):
            self._result.set(checks=self._made, steps=[_without_checks(step) for step in self._steps])

    def _iterate(self, iterations: int) -> None:
        analysis, gates = self._analysis, self._hooks.of("confirm-promotion")
        for key in ("stepWeight", "stepWeights", "maxWeight", "stepWeightPromotion", "sessionAffinity"):
            analysis.note(key, "Flagger too ignores it where there are iterations.")
        if self._provider == "kubernetes":
            for key in ("match", "mirror", "mirrorWeight"):
                analysis.note(key, "Flagger too ignores it with the provider kubernetes.")
            self._result.ledger.note(
                "The Service leads to the canary while the primary rolls. Flagger never does that."
            )
            self._add({"weight": 0}, gates, iterations)
        elif match := [_match(entry, self._provider) for entry in analysis.sections("match")]:
            for key in ("mirror", "mirrorWeight"):
                analysis.note(key, "Flagger too ignores it beside `match`.")
            self._add({"match": match}, gates, iterations)
        else:
            self._add(filled(weight=0, mirror=self._mirror()), gates, iterations)
            self._add({"weight": 100}, gates)

    def _raise_weights(self) -> None:
        analysis, hooks = self._analysis, self._hooks
        analysis.refuse("match", "weights within a match cannot be kept. Give iterations, for an A/B test.")
        if 0 < (analysis.count("stepWeightPromotion") or 0) < 100:
            analysis.refuse(
                "stepWeightPromotion", "the traffic returns at once, when the primary is whole. Take it out."
            )
        if mirror := self._mirror():
            self._add({"mirror": mirror}, [])
        weights, sticky = _weights(analysis), self._sticky()
        for number, weight in enumerate(weights, 1):
            gates = hooks.of("confirm-promotion" if number == len(weights) else "confirm-traffic-increase")
            self._add(filled(weight=weight, sticky=sticky and weight < 100), gates)

    def _mirror(self) -> int | None:
        analysis = self._analysis
        mirrors, percent = analysis.flag("mirror"), analysis.get("mirrorWeight", values.percentage)
        if self._provider not in _MIRRORS:
            analysis.note("mirror", f"Flagger too mirrors nothing with {self._provider or 'this provider'}.")
            return None
        return ((self._provider == "istio" and percent) or 100) if mirrors else None

    def _sticky(self) -> bool:
        if self._provider not in _MIRRORS:
            self._analysis.note("sessionAffinity", "Flagger too keeps sessions only on Istio and Gateway API.")
            return False
        self._analysis.note("sessionAffinity", "`sticky` keeps the clients of both sides, with a cookie of its own.")
        return "sessionAffinity" in self._analysis

    def _add(self, state: Json, gates: list[Json], rounds: int = 1) -> None:
        step = {**state, "pods": "100%"}
        if self._tick or gates or self._hooks.of("rollback"):
            self._steps.append({**step, "checks": [self._check(self._tick, gates, rounds)]})
        else:
            self._steps.append({**step, "pause": spelt(rounds * values.duration(self._interval, "interval"))})

    def _check(self, members: list[Json], gates: list[Json], rounds: int = 1, first: bool = False) -> Json:
        """`first`: before any traffic there is nothing to let pass, so it asks at once."""
        check = {
            "name": "analysis",
            **filled(interval=self._interval, initial_delay=None if first else self._interval),
            **filled(rounds=rounds if rounds > 1 else None, failure_limit=self._threshold - 1 or None),
            **{"span": "release", "on_no_data": "count"},
            **filled(abort_if=self._hooks.of("rollback")),
            "sequence": members,
            **filled(gates=gates),
        }
        if check not in self._made:
            self._made.append(check)
        return self._made[self._made.index(check)]


def _without_checks(step: Json) -> Json:
    return {key: value for key, value in step.items() if key != "checks"}


def _weights(analysis: Fields) -> list[int]:
    step, most = (analysis.get(key, values.percentage) for key in ("stepWeight", "maxWeight"))
    listed = analysis.get("stepWeights", _percentages) or []
    if step:  # the last of the list is then the maximum
        most = listed[-1] if listed else most or 100
        return [min(weight, 100) for weight in range(step, most + step, step)]
    if not listed:
        analysis.ledger.refuse(f"{analysis.path}: give stepWeight, stepWeights or iterations. Flagger too needs one.")
    return listed


def _percentages(value: Any, what: str) -> list[int]:
    weights = [values.percentage(each, what) for each in values.listed(value, what)]
    if weights != sorted(set(weights)):
        raise InvalidInput(f"{what}: each weight must be above the one before it.")
    return weights


def _match(entry: Fields, provider: str) -> Json:
    entry.refuse("sourceLabels", "a match tests the request, and not the pod that sent it. Use a header.")
    headers, parameters = (_tests(entry.section(key), provider) for key in ("headers", "queryParams"))
    if provider == "nginx" and isinstance(headers.get("cookie"), str):
        return filled(cookies={headers.pop("cookie"): "always"}, headers=headers, query_params=parameters)
    return filled(headers=headers, query_params=parameters)


def _tests(named: Fields, provider: str) -> Json:
    tests: Json = {}
    for name in named.given:
        given = named.section(name)
        test = filled(**{how: given.text(how) for how in ("exact", "prefix", "regex", "suffix")})
        if provider == "contour" and (part := test.get("prefix") or test.get("suffix")):  # Flagger asks for `contains`
            test = {"regex": f".*{re.escape(part)}.*"}
        elif provider == "nginx" and "regex" in test:
            test.update(searching(test["regex"]))
        elif "suffix" in test:
            test["regex"] = f".*{re.escape(test.pop('suffix'))}"
        tests[name] = test["exact"] if test.keys() == {"exact"} else test
    return tests
