"""Turning a route of any kind from Flagger's two Services to the main one. Pure."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .._model.documents import Json
from .._routers import hosts

_BY_HOST = ("host", "service", "serviceName")
# Anything can have a `name`. Under these keys it is a Service's.
_BY_NAME = ("backendRefs", "backendRef", "services", "service", "to", "alternateBackends")
_HEADER_WITH_HOST = "l5d-dst-override"  # Flagger sets it for Linkerd


@dataclass
class Rewriter:
    """For one route, which is in the namespace `home`."""

    namespace: str
    home: str
    main: str
    primary: str
    canary: str
    canary_weights: list[Any] = field(default_factory=list, init=False)  # of the backends that were dropped
    names_canary: bool = field(default=False, init=False)  # where it stands alone, and so stays

    def rewritten(self, node: Any, under: str = "") -> Any:
        if isinstance(node, list):
            return [self.rewritten(entry, under) for entry in self._without_canary(node, under)]
        if not isinstance(node, dict):
            return node
        result = {key: self.rewritten(value, key) for key, value in node.items()}
        for key, service in self._services_in(node, under).items():
            self.names_canary |= service == self.canary
            if service == self.primary:
                result[key] = self.main + node[key].removeprefix(self.primary)
        return result

    def _without_canary(self, entries: list[Any], under: str) -> list[Any]:
        services = [self._backend(entry, under) for entry in entries]
        if not {self.main, self.primary} & set(services):
            return entries
        dropped = [entry for entry, service in zip(entries, services, strict=True) if service == self.canary]
        # Only Gateway API gives a backend with no weight a share, and its API server fills that in.
        self.canary_weights += [entry.get("weight") or 0 for entry in dropped]
        return [entry for entry in entries if entry not in dropped]

    def _backend(self, entry: Any, under: str) -> str | None:
        if not isinstance(entry, dict):
            return None
        return next(iter(self._services_in(entry.get("destination", entry), under).values()), None)

    def _services_in(self, node: Json, under: str) -> dict[str, str]:
        """By key, the Services of the application's namespace that a map names."""
        if not isinstance(node, dict) or node.get("kind", "Service") != "Service":
            return {}
        keys = [*_BY_HOST, *["name"] * (under in _BY_NAME), *["value"] * (node.get("name") == _HEADER_WITH_HOST)]
        home = node.get("namespace") or self.home
        spelt = {key: node[key].partition(":")[0] for key in keys if isinstance(node.get(key), str)}
        return {key: name for key, host in spelt.items() if (name := hosts.service_named(host, home, self.namespace))}
