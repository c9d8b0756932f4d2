"""A change of ConfigMaps and Secrets, staged like a change of image."""

from __future__ import annotations

import json
import re
from pathlib import Path

import pytest
import yaml

from tests.support import manifests, workloads
from tests.support.app import RECORD, SAFE_SETTLE, ended, users_view
from tests.support.configured import (
    NEW_TOKEN,
    OLD_TOKEN,
    assert_no_token_in,
    await_seen,
    chart,
    encoded,
    install_configured,
    ours,
    reading,
    secret,
    settings,
    web,
    with_every_reference,
)
from tests.support.direct import TaskFailed
from tests.support.fault_proxy import Answer, FaultProxy
from tests.support.sweep import Scenario, kill_sweep


def wait_with(app, *documents, steps=50):
    return app.wait_at(steps, image=None, definition=list(documents))


def refusal(app, **variables):
    before = app.versions()
    result = ended(app.run("release", **variables), "refused")
    assert app.versions() == before
    return result["message"]


def test_one_key_is_seen_only_by_the_canary_until_promotion_and_no_request_fails(app):
    install_configured(app)
    documented = re.search(r"```yaml\n(.*?)```", Path("docs/configuration.md").read_text("utf-8"), re.DOTALL)[1]
    app.variables.update(definition=documented, settle=SAFE_SETTLE)
    with app.load() as load:
        app.wait_at(50, image=None)
        await_seen(app, {"web": "blue", "web-canary": "green"})
        assert app.get("ConfigMap", "settings")["data"]["colour"] == "blue"
        ended(app.run("release", definition=None), "promoted")
    assert load.failed == []
    assert {reply.body["config"]["colour"] for reply in load.answers} == {"blue", "green"}
    await_seen(app, {"web": "green"})
    assert ours(app) == {"ConfigMap/settings-backup-1"}

    again = app.run("release")
    ended(again, "unchanged")
    assert again.changed == 0
    template = app.get("Deployment")["spec"]["template"]
    for item in chart(app.namespace, colour="green"):
        app.api.apply(item, manager="owner")  # no conflict
    assert app.get("Deployment")["spec"]["template"] == template


def test_an_abort_leaves_the_old_value_and_undo_brings_it_back_with_the_old_image(app):
    install_configured(app)
    new = chart(app.namespace, "shop:v2", "green", NEW_TOKEN)
    wait_with(app, *new)
    ended(app.run("abort"), "aborted", succeeded=True)
    await_seen(app, {"web": "blue"})
    app.assert_clean("shop:v1")

    ended(app.run("promote_full", definition=new), "promoted")
    ended(app.run("release", definition=chart(app.namespace, "shop:v3-crash", "red")), "aborted")
    ended(app.run("undo", steps=[50], until_step=1), "waiting")
    await_seen(app, {"web": NEW_TOKEN, "web-canary": OLD_TOKEN}, "token")
    ended(app.run("undo"), "promoted")
    await_seen(app, {"web": "blue"})
    assert (app.image(), app.get("Secret", "keys")["data"]) == ("shop:v1", {"token": encoded(OLD_TOKEN)})
    assert ours(app) == {"ConfigMap/settings-backup-4", "Secret/keys-backup-4"}

    app.api.delete("Secret", app.namespace, "keys-backup-4")
    assert "keys-backup-4 is gone" in ended(app.run("undo"), "refused")["message"]
    ended(app.run("promote_full", image="shop:v4"), "promoted")
    assert ours(app) == set()


@pytest.mark.parametrize("record_lost", [False, True])
def test_an_abort_that_interrupts_a_promotion_puts_the_originals_back(app, record_lost):
    install_configured(app)
    wait_with(app, settings(app.namespace, "green"), secret(app.namespace, NEW_TOKEN), steps=[100])
    app.modules()("batch_partition", state="promoted")
    await_seen(app, {"web": "green", "web-canary": "green"})
    if record_lost:
        (record,) = app.api.list("ConfigMap", app.namespace, RECORD)
        app.api.delete("ConfigMap", app.namespace, record["metadata"]["name"])
    ended(app.run("abort"), "aborted", succeeded=True)
    await_seen(app, {"web": OLD_TOKEN}, "token")
    assert app.get("ConfigMap", "settings")["data"]["colour"] == "blue"
    app.assert_nothing_left() if record_lost else app.assert_clean("shop:v1")


def test_every_reference_points_at_the_copy_and_every_kind_of_data_is_copied(app):
    ns = app.namespace
    deployment = with_every_reference(web(ns))
    install_configured(app, settings(ns), secret(ns), deployment)
    binary = {**settings(ns, "green"), "binaryData": {"blob": encoded("bytes")}}
    plain = manifests.resource("v1", "Secret", ns, "keys", stringData={"token": NEW_TOKEN})
    wait_with(app, binary, plain, deployment)
    pod = json.dumps(app.get("Deployment", "web-canary")["spec"]["template"]["spec"])
    assert [pod.count(f'"{name}"') for name in ("settings-canary", "keys-canary", "settings", "keys")] == [4, 4, 1, 1]
    await_seen(app, {"web": None, "web-canary": "bytes"}, "blob")
    await_seen(app, {"web": OLD_TOKEN, "web-canary": NEW_TOKEN}, "token")


