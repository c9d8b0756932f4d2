"""The ports of a Service that we make for a workload which has none."""

from __future__ import annotations

from .documents import Json, dig

_SIDECARS = ("envoy", "istio-proxy", "linkerd-proxy")


def service_ports(template: Json, port: int | None, discover: bool) -> list[Json]:
    """The main port comes first. It leads to the container port of that number, or else to the first one."""
    declared = [
        _port(entry, f"{entry.get('protocol', 'TCP').lower()}-{container['name'][:50]}-{index}")
        for container in dig(template, "spec", "containers", default=[])
        if container["name"] not in _SIDECARS
        for index, entry in enumerate(container.get("ports") or [])
    ]
    if not declared:
        return [_port({"containerPort": port}, "http")] if port else []
    target = next((entry for entry in declared if entry["port"] == port), declared[0])
    name = target["name"] if isinstance(target["targetPort"], str) else "http"
    ports = [{**target, "name": name, "port": port or target["port"]}]
    for entry in declared:
        if discover and entry is not target and not any(_collide(entry, other) for other in ports):
            ports.append(entry)
    return ports


def _port(declared: Json, fallback_name: str) -> Json:
    """A named target lets two versions listen on different numbers."""
    name, number = declared.get("name"), declared["containerPort"]
    protocol = declared.get("protocol", "TCP")
    return {"name": name or fallback_name, "port": number, "protocol": protocol, "targetPort": name or number}


def _collide(one: Json, other: Json) -> bool:
    return bool(one["name"] == other["name"] or (one["port"], one["protocol"]) == (other["port"], other["protocol"]))
