"""A twin's life: it is there before the copy's first pod, and after its last, whatever happens in between."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator

import pytest

from tests.support import manifests
from tests.support.app import RECORD, App, ended
from tests.support.direct import TaskFailed
from tests.support.fault_proxy import Answer, Call
from tests.support.memory.app import MemoryApp
from tests.support.outside_events import EVENTS
from tests.support.policies import (
    WEB,
    backend_tls,
    budget,
    made_by_us,
    matches,
    network_policies,
    network_policy,
    pods,
    rule,
    unequal_treatment,
)
from tests.support.preflight import refused
from tests.support.primaries import primary_deployment
from tests.support.sweep import Guillotine, Point

EXPERIMENT = [{"experiment": {"pods": 1, "weight": 10}}, 50]
PRIMARY = {"strategy": "primary", "ignore": "service_managed"}
delete_record = EVENTS["record_deleted"].happen


def install(app: App, *others: dict, **deployment: object) -> App:
    ns = app.namespace
    return app.install_web(*network_policies(ns), backend_tls(ns), *others, replicas=2, drain=3, **deployment)


def without_tls(app: App) -> set[str]:
    secured = {
        t["name"] for item in app.api.list("BackendTLSPolicy", app.namespace) for t in item["spec"]["targetRefs"]
    }
    return {backend["name"] for backend in app.get("HTTPRoute")["spec"]["rules"][0]["backendRefs"]} - secured


@contextlib.contextmanager
def judged_at_every_write(app: App) -> Iterator[None]:
    faults: list[tuple] = []

    def judge(call: Call) -> None:
        if call.is_write and (found := [*unequal_treatment(app), *without_tls(app)]):
            faults.append((call.method, call.path, found))

    with app.intercept() as proxy:
        proxy.after = judge
        yield
    assert proxy.writes
    assert faults[:1] == []


def warnings_of(run) -> list[str]:
    return [line for line in run.output.splitlines() if line.startswith("[WARNING]")]


@pytest.mark.parametrize(
    "variables",
    [{}, {"strategy": "replace"}, {"steps": EXPERIMENT}, {"routes": [], "steps": [{"pods": "100%", "weight": 0}]}],
    ids=["surge", "replace", "experiment", "blue_green"],
)
def test_the_policies_treat_every_side_alike_at_every_write_and_nothing_is_left(app, variables):
    install(app)
    with judged_at_every_write(app):
        run = app.run("release", **{"image": "shop:v2", "steps": [50], **variables})
        ended(run, "promoted")
    assert (made_by_us(app), warnings_of(run)) == ({}, [])
    app.assert_clean("shop:v2")


def test_an_abort_keeps_the_twins_until_the_pods_have_drained(app):
    install(app).wait_at(50)
    with judged_at_every_write(app):
        ended(app.run("abort"), "aborted", succeeded=True)
    assert made_by_us(app) == {}


def test_a_pod_that_never_goes_holds_the_twins_only_for_its_grace_period(app, cluster):
    install(app).wait_at(50)
    cluster.controllers[:] = [each for each in cluster.controllers if "Kubelet" not in repr(each)]
    ended(app.run("abort"), "aborted", succeeded=True)
    assert made_by_us(app) == {}
    assert len(app.api.list("Pod", app.namespace)) == 3


def test_the_plan_shows_each_twin_and_check_mode_makes_none(app):
    install(app)
    output = app.run("release", check_mode=True, image="shop:v2", steps=EXPERIMENT).output
    for side in ("canary", "baseline"):
        assert f"for the {side}: NetworkPolicy web-{side}-twin, a twin of web" in output
        assert f"for the {side}: NetworkPolicy db-web-{side}-peer-twin, a twin of db" in output
        assert f"would create BackendTLSPolicy shop/web-{side}-twin" in output
    assert made_by_us(app) == {}


@pytest.mark.parametrize("variables", [{}, PRIMARY], ids=["copy", "primary"])
def test_a_twin_that_the_api_server_would_reject_is_refused_before_the_first_write(app, variables):
    install(app)
    with app.intercept() as proxy:
        proxy.before = lambda call: Answer(422) if call.method == "POST" and "/networkpolicies" in call.path else None
        result = ended(app.run("release", image="shop:v2", steps=[50], **variables), "refused")
    assert "could not make NetworkPolicy shop/db-web-" in result["message"]
    assert proxy.writes == []


def test_twins_carry_the_users_metadata_and_not_the_originals_tracking(app):
    install(app)
    tracked = {"labels": {"team": "a"}, "annotations": {"argocd.argoproj.io/tracking-id": "shop"}}
    app.patch("NetworkPolicy", "web", {"metadata": tracked})
    app.wait_at(50, metadata={"labels": {"cost": "web"}})
    twins = made_by_us(app)
    assert {item["metadata"]["labels"]["cost"] for item in twins.values()} == {"web"}
    assert twins["web-canary-peer-twin"]["metadata"]["labels"]["team"] == "a"
    assert "argocd" not in str(twins)


def test_only_a_record_with_twins_is_closed_to_earlier_versions(app):
    def stored_format() -> str:
        return app.api.list("ConfigMap", app.namespace, RECORD)[0]["data"]["format"]

    install(app).wait_at(50)
    assert stored_format() == "2"
    ended(app.run("release"), "promoted")
    assert stored_format() == "1"


@pytest.mark.parametrize("record", ["kept", "lost"])
@pytest.mark.parametrize("stride", [7, pytest.param(1, marks=pytest.mark.soak)])
def test_a_run_that_is_killed_leaves_no_gap_and_the_next_leaves_no_twin(cluster, record, stride):
    for write in itertools.count(3, stride):
        app = install(MemoryApp(cluster, f"shop{write}"))
        with app.intercept() as proxy:
            guillotine = Guillotine(proxy, Point("promotion", "after", "abort", write))
            app.run("release", image="shop:v2", steps=[50])
        assert (unequal_treatment(app), without_tls(app)) == ([], set()), write
        if record == "lost":
            delete_record(app)
        run = app.run("abort" if write % 2 else "release")
        assert made_by_us(app) == {}, f"{write}\n{run.output}"
        app.assert_nothing_left()
        for kind in ("Deployment", "Service", "HTTPRoute"):
            app.api.delete_all(kind, app.namespace)
        if not guillotine.fallen:
            break
    assert write > 30


def test_the_watchdog_finds_a_release_of_which_only_twins_are_left(app):
    install(app)
    with app.intercept() as proxy:
        Guillotine(proxy, Point("promotion", "after", "abort", 5))
        app.run("release", image="shop:v2", steps=[50])
    assert made_by_us(app)
    assert app.get("Deployment", "web-canary") is None
    delete_record(app)
    assert [each["reason"] for each in app.modules(name=None)("rollout_info")["releases"]] == ["recovered"]


@pytest.mark.parametrize("name", ["db", "db-web-canary-peer-twin"])
@pytest.mark.parametrize("act", ["changed", "deleted"])
def test_a_change_of_an_original_or_of_its_twin_is_drift(app, name, act):
    def change() -> None:
        if act == "deleted":
            app.api.delete("NetworkPolicy", app.namespace, name)
        else:
            app.patch("NetworkPolicy", name, {"spec": {"ingress": [rule("from", 7000, WEB)]}})

    install(app).clock.after(10, change)
    result = ended(app.run("release", image="shop:v2", steps=[50], pause=60), "aborted")
    assert (result["reason"], made_by_us(app)) == ("drift", {})
    assert f"Someone {act} NetworkPolicy shop/{name}," in result["message"]


def test_a_new_label_on_an_original_is_no_drift(app):
    install(app).wait_at(50)
    app.patch("NetworkPolicy", "db", {"metadata": {"labels": {"team": "a"}}})
    ended(app.run("release"), "promoted")


def test_a_twin_for_other_pods_goes_with_its_original(app):
    install(app).wait_at(50)
    app.api.delete("NetworkPolicy", app.namespace, "db")
    app.clock.sleep(1)
    assert unequal_treatment(app) == []


def test_the_run_that_goes_on_follows_a_policy_that_has_come_meanwhile(app):
    app.install_web(replicas=2)
    ended(app.run("release", image="shop:v2", steps=[20, 50], until_step=1), "waiting")
    app.install(*network_policies(app.namespace))
    ended(app.run("release", until_step=2), "waiting")
    assert unequal_treatment(app) == []


def test_modules_get_twins_for_a_baseline_that_no_plan_foresaw(app):
    install(app)
    call = app.modules(settle=0)
    with judged_at_every_write(app):
        call("canary_service")
        call("batch_partition", image="shop:v2", pods=1)
        call("batch_partition", pods=1, baseline=True)
    assert "web-baseline-twin" in made_by_us(app)


def test_two_canaries_reach_each_other_and_either_may_end_first(app):
    ns = app.namespace
    database = [manifests.deployment(ns, "db", replicas=1), manifests.service(ns, "db")]
    install(app, *database, manifests.http_route(ns, "db", "db"))
    with judged_at_every_write(app):
        app.wait_at(50)
        app.wait_at(50, workload="db")
        ended(app.run("release"), "promoted")
        ended(app.run("release", workload="db"), "promoted")
    assert made_by_us(app) == {}


def test_a_kind_that_changes_in_place_gets_twins_for_its_service_alone(app):
    from_set = manifests.deployment(app.namespace, replicas=2) | {"kind": "StatefulSet"}
    from_set["spec"]["serviceName"] = "web"
    ns = app.namespace
    app.install(from_set, manifests.service(ns), manifests.http_route(ns), backend_tls(ns), *network_policies(ns))
    app.variables.update(workload="statefulset/web", routes="httproute/web")
    app.wait_at(50)
    assert [item["kind"] for item in made_by_us(app).values()] == ["BackendTLSPolicy"]
    assert without_tls(app) == set()
    ended(app.run("release"), "promoted")
    assert made_by_us(app) == {}


# Disruption budgets.


@pytest.mark.parametrize(
    ("limit", "scaled"),
    [
        ({"minAvailable": 8}, {"minAvailable": "80%"}),
        ({"maxUnavailable": 1}, {"maxUnavailable": "10%"}),
        ({"maxUnavailable": 0}, {"maxUnavailable": 0}),
        ({"minAvailable": "50%"}, {"minAvailable": "50%"}),
    ],
)
def test_a_budget_is_scaled_to_the_copy(app, limit, scaled):
    app.install_web(budget(app.namespace, **limit)).wait_at(10)
    (twin,) = made_by_us(app).values()
    assert twin["spec"] == {"selector": twin["spec"]["selector"], **scaled}


@pytest.mark.parametrize("other", [{}, pods(WEB), pods({"app": "web-canary"})], ids=["all", "same", "canary"])
def test_no_new_pod_is_under_two_budgets(app, other):
    app.install_web(budget(app.namespace), budget(app.namespace, "other", other), replicas=2).wait_at(50)
    (pod,) = app.pods("shop:v2")
    budgets = app.api.list("PodDisruptionBudget", app.namespace)
    assert sum(matches(item["spec"]["selector"], pod["metadata"]["labels"]) for item in budgets) == 1


# Accounts.


def test_an_account_that_cannot_make_a_policys_twin_is_refused_and_each_way_out_works(app, cluster):
    app.install_web(*network_policies(app.namespace), replicas=2)
    cluster.forbid("networkpolicies", "create", "delete")
    remedies = ("rollout_isolation: pin", "rollout_ignore=network_policy")
    refused(app, "NetworkPolicy db", "lacks create, delete on networkpolicies.networking.k8s.io", *remedies)
    ended(app.run("release", image="shop:v2", steps=[50], isolation="pin"), "promoted")
    ended(app.run("release", image="shop:v3", steps=[50], ignore="network_policy"), "promoted")


def test_other_permissions_that_are_lacking_make_one_warning(app, cluster):
    app.install_web(budget(app.namespace), replicas=2)
    cluster.forbid("poddisruptionbudgets", "get", "create")
    cluster.forbid("backendtlspolicies", "list")
    cluster.forbid("statefulsets", "list")
    run = app.run("release", image="shop:v2", steps=[50])
    ended(run, "promoted")
    (warning,) = warnings_of(run)
    assert "PodDisruptionBudget web gets no twin" in warning
    assert "list on backendtlspolicies" in warning
    assert run.output.count("could not look for what depends on web among statefulsets.apps") == 1


def test_network_policies_that_cannot_be_listed_are_never_taken_for_none(app, cluster):
    app.install_web(replicas=2)
    cluster.forbid("networkpolicies", "list")
    refused(app, "Allow listing networkpolicies")


# The primary.


def test_a_primary_keeps_its_twins_until_it_is_removed(app):
    install(app)
    with judged_at_every_write(app):
        ended(app.run("release", image="shop:v2", steps=EXPERIMENT, **PRIMARY), "promoted")
        assert sorted(made_by_us(app)) == ["db-web-primary-peer-twin", "web-primary-peer-twin", "web-primary-twin"]
        assert app.run("release").changed == 0
        primary_deployment(app, "absent")
    assert made_by_us(app) == {}


def test_each_run_brings_a_primarys_twins_up_to_date(app):
    primary_deployment(install(app))
    app.patch("NetworkPolicy", "web", {"spec": {"egress": None, "policyTypes": ["Ingress"]}})
    app.patch("NetworkPolicy", "db", {"spec": {"ingress": [rule("from", 5432, {"app": "backup"})]}})
    assert unequal_treatment(app)
    ended(app.run("release"), "unchanged")
    assert unequal_treatment(app) == []
    assert "db-web-primary-peer-twin" not in made_by_us(app)


def test_a_primary_gets_the_twins_of_the_new_versions_labels_before_it_rolls(app):
    closed = network_policy(app.namespace, "second", pods({**WEB, "version": "2"}))
    app.install_web(closed, backend_tls(app.namespace), replicas=2, labels={"version": "1"})
    primary_deployment(app)
    ended(app.run("release", patch={"metadata": {"labels": {"version": "2"}}}, steps=[50]), "promoted")
    assert (list(made_by_us(app)), unequal_treatment(app)) == (["second-web-primary-twin"], [])


def test_what_no_twin_can_follow_refuses_a_new_primary_and_only_warns_of_one_that_serves(app, cluster):
    install(app)
    cluster.forbid("networkpolicies", "create")
    with pytest.raises(TaskFailed, match="NetworkPolicy db in shop would treat the primary's pods differently"):
        primary_deployment(app)
    primary_deployment(app, ignore=["service_managed", "network_policy"])
    assert "NetworkPolicy db" in str(primary_deployment(app)["warning_messages"])
