"""Services as routers spell them: `web`, `web.shop`, `web.shop.svc.cluster.local`."""

from __future__ import annotations


def service_named(host: str, home: str, namespace: str) -> str | None:
    """The Service in `namespace` that a host means, when it is read in the namespace `home`."""
    name, *rest = host.rstrip(".").split(".")
    if rest[1:] and rest[1] != "svc":  # a name outside the cluster
        return None
    its_namespace = rest[0] if rest else home
    return name if name and its_namespace == namespace else None


def renamed(host: str, service: str) -> str:
    """Another Service, spelt the same way."""
    _name, dot, rest = host.partition(".")
    return service + dot + rest
