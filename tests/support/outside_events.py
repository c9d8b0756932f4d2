"""The sweep of outside events: at one wait of a release, someone does one thing. Whatever the ending,

- the phase that each run reports is true;
- no route is left on a dead or missing Service while the other side could serve;
- the next command that a run prints works, once the cause has been mended.
"""

from __future__ import annotations

import copy
import dataclasses
import random
import re
import shlex
from collections.abc import Callable

from ansible_collections.progressive.delivery.plugins.module_utils._state.events import Waiting
from tests.support import manifests, workloads
from tests.support.app import RECORD, App
from tests.support.direct import DirectRun, run_direct
from tests.support.routes import ready_pods, receivers
from tests.support.waiting import wait_for
from tests.support.workloads import NEW, OLD

REPLICAS = 4
MOST_RUNS = 4
USUAL_WAITS = 10  # about how many a release has
SCENARIOS: dict[str, tuple[str, dict]] = {
    "surge": ("deployment", {"routes": None}),
    "replace": ("deployment", {"routes": None, "strategy": "replace"}),
    "pinned": ("deployment", {"routes": None, "isolation": "pin"}),
    "statefulset": ("statefulset", {}),
}


@dataclasses.dataclass(frozen=True)
class Event:
    happen: Callable[[App], object]
    mend: Callable[[App], object] = lambda _app: None


def _crash(service: str) -> Event:
    def happen(app: App) -> None:
        names = ready_pods(app, service)
        for pod in app.pods():
            if pod["metadata"]["name"] in names:
                app.break_pod(pod)
        wait_for(lambda: not names & ready_pods(app, service), 30, "the crash")

    def mend(app: App) -> None:
        for pod in app.pods():
            if "crash" in pod["metadata"].get("annotations", {}).values():
                app.api.delete("Pod", app.namespace, pod["metadata"]["name"])

    return Event(happen, mend)


def _deleted(kind: str | None, name: str) -> Event:
    """None is the workload's kind. What the user had is mended by applying it again."""

    def happen(app: App) -> None:
        if app.get(kind or app.kind, name):
            app.api.delete(kind or app.kind, app.namespace, name)
            if kind != "HTTPRoute" and app.get("Service", name):
                wait_for(lambda: not ready_pods(app, name), 30, "its endpoints to go")

    return Event(happen, lambda app: _apply_again(app, (kind or app.kind).rpartition("/")[2], name))


def _apply_again(app: App, kind: str, name: str) -> None:
    if original := app.originals.get((kind, name)):
        spec = {key: value for key, value in original["spec"].items() if not key.startswith("clusterIP")}
        item = manifests.resource(original["apiVersion"], kind, app.namespace, name, spec=spec)
        app.api.apply(item, manager="owner", force=True)


def _copy_route(app: App) -> None:
    """As `kubectl get -o yaml`, another name, and `kubectl create`."""
    route = copy.deepcopy(app.get("HTTPRoute"))
    kept = {key: route["metadata"][key] for key in ("labels", "annotations") if key in route["metadata"]}
    route["spec"]["hostnames"] = [f"copy.{app.host}"]
    app.api.create({**route, "metadata": {"name": "copy", "namespace": app.namespace, **kept}, "status": None})


def _rename_route(app: App) -> None:
    _copy_route(app)
    app.api.delete("HTTPRoute", app.namespace, "web")


def _add_route(app: App, service: str = "web") -> None:
    route = manifests.http_route(app.namespace, "second", service)
    route["spec"]["hostnames"] = [f"second.{app.host}"]
    app.api.create(route)


def _add_service(app: App) -> None:
    app.api.create(manifests.service(app.namespace, "second", {"app": "web"}))
    wait_for(lambda: ready_pods(app, "second"), 30, "its endpoints")
    _add_route(app, "second")


def _rename_service(app: App) -> None:
    app.api.create(manifests.service(app.namespace, "renamed", {"app": "web"}))
    wait_for(lambda: ready_pods(app, "renamed"), 30, "its endpoints")
    app.api.apply(manifests.http_route(app.namespace, service="renamed"), manager="owner", force=True)
    app.api.delete("Service", app.namespace, "web")


def _edit_service(name: str) -> Event:
    def happen(app: App) -> None:
        if app.get("Service", name):
            app.patch("Service", name, {"spec": {"selector": {"app": "nothing"}}})
            wait_for(lambda: not ready_pods(app, name), 30, "its endpoints to go")

    return Event(happen, lambda app: _apply_again(app, "Service", name))


def _set_paused(app: App, paused: bool | None) -> None:
    if app.kind.endswith("/Deployment"):  # a StatefulSet cannot be paused
        workloads.change(app, {"paused": paused})


def _delete_record(app: App) -> None:
    for record in app.api.list("ConfigMap", app.namespace, RECORD):
        app.api.delete("ConfigMap", app.namespace, record["metadata"]["name"])


