"""What Traefik answers when every canary pod has died and no run is there to see it."""

from __future__ import annotations

from urllib.request import urlopen

import pytest

from tests.support.app import ended
from tests.support.router_examples import EXAMPLES
from tests.support.waiting import wait_for


def case(name, step, stable, always=False):
    return pytest.param(name, step, stable, id=f"{name}-{'-'.join(step)}", marks=() if always else pytest.mark.soak)


@pytest.mark.parametrize(
    ("name", "step", "stable"),
    [
        case("ingressroute", {"weight": 10}, 100),
        case("ingressroute", {"mirror": 10}, 100),
        case("traefikservice", {"weight": 10}, 100, always=True),
        case("traefikservice", {"weight": 100, "sticky": True}, 100),
        case("httproute", {"weight": 10}, 90),
        case("nginx", {"weight": 10}, 100),
    ],
)
def test_stable_keeps_serving_at_a_gate(app, name, step, stable):
    EXAMPLES[name].install(app, replicas=1)
    app.wait_at([step])
    app.await_share("v2", step.get("weight", 0))
    (pod,) = app.pods("shop:v2")

    def traefik_knows_the_pod():
        with urlopen(f"{app.sandbox.traefik_api_url}/api/rawdata", timeout=10) as answer:
            return f"//{pod['status']['podIP']}:" in answer.read().decode()

    wait_for(traefik_knows_the_pod)
    app.break_pod(pod)
    wait_for(lambda: not traefik_knows_the_pod())
    if stable == 100:
        app.await_share("v1", 100, count=100)
    else:
        wait_for(lambda: abs(app.sample(100).share("v1") - stable) <= 3, 30, "stable to keep its share")
    ended(app.run("abort"), "aborted", succeeded=True)
    app.assert_clean("shop:v1")
