"""OpenKruise's CloneSet."""

from __future__ import annotations

from .._model.batches import EVERYTHING, as_percentage
from .._model.documents import Json, dig, put
from .._model.steps import Batch
from .census import Census
from .controller import Controller
from .kruise import ALPHA, Kruise, versions


class CloneSetController(Controller):
    @property
    def partition_path(self) -> tuple[str, ...]:
        if self.ref.kind.api_version == ALPHA:
            return ("spec", "updateStrategy", "partition")
        return super().partition_path

    def revision(self, item: Json) -> str | None:
        return dig(item, "status", "updateRevision") or None

    def hold_all(self, item: Json) -> None:
        put(item, *self.partition_path, value=str(EVERYTHING))

    def hold(self, item: Json, census: Census, batch: Batch) -> None:
        """A percentage stays right if the CloneSet is scaled while no playbook runs."""
        super().hold(item, census, batch)
        partition = dig(item, *self.partition_path)
        if batch.pods.percent and isinstance(partition, int):
            put(item, *self.partition_path, value=as_percentage(partition, census.replicas))


class CloneSet(Kruise):
    kinds = versions("CloneSet")
    spellings = ("cloneset", "clonesets", "clone")
    controlled_by = CloneSetController
