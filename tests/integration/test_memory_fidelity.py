"""The cluster in memory against the real control plane. The tests in tests/memory stand or fall with these."""

from __future__ import annotations

import json
import re

import pytest

from tests.support import workloads
from tests.support.app import ended
from tests.support.memory.app import MemoryApp
from tests.support.memory.cluster import MemoryCluster

REVISION = re.compile(r'(?<="controller-revision-hash": "web-)\w+|(?<=revisions/web-)\w+|(?<=replicasets/web-)\w+')


def in_brief(call) -> str:
    body = json.loads(call.body)
    content = json.dumps(body.get("spec") or body.get("reason"), sort_keys=True)
    return REVISION.sub("*", f"{call.method} {call.path} {content}")


def writes_of_a_release(app, kind: str, phase: str, variables: dict) -> list[str]:
    """Timing decides when the record is saved and Events are published, so it is left out and they go last."""
    workloads.install(app, kind, routed=True, replicas=2)
    with app.intercept() as proxy:
        ended(app.run("release", steps=[50], kubeconfig=proxy.kubeconfig, **variables), phase)
    writes = [call for call in proxy.writes if call.status < 300 and "/configmaps" not in call.path]
    return [in_brief(call) for call in sorted(writes, key=lambda call: call.path.endswith("/events"))]


@pytest.mark.parametrize(
    ("kind", "phase", "variables"),
    [
        ("deployment", "promoted", {"image": "shop:v2"}),
        ("deployment", "aborted", {"image": "shop:v2-crash", "strategy": "replace"}),
        ("statefulset", "promoted", {"image": "shop:v2"}),
    ],
    ids=["promotion", "failure", "in_place"],
)
def test_a_release_makes_the_same_writes_in_the_same_order(app, kind, phase, variables):
    real = writes_of_a_release(app, kind, phase, variables)
    with MemoryCluster().connected() as cluster:
        assert writes_of_a_release(MemoryApp(cluster, app.namespace), kind, phase, variables) == real
    assert any(variables["image"] in write for write in real)
