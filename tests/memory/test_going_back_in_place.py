"""Kinds that change in place, when an abort is resumed, old pods are unwell, or the cluster stands in the way."""

from __future__ import annotations

import pytest

from tests.support import manifests, workloads
from tests.support.app import BEHAVIOUR, ended
from tests.support.kruise import is_ready
from tests.support.memory.controllers.workload import ready_since
from tests.support.statefulsets import PARALLEL
from tests.support.waiting import wait_for
from tests.support.workloads import IN_PLACE, NEW, NODES, OLD, counts, install, uids

SLOW = "shop:v1-start1"


def canary_weight(app) -> int:
    weights = {ref["name"]: ref["weight"] for ref in app.get("HTTPRoute")["spec"]["rules"][0]["backendRefs"]}
    return 100 * weights.get("web-canary", 0) // sum(weights.values())


def available(app, image: str, seconds: int) -> int:
    return sum(ready_since(pod) + seconds <= app.clock.now() for pod in app.pods(image))


def at_every_tick(app, act) -> None:
    app.clock.when(lambda: act() and False, None)


@pytest.mark.parametrize(("kind", "min_ready"), [("cloneset", 0), ("statefulset", 2), ("daemonset", 2), ("asts", 2)])
def test_a_resumed_abort_keeps_the_traffic_one_batch_ahead_of_available_old_pods(app, kind, min_ready):
    place = {"updateStrategy": {"rollingUpdate": {"minReadySeconds": min_ready}}} if kind == "asts" else {}
    spec = {**(place or {"minReadySeconds": min_ready}), **(PARALLEL if kind == "statefulset" else {})}
    install(app, kind, routed=True, image=SLOW, spec=spec)
    app.clock.sleep(min_ready)
    app.wait_at([20, 40, 60, 80])
    leads = []
    at_every_tick(app, lambda: leads.append(100 - canary_weight(app) - 20 * available(app, SLOW, min_ready)))
    wait_for(
        lambda: app.clock.sleep(0.4) or "pending" not in app.modules(wait=False)("batch_partition", state="reverted")
    )
    assert (max(leads), available(app, SLOW, min_ready)) == (20, NODES)


def make_every_old_pod(app, behaviour: str) -> None:
    """Those to come as well, as when what the old version depends on has failed."""

    def afflict() -> None:
        for pod in app.pods(OLD):
            if BEHAVIOUR not in pod["metadata"].get("annotations", {}):
                app.patch("Pod", pod["metadata"]["name"], {"metadata": {"annotations": {BEHAVIOUR: behaviour}}})

    at_every_tick(app, afflict)
    wait_for(lambda: counts(app)[1] == 0)


@pytest.mark.parametrize(("routed", "behaviour"), [(False, "unready"), (True, "crash")], ids=["by-pods", "routed"])
@pytest.mark.parametrize("kind", ["statefulset", "parallel", "daemonset", "cloneset"])
def test_an_abort_to_old_pods_that_never_get_ready_names_the_way_out_and_that_works(app, kind, routed, behaviour):
    spelling, spec = ("statefulset", PARALLEL) if kind == "parallel" else (kind, None)
    install(app, spelling, routed=routed, spec=spec)
    app.variables.update(start_grace=1, wait_timeout=5)
    app.wait_at([20, 60])
    make_every_old_pod(app, behaviour)
    assert "rollout_ignore=unhealthy" in ended(app.run("abort"), "failed")["message"]
    ended(app.run("abort", ignore="unhealthy"), "aborted", succeeded=True)
    assert app.pods(NEW) == []
    app.assert_clean(OLD)


@pytest.mark.parametrize("kind", IN_PLACE)
def test_accepting_unhealthy_pods_does_not_hurry_an_abort_past_healthy_ones(app, kind):
    install(app, kind, image=SLOW, spec=PARALLEL if kind == "statefulset" else None)
    app.wait_at([80], start_grace=30, ignore="unhealthy")
    serving = []
    at_every_tick(app, lambda: serving.append(sum(map(is_ready, app.pods()))))
    ended(app.run("abort"), "aborted", succeeded=True)
    assert (min(serving), serving[-1]) == (NODES - 1, NODES)


def test_an_accepted_unhealthy_old_pod_does_not_hold_up_the_recount_of_a_batch(app):
    install(app, "statefulset", replicas=4, spec=PARALLEL)
    app.break_pod(app.get("Pod", "web-0"))
    wait_for(lambda: counts(app) == (0, 3))
    ended(app.run("release", image=NEW, steps=[{"pods": 1, "pause": "approve"}], ignore="unhealthy"), "waiting")
    workloads.change(app, {"replicas": 6})
    wait_for(lambda: counts(app) == (3, 2))
    ended(app.run("release"), "waiting")
    assert workloads.names(app, NEW) == ["web-5"]


