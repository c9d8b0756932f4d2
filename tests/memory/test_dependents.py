"""What depends on the label or the Service, of any kind, is followed or named before the first write."""

from __future__ import annotations

from collections import Counter

import pytest

from tests.support import manifests
from tests.support.app import App, ended
from tests.support.fault_proxy import Answer
from tests.support.manifests import resource
from tests.support.policies import WEB, backend_tls, made_by_us, network_policy, pods, service_target
from tests.support.preflight import refused

SECURITY, NETWORKING, LINKERD = "security.istio.io/v1", "networking.istio.io/v1alpha3", "policy.linkerd.io/v1beta3"
CILIUM, MONITORING, MADE_UP = "cilium.io/v2", "monitoring.coreos.com/v1", "example.test/v1"
CANARY = {"app": "web-canary", "progressive.delivery/side": "web-canary"}
DENY = {"action": "DENY", "rules": [{"to": [{"operation": {"paths": ["/admin"], "hosts": ["web"]}}]}]}


@pytest.fixture(name="web")
def installed(app: App) -> App:
    for name in ("other", "istio-system"):
        app.api.create(manifests.namespace(name))
    return app.install_web(replicas=2)


def add(app: App, version: str, kind: str, spec: dict, name: str = "theirs", ns: str | None = "shop") -> None:
    app.cluster.serve(version, kind, namespaced=ns is not None)
    app.api.create(resource(version, kind, ns, name, spec=spec))


def twins(app: App, kind: str) -> list[dict]:
    return [item["spec"] for item in made_by_us(app, kind).values()]


def plan(app: App, **variables: object) -> str:
    run = app.run("release", check_mode=True, **{"image": "shop:v2", "steps": [50], **variables})
    assert run.rc == 0, run.output
    return run.output


@pytest.mark.parametrize(
    ("version", "kind", "field", "key"),
    [
        (SECURITY, "AuthorizationPolicy", "selector", "matchLabels"),
        (SECURITY, "PeerAuthentication", "selector", "matchLabels"),
        (SECURITY, "RequestAuthentication", "selector", "matchLabels"),
        (NETWORKING, "Sidecar", "workloadSelector", "labels"),
        (NETWORKING, "EnvoyFilter", "workloadSelector", "labels"),
        (LINKERD, "Server", "podSelector", "matchLabels"),
        (MONITORING, "PodMonitor", "selector", "matchLabels"),
    ],
)
def test_a_policy_on_the_pods_gets_a_twin_that_says_the_same(web, version, kind, field, key):
    add(web, version, kind, {field: {key: WEB}, **DENY})
    add(web, version, kind, {field: {key: {"app": "other"}}}, "others")
    add(web, version, kind, {}, "everyone")
    assert "twin" not in plan(web, isolation="pin")
    web.wait_at(50)
    assert twins(web, kind) == [{field: {key: CANARY}, **DENY}]
    ended(web.run("abort"), "aborted", succeeded=True)
    web.assert_nothing_left()


@pytest.mark.parametrize(
    ("version", "kind", "field"),
    [
        ("gateway.networking.k8s.io/v1", "BackendTLSPolicy", "targetRefs"),
        ("gateway.networking.x-k8s.io/v1alpha1", "XBackendTrafficPolicy", "targetRefs"),
        ("networking.gke.io/v1", "GCPBackendPolicy", "targetRef"),
        ("networking.gke.io/v1", "HealthCheckPolicy", "targetRef"),
        ("gateway.k8s.aws/v1beta1", "TargetGroupConfiguration", "targetReference"),
        (SECURITY, "AuthorizationPolicy", "targetRefs"),
    ],
)
def test_a_policy_on_the_service_gets_a_twin_for_each_sides_service(web, version, kind, field):
    def spec(name: str, *others: dict) -> dict:
        target = {"name": name} if field == "targetReference" else service_target(name, sectionName="http")
        return {field: [*others, target] if field == "targetRefs" else target, "strict": True}

    add(web, version, kind, spec("web", service_target("other")))
    web.run("release", image="shop:v2", steps=[{"experiment": {"pods": 1, "weight": 5}}, 50], until_step=2)
    assert twins(web, kind) == [spec("web-baseline"), spec("web-canary")]


