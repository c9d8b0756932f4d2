"""A rollback in place waits for the pods that are coming back, whoever set them going, and for no others."""

from __future__ import annotations

import pytest

from tests.support import workloads
from tests.support.app import BEHAVIOUR, ended
from tests.support.kruise import is_ready
from tests.support.waiting import wait_for
from tests.support.workloads import IN_PLACE, NEW, NODES, install, uids

SLOW = "shop:v1-start2"
AT_ONCE = {"statefulset": {"podManagementPolicy": "Parallel"}}


def install_slow(app, kind: str, new_pods: int, **variables):
    install(app, kind, image=SLOW, spec=AT_ONCE.get(kind))
    app.wait_at([{"pods": new_pods}], **variables)


def ready(app, image: str | None = None) -> int:
    return sum(map(is_ready, app.pods(image)))


def roll_back_by_hand(app) -> dict:
    """Returns the pod that the controller has made for it."""
    before = uids(app)
    workloads.set_image(app, SLOW)
    return wait_for(lambda: next((pod for pod in app.pods(SLOW) if pod["metadata"]["uid"] not in before), None))


def keep_unready(app, pod: dict) -> None:
    name = pod["metadata"]["name"]
    wait_for(lambda: is_ready(app.get("Pod", name)))  # so that no earlier report of its node is still on the way
    app.patch("Pod", name, {"metadata": {"annotations": {BEHAVIOUR: "unready"}}})
    wait_for(lambda: not is_ready(app.get("Pod", name)))


def is_reverted(app, **options) -> bool:
    return "pending" not in app.modules(wait=False, **options)("batch_partition", state="reverted")


@pytest.mark.parametrize("kind", IN_PLACE)
def test_an_abort_that_takes_many_calls_has_one_pod_down_at_a_time_and_ends_whole(app, kind):
    install_slow(app, kind, 2, abort_steps=[{"pods": 1}])
    seen = []

    def reverted() -> bool:
        seen.append(ready(app))
        return is_reverted(app)

    wait_for(reverted)
    assert ready(app, SLOW) == NODES
    assert min(seen) >= NODES - 1


def test_a_pod_that_someone_elses_rollback_has_made_is_waited_for(app):
    install_slow(app, "statefulset", 1)
    roll_back_by_hand(app)
    result = ended(app.run("release"), "aborted")
    assert (result["reason"], result["stable"]["ready"], ready(app, SLOW)) == ("drift", NODES, NODES)


@pytest.mark.parametrize("way_out", [{"ignore": "unhealthy"}, {"wait_timeout": 1}], ids=["ignored", "overdue"])
def test_one_that_never_gets_ready_does_not_keep_the_release_open(app, way_out):
    install_slow(app, "statefulset", 1)
    keep_unready(app, roll_back_by_hand(app))
    assert not is_reverted(app, wait_timeout="1h")
    wait_for(lambda: is_reverted(app, **{"wait_timeout": "1h", **way_out}))
    assert ready(app, SLOW) == NODES - 1


def test_an_old_pod_that_is_unready_for_its_own_reasons_is_not_waited_for(app):
    install_slow(app, "daemonset", 2)
    keep_unready(app, app.pods(SLOW)[0])
    wait_for(lambda: is_reverted(app, wait_timeout="1h"))
    assert (app.pods(NEW), ready(app, SLOW)) == ([], NODES - 1)
