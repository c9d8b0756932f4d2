"""What is kept of a failed pod. tests/node has Jobs, and the logs and Events of a real kubelet."""

from __future__ import annotations

import json

from tests.support import manifests
from tests.support.app import ended
from tests.support.fault_proxy import Answer

LOG = "panic: hunter2"


def test_a_crashed_pod_is_described_with_its_own_events(app):
    app.install_web(replicas=2)

    def tell_of_each_pod():
        for pod in app.pods():
            name, subject = pod["metadata"]["name"], {"kind": "Pod", "uid": pod["metadata"]["uid"]}
            facts = {"involvedObject": subject, "type": "Warning", "reason": "BackOff", "message": name}
            app.api.create(manifests.resource("v1", "Event", app.namespace, name, **facts))

    app.clock.when(lambda: app.pods("shop:v2-crashafter3"), tell_of_each_pod)
    (failure,) = ended(app.run("release", image="shop:v2-crashafter3", steps=[50], pause=60), "aborted")["failures"]
    assert (failure["kind"], failure["events"], failure["logs"]) == ("Pod", [f"Warning BackOff: {failure['name']}"], [])
    assert failure["containers"][0]["state"]["terminated"]["exitCode"] == 1
    app.assert_clean("shop:v1")


def test_an_abort_that_was_asked_for_blames_no_healthy_pod(app):
    app.install_web(replicas=2).wait_at(50)
    assert ended(app.run("abort"), "aborted", succeeded=True)["failures"] == []


def test_logs_are_read_only_if_asked_for_and_never_stored(app):
    app.install_web(replicas=2).wait_at(50)
    app.break_pods("shop:v2")
    app.clock.sleep(2)
    with app.intercept() as proxy:
        proxy.before = lambda call: Answer(200, f"old\n\x1b[2J{LOG}\n".encode()) if call.path.endswith("/log") else None
        assert app.modules()("rollout_begin", command="abort")["logs"] == {}
        (failure,) = ended(app.run("abort", logs=1), "aborted", succeeded=True)["failures"]
    assert failure["logs"] == [f" [2J{LOG}"]
    assert LOG not in json.dumps([call.body.decode() for call in proxy.writes])


def test_without_leave_to_list_events_the_abort_goes_on_with_one_warning(app):
    app.install_web(replicas=2)
    with app.intercept() as proxy:
        proxy.before = lambda call: Answer(403, {}) if call.method == "GET" and call.path.endswith("/events") else None
        run = app.run("release", image="shop:v2-crash", steps=[100])
    assert (len(ended(run, "aborted")["failures"]), run.output.count("Events of what failed")) == (2, 1)
