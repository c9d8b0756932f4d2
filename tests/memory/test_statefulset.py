"""What a StatefulSet's release tolerates, takes for drift and refuses."""

from __future__ import annotations

import re

import pytest

from tests.support import manifests, workloads
from tests.support.app import ended
from tests.support.direct import TaskFailed
from tests.support.statefulsets import install, partition
from tests.support.waiting import wait_for
from tests.support.workloads import NEW, OLD, await_counts, counts, headless_service, uids


def test_the_batches_of_a_rollback_are_recounted_and_may_be_counts(app):
    install(app, replicas=5)
    app.wait_at([60], abort_steps=[{"pods": 1}, 50])
    with app.intercept() as proxy:

        def lose_a_marked_pod(call):
            if call.is_write and call.path.endswith("pods/web-4"):
                proxy.before = None
                app.api.delete("Pod", app.namespace, "web-0")
                await_counts(app, 2, 3)

        proxy.before = lose_a_marked_pod
        run = app.run("abort")
    ended(run, "aborted", succeeded=True)
    # With 2 marked pods, half of the other 3 would leave 1 new. With 1, half of 4 leaves the 2 that there are.
    assert re.findall(r"rolling back; new pods: (\d)", run.output) == ["2", "0"]


def test_a_rollback_by_someone_else_ends_the_release(app):
    install(app, replicas=3)
    app.wait_at([30])
    workloads.set_image(app, OLD)
    result = ended(app.run("release"), "aborted")
    assert (result["reason"], "rolled" in result["message"], counts(app)) == ("drift", True, (0, 3))
    app.assert_nothing_left()


def test_a_workload_that_someone_else_has_promoted_carries_on(app):
    install(app, replicas=3)
    ended(app.run("release", image=NEW, steps=[30, 60], until_step=1), "waiting")
    workloads.change(app, {"updateStrategy": {"rollingUpdate": {"partition": 0}}})
    app.await_rolled_out()
    promoted = uids(app, NEW)
    ended(app.run("release"), "promoted")
    assert (uids(app), partition(app)) == (promoted, 0)
    app.assert_nothing_left()


def test_a_hold_that_is_changed_while_old_pods_remain_is_drift(app):
    install(app, replicas=3)
    app.wait_at([30])
    workloads.change(app, {"updateStrategy": {"rollingUpdate": {"partition": 1}}})
    assert "changed the update strategy" in ended(app.run("release"), "aborted")["message"]
    assert counts(app) == (0, 3)


def test_a_batch_may_finish_with_as_many_unready_pods_as_are_tolerated(app):
    install(app, replicas=3)
    call = app.modules(tolerance=1)
    call("batch_partition", image=NEW, pods=2)
    app.break_pods(NEW, 1)
    wait_for(lambda: counts(app) == (1, 1))
    assert call("batch_partition", pods=2)["canary"] == {"images": {"web": NEW}, "pods": 2, "ready": 1}
    app.break_pods(NEW)
    wait_for(lambda: counts(app) == (0, 1))
    with pytest.raises(TaskFailed, match="CrashLoopBackOff"):
        call("batch_partition", pods=2)


def test_what_a_statefulset_cannot_do_is_refused_before_any_write(app):
    route = manifests.http_route(app.namespace, "peers", "peers")
    install(app, headless_service(app.namespace), route, routed=True, replicas=2)
    refusals = [
        ({"steps": [95]}, "would leave none of the 2 pods"),
        ({"steps": [{"pods": 2}, {"pods": 1}], "routes": None}, "batches only grow"),
        ({"steps": [{"experiment": {"pods": 1, "weight": 5}}]}, "needs a fresh copy"),
        ({"steps": [{"nodes": "pool=early", "pods": 1}]}, "among a DaemonSet's nodes"),
        ({"routes": "httproute/peers"}, "is never pinned"),
        ({"isolation": "label"}, "no copy whose label could change"),
        ({"isolation": "pin", "routes": None}, "A pin needs a route"),
        ({"strategy": "surge"}, "Use replace"),
        ({"abort_steps": "half"}, "abort_steps: expected a whole percentage"),
    ]
    with app.intercept() as proxy:
        app.variables.update(image=NEW)
        for variables, cause in refusals:
            assert cause in ended(app.run("release", **variables), "refused")["message"]
        workloads.change(app, {"updateStrategy": {"rollingUpdate": {"partition": 1}}})
        assert "A pin selects one revision" in ended(app.run("release"), "refused")["message"]
        workloads.change(app, {"updateStrategy": {"type": "OnDelete", "rollingUpdate": None}})
        assert "would ignore a partition" in ended(app.run("release"), "refused")["message"]
    assert proxy.writes == []
