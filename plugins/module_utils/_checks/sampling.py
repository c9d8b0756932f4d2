"""When a check is sampled and when it has had enough, where that does not simply follow the step's pause."""

from __future__ import annotations

from dataclasses import dataclass

from .._errors import InvalidInput
from .._input import values
from .._model.documents import Json

SAMPLING_KEYS = ("samples", "streak", "background", "no_data_limit", "inconclusive_limit")


@dataclass(frozen=True)
class Sampling:
    samples: int | None = None  # it ends after so many with data
    streak: int | None = None  # or after so many good ones in a row
    background: bool = False  # one run through all its steps, which none of them waits for
    no_data_limit: int | None = None  # in a row
    inconclusive_limit: int | None = None

    @classmethod
    def parse(cls, given: Json, what: str) -> Sampling:
        numbers = {key: values.optional(values.count, given, key, what) for key in SAMPLING_KEYS if key != "background"}
        sampling = cls(**numbers, background=bool(values.optional(values.boolean, given, "background", what)))
        if 0 in (sampling.samples, sampling.streak):
            raise InvalidInput(f"{what}: samples and streak count samples. Give 1 or more.")
        if sampling.samples and sampling.samples < (sampling.streak or 0):
            raise InvalidInput(f"{what}: a streak of {sampling.streak} needs at least that many samples. Raise them.")
        if sampling.ignores_pause and "count" in given:
            raise InvalidInput(f"{what}: count does not go with samples, streak or background. Take it out.")
        return sampling

    @property
    def ignores_pause(self) -> bool:
        """No sample is added at the end of the pause."""
        return bool(self.samples or self.streak or self.background)


@dataclass
class Tally:
    """A background check's verdict stores this, and its next step counts on from there."""

    began: str
    sampled: str = ""  # when it last was
    judged: int = 0  # the samples that had data
    streak: int = 0
    inconclusive: int = 0
    silent: int = 0  # the samples in a row that had none
