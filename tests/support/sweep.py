"""The kill sweep: stop a run before or after one of its writes, look at what it left, and recover.

A router, kind or strategy joins with one line: `TestKillSweep = kill_sweep(Scenario(install))`.
"""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import os
import random
from collections.abc import Callable

import pytest

from tests.sandbox import Sandbox
from tests.support.app import RECORD, SAFE_SETTLE, App, ended, temporary_namespace
from tests.support.fault_proxy import Answer, Call, FaultProxy
from tests.support.load import Reply

OLD, NEW = "shop:v1", "shop:v2"
ENDINGS = {"promotion": 50, "abort": 14}  # with about how many writes each makes
MOMENTS = ("before", "after")
RECOVERIES = ("release", "abort")
SOAK_RATE = 20  # requests a second


def http_route_receivers(app: App) -> set[str]:
    """The Services that get traffic: an HTTPRoute's weighted backends or, with no route, the Service itself."""
    rules = [rule for route in app.api.list("HTTPRoute", app.namespace) for rule in route["spec"]["rules"]]
    weighted = {backend["name"] for rule in rules for backend in rule["backendRefs"] if backend.get("weight", 1)}
    return weighted or ({app.name} if app.get("Service", app.name) else set())


def only_the_image_changed(app: App, promoted: bool) -> None:
    app.assert_clean(NEW if promoted else OLD)


@dataclasses.dataclass
class Scenario:
    """`install` creates the objects and may change `app.variables`, which start as shop:v2 in one step of 50%."""

    install: Callable[[App], object]
    receivers: Callable[[App], set[str]] = http_route_receivers
    check_end: Callable[[App, bool], None] = only_the_image_changed
    loaded: bool = True  # whether Traefik serves it at app.host, so that the soak can count failed requests
    sample: int = 2  # points in CI; PD_SWEEP_SAMPLE overrides it
    real_playbook: bool = False


@dataclasses.dataclass(frozen=True)
class Point:
    ending: str
    moment: str
    recovery: str
    write: int  # from 1

    def __str__(self) -> str:
        return f"{self.ending}-{self.moment}-{self.write}-then-{self.recovery}"


@dataclasses.dataclass
class Outcome:
    reached: bool
    requests: int = 0
    failed: list[Reply] = dataclasses.field(default_factory=list)


def changes_state(call: Call) -> bool:
    """An Event changes nothing that a later run reads, so the points on either side of it stand for it."""
    return call.is_write and not call.path.endswith("/events")


class Guillotine:
    """From the chosen point on, none of a run's calls reaches the API server."""

    def __init__(self, proxy: FaultProxy, point: Point) -> None:
        self.fallen = False
        self.on_fall: Callable[[], None] = lambda: None
        self._point, self._writes = point, 0
        proxy.before, proxy.after = self._before, self._after

    def _before(self, call: Call) -> Answer | None:
        self._writes += changes_state(call) and not self.fallen
        return self._judge(call, "before")

    def _after(self, call: Call) -> Answer | None:
        return self._judge(call, "after")

    def _judge(self, call: Call, moment: str) -> Answer | None:
        if (
            not self.fallen
            and changes_state(call)
            and (moment, self._writes) == (self._point.moment, self._point.write)
        ):
            self.fallen = True
            self.on_fall()
        return Answer(418) if self.fallen else None  # a status that no client retries


def assert_traffic_has_pods(app: App, scenario: Scenario) -> None:
    for name in scenario.receivers(app):
        slices = app.api.list("EndpointSlice", app.namespace, {"kubernetes.io/service-name": name})
        endpoints = [endpoint for item in slices for endpoint in item.get("endpoints") or []]
        assert any(endpoint["conditions"].get("ready") for endpoint in endpoints), f"{name} has traffic and no pod"


