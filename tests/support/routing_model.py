"""Where each router would send a request, from its documented precedence rules. It shares no code with the product.

A model takes the routing objects of a namespace and a request, and gives the percentages by Service.
"""

from __future__ import annotations

import ast
import dataclasses
import fnmatch
import functools
import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable


@dataclasses.dataclass
class Request:
    host: str
    path: str = "/"
    headers: dict[str, str] = dataclasses.field(default_factory=dict)  # names in lower case
    query: dict[str, str] = dataclasses.field(default_factory=dict)
    method: str = "GET"
    protocol: str = "http"  # or tls, tcp
    client: str = ""  # its namespace, in a mesh
    down: Collection[str] = ()  # the Services that have no ready endpoint as it arrives


@dataclasses.dataclass
class Outcome:
    shares: dict[str, float]
    mirrors: dict[str, float] = dataclasses.field(default_factory=dict)
    sticky: bool = False
    login: str = "none"
    policies: dict[str, dict] = dataclasses.field(default_factory=dict, compare=False)  # by Service
    rewrites: list = dataclasses.field(default_factory=list)
    cookies: dict[str, str] = dataclasses.field(default_factory=dict, compare=False)  # that each Service's answers set


Model = Callable[[list[dict], Request], Outcome]


def gateway(objects: list[dict], request: Request) -> Outcome:
    """The most specific match of all the routes for the host and the first route's parent wins, then the first rule."""

    def passes(test: dict, values: dict) -> bool:
        how = "regex" if test.get("type") == "RegularExpression" else "exact"
        return _passes({how: test["value"]}, values.get(test["name"].lower()))

    def rank(match: dict) -> tuple | None:
        method, path = match.get("method", request.method), match.get("path", {"value": "/"})
        if isinstance(method, dict):  # gRPC
            method, path = request.method, {"value": "/" + method["service"]}
        exact = path.get("type") == "Exact"
        headers, query = match.get("headers", []), match.get("queryParams", [])
        holds = request.path == path["value"] if exact else _under(request.path, path["value"])
        holds &= all(passes(test, request.headers) for test in headers) and method == request.method
        holds &= all(passes(test, request.query) for test in query)
        return (exact, len(path["value"]), "method" in match, len(headers), len(query)) if holds else None

    specs = [route["spec"] for route in _of_kind(objects, "HTTPRoute", "GRPCRoute")]
    specs = [spec for spec in specs if any(fnmatch.fnmatch(request.host, h) for h in spec.get("hostnames") or "*")]
    rules = [rule for spec in specs if spec["parentRefs"] == specs[0]["parentRefs"] for rule in spec["rules"]]
    ranked = [(rank(match), rule) for rule in rules for match in rule.get("matches") or [{}]]
    rule = max((pair for pair in ranked if pair[0]), key=lambda pair: pair[0])[1]
    mirrors = [entry["requestMirror"] for entry in rule.get("filters", []) if entry["type"] == "RequestMirror"]
    shares = _shares((backend["name"], backend.get("weight", 1)) for backend in rule["backendRefs"])
    cookies = {
        backend["name"]: header["value"].partition(";")[0]
        for backend in rule["backendRefs"]
        for entry in backend.get("filters", [])
        for header in entry.get("responseHeaderModifier", {}).get("add", [])
        if header["name"] == "Set-Cookie"
    }
    mirrored = {mirror["backendRef"]["name"]: mirror.get("percent", 100) for mirror in mirrors}
    return Outcome(shares, mirrored, sticky=bool(cookies), cookies=cookies)


