"""Whether a namespace's ResourceQuotas have room for more pods and objects, counted as the API server counts them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal

from .._cluster.access import Forbidden, unless_forbidden
from .._cluster.client import Cluster
from .._model.documents import Json, dig
from .._model.findings import Finding, unchecked
from .._model.kinds import RESOURCE_QUOTA, Kind
from .._model.quantities import parse_quantity

_LIMIT_RANGE = Kind("v1", "LimitRange", "limitranges")
_PODS = ("pods", "count/pods")
_COMPUTE = ("cpu", "memory", "ephemeral-storage", "hugepages-", "requests.", "limits.")


@dataclass(frozen=True)
class Demand:
    """Pods of one template: some in addition to those that run, and some in the places of others."""

    template: Json
    added: int = 0
    replaced: int = 0
    replaces: Json | None = None


class Quotas:
    def __init__(self, cluster: Cluster, namespace: str) -> None:
        self._cluster, self._namespace = cluster, namespace
        self.unchecked: list[Finding] = []
        self._quotas = self._read(RESOURCE_QUOTA, "the quotas")

    def shortfalls(self, *demands: Demand) -> Iterator[str]:
        return self._exceeded(lambda quota, name: sum((self._needed(quota, name, d) for d in demands), Decimal(0)))

    def object_shortfalls(self, kind: Kind, count: int) -> Iterator[str]:
        names = (f"count/{kind.resource}", kind.resource)
        return self._exceeded(lambda _quota, name: Decimal(count if name in names else 0))

    def _exceeded(self, need: Callable[[Json, str], Decimal]) -> Iterator[str]:
        for quota in self._quotas:
            for resource, hard in dig(quota, "spec", "hard", default={}).items():
                used, needed = dig(quota, "status", "used", resource, default="0"), need(quota, resource)
                if needed and parse_quantity(used) + needed > parse_quantity(hard):
                    allows = f"ResourceQuota {quota['metadata']['name']} allows {hard} of {resource}"
                    yield f"{allows}, {used} is used and {needed.normalize():f} more is needed"

    def _needed(self, quota: Json, resource: str, demand: Demand) -> Decimal:
        def charged(template: Json | None) -> Decimal:
            if template is None or not _applies(quota, template) or not resource.startswith((*_PODS, *_COMPUTE)):
                return Decimal(0)
            return Decimal(1) if resource in _PODS else per_pod(template, resource, self._defaults)

        each = charged(demand.template)
        return demand.added * each + demand.replaced * max(each - charged(demand.replaces), Decimal(0))

    @functools.cached_property
    def _defaults(self) -> Json:
        """The `resources` that LimitRanges give a container that names none."""
        ranges = self._read(_LIMIT_RANGE, "the defaults that count against a quota")
        limits = [entry for item in ranges for entry in item["spec"]["limits"] if entry["type"] == "Container"]
        return {
            bound: {name: amount for entry in limits for name, amount in (entry.get(key) or {}).items()}
            for bound, key in (("requests", "defaultRequest"), ("limits", "default"))
        }

    def _read(self, kind: Kind, what: str) -> list[Json]:
        found = unless_forbidden(lambda: self._cluster.select(kind, self._namespace))
        if isinstance(found, Forbidden):
            self.unchecked.append(unchecked(what, "list", kind))
            return []
        return found


def per_pod(template: Json, resource: str, defaults: Json) -> Decimal:
    """What one pod is charged. An init container runs beside the native sidecars that come before it."""
    bound, name = resource.split(".", 1) if resource.startswith(("requests.", "limits.")) else ("requests", resource)

    def of(container: Json) -> Decimal:
        # A request defaults to the container's own limit first.
        amounts = [dig(container, "resources", each, name) for each in (bound, "limits")] + [dig(defaults, bound, name)]
        return parse_quantity(next((amount for amount in amounts if amount is not None), 0))

    spec = template["spec"]
    if (whole := dig(spec, "resources", bound, name)) is not None:
        return parse_quantity(whole)
    sidecars = starting = Decimal(0)
    for container in spec.get("initContainers") or []:
        starting = max(starting, sidecars + of(container))
        sidecars += of(container) if container.get("restartPolicy") == "Always" else 0
    total = max(starting, sum(map(of, spec["containers"]), sidecars))
    return total or parse_quantity(dig(spec, "resources", "limits", name, default=0))


def _applies(quota: Json, template: Json) -> bool:
    """A scope that cannot be told from the template counts as not met. The wait for the pods then quotes the quota."""
    terms = [{"scopeName": scope, "operator": "Exists"} for scope in dig(quota, "spec", "scopes", default=[])]
    terms += dig(quota, "spec", "scopeSelector", "matchExpressions", default=[])
    priority = dig(template, "spec", "priorityClassName")

    def holds(term: Json) -> bool:
        if term["scopeName"] != "PriorityClass" or not priority:  # a pod with none may get the cluster's default
            return bool(term["scopeName"] == "NotTerminating")
        listed = priority in (term.get("values") or [])
        return {"Exists": True, "In": listed, "NotIn": not listed}.get(term["operator"], False)

    return all(map(holds, terms))
