"""When a load balancer's target groups are listed and unlisted. With no address in its status, AWS is not asked."""

from __future__ import annotations

import itertools
import json

import pytest

from tests.support import router_examples
from tests.support.app import ended
from tests.support.fault_proxy import Answer
from tests.support.router_contract import MATCH

SETTLE = 15


def listed(app) -> dict[str, int]:
    """The largest weight of each group that some action lists."""
    annotations = app.get("Ingress")["metadata"].get("annotations", {})
    actions = [json.loads(text) for key, text in annotations.items() if "/actions." in key]
    groups = [group for action in actions for group in action["forwardConfig"]["targetGroups"]]
    return {group["serviceName"]: group["weight"] for group in sorted(groups, key=lambda group: group["weight"])}


@pytest.fixture(name="history")
def states_of_the_ingress(app):
    app.install_web(router_examples.ingress(app.namespace, "alb", {"/": "web"}), route=False, replicas=1)
    app.variables["settle"], history = SETTLE, [(0, {})]

    def look(call):
        if call.is_write and "/ingresses/" in call.path and listed(app) != history[-1][1]:
            history.append((app.clock.now(), listed(app)))

    with app.intercept() as proxy:
        proxy.after = look
        yield history


@pytest.mark.parametrize("ending", ["release", "abort"])
@pytest.mark.parametrize(
    "steps",
    [[30], [{"match": MATCH[:1]}], [{"experiment": {"weight": 10}}, 30], [30, {"pods": 1, "weight": 0}]],
    ids=str,
)
def test_a_group_is_unlisted_only_after_a_settle_at_weight_0(app, history, steps, ending):
    app.wait_at(steps, until_step=len(steps))
    ended(app.run(ending), "promoted" if ending == "release" else "aborted", succeeded=True)
    unlisted = set()
    for (since, before), (moment, after) in itertools.pairwise(history):
        for group in before.keys() - after.keys() - {"web"}:
            assert (before[group], moment - since >= SETTLE) == (0, True), group
            unlisted.add(group)
    assert unlisted == {"web-canary", *["web-baseline"] * ("experiment" in str(steps))}
    app.assert_clean("shop:v2" if ending == "release" else "shop:v1")


def test_a_new_group_whose_health_cannot_be_read_gets_a_minute(app, history):
    app.wait_at([30])
    (made, idle), (weighted, busy) = history[1:]
    assert (idle["web-canary"], busy["web-canary"], weighted - made >= 60) == (0, 30, True)


def test_a_run_that_fails_to_unlist_a_group_leaves_that_to_the_next(app):
    app.install_web(router_examples.ingress(app.namespace, "alb", {"/": "web"}), route=False, replicas=1).wait_at([30])
    with app.intercept() as proxy:
        proxy.before = lambda call: (
            Answer(403) if call.is_write and "/ingresses/" in call.path and listed(app)["web-canary"] == 0 else None
        )
        ended(app.run("abort"), "failed")
    assert app.get("Service", "web-canary")
    ended(app.run("abort"), "aborted", succeeded=True)
    app.assert_clean("shop:v1")
