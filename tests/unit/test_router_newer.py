"""What is particular to the routers that are described as data, to a plain Traefik Ingress, and to `sticky`."""

from __future__ import annotations

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ansible_collections.progressive.delivery.plugins.module_utils._errors import Refused
from ansible_collections.progressive.delivery.plugins.module_utils._routers.registry import DISCOVERED
from tests.support import router_examples, routing_model
from tests.support.manual import read
from tests.support.newer_routers import NEWER_EXAMPLES, NO_COOKIES, TRAEFIK
from tests.support.router_cases import Case
from tests.support.router_contract import MATCH, MATCHING


def where(release, name: str, *path: str, **request: object):
    return release.where(NEWER_EXAMPLES[name].model, *path, **request)


def made(release, kind: str) -> list[dict]:
    return [item for item in release.cluster.objects() if item["kind"] == kind]


def test_every_router_has_its_row_in_the_manual():
    rows = [line for line in read("docs/routers.md").splitlines() if line.startswith("| `")]
    for router in DISCOVERED:
        for kind in router.kinds:
            assert any(row.startswith(f"| `{router.name}` |") and kind.name in row for row in rows), router.name


def test_openshift_lists_only_the_sides_that_get_traffic():
    release = Case("openshift").release()
    for weight, names in ((100, ["web-canary"]), (10, ["web", "web-canary"]), (0, ["web"])):
        release.set(weight=weight)
        (spec,) = [route["spec"] for route in made(release, "Route")]
        assert [backend["name"] for backend in (spec["to"], *spec.get("alternateBackends", []))] == names


def test_openshift_refuses_what_its_cookies_and_four_places_do_not_allow():
    case = Case("openshift")
    assert "`sticky` needs the router's cookie" in case.release().refusals(weight=5, sticky=True)
    del case.annotations[NO_COOKIES]
    case.annotations["haproxy.router.openshift.io/balance"] = "source"
    case.route["spec"]["alternateBackends"] = [{"kind": "Service", "name": name} for name in ("a", "web-canary")]
    assert "skews the shares" in case.release().warnings(weight=5)
    assert "its cookies would keep clients there" in case.release(borrowed=True).refusals(weight=5)
    case.route["spec"]["alternateBackends"][1]["name"] = "b"
    assert case.release().refusals(weight=5, sticky=True) == ""
    assert "5 backends" in case.release().refusals(weight=5, destinations=[{"side": "baseline", "weight": 5}])


def conditions(kind: str, status: str = "True", **more: int) -> dict:
    return {"conditions": [{"type": kind, "status": status, "message": "why", **more}]}


def parent(name: str, kind: str, status: str, generation: int) -> dict:
    return {"parentRef": {"name": name}, **conditions(kind, status, observedGeneration=generation)}


@pytest.mark.parametrize(
    ("name", "status", "evidence", "problem"),
    [
        ("contour", conditions("Valid", observedGeneration=1), "status", ""),
        ("contour", conditions("Valid", observedGeneration=0), "status", "has not reported on generation 1"),
        ("contour", conditions("Valid", "False", observedGeneration=1), "status", "is not accepted: Valid=False (why)"),
        ("openshift", {"ingress": [conditions("Admitted", "False"), conditions("Admitted")]}, "delay", ""),
        ("openshift", {"ingress": [conditions("Admitted", "False")]}, "delay", "Admitted=False"),
        ("virtualserver", {"state": "Warning"}, "delay", ""),
        ("virtualserver", {"state": "Invalid"}, "delay", "status.state is Invalid"),
        ("tcproute", {"parents": [parent("streams", "ResolvedRefs", "False", 1)]}, "status", "Resolved"),
        ("tcproute", {"parents": [parent("streams", "Accepted", "True", 0)]}, "status", "has not reported"),
        (
            "tcproute",
            {"parents": [parent("former", "Accepted", "True", 0), parent("streams", "Accepted", "True", 1)]},
            "status",
            "",
        ),
    ],
)
def test_a_status_confirms_only_with_a_generation(name, status, evidence, problem):
    case = Case(name)
    case.route["status"] = status
    (router,) = (release := case.release()).routers
    assert problem in release.refusals(weight=5) + release.warnings(weight=5)
    assert (router.evidence(), bool(router.unconfirmed())) == (evidence, bool(problem))
    assert problem in (router.unconfirmed() or "")


@pytest.mark.parametrize(("stable", "said"), [(0, "0% in place of 1%"), (3, "6% in place of 1%"), (50, None)])
def test_a_weight_that_stables_own_is_too_small_for_is_warned_of(stable, said):
    case = Case("openshift")
    case.route["status"] = {"ingress": [conditions("Admitted")]}
    case.route["spec"]["to"]["weight"] = stable
    case.route["spec"]["alternateBackends"] = [{"kind": "Service", "name": "other", "weight": 50}]
    warnings = case.release().warnings(weight=1, destinations=[{"service": "guest", "weight": 80}])
    assert said in warnings if said else warnings == ""


