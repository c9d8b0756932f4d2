"""Checks that count requests. They take differences of raw counters, so nothing from before the pause is judged."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections import defaultdict
from dataclasses import dataclass

from .._input import values
from .._model.documents import Json
from .._model.steps import CANARY
from .json_path import as_number
from .measurements import NoData, Unusable
from .providers.base import Call, Providers, Series
from .query import AskingCheck
from .sources import SOURCES, Source
from .target import AnalysisTarget

REQUESTS, ERRORS, BUCKETS = "requests", "errors", "buckets"
_PART = "rollout_part"  # the label that tells the parts of one query apart

# A side, what is counted, and a bucket's upper bound or "".
Part = tuple[str, str, str]
Growth = dict[Part, float]


@dataclass(frozen=True)
class _Identity:
    part: Part
    process: tuple[str, ...]  # the side, and which of its processes counts
    labels: frozenset[tuple[str, str]]

    @classmethod
    def of(cls, series: Series) -> _Identity:
        labels = series.labels
        side, _space, counted = labels.get(_PART, "").partition(" ")
        process = (side, *(labels[key] for key in ("job", "instance", "pod") if key in labels))
        bound = labels.get("le", "") if counted == BUCKETS else ""
        return cls((side, counted, bound), process, frozenset(labels.items()))


class Counters:
    """Turns successive readings into what happened between them."""

    def __init__(self) -> None:
        self._last: dict[_Identity, float] = {}

    @property
    def totals(self) -> Growth:
        """All that has been counted, before the pause too."""
        totals: Growth = defaultdict(float)
        for series, value in self._last.items():
            totals[series.part] += value
        return totals

    @property
    def scraped_apart(self) -> bool:
        """Whether some process counts for one side alone. A router counts for both, in one scrape."""
        processes = {series.process for series in self._last}
        return len({process[1:] for process in processes}) * len({process[0] for process in processes}) > len(processes)

    def advance(self, reading: list[Series]) -> Growth:
        if not all(math.isfinite(series.value) for series in reading):
            raise NoData("a counter is NaN or infinite")
        now = {_Identity.of(series): series.value for series in reading}
        growth: Growth = defaultdict(float)
        if any(value < self._last.get(series, 0) for series, value in now.items()):
            self._last = now  # what it had reached before its reset is unknown, so every side skips this interval
            return growth
        # A process's first reading holds its whole past. A series that it adds later, as for its first error, is new.
        known = {process for series in self._last for process in (series.process, series.process[:1])}
        for series, value in now.items():
            start = 0 if series.process in known else value
            growth[series.part] += value - self._last.get(series, start)
        self._last.update(now)
        return growth


def histogram(counts: Growth, side: str) -> dict[float, float]:
    """By its bounds as numbers, since one process may spell 1 what another spells 1.0."""
    buckets: dict[float, float] = defaultdict(float)
    for (whose, counted, bound), count in counts.items():
        if (whose, counted) == (side, BUCKETS):
            if math.isnan(number := as_number(bound)):
                raise Unusable("a histogram's series has no bound. Keep the label `le` in the query")
            buckets[number] += count
    return dict(buckets)


class CountingCheck(AskingCheck):
    def __init__(self, name: str, given: Json, providers: Providers) -> None:
        super().__init__(name, given, providers)
        self._source = values.optional(values.one_of(SOURCES), given, "source", self.what)
        self._counters = Counters()

    @abstractmethod
    def queries(self, target: AnalysisTarget) -> dict[tuple[str, str], str]:
        """PromQL, by side and by what it counts."""

    def require(self, target: AnalysisTarget) -> None:
        if CANARY not in target.pods:
            raise Unusable("it judges a canary, and no release is open")
        super().require(target)
        self.queries(target)

    def try_out(self, target: AnalysisTarget) -> None:
        self._read(self._probe(target))

    def reads_a_router(self, target: AnalysisTarget) -> bool:
        """Whether it counts only the requests that came through the routes."""
        return any(name == (self._source or target.source) and each.by_service for name, each in SOURCES.items())

    def source(self, target: AnalysisTarget) -> Source:
        if not (name := self._source or target.source):
            raise Unusable(f"the routes do not tell whose metrics to read. Set `source` to one of {', '.join(SOURCES)}")
        if SOURCES[name].by_service and not target.services.get(CANARY):
            raise Unusable(f"the metrics of {name} go by Service, and this release has none")
        return SOURCES[name]

    def growth(self, target: AnalysisTarget) -> Growth:
        """What has been counted since the last call."""
        reading = self._read(self._call(target))
        growth = self._counters.advance(reading)
        if not any(series.labels.get(_PART, "").startswith(CANARY) for series in reading):
            raise NoData("no request to the canary has been counted")  # which is not the same as no error
        return growth

    def _read(self, call: Call) -> list[Series]:
        """One query for all the parts, so that they are read at the same moment."""
        parts = [
            f'label_replace({text}\n, "{_PART}", "{side} {counted}", "", "")'
            for (side, counted), text in self.queries(call.target).items()
        ]
        return self._provider.ask({"query": " or ".join(parts)}, call).series
