"""A StatefulSet in batches, with the real controller."""

from __future__ import annotations

import pytest

from tests.support import manifests, workloads
from tests.support.app import SAFE_DRAIN, SAFE_SETTLE, ended
from tests.support.direct import TaskFailed
from tests.support.fault_proxy import FaultProxy
from tests.support.statefulsets import PARALLEL, install, partition
from tests.support.waiting import wait_for
from tests.support.workloads import NEW, OLD, await_counts, counts, headless_service, names, uids

MARK = "progressive.delivery/"


def labelled(app, label: str) -> dict[str, str]:
    labels = {pod["metadata"]["name"]: pod["metadata"]["labels"] for pod in app.pods()}
    return {name: entries[MARK + label] for name, entries in labels.items() if MARK + label in entries}


def test_ten_pods_at_20_and_50_percent_have_2_and_5_new_and_the_rest_keep_their_uids(app):
    install(app, manifests.service(app.namespace), replicas=10, spec={})
    before, service = uids(app), app.get("Service")
    for number, new in ((1, 2), (2, 5)):
        result = ended(app.run("release", image=NEW, steps=[20, 50], until_step=number), "waiting")
        assert names(app, NEW) == [f"web-{ordinal}" for ordinal in range(10 - new, 10)]
        assert (len(uids(app, OLD) & before), counts(app)) == (10 - new, (new, 10 - new))
    assert labelled(app, "batch") == {"web-9": "1", "web-8": "1", "web-7": "2", "web-6": "2", "web-5": "2"}
    assert labelled(app, "release") == dict.fromkeys(names(app, NEW), result["id"])
    assert app.api.list("Service", app.namespace) == [service]

    ended(app.run("release"), "promoted")
    assert counts(app) == (10, 0)
    app.assert_clean(NEW)
    assert MARK not in str([entry["metadata"] for entry in app.api.list("ControllerRevision", app.namespace)])


