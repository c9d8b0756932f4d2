"""Someone edits a copy or a backup that a release has made, or begins to use the original."""

from __future__ import annotations

import json
import re

import pytest

from tests.support import manifests
from tests.support.app import ended
from tests.support.configured import NEW_TOKEN, await_seen, encoded, install_configured, reading, secret, settings
from tests.support.primaries import install_adopted

EDIT = {"data": {"colour": encoded("red")}}  # valid in a Secret too


def wait_at_a_gate(app, weight=50):
    app.variables["definition"] = [settings(app.namespace, "green"), secret(app.namespace, NEW_TOKEN)]
    ended(app.run("release", steps=[{"weight": weight, "pause": "approve"}]), "waiting")


@pytest.mark.parametrize("install", [install_configured, install_adopted])
@pytest.mark.parametrize("edited", ["ConfigMap/settings-canary", "Secret/keys-canary", "ConfigMap/settings-backup-1"])
@pytest.mark.parametrize("repeat", [{}, {"definition": None}], ids=["with the manifests", "bare"])
def test_an_edit_at_a_gate_is_drift(app, install, edited, repeat):
    install(app)
    wait_at_a_gate(app)
    app.patch(*edited.split("/"), EDIT)
    result = ended(app.run("release", approve=1, **repeat), "aborted")
    assert (result["reason"], edited.partition("/")[2] in result["message"]) == ("drift", True)
    assert app.get("ConfigMap", "settings")["data"]["colour"] == "blue"


def test_a_label_on_a_copy_is_no_drift(app):
    install_configured(app)
    wait_at_a_gate(app)
    app.patch("ConfigMap", "settings-canary", {"metadata": {"labels": {"seen": "yes"}}})
    ended(app.run("release", approve=1), "promoted")


def test_an_abort_takes_the_new_data_back_although_the_copy_was_edited_since(app):
    install_configured(app)
    wait_at_a_gate(app, weight=100)
    app.modules()("batch_partition", state="promoted")
    app.patch("ConfigMap", "settings-canary", EDIT)
    ended(app.run("abort"), "aborted", succeeded=True)
    await_seen(app, {"web": "blue"})


def test_undo_says_that_its_backup_was_edited(app):
    install_configured(app)
    ended(app.run("promote_full", definition=[settings(app.namespace, "green")]), "promoted")
    app.patch("ConfigMap", "settings-backup-1", EDIT)
    assert "Someone changed ConfigMap shop/settings-backup-1" in app.run("undo", until_step=1).output


def test_the_record_gives_nothing_to_test_a_guess_against(app):
    """The same data leaves other digests each time, and their keys are only in the Secrets."""
    install_configured(app)
    digests = []
    for _release in range(2):
        wait_at_a_gate(app)
        record = app.record()
        digests.append(set(re.findall(r"\b[0-9a-f]{16}\b", json.dumps(record["configuration"]))))
        assert not any(item["metadata"]["uid"] in json.dumps(record) for item in app.api.list("Secret", "shop"))
        app.run("abort")
    assert digests[0]
    assert digests[0].isdisjoint(digests[1])


def test_an_edit_of_the_canary_deployment_is_drift_and_a_restart_of_it_is_not(app):
    install_configured(app)
    wait_at_a_gate(app)
    restart = {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "2031-01-01T00:00:00Z"}}}
    app.patch("Deployment", "web-canary", {"spec": {"template": restart}})
    ended(app.run("release"), "waiting")
    template = app.get("Deployment", "web-canary")["spec"]["template"]
    template["spec"]["containers"][0]["env"] = [{"name": "WORKAROUND", "value": "on"}]
    app.patch("Deployment", "web-canary", {"spec": {"template": template}})
    result = ended(app.run("release", approve=1), "aborted")
    assert (result["reason"], "web-canary another pod template" in result["message"]) == ("drift", True)


def test_a_workload_that_has_begun_to_use_the_original_does_not_get_the_change_unchecked(app):
    install_configured(app)
    wait_at_a_gate(app)
    app.install(reading(manifests.deployment(app.namespace, "other"), {"configMapRef": {"name": "settings"}}))
    before = app.get("ConfigMap", "settings")["metadata"]["resourceVersion"]
    assert "also used by Deployment other" in ended(app.run("release", approve=1), "aborted")["message"]
    assert app.get("ConfigMap", "settings")["metadata"]["resourceVersion"] == before
