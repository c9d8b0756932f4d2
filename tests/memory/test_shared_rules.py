"""Two workloads in one rule, released at the same time."""

from __future__ import annotations

import json
import random

import pytest

from tests.support.app import ended
from tests.support.router_contract import MATCH
from tests.support.router_examples import ALB, EXAMPLES, alb_action


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", ["httproute", "alb", "istio_host", "ingressroute"])
def test_both_releases_end_and_leave_the_route_and_its_owners_as_they_were(app, name, seed):
    objects = EXAMPLES[name].objects(app.namespace, replicas=1)
    if name == "alb":
        objects[-1]["metadata"]["annotations"][ALB + "actions.mixed"] = json.dumps(alb_action(web=1, other=1), indent=1)
        objects[-1]["spec"]["rules"][0]["http"]["paths"][-1]["pathType"] = "Exact"
    app.install(*objects)
    steps, chance = [{"weight": 10, "match": MATCH[:1]}, 50], random.Random(seed)
    runs = {workload: [1, 2, None] for workload in ("web", "other")}
    while left := [workload for workload in runs if runs[workload]]:
        workload = chance.choice(left)
        if step := runs[workload].pop(0):
            ended(
                app.run("release", workload=workload, image="shop:v2", steps=steps, until_step=step, pause=3), "waiting"
            )
        elif workload == "web":
            ended(app.run("release", workload=workload, pause=3), "promoted")
        else:
            ended(app.run("abort", workload=workload), "aborted", succeeded=True)
    app.assert_clean("shop:v2")