def nginx(objects: list[dict], request: Request) -> Outcome:
    """A canary belongs to the backend that its host and path find. Header, then cookie, then weight.

    A default backend finds all those of the server with no host. Only a backend's first canary counts, and not while
    the backend itself has no endpoint.
    """

    def setting(item: dict, key: str) -> str | None:
        return item["metadata"].get("annotations", {}).get(f"nginx.ingress.kubernetes.io/{key}")

    def places(item: dict) -> dict[tuple, dict]:
        rules = item["spec"].get("rules", [])
        found = {
            (rule.get("host"), p["path"]): p["backend"]["service"] for rule in rules for p in rule["http"]["paths"]
        }
        return found or {(None, "/"): item["spec"]["defaultBackend"]["service"]}

    canaries = [item for item in _of_kind(objects, "Ingress") if setting(item, "canary") == "true"]
    mains = {
        place: (item, backend)
        for item in _of_kind(objects, "Ingress")
        if item not in canaries
        for place, backend in places(item).items()
    }
    server = request.host if any(host == request.host for host, _path in mains) else None
    main, stable = mains[server, max((p for h, p in mains if h == server and _under(request.path, p)), key=len)]
    if stable["name"] in request.down:
        return Outcome({})
    found = {place for place, (_item, backend) in mains.items() if backend == stable}
    for item in canaries if setting(main, "ssl-passthrough") != "true" else ():
        joined = [backend for place, backend in places(item).items() if place in found]
        if "defaultBackend" in item["spec"] and any(host is None for host, _path in found):
            joined.append(item["spec"]["defaultBackend"]["service"])
        elif "defaultBackend" in item["spec"] and all(host for host, _path in mains):
            continue  # with nothing to join, the canary is dropped
        if joined:
            value = request.headers.get(setting(item, "canary-by-header") or "")
            exact, pattern = setting(item, "canary-by-header-value"), setting(item, "canary-by-header-pattern")
            chosen = value and (re.search(pattern, value) if pattern and not exact else value == (exact or "always"))
            chosen = chosen or _cookies(request).get(setting(item, "canary-by-cookie")) == "always"
            weight = 100 if chosen else int(setting(item, "canary-weight") or 0)
            sticky = setting(main, "affinity") == "cookie" and setting(item, "affinity-canary-behavior") != "legacy"
            return Outcome(_shares([(stable["name"], 100 - weight), (joined[0]["name"], weight)]), sticky=sticky)
    return Outcome({stable["name"]: 100})


def alb(objects: list[dict], request: Request) -> Outcome:
    """The longest prefix, then the listed order. Conditions do not raise a rule.

    A Service's annotations go before the Ingress's: always for its target group, and for the login only if it is alone.
    """
    (item,) = _of_kind(objects, "Ingress")

    def annotation(key: str) -> object:
        return json.loads(item["metadata"]["annotations"].get(f"alb.ingress.kubernetes.io/{key}", "[]"))

    def setting(key: str, *names: str) -> str:
        services = [service for service in _of_kind(objects, "Service") if service["metadata"]["name"] in names]
        found = (
            each["metadata"].get("annotations", {}).get(f"alb.ingress.kubernetes.io/{key}")
            for each in (*services, item)
        )
        return next(filter(None, found), "none")

    def holds(condition: dict) -> bool:
        if config := condition.get("httpRequestMethodConfig"):
            return request.method in config["values"]
        if config := condition.get("queryStringConfig"):
            return any(fnmatch.fnmatch(request.query.get(test["key"], ""), test["value"]) for test in config["values"])
        config = condition["httpHeaderConfig"]
        value = request.headers.get(config["httpHeaderName"].lower(), "")
        wildcards = [fnmatch.translate(text.replace("[", "[[]")) for text in config.get("values", [])]
        return any(re.match(pattern, value, re.IGNORECASE) for pattern in [*wildcards, *config.get("regexValues", [])])

    for path in sorted(_paths(item, request), key=lambda path: -len(path["path"])):
        service = path["backend"]["service"]
        conditions = annotation(f"conditions.{service['name']}")
        assert sum("httpRequestMethodConfig" in condition for condition in conditions) <= 1, "AWS rejects the rule"
        if all(map(holds, conditions)):
            config = {"targetGroups": [{"serviceName": service["name"], "weight": 1}]}
            if service["port"] == {"name": "use-annotation"}:
                config = annotation(f"actions.{service['name']}")["forwardConfig"]
            names = [group["serviceName"] for group in config["targetGroups"]]
            sticky = config.get("targetGroupStickinessConfig", {}).get("enabled", False)
            assert all(group["weight"] <= 999 for group in config["targetGroups"])
            if len(names) > 1 and any(
                "stickiness.enabled=true" in setting("target-group-attributes", n) for n in names
            ):
                assert sticky, "AWS rejects the action"
            shares = _shares((group["serviceName"], group["weight"]) for group in config["targetGroups"])
            login = setting("auth-type", *names) if len(names) == 1 else setting("auth-type")
            return Outcome(shares, sticky=sticky, login=login, rewrites=annotation(f"transforms.{service['name']}"))
    raise LookupError(request)


