"""How soon a canary that has all the traffic loses it when it dies."""

from __future__ import annotations

import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from tests.benchmark.rig import Table, await_rest, fresh_app
from tests.sandbox import Sandbox
from tests.support.app import App, ended
from tests.support.fault_proxy import FaultProxy
from tests.support.kruise import is_ready
from tests.support.waiting import wait_for

REPLICAS = 4
SLOW = "shop:v2-start5"  # so that the original is still rolling when the canary dies


def kill_canary_in_the_roll(app: App) -> float:
    """Returns the last moment at which one of its pods was known to be ready, which errs against the product."""

    def canary() -> list[dict]:
        return [pod for pod in app.pods() if pod["metadata"]["name"].startswith("web-canary-")]

    wait_for(lambda: app.image() == SLOW, 120, "the original to roll")
    time.sleep(0.5)
    *others, last = canary()
    for pod in others:
        app.break_pod(pod)
    alive = time.time()
    app.break_pod(last)
    while True:
        asked = time.time()
        if not any(map(is_ready, canary())):
            return alive
        alive = asked
        time.sleep(0.01)


def failover(app: App) -> float:
    with FaultProxy(app.sandbox) as proxy, ThreadPoolExecutor() as pool:
        death = pool.submit(kill_canary_in_the_roll, app)
        run = app.play("release", image=SLOW, steps=[50], kubeconfig=proxy.kubeconfig)
    if ended(run, "aborted")["reason"] != "pods_unhealthy":
        raise SystemExit(f"The release ended for another reason than its pods:\n{run.output}")
    await_rest(app, "shop:v1", REPLICAS)
    accepted = [call.time for call in proxy.writes if "/httproutes/" in call.path and call.status == 200]
    return min(moment for moment in accepted if moment > death.result()) - death.result()


def measure(sandbox: Sandbox, runs: int) -> Table:
    with fresh_app(sandbox) as app:
        app.install_web(replicas=REPLICAS)
        seconds = [failover(app) for _run in range(runs)]
    rows = [("last ready pod to the route's patch", f"{median(seconds):.3f}", f"{max(seconds):.3f}")]
    return Table(("", "Median, s", "Worst, s"), rows, {"under 1 s": max(seconds) < 1})
