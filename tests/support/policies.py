"""Policies as a user would have written them, and what they mean for a pod. None of this uses the product's code."""

from __future__ import annotations

import itertools

from tests.support.app import OWNER, App
from tests.support.manifests import GATEWAY_API, resource

NETWORKING = "networking.k8s.io/v1"
WEB, DB, PROXY = {"app": "web"}, {"app": "db"}, {"app": "proxy"}
PORTS = (5432, 7000, 8080)


def pods(labels: dict[str, str]) -> dict:
    return {"matchLabels": dict(labels)}


def rule(key: str, port: int, *peers: dict[str, str]) -> dict:
    return {key: [{"podSelector": pods(peer)} for peer in peers], "ports": [{"port": port, "protocol": "TCP"}]}


def network_policy(ns: str, name: str, subject: dict, **rules: list[dict]) -> dict:
    types = [direction.capitalize() for direction in rules] or ["Ingress"]
    return resource(NETWORKING, "NetworkPolicy", ns, name, spec={"podSelector": subject, "policyTypes": types, **rules})


def network_policies(ns: str) -> list[dict]:
    """Web takes requests from the proxy and from its own pods, and calls only those and a database, which admits it."""
    ingress, egress = (
        [rule("from", 8080, PROXY), rule("from", 7000, WEB)],
        [rule("to", 5432, DB), rule("to", 7000, WEB)],
    )
    return [
        network_policy(ns, "web", pods(WEB), ingress=ingress, egress=egress),
        network_policy(
            ns, "db", pods(DB), ingress=[rule("from", 5432, WEB, {"app": "backup"}), rule("from", 7000, DB)]
        ),
    ]


def backend_tls(ns: str, name: str = "web", *targets: dict, **validation: object) -> dict:
    validation = validation or {"hostname": f"web.{ns}.svc", "wellKnownCACertificates": "System"}
    spec = {"targetRefs": list(targets) or [service_target("web")], "validation": validation}
    return resource(GATEWAY_API, "BackendTLSPolicy", ns, name, spec=spec)


def service_target(name: str, **fields: str) -> dict:
    return {"group": "", "kind": "Service", "name": name, **fields}


def budget(ns: str, name: str = "web", selector: dict | None = None, **limit: object) -> dict:
    spec = {"selector": pods(WEB) if selector is None else selector, **(limit or {"minAvailable": 1})}
    return resource("policy/v1", "PodDisruptionBudget", ns, name, spec=spec)


def matches(selector: dict, labels: dict[str, str]) -> bool:
    def holds(term: dict) -> bool:
        present = labels.get(term["key"]) in term["values"] if "values" in term else term["key"] in labels
        return present == (term["operator"] in ("In", "Exists"))

    terms = selector.get("matchExpressions", [])
    return selector.get("matchLabels", {}).items() <= labels.items() and all(map(holds, terms))


def may_call(policies: list[dict], client: dict, server: dict, port: int) -> bool:
    """By NetworkPolicy's rules, for two pods of one namespace."""

    def lets(pod: dict, direction: str, key: str, peer: dict) -> bool:
        specs = [policy["spec"] for policy in policies if direction.capitalize() in policy["spec"]["policyTypes"]]
        applying = [spec for spec in specs if matches(spec["podSelector"], pod)]
        return not applying or any(
            port in [entry["port"] for entry in each["ports"]]
            and (not each.get(key) or any(matches(entry["podSelector"], peer) for entry in each[key]))
            for spec in applying
            for each in spec.get(direction, [])
        )

    return lets(client, "egress", "to", server) and lets(server, "ingress", "from", client)


def unequal_treatment(app: App) -> list[str]:
    """Each call that the policies in force decide otherwise than the user's own would, had no label been changed."""
    in_force = app.api.list("NetworkPolicy", app.namespace)
    users = [policy for policy in in_force if OWNER not in policy["metadata"].get("labels", {})]
    templates = [item["spec"]["template"] for item in app.api.list("Deployment", app.namespace)]
    running = [item["metadata"]["labels"] for item in (*templates, *app.api.list("Pod", app.namespace))]
    everyone = {(labels["app"], labels.get("progressive.delivery/side")): labels for labels in running}
    everyone.update({(name, None): {"app": name} for name in ("db", "proxy", "backup", "stranger")})

    def as_written(labels: dict) -> dict:
        return {**labels, "app": labels["app"].partition("-")[0]}

    return [
        f"{client['app']} -> {server['app']}:{port}"
        for client, server, port in itertools.product(everyone.values(), everyone.values(), PORTS)
        if may_call(in_force, client, server, port) != may_call(users, as_written(client), as_written(server), port)
    ]


def made_by_us(app: App, *kinds: str) -> dict[str, dict]:
    kinds = kinds or ("NetworkPolicy", "PodDisruptionBudget", "BackendTLSPolicy")
    return {item["metadata"]["name"]: item for kind in kinds for item in app.api.list(kind, app.namespace, OWNER)}
