"""The client keeps the Kubernetes API's own rules. A proxy in front of the real server injects the faults."""

from __future__ import annotations

import contextlib
import json
import random
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from ansible_collections.progressive.delivery.plugins.module_utils._cluster import client
from ansible_collections.progressive.delivery.plugins.module_utils._cluster.clock import Clock
from ansible_collections.progressive.delivery.plugins.module_utils._cluster.transport import Transport
from ansible_collections.progressive.delivery.plugins.module_utils._errors import ApiError
from ansible_collections.progressive.delivery.plugins.module_utils._model.kinds import CONFIG_MAP, Ref
from tests.support import manifests
from tests.support.accounts import service_account_token
from tests.support.app import ended
from tests.support.direct import TaskFailed
from tests.support.fault_proxy import Answer, Call, Drop, FaultProxy, Hook
from tests.support.front_desk import Plugin
from tests.support.waiting import wait_for

LEAST_PATIENCE = 1  # a wait_timeout that gives each call the least time to succeed: 2 s
POD_SECURITY_WARNINGS = "pod-security.kubernetes.io/warn"
FAULTS = [Answer(429), Answer(500), Answer(502, "<html>Bad Gateway</html>"), Answer(503), Answer(504), Drop()]


@pytest.fixture(name="proxy")
def running_proxy(sandbox) -> Iterator[FaultProxy]:
    with FaultProxy(sandbox) as proxy:
        yield proxy


def connect(proxy: FaultProxy, wait_timeout: float = 120) -> client.Cluster:
    return client.Cluster(Transport({"kubeconfig": proxy.kubeconfig}, wait_timeout, lambda: None))


def add_config_map(api, namespace: str, name: str) -> Ref:
    api.create(manifests.resource("v1", "ConfigMap", namespace, name))
    return Ref(CONFIG_MAP, namespace, name)


def at_first(faults: list[Answer | Drop], when: Callable[[Call], object] = lambda call: True) -> Hook:
    """Use up `faults` on the first calls that match."""
    return lambda call: faults.pop(0) if faults and when(call) else None


def names(items: list[dict]) -> list[str]:
    return sorted(item["metadata"]["name"] for item in items)


def test_every_transient_fault_is_retried(api, namespace, proxy):
    ref = add_config_map(api, namespace, "a")
    proxy.before = at_first(list(FAULTS))
    assert connect(proxy).fetch(ref)["metadata"]["name"] == "a"
    assert [call.status for call in proxy.calls] == [429, 500, 502, 503, 504, None, 200]


def test_retry_after_is_honoured(api, namespace, proxy):
    proxy.before = at_first([Answer(429, headers={"Retry-After": "1"})])
    connect(proxy).fetch(add_config_map(api, namespace, "a"))
    refused, repeated = proxy.calls
    assert repeated.time - refused.time >= 1


@pytest.mark.parametrize(
    ("fault", "message", "calls"),
    [
        (Answer(403), "injected by the fault proxy (403)", [1]),
        (Answer(401), "did not accept the credentials", [2]),
        (Answer(302, "", {"Location": "/login"}), "answered 302", [1]),
        (Answer(200, "<html>Please log in</html>"), "did not send JSON", [1]),
        (Answer(429, headers={"Retry-After": "3600"}), "(429)", [1]),
        (Answer(503), "(503)", range(2, 10)),
        (Drop(), "no answer from", range(2, 10)),
    ],
)
def test_a_lasting_fault_is_an_error_after_few_calls_and_never_means_absent(proxy, fault, message, calls):
    proxy.before = lambda call: fault
    with pytest.raises(ApiError, match="Cannot read ConfigMap shop/a") as raised:
        connect(proxy, LEAST_PATIENCE).fetch(Ref(CONFIG_MAP, "shop", "a"))
    assert message in str(raised.value)
    assert len(proxy.calls) in calls


def test_a_call_that_is_never_answered_times_out(proxy):
    finished = threading.Event()
    proxy.before = lambda call: finished.wait(60) and Drop()
    with pytest.raises(ApiError, match="timed out"):
        connect(proxy, LEAST_PATIENCE).fetch(Ref(CONFIG_MAP, "shop", "a"))
    finished.set()


