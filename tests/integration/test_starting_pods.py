"""Which changes of weight wait for a batch's pods."""

from __future__ import annotations

SLOW = "shop:v2-start2"
EARLY = {"shrink": False, "await_pods": False}


def test_a_higher_weight_waits_for_the_whole_batch_and_a_lower_one_does_not(app):
    app.install_web(replicas=4)
    call = app.modules()
    call("batch_partition", image=SLOW, pods=1)
    call("canary_service")
    call("traffic_weight", weight=25)

    app.break_pods(SLOW)
    assert call("batch_partition", pods=3, **EARLY)["canary"]["ready"] < 3
    assert call("traffic_weight", weight=75, wait=False)["pending"].startswith("the new pods")
    assert app.record()["traffic"]["weight"] == 25
    assert call("traffic_weight", weight=10)["weight"]["effective"] == 10
    assert call("traffic_weight", weight=0)["weight"]["effective"] == 0
