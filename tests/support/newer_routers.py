"""The examples of router_examples.py for the routers that version 0.1.0 lacks, with their models.

A model follows its router's documented rules, and shares no code with the product or its descriptions.
"""

from __future__ import annotations

import re

from tests.support import router_examples, routing_model
from tests.support.manifests import GATEWAY_API, resource
from tests.support.router_examples import Example
from tests.support.routing_model import Outcome, Request, _cookies, _of_kind, _passes, _shares, _under

NO_COOKIES = "haproxy.router.openshift.io/disable_cookies"
TRAEFIK = "traefik.ingress.kubernetes.io/"
PATHS = {"/": {"web": None}, "/other": {"other": None}, "/mixed": {"web": 80, "other": 20}}


def weighted(entry: dict, weight: int | None) -> dict:
    return entry if weight is None else {**entry, "weight": weight}


def openshift(ns: str) -> list[dict]:
    spec = {"host": f"{ns}.test", "to": {"kind": "Service", "name": "web", "weight": 100}, "wildcardPolicy": "None"}
    route = resource("route.openshift.io/v1", "Route", ns, "web", spec={**spec, "port": {"targetPort": "http"}})
    route["metadata"]["annotations"] = {NO_COOKIES: "true"}
    return [route]


def openshift_model(objects: list[dict], request: Request) -> Outcome:
    (route,) = _of_kind(objects, "Route")
    backends = [route["spec"]["to"], *route["spec"].get("alternateBackends", [])]
    assert len(backends) <= 4 and all(0 <= backend.get("weight", 100) <= 256 for backend in backends)
    sticky = NO_COOKIES not in route["metadata"].get("annotations", {})
    return Outcome(_shares((backend["name"], backend.get("weight", 100)) for backend in backends), sticky=sticky)


def contour(ns: str) -> list[dict]:
    routes = [
        {"conditions": [{"prefix": path}], "services": [weighted({"name": n, "port": 80}, w) for n, w in to.items()]}
        for path, to in PATHS.items()
    ]
    spec = {"virtualhost": {"fqdn": f"{ns}.test"}, "routes": routes}
    return [resource("projectcontour.io/v1", "HTTPProxy", ns, "web", spec=spec)]


def contour_model(objects: list[dict], request: Request) -> Outcome:
    """The longest prefix, then the most tests. An unset weight is 0, and all at 0 share equally."""

    def holds(condition: dict) -> bool:
        ((key, test),) = condition.items()
        if key == "prefix":
            return request.path.startswith(test)
        values = request.headers if key == "header" else request.query
        return _passes({how: text for how, text in test.items() if how != "name"}, values.get(test["name"].lower()))

    (proxy,) = _of_kind(objects, "HTTPProxy")
    routes = [route for route in proxy["spec"]["routes"] if all(map(holds, route["conditions"]))]
    route = max(routes, key=lambda route: (len(route["conditions"][0]["prefix"]), len(route["conditions"])))
    services = [service for service in route["services"] if not service.get("mirror")]
    equal = not any(service.get("weight") for service in services)
    return Outcome(_shares((service["name"], equal or service.get("weight", 0)) for service in services))


def apisix(ns: str) -> list[dict]:
    rules = [
        {
            "name": path.strip("/") or "main",
            "match": {"hosts": [f"{ns}.test"], "paths": [f"{path}*"]},
            "backends": [weighted({"serviceName": name, "servicePort": 80}, w) for name, w in to.items()],
        }
        for path, to in PATHS.items()
    ]
    upstream = resource("apisix.apache.org/v2", "ApisixUpstream", ns, "web", spec={"scheme": "https"})
    return [resource("apisix.apache.org/v2", "ApisixRoute", ns, "web", spec={"http": rules}), upstream]


def apisix_model(objects: list[dict], request: Request) -> Outcome:
    """The longest path, then the highest priority. An ApisixUpstream applies to the Service of its name."""
    scopes = {"Header": request.headers, "Query": request.query, "Cookie": _cookies(request)}

    def passes(test: dict) -> bool:
        value = scopes[test["subject"]["scope"]].get(test["subject"]["name"])
        return value is not None and bool(
            value == test["value"] if test["op"] == "Equal" else re.search(test["value"], value)
        )

    def holds(match: dict) -> bool:
        on_path = request.path.startswith(match["paths"][0].rstrip("*"))
        return (
            on_path
            and request.method in match.get("methods", request.method)
            and all(map(passes, match.get("exprs", [])))
        )

    (route,) = _of_kind(objects, "ApisixRoute")
    assert len({rule["name"] for rule in route["spec"]["http"]}) == len(route["spec"]["http"])
    rules = [rule for rule in route["spec"]["http"] if holds(rule["match"])]
    rule = max(rules, key=lambda rule: (len(rule["match"]["paths"][0]), rule.get("priority", 0)))
    entries = [*rule["backends"], *rule.get("upstreams", [])]
    shares = _shares((entry.get("serviceName") or entry["name"], entry.get("weight", 100)) for entry in entries)
    return Outcome(shares, policies={u["metadata"]["name"]: u["spec"] for u in _of_kind(objects, "ApisixUpstream")})


