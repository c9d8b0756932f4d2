"""The `metric` check: the canary's success rate, latency or request count, from the router's own metrics."""

from __future__ import annotations

import math
import time
from collections import defaultdict, deque

from .._errors import InvalidInput
from .._input import values
from .._model.documents import Json
from .._model.steps import CANARY
from .base import PeriodicCheck, positive_duration
from .counters import BUCKETS, ERRORS, REQUESTS, CountingCheck, Growth
from .measurements import NO_DATA, Limits, Measurement, NoData, figure
from .providers.base import Providers
from .target import AnalysisTarget

SUCCESS_RATE, LATENCY = "success_rate", "latency_p99"
_UNITS = {SUCCESS_RATE: "%", LATENCY: " ms", REQUESTS: " requests"}


class MetricCheck(CountingCheck):
    kind = "metric"
    keys = (*PeriodicCheck.COMMON_KEYS, "min", "max", "failure_limit", "source", "window")

    def __init__(self, name: str, given: Json, providers: Providers) -> None:
        super().__init__(name, given, providers)
        self._metric = values.choice(given[self.kind], f"{self.what}: metric", _UNITS)
        self.limits = Limits.parse(given, self.what, _UNITS[self._metric])
        if self._metric == SUCCESS_RATE and 0 < (self.limits.min or 0) < 1:
            raise InvalidInput(f"{self.what}: success_rate is a percentage. Write 99, not 0.99.")
        default_window = math.inf if self._metric == REQUESTS else 60  # requests add up over the whole pause
        self._window = values.optional(positive_duration, given, "window", self.what) or default_window
        self._recent: deque[tuple[float, Growth]] = deque()
        self.placeholders.add("canary_pods")

    def queries(self, target: AnalysisTarget) -> dict[tuple[str, str], str]:
        source = self.source(target)
        if self._metric == LATENCY:
            return {(CANARY, BUCKETS): source.buckets(target, CANARY)}
        if self._metric == REQUESTS:
            return {(CANARY, REQUESTS): source.requests(target, CANARY)}
        requests, errors = source.outcomes(target, CANARY)
        return {(CANARY, REQUESTS): requests, (CANARY, ERRORS): errors}

    def measure(self, target: AnalysisTarget) -> Measurement:
        counted = self._in_window(self.growth(target))
        requests = max(counted.values(), default=0)  # no other part exceeds the requests, or the last bucket
        if not requests:
            raise NoData("no request to the canary has been counted")
        if self._metric == SUCCESS_RATE:
            return self.limits.judge([("", 100 * (requests - counted[CANARY, ERRORS, ""]) / requests)])
        if self._metric == LATENCY:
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
        buckets = {float(bound) * milliseconds: count for (_side, _counted, bound), count in counted.items()}
        value, off_the_scale = quantile(0.99, buckets)
        if off_the_scale and value <= (self.limits.max or 0):
            raise NoData(f"the latency is past the histogram's last bucket of {figure(value)} ms")
        return self.limits.judge([("", value)])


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
