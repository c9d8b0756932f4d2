"""Which of a new pod's troubles fail a release, how soon, and in what words."""

from __future__ import annotations

import json

import pytest

from tests.support import manifests, workloads
from tests.support.app import BEHAVIOUR, ended
from tests.support.direct import TaskFailed
from tests.support.kruise import is_ready
from tests.support.waiting import wait_for
from tests.support.workloads import NEW, OLD, counts, install

KINDS = ["deployment", "statefulset", "daemonset"]
GATE = [{"pods": 2, "pause": "approve"}]
OWN_LIMIT = "Pod ephemeral local storage usage exceeds the total limit of containers 1Mi. "
DISRUPTED = [{"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet"}]


@pytest.fixture(name="app")
def with_the_default_grace(app):
    del app.variables["start_grace"]
    return app


def behave(app, pod: dict, words: str | None) -> None:
    app.patch("Pod", pod["metadata"]["name"], {"metadata": {"annotations": {BEHAVIOUR: words}}})


def set_status(app, pod: dict, **status: object) -> None:
    app.patch("Pod", pod["metadata"]["name"], {"status": status}, subresource="status")


def crash_once(app, pod: dict) -> None:
    """From here it plays out while the clock moves."""

    def restarts() -> int:
        live = app.get("Pod", pod["metadata"]["name"])
        return live and live["status"]["containerStatuses"][0]["restartCount"]

    behave(app, pod, "crash")
    app.clock.when(restarts, lambda: behave(app, pod, None))


def on_first_new_pod(app, act):
    return app.clock.when(lambda: app.pods(NEW), lambda: act(app.pods(NEW)[0]))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("trouble", ["nopull", "crash"])
def test_a_pod_that_has_never_served_may_fail_for_a_while(app, kind, trouble):
    def afflict(pod: dict) -> None:
        behave(app, pod, trouble)
        app.clock.after(8, lambda: behave(app, pod, None))

    install(app, kind)
    cue = on_first_new_pod(app, afflict)
    ended(app.run("release", image=NEW, steps=[{"pods": 2, "pause": 3}]), "promoted")
    assert cue.happened


def test_a_restart_before_a_pod_is_first_ready_is_no_crash(app):
    app.install_web(replicas=4)
    ended(app.run("release", image=f"{NEW}-crashonce", steps=[25, {"weight": 50, "pause": 3}]), "promoted")


def test_a_secret_that_comes_late_is_waited_for(app):
    app.install_web(replicas=2)
    secret = manifests.resource("v1", "Secret", app.namespace, "late", data={})
    app.api.create(secret)
    patch = {"spec": {"containers": [{"name": "web", "envFrom": [{"secretRef": {"name": "late"}}]}]}}
    call = app.modules()
    call("batch_partition", patch=patch, pods=1, wait=False)
    app.api.delete("Secret", app.namespace, "late")
    app.clock.after(8, lambda: app.api.create(secret))
    assert call("batch_partition", pods=1)["canary"]["ready"] == 1
    assert any("CreateContainerConfigError" in line for line in call.lines)


@pytest.mark.parametrize(("grace", "seconds"), [(None, 30), ("5s", 5)])
@pytest.mark.parametrize(("word", "cause"), [("nopull", "ImagePullBackOff"), ("crash", "exit code 1 (Error)")])
def test_the_grace_ends(app, grace, seconds, word, cause):
    app.install_web(replicas=2)
    started = app.clock.monotonic()
    result = ended(app.run("release", image=f"{NEW}-{word}", steps=[50], start_grace=grace), "aborted")
    assert (result["reason"], cause in result["message"]) == ("pods_unhealthy", True)
    assert seconds - 1 <= app.clock.monotonic() - started <= seconds + 3


@pytest.mark.parametrize("kind", KINDS)
def test_the_first_crash_of_a_pod_that_has_served_fails_at_once_and_is_quoted(app, kind):
    install(app, kind)
    app.clock.after(5, lambda: crash_once(app, app.pods(NEW)[0]))
    result = ended(app.run("release", image=NEW, steps=[{"pods": 2, "pause": 20}]), "aborted")
    assert "crashed" in result["message"]
    assert "container web: terminated with exit code 1 (Error)" in result["message"]


def judge(app, looker: str) -> str:
    app.run("release", approve=1) if looker == "release" else app.modules()("rollout_watchdog")
    return app.record()["message"]


@pytest.mark.parametrize("looker", ["release", "watchdog"])
@pytest.mark.parametrize("victim", ["seen", "unseen"])
def test_a_crash_while_no_run_looks_is_found_after_the_pod_has_recovered(app, looker, victim):
    app.install_web(replicas=4)
    ended(app.run("release", image=NEW, steps=GATE), "waiting")
    if victim == "unseen":
        app.api.delete("Pod", app.namespace, app.pods(NEW)[0]["metadata"]["name"])
        app.clock.sleep(5)
    crash_once(app, max(app.pods(NEW), key=lambda pod: pod["metadata"]["creationTimestamp"]))
    app.clock.sleep(5)
    assert counts(app) == (2, 4)
    assert "crashed" in judge(app, looker)


def test_a_false_start_while_no_run_looks_is_no_crash(app):
    app.install_web(replicas=4)
    ended(app.run("release", image=NEW, steps=GATE), "waiting")
    before = workloads.uids(app)
    app.api.delete("Pod", app.namespace, app.pods(NEW)[0]["metadata"]["name"])
    crash_once(app, wait_for(lambda: next((p for p in app.pods() if p["metadata"]["uid"] not in before), None)))
    app.clock.sleep(5)
    ended(app.run("release", approve=1), "promoted")