@settings(max_examples=20)
@example(50, 1)
@given(st.integers(3, 97), st.integers(1, 90))
def test_f5s_splits_are_whole_numbers_and_no_side_is_rounded_away(stable, weight):
    case = Case("virtualserver")
    for split, number in zip(case.route["spec"]["routes"][2]["splits"], (stable, 100 - stable), strict=True):
        split["weight"] = number
    release = case.release()
    release.set(weight=weight, destinations=[{"side": "baseline", "weight": 1}])
    weights = [split["weight"] for split in made(release, "VirtualServer")[0]["spec"]["routes"][2]["splits"]]
    assert ({type(each) for each in weights}, sum(weights), weights[3], all(weights)) == (
        {int},
        100,
        100 - stable,
        True,
    )


def test_contour_leaves_a_mirror_out_of_the_sum_and_splits_a_tcp_proxy():
    case, mirror = Case("contour"), {"name": "audit", "port": 80, "mirror": True}
    case.route["spec"]["routes"][0]["services"].insert(0, mirror)
    case.route["spec"]["tcpproxy"] = {"services": [{"name": "web", "port": 80}]}
    release = case.release()
    release.set(weight=10)
    (spec,) = [proxy["spec"] for proxy in made(release, "HTTPProxy")]
    assert [service["weight"] for service in spec["tcpproxy"]["services"]] == [90, 10]
    assert spec["routes"][0]["services"] == [mirror, *spec["tcpproxy"]["services"]]


def test_apisix_shares_with_upstreams_and_copies_the_services_settings():
    case = Case("apisix")
    case.route["spec"]["http"][0]["upstreams"] = [{"name": "external", "weight": 100}]
    release = case.release()
    release.set(weight=10, match=[{"query_params": {"a": {"prefix": "1"}}, "method": "post"}])
    outcome = where(release, "apisix", query={"a": "12"})
    assert outcome.shares == {"web": 45, "web-canary": 5, "external": 50}
    assert outcome.policies["web-canary"] == {"scheme": "https"}
    assert where(release, "apisix", query={"a": "12"}, method="POST").shares == {"web-canary": 100}
    assert made(release, "ApisixRoute")[0]["spec"]["http"][0]["upstreams"] == [{"name": "external", "weight": 100}]


def test_f5_splits_the_users_own_matches_too():
    case = Case("virtualserver")
    match = {"conditions": [{"header": "a", "value": "1"}], "action": {"pass": "web-up"}}
    case.route["spec"]["routes"][1]["matches"] = [match]
    idle = [{"weight": 100, "action": {"pass": "web-up"}}, {"action": {"pass": "other-up"}}]  # no weight is 0
    case.route["spec"]["routes"][0] = {"path": "/", "splits": idle}
    release = case.release()
    release.set(weight=1)
    assert where(release, "virtualserver", "/other", headers={"a": "1"}).shares == {"web": 99, "web-canary": 1}
    assert where(release, "virtualserver", "/mixed").shares == {"web": 79, "web-canary": 1, "other": 20}


@pytest.mark.parametrize(
    ("name", "path", "value", "cause"),
    [
        ("contour", ("routes", 0, "conditions"), [{"header": {"name": "X-Canary", "exact": "a"}}], "tests x-canary"),
        ("apisix", ("http", 0, "plugins"), [{"name": "traffic-split", "enable": True}], "traffic-split plugin"),
        ("apisix", ("http", 0, "backends", 0, "subset"), "v1", "names a subset"),
        ("apisix", ("stream",), [{"backend": {"serviceName": "web"}}], "a `stream` rule"),
        ("apisix", ("http", 1), {"name": "x", "priority": 1, "match": {"paths": ["/*"]}}, "needs the priority 1"),
        ("virtualserver", ("upstreams", 0, "subselector"), {"version": "v1"}, "has a subselector"),
        ("traefik_ingress", ("rules", 0, "host"), "*.test", "wildcard host"),
    ],
)
def test_what_a_router_cannot_split_safely_is_refused(name, path, value, cause):
    case = Case(name)
    holder = case.route["spec"]
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    assert cause in case.release().refusals(weight=5, match=MATCH)


def test_a_tcp_route_in_another_namespace_needs_a_grant():
    case = Case("tcproute")
    case.route["metadata"]["namespace"] = "edge"
    case.route["spec"]["rules"][0]["backendRefs"][0]["namespace"] = "shop"
    assert "No ReferenceGrant lets TCPRoute edge/web use web, web-canary" in case.release().refusals(weight=5)


