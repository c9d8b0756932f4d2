"""Argo's steps are changes and ours are states. A walk keeps the state, and makes a step wherever Argo would stop."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from ....module_utils._input import values
from ....module_utils._model.documents import Json
from ....module_utils._model.steps import APPROVE, Amount
from ..fields import Fields, filled, spelt
from ..translation import Translation
from .analysis import Analyses
from .routing import Routing

_TESTS = ("exact", "prefix", "regex")
_OWN_NAMES = "an experiment's pods and Services get the release's own labels and names."
_EVERY_REQUEST: list[Any] = [{"path": {"prefix": "/"}}]


class Walk:
    def __init__(self, result: Translation, canary: Fields, routing: Routing, replicas: int | None) -> None:
        """`replicas` is None where an autoscaler may set it. A share of the pods then never becomes a count."""
        self._result, self._canary, self._routing, self._replicas = result, canary, routing, replicas
        self._analyses, self._least_pods = Analyses(result), canary.count("minPodsPerReplicaSet") or 1
        self._weight = 0
        self._scale: Amount | None = None
        self._headers: dict[str, list[Json]] = {}  # by the route's name
        self._mirrors: dict[str, int] = {}
        self._changed: set[str] = set()  # since the last step was made
        self._steps: list[tuple[int, Json]] = []  # each with the last of Argo's that it covers

    def translate(self) -> None:
        background = self._canary.section("analysis")
        start = background.count("startingStep") or 0
        checks = self._analyses.in_background(background)
        given = self._canary.sections("steps")
        for index, step in enumerate(given):
            self._take(index, step)
        if not given:
            self._steps.append((0, {"pods": "100%"}))
        elif self._changed or not self._steps:
            self._stop(len(given) - 1)
        self._add_background(checks, start)
        steps = [step for _index, step in self._steps]
        self._result.set(steps=[step["weight"] if step.keys() == {"weight"} else step for step in steps])

    def _take(self, index: int, step: Fields) -> None:
        changes: dict[str, Callable[[Fields], None]] = {
            "setCanaryScale": self._set_scale,
            "setHeaderRoute": self._set_header_route,
            "setMirrorRoute": self._set_mirror_route,
        }
        if (weight := step.get("setWeight", values.percentage)) is not None:
            self._change(index, "weight")
            self._weight = weight
        for key, change in changes.items():
            if section := step.section(key):
                if not self._routing.routed:
                    step.refuse(key, "Argo too needs trafficRouting for it. Add that.")
                self._change(index, f"{key} {section.given.get('name')}")
                change(section)
        if plugin := step.section("plugin"):
            plugin.refuse_whole("no plugin is run. Use a `job` or `http` check, or one of rollout_hooks.")
        if experiment := step.section("experiment"):
            self._experiment(index, experiment)
        if analysis := step.section("analysis"):
            self._stop(index, checks=self._analyses.of_step(analysis))
        if pause := step.section("pause"):
            seconds = pause.seconds("duration")
            self._stop(index, pause=APPROVE if seconds is None else spelt(seconds))
        if not step.given:
            step.refuse_whole("the step is empty. A pause for a person is `pause: {}`.")

    def _change(self, index: int, what: str) -> None:
        """Argo passes through a value even where the next step changes it again."""
        if what in self._changed:
            self._stop(index - 1)
        self._changed.add(what)

    def _stop(self, index: int, state: Json | None = None, **wait: Any) -> None:
        self._steps.append((index, {**(state or self._state()), **filled(**wait)}))
        self._changed.clear()

    def _state(self) -> Json:
        match = [*self._routing.match, *(entry for entries in self._headers.values() for entry in entries)]
        mirror, pods = next(iter(self._mirrors.values()), None), self._pods()
        sticky = self._routing.sticky and 0 < self._weight < 100
        if pods is not None and not self._routing.routed:
            return {"pods": pods}
        return filled(weight=self._weight, pods=pods, match=match, mirror=mirror, sticky=sticky)

    def _pods(self) -> int | str | None:
        """None where they follow the weight, rounded up."""
        if self._scale is not None:
            return str(self._scale) if self._scale.percent else self._scale.value
        replicas, weight = self._replicas, self._weight
        if self._routing.routed:
            if not replicas and self._least_pods > 1:
                self._canary.note("minPodsPerReplicaSet", "the replicas are not fixed, so the pods follow the weight.")
            too_few = replicas and weight and self._least_pods > Amount(weight, percent=True).of(replicas)
            return self._least_pods if too_few else None
        if not replicas or replicas == 1 or weight in (0, 100):
            return None
        nearest = min(max((replicas * weight + 50) // 100, 1), replicas - 1)
        return None if nearest == Amount(weight, percent=True).of(replicas) else f"{100 * nearest // replicas}%"

    def _set_scale(self, scale: Fields) -> None:
        pods, percent = scale.count("replicas"), scale.get("weight", values.percentage)
        if scale.flag("matchTrafficWeight") or (pods is None and percent is None):
            self._scale = None
        else:
            self._scale = Amount(percent or 0, percent=True) if pods is None else Amount(pods)
        if pods and self._replicas and pods > self._replicas:
            scale.note("replicas", "the canary gets no more pods than the workload has.")

    def _set_header_route(self, route: Fields) -> None:
        on_alb = "alb" in self._routing.routers
        tests = [
            (entry.text("headerName", required=True), _test(entry.section("headerValue", required=True), on_alb))
            for entry in route.sections("match")
        ]
        # Istio and APISIX take any of them; the load balancer and Gateway API need all.
        together = on_alb or "plugins" in self._routing.routers
        if together and len(dict(tests)) < len(tests):
            route.refuse("match", "it tests one header twice. Keep one test.")
        entries = [dict(tests)] if tests and together else [{name: test} for name, test in tests]
        self._headers[route.text("name", required=True)] = [{"headers": headers} for headers in entries]

    def _set_mirror_route(self, route: Fields) -> None:
        name, percent = route.text("name", required=True), route.get("percentage", values.percentage)
        self._mirrors.pop(name, None)
        if match := route.entries("match"):
            self._mirrors[name] = 100 if percent is None else percent
        if match and match != _EVERY_REQUEST:
            route.refuse("match", "a mirror takes its share of all requests. Match on `path: {prefix: /}` alone.")
        elif len(self._mirrors) > 1:
            route.refuse("name", "only one mirror can run at a time. End the other first.")

    def _experiment(self, index: int, experiment: Fields) -> None:
        """The canary's pods stand for those of a `canary` template, and a baseline for those of a `stable` one."""
        experiment.skip("analysisRunMetadata", "scaleDownDelaySeconds")
        sides: dict[str, list[tuple[int, int]]] = {"canary": [], "stable": []}
        tags = {}
        for template in experiment.sections("templates"):
            side = template.choice("specRef", sides, "canary")
            tags[template.text("name", required=True)] = "baseline" if side == "stable" else side
            sides[side].append((template.count("replicas") or 1, template.get("weight", values.percentage) or 0))
            for key in ("selector", "metadata"):
                template.refuse(key, _OWN_NAMES)
            if service := template.section("service"):  # an empty one asks for a Service too
                service.refuse_whole(_OWN_NAMES)
        checks, ends = self._analyses.of_experiment(experiment, tags)
        pause = spelt(experiment.seconds("duration")) or (None if ends else APPROVE)
        state, (new, old) = self._state(), sides.values()
        if len(new) != 1 or old not in ([], new):
            experiment.refuse("templates", "give one canary, alone or with one stable of the same replicas and weight.")
            return
        ((pods, weight),) = new
        if self._changed:
            self._stop(index - 1)
        if old and (self._weight or self._scale):
            experiment.refuse("templates", "a baseline gets what the canary has, so it must come before any setWeight.")
        elif old:
            state = {"experiment": filled(pods=pods, weight=weight or None), **_without(state, "weight", "pods")}
        else:
            running = self._scale or Amount(self._weight, percent=True)
            total = self._weight + weight if self._routing.routed else None
            if running.percent and running.value and not self._replicas:
                together: int | str = f"{min(running.value + weight, 100)}%"
                experiment.note("templates", "the canary takes the experiment's weight on top, with pods to match.")
            else:
                together = running.of(self._replicas or 1) + pods
                experiment.note("templates", "the canary takes the experiment's pods and weight on top of its own.")
            state = {**_without(state, "weight"), **filled(weight=total, pods=together)}
        self._stop(index, state, pause=pause, checks=checks)

    def _add_background(self, checks: list[Json], start: int) -> None:
        steps = [step for index, step in self._steps if index >= start] or [self._steps[-1][1]]
        once = [check for check in checks if "job" in check and "span" not in check]
        throughout = [check for check in checks if check not in once]
        everywhere = len(steps) == len(self._steps)
        self._result.set(checks=throughout if everywhere else None)
        for step in steps:
            added = [*(once if step is steps[0] else []), *([] if everywhere else throughout)]
            step.update(filled(checks=[*step.get("checks", []), *added]))


def _test(value: Fields, wildcards: bool) -> Any:
    tests = filled(**{how: value.text(how) for how in _TESTS})
    exact = tests.get("exact", "")
    if wildcards and re.search(r"[*?]", exact):  # which the load balancer expands
        if re.fullmatch(r"[^*?]+\*", exact):
            return {"prefix": exact[:-1]}
        return {"regex": re.escape(exact).replace(r"\*", ".*").replace(r"\?", ".")}
    return exact if tests.keys() == {"exact"} else tests


def _without(state: Json, *keys: str) -> Json:
    return {key: value for key, value in state.items() if key not in keys}
