"""OpenKruise's Advanced StatefulSet."""

from __future__ import annotations

from collections.abc import Iterator

from .._model.documents import Json, dig
from .._model.findings import Finding
from .base import Survey
from .census import Census
from .controller import ROLLING_UPDATE
from .kruise import Kruise, versions
from .statefulset import StatefulSetController


class AdvancedStatefulSetController(StatefulSetController):
    def ordered(self, item: Json) -> bool:
        return dig(item, *ROLLING_UPDATE, "unorderedUpdate") is None

    def findings(self, census: Census, survey: Survey) -> Iterator[Finding]:
        yield from super().findings(census, survey)
        if dig(census.item, "spec", "reserveOrdinals"):
            yield Finding(f"{self.ref} has reserveOrdinals, with which its batches cannot be counted. Remove them.")


class AdvancedStatefulSet(Kruise):
    kinds = versions("StatefulSet")
    spellings = ("asts", "advancedstatefulset")
    controlled_by = AdvancedStatefulSetController