@pytest.mark.parametrize("policy", ["OrderedReady", "Parallel"])
def test_a_pod_that_never_gets_ready_is_aborted_with_no_manual_step_and_every_claim_is_kept(app, policy):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    spec = {"podManagementPolicy": policy, "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}]}
    install(app, replicas=3, spec=spec)

    def claims() -> list:
        found = app.api.list("PersistentVolumeClaim", app.namespace)
        return [(entry["metadata"]["uid"], entry["metadata"].get("deletionTimestamp")) for entry in found]

    before = claims()
    call = app.modules()
    with pytest.raises(TaskFailed, match="Gave up after 3s") as failure:
        call("batch_partition", image="shop:v2-unready", pods=2, wait_timeout=3)
    assert failure.value.result["reason"] in ("pods_unhealthy", "timeout")
    wait_for(lambda: names(app, "shop:v2-unready") == ["web-2"])

    ended(app.run("abort"), "aborted", succeeded=True)
    assert counts(app) == (0, 3)
    assert (claims(), len(before)) == (before, 3)
    app.assert_clean(OLD)


def test_a_batched_rollback_from_6_of_10_follows_the_table_and_restarts_none_of_the_other_4(app):
    install(app, replicas=10)
    release = app.wait_at([60])["id"]
    untouched, seen = uids(app, OLD), []

    with FaultProxy(app.sandbox) as proxy:

        def look(call):
            if call.is_write and call.path.endswith("statefulsets/web") and b'"partition"' in call.body:
                seen.append((partition(app), counts(app)[1]))

        proxy.before = look
        ended(app.run("abort", abort_steps="20%,50%,100%", kubeconfig=proxy.kubeconfig), "aborted", succeeded=True)

    # Each partition, with the ready old pods when it was replaced: the release's, the full hold, then the batches.
    assert seen == [(4, 4), (32767, 4), (8, 6), (7, 7), (4, 10)]
    assert (len(untouched), untouched <= uids(app)) == (4, True)
    assert labelled(app, "no-need-update") == {f"web-{ordinal}": release for ordinal in range(4)}
    assert sorted(labelled(app, "batch").values()) == list("1122233333")
    app.assert_clean(OLD)


def test_a_start_ordinal_and_a_partition_of_the_users_own_are_respected(app):
    own = {"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 1}}}
    install(app, replicas=4, spec={**PARALLEL, **own, "ordinals": {"start": 7}})
    run = app.run("release", image=NEW, steps=[25], until_step=1)
    assert "1 pods stay as they are" in run.output
    assert names(app, NEW) == ["web-10"]
    ended(app.run("release"), "promoted")
    assert (names(app, OLD), partition(app)) == (["web-7"], 1)
    app.assert_clean(NEW)

    app.wait_at([50], image="shop:v3")
    ended(app.run("abort"), "aborted", succeeded=True)
    await_counts(app, 3, 1)
    assert names(app, NEW) == ["web-10", "web-8", "web-9"]


def test_an_abort_after_every_pod_was_new_returns_to_the_recorded_version(app):
    install(app, replicas=2, spec={})
    app.wait_at([100])
    wait_for(lambda: (status := app.get("StatefulSet")["status"])["currentRevision"] == status["updateRevision"])
    app.break_pods(NEW, 1)
    wait_for(lambda: counts(app) == (1, 0))
    ended(app.run("abort"), "aborted", succeeded=True)
    assert counts(app) == (0, 2)
    app.assert_clean(OLD)


def test_scaling_while_it_waits_is_recounted_in_both_directions(app):
    install(app, replicas=4)
    ended(app.run("release", image=NEW, steps=[{"weight": 25, "pause": "approve"}]), "waiting")
    workloads.change(app, {"replicas": 7})
    await_counts(app, 4, 3)
    ended(app.run("release"), "waiting")
    assert (names(app, NEW), counts(app)) == (["web-5", "web-6"], (2, 5))

    workloads.change(app, {"replicas": 2})
    await_counts(app, 0, 2)
    ended(app.run("release"), "waiting")
    assert (names(app, NEW), counts(app)) == (["web-1"], (1, 1))

    workloads.change(app, {"replicas": 1})
    await_counts(app, 0, 1)
    ended(app.run("promote_full"), "promoted")
    assert counts(app) == (1, 0)


def test_scaled_to_one_pod_behind_a_route_it_keeps_that_pod_and_aborts(app):
    install(app, routed=True, replicas=2)
    ended(app.run("release", image=NEW, steps=[{"weight": 10, "pause": "approve"}]), "waiting")
    last = uids(app, OLD)
    workloads.change(app, {"replicas": 1})
    assert "would take its last old pod" in ended(app.run("release"), "aborted")["message"]
    assert uids(app) == last
    app.await_share("v1", 100)


def test_each_further_pod_costs_a_few_calls_and_no_list(app):
    install(app, replicas=2)
    totals, lists = [], []
    for replicas in (2, 8):
        workloads.change(app, {"replicas": replicas})
        app.await_rolled_out()
        with FaultProxy(app.sandbox) as proxy:
            ended(app.run("release", image=f"shop:r{replicas}", steps=[50], kubeconfig=proxy.kubeconfig), "promoted")
        totals.append(sum(not call.is_watch for call in proxy.calls))
        lists.append(sum(call.path.endswith("/pods") and not call.is_watch for call in proxy.calls))
    assert lists[0] == lists[1]
    assert totals[1] - totals[0] <= 6 * 5


def test_when_every_old_pod_crashes_the_fix_goes_in_by_promote_full(app):
    install(app, replicas=2, spec={})
    app.break_pods(OLD)
    wait_for(lambda: counts(app) == (0, 0))
    assert "rollout_ignore=unhealthy" in ended(app.run("release", image=NEW), "refused")["message"]
    ended(app.run("promote_full", image=NEW, ignore="unhealthy"), "promoted")
    assert counts(app) == (2, 0)


def test_behind_a_route_it_gets_its_weights_and_no_request_fails_on_abort_or_promotion(app):
    install(app, headless_service(app.namespace), routed=True, replicas=4, drain=SAFE_DRAIN)
    headless = app.get("Service", "peers")
    release = {"image": NEW, "steps": [10, {"pods": 3, "weight": 60}], "settle": SAFE_SETTLE}
    with app.load(rate=50) as load:
        for number, weight in ((1, 10), (2, 60)):
            ended(app.run("release", **release, until_step=number), "waiting")
            app.await_share("v2", weight)
        aborted = ended(app.run("abort", settle=SAFE_SETTLE), "aborted", succeeded=True)
        app.assert_clean(OLD)
        promoted = ended(app.play("release", **{**release, "steps": [50]}), "promoted")
        app.await_share("v2", 100)
    assert load.failed == []
    assert app.get("Service", "peers") == headless
    app.assert_clean(NEW)

    def moves(result: dict) -> list[tuple[int, int]]:
        return [(entry["weight"], entry["pods"]) for entry in result["history"] if entry["event"] == "weight"]

    assert moves(aborted) == [(10, 1), (60, 3), (25, 3), (0, 1)]
    assert moves(promoted) == [(50, 2), (100, 3), (0, 4)]


def test_a_failed_release_can_keep_its_pods_with_no_traffic(app):
    install(app, routed=True, replicas=4)
    app.wait_at([25, 50])
    app.break_pods(NEW, 1)
    wait_for(lambda: counts(app) == (1, 2))
    kept = uids(app, NEW)
    assert ended(app.run("release", on_failure="keep"), "kept")["weight"]["effective"] == 0
    app.await_share("v2", 0)
    assert (uids(app, NEW), app.image()) == (kept, OLD)
    ended(app.run("abort"), "aborted", succeeded=True)
    assert counts(app) == (0, 4)
    app.assert_clean(OLD)


def test_the_apply_hook_runs_before_the_last_batch(app, tmp_path):
    install(app, replicas=2)
    hook = tmp_path / "apply.yml"
    patch = '{"spec": {"template": {"metadata": {"labels": {"chart": "two"} } } } }'
    command = ["kubectl", "-n", app.namespace, "patch", "statefulset", "web", "-p", patch]
    hook.write_text(f"- ansible.builtin.command: {{argv: {command} }}\n")
    ended(app.play("release", image=NEW, steps=[50], hooks={"apply": str(hook)}), "promoted")
    assert [pod["metadata"]["labels"].get("chart") for pod in app.pods(NEW)] == ["two", "two"]
    app.assert_nothing_left()