def test_a_list_is_paged_and_starts_again_when_its_token_expires(api, namespace, proxy, monkeypatch):
    monkeypatch.setattr(client, "_PAGE_SIZE", 2)
    for name in "abcde":
        add_config_map(api, namespace, name)
    proxy.before = at_first([Answer(410)], lambda call: "continue" in call.query)
    assert names(connect(proxy).select(CONFIG_MAP, namespace)) == list("abcde")
    assert [call.status for call in proxy.calls] == [200, 410, 200, 200, 200]


@pytest.mark.parametrize(
    "fault",
    [
        Answer(410),
        Answer(200, json.dumps({"type": "ERROR", "object": {"kind": "Status", "code": 410}}) + "\n"),
        Answer(200, '{"type": "ADDED", "obj'),
    ],
    ids=["expired", "expired-in-the-stream", "cut-in-an-event"],
)
def test_a_broken_watch_lists_again_and_goes_on(api, namespace, proxy, fault):
    add_config_map(api, namespace, "a")
    proxy.before = at_first([fault], lambda call: call.is_watch)
    cluster = connect(proxy)

    def sees(*wanted: str) -> bool:
        cluster.await_change(Clock(), 0.1)
        return names(cluster.select(CONFIG_MAP, namespace)) == list(wanted)

    with cluster.watching():
        assert sees("a")
        api.delete("ConfigMap", namespace, "a")
        wait_for(sees)
        assert [call.is_watch for call in proxy.calls[:3]] == [False, True, False]
        proxy.cut_connections()
        add_config_map(api, namespace, "b")
        wait_for(lambda: sees("b"))


def test_a_watch_that_has_lost_the_server_stops_giving_answers(namespace, proxy):
    cluster = connect(proxy, LEAST_PATIENCE)
    with cluster.watching():
        cluster.select(CONFIG_MAP, namespace)
        proxy.before = lambda call: Drop()
        cluster.await_change(Clock(), 60)
        with pytest.raises(ApiError, match="no answer"):
            cluster.select(CONFIG_MAP, namespace)


@pytest.mark.parametrize(("hook", "fault"), [("before", Answer(409)), ("after", Drop())], ids=["conflict", "lost"])
def test_a_release_survives_a_conflict_or_a_lost_answer_on_every_write(app, proxy, hook, fault):
    app.install_web(replicas=2)
    seen = set()

    def once_for_each_write(call: Call) -> Answer | Drop | None:
        write = (call.method, call.path, call.body)
        cannot_conflict = call.method == "PATCH" and b"resourceVersion" not in call.body
        if not call.is_write or write in seen or (cannot_conflict and fault != Drop()):
            return None
        seen.add(write)
        return fault

    setattr(proxy, hook, once_for_each_write)
    result = ended(app.run("release", image="shop:v2", steps=[50], kubeconfig=proxy.kubeconfig), "promoted")
    assert len(seen) > 20
    assert [entry["weight"] for entry in result["history"] if entry["event"] == "weight"] == [50, 100, 0]
    app.assert_clean("shop:v2")


def test_a_token_that_expires_within_a_task_is_renewed(app, proxy):
    app.install_web(replicas=2)
    account = app.api.create(manifests.resource("v1", "ServiceAccount", app.namespace, "expiring"))
    binding = manifests.resource("rbac.authorization.k8s.io/v1", "RoleBinding", app.namespace, "expiring")
    binding["roleRef"] = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}
    app.api.create({**binding, "subjects": [{"kind": "ServiceAccount", "name": account["metadata"]["name"]}]})
    tokens = []

    def rotate() -> None:
        tokens.append(service_account_token(app.api, app.namespace, "expiring"))
        Path(proxy.kubeconfig).write_text(json.dumps(manifests.kubeconfig(proxy.url, tokens[-1])))

    def expire_after_each_change_of_the_route(call: Call) -> Answer | None:
        if call.headers["Authorization"] != f"Bearer {tokens[-1]}":
            return Answer(401)
        if call.is_write and "httproutes" in call.path:
            rotate()
        return None

    rotate()
    proxy.before = expire_after_each_change_of_the_route
    ended(app.run("release", image="shop:v2", steps=[50], kubeconfig=proxy.kubeconfig), "promoted")
    assert [call.status for call in proxy.calls].count(401) >= 3
    app.assert_clean("shop:v2")


