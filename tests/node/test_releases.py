"""Releases of real containers lose no request."""

from __future__ import annotations

import re

import pytest

from tests.real_node.manifests import image, workload
from tests.real_node.traffic import traffic
from tests.support import manifests
from tests.support.app import SAFE_DRAIN, ended
from tests.support.configured import ours, settings
from tests.support.primaries import apply, image_of, primary_deployment, sizes
from tests.support.waiting import wait_for
from tests.support.workloads import headless_service

# After its preStop sleep, such a pod also asks the clients that keep a connection to close it.
OLD_DRAINING, NEW_DRAINING = "v1-drain3", "v2-drain3"


def install(app, *objects: dict) -> None:
    app.install(*objects, manifests.service(app.namespace), manifests.http_route(app.namespace))


def await_end(app, load, version: str) -> None:
    """A request can be lost until the last pod that was removed has gone."""
    wait_for(lambda: len(app.api.list("Pod", app.namespace)) == len(app.pods()), what="deleted pods to go")
    load.await_only(version)


def test_surge_promotes_an_app_that_exits_at_sigterm(app):
    install(app, workload(app.namespace))
    with traffic(app) as load:
        ended(app.play("release", image=image("v2"), steps=[50], pause=2), "promoted")
        await_end(app, load, "v2")
    assert (load.failed, load.versions) == ({}, {"v1", "v2"})
    app.assert_clean(image("v2"))


def test_surge_aborts_an_app_that_exits_at_sigterm(app):
    install(app, workload(app.namespace))
    with traffic(app) as load:
        app.wait_at(50, image=image("v2"))
        app.await_share("v2", 50)
        ended(app.play("abort"), "aborted", succeeded=True)
        await_end(app, load, "v1")
    assert (load.failed, load.versions) == ({}, {"v1", "v2"})
    app.assert_clean(image("v1"))


@pytest.mark.parametrize(
    ("tag", "cause"),
    [("v2-crash", "CrashLoopBackOff|restarted|exit code 1"), ("v2-nopull", "ErrImagePull|ImagePullBackOff")],
    ids=["crashing", "missing"],
)
def test_a_broken_image_is_aborted_and_gets_no_request(app, tag, cause):
    install(app, workload(app.namespace))
    with traffic(app, cluster_ip=True) as load:
        result = ended(app.run("release", image=image(tag), steps=[50], start_grace=2), "aborted")
        await_end(app, load, "v1")
    assert re.search(cause, result["message"]), result["message"]
    assert (load.failed, load.versions) == ({}, {"v1"})
    app.assert_clean(image("v1"))


def abort_or_promote(app, command: str, cluster_ip: bool, tags: tuple[str, str] = (OLD_DRAINING, NEW_DRAINING)) -> None:
    """Go to 50%, and on from there with this command."""
    phase, tag = {"abort": ("aborted", tags[0]), "release": ("promoted", tags[1])}[command]
    with traffic(app, cluster_ip) as load:
        app.wait_at(50, image=image(tags[1]))
        app.await_share("v2", 50)
        ended(app.run(command), phase, succeeded=True)
        await_end(app, load, tag.partition("-")[0])
    assert (load.failed, load.versions) == ({}, {"v1", "v2"})
    app.assert_clean(image(tag))


both_endings = pytest.mark.parametrize("command", ["release", "abort"])


@both_endings
def test_a_statefulset_that_drains(app, command):
    app.kind = "StatefulSet"
    app.variables.update(workload="statefulset/web", routes=["httproute/web"])
    stateful_set = workload(app.namespace, OLD_DRAINING, "statefulset", drain=SAFE_DRAIN)
    install(app, stateful_set, headless_service(app.namespace))
    abort_or_promote(app, command, cluster_ip=True)


@both_endings
def test_replace_of_an_app_that_drains(app, command):
    app.variables["strategy"] = "replace"
    install(app, workload(app.namespace, OLD_DRAINING, drain=SAFE_DRAIN))
    abort_or_promote(app, command, cluster_ip=True)


def test_a_pinned_deployment_that_drains(app):
    app.variables["isolation"] = "pin"
    install(app, workload(app.namespace, OLD_DRAINING, drain=SAFE_DRAIN))
    abort_or_promote(app, "release", cluster_ip=True)


def test_a_primary_that_drains_is_adopted_and_promoted(app):
    install(app, workload(app.namespace, OLD_DRAINING, drain=SAFE_DRAIN))
    with traffic(app, cluster_ip=True) as load:
        primary_deployment(app)
        apply(app, workload(app.namespace, NEW_DRAINING, drain=SAFE_DRAIN))
        ended(app.run("release", steps=[50]), "promoted")
        await_end(app, load, "v2")
    assert (load.failed, load.versions) == ({}, {"v1", "v2"})
    assert (sizes(app), image_of(app, "web-primary")) == ({"web": 0, "web-primary": 2}, image(NEW_DRAINING))


def test_a_mounted_configmap_is_read_only_by_the_canary_until_promotion(app):
    def readings(replies: list) -> set[tuple[str, str]]:
        return {(reply.body["pod"].rsplit("-", 2)[0], reply.body["config"]["colour"]) for reply in replies}

    install(app, settings(app.namespace, "blue"), workload(app.namespace, config="settings"))
    with traffic(app) as load:
        app.wait_at(50, image=None, definition=settings(app.namespace, "green"))
        wait_for(lambda: readings(app.sample(20).answers) == {("web", "blue"), ("web-canary", "green")})
        assert readings(load.answers) <= {("web", "blue"), ("web-canary", "green")}
        ended(app.run("release"), "promoted")
        await_end(app, load, "v1")
    assert load.failed == {}
    assert readings(app.sample(20).answers) == {("web", "green")}
    assert app.get("ConfigMap", "settings")["data"]["colour"] == "green"
    assert ours(app) == {"ConfigMap/settings-backup-1"}
