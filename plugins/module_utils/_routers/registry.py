"""Every router. Shipped modules carry only what is imported statically, so this is a plain list."""

from __future__ import annotations

from .._errors import Refused
from .._model.scope import Route
from .._state.release import Release
from .alb import Alb
from .appmesh import AppMesh, LegacyAppMesh
from .base import Router
from .emissary import Emissary
from .gateway import Gateway
from .istio import Istio
from .nginx import Nginx
from .selector import Selector
from .smi import Smi
from .traefik import Traefik

DISCOVERED: tuple[type[Router], ...] = (Gateway, Nginx, Alb, Istio, Traefik, Smi, Emissary, AppMesh, LegacyAppMesh)
_ALL: tuple[type[Router], ...] = (*DISCOVERED, Selector)
_BY_NAME = {router.name: router for router in _ALL}


def router_for(release: Release, route: Route) -> Router:
    if route.router not in _BY_NAME:
        raise Refused(f"The open release uses the router {route.router!r}, which needs a newer collection. Upgrade.")
    return _BY_NAME[route.router](release, route)
