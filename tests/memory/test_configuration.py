"""A change of ConfigMaps and Secrets, staged like a change of image."""

from __future__ import annotations

import pytest

from tests.support import manifests, workloads
from tests.support.app import ended
from tests.support.configured import (
    NEW_TOKEN,
    OLD_TOKEN,
    await_seen,
    chart,
    encoded,
    install_configured,
    ours,
    reading,
    secret,
    settings,
    web,
)
from tests.support.direct import TaskFailed
from tests.support.fault_proxy import Answer


def wait_with(app, *documents, steps=50):
    return app.wait_at(steps, image=None, definition=list(documents))


def refusal(app, **variables):
    before = app.versions()
    result = ended(app.run("release", **variables), "refused")
    assert app.versions() == before
    return result["message"]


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
    assert ours(app) == {
        f"{name}-backup-{number}" for name in ("ConfigMap/settings", "Secret/keys") for number in (2, 4)
    }

    app.api.delete("Secret", app.namespace, "keys-backup-4")
    assert "keys-backup-4 is gone" in ended(app.run("undo"), "refused")["message"]
    ended(app.run("promote_full", image="shop:v4"), "promoted")
    assert ours(app) == {"ConfigMap/settings-backup-2", "Secret/keys-backup-2", "ConfigMap/settings-backup-4"}


def test_an_absent_optional_secret_is_quiet_and_a_required_one_or_a_failed_read_stops_before_any_write(app):
    ns = app.namespace
    install_configured(app)
    needing = reading(web(ns), {"secretRef": {"name": "extra"}})
    assert f"The pods need Secret {ns}/extra, which does not exist" in refusal(app, definition=[needing])

    with app.intercept() as proxy:
        proxy.before = lambda call: Answer(500) if "/secrets/" in call.path else None
        for version in ({"image": "shop:v2"}, {"definition": [secret(ns, NEW_TOKEN)]}):
            run = app.run("release", wait_timeout=2, **version)
            assert f"Cannot read Secret {ns}/keys" in ended(run, "failed")["message"]
    assert proxy.writes == []

    run = app.run("promote_full", definition=[reading(web(ns), {"secretRef": {"name": "extra", "optional": True}})])
    ended(run, "promoted")
    assert "extra" not in run.output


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
    with app.intercept() as proxy:
        dead = []

        def die_at_the_first_secret(call):
            dead.extend([call] * (call.is_write and "/secrets" in call.path))
            return Answer(418) if dead else None

        proxy.before = die_at_the_first_secret
        ended(app.run("release"), "failed")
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
    with app.intercept() as proxy:
        proxy.before = lambda call: Answer(403) if "/secrets" in call.path else None
        call = app.modules()
        with pytest.raises(TaskFailed, match="Cannot read Secret"):
            call("batch_partition", pods=1, definition=[secret(app.namespace, NEW_TOKEN)])
        call("canary_service")
        call("batch_partition", pods=1, definition=[settings(app.namespace, "green")])
        await_seen(app, {"web": "blue", "web-canary": "green"})
        ended(app.run("promote_full"), "promoted")


def test_a_kind_that_changes_in_place_refuses_with_the_reason(app):
    ns = app.namespace
    stateful = reading(workloads.manifest(ns, "statefulset", replicas=1), {"configMapRef": {"name": "settings"}})
    app.install(settings(ns), stateful)
    message = refusal(app, workload="sts/web", definition=[settings(ns, "green"), stateful])
    assert f"changes in place, so its old and new pods would read the same ConfigMap {ns}/settings" in message
    ended(app.run("release", workload="sts/web", definition=[settings(ns), stateful]), "unchanged")


def test_an_abort_says_when_someone_else_applied_the_new_data(app):
    install_configured(app)
    wait_with(app, settings(app.namespace, "green"))
    app.api.apply(settings(app.namespace, "green"), "owner")
    run = app.run("abort")
    ended(run, "aborted", succeeded=True)
    assert "Someone else gave ConfigMap" in run.output
    assert app.get("ConfigMap", "settings")["data"]["colour"] == "green"
