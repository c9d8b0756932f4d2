"""`rollback`, `retry`, `undo` to an older version, and the history that they go by."""

from __future__ import annotations

import pytest

from ansible_collections.progressive.delivery.plugins.module_utils._commands.overview import history_table
from tests.support import groups, manifests, workloads
from tests.support.app import BEHAVIOUR, RECORD, ended
from tests.support.configured import (
    NEW_TOKEN,
    OLD_TOKEN,
    assert_no_token_in,
    await_seen,
    chart,
    encoded,
    install_configured,
    ours,
)
from tests.support.fault_proxy import Answer
from tests.support.operations import put_policy
from tests.support.primaries import install_adopted


def promote(app, *images: str) -> list[str]:
    return [ended(app.run("promote_full", image=image), "promoted")["id"] for image in images]


def history(app) -> list[dict]:
    return app.modules()("rollout_info", history=True)["releases"]


@pytest.mark.parametrize("kind", ["deployment", "statefulset", "daemonset"])
def test_rollback_from_crashing_pods_needs_no_variable_and_a_second_one_changes_nothing(app, kind):
    workloads.install(app, kind, routed=True)
    promote(app, "shop:v2", "shop:v3")
    app.break_pods("shop:v3")
    app.clock.sleep(5)

    run = app.run("rollback", image="shop:v9", steps="nonsense", pause=600)
    assert (ended(run, "promoted")["steps"], "left out" in run.output) == (0, True)
    before = app.versions()
    ended(app.run("rollback"), "unchanged")
    assert app.versions() == before
    app.await_rolled_out()
    app.assert_clean("shop:v2")


def test_the_crashing_pods_have_no_weight_from_the_time_that_old_ones_are_ready_until_they_are_gone(app):
    app.install_web(replicas=2)
    promote(app, "shop:v2")
    app.break_pods("shop:v2")
    app.clock.sleep(5)
    weights = []

    def note():
        copy = app.get("Deployment", "web-canary") or {}
        if copy.get("status", {}).get("readyReplicas") == 2 and app.pods("shop:v2"):
            weights.append(app.get("HTTPRoute")["spec"]["rules"][0]["backendRefs"][0].get("weight", 1))

    app.clock.when(note, None)
    ended(app.run("rollback", settle=3), "promoted")
    assert len(weights) > 3
    assert set(weights[2:]) == {0}  # ticks are 0.1 s apart


@pytest.mark.parametrize("to", [None, "-1"])
def test_with_a_release_open_rollback_only_aborts_however_often_it_is_run(app, to):
    app.install_web(replicas=2)
    (first,) = promote(app, "shop:v2")
    app.wait_at(50, image="shop:v3")
    ended(app.run("rollback", to=to), "aborted", succeeded=True)
    ended(app.run("rollback", to=to), "unchanged")
    ended(app.run("rollback"), "unchanged")
    ended(app.run("rollback", to=first), "unchanged")
    app.assert_clean("shop:v2")


@pytest.mark.parametrize("install", [install_configured, install_adopted])
@pytest.mark.parametrize("command", ["rollback", "undo"])
@pytest.mark.parametrize("by_id", [False, True])
def test_going_back_two_versions_brings_the_configuration_of_that_time(app, install, command, by_id):
    ns = app.namespace
    install(app, *chart(ns))
    versions = [("shop:v2", "green", OLD_TOKEN), ("shop:v3", "red", OLD_TOKEN), ("shop:v4", "pink", NEW_TOKEN)]
    ids = [ended(app.run("promote_full", definition=chart(ns, *each)), "promoted")["id"] for each in versions]
    ended(app.run("release", definition=chart(ns, "shop:v5-crash", "grey")), "aborted")

    run = app.run(command, to=ids[0] if by_id else "-2", steps=[50])
    assert ended(run, "promoted")["stable"]["images"] == {"web": "shop:v2"}
    assert app.get("ConfigMap", "settings")["data"]["colour"] == "green"
    assert app.get("Secret", "keys")["data"] == {"token": encoded(OLD_TOKEN)}
    assert (f"gives Secret {ns}/keys its earlier data" in run.output) == (command == "rollback")
    assert_no_token_in(run.output, history(app), app.record())
    if command == "rollback":
        ended(app.run(command, to=ids[0] if by_id else "-2"), "unchanged")