def test_a_policy_of_the_users_own_for_the_canary_stands_for_the_twin_if_it_covers_the_port(web):
    web.api.create(backend_tls("shop", "web", service_target("web", sectionName="https")))
    web.api.create(backend_tls("shop", "mine", service_target("web-canary", sectionName="x"), hostname="canary"))
    assert "a twin of web" in plan(web)
    web.patch("BackendTLSPolicy", "mine", {"spec": {"targetRefs": [service_target("web-canary")]}})
    assert "twin" not in plan(web)


def test_a_selector_that_takes_both_labels_needs_no_twin(web):
    both = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["web", "web-canary"]}]}
    peers = [{"podSelector": pods({"app": name})} for name in ("web", "web-canary")]
    web.api.create(network_policy("shop", "both", both, ingress=[{"from": peers}]))
    assert [line for line in plan(web).splitlines() if "twin" in line or "WARNING" in line] == []


def test_ciliums_policy_is_followed_as_subject_and_as_peer_in_each_of_its_specs(web):
    caller = {"k8s:app": "web", "k8s:io.kubernetes.pod.namespace": "shop"}
    elsewhere = {**caller, "k8s:io.kubernetes.pod.namespace": "other"}
    own = {"endpointSelector": pods(WEB), "egress": [{"toFQDNs": [{"matchName": "example.test"}]}]}
    denied = {"fromEndpoints": [pods(elsewhere), pods(caller)], "toPorts": [{"ports": [{"port": "22"}]}]}
    database = {
        "endpointSelector": pods({"app": "db"}),
        "ingress": [{"fromEntities": ["all"]}],
        "ingressDeny": [denied],
    }
    web.cluster.serve(CILIUM, "CiliumNetworkPolicy")
    web.api.create(resource(CILIUM, "CiliumNetworkPolicy", "shop", "theirs", specs=[own, database]))
    web.wait_at(50)
    turned = {**denied, "fromEndpoints": [pods({**caller, "k8s:app": "web-canary"})]}
    assert twins(web, "CiliumNetworkPolicy") == [
        {"endpointSelector": pods({"app": "db"}), "ingressDeny": [turned]},
        {**own, "endpointSelector": pods({"app": "web-canary"})},
    ]


def test_a_linkerd_server_is_followed_with_all_that_authorizes_it(web, cluster):
    server, route = {"kind": "Server", "name": "theirs"}, {"kind": "HTTPRoute", "name": "admin"}
    add(web, LINKERD, "Server", {"podSelector": pods(WEB), "port": "http"})
    add(web, LINKERD, "ServerAuthorization", {"server": {"name": "theirs"}})
    add(web, LINKERD, "ServerAuthorization", {"server": {"selector": pods(WEB)}}, "by-label")
    add(web, manifests.GATEWAY_API, "HTTPRoute", {"parentRefs": [server], "rules": []}, "admin")
    add(web, LINKERD, "AuthorizationPolicy", {"targetRef": route})
    web.wait_at(50)
    name = "theirs-web-canary-twin"
    assert twins(web, "ServerAuthorization") == [{"server": {"name": name}}]
    assert twins(web, "HTTPRoute") == [{"parentRefs": [{**server, "name": name}], "rules": []}]
    assert twins(web, "AuthorizationPolicy") == [{"targetRef": {**route, "name": "admin-web-canary-twin"}}]
    ended(web.run("abort"), "aborted", succeeded=True)
    web.assert_nothing_left()
    cluster.forbid("authorizationpolicies", "list")
    refused(web, "Server theirs", "lacks list on authorizationpolicies.policy.linkerd.io")


def test_a_pod_monitors_twin_reports_under_the_same_job(web):
    own = {"action": "labeldrop", "regex": "x"}
    add(web, MONITORING, "PodMonitor", {"selector": pods(WEB), "podMetricsEndpoints": [{"relabelings": [own]}]})
    web.wait_at(50)
    job = {"action": "replace", "targetLabel": "job", "replacement": "shop/theirs"}
    assert twins(web, "PodMonitor")[0]["podMetricsEndpoints"] == [{"relabelings": [job, own]}]


