"""Read the ConfigMaps and Secrets that a pod refers to."""

from __future__ import annotations

import base64
from collections.abc import Iterator

from tests.sandbox.node.client import Client

REFERENCE_FIELDS = {
    "configMap": "configmap",
    "configMapRef": "configmap",
    "configMapKeyRef": "configmap",
    "secret": "secret",
    "secretRef": "secret",
    "secretKeyRef": "secret",
}


class MissingConfiguration(Exception):
    """Its message is the one that a kubelet would give."""


def mounted_part(spec: dict) -> dict:
    """The part of a pod's spec whose data a kubelet keeps up to date: volumes, unless mounted by `subPath`."""
    mounts = [mount for container in spec["containers"] for mount in container.get("volumeMounts", [])]
    frozen = {mount["name"] for mount in mounts if "subPath" in mount}
    return {"containers": [], "volumes": [volume for volume in spec.get("volumes", []) if volume["name"] not in frozen]}


async def read_configuration(client: Client, pod: dict) -> dict[str, str]:
    namespace = pod["metadata"]["namespace"]
    configuration: dict[str, str] = {}
    for kind, reference in _references(pod["spec"]):
        name = reference.get("name") or reference.get("secretName")
        source = await client.call("GET", f"/api/v1/namespaces/{namespace}/{kind}s/{name}")
        data = _decoded_data(source) if source else {}
        configuration.update(data)
        if reference.get("optional"):
            continue
        if source is None:
            raise MissingConfiguration(f'{kind} "{name}" not found')
        if "key" in reference and reference["key"] not in data:
            raise MissingConfiguration(f"couldn't find key {reference['key']} in {source['kind']} {namespace}/{name}")
    return configuration


def _references(spec: dict) -> Iterator[tuple[str, dict]]:
    holders = []
    for volume in spec.get("volumes", []):
        if not volume["name"].startswith("kube-api-access-"):  # the ServiceAccount's, which admission adds
            holders += [volume, *(volume.get("projected", {}).get("sources") or [])]
    for container in spec.get("initContainers", []) + spec["containers"]:
        holders += container.get("envFrom", [])
        holders += [variable.get("valueFrom", {}) for variable in container.get("env", [])]
    for holder in holders:
        for field, kind in REFERENCE_FIELDS.items():
            if field in holder:
                yield kind, holder[field]


def _decoded_data(source: dict) -> dict[str, str]:
    if source["kind"] == "Secret":
        plain, encoded = {}, source.get("data", {})
    else:
        plain, encoded = source.get("data", {}), source.get("binaryData", {})
    return {**plain, **{key: base64.b64decode(value).decode(errors="replace") for key, value in encoded.items()}}
