"""Every router. Shipped modules carry only what is imported statically, so this is a plain list."""

from __future__ import annotations

from .._errors import Refused
from .._model.scope import Route
from .._state.release import Release
from .base import Router
from .providers.alb.router import Alb
from .providers.appmesh import AppMesh, LegacyAppMesh
from .providers.emissary import Emissary
from .providers.gateway import Gateway
from .providers.istio import Istio
from .providers.nginx import Nginx
from .providers.selector import Selector
from .providers.smi import Smi
from .providers.traefik.router import Traefik

DISCOVERED: tuple[type[Router], ...] = (Gateway, Nginx, Alb, Istio, Traefik, Smi, Emissary, AppMesh, LegacyAppMesh)
_ALL: tuple[type[Router], ...] = (*DISCOVERED, Selector)
_BY_NAME = {router.name: router for router in _ALL}


def router_for(release: Release, route: Route) -> Router:
    if route.router not in _BY_NAME:
        raise Refused(f"The open release uses the router {route.router!r}, which needs a newer collection. Upgrade.")
    return _BY_NAME[route.router](release, route)