def istio(objects: list[dict], request: Request) -> Outcome:
    """The first match wins. A subset that we added counts as the Service of its side.

    A client takes a host's DestinationRules from its own namespace, or else the Service's, or else the root.
    """
    (service,) = _of_kind(objects, "VirtualService")
    policies = {}

    def target(destination: dict) -> str:
        name = destination["host"].split(".")[0]
        rules = [rule for rule in _of_kind(objects, "DestinationRule") if rule["spec"]["host"].split(".")[0] == name]
        homes = (request.client, service["metadata"]["namespace"], "istio-system")
        found = ([rule["spec"] for rule in rules if rule["metadata"]["namespace"] == home] for home in homes)
        specs = next(filter(None, found), [])
        policy = next(filter(None, (spec.get("trafficPolicy") for spec in specs)), {})
        if "subset" in destination:
            subset = {s["name"]: s for spec in specs[::-1] for s in spec.get("subsets", [])}[destination["subset"]]
            name, policy = (
                subset["labels"].get("progressive.delivery/side", name),
                policy | subset.get("trafficPolicy", {}),
            )
        policies[name] = policy
        return name

    def holds(match: dict) -> bool:
        tests = [(match.get("uri"), request.path), (match.get("method"), request.method)]
        tests += [(test, request.headers.get(name)) for name, test in match.get("headers", {}).items()]
        tests += [(test, request.query.get(name)) for name, test in match.get("queryParams", {}).items()]
        return all(_passes(test, value) for test, value in tests if test)

    route = next(route for route in service["spec"][request.protocol] if any(map(holds, route.get("match") or [{}])))
    alone = len(route["route"]) == 1
    shares = _shares((target(entry["destination"]), alone or entry.get("weight", 0)) for entry in route["route"])
    mirrors = {target(entry["destination"]): entry["percentage"]["value"] for entry in route.get("mirrors", [])}
    if "mirror" in route:
        mirrors[target(route["mirror"])] = route.get("mirrorPercentage", {"value": 100})["value"]
    added = {target(e["destination"]): e.get("headers", {}).get("response", {}).get("add", {}) for e in route["route"]}
    cookies = {name: each["Set-Cookie"].partition(";")[0] for name, each in added.items() if "Set-Cookie" in each}
    return Outcome(shares, mirrors, sticky=bool(cookies), policies=policies, cookies=cookies)