def test_an_ingresss_annotations_become_fields_of_the_ingress_route():
    case = Case("traefik_ingress")
    of_router = {
        **{"entrypoints": "a, b", "middlewares": "shop-auth@kubernetescrd,gzip@file", "priority": "7"},
        **{"tls.options": "shop-mtls@kubernetescrd", "tls.certresolver": "le", "tls.domains.0.sans": "a.test,b.test"},
        "observability.accesslogs": "false",
    }
    of_service = {"serversscheme": "h2c", "nativelb": "true", "sticky.cookie": "true", "sticky.cookie.maxage": "9"}
    case.annotations.update({f"{TRAEFIK}router.{key}": text for key, text in of_router.items()})
    case.service["metadata"]["annotations"] = {f"{TRAEFIK}service.{key}": text for key, text in of_service.items()}
    case.route["spec"]["rules"][0]["http"]["paths"][1:] = []
    release = case.release()
    release.set(weight=10)
    backend = {"port": 80, "scheme": "h2c", "nativeLB": True, "sticky": {"cookie": {"maxAge": 9}}}
    route = {
        **{"kind": "Rule", "match": "Host(`shop.test`) && PathPrefix(`/`)", "priority": 8},
        **{"middlewares": [{"name": "auth"}, {"name": "gzip@file"}], "observability": {"accessLogs": False}},
        "services": [{**backend, "name": "web", "weight": 90}, {**backend, "name": "web-canary", "weight": 10}],
    }
    tls = {"options": {"name": "mtls"}, "certResolver": "le", "domains": [{"sans": ["a.test", "b.test"]}]}
    (split,) = made(release, "IngressRoute")
    assert split["spec"] == {"entryPoints": ["a", "b"], "tls": tls, "routes": [route]}
    assert split["metadata"]["annotations"] == {"kubernetes.io/ingress.class": "traefik"}


@pytest.mark.parametrize(
    ("key", "text", "cause"),
    [
        ("rulesyntax", "v2", "router.rulesyntax of the Ingress cannot be carried over"),
        ("novelty", "1", "router.novelty of the Ingress cannot be carried over"),
        ("middlewares", "edge-auth@kubernetescrd", "cross_namespace: true"),
    ],
)
def test_an_annotation_that_cannot_be_carried_over_is_refused(key, text, cause):
    case = Case("traefik_ingress")
    case.annotations[f"{TRAEFIK}router.{key}"] = text
    assert cause in case.release().refusals(weight=5)
    allowed = case.release(routes=[{"kind": "ingress", "name": "web", "options": {"cross_namespace": True}}])
    assert bool(allowed.refusals(weight=5)) == (key != "middlewares")


def test_the_split_of_an_ingress_takes_no_path_of_another_namespace_and_gives_way_to_a_dead_canary():
    case = Case("traefik_ingress")
    case.objects.append(router_examples.ingress("edge", "traefik", {"/b": "theirs"}, "shop.test"))
    route = {"match": "Host(`shop.test`) && Method(`PUT`)", "priority": 37, "services": [{"name": "uploads"}]}
    case.add("traefik.io/v1alpha1", "IngressRoute", ns="edge", routes=[route])
    release = case.release()
    release.set(weight=50, match=MATCH)
    for split in (item for item in made(release, "IngressRoute") if item["metadata"]["name"] == "web-split"):
        for ours in split["spec"]["routes"]:
            ours["priority"] += 0.5  # a tie has no set order, so let ours win it
    for headers in ({}, MATCHING[0]):
        assert where(release, "traefik_ingress", "/a", headers=headers).shares == {"other": 100}
        assert where(release, "traefik_ingress", "/b", headers=headers).shares == {"theirs": 100}
        assert where(release, "traefik_ingress", method="PUT", headers=headers).shares == {"uploads": 100}
        assert where(release, "traefik_ingress", headers=headers, down={"web-canary"}).shares == {"web": 100}
    assert where(release, "traefik_ingress").shares == {"web": 50, "web-canary": 50}


def test_a_wildcard_neighbour_is_left_out_at_either_of_its_priorities():
    case = Case("traefik_ingress")
    case.objects.append(router_examples.ingress("edge", "traefik", {"/long": "theirs"}, "*.test"))
    release = case.release()
    release.set(weight=5)
    (route,) = made(release, "IngressRoute")[0]["spec"]["routes"]
    assert r"!(HostRegexp(`^[a-zA-Z0-9-]+\.test$`) && PathPrefix(`/long`))" in route["match"]


