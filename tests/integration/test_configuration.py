"""A change of ConfigMaps and Secrets, staged like a change of image."""

from __future__ import annotations

import json
import re
from pathlib import Path

import pytest
import yaml

from tests.support import manifests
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
from tests.support.sweep import Scenario, kill_sweep


def wait_with(app, *documents, steps=50):
    return app.wait_at(steps, image=None, definition=list(documents))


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
    for kind, backup in (("ConfigMap", "settings-backup-2"), ("Secret", "keys-backup-2")):  # of what it retired
        assert app.get(kind, backup)
        app.api.delete(kind, ns, backup)
    app.assert_nothing_left()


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
