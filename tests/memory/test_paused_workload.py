"""Someone pauses the workload in the middle of a release."""

from __future__ import annotations

import pytest

from ansible_collections.progressive.delivery.plugins.module_utils._model.documents import dig
from tests.support import workloads
from tests.support.app import ended
from tests.support.primaries import install_adopted
from tests.support.workloads import NEW

ROLLING = ("updateStrategy", "rollingUpdate", "paused")
KINDS = [
    ("deployment", "v1", ("paused",)),
    ("cloneset", "v1beta1", ROLLING),
    ("asts", "v1beta1", ROLLING),
    ("ads", "v1beta1", ROLLING),
]
GATE = [{"weight": 20, "pause": "approve"}]


class Paused:
    def __init__(self, app, path):
        self._app, self._path = app, path

    def set(self, value=True):
        for key in reversed(self._path):
            value = {key: value}
        workloads.change(self._app, value)

    def __bool__(self):
        return bool(dig(self._app.get(self._app.kind), "spec", *self._path))


@pytest.fixture(name="paused", params=KINDS, ids=lambda kind: f"{kind[0]}-{kind[1]}")
def installed(request, app, monkeypatch):
    spelling, version, path = request.param
    workloads.install(app, spelling, routed=True, version=version)
    app.variables["wait_timeout"] = 600
    paused = Paused(app, path)
    if spelling != "deployment":  # a paused Kruise controller replaces no pod
        delete = app.controller._delete
        monkeypatch.setattr(app.controller, "_delete", lambda pod: paused or delete(pod))
    return paused


def assert_aborted_at_once(app, run, paused):
    result = ended(run, "aborted")
    assert (result["reason"], "paused" in result["message"]) == ("drift", True)
    assert app.clock.monotonic() < 300
    workloads.await_counts(app, new=0, old=5)
    assert paused
    app.assert_nothing_left()


def test_a_pause_at_a_gate_is_named_before_traffic_moves_and_the_advice_works(app, paused):
    ended(app.run("release", image=NEW, steps=GATE), "waiting")
    paused.set()
    assert_aborted_at_once(app, app.run("release", approve=1), paused)
    assert max(entry["weight"] for entry in app.record()["history"]) == 20
    paused.set(None)
    ended(app.run("promote_full", image=NEW), "promoted")


def test_a_pause_while_the_workload_is_promoted_ends_the_release(app, paused):
    app.wait_at(20)
    app.clock.when(lambda: app.record()["stage"] == "promoting" and app.image() == NEW, paused.set)
    assert_aborted_at_once(app, app.run("promote_full"), paused)


def test_so_does_one_that_holds_the_last_old_pod(app, paused):
    app.wait_at({"pods": 5 if app.kind == "apps/v1/Deployment" else 4, "weight": 100})
    app.modules()("batch_partition", state="promoted", wait=False)
    paused.set()
    assert_aborted_at_once(app, app.run("promote_full"), paused)


def test_an_abort_that_is_asked_for_goes_back_and_leaves_the_pause(app, paused):
    app.wait_at(40)
    paused.set()
    ended(app.run("abort"), "aborted", succeeded=True)
    workloads.await_counts(app, new=0, old=5)
    assert paused


def test_an_abort_does_not_resume_a_template_that_someone_else_is_holding_back(app):
    workloads.install(app, "deployment", routed=True).wait_at(100)
    app.modules()("batch_partition", state="promoted")
    workloads.change(app, {"paused": True})
    workloads.set_image(app, "shop:v3")
    before = app.clock.monotonic()
    assert "is paused" in ended(app.run("abort"), "failed")["message"]
    assert (app.clock.monotonic() - before < 30, app.pods("shop:v3")) == (True, [])
    workloads.change(app, {"paused": None})
    ended(app.run("abort"), "aborted", succeeded=True)


@pytest.mark.parametrize("name", ["web", "web-primary"])
def test_either_deployment_of_a_primary(app, name):
    install_adopted(app)
    ended(app.run("release", image=NEW, steps=GATE), "waiting")
    app.patch("Deployment", name, {"spec": {"paused": True}})
    assert f"paused Deployment shop/{name} " in ended(app.run("release", approve=1), "aborted")["message"]
