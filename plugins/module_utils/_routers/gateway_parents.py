"""What a route's Gateways say and allow: acceptance, optional features, and references across namespaces."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from .._cluster.client import Cluster
from .._errors import ApiError
from .._model.documents import Json, condition, dig
from .._model.findings import Finding
from .._model.kinds import Kind, Ref
from .._model.steps import Traffic

GROUP = "gateway.networking.k8s.io"
_GATEWAY = Kind(f"{GROUP}/v1", "Gateway", "gateways")
_GATEWAY_CLASS = Kind(f"{GROUP}/v1", "GatewayClass", "gatewayclasses")
_GOOD = {"Accepted": "True", "ResolvedRefs": "True", "PartiallyInvalid": "False"}
_GRANTS = [Kind(f"{GROUP}/{version}", "ReferenceGrant", "referencegrants") for version in ("v1beta1", "v1")]


def unaccepted(route: Ref, live: Json) -> str | None:
    """A parent's rejection of the route's present generation, or else its silence about it."""
    if problem := rejection(route, live):
        return problem
    for parent, conditions in _current_conditions(route, live):
        if not conditions.keys() >= {"Accepted", "ResolvedRefs"}:
            return f"{route}: {parent} has not reported on generation {live['metadata']['generation']}"
    return None


def rejection(route: Ref, live: Json) -> str | None:
    for parent, conditions in _current_conditions(route, live):
        for name, found in conditions.items():
            if found["status"] != _GOOD[name]:
                return f"{route}: {parent} reports {name}={found['status']} ({found.get('message')})"
    return None


def feature_findings(cluster: Cluster, route: Ref, item: Json, plan: Sequence[Traffic]) -> Iterator[Finding]:
    """A gateway may accept a filter that it lacks, and then fail every request."""
    entries = [entry for traffic in plan for entry in traffic.match]
    uses = {
        "HTTPRouteRequestMirror": any(traffic.mirror for traffic in plan),
        "HTTPRouteRequestPercentageMirror": any(0 < traffic.mirror < 100 for traffic in plan),
        "HTTPRouteQueryParamMatching": any("query_params" in entry for entry in entries),
        "HTTPRouteMethodMatching": any("method" in entry for entry in entries),
    }
    needed = [feature for feature, used in uses.items() if used]
    if not needed:
        return
    for parent in dig(item, "spec", "parentRefs", default=[]):
        shown = _supported_features(cluster, route, parent)
        if lacking := [feature for feature in needed if feature not in shown]:
            yield Finding(
                f"{route}: the steps need {' and '.join(lacking)}, which the GatewayClass of {parent['name']} does "
                "not show in its supportedFeatures. A gateway that lacks a feature may fail every request.",
                word="gateway_feature",
            )


def grant_findings(cluster: Cluster, route: Ref, namespace: str, services: set[str]) -> Iterator[Finding]:
    if route.namespace == namespace:
        return
    kind = next(filter(cluster.serves, _GRANTS), None)
    source = {"group": GROUP, "kind": route.kind.name, "namespace": route.namespace}
    try:
        grants = [grant["spec"] for grant in cluster.select(kind, namespace)] if kind else []
    except ApiError as error:
        if error.status != 403:
            raise
        yield Finding(f"Cannot tell whether {route} may use the canary Service. Allow listing referencegrants.")
        return
    targets = [target for grant in grants if source in grant["from"] for target in grant["to"]]
    allowed = {target.get("name") for target in targets if target["kind"] == "Service" and not target.get("group")}
    if None in allowed:  # a grant that names no Service covers them all
        return
    if missing := sorted(services - allowed):
        grant = {
            "apiVersion": (kind or _GRANTS[0]).api_version,
            "kind": "ReferenceGrant",
            "metadata": {"name": missing[0], "namespace": namespace},
            "spec": {"from": [source], "to": [{"group": "", "kind": "Service", "name": name} for name in missing]},
        }
        yield Finding(f"No ReferenceGrant lets {route} use {', '.join(missing)}. Apply this: {json.dumps(grant)}")


def _current_conditions(route: Ref, live: Json) -> Iterator[tuple[str, Json]]:
    """Each parent's name, and what it says about the route's present generation."""
    statuses, generation = dig(live, "status", "parents", default=[]), live["metadata"]["generation"]
    for parent in dig(live, "spec", "parentRefs", default=[]):
        identity = _identity(route, parent)
        status: Json = next((entry for entry in statuses if _identity(route, entry["parentRef"]) == identity), {})
        found = {name: condition(status, name) for name in _GOOD}
        yield parent["name"], {name: c for name, c in found.items() if c.get("observedGeneration") == generation}


def _identity(route: Ref, parent: Json) -> tuple[object, ...]:
    place = (parent.get("namespace", route.namespace), parent["name"], parent.get("sectionName"))
    return (parent.get("kind", "Gateway"), *place, parent.get("port"))


def _supported_features(cluster: Cluster, route: Ref, parent: Json) -> set[str]:
    """Empty for a mesh's parent, and where we may not look."""
    if parent.get("kind", "Gateway") != "Gateway":
        return set()
    try:
        gateway = cluster.get(Ref(_GATEWAY, parent.get("namespace", route.namespace), parent["name"]))
        gateway_class = gateway and cluster.get(Ref(_GATEWAY_CLASS, "", gateway["spec"]["gatewayClassName"]))
    except ApiError as error:
        if error.status != 403:
            raise
        return set()
    features = dig(gateway_class, "status", "supportedFeatures", default=[])
    return {feature["name"] if isinstance(feature, dict) else feature for feature in features}  # strings before v1.2
