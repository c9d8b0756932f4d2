"""The ports of a pod template, as Services and probes find them."""

from __future__ import annotations

from .documents import Json, dig

_PROBES = ("startupProbe", "readinessProbe", "livenessProbe")


def serving_containers(template: Json) -> list[Json]:
    """Those that run for as long as the pod does, which native sidecars do too."""
    inits = dig(template, "spec", "initContainers", default=[])
    return [*dig(template, "spec", "containers", default=[]), *(c for c in inits if c.get("restartPolicy") == "Always")]


def declared(template: Json, protocol: str) -> set[int | str]:
    """Each port by its number, and by its name if it has one."""
    ports = [port for container in serving_containers(template) for port in container.get("ports") or []]
    matching = [port for port in ports if port.get("protocol", "TCP") == protocol]
    return {port[key] for port in matching for key in ("containerPort", "name") if port.get(key)}


def probed(container: Json) -> set[int | str]:
    ports = (dig(container, probe, way, "port") for probe in _PROBES for way in ("httpGet", "tcpSocket", "grpc"))
    return set(filter(None, ports))


def probed_in(template: Json) -> set[int | str]:
    return {port for container in serving_containers(template) for port in probed(container)}


def on_the_host(template: Json) -> set[str]:
    """Such as 8080/TCP. No two pods of one node can have the same."""
    key = "containerPort" if dig(template, "spec", "hostNetwork") else "hostPort"
    ports = [port for container in serving_containers(template) for port in container.get("ports") or []]
    return {f"{port[key]}/{port.get('protocol', 'TCP')}" for port in ports if port.get(key)}
