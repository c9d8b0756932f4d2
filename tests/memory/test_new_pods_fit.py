"""The preflight's proof that the new pods can start, have room, and suit the Services that will select them."""

from __future__ import annotations

import pytest

from tests.support import manifests, workloads
from tests.support.app import ended
from tests.support.manifests import resource
from tests.support.preflight import refused, warned, warnings_of

RECREATE = {"spec": {"strategy": {"type": "Recreate", "rollingUpdate": None}}}
MOUNTS_DATA = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}


def web(app, container=None, replicas=2, image="shop:v1", **pod) -> dict:
    deployment = manifests.deployment(app.namespace, replicas=replicas, image=image)
    spec = deployment["spec"]["template"]["spec"]
    spec["containers"][0].update(container or {})
    spec.update(pod)
    return deployment


def install(app, deployment, *others):
    return app.install(*others, deployment, manifests.service(app.namespace), manifests.http_route(app.namespace))


def service(app, name, *targets, **selector) -> dict:
    item = manifests.service(app.namespace, name, selector or {"app": "web"})
    item["spec"]["ports"] = [{"name": f"p{n}", "port": 80 + n, "targetPort": to} for n, to in enumerate(targets)]
    return item


def with_ports(app, **ports) -> dict:
    """The variables for a new version that declares these ports."""
    declared = [{"name": name, "containerPort": number} for name, number in ports.items()]
    item = web(app, {"ports": declared}, image="shop:v2")
    return {"image": None, "definition": [{**item, "kind": app.kind.rpartition("/")[2]}]}


def claim(app, mode) -> dict:
    return resource("v1", "PersistentVolumeClaim", app.namespace, "data", spec={"accessModes": [mode]})


def quota(app, hard, used):
    app.api.create(resource("v1", "ResourceQuota", app.namespace, "small", spec={"hard": hard}))
    app.patch("ResourceQuota", "small", {"status": {"used": used}}, subresource="status")


def cpu(amount) -> dict:
    return {"resources": {"requests": {"cpu": amount}}}


# Services.


@pytest.mark.parametrize("kind", ["deployment", "statefulset"])
def test_a_renamed_port_is_refused_even_if_the_manifests_rename_it_in_the_service(app, kind):
    workloads.install(app, kind, service(app, "web", "http"))
    version = with_ports(app, web=8080)
    version["definition"].append(service(app, "web", "web"))
    assert "rollout_ignore" not in refused(app, "Service web", "port http", **version, ignore="port")


def test_every_service_counts_and_not_only_the_named_ones(app):
    install(app, web(app), service(app, "internal", "http"))
    refused(app, "Service internal", "port http", **with_ports(app, web=8080), services="web")


def test_the_advice_for_a_renamed_port_works(app):
    app.install(web(app), service(app, "web", 8080))
    ended(app.run("release", steps=[50], **with_ports(app, web=8080)), "promoted")


@pytest.mark.parametrize("target", [9090, "metrics"])
def test_a_port_that_may_be_unused_can_be_given_up(app, target):
    ports = [{"name": "http", "containerPort": 8080}, {"name": "metrics", "containerPort": 9090}]
    install(app, web(app, {"ports": ports}), service(app, "internal", "http", target))
    refused(app, "Service internal", f"port {target}", "rollout_ignore=port", **with_ports(app, http=8080))
    ended(app.run("release", steps=[50], ignore="port", **with_ports(app, http=8080)), "promoted")


def test_a_port_that_changes_its_protocol_is_gone(app):
    install(app, web(app))
    new = web(app, {"ports": [{"containerPort": 8080, "protocol": "UDP"}]})
    refused(app, "port 8080", "rollout_ignore=port", image=None, definition=[new])


def test_a_port_that_was_never_declared_is_followed_by_its_probe(app):
    install(app, web(app, {"ports": []}))
    assert warnings_of(app) == []
    moved = web(app, {"ports": [], "readinessProbe": {"httpGet": {"path": "/", "port": 9000}}})
    refused(app, "no longer probes", image=None, definition=[moved])


