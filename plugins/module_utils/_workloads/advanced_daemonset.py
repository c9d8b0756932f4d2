"""OpenKruise's Advanced DaemonSet."""

from __future__ import annotations

from collections.abc import Iterator

from .._model.documents import Json, dig, put
from .._model.findings import Finding
from .._model.selector_text import parse_selector
from .._model.steps import Batch
from .base import Survey
from .census import Census
from .controller import ROLLING_UPDATE
from .kruise import ALPHA, Kruise, versions
from .per_node import PerNodeController


class AdvancedDaemonSetController(PerNodeController):
    def revision(self, item: Json) -> str | None:
        return dig(item, "status", "daemonSetHash" if self.ref.kind.api_version == ALPHA else "updateRevision") or None

    def findings(self, census: Census, survey: Survey) -> Iterator[Finding]:
        yield from super().findings(census, survey)
        if dig(census.item, *ROLLING_UPDATE, "selector"):
            yield Finding(f"{self.ref} updates only the nodes of its own selector. Remove that, and use `nodes`.")

    def hold(self, item: Json, census: Census, batch: Batch) -> None:
        super().hold(item, census, batch)
        if batch.nodes:
            put(item, *ROLLING_UPDATE, "selector", value=parse_selector(batch.nodes, "nodes"))


class AdvancedDaemonSet(Kruise):
    kinds = versions("DaemonSet")
    spellings = ("ads", "daemon", "advanceddaemonset")
    controlled_by = AdvancedDaemonSetController
