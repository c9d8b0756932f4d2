"""One release three ways, taking turns, on loopback and 50 ms away: this collection, kubernetes.core, and the floor."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterator
from statistics import median, median_low

from tests.benchmark.line import FAR, Counts, Line
from tests.benchmark.rig import HERE, RELEASE, STEPS, Table, Usage, await_rest, fresh_app, measured, usage_of
from tests.sandbox import Sandbox
from tests.sandbox.processes import ROOT
from tests.support.app import App

PODS = 10


def collection(app: App, image: str, kubeconfig: str) -> Usage:
    return measured(RELEASE, app.rollout_variables(image=image, steps=STEPS), env={"KUBECONFIG": kubeconfig})


def kubernetes_core(app: App, image: str, kubeconfig: str) -> Usage:
    variables = {"shop_namespace": app.namespace, "shop_image": image}
    environment = {"ANSIBLE_COLLECTIONS_PATH": str(ROOT / ".cache/benchmark"), "KUBECONFIG": kubeconfig}
    return measured(HERE / "kubernetes_core.yml", variables, env=environment)


def floor(app: App, image: str, kubeconfig: str) -> Usage:
    return usage_of([sys.executable, HERE / "floor.py", kubeconfig, app.namespace, image])


OURS, RIVAL, FLOOR = "this collection", "kubernetes.core tasks", "the floor"
WAYS = {OURS: collection, RIVAL: kubernetes_core, FLOOR: floor}
Runs = dict[str, list[tuple[Usage, Counts | None]]]


def take_turns(app: App, images: Iterator[str], runs: int, line: Line | None) -> Runs:
    found: Runs = {name: [] for name in WAYS}
    for _round, (name, release) in itertools.product(range(runs), WAYS.items()):
        usage = release(app, image := next(images), line.kubeconfig if line else app.sandbox.kubeconfig)
        await_rest(app, image, PODS)
        found[name].append((usage, line.take_counts() if line else None))
    return found


def seconds(found: Runs, name: str) -> list[float]:
    return [usage.seconds for usage, _counts in found[name]]


def rows(place: str, found: Runs) -> Iterator[tuple]:
    for name, runs in found.items():
        times, counts = seconds(found, name), [counts for _usage, counts in runs if counts]
        yield (
            *(place, name, f"{median(times):.2f}", f"{min(times):.2f} to {max(times):.2f}"),
            f"{median(usage.cpu for usage, _counts in runs):.2f}",
            f"{median(times) / median(seconds(found, FLOOR)):.1f}",
            *(map(median_low, zip(*counts, strict=True)) if counts else ("", "", "")),
        )


def goal(place: str, found: Runs, times: int) -> dict[str, bool]:
    ratios = [rival / ours for rival, ours in zip(seconds(found, RIVAL), seconds(found, OURS), strict=True)]
    each = ", ".join(f"{ratio:.2f}" for ratio in ratios)
    return {f"{place}, at least {times} times faster than kubernetes.core in every run ({each})": min(ratios) >= times}


def measure(sandbox: Sandbox, runs: int) -> Table:
    images = (f"shop:v{number}" for number in itertools.count(2))
    with fresh_app(sandbox) as app, Line(sandbox, 0) as line:
        app.install_web(replicas=PODS)
        # To warm the caches. kubernetes.core keeps one for each address.
        for release, way in ((collection, sandbox), (kubernetes_core, sandbox), (kubernetes_core, line)):
            release(app, image := next(images), way.kubeconfig)
            await_rest(app, image, PODS)
        line.take_counts()
        near = take_turns(app, images, runs, None)
        line.round_trip = FAR
        far = take_turns(app, images, runs, line)
    header = ("Round trip", "Way", "Median, s", "Range, s", "CPU, s", "Times the floor")
    return Table(
        (*header, "Calls", "Connections", "Round trips in turn"),
        [*rows("0 ms", near), *rows("50 ms", far)],
        goal("on loopback", near, 3) | goal("at 50 ms", far, 2),
    )
