"""How calls, CPU time and memory follow the number of pods, in a crowded namespace."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

from tests.benchmark.rig import RELEASE, STEPS, Table, Usage, await_rest, fresh_app, measured
from tests.sandbox import Sandbox
from tests.support import manifests
from tests.support.app import App
from tests.support.fault_proxy import FaultProxy

SIZES = (100, 1000)
UNRELATED = 2000
CALL_SLACK = 1.1  # a wait that is over at once opens no watch, and a conflict is retried


def crowd(app: App) -> None:
    """Half ConfigMaps and half Services: the kinds of which a release reads some, and lists all."""
    objects = []
    for name in (f"other-{number}" for number in range(UNRELATED // 2)):
        objects.append(manifests.resource("v1", "ConfigMap", app.namespace, name, data={"text": "x" * 1000}))
        objects.append(manifests.service(app.namespace, name))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(app.api.create, objects))


def release(app: App, pods: int, image: str) -> tuple[int, Usage]:
    with FaultProxy(app.sandbox) as proxy:
        variables = app.rollout_variables(image=image, steps=STEPS, kubeconfig=proxy.kubeconfig, wait_timeout="10m")
        usage = measured(RELEASE, variables)
    await_rest(app, image, pods)
    return len(proxy.calls), usage


def measure(sandbox: Sandbox, _runs: int) -> Table:
    found = {}
    with fresh_app(sandbox) as app:
        crowd(app)
        for pods in SIZES:
            app.api.delete("Deployment", app.namespace, "web")
            app.install_web(replicas=pods)
            found[pods] = release(app, pods, "shop:v2")
    (few_calls, small), (many_calls, large) = found[SIZES[0]], found[SIZES[1]]
    rows = [
        (pods, calls, f"{usage.cpu:.1f}", f"{usage.megabytes:.0f}", f"{usage.seconds:.1f}")
        for pods, (calls, usage) in found.items()
    ]
    goals = {
        "the calls do not grow with the pods": many_calls <= CALL_SLACK * few_calls,
        "CPU time grows no faster than the pods": large.cpu / small.cpu <= SIZES[1] / SIZES[0],
        "the largest process stays under 250 MB": max(small.megabytes, large.megabytes) < 250,
    }
    return Table(("Pods", "API calls", "CPU, s", "Largest process, MB", "Wall, s"), rows, goals)
