"""What a release says about the documents that it is given, and what it keeps of those that it replaces."""

from __future__ import annotations

import itertools

import pytest

from tests.support import manifests, workloads
from tests.support.app import ended
from tests.support.configured import (
    NEW_TOKEN,
    assert_no_token_in,
    await_seen,
    chart,
    encoded,
    install_configured,
    ours,
    reading,
    secret,
    seen,
    settings,
    web,
)
from tests.support.fault_proxy import Answer
from tests.support.primaries import install_adopted


def test_each_key_of_a_secret_that_would_change_or_go_is_named(app):
    ns = app.namespace
    old = {"kept": encoded("same"), "dropped": encoded("gone"), **secret(ns)["data"]}
    new = {"kept": encoded("same"), "added": encoded("new"), **secret(ns, NEW_TOKEN)["data"]}
    install_configured(app, settings(ns), {**secret(ns), "data": old}, web(ns))
    run = app.run("release", check_mode=True, definition=[settings(ns, "green"), {**secret(ns), "data": new}])
    (warning,) = [line for line in run.output.splitlines() if "--dry-run=server" in line]
    assert "Secret shop/keys: dropped, token." in warning
    assert_no_token_in(run.output)


def test_ignored_objects_that_differ_from_the_cluster_are_named(app):
    ns = app.namespace
    unused = manifests.resource("v1", "Secret", ns, "unused", stringData={"token": NEW_TOKEN})
    install_configured(app, *chart(ns), unused, settings(ns, name="other"))
    service = manifests.service(ns)
    service["spec"]["ports"][0]["targetPort"] = "web"
    fewer_keys = {**settings(ns, name="other"), "data": {"size": "9"}}
    unknown = manifests.resource("example.test/v1", "Widget", None, "web")
    ignored = [service, manifests.http_route(ns), unused, fewer_keys, manifests.service(ns, "admin"), unknown]
    output = app.run("release", definition=[*chart(ns), *ignored]).output
    assert "differ from the cluster: Service shop/web (spec.ports), ConfigMap shop/other (data)." in output
    assert "not in the cluster: Service shop/admin, Widget web." in output

    app.cluster.forbid("httproutes", "get")
    output = app.run("release", definition=[*chart(ns), manifests.service(ns), manifests.http_route(ns)]).output
    assert "could not be compared with the cluster: HTTPRoute shop/web." in output
    assert "differ" not in output


def test_changes_to_the_workload_outside_its_template_are_named(app):
    install_configured(app)
    assert "differ" not in app.run("release", definition=chart(app.namespace)).output
    output = app.run("release", definition=[web(app.namespace, replicas=7)]).output
    assert "Deployment shop/web (spec.replicas)" in output


@pytest.mark.parametrize(
    "slip",
    [
        *({"kind": kind} for kind in ("CONFIGMAP", "configmap", "ConfigMaps", "ConfgMap", "Config Map")),
        *({"apiVersion": version} for version in ("apps/v1", "core/v1")),
        {"metadata": {"name": "Settings"}},
        {"metadata": {"name": "settings "}},
        {"metadata": None, "name": "settings"},
    ],
    ids=str,
)
@pytest.mark.parametrize("alone", [False, True])
def test_a_document_that_all_but_names_the_configuration_is_refused(app, slip, alone):
    install_configured(app)
    documents = [{**settings(app.namespace, "green"), **slip}, *[web(app.namespace, "shop:v2")] * (not alone)]
    message = ended(app.run("release", definition=documents), "refused")["message"]
    assert "apiVersion: v1, kind: ConfigMap, metadata: {name: settings}" in message


def test_other_kinds_may_share_the_name_of_the_configuration(app):
    install_configured(app)
    kinds = [("bitnami.com/v1alpha1", "SealedSecret"), ("vault.example.test/v1", "Secret"), ("v1", "Service")]
    others = [manifests.resource(*kind, app.namespace, "keys") for kind in kinds]
    ended(app.run("promote_full", definition=[web(app.namespace, "shop:v2"), *others]), "promoted")


def generated(ns, colour, spelling="deployment"):
    """As kustomize names a ConfigMap after its content."""
    name = f"settings-{encoded(colour).lower().strip('=')}"
    workload = reading(workloads.manifest(ns, spelling, replicas=2), {"configMapRef": {"name": name}})
    return [settings(ns, colour, name), workload]


def prune(app, documents):
    app.api.delete("ConfigMap", app.namespace, documents[0]["metadata"]["name"])


def colours(app):
    app.clock.sleep(5)
    return set().union(*seen(app).values())


