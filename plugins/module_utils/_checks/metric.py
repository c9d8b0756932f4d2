"""The `metric` check: the canary's success rate, latency or request count, from the router's own metrics."""

from __future__ import annotations

import math
import time
from collections import defaultdict, deque

from .._errors import InvalidInput
from .._input import values
from .._model.documents import Json
from .._model.steps import CANARY, STABLE
from .base import positive_duration
from .conditions import LIMIT_KEYS, Conditions, parse_limits
from .counters import BUCKETS, ERRORS, REQUESTS, CountingCheck, Growth, histogram
from .measurements import FAIL, NO_DATA, Measurement, NoData, figure
from .providers.base import Providers
from .target import AnalysisTarget

SUCCESS_RATE = "success_rate"
_QUANTILES = {"latency_p95": 0.95, "latency_p99": 0.99}
_UNITS = {SUCCESS_RATE: "%", **dict.fromkeys(_QUANTILES, " ms"), REQUESTS: " requests"}


class MetricCheck(CountingCheck):
    kind = "metric"
    keys = (*CountingCheck.COMMON_KEYS, *CountingCheck.FAILURE_KEYS, *LIMIT_KEYS, "source", "window")

    def __init__(self, name: str, given: Json, providers: Providers) -> None:
        super().__init__(name, given, providers)
        self._metric = values.choice(given[self.kind], f"{self.what}: metric", _UNITS)
        self.limits = parse_limits(given, self.what, _UNITS[self._metric])
        if self._metric == SUCCESS_RATE and 0 < (self.limits.min or 0) < 1:
            raise InvalidInput(f"{self.what}: success_rate is a percentage. Write 99, not 0.99.")
        default_window = math.inf if self._metric == REQUESTS else 60  # requests add up over the whole pause
        self._window = values.optional(positive_duration, given, "window", self.what) or default_window
        self.warm_up = min(self._window, 300) + self.delay  # it judges only what is scraped within the step
        self._recent: deque[tuple[float, Growth]] = deque()
        self.placeholders.add("canary_pods")

    def queries(self, target: AnalysisTarget) -> dict[tuple[str, str], str]:
        source, side = self.source(target), STABLE if target.in_soak else CANARY
        if self._metric in _QUANTILES:
            return {(CANARY, BUCKETS): source.buckets(target, side)}
        if self._metric == REQUESTS:
            return {(CANARY, REQUESTS): source.requests(target, side)}
        requests, errors = source.outcomes(target, side)
        return {(CANARY, REQUESTS): requests, (CANARY, ERRORS): errors}

    def measure(self, target: AnalysisTarget) -> Measurement:
        counted = self._in_window(self.growth(target))
        requests = max(counted.values(), default=0)  # no other part exceeds the requests, or the last bucket
        if not requests:
            raise NoData("no request to the canary has been counted")
        if self._metric == SUCCESS_RATE:
            return self.limits.judge([("", 100 * (requests - counted[CANARY, ERRORS, ""]) / requests)])
        if self._metric in _QUANTILES:
            return self._judge_latency(counted, self.source(target).milliseconds)
        if requests < (self.limits.min or 0):
            return Measurement(
                NO_DATA, f"{figure(requests)} of {figure(self.limits.min or 0)} requests so far", requests
            )
        return self.limits.judge([("", requests)])

    def _in_window(self, growth: Growth) -> Growth:
        moment = time.monotonic()
        self._recent.append((moment, growth))
        while moment - self._recent[0][0] >= self._window:
            self._recent.popleft()
        total: Growth = defaultdict(float)
        for _moment, each in self._recent:
            for part, count in each.items():
                total[part] += count
        return total

    def _judge_latency(self, counted: Growth, milliseconds: float) -> Measurement:
        buckets = {bound * milliseconds: count for bound, count in histogram(counted, CANARY).items()}
        value, off_the_scale = quantile(_QUANTILES[self._metric], buckets)
        measurement = self.limits.judge([("", value)])
        has_a_ceiling = self.limits.max is not None or isinstance(self.limits, Conditions)
        if off_the_scale and has_a_ceiling and measurement.verdict != FAIL:
            raise NoData(f"the latency is past the histogram's last bucket of {figure(value)} ms")
        return measurement


def quantile(fraction: float, buckets: dict[float, float]) -> tuple[float, bool]:
    """As Prometheus estimates it from cumulative buckets, and whether it lies beyond the last finite one."""
    rank = fraction * max(buckets.values())
    lower = below = 0.0
    for upper, count in sorted(buckets.items()):
        if math.isinf(upper):
            break
        if count >= rank:
            return lower + (upper - lower) * (rank - below) / (count - below), False
        lower, below = upper, count
    return lower, True
