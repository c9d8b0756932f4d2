"""Whether a Service has a ready address on each port that the routes use."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from .._cluster.client import Cluster, Selection
from .._model.documents import Json, dig
from .._model.kinds import ENDPOINT_SLICE, SERVICE, Ref
from .._model.selectors import as_query, of_labels

_NAME_KEYS = ("name", "host", "service")


def routed_ports(routes: Iterable[Json], service: Json) -> set[str]:
    """The names of this Service's ports that the routes lead to. Empty if they name none, as a mesh's may not."""
    named = ports_named_by(routes, service["metadata"]["name"])
    ports = dig(service, "spec", "ports", default=[])
    return {port.get("name", "") for port in ports if named & {port["port"], port.get("name")}}


def ports_named_by(routes: Iterable[Json], service: str) -> set[int | str]:
    return {port for route in routes for port in _ports_beside(route.get("spec"), service)}


def unserved(cluster: Cluster, namespace: str, name: str, ports: set[str]) -> str | None:
    """Why requests to these ports of this Service would fail."""
    ref = Ref(SERVICE, namespace, name)
    if cluster.get(ref) is None:
        return f"Service {name} does not exist"
    if (ready := _ready_ports(cluster, ref)) is None:
        return f"Service {name} has no ready endpoint"
    if lacking := ports - ready:
        return f"Service {name} has no ready endpoint on port {min(lacking) or '(unnamed)'}: no pod has its targetPort"
    return None


def slices_of(service: Ref) -> Selection:
    return Selection(ENDPOINT_SLICE, service.namespace, as_query(_of_service(service)))


def _of_service(service: Ref) -> Json:
    return of_labels({"kubernetes.io/service-name": service.name})


def _ready_ports(cluster: Cluster, service: Ref) -> set[str] | None:
    """The names of the ports that have a ready address. None if no address is ready."""
    slices = cluster.select(ENDPOINT_SLICE, service.namespace, _of_service(service))
    ready = [item for item in slices if any(dig(each, "conditions", "ready") for each in item.get("endpoints") or [])]
    return {port.get("name") or "" for item in ready for port in item.get("ports") or []} if ready else None


def _ports_beside(node: Any, service: str) -> Iterator[int | str]:
    """Every router writes a backend as a map with the Service's name or host, and its port beside that."""
    if isinstance(node, dict):
        if any(str(node.get(key)).partition(".")[0] == service for key in _NAME_KEYS):
            port = node.get("port")
            yield from filter(None, port.values() if isinstance(port, dict) else [port])
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        yield from _ports_beside(child, service)