@pytest.mark.parametrize(
    ("install", "spelling"),
    [(install_configured, "deployment"), (install_adopted, "deployment"), (install_configured, "statefulset")],
)
def test_undo_brings_back_what_was_pruned_after_the_promotion(app, install, spelling):
    blue, green = (generated(app.namespace, colour, spelling) for colour in ("blue", "green"))
    install(app, *blue)
    app.variables.update(workload=f"{spelling}/web", steps=[50])
    if spelling == "statefulset":
        app.api.apply(green[0], manager="owner")
    ended(app.run("release", definition=green), "promoted")
    prune(app, blue)

    ended(app.run("undo", until_step=1), "waiting")
    ended(app.run("abort"), "aborted", succeeded=True)
    assert app.get("ConfigMap", blue[0]["metadata"]["name"]) is None
    for pruned, colour in ((green, "blue"), (blue, "green")):
        ended(app.run("undo", until_step=1), "waiting")
        ended(app.run("undo"), "promoted")
        assert colours(app) == {colour}
        prune(app, pruned)
    assert len([name for name in ours(app) if "backup" in name]) == 3  # one for each promotion


@pytest.mark.parametrize("spelling", ["deployment", "statefulset"])
@pytest.mark.parametrize("ending", ["abort", "promote_full"])
@pytest.mark.parametrize("last_write", range(3, 30, 6))
def test_a_run_that_dies_leaves_the_pods_their_configuration_and_undo_its_backup(app, spelling, ending, last_write):
    blue, green = (generated(app.namespace, colour, spelling) for colour in ("blue", "green"))
    install_configured(app, *blue)
    app.variables["workload"] = f"{spelling}/web"
    writes = itertools.count()
    with app.intercept() as calls:
        calls.before = lambda call: Answer(418) if call.is_write and next(writes) >= last_write else None
        app.run("promote_full", definition=green)
    app.run(ending, definition=green)
    if app.record()["phase"] == "promoted":
        assert colours(app) == {"green"}
        prune(app, blue)
        ended(app.run("undo", steps=[50]), "promoted")
    else:
        assert app.get("ConfigMap", green[0]["metadata"]["name"]) is None
        app.assert_nothing_left()
    assert colours(app) == {"blue"}


def test_undo_leaves_alone_what_was_not_pruned(app):
    blue = generated(app.namespace, "blue")
    install_configured(app, *blue)
    ended(app.run("promote_full", definition=generated(app.namespace, "green")), "promoted")
    app.patch("ConfigMap", blue[0]["metadata"]["name"], {"data": {"colour": "renewed"}})
    ended(app.run("undo"), "promoted")
    await_seen(app, {"web": "renewed"})


def test_an_account_that_could_not_delete_the_backup_makes_none_and_says_so(app):
    blue, green = (generated(app.namespace, colour) for colour in ("blue", "green"))
    install_configured(app, *blue, green[0])
    app.cluster.forbid("configmaps", "delete")
    run = app.run("promote_full", definition=green)
    ended(run, "promoted")
    assert run.output.count("is not backed up") == 1
    app.assert_nothing_left()


def test_one_warning_names_all_that_could_not_be_backed_up(app):
    install_configured(app)
    for plural in ("configmaps", "secrets"):
        app.cluster.forbid(plural, "delete")
    output = app.run("promote_full", definition=[reading(web(app.namespace))]).output
    (warning,) = [line for line in output.splitlines() if "backed up" in line]
    assert "ConfigMap shop/settings, Secret shop/keys" in warning


def test_undo_needs_no_right_to_a_secret_that_was_only_retired(app):
    install_configured(app)
    ended(app.run("promote_full", definition=[reading(web(app.namespace))]), "promoted")
    app.cluster.forbid("secrets", "get", "list", "delete")
    ended(app.run("undo"), "promoted")


def test_new_configuration_for_a_kind_that_changes_in_place_is_made_before_its_first_pod(app):
    blue, green = (generated(app.namespace, colour, "statefulset") for colour in ("blue", "green"))
    install_configured(app, *blue)
    app.variables.update(workload="statefulset/web", steps=[{"pods": 1, "pause": "approve"}])
    name = green[0]["metadata"]["name"]
    ended(app.run("release", definition=green, check_mode=True), "unchanged")
    assert app.get("ConfigMap", name) is None

    ended(app.run("release", definition=green), "waiting")
    assert colours(app) == {"blue", "green"}
    app.patch("ConfigMap", name, {"data": {"colour": "red"}})
    assert ended(app.run("release", approve=1), "aborted")["reason"] == "drift"
    assert (colours(app), app.get("ConfigMap", name)["data"]["colour"]) == ({"blue"}, "red")
    app.assert_nothing_left()


def test_a_quantity_that_the_server_spells_otherwise_is_no_difference(app):
    def worker(cpu):
        manifest = manifests.deployment(app.namespace, "worker")
        manifest["spec"]["template"]["spec"]["containers"][0]["resources"] = {"requests": {"cpu": cpu}}
        return manifest

    install_configured(app, *chart(app.namespace), worker("500m"))
    for cpu, differs in ((0.5, False), (0.6, True), ("lots", True)):
        assert ("differ" in app.run("release", definition=[web(app.namespace), worker(cpu)]).output) == differs


@pytest.mark.parametrize("image", ["${IMAGE}", "shop:$TAG", "shop:", "https://reg.test/shop:v2"])
def test_an_image_that_no_node_could_pull_is_refused_in_a_manifest_too(app, image):
    install_configured(app)
    message = ended(app.run("release", definition=[web(app.namespace, image)]), "refused")["message"]
    assert "container web" in message
