"""The kinds that the cluster serves, which are the sandbox's, and the discovery documents that say so."""

from __future__ import annotations

from tests.sandbox.crds import STAND_INS
from tests.support.api import Resource

BUILT_IN = {
    "v1": "ConfigMap Event LimitRange Namespace Node PersistentVolumeClaim Pod ResourceQuota Secret Service "
    "ServiceAccount",
    "apps/v1": "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
    "autoscaling/v2": "HorizontalPodAutoscaler",
    "batch/v1": "CronJob Job",
    "discovery.k8s.io/v1": "EndpointSlice",
    "networking.k8s.io/v1": "Ingress IngressClass NetworkPolicy",
    "policy/v1": "PodDisruptionBudget",
    "scheduling.k8s.io/v1": "PriorityClass",
}
CLUSTER_WIDE = {"IngressClass", "Namespace", "Node", "PriorityClass"}
CLUSTER_WIDE |= {stand_in.kind for stand_in in STAND_INS if stand_in.scope == "Cluster"}


def resource(api_version: str, kind: str) -> Resource:
    noun = kind.lower()
    plural = (
        noun[:-1] + "ies" if noun.endswith(("cy", "ry", "xy")) else noun + ("es" if noun.endswith(("s", "sh")) else "s")
    )
    return Resource(api_version.rpartition("/")[0], api_version, kind, plural, kind not in CLUSTER_WIDE)


SERVED = [resource(api_version, kind) for api_version, kinds in BUILT_IN.items() for kind in kinds.split()]
SERVED += [resource(f"{crd.group}/{version}", crd.kind) for crd in STAND_INS for version in crd.versions.split()]


def discovery(served: list[Resource]) -> dict[str, dict]:
    """Each document by its path. `/api` and `/apis` hold both the plain form and the aggregated one."""
    groups: dict[str, dict[str, list[Resource]]] = {}
    for entry in served:
        groups.setdefault(entry.group, {}).setdefault(entry.api_version, []).append(entry)
    documents = {"/api": {"groups": [], "items": []}, "/apis": {"groups": [], "items": []}}
    for group, versions in groups.items():
        root = "/apis" if group else "/api"
        documents[root]["groups"].append({"name": group, "versions": [{"groupVersion": name} for name in versions]})
        documents[root]["items"].append({"metadata": {"name": group}, "versions": [*map(_version, versions.values())]})
        for name, entries in versions.items():
            documents[f"{root}/{name}"] = {
                "resources": [
                    {"name": item.plural, "kind": item.kind, "namespaced": item.namespaced} for item in entries
                ]
            }
    return documents


def _version(entries: list[Resource]) -> dict:
    scopes = {True: "Namespaced", False: "Cluster"}
    return {
        "version": entries[0].api_version.rpartition("/")[2],
        "resources": [
            {"resource": entry.plural, "responseKind": {"kind": entry.kind}, "scope": scopes[entry.namespaced]}
            for entry in entries
        ],
    }
