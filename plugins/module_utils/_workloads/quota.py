"""Whether a namespace's ResourceQuotas have room for a release's extra pods."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal

from .._model.documents import Json, dig

try:
    from kubernetes.utils.quantity import parse_quantity
except ImportError:
    pass  # the module reports missing libraries before it reads anything


def shortfalls(quotas: list[Json], template: Json, extra_pods: int) -> Iterator[str]:
    for quota in quotas:
        if dig(quota, "spec", "scopeSelector") or {*dig(quota, "spec", "scopes", default=[])} - {"NotTerminating"}:
            continue  # it may not apply to these pods; if it does, the wait for them quotes it
        for resource, hard in dig(quota, "spec", "hard", default={}).items():
            used = dig(quota, "status", "used", resource, default="0")
            needed = extra_pods * _per_pod(template, resource)
            if needed and parse_quantity(used) + needed > parse_quantity(hard):
                name = quota["metadata"]["name"]
                yield f"ResourceQuota {name} allows {hard} of {resource}, {used} is used and {needed:f} more is needed"


def _per_pod(template: Json, resource: str) -> Decimal:
    if resource in ("pods", "count/pods"):
        return Decimal(1)
    bound, name = resource.split(".", 1) if resource.startswith(("requests.", "limits.")) else ("requests", resource)

    def of(container: Json) -> Decimal:
        limit = dig(container, "resources", "limits", name, default=0)  # a request defaults to the limit
        return Decimal(parse_quantity(dig(container, "resources", bound, name, default=limit)))

    inits = dig(template, "spec", "initContainers", default=[])
    running = [*template["spec"]["containers"], *(c for c in inits if c.get("restartPolicy") == "Always")]
    return max([sum(map(of, running), Decimal(0)), *map(of, inits)])
