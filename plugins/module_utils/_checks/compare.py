"""The `compare` check: the canary's error rate against the baseline's, or else stable's."""

from __future__ import annotations

from .._errors import InvalidInput
from .._input import values
from .._model.documents import Json
from .._model.steps import BASELINE, CANARY, STABLE
from .base import PeriodicCheck
from .counters import ERRORS, REQUESTS, CountingCheck, Growth
from .measurements import FAIL, NO_DATA, PASS, Limits, Measurement, figure, number, percent
from .metric import SUCCESS_RATE
from .providers.base import Providers, provider_of
from .sequential import Comparison, Count
from .target import EACH_SIDE, PLACEHOLDERS, AnalysisTarget, placeholders_in

_DEFAULTS = {"alpha": 0.05, "ratio": 2, "negligible": 0.5}


class CompareCheck(CountingCheck):
    kind = "compare"
    keys = (*PeriodicCheck.COMMON_KEYS, "source", *_DEFAULTS)

    def __init__(self, name: str, given: Json, providers: Providers) -> None:
        what = f"check {name}: compare"
        own = values.structured(given[self.kind], what)
        settings = values.mapping(own, what, (ERRORS, REQUESTS, "provider")) if isinstance(own, dict) else {}
        super().__init__(name, {**given, "provider": provider_of(given, settings, what)}, providers)
        self._queries: dict[str, str] = {}
        used = {"pods"}
        if isinstance(own, dict):
            self._queries = {key: values.text(settings.get(key), f"{what}: {key}") for key in (ERRORS, REQUESTS)}
            used = _placeholders(self._queries, what)
        else:
            values.choice(own, what, [SUCCESS_RATE])
        of_both_sides = {f"{side}_{part}" for side in (CANARY, STABLE) for part in used & EACH_SIDE}
        self.placeholders |= (used - EACH_SIDE) | of_both_sides
        self.limits = Limits(unit="% errors")
        self.comparison = _comparison({**_DEFAULTS, **given}, self.what)

    def queries(self, target: AnalysisTarget) -> dict[tuple[str, str], str]:
        queries = {}
        for side in (CANARY, _reference(target)):
            if self._queries:
                queries.update({(side, counted): target.fill(text, side) for counted, text in self._queries.items()})
            else:
                queries[side, REQUESTS], queries[side, ERRORS] = self.source(target).outcomes(target, side)
        return queries

    def measure(self, target: AnalysisTarget) -> Measurement:
        growth, other, comparison = self.growth(target), _reference(target), self.comparison
        comparison.add(_count(growth, CANARY), _count(growth, other))
        rates = (comparison.canary.percent, comparison.reference.percent)
        counts = f"{_spelt(comparison.canary)} failed, against {_spelt(comparison.reference)} on {other}"
        if comparison.worse:
            odds, limit = figure(float(f"{comparison.evidence_of_harm:.3g}")), figure(1 / comparison.alpha)
            message = f"the canary is worse: {counts}. The evidence is {odds} to 1, past the limit of {limit}"
            return Measurement(FAIL, message, *rates, decisive=True)
        if comparison.acceptable:
            return Measurement(PASS, counts, *rates)
        return Measurement(NO_DATA, f"too little traffic to tell: {counts}", *rates)


def _reference(target: AnalysisTarget) -> str:
    return BASELINE if BASELINE in target.pods else STABLE


def _count(growth: Growth, side: str) -> Count:
    errors = growth[side, ERRORS, ""]
    return Count(errors, max(errors, growth[side, REQUESTS, ""]))


def _spelt(count: Count) -> str:
    counts = f"{count.errors:,.0f} of {count.requests:,.0f} requests"
    return f"{counts} ({count.percent:.3g}%)" if count.errors else counts


def _placeholders(queries: dict[str, str], what: str) -> set[str]:
    used = {key: placeholders_in(text, what, PLACEHOLDERS | EACH_SIDE) for key, text in queries.items()}
    for key, names in used.items():
        if not names & EACH_SIDE:
            raise InvalidInput(f"{what}: {key} would be the same for both sides. Use ${{service}} or ${{pods}} in it.")
        if "rate(" in queries[key] or "increase(" in queries[key]:
            raise InvalidInput(f"{what}: {key} must be a raw counter, since the test counts. Drop rate and increase.")
    return set().union(*used.values())


def _comparison(given: Json, what: str) -> Comparison:
    alpha, ratio = (number(given[key], f"{what}: {key}") for key in ("alpha", "ratio"))
    negligible = percent(given["negligible"], f"{what}: negligible")
    if not 0 < alpha <= 0.5:
        raise InvalidInput(f"{what}: alpha is the chance of a false alarm. Give more than 0 and at most 0.5.")
    if not 1 < ratio <= 1000:
        raise InvalidInput(
            f"{what}: ratio is how many times as bad a canary must be shown not to be. Give 1.1 to 1000."
        )
    if negligible == 100:
        raise InvalidInput(f"{what}: negligible is the percentage of errors that passes anyway. Give less than 100.")
    return Comparison(alpha, ratio, negligible / 100)