def test_a_crash_is_not_forgotten_when_the_batch_grows(app):
    app.install_web(replicas=4)
    ended(app.run("release", image=NEW, steps=[25, 50], until_step=1), "waiting")
    crash_once(app, app.pods(NEW)[0])
    app.clock.sleep(5)
    assert "crashed" in ended(app.run("release"), "aborted")["message"]


@pytest.mark.parametrize("label", ["web-canary", "web"], ids=["copy", "own"])
def test_one_crash_ends_a_promotion_while_the_original_rolls(app, label):
    image = f"{NEW}-start4"
    app.install_web(replicas=4)

    def ready_pods(of: str) -> list[dict]:
        return [pod for pod in app.pods(image) if pod["metadata"]["labels"]["app"] == of and is_ready(pod)]

    app.clock.when(lambda: ready_pods("web"), lambda: app.clock.after(1, lambda: crash_once(app, ready_pods(label)[0])))
    assert "crashed" in ended(app.run("release", image=image, steps=[50]), "aborted")["message"]
    app.assert_clean(OLD)


@pytest.mark.parametrize(
    ("status", "phase"),
    [
        ({"phase": "Failed", "reason": "Evicted", "message": OWN_LIMIT}, "aborted"),
        (
            {
                "phase": "Failed",
                "reason": "Evicted",
                "message": 'Usage of EmptyDir volume "a" exceeds the limit "1Mi". ',
            },
            "aborted",
        ),
        ({"phase": "Succeeded"}, "aborted"),  # all that is left of it if the container exits with 0
        (
            {
                "phase": "Failed",
                "reason": "Evicted",
                "message": "The node was low on resource: memory. ",
                "conditions": DISRUPTED,
            },
            "promoted",
        ),
        (
            {
                "phase": "Failed",
                "reason": "Evicted",
                "message": "Pod was rejected: The node had condition: [DiskPressure]. ",
            },
            "promoted",
        ),
        ({"phase": "Succeeded", "conditions": DISRUPTED}, "promoted"),
        (None, "promoted"),
    ],
    ids=["limit", "volume", "exit-0", "pressure", "rejected", "shutdown", "drain"],
)
def test_only_an_eviction_for_the_pods_own_limit_is_the_versions_fault(app, status, phase):
    def lose_a_pod() -> None:
        pod = app.pods(NEW)[0]
        set_status(app, pod, **status) if status else app.api.delete("Pod", app.namespace, pod["metadata"]["name"])

    app.install_web(replicas=4)
    app.clock.after(3, lose_a_pod)
    result = ended(app.run("release", image=NEW, steps=[{"pods": 2, "pause": 6}]), phase)
    assert ("evicted" in result["message"]) == (phase == "aborted")


def evict(app, pod: dict) -> None:
    behave(app, pod, "evictafter0")


@pytest.mark.parametrize("looker", ["release", "watchdog"])
@pytest.mark.parametrize("kind", KINDS)
def test_an_eviction_while_no_run_looks_is_found_after_the_pod_has_been_replaced(app, kind, looker):
    install(app, kind)
    ended(app.run("release", image=NEW, steps=GATE), "waiting")
    evict(app, app.pods(NEW)[0])
    app.clock.sleep(3)
    assert OWN_LIMIT.strip() in judge(app, looker)


def test_without_the_right_to_read_events_there_is_one_warning(app, cluster):
    install(app, "statefulset")
    cluster.forbid("events", "list", "watch")
    ended(app.run("release", image=NEW, steps=GATE), "waiting")
    evict(app, app.pods(NEW)[0])
    app.clock.sleep(3)
    run = app.run("release", approve=1)
    ended(run, "promoted")
    assert "needs to list and watch events" in run.output


def update_in_place(app, pod: dict, **container: object) -> None:
    """What Kruise and the kubelet make of a pod whose revision has been changed under it."""
    state = {"updateTimestamp": app.clock.api_timestamp()}
    annotations = {"apps.kruise.io/inplace-update-state": json.dumps(state)}
    app.patch("Pod", pod["metadata"]["name"], {"metadata": {"annotations": annotations}})
    unready = {"type": "Ready", "status": "False", "lastTransitionTime": app.clock.api_timestamp()}
    set_status(app, pod, conditions=[unready], containerStatuses=[{"name": "web", "restartCount": 3, **container}])


def test_in_an_update_in_place_only_the_new_containers_crash_counts(app):
    def exited(started: str) -> dict:
        return {"terminated": {"exitCode": 2, "reason": "Error", "startedAt": started, "finishedAt": now()}}

    install(app, "cloneset")
    call, now = app.modules(wait=False, start_grace=0), app.clock.api_timestamp
    wait_for(lambda: "pending" not in call("batch_partition", image=NEW, pods=1))
    (pod,), long_ago = app.pods(NEW), now()
    app.clock.sleep(60)
    for state in ({"waiting": {"reason": "CrashLoopBackOff"}}, exited(long_ago), {"running": {"startedAt": now()}}):
        update_in_place(app, pod, state=state, lastState=exited(long_ago))
        assert "exit code" not in call("batch_partition", pods=1)["pending"]

    app.clock.sleep(2)
    set_status(app, pod, containerStatuses=[{"name": "web", "restartCount": 4, "state": exited(now())}])
    with pytest.raises(TaskFailed, match="terminated with exit code 2"):
        call("batch_partition", pods=1)