def test_a_service_that_the_new_labels_would_join(app):
    install(app, web(app), service(app, "cache", 6379, tier="cache"))
    refused(app, "would join Service cache", patch={"metadata": {"labels": {"tier": "cache"}}})


def test_a_version_that_a_later_module_names_is_judged_too(app):
    app.install(web(app), service(app, "web", "http"), manifests.http_route(app.namespace))
    call = app.modules()
    call("canary_service")
    with pytest.raises(Exception, match="no TCP port of that name"):
        call("batch_partition", pods=1, definition=with_ports(app, web=8080)["definition"])


def elect_a_leader(app):
    app.patch("Pod", app.pods()[0]["metadata"]["name"], {"metadata": {"labels": {"role": "leader"}}})


@pytest.mark.parametrize("strategy", [None, "primary"])
def test_a_service_that_selects_on_a_label_given_at_run_time(app, strategy):
    leader = service(app, "web", 8080, role="leader")
    leader["spec"]["selector"]["app"] = "web"
    app.install(web(app), leader, manifests.http_route(app.namespace))
    app.install(service(app, "all", 8080))
    elect_a_leader(app)
    refused(app, "Service web selects on role", "rollout_ignore=runtime_label", strategy=strategy)


def test_in_place_such_a_service_is_a_warning_unless_the_label_comes_back(app):
    first = service(app, "first", 8080, **{"statefulset.kubernetes.io/pod-name": "web-0"})
    workloads.install(app, "statefulset", first, service(app, "leader", 8080, role="leader"))
    elect_a_leader(app)
    (warning,) = [line for line in warnings_of(app) if "selects on" in line]
    assert "Service leader selects on role" in warning


@pytest.mark.parametrize("kind", workloads.IN_PLACE)
@pytest.mark.parametrize("drain", [0, 5])
def test_pods_that_serve_and_do_not_drain_get_a_warning_by_default(app, kind, drain):
    workloads.install(app, kind, manifests.service(app.namespace), drain=drain)
    assert any("no preStop" in line for line in warnings_of(app)) == (not drain)


def test_so_do_those_behind_a_second_service_that_has_no_route(app):
    install(app, web(app), service(app, "internal", 8080))
    warned(app, "no preStop")


# What they need to start.


@pytest.mark.parametrize("kind", ["deployment", "statefulset"])
@pytest.mark.parametrize(
    ("pod", "missing", "name"),
    [({"serviceAccountName": "shop"}, "ServiceAccount", "shop"), (MOUNTS_DATA, "PersistentVolumeClaim", "data")],
)
def test_an_object_that_the_new_pods_need_must_exist(app, kind, pod, missing, name):
    workloads.install(app, kind)
    refused(app, f"{missing} shop/{name}, which does not exist", patch={"spec": pod})
    app.api.create(resource("v1", missing, app.namespace, name))
    ended(app.run("release", patch={"spec": pod}, steps=[50]), "promoted")


def test_a_probe_on_a_port_name_that_is_gone(app):
    install(app, web(app))
    probe = {"name": "web", "readinessProbe": {"httpGet": {"port": "admin"}}}
    refused(app, "uses the port admin", patch={"spec": {"containers": [probe]}})


# Room.


@pytest.mark.parametrize("variables", [{}, {"strategy": "primary", "ignore": "service_managed"}])
def test_a_claim_that_only_one_pod_can_mount(app, variables):
    install(app, web(app, replicas=1, **MOUNTS_DATA), claim(app, "ReadWriteOncePod"))
    refused(app, "is ReadWriteOncePod", **variables)


def test_the_advice_for_such_a_claim_works(app):
    install(app, web(app, replicas=1, **MOUNTS_DATA), claim(app, "ReadWriteOncePod"))
    refused(app, "Recreate strategy and use promote_full", command="promote_full", routes=[])
    app.patch("Deployment", "web", RECREATE)
    ended(app.run("promote_full", image="shop:v2"), "promoted")


