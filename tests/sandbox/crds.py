"""CustomResourceDefinitions: the upstream files in the folder PD_CRDS, and schemaless stand-ins for the rest."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import yaml

from tests.sandbox.processes import START_TIMEOUT, SandboxError
from tests.support.api import Api
from tests.support.waiting import wait_for

SUBRESOURCES = {
    "status": {},
    "scale": {
        "specReplicasPath": ".spec.replicas",
        "statusReplicasPath": ".status.replicas",
        "labelSelectorPath": ".status.labelSelector",
    },
}


class StandIn(NamedTuple):
    group: str
    kind: str
    versions: str  # separated by spaces; the first is stored
    subresources: str = "status"
    scope: str = "Namespaced"


STAND_INS = [
    StandIn("gateway.networking.k8s.io", "BackendTLSPolicy", "v1"),
    StandIn("gateway.networking.k8s.io", "Gateway", "v1 v1beta1"),
    StandIn("gateway.networking.k8s.io", "GatewayClass", "v1 v1beta1", scope="Cluster"),
    StandIn("gateway.networking.k8s.io", "GRPCRoute", "v1"),
    StandIn("gateway.networking.k8s.io", "HTTPRoute", "v1 v1beta1"),
    StandIn("gateway.networking.k8s.io", "ReferenceGrant", "v1beta1 v1", subresources=""),
    StandIn("gateway.networking.k8s.io", "TCPRoute", "v1"),
    StandIn("gateway.networking.k8s.io", "TLSRoute", "v1"),
    StandIn("traefik.io", "IngressRoute", "v1alpha1", subresources=""),
    StandIn("traefik.io", "IngressRouteTCP", "v1alpha1", subresources=""),
    StandIn("traefik.io", "IngressRouteUDP", "v1alpha1", subresources=""),
    StandIn("traefik.io", "Middleware", "v1alpha1", subresources=""),
    StandIn("traefik.io", "MiddlewareTCP", "v1alpha1", subresources=""),
    StandIn("traefik.io", "ServersTransport", "v1alpha1", subresources=""),
    StandIn("traefik.io", "ServersTransportTCP", "v1alpha1", subresources=""),
    StandIn("traefik.io", "TLSOption", "v1alpha1", subresources=""),
    StandIn("traefik.io", "TLSStore", "v1alpha1", subresources=""),
    StandIn("traefik.io", "TraefikService", "v1alpha1", subresources=""),
    StandIn("networking.istio.io", "DestinationRule", "v1 v1beta1 v1alpha3"),
    StandIn("networking.istio.io", "VirtualService", "v1 v1beta1 v1alpha3"),
    StandIn("split.smi-spec.io", "TrafficSplit", "v1alpha4", subresources=""),
    StandIn("specs.smi-spec.io", "HTTPRouteGroup", "v1alpha4", subresources=""),
    StandIn("getambassador.io", "Mapping", "v3alpha1"),
    StandIn("appmesh.k8s.aws", "Mesh", "v1beta2", scope="Cluster"),
    StandIn("appmesh.k8s.aws", "VirtualNode", "v1beta2"),
    StandIn("appmesh.k8s.aws", "VirtualRouter", "v1beta2"),
    StandIn("appmesh.k8s.aws", "VirtualService", "v1beta2"),
    StandIn("route.openshift.io", "Route", "v1"),
    StandIn("projectcontour.io", "HTTPProxy", "v1"),
    StandIn("apisix.apache.org", "ApisixRoute", "v2"),
    StandIn("apisix.apache.org", "ApisixUpstream", "v2"),
    StandIn("k8s.nginx.org", "VirtualServer", "v1"),
    StandIn("k8s.nginx.org", "VirtualServerRoute", "v1"),
    StandIn("elbv2.k8s.aws", "TargetGroupBinding", "v1beta1 v1alpha1"),
    StandIn("apps.kruise.io", "CloneSet", "v1beta1 v1alpha1", subresources="status scale"),
    StandIn("apps.kruise.io", "DaemonSet", "v1beta1 v1alpha1"),
    StandIn("apps.kruise.io", "StatefulSet", "v1beta1 v1alpha1", subresources="status scale"),
    StandIn("keda.sh", "ScaledObject", "v1alpha1"),
    StandIn("argoproj.io", "AnalysisTemplate", "v1alpha1"),
    StandIn("argoproj.io", "Rollout", "v1alpha1"),
    StandIn("flagger.app", "Canary", "v1beta1"),
    StandIn("rollouts.kruise.io", "Rollout", "v1beta1"),
]
MORE_ROUTERS = ("openshift-route", "contour", "apisix", "f5-nginx", "gateway-api-l4")  # files in PD_CRDS/more
LEGACY_APP_MESH_STAND_INS = [
    StandIn("appmesh.k8s.aws", "Mesh", "v1beta1", scope="Cluster"),
    StandIn("appmesh.k8s.aws", "VirtualNode", "v1beta1"),
    StandIn("appmesh.k8s.aws", "VirtualService", "v1beta1"),
]


def default_crds() -> list[dict]:
    definitions = {each["metadata"]["name"]: each for each in _prefer_upstream(STAND_INS, "*.yaml")}
    for file in MORE_ROUTERS:
        more = {each["metadata"]["name"]: each for each in _read_upstream(f"more/{file}.yaml", required=False)}
        definitions |= {name: each for name, each in more.items() if name in definitions}
    return list(definitions.values())


def legacy_app_mesh_crds() -> list[dict]:
    """These have the same names as App Mesh's later ones, so they need a `Cluster` of their own."""
    return _prefer_upstream(LEGACY_APP_MESH_STAND_INS, "legacy/appmesh*.yaml")


