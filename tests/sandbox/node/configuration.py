"""Read the ConfigMaps and Secrets that a pod refers to, as its container starts."""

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
