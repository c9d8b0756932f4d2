"""The `prometheus` check, which judges a query of the user's."""

from __future__ import annotations

from .._input import values
from .._model.documents import Json
from .base import PeriodicCheck
from .measurements import Limits, Measurement
from .providers.base import Providers, Series, choose, provider_of
from .target import AnalysisTarget, placeholders_in


class PrometheusCheck(PeriodicCheck):
    kind = "prometheus"
    keys = (*PeriodicCheck.COMMON_KEYS, "min", "max", "failure_limit")

    def __init__(self, name: str, given: Json, providers: Providers) -> None:
        super().__init__(name, given, providers)
        settings = given[self.kind] if isinstance(given[self.kind], dict) else {"query": given[self.kind]}
        settings = values.mapping(settings, f"{self.what}: prometheus", ("provider", "query"))
        self._query = values.text(settings.get("query"), f"{self.what}: query")
        self.limits = Limits.parse(given, self.what)
        self._provider = choose(providers, provider_of(given, settings, self.what), self.what)
        self.placeholders = placeholders_in([self._query, self._provider.endpoint.address], self.what)

    def try_out(self, target: AnalysisTarget) -> None:
        self._ask(target)

    def measure(self, target: AnalysisTarget) -> Measurement:
        found = self._ask(target)
        return self.limits.judge([(self._name_of(series) if len(found) > 1 else "", series.value) for series in found])

    def _ask(self, target: AnalysisTarget) -> list[Series]:
        return self._provider.query(target.fill(self._query), target, self.timeout)

    def _name_of(self, series: Series) -> str:
        return (
            "{"
            + self._provider.endpoint.quote(", ".join(f'{key}="{value}"' for key, value in series.labels.items()))
            + "}"
        )