def test_a_claim_that_only_one_node_can_mount_is_a_warning(app):
    install(app, web(app, **MOUNTS_DATA), claim(app, "ReadWriteOnce"))
    warned(app, "is ReadWriteOnce,")


def test_a_max_surge_of_0_gets_the_true_peak(app):
    app.install_web(route=False, replicas=4)
    app.patch("Deployment", "web", {"spec": {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}})
    warned(app, "maxSurge of 0", "up to 6 will run, not 4")


APART = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "web"}}}


@pytest.mark.parametrize(
    "keywords",
    [
        {"container": {"ports": [{"containerPort": 8080, "hostPort": 8080}]}},
        {"hostNetwork": True},
        {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [APART]}}},
    ],
)
def test_pods_that_need_a_node_each(app, cluster, keywords):
    install(app, web(app, replicas=1, **keywords))
    assert warnings_of(app) == []
    install(app, web(app, replicas=workloads.NODES, **keywords))
    refused(app, f"there are {workloads.NODES}", "rollout_ignore=placement")
    cluster.forbid("nodes", "list")
    warned(app, "With fewer, new pods will stay pending")


SIDECAR = {"name": "proxy", "image": "proxy:1", "restartPolicy": "Always", **cpu("400m")}
SETUP = {"name": "setup", "image": "setup:1", **cpu("600m")}


@pytest.mark.parametrize(
    "keywords",
    [{}, cpu("1"), {"container": cpu("100m"), "initContainers": [SIDECAR, SETUP]}],
    ids=["a LimitRange's default", "pod-level resources", "an init container beside a sidecar"],
)
def test_the_quota_sum_counts_as_the_api_server_does(app, keywords):
    limits = [{"type": "Container", "defaultRequest": {"cpu": "100m" if keywords else "1"}}]
    install(app, web(app, **keywords), resource("v1", "LimitRange", app.namespace, "usual", spec={"limits": limits}))
    quota(app, {"requests.cpu": "4900m"}, {"requests.cpu": "2"})
    refused(app, "2 is used and 3 more is needed")


def test_pods_that_grow_in_place_count_against_a_quota(app):
    workloads.install(app, "statefulset")
    quota(app, {"requests.cpu": "4"}, {"requests.cpu": "0"})
    refused(app, "5 more is needed", patch={"spec": {"containers": [{"name": "web", **cpu("1")}]}})


def test_replace_is_advised_only_where_it_can_be_used_and_would_fit(app):
    app.install_web(replicas=8)
    variables = {"steps": [25, 50], "strategy": "primary", "ignore": "service_managed"}
    ended(app.run("release", image="shop:v3", **variables), "promoted")
    quota(app, {"pods": "12"}, {"pods": "8"})
    assert "replace" not in refused(app, "allows 12 of pods", **variables)
    app.modules()("primary_deployment", state="absent", settle=0)
    refused(app, "`rollout_strategy: replace` needs fewer pods", steps=[25, 50])
    refused(app, "allows 12 of pods", "still more than is left", steps=[75])
    ended(app.run("release", image="shop:v2", steps=[25, 50], strategy="replace"), "promoted")


# Recreate.


@pytest.mark.parametrize("route", [True, False])
def test_promote_full_releases_a_recreate_deployment_with_no_copy(app, route):
    app.install_web(route=route, replicas=2).patch("Deployment", "web", RECREATE)
    app.remember()
    refused(app, "forbids two versions at once", "promote_full")
    with app.intercept() as proxy:
        run = app.run("promote_full", image="shop:v2")
    ended(run, "promoted")
    assert "nothing serves until the new pods are ready" in run.output
    assert {call.path.split("/")[-1] for call in proxy.writes if call.method == "POST"} == {"configmaps", "events"}
    app.assert_clean("shop:v2")


def test_a_recreate_deployment_whose_new_pods_crash_goes_back(app):
    app.install_web(replicas=2).patch("Deployment", "web", RECREATE)
    app.remember()
    ended(app.run("promote_full", image="shop:v2-crash"), "aborted")
    app.assert_clean("shop:v1")
