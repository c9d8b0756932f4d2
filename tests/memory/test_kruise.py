"""What is particular to Kruise's kinds. A stand-in plays their controllers."""

from __future__ import annotations

import pytest

from tests.support import workloads
from tests.support.app import ended
from tests.support.direct import TaskFailed
from tests.support.waiting import wait_for
from tests.support.workloads import NEW, OLD, await_counts, counts, install, uids


def strategy(app) -> dict:
    return app.get(app.kind)["spec"].get("updateStrategy")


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
