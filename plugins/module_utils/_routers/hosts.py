"""Services as routers spell them: `web`, `web.shop`, `web.shop.svc.cluster.local`."""

from __future__ import annotations


def service_named(host: str, home: str, namespace: str) -> str | None:
    """The Service in `namespace` that a host means, when it is read in the namespace `home`."""
    name, *rest = host.rstrip(".").split(".")
    ours = rest[0] == namespace and rest[1:2] in ([], ["svc"]) if rest else home == namespace
    return name if ours and name else None


def renamed(host: str, service: str) -> str:
    """Another Service, spelt the same way."""
    _name, dot, rest = host.partition(".")
    return service + dot + rest