def run_point(sandbox: Sandbox, scenario: Scenario, point: Point, under_load: bool = False) -> Outcome:
    with temporary_namespace(sandbox.api) as namespace, contextlib.ExitStack() as stack:
        app = App(sandbox, namespace)
        app.variables.update(image=NEW, steps=[50], settle=SAFE_SETTLE if under_load else 0)
        scenario.install(app)
        load = stack.enter_context(app.load(rate=SOAK_RATE)) if under_load else None
        if point.ending == "abort":
            ended(app.run("release", until_step=len(app.variables["steps"])), "waiting")
        if not _kill(app, scenario, point):
            return Outcome(reached=False)
        assert_traffic_has_pods(app, scenario)
        promotes = _should_promote(app, point)
        run = (app.play if scenario.real_playbook else app.run)(point.recovery)
        assert run.result["phase"] in ("promoted" if promotes else "aborted", "unchanged"), f"{point}\n{run.output}"
        assert run.rc == 0 or (point.recovery, promotes) == ("release", False), f"{point}\n{run.output}"
        assert_traffic_has_pods(app, scenario)
        scenario.check_end(app, promotes)
        if load:
            app.await_share("v2", 100 * promotes, count=20)
    return Outcome(True, load.total, load.failed) if load else Outcome(True)


def _kill(app: App, scenario: Scenario, point: Point) -> bool:
    command = "release" if point.ending == "promotion" else "abort"
    with FaultProxy(app.sandbox) as proxy:
        guillotine = Guillotine(proxy, point)
        if scenario.real_playbook:
            running = app.start(command, kubeconfig=proxy.kubeconfig)
            guillotine.on_fall = running.kill
            run = running.wait()
        else:
            run = app.run(command, kubeconfig=proxy.kubeconfig)
    assert guillotine.fallen or run.rc == 0, run.output
    return guillotine.fallen


def _should_promote(app: App, point: Point) -> bool:
    """A recorded abort is never reversed, and a hand-back that has begun is always finished."""
    record = app.record() if app.api.list("ConfigMap", app.namespace, RECORD) else {"stage": None, "phase": None}
    if point.recovery == "release":
        return record["stage"] != "aborting"
    return record["stage"] == "handing_back" or record["phase"] == "promoted"


def kill_sweep(scenario: Scenario) -> type:
    """A test class: a seeded sample of the points, and all of them under the mark `soak`."""
    chance = random.Random(scenario.install.__qualname__ + scenario.install.__module__)
    points = [
        Point(ending, chance.choice(MOMENTS), chance.choice(RECOVERIES), chance.randint(1, ENDINGS[ending]))
        for ending in itertools.islice(
            itertools.cycle(ENDINGS), int(os.environ.get("PD_SWEEP_SAMPLE", scenario.sample))
        )
    ]

    class KillSweep:
        @pytest.mark.parametrize("point", points, ids=str)
        def test_sample(self, sandbox, point):
            while not run_point(sandbox, scenario, point).reached:  # this scenario makes fewer writes
                assert point.write > 1
                point = dataclasses.replace(point, write=point.write // 2)

        @pytest.mark.soak
        @pytest.mark.timeout(3600)
        @pytest.mark.parametrize("start", [1, 2])  # odd and even writes, so that more can run side by side
        @pytest.mark.parametrize("recovery", RECOVERIES)
        @pytest.mark.parametrize("moment", MOMENTS)
        @pytest.mark.parametrize("ending", ENDINGS)
        def test_every_point(self, sandbox, record_property, ending, moment, recovery, start):
            outcomes = {}
            for write in itertools.count(start, 2):
                point = Point(ending, moment, recovery, write)
                if not (outcome := run_point(sandbox, scenario, point, scenario.loaded)).reached:
                    break
                outcomes[point] = outcome
                record_property("sweep", (1, outcome.requests, len(outcome.failed)))
            assert outcomes
            lost = [f"{point}: {outcome.failed}" for point, outcome in outcomes.items() if outcome.failed]
            assert not lost, "\n".join(lost)

    return KillSweep