def test_a_rollback_that_is_cut_off_at_any_write_is_finished_by_the_next(app):
    install_configured(app)
    for number in range(1, 60, 7):
        ended(app.run("promote_full", definition=chart(app.namespace, f"shop:v{number + 1}", "red")), "promoted")
        with app.intercept() as proxy:
            proxy.before = lambda call, n=number: Answer(400, {}) if len(proxy.writes) >= n else None
            app.run("rollback")
        assert app.run("rollback").result["phase"] in ("promoted", "unchanged"), number
        ended(app.run("rollback"), "unchanged")
        await_seen(app, {"web": "blue"})
        assert app.image() == "shop:v1"


def test_it_returns_to_a_rejected_version_only_by_id(app):
    app.install_web(replicas=2)
    _second, third = promote(app, "shop:v2", "shop:v3")
    ended(app.run("rollback"), "promoted")
    promote(app, "shop:v4")
    refusal = ended(app.run("rollback", to="-2"), "refused")
    assert (refusal["reason"], f"rollout_to={third}" in refusal["message"]) == ("rejected_version", True)

    app.wait_at(50, image="shop:v2")
    ended(app.run("abort"), "aborted", succeeded=True)
    assert "was aborted" in ended(app.run("rollback"), "refused")["message"]
    ended(app.run("rollback", to=third), "promoted")
    app.assert_clean("shop:v3")


def test_after_someone_applied_a_bad_version_rollback_returns_to_the_last_promoted_one(app):
    app.install_web(replicas=2)
    promote(app, "shop:v2")
    template = app.get("Deployment")["spec"]["template"]
    template["spec"]["containers"][0]["image"] = "shop:v9-crash"
    app.patch("Deployment", "web", {"spec": {"template": template}})
    app.clock.sleep(5)
    ended(app.run("rollback"), "promoted")
    assert app.image() == "shop:v2"


@pytest.mark.parametrize(
    ("annotation", "advice"),
    [("meta.helm.sh/release-name", "helm rollback store"), ("argocd.argoproj.io/tracking-id", "revert the commit")],
)
def test_it_says_how_to_make_the_rollback_last(app, annotation, advice):
    app.install_web(replicas=1)
    promote(app, "shop:v2")
    app.patch("Deployment", "web", {"metadata": {"annotations": {annotation: "store"}}})
    run = app.run("rollback")
    assert (ended(run, "promoted")["stable"]["images"], advice in run.output) == ({"web": "shop:v1"}, True)


@pytest.mark.parametrize(
    ("command", "to", "words"),
    [
        ("rollback", "-2", "only to rollout_to=-1"),
        ("undo", "web-0000-7", "has no release web-0000-7"),
        ("rollback", "2", "expected a release's id"),
        ("rollback", "shop:v1", "expected a release's id"),
        ("release", "-1", "is for undo and rollback"),
    ],
)
def test_a_destination_that_cannot_be_is_refused(app, command, to, words):
    app.install_web(replicas=1)
    promote(app, "shop:v2")
    before = app.versions()
    assert words in ended(app.run(command, to=to), "refused")["message"]
    assert app.versions() == before


