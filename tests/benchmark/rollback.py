"""How long `rollback` takes from pods that all crash, beside `kubectl rollout undo`."""

from __future__ import annotations

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from tests.benchmark.rig import Table, await_rest, fresh_app, measured
from tests.sandbox import Sandbox
from tests.support.app import App, ended
from tests.support.waiting import wait_for

REPLICAS = 10


def by_playbook(app: App) -> None:
    measured("progressive.delivery.rollback", {"rollout_namespace": app.namespace, "rollout_workload": "web"})


def by_kubectl(app: App) -> None:
    for verb in ("undo", "status"):
        subprocess.run(
            ["kubectl", "rollout", verb, "-n", app.namespace, "deployment/web"], check=True, capture_output=True
        )


def go_back(app: App, way, image: str) -> tuple[float, float]:
    """The seconds until requests succeed again, and until the command has ended."""
    ended(app.run("promote_full", image=image, settle=None), "promoted")
    await_rest(app, image, REPLICAS)
    app.break_pods(image)
    wait_for(lambda: len(app.sample(10).failed) == 10, 30, "every request to fail")
    with ThreadPoolExecutor() as pool:
        start = time.monotonic()
        command = pool.submit(lambda: way(app) or time.monotonic())
        wait_for(lambda: not app.sample(10).failed, 120, "requests to succeed")
        seconds = (time.monotonic() - start, command.result() - start)
    await_rest(app, "shop:v1", REPLICAS)
    return seconds


def measure(sandbox: Sandbox, runs: int) -> Table:
    rows = []
    for title, way in {"rollback": by_playbook, "kubectl rollout undo, then status": by_kubectl}.items():
        with fresh_app(sandbox) as app:
            app.install_web(replicas=REPLICAS)
            figures = [go_back(app, way, f"shop:v{run + 2}") for run in range(runs)]
        rows.append((title, *(f"{median(column):.1f}" for column in zip(*figures, strict=True))))
    return Table(("Way", "Until requests succeed, s", "Until it ends, s"), rows, {})