def admitting(namespaces: dict | None) -> dict:
    peer = {"podSelector": pods(WEB)} | ({} if namespaces is None else {"namespaceSelector": namespaces})
    return {"podSelector": {}, "ingress": [{"from": [peer]}]}


NOT_WEB = {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["web"]}]}
NETWORK_POLICY = ("networking.k8s.io/v1", "NetworkPolicy")
BY_SERVICE = {"endpointSelector": {}, "egress": [{"toServices": [{"k8sService": {"serviceName": "web"}}]}]}


@pytest.mark.parametrize(
    ("version", "kind", "ns", "spec", "expected"),
    [
        (*NETWORK_POLICY, "shop", {"podSelector": NOT_WEB}, "its selector is negative"),
        (*NETWORK_POLICY, "other", admitting({}), "no other namespace"),
        (*NETWORK_POLICY, "other", admitting(pods({"tier": "front"})), "no other namespace"),
        (SECURITY, "AuthorizationPolicy", "istio-system", {"selector": pods(WEB)}, "rollout_ignore=policy"),
        (CILIUM, "CiliumClusterwideNetworkPolicy", None, {"endpointSelector": pods(WEB)}, "app=web-canary"),
        ("crd.projectcalico.org/v1", "NetworkPolicy", "shop", {"selector": "has(x) || app == 'web'"}, "app=web-canary"),
    ],
    ids=["negative", "peer_elsewhere", "peer_by_namespace_label", "istio_root", "cluster_wide", "calico"],
)
def test_a_policy_that_cannot_be_followed_is_refused_and_a_pin_gets_past_it(web, version, kind, ns, spec, expected):
    web.api.patch("Namespace", None, "shop", {"metadata": {"labels": {"tier": "front"}}})
    add(web, version, kind, spec, ns=ns)
    refused(web, f"{kind} theirs", expected, "rollout_isolation: pin")
    assert "theirs" not in plan(web, isolation="pin")


def test_a_policy_that_names_the_service_where_no_twin_can_is_refused_with_no_word_of_a_pin(web):
    add(web, CILIUM, "CiliumNetworkPolicy", BY_SERVICE)
    assert "pin" not in refused(web, "CiliumNetworkPolicy theirs", "name web-canary too")


@pytest.mark.parametrize("namespaces", [None, pods({"tier": "back"}), pods({"kubernetes.io/metadata.name": "other"})])
def test_a_policy_for_namesakes_in_another_namespace_is_of_no_concern(web, namespaces):
    add(web, *NETWORK_POLICY, admitting(namespaces), ns="other")
    assert "theirs" not in plan(web)


@pytest.mark.parametrize(
    "spec",
    [
        {"deep": [{"down": pods(WEB)}]},
        {"selector": WEB},
        {"podSelector": NOT_WEB},
        {"labelSelector": "tier!=back,app=web"},
        {"target": service_target("web")},
        {"backends": [{"name": "web", "port": 80}]},
        {"serviceName": "web"},
        {"url": "http://web.shop.svc.cluster.local:80/health"},
    ],
    ids=str,
)
def test_a_kind_that_nobody_knows_is_named_before_the_first_write(web, spec):
    add(web, MADE_UP, "Widget", spec)
    with web.intercept() as proxy:
        call = web.modules()
        warnings = call("rollout_begin", command="release", image="shop:v2")["warning_messages"]
    assert [warning for warning in warnings if warning.startswith("Widget theirs in shop")] == warnings != []
    assert {write.path.rpartition("/")[2] for write in proxy.writes} <= {"configmaps", "events"}