def test_an_absent_optional_secret_is_quiet_and_a_required_one_or_a_failed_read_stops_before_any_write(app):
    ns = app.namespace
    install_configured(app)
    needing = reading(web(ns), {"secretRef": {"name": "extra"}})
    assert f"The pods need Secret {ns}/extra, which does not exist" in refusal(app, definition=[needing])

    with FaultProxy(app.sandbox) as proxy:
        proxy.before = lambda call: Answer(500) if "/secrets/" in call.path else None
        for version in ({"image": "shop:v2"}, {"definition": [secret(ns, NEW_TOKEN)]}):
            run = app.run("release", kubeconfig=proxy.kubeconfig, wait_timeout=2, **version)
            assert f"Cannot read Secret {ns}/keys" in ended(run, "failed")["message"]
    assert proxy.writes == []

    run = app.run("promote_full", definition=[reading(web(ns), {"secretRef": {"name": "extra", "optional": True}})])
    ended(run, "promoted")
    assert "extra" not in run.output


def test_a_chart_changes_a_config_map_and_its_checksum(app):
    def rendered(colour):
        documents = chart(app.namespace, colour=colour)
        documents[-1]["spec"]["template"]["metadata"]["annotations"] = {"checksum/config": f"sum-of-{colour}"}
        return documents

    install_configured(app, *rendered("blue"))
    unchanged = app.run("release", definition=yaml.safe_dump_all(rendered("blue")))
    ended(unchanged, "unchanged")
    assert unchanged.changed == 0

    run = app.run("release", definition=[*rendered("green"), manifests.service(app.namespace)], until_step=1)
    ended(run, "waiting")
    assert f"Ignored: Service {app.namespace}/web." in run.output
    await_seen(app, {"web": "blue", "web-canary": "green"})
    assert ours(app) >= {"ConfigMap/settings-canary"}
    assert "Secret/keys-canary" not in ours(app)
    ended(app.run("promote_full"), "promoted")
    assert app.get("Deployment")["spec"]["template"]["metadata"]["annotations"] == {"checksum/config": "sum-of-green"}


def test_a_new_config_map_is_created_at_promotion_as_the_users_own(app):
    ns = app.namespace
    install_configured(app)
    fresh = {**settings(ns, "green", "settings-7d4f"), "immutable": True}
    fresh["metadata"]["labels"] = {"team": "shop"}
    new = [fresh, reading(web(ns), {"configMapRef": {"name": "settings-7d4f"}})]
    wait_with(app, *new, steps=[100])
    assert app.get("ConfigMap", "settings-7d4f") is None
    app.modules()("batch_partition", state="promoted")
    ended(app.run("abort"), "aborted", succeeded=True)
    assert app.get("ConfigMap", "settings-7d4f") is None

    ended(app.run("promote_full", definition=new), "promoted")
    created = app.get("ConfigMap", "settings-7d4f")
    assert (created["metadata"]["labels"], created["immutable"]) == ({"team": "shop"}, True)
    await_seen(app, {"web": "green"})
    app.assert_nothing_left()


def test_what_cannot_be_replaced_is_refused_and_what_opts_out_is_ignored(app):
    ns = app.namespace
    worker = reading(manifests.deployment(ns, "worker", replicas=0), {"configMapRef": {"name": "settings"}})
    install_configured(app, settings(ns), {**secret(ns), "immutable": True}, web(ns), worker)
    message = refusal(app, definition=[settings(ns, "green"), {**secret(ns, NEW_TOKEN), "type": "example.com/other"}])
    for cause in ("also used by Deployment worker", f"Secret {ns}/keys is immutable", "type of Secret"):
        assert cause in message
    assert "do not define Deployment" in refusal(app, definition=[settings(ns, "green", "unused")])

    for annotation in ({"progressive.delivery/track": "false"}, {"flagger.app/config-tracking": "disabled"}):
        opted_out = settings(ns, "green")
        opted_out["metadata"]["annotations"] = annotation
        run = app.run("release", definition=[opted_out])
        ended(run, "unchanged")
        assert f"Ignored: ConfigMap {ns}/settings" in run.output


def test_other_data_is_another_version_and_someone_elses_edit_is_drift_and_is_kept(app):
    ns = app.namespace
    install_configured(app)
    wait_with(app, secret(ns, NEW_TOKEN))
    for other in ({"definition": [secret(ns, "third")]}, {"definition": chart(ns)}, {"image": "shop:v1"}):
        assert "another version" in refusal(app, **other)
    app.patch("Secret", "keys", {"stringData": {"token": "rotated"}})
    assert ended(app.run("release", definition=[secret(ns, NEW_TOKEN)]), "aborted")["reason"] == "drift"
    assert app.get("Secret", "keys")["data"] == {"token": encoded("rotated")}
    app.assert_nothing_left()


