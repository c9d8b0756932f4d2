"""Two runs at once, and workers whose playbook has died."""

from __future__ import annotations

import itertools
import random
import time
from pathlib import Path

import pytest

from tests.support.app import RECORD, App, ended, temporary_namespace
from tests.support.fault_proxy import FaultProxy
from tests.support.sweep import MOMENTS, changes_state
from tests.support.waiting import wait_for


def race(sandbox, chosen, moment):
    """Hold a release at the first write that `chosen` accepts, run a whole abort, then let the release go on."""
    with temporary_namespace(sandbox.api) as namespace, FaultProxy(sandbox) as proxy:
        app = App(sandbox, namespace).install_web(replicas=2)
        aborts, seen = [], {}

        def abort_here(call):
            if not seen and changes_state(call) and chosen(call):
                recorded = app.api.list("ConfigMap", namespace, RECORD)
                seen["stage"] = app.record()["stage"] if recorded else None
                aborts.append(app.run("abort"))
                seen.update(route=app.get("HTTPRoute")["metadata"]["generation"], image=app.image())

        setattr(proxy, moment, abort_here)
        # The time-out of a call follows wait_timeout, and the held call must outlast the abort.
        release = app.run("release", image="shop:v2", steps=[50], kubeconfig=proxy.kubeconfig, wait_timeout=120)
        if not seen:
            return False
        (abort,) = aborts
        assert abort.rc == 0, abort.output
        if seen["stage"] in (None, "closed"):  # before the release began, or after it ended
            ended(release, "promoted")
        else:
            assert abort.result["phase"] == ("promoted" if seen["stage"] == "handing_back" else "aborted")
            assert (release.rc, release.result["reason"]) == (2, "claim_lost"), release.output
            assert (app.get("HTTPRoute")["metadata"]["generation"], app.image()) == (seen["route"], seen["image"])
        app.assert_clean("shop:v2" if seen["stage"] in (None, "handing_back", "closed") else "shop:v1")
        return True


def nth_write(number):
    counter = itertools.count(1)
    return lambda call: next(counter) == number


@pytest.mark.parametrize(
    ("method", "path"),
    [("POST", "/deployments"), ("POST", "/services"), ("PATCH", "/httproutes/web"), ("PATCH", "/deployments/web")],
)
def test_abort_wins_over_a_write_that_is_under_way(sandbox, method, path):
    assert race(sandbox, lambda call: call.method == method and call.path.endswith(path), "before")


@pytest.mark.parametrize("write", random.Random(1).sample(range(1, 35), 4))
def test_abort_wins_at_a_sample_of_interleavings(sandbox, write):
    assert race(sandbox, nth_write(write), MOMENTS[write % 2])


@pytest.mark.soak
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("start", [1, 2])
@pytest.mark.parametrize("moment", MOMENTS)
def test_abort_wins_at_every_interleaving(sandbox, record_property, moment, start):
    write = start
    while race(sandbox, nth_write(write), moment):
        record_property("sweep", (True, 0, 0))
        write += 2
    assert write > 30


def test_abort_from_a_second_playbook_stops_the_first_in_its_pause(app):
    app.install_web(replicas=2)
    first = app.start("release", image="shop:v2", steps=[50], pause="1h")
    wait_for(lambda: "waiting for the pause" in first.output, 60, "the pause")
    ended(app.play("abort"), "aborted", succeeded=True)
    stopped = first.wait(30)
    assert (stopped.rc, stopped.result["reason"]) == (2, "claim_lost"), stopped.output
    app.assert_clean("shop:v1")


def test_a_second_release_takes_over_and_keeps_what_the_first_created_late(app):
    app.install_web(replicas=2)
    with FaultProxy(app.sandbox) as proxy:

        def take_over(call):
            if call.is_write and call.method == "POST" and call.path.endswith("/services"):
                app.wait_at(50)

        proxy.after = take_over
        first = app.run("release", image="shop:v2", steps=[50], kubeconfig=proxy.kubeconfig)
    assert (first.rc, first.result["reason"]) == (2, "claim_lost")
    assert app.get("Service", "web-canary") is not None
    ended(app.run("release"), "promoted")
    app.assert_clean("shop:v2")


def descendants(pid):
    children = [
        int(child) for task in Path(f"/proc/{pid}/task").iterdir() for child in (task / "children").read_text().split()
    ]
    return [*children, *(grandchild for child in children for grandchild in descendants(child))]


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


@pytest.mark.parametrize(
    "interpreter",
    ["{{ ansible_playbook_python }}", "{{ ansible_playbook_python | dirname }}/./python"],
    ids=["local", "shipped"],
)
def test_no_worker_writes_after_sigkill(app, interpreter):
    """The task that is killed would abort the release as soon as it saw the pods break."""
    app.install_web(replicas=2)
    with FaultProxy(app.sandbox) as proxy:
        arguments = ["-e", f'{{"ansible_python_interpreter": "{interpreter}"}}']
        run = app.start("release", arguments, image="shop:v2", steps=[50], pause="1h", kubeconfig=proxy.kubeconfig)
        wait_for(lambda: any(c.is_watch and c.path.endswith("/services") for c in proxy.calls), 120, "the pause")
        workers = descendants(run.pid)
        run.kill()
        killed_at = time.time()
        app.break_pods("shop:v2")
        wait_for(lambda: all(map(has_ended, workers)), 30, "the workers to end")
        assert workers
        assert [call for call in proxy.writes if call.time > killed_at] == []
    run.wait()
    assert app.record()["stage"] == "stepping"