def install_crds(api: Api, definitions: list[dict]) -> None:
    for definition in definitions:
        api.create(definition)
    kinds = [_qualified_kind(definition["spec"]) for definition in definitions]
    wait_for(lambda: all(api.serves(kind) for kind in kinds), START_TIMEOUT, "the CRDs to be served")


def _qualified_kind(spec: dict) -> str:
    version = next(version["name"] for version in spec["versions"] if version["served"])
    return f"{spec['group']}/{version}/{spec['names']['kind']}"


def _prefer_upstream(stand_ins: list[StandIn], file_pattern: str) -> list[dict]:
    definitions = [*map(generate, stand_ins), *_read_upstream(file_pattern)]
    return list({definition["metadata"]["name"]: definition for definition in definitions}.values())


def _read_upstream(file_pattern: str, required: bool = True) -> Iterable[dict]:
    folder = os.environ.get("PD_CRDS")
    if not folder:
        return
    files = sorted(Path(folder).glob(file_pattern))
    if required and not files:
        raise SandboxError(f"PD_CRDS is {folder}, which has no {file_pattern}")
    for file in files:
        for document in yaml.load_all(file.read_bytes(), yaml.CSafeLoader):
            if document and document["kind"] == "CustomResourceDefinition":
                yield document


def generate(stand_in: StandIn) -> dict:
    plural = _plural(stand_in.kind.lower())
    versions = [
        {
            "name": version,
            "served": True,
            "storage": position == 0,
            "subresources": {name: SUBRESOURCES[name] for name in stand_in.subresources.split()},
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
        }
        for position, version in enumerate(stand_in.versions.split())
    ]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{plural}.{stand_in.group}",
            # The API server demands this of groups under k8s.io.
            "annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in for tests"},
        },
        "spec": {
            "group": stand_in.group,
            "scope": stand_in.scope,
            "names": {"kind": stand_in.kind, "plural": plural},
            "versions": versions,
        },
    }


def _plural(noun: str) -> str:
    if noun.endswith(("cy", "ry", "xy")):
        return noun[:-1] + "ies"
    return noun + ("es" if noun.endswith(("s", "sh")) else "s")
