"""Many workloads in one play: against one run for each, and against version 0.1.0."""

from __future__ import annotations

import tempfile
from pathlib import Path
from statistics import median

from tests.benchmark.rig import RELEASE, STEPS, Table, Usage, await_rest, fresh_app, measured
from tests.sandbox import Sandbox
from tests.support import fleet
from tests.support.app import App
from tests.support.released import RELEASED_COMMITS, TODAY, Released

WORKLOADS = 50
PODS = 2
NAMES = [f"web{number}" for number in range(WORKLOADS)]
SETTLES = {"default": None, "none": 0}


def one_by_one(variables: dict, image: str, runs: int) -> Usage:
    """Estimated from a few. The first is left out: it waits for Traefik to catch up with the other routes."""
    _first, *singles = (
        measured(RELEASE, {**variables, "rollout_workload": name, "rollout_image": image}) for name in NAMES[: runs + 1]
    )
    seconds, cpu = median(run.seconds for run in singles), median(run.cpu for run in singles)
    return Usage(WORKLOADS * seconds, WORKLOADS * cpu, max(run.megabytes for run in singles))


def together(app: App, variables: dict, image: str, env: dict | None = None) -> Usage:
    with tempfile.TemporaryDirectory() as folder:
        inventory = fleet.write_inventory(Path(folder), {name: {"rollout_workload": name} for name in NAMES})
        variables = {**variables, "rollout_hosts": "shop", "rollout_image": image}
        usage = measured(RELEASE, variables, [*inventory, "--forks", str(WORKLOADS)], env)
    await_rest(app, image, WORKLOADS * PODS)
    app.assert_nothing_left()
    return usage


def measure(sandbox: Sandbox, runs: int) -> Table:
    rows, goals = [], {}
    with fresh_app(sandbox) as app:
        app.install(*fleet.workloads(app.namespace, NAMES, PODS))
        for name, settle in SETTLES.items():
            variables = app.rollout_variables(steps=STEPS, workload=None, wait_timeout="10m", settle=settle)
            apart = one_by_one(variables, f"shop:{name}1", runs)
            play = together(app, variables, f"shop:{name}2")
            share = play.seconds / apart.seconds
            rows.append(
                (name, *(f"{figure:.0f}" for figure in (apart.seconds, play.seconds, play.cpu)), f"{share:.2f}")
            )
            goals[f"less than a third of the single runs, with settle: {name}"] = share < 1 / 3
    return Table(("Settle", f"{WORKLOADS} single runs, s", "One play, s", "The play's CPU, s", "Share"), rows, goals)


def measure_cpu(sandbox: Sandbox, _runs: int) -> Table:
    """Both versions meet the same workloads, with no record of an earlier release."""
    found = {}
    with fresh_app(sandbox) as app, tempfile.TemporaryDirectory() as folder:
        versions = {"0.1.0": Released.unpack(RELEASED_COMMITS["0.1.0"], Path(folder)), "this one": TODAY}
        app.install(*fleet.workloads(app.namespace, NAMES, PODS))
        variables = app.rollout_variables(steps=STEPS, workload=None, wait_timeout="10m", start_grace=None)
        for number, (name, version) in enumerate(versions.items(), 2):
            environment = {"ANSIBLE_COLLECTIONS_PATH": str(version.collections_path)}
            found[name] = together(app, variables, f"shop:v{number}", environment)
            app.api.delete_all("ConfigMap", app.namespace)
    first, today = (usage.cpu for usage in found.values())
    rows = [(name, f"{usage.seconds:.0f}", f"{usage.cpu:.0f}") for name, usage in found.items()]
    goals = {f"at most half of version 0.1.0's CPU time ({today / first:.2f})": today <= first / 2}
    return Table(("Version", "One play, s", "The play's CPU, s"), rows, goals)