def test_retry_takes_the_aborted_version_through_its_recorded_plan(app):
    app.install_web(manifests.http_route(app.namespace, name="other"), replicas=2)
    assert "nothing to retry" in ended(app.run("retry"), "refused")["message"]
    first = app.wait_at(
        [20, {"weight": 60, "pause": "approve"}], until_step=1, routes="httproute/web", ignore="unrouted_service"
    )
    ended(app.run("abort"), "aborted", succeeded=True)
    assert "another version" in ended(app.run("retry", image="shop:v3", pause=None), "refused")["message"]

    for _repeat in range(2):
        again = ended(app.run("retry", pause=None), "waiting")
        assert (again["id"] != first["id"], again["weight"]["effective"], again["routes"]) == (
            True,
            60,
            first["routes"],
        )
    ended(app.run("release", approve=2), "promoted")
    ended(app.run("retry"), "unchanged")
    promote(app, "shop:v3")
    assert "came after" in ended(app.run("retry"), "refused")["message"]


def test_retry_needs_the_manifests_again_where_they_had_new_configuration(app):
    install_configured(app)
    new = chart(app.namespace, "shop:v2", "green")
    app.wait_at(50, image=None, definition=new)
    ended(app.run("abort"), "aborted", succeeded=True)
    assert "same rollout_src" in ended(app.run("retry", pause=None), "refused")["message"]
    ended(app.run("retry", pause=None, definition=new), "promoted")
    await_seen(app, {"web": "green"})


def test_the_history_and_its_backups_are_bounded(app):
    install_configured(app)
    ids = [
        ended(app.run("promote_full", definition=chart(app.namespace, colour=f"c{number}")), "promoted")["id"]
        for number in range(23)
    ]
    releases = history(app)
    assert [release["id"] for release in releases] == ids[::-1][:21]
    assert all(release["started"] < release["ended"] and release["phase"] == "promoted" for release in releases)
    assert ours(app) == {f"ConfigMap/settings-backup-{number}" for number in range(3, 24)}
    ended(app.run("rollback", to="-21"), "promoted")
    await_seen(app, {"web": "c1"})


def test_last_nights_abort_is_still_there_after_the_next_release(app):
    app.install_web(replicas=1)
    aborted = ended(app.run("release", image="shop:v2-crash"), "aborted")
    open_one = app.wait_at(50, image="shop:v3")
    newest, older = history(app)
    assert (newest["id"], newest["ended"], [each["id"] for each in open_one["earlier"]]) == (
        open_one["id"],
        "",
        [aborted["id"]],
    )
    for key in ("id", "phase", "reason", "message", "failures", "change", "history"):
        assert older[key] == aborted[key]


def test_a_damaged_archive_costs_only_the_past(app):
    app.install_web(replicas=1)
    promote(app, "shop:v2", "shop:v3")
    (record,) = app.api.list("ConfigMap", app.namespace, RECORD)
    app.patch(
        "ConfigMap",
        record["metadata"]["name"],
        {"data": {"pause": "?"}, "binaryData": {"archive": "/w==", "heartbeat": "Pw=="}},
    )
    run = app.run("rollback")
    assert (ended(run, "promoted")["stable"]["images"], "is damaged" in run.output) == ({"web": "shop:v2"}, True)


def test_a_backup_of_a_deleted_record_is_not_taken_for_a_new_one(app):
    install_configured(app)
    ended(app.run("promote_full", definition=chart(app.namespace, colour="green")), "promoted")
    app.api.delete("ConfigMap", app.namespace, "web-deployment-rollout")
    ended(app.run("promote_full", definition=chart(app.namespace, colour="red")), "promoted")
    ended(app.run("rollback"), "promoted")
    await_seen(app, {"web": "green"})


def apply_template(app, **container: object) -> None:
    template = app.get("Deployment")["spec"]["template"]
    template["spec"]["containers"][0].update(container)
    app.patch("Deployment", "web", {"spec": {"template": template}})
    app.clock.sleep(5)


