"""One check's samples in one pause, and the verdict that the record keeps of them."""

from __future__ import annotations

from .._model.documents import Json
from .._state.record import now
from .base import Check
from .samples import FAIL, NO_DATA, PASS, Sample

# The record has to fit in a ConfigMap.
MAX_SAMPLES = 60
_MAX_SAMPLES_IN_RECORD = 1500
_MAX_VERDICTS = 400


class Track:
    def __init__(self, check: Check) -> None:
        self.check = check
        self.latest = Sample(NO_DATA, "no sample yet")
        self.failures = 0
        self.failed = False
        self.passed = False  # the latest sample is good, and a closing one
        self._samples: list[Json] = []
        self._count, self._stride = 0, 1

    def add(self, sample: Sample, closing: bool) -> None:
        """`closing`: the sample was taken once the pause was over."""
        self.latest = sample
        self.failures += sample.verdict == FAIL
        self.failed = sample.decisive or self.failures > self.check.failure_limit
        self.passed = closing and sample.verdict == PASS
        entry: Json = {"time": now(), "verdict": sample.verdict, "value": _rounded(sample.value)}
        if sample.reference is not None:
            entry["reference"] = _rounded(sample.reference)
        self._keep(entry)

    def verdict(self, step: int) -> Json:
        check, latest = self.check, self.latest
        verdict = PASS if latest.verdict == PASS else NO_DATA  # a tolerated failure leaves it undecided
        return {
            "name": check.name,
            "kind": check.kind,
            "step": step,
            "verdict": FAIL if self.failed else verdict,
            "value": _rounded(latest.value),
            "min": check.limits.min,
            "max": check.limits.max,
            "unit": check.limits.unit.strip(),
            "message": latest.message,
            "failures": self.failures,
            "samples": list(self._samples),
        }

    def _keep(self, entry: Json) -> None:
        """Evenly spread however long the pause is, with the newest always there and failures the last to go."""
        if self._count % self._stride and self._samples[-1]["verdict"] != FAIL:
            self._samples.pop()
        self._count += 1
        self._samples.append(entry)
        if len(self._samples) > MAX_SAMPLES:
            self._samples, self._stride = thinned(self._samples), 2 * self._stride


def thinned(samples: list[Json]) -> list[Json]:
    """One of each two, a failure before a pass, and always the last."""
    pairs = [samples[start : start + 2] for start in range(0, len(samples) - 1, 2)]
    kept = [next((each for each in pair if each["verdict"] == FAIL), pair[0]) for pair in pairs]
    return kept if kept and kept[-1] is samples[-1] else [*kept, *samples[-1:]]


def combined(recorded: list[Json], fresh: list[Json]) -> list[Json]:
    """One verdict for each step and check. A second watch of a step, as after its approval, adds its samples."""
    verdicts = {(entry["step"], entry["name"]): entry for entry in recorded}
    for entry in fresh:
        earlier = verdicts.pop((entry["step"], entry["name"]), {"samples": []})
        samples = [*earlier["samples"], *entry["samples"]]
        while len(samples) > MAX_SAMPLES:
            samples = thinned(samples)
        verdicts[entry["step"], entry["name"]] = {**entry, "samples": samples}
    kept = list(verdicts.values())[-_MAX_VERDICTS:]
    while sum(len(entry["samples"]) for entry in kept) > _MAX_SAMPLES_IN_RECORD:
        kept = [{**entry, "samples": thinned(entry["samples"])} for entry in kept]
    return kept


def _rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.7g}")