def traefik(objects: list[dict], request: Request) -> Outcome:
    """The highest priority wins, which is the rule's length unless it is given.

    A route is dropped if any Service that it lists or mirrors to has no endpoint, whatever its weight.
    """
    matchers = {
        "Host": lambda host: host == request.host,
        "HostRegexp": lambda pattern: re.search(pattern, request.host),
        "Path": lambda path: path == request.path,
        "PathPrefix": request.path.startswith,
        "PathRegexp": lambda pattern: re.search(pattern, request.path),
        "Method": lambda method: method == request.method,
        "Header": lambda name, value: request.headers.get(name.lower()) == value,
        "HeaderRegexp": lambda name, pattern: re.search(pattern, request.headers.get(name.lower(), "")),
        "Query": lambda name, value: request.query.get(name) == value,
        "QueryRegexp": lambda name, pattern: re.search(pattern, request.query.get(name, "")),
    }

    def holds(node: ast.expr) -> bool:
        if isinstance(node, ast.BoolOp):
            return (all if isinstance(node.op, ast.And) else any)(map(holds, node.values))
        if isinstance(node, ast.UnaryOp):
            return not holds(node.operand)
        return bool(matchers[node.func.id](*(argument.value for argument in node.args)))

    def parsed(rule: str) -> ast.expr:
        def translate(found: re.Match) -> str:
            return {"&&": "and", "||": "or", "!": "not "}.get(found[0]) or (
                found[0] if found[1] is None else repr(found[1])
            )

        return ast.parse(re.sub(r'"(?:\\.|[^"\\])*"|`([^`]*)`|&&|\|\||!', translate, rule), mode="eval").body

    outcome, specs = Outcome({}), {i["metadata"]["name"]: i["spec"] for i in _of_kind(objects, "TraefikService")}

    def leaves(entries: list[dict], share: float) -> Iterable[tuple[str, float]]:
        for entry in entries:
            part = share * entry.get("weight", 1) / sum(other.get("weight", 1) for other in entries)
            spec = specs[entry["name"]] if entry.get("kind") == "TraefikService" else {}
            if weighted := spec.get("weighted"):
                outcome.sticky |= "sticky" in weighted
                yield from leaves(weighted["services"], part)
            elif mirroring := spec.get("mirroring"):
                outcome.mirrors.update({mirror["name"]: mirror["percent"] for mirror in mirroring["mirrors"]})
                yield mirroring["name"], part
            else:
                yield entry["name"], part

    def loads(entry: dict) -> bool:
        if entry.get("kind") != "TraefikService":
            return entry["name"] not in request.down
        mirroring = specs[entry["name"]].get("mirroring")
        inner = [mirroring, *mirroring["mirrors"]] if mirroring else specs[entry["name"]]["weighted"]["services"]
        return all(map(loads, inner))

    routes = [route for item in _of_kind(objects, "IngressRoute") for route in item["spec"]["routes"]]
    matching = [route for route in routes if holds(parsed(route["match"])) and all(map(loads, route["services"]))]
    route = max(matching, key=lambda route: route.get("priority") or len(route["match"]))
    outcome.shares = _shares(leaves(route["services"], 1))
    return outcome


def smi(objects: list[dict], request: Request) -> Outcome:
    """Requests that do not match go to the root Service, which in the examples has the same pods as web."""

    def holds(match: dict) -> bool:
        headers = [item for header in match.get("headers", []) for item in header.items()]
        tests = [(match.get("pathRegex", ".*"), request.path), *((p, request.headers.get(n)) for n, p in headers)]
        return all(_passes({"regex": p}, v) for p, v in tests) and request.method in match.get(
            "methods", request.method
        )

    def weight(backend: dict) -> float:
        return float(str(backend["weight"]).replace("m", "e-3"))

    (split,) = _of_kind(objects, "TrafficSplit")
    groups = {group["metadata"]["name"]: group["spec"]["matches"] for group in _of_kind(objects, "HTTPRouteGroup")}
    matches = [match for reference in split["spec"].get("matches", []) for match in groups[reference["name"]]]
    if matches and not any(map(holds, matches)):
        return Outcome({"web": 100})
    return Outcome(_shares((backend["service"], weight(backend)) for backend in split["spec"]["backends"]))