@pytest.mark.parametrize("image", ["shop:v3", "shop:v2"], ids=["all of it", "only the data"])
def test_rollback_goes_back_again_when_a_sync_has_undone_it(app, image):
    install_configured(app)
    for version in (("shop:v2", "green"), ("shop:v3", "red")):
        ended(app.run("promote_full", definition=chart(app.namespace, *version)), "promoted")
    for _sync in range(2):
        ended(app.run("rollback"), "promoted")
        assert (app.image(), app.get("ConfigMap", "settings")["data"]["colour"]) == ("shop:v2", "green")
        ended(app.run("rollback"), "unchanged")
        app.patch("ConfigMap", "settings", {"data": {"colour": "red"}})
        apply_template(app, image=image)
    assert ["(rolled back)" in row for row in history_table(history(app)).splitlines()[1:]] == [
        False,
        True,
        True,
        False,
    ]


@pytest.mark.parametrize("change", [{"env": [{"name": "BAD", "value": "1"}]}, {"image": "shop:v3"}])
def test_any_change_by_hand_is_gone_back_from_first(app, change):
    app.install_web(replicas=1)
    promote(app, "shop:v2")
    app.wait_at(50, image="shop:v3")
    ended(app.run("abort"), "aborted", succeeded=True)
    apply_template(app, **change)
    ended(app.run("rollback"), "promoted")
    assert (app.image(), "env" in app.get("Deployment")["spec"]["template"]["spec"]["containers"][0]) == (
        "shop:v2",
        False,
    )


def test_after_kubectl_has_gone_back_rollback_does_not_return(app):
    app.install_web(replicas=1)
    promote(app, "shop:v2")
    apply_template(app, image="shop:v1")
    ended(app.run("rollback"), "unchanged")


def test_a_rollback_that_failed_can_be_run_again(app):
    app.install_web(replicas=1)
    promote(app, "shop:v2")
    with app.intercept() as proxy:
        proxy.before = lambda call: Answer(403, {}) if call.is_write and call.path.endswith("/deployments") else None
        ended(app.run("rollback"), "aborted")
    ended(app.run("rollback"), "promoted")


def test_rollback_does_without_what_broke_or_has_gone_since_the_last_release(app):
    app.install_web(manifests.http_route(app.namespace, name="other"), replicas=1)
    promote(app, "shop:v2")
    patch = {"metadata": {"annotations": {BEHAVIOUR: "crash"}}}
    named = {"routes": "httproute/other", "ignore": "unrouted_service"}
    ended(app.run("release", image="shop:v3", canary_patch=patch, **named), "aborted")
    app.api.delete("HTTPRoute", app.namespace, "other")
    put_policy(app, wait_timeout="0.01s")
    assert [route["name"] for route in ended(app.run("rollback", wait_timeout=None), "promoted")["routes"]] == ["web"]


def test_a_rollback_that_aborts_an_undo_is_safe_to_run_twice(app):
    app.install_web(replicas=1)
    promote(app, "shop:v2", "shop:v3")
    ended(app.run("undo", to="-2", until_step=1), "waiting")
    ended(app.run("rollback"), "aborted", succeeded=True)
    ended(app.run("rollback"), "unchanged")


def test_a_rollback_of_a_named_release_leaves_a_template_that_was_applied_since(app):
    app.install_web(replicas=2)
    promoted = ended(app.run("promote_full", image="shop:v2"), "promoted")
    app.install(manifests.deployment(app.namespace, image="shop:v3", replicas=2))
    assert ended(app.run("rollback", id=promoted["id"]), "refused")["reason"] == "other_release"
    assert app.image() == "shop:v3"


def test_a_rollback_of_a_named_group_leaves_all_if_one_member_has_been_changed(app):
    groups.install(app, "web", "api")
    promoted = ended(app.run("promote_full", image=groups.images("web", "api")), "promoted")
    app.install(groups.workload(app.namespace, "api", "v3"))
    assert "has been given another version" in ended(app.run("rollback", id=promoted["id"]), "refused")["message"]
    assert groups.tags(app) == {"web": "v2", "api": "v3"}