@pytest.mark.parametrize("looker", ["release", "watchdog", "pause"])
def test_scaling_away_the_pods_that_have_the_traffic_is_named_and_their_share_returns_at_once(app, looker):
    install(app, "statefulset", routed=True, spec=PARALLEL)
    kept, stranded = uids(app) - {app.get("Pod", f"web-{n}")["metadata"]["uid"] for n in (3, 4)}, []
    at_every_tick(app, lambda: stranded.append(canary_weight(app) and not counts(app)[0]))
    if looker == "pause":
        app.clock.after(3, lambda: workloads.change(app, {"replicas": 3}))
        app.run("release", image=NEW, steps=[{"weight": 20, "pause": 60}])
    else:
        ended(app.run("release", image=NEW, steps=[{"weight": 20, "pause": "approve"}]), "waiting")
        workloads.change(app, {"replicas": 3})
        workloads.await_counts(app, 0, 3)
        stranded.clear()
        app.run("release") if looker == "release" else app.modules()("rollout_watchdog")
    assert sum(map(bool, stranded)) <= 1
    assert (app.record()["reason"], "scaled down" in app.record()["message"]) == ("drift", True)
    assert uids(app) == kept


def kill_node(app, name: str) -> None:
    dead = {"conditions": [{"type": "Ready", "status": "Unknown"}]}
    app.api.patch("Node", None, name, {"status": dead}, subresource="status")


@pytest.mark.parametrize("dead", ["node-0", "node-4"])
def test_an_advanced_daemonset_leaves_a_dead_node_out_in_both_directions(app, dead):
    install(app, "ads")
    kill_node(app, dead)
    (stuck,) = [pod["metadata"]["uid"] for pod in app.pods() if pod["spec"]["nodeName"] == dead]
    app.wait_at([{"pods": 1}, {"pods": 3}])
    app.clock.sleep(5)
    assert (len(app.pods(NEW)), stuck in uids(app)) == (3, True)

    run = app.modules()
    run("batch_partition", state="reverted")
    assert (app.pods(NEW), stuck in uids(app)) == ([], True)
    ended(app.run("abort"), "aborted", succeeded=True)
    app.assert_clean(OLD)


@pytest.mark.parametrize("kind", ["cloneset", "ads"])
@pytest.mark.parametrize(("partition", "updated"), [("99%", 1), ("20.5%", 3), ("40%", 3)])
def test_an_owners_partition_is_rounded_as_kruise_does(app, kind, partition, updated):
    install(app, kind, spec={"updateStrategy": {"rollingUpdate": {"partition": partition}}})
    ended(app.run("release", image=NEW, steps=[20]), "promoted")
    assert counts(app) == (updated, NODES - updated)


def test_a_cloneset_goes_back_without_waiting_for_terminating_pods(app):
    install(app, "cloneset", drain=30)
    app.wait_at([40], wait_timeout=10)
    ended(app.run("abort", wait_timeout=10), "aborted", succeeded=True)
    assert counts(app) == (0, NODES)
    assert len(app.api.list("Pod", app.namespace)) > NODES


def test_pods_under_two_budgets_go_only_as_both_allow(app, cluster):
    install(app, "daemonset", spec={"updateStrategy": {"rollingUpdate": {"maxUnavailable": 3}}})
    for name in ("loose", "strict"):
        spec = {"selector": {"matchLabels": {"app": "web"}}}
        app.api.create(manifests.resource("policy/v1", "PodDisruptionBudget", app.namespace, name, spec=spec))
    serving = []

    def count_budgets() -> None:
        serving.append(sum(counts(app)))
        for name, least in (("loose", 1), ("strict", NODES - 1)):
            status = {"currentHealthy": serving[-1], "disruptionsAllowed": max(serving[-1] - least, 0)}
            app.patch("PodDisruptionBudget", name, {"status": status}, subresource="status")

    at_every_tick(app, count_budgets)
    with cluster.intercept() as calls:
        app.wait_at([80])
        ended(app.run("abort"), "aborted", succeeded=True)
    assert (min(serving), counts(app)) == (NODES - 1, (0, NODES))
    assert [call for call in calls.calls if call.path.endswith("/eviction")] == []
