"""HorizontalPodAutoscalers and KEDA ScaledObjects, behind one face."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from .._cluster.client import Cluster
from .._model.documents import Json, clone, dig, put
from .._model.kinds import AUTOSCALER, SCALED_OBJECT, Ref
from .._model.marks import suffixed
from .._model.metadata import untracked_metadata
from .._model.templates import annotations_of

_KEDA_HPA_NAME = ("advanced", "horizontalPodAutoscalerConfig", "name")
_KEDA_MARKERS = ("autoscaling.keda.sh/paused", "scaledobject.keda.sh/")
_KEDA_PAUSED = "autoscaling.keda.sh/paused"
_KEDA_PAUSED_AT = "autoscaling.keda.sh/paused-replicas"
_KEDA_LONGEST_NAME = 54  # it names its HPA keda-hpa-<name>


@dataclass(frozen=True)
class Autoscaler:
    ref: Ref
    item: Json

    @property
    def _keda(self) -> bool:
        return self.ref.kind == SCALED_OBJECT

    @property
    def _bounds(self) -> tuple[str, str]:
        return ("minReplicaCount", "maxReplicaCount") if self._keda else ("minReplicas", "maxReplicas")

    @property
    def minimum(self) -> int:
        return int(self.item["spec"].get(self._bounds[0], 0 if self._keda else 1))

    @property
    def maximum(self) -> int:
        return int(self.item["spec"].get(self._bounds[1], 100))

    @property
    def counts_memory(self) -> bool:
        if self._keda:
            return any(trigger.get("type") == "memory" for trigger in self.item["spec"].get("triggers") or [])
        metrics = self.item["spec"].get("metrics") or []
        return any(dig(m, source, "name") == "memory" for m in metrics for source in ("resource", "containerResource"))

    @property
    def measures_whole_load(self) -> bool:
        """Whether it scales on something, such as a queue, that does not fall as other pods take the traffic."""
        if self._keda:
            return any(
                each.get("type") not in ("cpu", "memory", "cron") for each in self.item["spec"].get("triggers") or []
            )
        return any(metric.get("type") in ("External", "Object") for metric in self.item["spec"].get("metrics") or [])

    @property
    def paused(self) -> bool:
        annotations = annotations_of(self.item)
        return _KEDA_PAUSED_AT in annotations or annotations.get(_KEDA_PAUSED) == "true"

    def scale_to_zero(self, item: Json) -> None:
        if self._keda:
            item["metadata"]["annotations"][_KEDA_PAUSED_AT] = "0"

    def lift_scale_to_zero(self, item: Json) -> None:
        item["metadata"]["annotations"].pop(_KEDA_PAUSED_AT, None)

    def wake(self, item: Json, minimum: int) -> None:
        """Let a scaler that was scaled to zero work for a canary of this size."""
        self.lift_scale_to_zero(item)
        item["spec"][self._bounds[0]] = 0
        self.raise_minimum(item, minimum)

    def raise_minimum(self, item: Json, pods: int) -> None:
        spec, (low, _high) = item["spec"], self._bounds
        spec[low] = max(spec.get(low, 0), min(pods, self.maximum))
        spec.pop("idleReplicaCount", None)  # KEDA would still scale to it

    def override(self, spec: Json, wanted: Json) -> None:
        """Give a clone its own `min` and `max`, and KEDA's `queries` by the names of their triggers."""
        spec.update(
            {bound: wanted[key] for key, bound in zip(("min", "max"), self._bounds, strict=True) if key in wanted}
        )
        for trigger in spec.get("triggers") or []:
            if query := dig(wanted, "queries", trigger.get("name", "")):
                put(trigger, "metadata", "query", value=query)

    def clone_for(self, target: str, suffix: str, minimum: int | None = None, turn_queries: bool = False) -> Json:
        """The same autoscaler for another Deployment. With `turn_queries`, KEDA's queries name that one too."""
        spec, (low, high) = clone(self.item["spec"]), self._bounds
        for trigger in spec.get("triggers") or []:
            if turn_queries and (query := dig(trigger, "metadata", "query")):
                trigger["metadata"]["query"] = query_for(query, spec["scaleTargetRef"]["name"], target)
        spec["scaleTargetRef"]["name"] = target
        if minimum is not None:
            spec.update({low: minimum, high: max(minimum, self.maximum)})
            spec.pop("idleReplicaCount", None)
        if name := dig(spec, *_KEDA_HPA_NAME):
            put(spec, *_KEDA_HPA_NAME, value=suffixed(name, suffix))
        metadata = {
            part: {key: value for key, value in entries.items() if not key.startswith(_KEDA_MARKERS)}
            for part, entries in untracked_metadata(self.item).items()
        }
        return {"metadata": metadata, "spec": spec}


def clone_ref(original: Ref, side: str) -> Ref:
    if original.kind == SCALED_OBJECT:
        return replace(original, name=suffixed(original.name, side, _KEDA_LONGEST_NAME))
    return replace(original, name=suffixed(original.name, side))


def query_for(query: str, name: str, target: str) -> str:
    """Turn `name` and `name-canary` to the target, but not a longer name nor a namespace that is spelt the same."""
    whole_name = rf'(?<![\w.-])(?<!namespace=")(?<!namespace=~"){re.escape(name)}(-canary)?(?!-?\w)'
    return re.sub(whole_name, target, query)


def find_autoscaler(cluster: Cluster, workload: Ref) -> Ref | None:
    """KEDA comes first: it makes an HPA of its own, and would undo a change to that."""
    for kind in filter(cluster.serves, (SCALED_OBJECT, AUTOSCALER)):
        for item in cluster.select(kind, workload.namespace):
            target = dig(item, "spec", "scaleTargetRef", default={})
            if (target.get("kind", "Deployment"), target.get("name")) == (workload.kind.name, workload.name):
                return Ref(kind, workload.namespace, item["metadata"]["name"])
    return None


def read_autoscaler(cluster: Cluster, ref: Ref | None) -> Autoscaler | None:
    item = cluster.get(ref) if ref else None
    return Autoscaler(ref, item) if ref and item else None
