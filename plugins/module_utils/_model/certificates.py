"""OpenShift's serving certificates. Each names one Service, so a side whose Service's name is checked needs its own."""

from __future__ import annotations

from .documents import Json
from .kinds import SECRET, Ref
from .marks import suffixed
from .references import redirected, references
from .scope import Scope
from .templates import annotations_of

NOTE = "certificates"  # of a route that checks names: by Service, the Secret with its certificate
_ASK = tuple(f"service.{stage}.openshift.io/serving-cert-secret-name" for stage in ("beta", "alpha"))


def secret_of(service: Json) -> str | None:
    return next(filter(None, map(annotations_of(service).get, _ASK)), None)


def is_used(template: Json, secret: str) -> bool:
    return Ref(SECRET, "", secret) in references(template, "")


def needed(scope: Scope) -> dict[str, str]:
    """By Service, stable's Secret."""
    return {name: secret for route in scope.routes for name, secret in route.notes.get(NOTE, {}).items() if secret}


def request(scope: Scope, service: str, side: str) -> dict[str, str]:
    """The annotation for this Service's copy. OpenShift makes the Secret, and deletes it with that copy."""
    secret = needed(scope).get(service)
    return {_ASK[0]: suffixed(secret, side)} if secret else {}


def with_own(scope: Scope, template: Json, side: str) -> Json:
    names = {Ref(SECRET, "", secret): suffixed(secret, side) for secret in needed(scope).values()}
    return redirected(template, "", names) if names else template
