"""A DaemonSet in batches, with the real controller."""

from __future__ import annotations

import pytest

from tests.sandbox import Cluster
from tests.support import manifests, workloads
from tests.support.app import App, ended
from tests.support.direct import TaskFailed
from tests.support.fault_proxy import Answer, FaultProxy
from tests.support.waiting import wait_for
from tests.support.workloads import NEW, NODES, OLD, counts, uids


def install(app, *others, **keywords):
    return workloads.install(app, "daemonset", *others, **keywords)


def nodes(app, image: str) -> list[str]:
    return sorted(pod["spec"]["nodeName"] for pod in app.pods(image))


def budget(app, available: int) -> None:
    spec = {"minAvailable": available, "selector": {"matchLabels": {"app": "web"}}}
    app.api.apply(manifests.resource("policy/v1", "PodDisruptionBudget", app.namespace, "web", spec=spec))

    def counted() -> bool:
        status = app.get("PodDisruptionBudget")["status"]
        return (status["desiredHealthy"], status["disruptionsAllowed"]) == (available, NODES - available)

    wait_for(counted)


def test_the_chosen_nodes_are_updated_first(app):
    install(app)
    before = uids(app)
    steps = [{"nodes": "pool=early", "pods": "50%"}, {"nodes": "pool in (early)", "pods": "100%"}, 60]
    assert "step 2: 2 new and 3 stable pods" in app.run("release", image=NEW, steps=steps, until_step=1).output
    assert nodes(app, NEW) in (["node-3"], ["node-4"])
    ended(app.run("release", until_step=2), "waiting")
    assert (nodes(app, NEW), len(uids(app, OLD) & before)) == (["node-3", "node-4"], 3)
    ended(app.run("release", until_step=3), "waiting")
    assert counts(app) == (3, 2)
    ended(app.run("release"), "promoted")
    assert counts(app) == (5, 0)
    app.assert_clean(NEW)


@pytest.mark.parametrize(("limit", "at_once"), [(1, 1), ("30%", 2)])
def test_no_more_pods_are_down_at_once_than_max_unavailable(app, limit, at_once):
    install(app, spec={"updateStrategy": {"rollingUpdate": {"maxUnavailable": limit}}})
    down = []
    with FaultProxy(app.sandbox) as proxy:
        proxy.after = lambda call: down.append(NODES - sum(counts(app))) if call.path.endswith("/eviction") else None
        app.wait_at([80], image="shop:v2-start1", kubeconfig=proxy.kubeconfig)
    assert (len(down), max(down)) == (4, at_once)


def test_under_a_strict_budget_pods_are_evicted_never_deleted_and_the_wait_is_bounded(app):
    install(app)
    before = uids(app)
    budget(app, NODES)
    with FaultProxy(app.sandbox) as proxy:
        result = ended(app.run("release", image=NEW, wait_timeout=3, kubeconfig=proxy.kubeconfig), "aborted")
        assert (result["reason"], uids(app)) == ("timeout", before)
        assert "PodDisruptionBudget web allows no eviction" in result["message"]
        app.assert_clean(OLD)

        budget(app, NODES - 1)
        ended(app.run("release", image=NEW, steps=[40], kubeconfig=proxy.kubeconfig), "promoted")
    evicted = {call.path for call in proxy.writes if call.path.endswith("/eviction") and call.status == 201}
    assert (len(evicted), counts(app)) == (NODES, (NODES, 0))
    assert [call for call in proxy.writes if call.method == "DELETE"] == []


def test_a_pod_is_not_counted_before_min_ready_seconds(app):
    install(app, spec={"minReadySeconds": 2, "template": early_template(app)})
    app.wait_at([50])
    assert app.get("DaemonSet")["status"]["numberAvailable"] == 2
    assert app.get("DaemonSet")["spec"]["minReadySeconds"] == 2


def early_template(app) -> dict:
    template = manifests.deployment(app.namespace)["spec"]["template"]
    template["spec"]["nodeSelector"] = {"pool": "early"}
    return template


def test_an_owners_on_delete_is_kept_and_a_batched_rollback_spares_the_other_pods(app):
    install(app, spec={"updateStrategy": {"type": "OnDelete"}})
    app.wait_at([60])
    untouched = uids(app, OLD)
    run = app.run("abort", abort_steps=[{"pods": 1}])
    ended(run, "aborted", succeeded=True)
    assert run.output.index("new pods: 2") < run.output.index("new pods: 0")
    assert (counts(app), untouched <= uids(app)) == ((0, NODES), True)
    app.assert_clean(OLD)


def test_nodes_that_cannot_be_chosen_are_refused(app):
    install(app)
    with FaultProxy(app.sandbox) as proxy:
        call = app.modules(kubeconfig=proxy.kubeconfig, image=NEW, pods=1)
        for text, cause in (("pool=late", "no ready node"), ("pool > 1", "is not a label selector")):
            with pytest.raises(TaskFailed, match=cause):
                call("batch_partition", nodes=text)
        proxy.before = lambda call: Answer(403) if call.path.endswith("/nodes") else None
        with pytest.raises(TaskFailed, match="needs permission to list"):
            call("batch_partition", nodes="pool=early")
        assert proxy.writes == []
        assert call("batch_partition")["canary"]["ready"] == 1


def test_a_dead_node_is_reported_and_does_not_block():
    """Nodes belong to the whole cluster, so this has one of its own."""
    with Cluster(crds=[]) as cluster:
        cluster.api.create(manifests.namespace("agents"))
        app = install(App(cluster, "agents"))
        dead = {"conditions": [{"type": "Ready", "status": "Unknown"}]}
        cluster.api.patch("Node", None, "node-4", {"status": dead}, subresource="status")
        steps = [{"nodes": "pool=early", "pods": "100%"}]
        app.variables["kubeconfig"] = str(cluster.kubeconfig)
        assert "step 1: 1 new and 3 stable pods" in app.run("release", True, image=NEW, steps=steps).output

        # As the node controller would. The DaemonSet's status stops counting the node at its next change.
        taint = {"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}
        cluster.api.patch("Node", None, "node-4", {"spec": {"taints": [taint]}})
        app.wait_at(steps)
        assert (nodes(app, NEW), app.get("DaemonSet")["status"]["desiredNumberScheduled"]) == (["node-3"], 4)
        run = app.run("release")
        ended(run, "promoted")
        assert "Node node-4 is not ready" in run.output
        assert nodes(app, NEW) == ["node-0", "node-1", "node-2", "node-3"]
        app.assert_clean(NEW)
