"""The kill sweep for each way of releasing a Deployment."""

from __future__ import annotations

from tests.support import manifests
from tests.support.app import SAFE_DRAIN, ended
from tests.support.fault_proxy import Answer, FaultProxy
from tests.support.sweep import Scenario, kill_sweep


def surge(app):
    app.install_web(replicas=4)


def surge_by_playbook(app):
    surge(app)


def replace(app):
    app.install_web(replicas=4, drain=SAFE_DRAIN)
    app.variables["strategy"] = "replace"


def pod_counts(app):
    app.install_web(replicas=4, drain=SAFE_DRAIN)
    app.variables["routes"] = []


def blue_green(app):
    app.install_web(replicas=2)
    app.variables.update(routes=[], steps=[{"pods": "100%", "weight": 0}, 100])


def autoscaled(app):
    app.install_web(manifests.autoscaler(app.namespace, minimum=2), replicas=4)


TestSurge = kill_sweep(Scenario(surge, sample=8))
TestSurgeByPlaybook = kill_sweep(Scenario(surge_by_playbook, real_playbook=True))
TestReplace = kill_sweep(Scenario(replace, sample=4))
TestPodCounts = kill_sweep(Scenario(pod_counts))
TestBlueGreen = kill_sweep(Scenario(blue_green))
TestAutoscaled = kill_sweep(Scenario(autoscaled))


def test_a_rerun_takes_our_annotation_off_the_replica_sets(app):
    """The sweep compares only the user's own objects."""
    app.install_web(replicas=1)

    def marked() -> bool:
        replica_sets = app.api.list("ReplicaSet", app.namespace)
        return any("progressive.delivery/undo" in item["metadata"]["annotations"] for item in replica_sets)

    with FaultProxy(app.sandbox) as proxy:
        proxy.before = lambda call: Answer(418) if call.is_write and "/replicasets/" in call.path else None
        app.run("release", image="shop:v2", steps=[50], kubeconfig=proxy.kubeconfig)
    assert marked()
    ended(app.run("release"), "promoted")
    assert not marked()