@pytest.mark.parametrize("recovery", ["release", "abort"])
def test_a_run_that_died_before_it_made_its_copies(app, recovery):
    install_configured(app)
    app.variables.update(definition=[secret(app.namespace, NEW_TOKEN)], steps=[50])
    with FaultProxy(app.sandbox) as proxy:
        dead = []

        def die_at_the_first_secret(call):
            dead.extend([call] * (call.is_write and "/secrets" in call.path))
            return Answer(418) if dead else None

        proxy.before = die_at_the_first_secret
        ended(app.run("release", kubeconfig=proxy.kubeconfig), "failed")
    assert "Give the same manifests again, or abort it" in refusal(app, definition=None)
    ended(app.run(recovery), "promoted" if recovery == "release" else "aborted", succeeded=True)
    await_seen(app, {"web": NEW_TOKEN if recovery == "release" else OLD_TOKEN}, "token")


def test_when_a_hook_applies_the_configuration_the_promotion_waits_for_it_and_restarts_the_pods(app):
    install_configured(app)
    wait_with(app, settings(app.namespace, "green"), steps=[100])
    call = app.modules()
    assert "has not been given" in call("batch_partition", state="promoted", external=True, wait=False)["pending"]
    app.api.apply(settings(app.namespace, "green"), manager="owner")
    call("batch_partition", state="promoted", external=True)
    call("finalise_routing")
    assert call("batch_partition", state="absent")["phase"] == "promoted"
    await_seen(app, {"web": "green"})


def test_modules_alone_stage_configuration_and_need_no_right_to_secrets_for_a_config_map(app):
    install_configured(app)
    with FaultProxy(app.sandbox) as proxy:
        proxy.before = lambda call: Answer(403) if "/secrets" in call.path else None
        call = app.modules(kubeconfig=proxy.kubeconfig)
        with pytest.raises(TaskFailed, match="Cannot read Secret"):
            call("batch_partition", pods=1, definition=[secret(app.namespace, NEW_TOKEN)])
        call("canary_service")
        call("batch_partition", pods=1, definition=[settings(app.namespace, "green")])
        await_seen(app, {"web": "blue", "web-canary": "green"})
        ended(app.run("promote_full", kubeconfig=proxy.kubeconfig), "promoted")


def test_secret_data_is_never_printed_or_recorded(app, tmp_path):
    ns = app.namespace
    applied = secret(ns)
    applied["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(secret(ns))}
    install_configured(app, settings(ns), applied, web(ns))
    source = tmp_path / "chart.yml"
    source.write_text(yaml.safe_dump_all(chart(ns, token=NEW_TOKEN)))
    before = app.versions()
    rehearsed = app.play("release", ["--check", "--diff", "-vvv"], src=str(source), steps=[100])
    assert app.versions() == before
    assert f"would update Secret {ns}/keys" in rehearsed.output
    real = app.play("release", ["--diff", "-vvv"], src=str(source), steps=[100])
    ended(real, "promoted")
    snapshot = app.api.snapshot(ns)
    elsewhere = [item for (kind, _name), item in snapshot.items() if kind != "Secret"]
    assert_no_token_in(rehearsed.output, real.output, real.result, elsewhere, app.api.list("Event", ns))
    assert_no_token_in(snapshot["Secret", "keys-backup-1"]["metadata"])


def test_a_kind_that_changes_in_place_refuses_with_the_reason(app):
    ns = app.namespace
    stateful = reading(workloads.manifest(ns, "statefulset", replicas=1), {"configMapRef": {"name": "settings"}})
    app.install(settings(ns), stateful)
    message = refusal(app, workload="sts/web", definition=[settings(ns, "green"), stateful])
    assert f"changes in place, so its old and new pods would read the same ConfigMap {ns}/settings" in message
    ended(app.run("release", workload="sts/web", definition=[settings(ns), stateful]), "unchanged")


def install_for_the_sweep(app):
    install_configured(app)
    app.variables.update(definition=chart(app.namespace, "shop:v2", "green", NEW_TOKEN))


def all_old_or_all_new(app, promoted):
    await_seen(app, {"web": "green" if promoted else "blue"})
    if not promoted:
        app.assert_clean("shop:v1")
        return
    assert ours(app) == {f"{name}-backup-{app.record()['number']}" for name in ("ConfigMap/settings", "Secret/keys")}
    view, expected = users_view(app.api.snapshot(app.namespace)), users_view(app.originals)
    for item in app.variables["definition"][:2]:
        key = (item["kind"], item["metadata"]["name"])
        assert view[key] == {**expected[key], "data": item["data"]}
    assert app.image() == "shop:v2"


TestKillSweep = kill_sweep(Scenario(install_for_the_sweep, check_end=all_old_or_all_new))


def test_an_abort_says_when_someone_else_applied_the_new_data(app):
    install_configured(app)
    wait_with(app, settings(app.namespace, "green"))
    app.api.apply(settings(app.namespace, "green"), "owner")
    run = app.run("abort")
    ended(run, "aborted", succeeded=True)
    assert "Someone else gave ConfigMap" in run.output
    assert app.get("ConfigMap", "settings")["data"]["colour"] == "green"