@pytest.mark.parametrize(
    "spec",
    [
        {"selector": {"app": "other", "service": "web"}, "nodeSelector": WEB, "namespaceSelector": pods(WEB)},
        {"labels": WEB, "name": "web", "serviceAccountName": "web", "host": "web.example.test"},
        {"targetRef": {"kind": "Deployment", "name": "web"}, "service": {"name": "web", "namespace": "other"}},
        {"selector": {"matchLabels": 3, "matchExpressions": [None, {"key": []}, {"key": "app", "operator": "Gt"}]}},
        {"service": {"name": ["web"], "kind": {}}, "backend": {"name": "web", "kind": ["Service"]}, "selector": [1]},
    ],
    ids=["selectors", "words", "references", "odd_selector", "odd_references"],
)
def test_what_only_looks_alike_is_passed_over(web, spec):
    add(web, MADE_UP, "Widget", spec)
    assert "Widget" not in plan(web)


def test_monitors_and_workloads_that_would_miss_the_copy_are_named(web):
    instance = {"app.kubernetes.io/instance": "shop"}
    web.patch("Service", "web", {"metadata": {"labels": {**WEB, **instance}}})
    add(web, MONITORING, "ServiceMonitor", {"selector": pods(WEB)}, "content")
    add(web, MONITORING, "ServiceMonitor", {"selector": pods(instance)})
    add(web, MONITORING, "PodMonitor", {"selector": pods(WEB), "namespaceSelector": {"any": True}}, ns="other")
    neighbour = manifests.deployment("shop", "cache", replicas=0)
    spread = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": pods(WEB)}
    neighbour["spec"]["template"]["spec"]["topologySpreadConstraints"] = [spread]
    web.api.create(neighbour)
    named = {line.split(" in ")[0] for line in plan(web).splitlines() if line.startswith("[WARNING]")}
    assert named == {
        f"[WARNING]: {name}" for name in ("ServiceMonitor theirs", "PodMonitor theirs", "Deployment cache")
    }


def test_a_kind_whose_server_is_down_is_named_and_holds_nothing_up(web):
    add(web, MADE_UP, "Widget", {})
    with web.intercept() as proxy:
        proxy.before = lambda call: Answer(503) if call.path.endswith("/widgets") else None
        started = web.clock.now()
        assert "could not look for what depends on web among widgets.example.test" in plan(web)
    assert web.clock.now() - started < 7


def test_a_server_with_no_aggregated_discovery_is_asked_group_by_group(web):
    add(web, MADE_UP, "Widget", {"selector": WEB})
    plain = {"groups": web.api.request("GET", "/apis")["groups"]}
    with web.intercept() as proxy:
        proxy.before = lambda call: Answer(200, plain) if call.path == "/apis" else None
        assert "Widget theirs" in plan(web)


@pytest.mark.parametrize(
    ("variables", "lists"), [({}, 1), ({"strategy": "primary", "ignore": "service_managed"}, 1), ({"routes": []}, 0)]
)
def test_a_run_searches_once_and_not_at_all_where_nothing_changes_its_name(web, variables, lists):
    add(web, MADE_UP, "Widget", {})
    add(web, MADE_UP, "WidgetReport", {})
    with web.intercept() as proxy:
        ended(web.run("release", image="shop:v2", steps=[20, 50], **variables), "promoted")
    calls = Counter(call.path.rpartition("/")[2] for call in proxy.calls)
    assert (calls["widgets"], calls["widgetreports"]) == (lists, 0)


@pytest.mark.parametrize("cause", ["unknown_kind", "downward_api"])
def test_the_copy_rather_changes_a_label_that_twins_can_follow(app, cause):
    ns, both = app.namespace, {"app": "web", "instance": "a"}
    deployment = manifests.deployment(ns, replicas=2, labels=both)
    deployment["spec"]["selector"]["matchLabels"] = both
    if cause == "downward_api":
        field = {"fieldRef": {"fieldPath": "metadata.labels['app']"}}
        deployment["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "SERVICE", "valueFrom": field}]
    else:
        add(app, MADE_UP, "Widget", {"selector": WEB})
    policy = network_policy(ns, "a", pods({"instance": "a"}))
    app.install(deployment, manifests.service(ns, selector=both), manifests.http_route(ns), policy).wait_at(50)
    (pod,) = app.pods("shop:v2")
    assert {key: pod["metadata"]["labels"][key] for key in both} == {"app": "web", "instance": "a-canary"}
