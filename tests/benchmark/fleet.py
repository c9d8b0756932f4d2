"""Many workloads in one play, against one run for each."""

from __future__ import annotations

import tempfile
from pathlib import Path
from statistics import median

from tests.benchmark.rig import RELEASE, STEPS, Table, await_rest, fresh_app, measured
from tests.sandbox import Sandbox
from tests.support import fleet

WORKLOADS = 50
PODS = 2
FORKS = 25


def measure(sandbox: Sandbox, runs: int) -> Table:
    names = [f"web{number}" for number in range(WORKLOADS)]
    with fresh_app(sandbox) as app, tempfile.TemporaryDirectory() as folder:
        app.install(*fleet.workloads(app.namespace, names, PODS))
        variables = app.rollout_variables(steps=STEPS, workload=None, wait_timeout="10m")
        singles = [
            measured(RELEASE, {**variables, "rollout_workload": name, "rollout_image": "shop:v2"})
            for name in names[:runs]
        ]
        inventory = fleet.write_inventory(Path(folder), {name: {"rollout_workload": name} for name in names})
        variables.update(rollout_hosts="shop", rollout_image="shop:v3")
        together = measured(RELEASE, variables, [*inventory, "--forks", str(FORKS)])
        await_rest(app, "shop:v3", WORKLOADS * PODS)
        app.assert_nothing_left()
    seconds, cpu = (WORKLOADS * median(getattr(run, figure) for run in singles) for figure in ("seconds", "cpu"))
    rows = [
        (f"{WORKLOADS} times the median of {len(singles)} single runs", f"{seconds:.0f}", f"{cpu:.0f}"),
        (f"one play with {FORKS} forks", f"{together.seconds:.0f}", f"{together.cpu:.0f}"),
    ]
    goal = f"less than a third of the single runs ({together.seconds / seconds:.2f})"
    return Table((f"{WORKLOADS} workloads", "Wall, s", "CPU, s"), rows, {goal: together.seconds < seconds / 3})