def test_a_service_check_renews_its_token_only_when_the_api_server_asks(app, proxy, tmp_path):
    app.install_web(replicas=1)
    login = Plugin(tmp_path, token=app.sandbox.token)
    kubeconfig = manifests.kubeconfig(proxy.url, "") | {"users": [{"name": "sandbox", "user": login.user()}]}
    check = {"name": "alive", "http": {"service": "${namespace}/${stable_service}:80"}}
    call = app.modules(kubeconfig=kubeconfig)

    def statuses_with(fault: Answer) -> list[int]:
        proxy.calls.clear()
        proxy.before = at_first([fault], lambda call: "/proxy/" in call.path)
        with contextlib.suppress(TaskFailed):
            call("rollout_check", checks=[check])
        return [call.status for call in proxy.calls if "/proxy/" in call.path]

    assert (statuses_with(Answer(401)), len(login.runs)) == ([401, 200], 2)
    assert (statuses_with(Answer(401, "the app's own")), len(login.runs)) == ([401], 3)


def test_each_warning_of_the_api_server_is_shown_once(app):
    app.install_web(replicas=1)
    app.api.patch("Namespace", "", app.namespace, {"metadata": {"labels": {POD_SECURITY_WARNINGS: "restricted"}}})
    run = app.play("release", image="shop:v2", steps=[50])
    ended(run, "promoted")
    assert " ".join(run.output.split()).count('[WARNING]: The API server warns: would violate PodSecurity "restr') == 1


@pytest.mark.parametrize(("image", "phase"), [("shop:v2", "promoted"), ("shop:v2-nopull", "aborted")])
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(1, 10))])
def test_a_release_ends_correctly_when_a_fifth_of_the_calls_fail(app, proxy, image, phase, seed):
    app.install_web(replicas=2)
    dice, injected = random.Random(seed), []

    def sometimes(call: Call) -> Answer | Drop | None:
        if dice.random() >= 0.11:
            return None
        injected.append(call)
        return dice.choice(FAULTS)

    proxy.before = proxy.after = sometimes  # 1 - 0.89 ** 2 is 21%, and half of those took effect
    run = app.run("release", image=image, steps=[50], kubeconfig=proxy.kubeconfig, wait_timeout=120)
    assert ended(run, phase)["reason"] in ("", "pods_unhealthy")
    assert len(injected) > 0.1 * len(proxy.calls)
    app.assert_clean(image if phase == "promoted" else "shop:v1")


def test_with_the_api_gone_a_release_fails_and_promotes_nothing(app, proxy):
    app.install_web(replicas=2)
    playbook = app.start(
        "release", image="shop:v2", steps=[50], pause="1h", wait_timeout=30, kubeconfig=proxy.kubeconfig
    )
    wait_for(lambda: "waiting for the pause" in playbook.output, 120)
    proxy.before = lambda call: Drop()
    proxy.cut_connections()
    gone = len(proxy.calls)
    result = ended(playbook.wait(), "failed")
    assert result["reason"] == "api_error"
    assert "no answer from" in result["message"]
    assert proxy.calls[-1].time - proxy.calls[gone].time < 30
    assert (app.image(), app.record()["passed"]) == ("shop:v1", 0)
    ended(app.run("abort"), "aborted", succeeded=True)
    app.assert_clean("shop:v1")


def test_a_connection_that_drops_during_discovery_is_an_error_and_not_no_routes(app, proxy):
    app.install_web(replicas=1)
    for path in ("/apis", "/apis/gateway.networking.k8s.io/v1/httproutes"):
        proxy.before = lambda call, path=path: Drop() if call.path == path else None
        run = app.run("release", image="shop:v2", kubeconfig=proxy.kubeconfig, wait_timeout=8)
        assert "no answer from" in ended(run, "failed")["message"]
        assert proxy.calls[-1].path == path
    assert proxy.writes == []
