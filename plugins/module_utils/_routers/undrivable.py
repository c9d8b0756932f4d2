"""Routes that we can read but not move. Going on without one would leave its traffic out of the release."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from .._model.documents import Json, dig
from .._model.kinds import INGRESS, Kind
from . import ingress
from .lookup import kinds_of
from .providers import emissary, gateway
from .providers.gateway import GROUP


@dataclass(frozen=True)
class Undrivable:
    kinds: list[Kind]  # of two with one name, the first that the cluster serves is used
    backends: Callable[[Json, str], set[str | None]]  # the Services in a namespace that an object leads to
    crosses_namespaces: bool = False
    hint: str = ""
    required: bool = True  # or else an account that may not list it gets a warning


def _listed(rules: str, backends: str) -> Callable[[Json, str], set[str | None]]:
    """For a kind whose Services are at `spec.<rules>[].<backends>[]`."""

    def read(item: Json, namespace: str) -> set[str | None]:
        entries = [entry for rule in dig(item, "spec", rules, default=[]) for entry in rule.get(backends) or []]
        return {gateway.service_of(entry, item["metadata"]["namespace"], namespace) for entry in entries}

    return read


def _of_ingress(item: Json, namespace: str) -> set[str | None]:
    return {backend["name"] for backend in ingress.service_backends(item)}


def _of_openshift_route(item: Json, namespace: str) -> set[str | None]:
    targets = [dig(item, "spec", "to", default={}), *dig(item, "spec", "alternateBackends", default=[])]
    return {target.get("name") for target in targets}


def _of_tcp_mapping(item: Json, namespace: str) -> set[str | None]:
    return {emissary.service_of(item, namespace)}


KINDS = (
    Undrivable(
        [INGRESS],
        _of_ingress,
        hint="Its class is neither ingress-nginx nor ALB; if it acts as one, name it with `router: nginx` or `alb`. ",
    ),
    Undrivable(
        kinds_of(GROUP, "v1 v1alpha3 v1alpha2", "TCPRoute", "TLSRoute", "UDPRoute"),
        _listed("rules", "backendRefs"),
        crosses_namespaces=True,
    ),
    Undrivable(kinds_of("traefik.io", "v1alpha1", "IngressRouteTCP", "IngressRouteUDP"), _listed("routes", "services")),
    Undrivable(kinds_of("traefik.containo.us", "v1alpha1", "IngressRoute"), _listed("routes", "services")),
    Undrivable(
        kinds_of("policy.linkerd.io", "v1beta3 v1beta2", "HTTPRoute"),
        _listed("rules", "backendRefs"),
        crosses_namespaces=True,
        hint=f"It is Linkerd's own kind; write it as an HTTPRoute of {GROUP}. ",
        required=False,
    ),
    Undrivable(kinds_of("projectcontour.io", "v1", "HTTPProxy"), _listed("routes", "services")),
    Undrivable(kinds_of("route.openshift.io", "v1", "Route"), _of_openshift_route),
    Undrivable(kinds_of("getambassador.io", "v3alpha1 v2", "TCPMapping"), _of_tcp_mapping, crosses_namespaces=True),
)
