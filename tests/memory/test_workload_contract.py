"""What every workload kind promises when it has no pods, is changed or is deleted."""

from __future__ import annotations

import pytest

from tests.support import workloads
from tests.support.app import ended
from tests.support.waiting import wait_for
from tests.support.workloads import KINDS, NEW, NODES, OLD, install

every_kind = pytest.mark.parametrize("kind", KINDS)


@every_kind
def test_with_no_pods_the_template_is_updated_and_no_check_is_claimed(app, kind):
    """For a DaemonSet, that is one which matches no node."""
    install(app, kind, replicas=0)
    result = ended(app.run("release", image=NEW, pause="1h"), "promoted")
    assert "nothing was checked" in result["message"]
    assert (result["checks"], app.pods()) == ([], [])
    app.assert_clean(NEW)


@every_kind
def test_another_template_stops_the_release_and_is_kept(app, kind):
    install(app, kind)
    app.wait_at([20])
    workloads.set_image(app, "shop:v3")
    run = app.run("release")
    assert ended(run, "aborted")["reason"] == "drift"
    assert "It is kept" in run.output
    wait_for(lambda: len(app.pods("shop:v3")) == len(app.pods()) == NODES)
    app.assert_nothing_left()


@every_kind
def test_a_workload_that_is_deleted_leaves_its_route_and_service_as_they_were(app, kind):
    install(app, kind, routed=True)
    app.wait_at([20])
    app.api.delete(app.kind, app.namespace, "web")
    assert "has been deleted" in ended(app.run("release"), "failed")["message"]
    if kind == "deployment":  # its new pods outlive it, and serve until someone asks for the abort
        assert app.get("HTTPRoute")["spec"]["rules"][0]["backendRefs"][0]["weight"] == 0
        assert ended(app.run("abort"), "failed")["reason"] == "not_serving"
    del app.originals[KINDS[kind][1], "web"]
    app.assert_clean(OLD)
