"""Every router. Shipped modules carry only what is imported statically, so this is a plain list."""

from __future__ import annotations

from .._errors import InvalidInput, Refused
from .._input.router_kinds import parse_router_kinds
from .._model.codec import decode
from .._model.kinds import Kind
from .._model.router_kinds import RouterKind, plural_of
from .._model.scope import Route
from .._state.release import Release
from .base import Router
from .declared.catalog import DESCRIPTIONS
from .declared.router import DESCRIPTION, Declared, router_of
from .lookup import served
from .providers.alb.router import Alb
from .providers.apisix import Apisix
from .providers.appmesh import AppMesh, LegacyAppMesh
from .providers.contour import Contour
from .providers.emissary import Emissary
from .providers.f5 import F5
from .providers.gateway import Gateway
from .providers.istio import Istio
from .providers.nginx import Nginx
from .providers.openshift import OpenShift
from .providers.selector import Selector
from .providers.smi import Smi
from .providers.traefik.plain_ingress import TraefikIngress
from .providers.traefik.router import Traefik

_BEYOND_WEIGHTS: dict[str, type[Declared]] = {"openshift": OpenShift, "contour": Contour, "apisix": Apisix, "f5": F5}
# Version 0.1.0 had to list these. Accounts that were made for it may not know of any other.
_ALWAYS_LISTED = ("openshift", "contour", "tcproute", "tlsroute", "traefik_tcp")

DISCOVERED: tuple[type[Router], ...] = (
    *(Gateway, Nginx, Alb, TraefikIngress, Istio, Traefik, Smi, Emissary, AppMesh, LegacyAppMesh),
    *(
        router_of(each, _BEYOND_WEIGHTS.get(each.name, Declared), required=each.name in _ALWAYS_LISTED)
        for each in parse_router_kinds(DESCRIPTIONS, "the built-in routers")
    ),
)
_ALL: tuple[type[Router], ...] = (*DISCOVERED, Selector)


def router_for(release: Release, route: Route) -> Router:
    if DESCRIPTION in route.notes:
        return router_of(decode(RouterKind, route.notes[DESCRIPTION]), is_users=True)(release, route)
    named = [router for router in _ALL if router.name == route.router]
    if not named:
        raise Refused(f"The open release uses the router {route.router!r}, which needs a newer collection. Upgrade.")
    of_kind = (router for router in named if route.ref.kind.name in {kind.name for kind in router.kinds})
    return next(of_kind, named[0])(release, route)


def routers_of(release: Release) -> list[type[Router]]:
    """Those that discovery tries: ours, and the user's."""
    return [*DISCOVERED, *(router_of(each, is_users=True) for each in _descriptions(release))]


def check_descriptions(release: Release) -> None:
    """What their parser cannot know."""
    for each in _descriptions(release):
        what, resource = f"router_kinds: {each.name}", each.kinds[0].resource
        if any(router.name == each.name for router in _ALL):
            raise InvalidInput(f"{what}: name: a built-in router has that name. Choose another.")
        if ours := [router.name for router in _ALL if resource in {kind.resource for kind in router.kinds}]:
            raise InvalidInput(f"{what}: kind: the router {ours[0]} drives {resource} already. Drop the description.")
        if not (kinds := served(release.cluster, each.kinds)):
            raise InvalidInput(
                f"{what}: api: this cluster serves no {each.plural} in {' or '.join(each.api)}. Compare api, kind "
                "and plural with `kubectl api-resources`."
            )
        for kind, is_namespaced in release.cluster.listable_kinds().items():
            if kind.resource == resource and kind.name != each.kind:
                raise InvalidInput(f"{what}: kind: the cluster calls {resource} {kind.name}. Mend kind or plural.")
            if kind.resource == resource and not is_namespaced:
                raise InvalidInput(f"{what}: kind: {each.kind} is not namespaced. Only such a kind can be described.")
        for name in each.copy_with_service:
            if not release.cluster.serves(Kind(kinds[0].api_version, name, plural_of(name))):
                raise InvalidInput(f"{what}: copy_with_service: {kinds[0].api_version} has no {name}. Take it out.")


def _descriptions(release: Release) -> list[RouterKind]:
    given, record = release.request.scope.router_kinds, release.record
    return (record.asked.router_kinds if given is None and record.open and record.asked else given) or []