EVENTS = {
    "stable_crashes": _crash("web"),
    "canary_crashes": _crash("web-canary"),
    "workload_deleted": _deleted(None, "web"),
    "canary_deleted": _deleted("Deployment", "web-canary"),
    "route_added": Event(_add_route),
    "route_copied": Event(_copy_route),
    "route_renamed": Event(_rename_route),
    "route_applied_again": Event(lambda app: _apply_again(app, "HTTPRoute", "web")),
    "route_deleted": _deleted("HTTPRoute", "web"),
    "service_added": Event(_add_service),
    "service_renamed": Event(_rename_service),
    "service_edited": _edit_service("web"),
    "service_deleted": _deleted("Service", "web"),
    "canary_service_edited": _edit_service("web-canary"),
    "canary_service_deleted": _deleted("Service", "web-canary"),
    "scaled_up": Event(lambda app: workloads.change(app, {"replicas": REPLICAS + 2})),
    "scaled_down": Event(lambda app: workloads.change(app, {"replicas": REPLICAS - 1})),
    "paused": Event(lambda app: _set_paused(app, True), lambda app: _set_paused(app, None)),
    "restarted": Event(workloads.restart),
    "record_deleted": Event(_delete_record),
}


@dataclasses.dataclass(frozen=True)
class Point:
    scenario: str
    event: str
    wait: int  # from 1; the gate counts as one

    def __str__(self) -> str:
        return f"{self.scenario}-{self.event}-{self.wait}"


def sample(size: int, seed: str) -> list[Point]:
    """Every event comes up before any comes twice, and the scenarios take turns."""
    chance = random.Random(seed)
    events, scenarios = chance.sample(list(EVENTS), len(EVENTS)), list(SCENARIOS)
    return [
        Point(
            scenarios[(number + number // len(events)) % len(scenarios)],
            events[number % len(events)],
            chance.randint(1, USUAL_WAITS),
        )
        for number in range(size)
    ]


class _Meddler:
    """Hears a run's progress, and acts as the chosen wait begins."""

    def __init__(self, app: App, point: Point) -> None:
        self._app, self._point, self._waits, self._last = app, point, 0, None

    @property
    def has_acted(self) -> bool:
        return self._waits >= self._point.wait

    def hear(self, event: object) -> None:
        what = event.what if isinstance(event, Waiting) else None
        begins, self._last = what and what != self._last, what
        if begins:
            self.wait_begins()

    def wait_begins(self) -> None:
        self._waits += 1
        if self._waits == self._point.wait:
            EVENTS[self._point.event].happen(self._app)


def run_point(app: App, point: Point, wait_timeout: int = 60) -> str | None:
    """The phases of the runs that it took, or None if the release has fewer waits."""
    kind, variables = SCENARIOS[point.scenario]
    workloads.install(app, kind, routed=True, replicas=REPLICAS)
    steps = [{"weight": 50, "pause": 1}, {"weight": 50, "pause": "approve"}]
    meddler, phases, clock = _Meddler(app, point), [], getattr(app, "clock", None)
    command, given = "release", app.rollout_variables(image=NEW, steps=steps, settle=1, **variables)
    for _run in range(MOST_RUNS):
        run = run_direct(command, given | {"rollout_wait_timeout": wait_timeout}, False, clock, meddler.hear)
        phases.append(run.result["phase"])
        _assert_true(app, run)
        _assert_no_needless_outage(app, run)
        if not (printed := re.search(r"^Next: ansible-playbook progressive.delivery.(\w+)(.*)", run.output, re.M)):
            return " then ".join(phases) if meddler.has_acted else None
        command, given = printed[1], dict(word.split("=", 1) for word in shlex.split(printed[2]) if word != "-e")
        if run.result["phase"] == "waiting":
            meddler.wait_begins()
        else:
            assert meddler.has_acted and phases.count("failed") == 1, run.output
            EVENTS[point.event].mend(app)
    raise AssertionError(f"the printed commands lead to no end: {phases}\n{run.output}")


def _with_traffic(app: App) -> set[str]:
    return {name for route in app.api.list("HTTPRoute", app.namespace) for name in receivers(route)}


def _serves(app: App, service: str) -> bool:
    return bool(app.get("Service", service) and ready_pods(app, service))


def _assert_true(app: App, run: DirectRun) -> None:
    phase, dead = run.result["phase"], {name for name in _with_traffic(app) if not _serves(app, name)}
    assert phase in ("promoted", "aborted", "waiting", "failed"), run.output
    if phase == "failed":
        assert run.rc != 0, run.output
        changed = not app.get(app.kind) or f"another pod template, with {app.image()}" in run.result["message"]
        assert "Next: " in run.output or dead or changed, run.output
        return
    assert not dead, run.output
    if phase == "waiting":
        assert (run.rc, app.record()["stage"]) == (0, "stepping"), run.output
        return
    version, other = (NEW, OLD) if phase == "promoted" else (OLD, NEW)
    app.assert_nothing_left()
    backends = [
        rule["backendRefs"] for item in app.api.list("HTTPRoute", app.namespace) for rule in item["spec"]["rules"]
    ]
    assert all(app.get("Service", backend["name"]) for rule in backends for backend in rule), run.output
    assert app.image() == version, run.output
    behind_routes = {pod for name in _with_traffic(app) for pod in ready_pods(app, name)}
    assert not behind_routes & set(workloads.names(app, other)), run.output


def _assert_no_needless_outage(app: App, run: DirectRun) -> None:
    for route in app.api.list("HTTPRoute", app.namespace):
        if not all(_serves(app, name) for name in receivers(route)):
            assert not any(_serves(app, name) for name in ("web", "web-canary")), run.output
