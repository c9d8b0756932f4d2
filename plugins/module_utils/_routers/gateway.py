"""Gateway API routes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .._model.documents import Json, condition, dig
from .._model.findings import Finding, caution
from .._model.kinds import Kind
from .._model.scope import ServicePair
from .._model.steps import Traffic
from .base import InPlaceRouter

GROUP = "gateway.networking.k8s.io"
HTTP_ROUTE = Kind(f"{GROUP}/v1", "HTTPRoute", "httproutes")

# Every weight in a rule is multiplied by this, so that a percentage of ours is whole and others keep their share.
_SCALE = 100


def _service(backend: Json, item: Json, namespace: str) -> str | None:
    ours = backend.get("namespace", item["metadata"]["namespace"]) == namespace
    return (
        backend["name"] if ours and backend.get("kind", "Service") == "Service" and not backend.get("group") else None
    )


class Gateway(InPlaceRouter):
    name = "gateway"
    kinds = (HTTP_ROUTE,)
    crosses_namespaces = True

    @classmethod
    def backends(cls, item: Json, namespace: str) -> set[str]:
        refs = [ref for rule in dig(item, "spec", "rules", default=[]) for ref in rule.get("backendRefs") or []]
        return {name for ref in refs if (name := _service(ref, item, namespace))}

    def findings(self, item: Json, plan: Sequence[Traffic]) -> Iterator[Finding]:
        yield from super().findings(item, plan)
        if problem := self.unconfirmed():
            yield caution(f"{problem}. No step can pass until it is accepted.")

    def shape(self, item: Json, traffic: Traffic) -> None:
        for rule in dig(item, "spec", "rules", default=[]):
            backends = rule.get("backendRefs") or []
            if any(self._pair(backend, item) for backend in backends):
                rule["backendRefs"] = [part for backend in backends for part in self._split(backend, item, traffic)]

    def strip(self, item: Json) -> None:
        stable_of = {pair.canary: pair.name for pair in self.pairs}
        for rule in dig(item, "spec", "rules", default=[]):
            backends = rule.get("backendRefs") or []
            ours = [backend for backend in backends if _service(backend, item, self.namespace) in stable_of]
            for backend in ours:
                backends.remove(backend)
                twin = {**backend, "name": stable_of[backend["name"]], "weight": 0}
                if (stable := next((b for b in backends if {**b, "weight": 0} == twin), None)) is None:
                    backends.append(stable := twin)
                stable["weight"] = stable.get("weight", 1) + backend.get("weight", 1)
            if ours and all(backend.get("weight", 1) % _SCALE == 0 for backend in backends):
                for backend in backends:
                    backend["weight"] //= _SCALE

    def read_weight(self, item: Json) -> int:
        shares = [0]
        for rule in dig(item, "spec", "rules", default=[]):
            weights = {_service(b, item, self.namespace): b.get("weight", 1) for b in rule.get("backendRefs") or []}
            for pair in self.pairs:
                if canary := weights.get(pair.canary):
                    shares.append(round(100 * canary / (canary + weights.get(pair.name, 0))))
        return max(shares)

    def unconfirmed(self) -> str | None:
        if (live := self.cluster.get(self.ref)) is None:
            return None
        statuses = dig(live, "status", "parents", default=[])
        for parent in dig(live, "spec", "parentRefs", default=[]):
            status: Json = next((s for s in statuses if self._identity(s["parentRef"]) == self._identity(parent)), {})
            for name in ("Accepted", "ResolvedRefs"):
                found = condition(status, name)
                if found.get("observedGeneration") != live["metadata"]["generation"]:
                    return (
                        f"{self.ref}: {parent['name']} has not reported on generation {live['metadata']['generation']}"
                    )
                if found["status"] != "True":
                    return f"{self.ref}: {parent['name']} reports {name}={found['status']} ({found.get('message')})"
        return None

    def evidence(self) -> str:
        return "status"

    def _identity(self, parent: Json) -> tuple[object, ...]:
        place = (parent.get("namespace", self.ref.namespace), parent["name"], parent.get("sectionName"))
        return (parent.get("kind", "Gateway"), *place, parent.get("port"))

    def _pair(self, backend: Json, item: Json) -> ServicePair | None:
        return next((pair for pair in self.pairs if pair.name == _service(backend, item, self.namespace)), None)

    def _split(self, backend: Json, item: Json, traffic: Traffic) -> list[Json]:
        pair, weight = self._pair(backend, item), backend.get("weight", 1)
        shares = pair.split(traffic) if pair else {backend["name"]: _SCALE}
        return [{**backend, "name": name, "weight": weight * share} for name, share in shares.items()]