def test_another_services_ingress_for_the_same_requests_is_refused():
    case = Case("traefik_ingress")
    case.objects.append(router_examples.ingress("edge", "traefik", {"/": "theirs"}, "shop.test"))
    assert "Ingress edge/web competes for" in case.release().refusals(weight=5)


def ingress_with(paths: dict[str, str], matcher: str = "", **annotations: str) -> Case:
    case = Case("traefik_ingress")
    case.route["spec"] = router_examples.ingress("shop", "traefik", paths)["spec"]
    case.annotations.update({f"{TRAEFIK}router.{key}": text for key, text in annotations.items()})
    for path in case.route["spec"]["rules"][0]["http"]["paths"] if matcher else ():
        case.annotations[f"{TRAEFIK}router.pathmatcher"], path["pathType"] = matcher, "ImplementationSpecific"
    return case


def test_paths_of_one_priority_that_overlap_are_all_split_or_else_refused():
    release = ingress_with({"/": "web", "/api": "web"}, priority="100").release()
    release.set(weight=10)
    for path in ("/", "/api"):
        assert where(release, "traefik_ingress", path).shares == {"web": 90, "web-canary": 10}
    assert "competes for" in ingress_with({"/": "other", "/api": "web"}, priority="100").release().refusals(weight=10)


def test_a_path_that_needs_escapes_needs_a_priority_and_stays_text():
    assert "router.priority" in ingress_with({r"/v\d": "web"}, "PathRegexp").release().refusals(weight=5)
    release = ingress_with({"/a`b": "web"}, priority="7").release()
    release.set(weight=5)
    assert made(release, "IngressRoute")[0]["spec"]["routes"][0]["match"] == 'Host(`shop.test`) && PathPrefix("/a`b")'


def test_a_default_backend_beside_rules_is_warned_of():
    case = Case("traefik_ingress")
    case.route["spec"]["defaultBackend"] = {"service": {"name": "web", "port": {"number": 80}}}
    assert "its default backend is not split" in case.release().warnings(weight=5)


def test_without_traefiks_kinds_the_refusal_of_its_ingress_names_them():
    case = Case("traefik_ingress")
    case.objects.pop()
    with pytest.raises(Refused, match=r"this cluster serves no ingressroutes\.traefik\.io"):
        case.release()


def test_with_strict_prefixes_a_split_keeps_to_whole_segments():
    case = Case("traefik_ingress")
    case.route["spec"]["rules"][0]["http"]["paths"][0]["path"] = "/x"
    release = case.release(routes=[{"kind": "ingress", "name": "web", "options": {"strict_prefix": True}}])
    release.set(weight=5)
    (route,) = made(release, "IngressRoute")[0]["spec"]["routes"]
    assert route["match"] == "Host(`shop.test`) && (Path(`/x`) || PathPrefix(`/x/`))"


@pytest.mark.parametrize(("name", "model"), [("httproute", routing_model.gateway), ("istio_host", routing_model.istio)])
def test_a_later_weight_keeps_the_canarys_clients_and_draws_stables_again(name, model):
    release = Case(name).release()
    release.set(weight=10, sticky=True)
    cookies = release.where(model).cookies
    release.set(weight=50, sticky=True, match=[{"query_params": {"beta": "1"}}])
    assert release.where(model, headers={"cookie": cookies["web-canary"]}).shares == {"web-canary": 100}
    assert release.where(model, headers={"cookie": cookies["web"]}).shares == {"web": 50, "web-canary": 50}
    stable = {"cookie": release.where(model).cookies["web"]}
    assert release.where(model, headers=stable, query={"beta": "1"}).shares == {"web-canary": 100}
    release.set(weight=100, sticky=True)
    assert release.where(model, headers=stable).shares == {"web-canary": 100}


def test_sticky_must_not_outrank_a_rule_for_another_service():
    case = Case("httproute")
    case.route["spec"]["rules"][1]["matches"] = [{"queryParams": [{"name": "a", "value": "1"}]}]
    assert "would take requests from a rule" in case.release().refusals(weight=5, sticky=True)


@pytest.mark.parametrize(
    ("modifier", "refused"),
    [
        ({"remove": ["set-cookie"]}, True),
        ({"set": [{"name": "Set-Cookie", "value": "a=b"}]}, True),
        ({"add": [{"name": "Set-Cookie", "value": "a=b"}]}, False),
    ],
)
def test_sticky_needs_its_cookie_to_pass_the_rules_filters(modifier, refused):
    case = Case("httproute")
    case.route["spec"]["rules"][0]["filters"] = [{"type": "ResponseHeaderModifier", "responseHeaderModifier": modifier}]
    assert bool(case.release().refusals(weight=5, sticky=True)) == refused
