"""Many small workloads in one namespace, and an inventory with a host for each."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path

from tests.support import manifests


def workloads(namespace: str, names: Iterable[str], replicas: int = 2) -> list[dict]:
    """A Deployment, a Service and an HTTPRoute for each name."""
    objects = []
    for name in names:
        route = manifests.http_route(namespace, name, service=name)
        route["spec"]["hostnames"] = [f"{name}.{namespace}.test"]
        objects += [manifests.deployment(namespace, name, replicas=replicas), manifests.service(namespace, name), route]
    return objects


def write_inventory(folder: Path, hosts: dict[str, dict], **common: object) -> list[str]:
    """Put these hosts and their variables in the group `shop`, and return ansible-playbook's arguments for it."""
    path = folder / "inventory.json"
    path.write_text(json.dumps({"shop": {"hosts": hosts, "vars": common}}), encoding="utf-8")
    return ["--inventory", str(path)]
