"""A group of many workloads, against one of them alone."""

from __future__ import annotations

import itertools
import os
from pathlib import Path
from statistics import median

from tests.benchmark.rig import RELEASE, STEPS, Table, fresh_app, measured
from tests.sandbox import Sandbox
from tests.support import groups, manifests
from tests.support.waiting import wait_for

MEMBERS, PODS = 20, 2


def busy_seconds() -> float:
    """Of the whole machine, since it started."""
    user, nice, system, _idle, _waiting, *interrupts = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + sum(interrupts)) / os.sysconf("SC_CLK_TCK")


def measure(sandbox: Sandbox, runs: int) -> Table:
    names, tags = [f"part{number}" for number in range(MEMBERS)], (f"v{number}" for number in itertools.count(2))
    ways = {"one workload": {"workload": names[0]}, f"a group of {MEMBERS}": {"workload": None, "workloads": names}}
    found = {way: [] for way in ways}
    with fresh_app(sandbox) as app:
        ns = app.namespace
        app.install(*(manifests.deployment(ns, name, replicas=PODS) for name in names))
        app.install(*(make(ns, name) for name in names for make in (manifests.service, groups.route)))
        for _round, (way, named) in itertools.product(range(runs), ways.items()):
            variables = app.rollout_variables(**named, image=f"shop:{next(tags)}", steps=STEPS)
            before = busy_seconds()
            usage = measured(RELEASE, variables)
            found[way].append((usage.seconds, usage.cpu, busy_seconds() - before - usage.cpu))
            wait_for(lambda: len(app.api.list("Pod", ns)) == MEMBERS * PODS, 180, "the old pods to go")
    medians = {way: [median(column) for column in zip(*figures, strict=True)] for way, figures in found.items()}
    rows = [(way, *(f"{figure:.1f}" for figure in figures)) for way, figures in medians.items()]
    one, many = (figures[0] for figures in medians.values())
    goal = f"the group takes at most 3 times as long as one workload ({many / one:.1f})"
    return Table(("Release", "Median, s", "Its CPU, s", "The sandbox's CPU, s"), rows, {goal: many <= 3 * one})