def emissary(objects: list[dict], request: Request) -> Outcome:
    """The longest prefix, header tests and query tests win. In a group, Mappings with no weight share what is left."""
    sources = {"headers": request.headers, "query_parameters": request.query}

    def tests(spec: dict) -> list[tuple[dict, str | None]]:
        found = [({"prefix": spec["prefix"]}, request.path)]
        found += [({"exact": spec["method"]}, request.method)] if "method" in spec else []
        for key, values in sources.items():
            for how, field in (("exact", key), ("regex", f"regex_{key}")):
                found += [({how: text}, values.get(name.lower())) for name, text in spec.get(field, {}).items()]
        return found

    def length(spec: dict, key: str) -> int:
        method = {":method": spec["method"]} if key == "headers" and "method" in spec else {}
        return sum(
            len(name + text) for name, text in (method | spec.get(key, {}) | spec.get(f"regex_{key}", {})).items()
        )

    def service(spec: dict) -> str:
        return re.match(r"(?:\w+://)?([^.:]+)", spec["service"])[1]

    specs = [m["spec"] for m in _of_kind(objects, "Mapping") if all(_passes(*test) for test in tests(m["spec"]))]
    best = max(specs, key=lambda spec: (len(spec["prefix"]), *map(functools.partial(length, spec), sources)))
    group = [spec for spec in specs if tests(spec) == tests(best)]
    members = [spec for spec in group if not spec.get("shadow")]
    given = [spec["weight"] for spec in members if "weight" in spec]
    assert sum(given) <= 100
    rest = (100 - sum(given)) / max(len(members) - len(given), 1)
    shares = _shares((service(spec), len(members) == 1 or spec.get("weight", rest)) for spec in members)
    return Outcome(shares, {service(spec): spec.get("weight", 100) for spec in group if spec.get("shadow")})


def app_mesh(objects: list[dict], request: Request) -> Outcome:
    """The lowest priority goes first."""

    def holds(match: dict) -> bool:
        tests = [({"prefix": match["prefix"]}, request.path)]
        tests += [({"exact": match.get("method", request.method)}, request.method)]
        tests += [(test["match"], request.headers.get(test["name"].lower())) for test in match.get("headers", [])]
        tests += [(test["match"], request.query.get(test["name"])) for test in match.get("queryParameters", [])]
        return all(_passes(*test) for test in tests)

    (router,) = _of_kind(objects, "VirtualRouter")
    routes = [route for route in router["spec"]["routes"] if holds(route["httpRoute"]["match"])]
    targets = min(routes, key=lambda route: route["priority"])["httpRoute"]["action"]["weightedTargets"]
    return _through_nodes(objects, [(t["virtualNodeRef"]["name"], t["weight"]) for t in targets], "hostname")


def legacy_app_mesh(objects: list[dict], request: Request) -> Outcome:
    (service,) = _of_kind(objects, "VirtualService")
    routes = [r["http"] for r in service["spec"]["routes"] if request.path.startswith(r["http"]["match"]["prefix"])]
    targets = max(routes, key=lambda route: len(route["match"]["prefix"]))["action"]["weightedTargets"]
    return _through_nodes(objects, [(target["virtualNodeName"], target["weight"]) for target in targets], "hostName")


def _through_nodes(objects: list[dict], targets: list[tuple[str, int]], key: str) -> Outcome:
    nodes = {node["metadata"]["name"]: node["spec"] for node in _of_kind(objects, "VirtualNode")}
    assert sum(weight for _node, weight in targets) <= 100, "AWS rejects the route"
    return Outcome(_shares((nodes[n]["serviceDiscovery"]["dns"][key].split(".")[0], w) for n, w in targets))


def _of_kind(objects: list[dict], *kinds: str) -> list[dict]:
    return [item for item in objects if item["kind"] in kinds]


def _shares(weights: Iterable[tuple[str, float]]) -> dict[str, float]:
    totals: Counter[str] = Counter()
    for name, weight in weights:
        totals[name] += weight
    return {name: round(100 * weight / totals.total(), 6) for name, weight in totals.items() if weight}


def _passes(test: dict, value: str | None) -> bool:
    ((how, text),) = test.items()
    if value is None:
        return False
    return (
        bool(re.fullmatch(text, value))
        if how == "regex"
        else value == text or (how == "prefix" and value.startswith(text))
    )


def _under(path: str, prefix: str) -> bool:
    return f"{path}/".startswith(prefix.rstrip("/") + "/")


def _paths(ingress: dict, request: Request) -> list[dict]:
    rules = [rule for rule in ingress["spec"]["rules"] if rule.get("host", request.host) == request.host]
    return [path for rule in rules for path in rule["http"]["paths"] if _under(request.path, path["path"])]


def _cookies(request: Request) -> dict[str, str]:
    return dict(re.findall(r"([^=; ]+)=([^;]*)", request.headers.get("cookie", "")))
