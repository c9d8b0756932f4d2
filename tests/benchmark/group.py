"""A group of many workloads, against one of them alone."""

from __future__ import annotations

import itertools
from statistics import median

from tests.benchmark.rig import RELEASE, STEPS, Table, fresh_app, measured
from tests.sandbox import Sandbox
from tests.support import groups, manifests
from tests.support.waiting import wait_for

MEMBERS, PODS = 20, 2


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
            found[way].append(measured(RELEASE, variables))
            wait_for(lambda: len(app.api.list("Pod", ns)) == MEMBERS * PODS, 180, "the old pods to go")
    rows = [
        (way, *(f"{median(getattr(u, key) for u in found[way]):.1f}" for key in ("seconds", "cpu"))) for way in ways
    ]
    one, many = (median(usage.seconds for usage in usages) for usages in found.values())
    goal = f"the group takes at most 3 times as long as one workload ({many / one:.1f})"
    return Table(("Release", "Median, s", "CPU, s"), rows, {goal: many <= 3 * one})
