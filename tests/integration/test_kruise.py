"""What is particular to Kruise's kinds. A stand-in plays their controllers; with PD_CRDS the schemas are Kruise's."""

from __future__ import annotations

import pytest

from ansible_collections.progressive.delivery.plugins.module_utils._model.strategic import patched
from tests.sandbox import Cluster
from tests.sandbox.crds import default_crds
from tests.support import manifests, workloads
from tests.support.app import App, ended
from tests.support.direct import TaskFailed
from tests.support.waiting import wait_for
from tests.support.workloads import KRUISE, NEW, OLD, await_counts, counts, install, uids


def strategy(app) -> dict:
    return app.get(app.kind)["spec"].get("updateStrategy")


def alpha_only(definition: dict) -> dict:
    """With no conversion webhook, a field survives only in the version that is stored."""
    (alpha,) = [version for version in definition["spec"]["versions"] if version["name"] == "v1alpha1"]
    return {**definition, "spec": {**definition["spec"], "versions": [{**alpha, "storage": True}]}}


def test_every_kind_is_aborted_and_promoted_where_only_v1alpha1_is_served():
    holds = {
        "cloneset": {"partition": "50%"},
        "asts": {"rollingUpdate": {"partition": 1}},
        "ads": {"rollingUpdate": {"partition": 2}},
    }
    with Cluster([alpha_only(crd) for crd in default_crds() if crd["spec"]["group"] == KRUISE]) as cluster:
        for kind, hold in holds.items():
            cluster.api.create(manifests.namespace(kind))
            app = install(App(cluster, kind), kind, version="v1alpha1", replicas=2)
            app.variables["kubeconfig"] = str(cluster.kubeconfig)
            pods = len(app.pods())
            app.wait_at([50])
            assert strategy(app) == hold
            ended(app.run("abort"), "aborted", succeeded=True)
            assert counts(app) == (0, pods)
            ended(app.run("release", image=NEW, steps=[50]), "promoted")
            assert counts(app) == (pods, 0)
            app.assert_clean(NEW)
            app.controller.stop()


@pytest.mark.parametrize(
    ("kind", "rolling"), [("cloneset", {"maxUnavailable": 1}), ("asts", {"unorderedUpdate": {"priorityStrategy": {}}})]
)
def test_an_unordered_partition_counts_down_in_a_batched_rollback(app, kind, rolling):
    install(app, kind, spec={"updateStrategy": {"rollingUpdate": rolling}})
    app.wait_at([{"pods": 3}], abort_steps=[20, 50])
    untouched, partitions = uids(app, OLD), [strategy(app)["rollingUpdate"]["partition"]]
    call = app.modules(wait=False)

    def reverted() -> bool:
        waiting = "pending" in call("batch_partition", state="reverted")
        partitions.append(strategy(app)["rollingUpdate"]["partition"])
        return not waiting

    wait_for(reverted)
    assert [value for value in dict.fromkeys(partitions) if value not in ("100%", 32767)] == [2, 1, 0]
    ended(app.run("abort"), "aborted", succeeded=True)
    assert (counts(app), untouched <= uids(app)) == ((0, 5), True)
    app.assert_clean(OLD)


def test_an_advanced_daemonset_updates_the_chosen_nodes_first(app):
    install(app, "ads")
    app.wait_at([{"nodes": "pool=early", "pods": "100%"}])
    assert sorted(pod["spec"]["nodeName"] for pod in app.pods(NEW)) == ["node-3", "node-4"]
    ended(app.run("release"), "promoted")
    app.assert_clean(NEW)


def test_a_workload_that_is_still_reconciling_is_waited_for(app):
    install(app, "cloneset", replicas=2)
    app.wait_at([50])
    app.controller.stop()
    workloads.change(app, {"replicas": 4})
    call = app.modules()
    assert "has not yet seen the latest change" in call("batch_partition", pods="50%", wait=False)["pending"]
    app.controller.start()
    call("batch_partition", pods="50%")
    await_counts(app, 2, 2)


def test_a_patch_is_merged_as_the_api_server_merges_it_for_a_deployment(app):
    container = {"name": "web", "image": NEW, "env": [{"name": "MODE", "value": "new"}], "readinessProbe": None}
    container["ports"] = [{"containerPort": 8080, "$patch": "delete"}, {"containerPort": 9090, "protocol": "TCP"}]
    patch = {"metadata": {"labels": {"track": "new"}}, "spec": {"containers": [container]}}
    before = app.api.create(manifests.deployment(app.namespace, "model", replicas=0))["spec"]["template"]
    after = app.patch("Deployment", "model", {"spec": {"template": patch}}, type="strategic")["spec"]["template"]
    assert patched(before, patch) == after

    install(app, "cloneset", replicas=1)
    ended(app.run("release", patch=patch, steps=[100]), "promoted")
    (pod,) = app.pods(NEW)
    assert (pod["metadata"]["labels"]["track"], pod["spec"]["containers"][0]["env"]) == ("new", container["env"])


@pytest.mark.parametrize(
    ("kind", "spec", "cause"),
    [
        ("cloneset", {"updateStrategy": {"rollingUpdate": {"paused": True}}}, "is paused"),
        ("asts", {"reserveOrdinals": [1]}, "reserveOrdinals"),
        ("ads", {"updateStrategy": {"rollingUpdate": {"selector": {"matchLabels": {"a": "b"}}}}}, "its own selector"),
        ("cloneset", {}, "has not caught up"),
    ],
)
def test_what_cannot_be_driven_is_refused(app, kind, spec, cause):
    app.api.create(workloads.manifest(app.namespace, kind, spec=spec))
    with pytest.raises(TaskFailed, match=cause) as failure:
        app.modules(name=f"{kind}/web")("batch_partition", image=NEW, pods=1)
    assert (failure.value.result["refused"], failure.value.result["actions"]) == (True, [])
