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


def writes_of_a_release(app, kind: str, phase: str, variables: dict) -> list[str]:
    """Each with its spec, or its Event's reason. How often the record is saved depends on timing."""
    workloads.install(app, kind, routed=True, replicas=2)
    with app.intercept() as proxy:
        ended(app.run("release", steps=[50], kubeconfig=proxy.kubeconfig, **variables), phase)
    writes = []
    for call in proxy.writes:
        if call.status < 300 and "/configmaps" not in call.path:
            body = json.loads(call.body)
            writes.append(
                REVISION.sub(
                    "*", f"{call.method} {call.path} {json.dumps(body.get('spec', body.get('reason')), sort_keys=True)}"
                )
            )
    return writes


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
