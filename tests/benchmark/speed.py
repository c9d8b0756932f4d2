"""One release three ways, taking turns: this collection, kubernetes.core tasks, and the floor."""

from __future__ import annotations

import itertools
import time
from statistics import median

from tests.benchmark.rig import HERE, RELEASE, STEPS, Table, await_rest, fresh_app, measured
from tests.sandbox import Sandbox
from tests.sandbox.processes import ROOT
from tests.support.app import App, ended

PODS = 10


def collection(app: App, image: str) -> tuple[float, float]:
    usage = measured(RELEASE, app.rollout_variables(image=image, steps=STEPS))
    return usage.seconds, usage.cpu


def kubernetes_core(app: App, image: str) -> tuple[float, float]:
    variables = {"shop_namespace": app.namespace, "shop_image": image}
    environment = {"ANSIBLE_COLLECTIONS_PATH": str(ROOT / ".cache/benchmark")}
    usage = measured(HERE / "kubernetes_core.yml", variables, env=environment)
    return usage.seconds, usage.cpu


def floor(app: App, image: str) -> tuple[float, float]:
    started, cpu = time.monotonic(), time.process_time()
    ended(app.run("release", image=image, steps=STEPS), "promoted")
    return time.monotonic() - started, time.process_time() - cpu


WAYS = {"this collection": collection, "kubernetes.core tasks": kubernetes_core, "the floor": floor}


def measure(sandbox: Sandbox, runs: int) -> Table:
    timings: dict[str, list[tuple[float, float]]] = {name: [] for name in WAYS}
    images = (f"shop:v{number}" for number in itertools.count(2))
    with fresh_app(sandbox) as app:
        app.install_web(replicas=PODS)
        for _round in range(1 + runs):
            for name, release in WAYS.items():
                image = next(images)
                timings[name].append(release(app, image))
                await_rest(app, image, PODS)

    # The first round only warms the caches.
    seconds = {name: [wall for wall, _cpu in found[1:]] for name, found in timings.items()}
    ours, rival, least = (median(seconds[name]) for name in WAYS)
    rows = [
        (
            name,
            f"{median(found):.2f}",
            f"{min(found):.2f} to {max(found):.2f}",
            f"{median(cpu for _wall, cpu in timings[name][1:]):.2f}",
            f"{median(found) / least:.1f}",
        )
        for name, found in seconds.items()
    ]
    goal = f"at least 3 times faster than kubernetes.core ({rival / ours:.2f})"
    return Table(("Way", "Median, s", "Range, s", "CPU, s", "Times the floor"), rows, {goal: rival >= 3 * ours})