def f5(ns: str, kind: str = "VirtualServer") -> list[dict]:
    routes = [
        {"path": "/", "action": {"pass": "web-up"}},
        {"path": "/other", "action": {"pass": "other-up"}},
        {
            "path": "/mixed",
            "splits": [
                {"weight": 80, "action": {"proxy": {"upstream": "web-up"}}},
                {"weight": 20, "action": {"pass": "other-up"}},
            ],
        },
    ]
    upstreams = [{"name": f"{name}-up", "service": name, "port": 80} for name in ("web", "other")]
    spec = {"host": f"{ns}.test", "upstreams": upstreams, "routes" if kind == "VirtualServer" else "subroutes": routes}
    return [resource("k8s.nginx.org/v1", kind, ns, "web", spec=spec)]


def f5_model(objects: list[dict], request: Request) -> Outcome:
    """It also makes the controller's checks, for any of which the whole host would be dropped."""
    (spec,) = [item["spec"] for item in _of_kind(objects, "VirtualServer", "VirtualServerRoute")]
    services = {upstream["name"]: upstream["service"] for upstream in spec["upstreams"]}
    assert len(services) == len(spec["upstreams"])
    assert all(re.fullmatch("[a-z]([-a-z0-9]{0,61}[a-z0-9])?", name) for name in services)

    def shares(route: dict) -> dict[str, float]:
        assert ("action" in route) != ("splits" in route)
        splits = route.get("splits") or [{"weight": 100, "action": route["action"]}]
        assert sum(split["weight"] for split in splits) == 100 and len(route.get("splits", "ok")) >= 2
        names = [split["action"].get("pass") or split["action"]["proxy"]["upstream"] for split in splits]
        return _shares((services[name], split["weight"]) for name, split in zip(names, splits, strict=True))

    def holds(match: dict) -> bool:
        return all(request.headers.get(test["header"]) == test["value"] for test in match["conditions"])

    routes = {route["path"]: route for route in spec.get("routes") or spec["subroutes"]}
    for route in routes.values():
        shares(route)
    route = routes[max((path for path in routes if _under(request.path, path)), key=len)]
    return Outcome(shares(next(filter(holds, route.get("matches", [])), route)))


def stream_route(ns: str, kind: str) -> list[dict]:
    parent = {"group": "gateway.networking.k8s.io", "kind": "Gateway", "name": "streams"}
    rule = {"backendRefs": [{"group": "", "kind": "Service", "name": "web", "port": 80, "weight": 1}]}
    spec = {"parentRefs": [parent], "rules": [rule], **({"hostnames": [f"{ns}.test"]} if kind == "TLSRoute" else {})}
    return [resource(GATEWAY_API, kind, ns, "web", spec=spec)]


def traefik_tcp(ns: str) -> list[dict]:
    routes = [{"match": f"HostSNI(`{ns}.test`)", "services": [{"name": "web", "port": 80}]}]
    spec = {"entryPoints": ["websecure"], "routes": routes, "tls": {}}
    return [resource("traefik.io/v1alpha1", "IngressRouteTCP", ns, "web", spec=spec)]


def stream_model(objects: list[dict], request: Request) -> Outcome:
    (spec,) = [item["spec"] for item in _of_kind(objects, "TCPRoute", "TLSRoute", "IngressRouteTCP")]
    backends = spec["rules"][0]["backendRefs"] if "rules" in spec else spec["routes"][0]["services"]
    return Outcome(_shares((backend["name"], backend.get("weight", 1)) for backend in backends))


def traefik_ingress(ns: str) -> list[dict]:
    """The last object only tells the cluster of tests/unit that Traefik's kinds are served."""
    middleware = resource("traefik.io/v1alpha1", "Middleware", ns, "stamp")
    middleware["spec"] = {"headers": {"customResponseHeaders": {"x-stamp": "yes"}}}
    return [router_examples.ingress(ns, "traefik", {"/": "web", "/other": "other", "/a": "other"}), middleware]


def traefik_ingress_model(objects: list[dict], request: Request) -> Outcome:
    """Each path is a route like an IngressRoute's. A tie has no set order, so here the Ingress loses it."""
    routes = [
        {
            "match": f"Host(`{rule['host']}`) && PathPrefix(`{path['path']}`)",
            "priority": int(item["metadata"].get("annotations", {}).get(f"{TRAEFIK}router.priority", 0)),
            "services": [path["backend"]["service"]],
        }
        for item in _of_kind(objects, "Ingress")
        for rule in item["spec"]["rules"]
        for path in rule["http"]["paths"]
    ]
    return routing_model.traefik([*objects, {"kind": "IngressRoute", "spec": {"routes": routes}}], request)


_MATCHES = "match beside_weight destinations"
NEWER_EXAMPLES = {
    "openshift": Example("openshift", openshift, openshift_model, "destinations", ""),
    "traefik_ingress": Example(
        "traefik_ingress", traefik_ingress, traefik_ingress_model, f"{_MATCHES} mirror sticky", "/other"
    ),
    "contour": Example("contour", contour, contour_model, _MATCHES),
    "apisix": Example("apisix", apisix, apisix_model, _MATCHES),
    "virtualserver": Example("f5", f5, f5_model, "destinations"),
    "virtualserverroute": Example("f5", lambda ns: f5(ns, "VirtualServerRoute"), f5_model, "destinations"),
    "tcproute": Example("tcproute", lambda ns: stream_route(ns, "TCPRoute"), stream_model, "destinations", ""),
    "tlsroute": Example("tlsroute", lambda ns: stream_route(ns, "TLSRoute"), stream_model, "destinations", ""),
    "traefik_tcp": Example("traefik_tcp", traefik_tcp, stream_model, "destinations", ""),
}
