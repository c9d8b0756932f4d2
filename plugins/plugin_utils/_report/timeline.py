"""The time axis that all of a release's charts share."""

from __future__ import annotations

import bisect
import itertools
from dataclasses import dataclass

from ...module_utils._cluster.clock import epoch_seconds
from ...module_utils._model.documents import Json
from .facts import rounded_duration, time_of_day

_STAGES = {"promoting": "promotion", "handing_back": "hand-back", "aborting": "abort", "soak_began": "soak"}
_WIDEST_WAIT = 0.2  # of the time in which something happened


@dataclass(frozen=True)
class Band:
    """A stretch of the axis, from 0 to 1."""

    start: float
    end: float
    label: str


class Timeline:
    """A wait for an approval may last a night, so it is drawn short and labelled with its true length."""

    def __init__(self, release: Json) -> None:
        self._history, self._steps = release["history"], release["steps"]
        # Runs on different machines may disagree about the time, and the axis must not go back.
        self._times = list(itertools.accumulate((epoch_seconds(entry["time"]) for entry in self._history), max))
        gaps = [later - earlier for earlier, later in itertools.pairwise(self._times)]
        self._idle = [index for index in range(len(gaps)) if self._history[index]["event"] in ("waiting", "kept")]
        widest = _WIDEST_WAIT * sum(gap for index, gap in enumerate(gaps) if index not in self._idle)
        widths = [min(gap, widest) if index in self._idle else gap for index, gap in enumerate(gaps)]
        self._places = [place / (sum(widths) or 1) for place in itertools.accumulate(widths, initial=0.0)]

    def place(self, timestamp: str) -> float:
        """Where on the axis, from 0 to 1."""
        moment = epoch_seconds(timestamp)
        after = bisect.bisect_right(self._times, moment)
        if after == 0:
            return 0
        if after == len(self._times):
            return self._places[-1]
        passed = (moment - self._times[after - 1]) / (self._times[after] - self._times[after - 1])
        return self._places[after - 1] + passed * (self._places[after] - self._places[after - 1])

    def waits(self) -> list[Band]:
        bands = []
        for index in self._idle:
            label = rounded_duration(self._times[index + 1] - self._times[index])
            bands.append(Band(self._places[index], self._places[index + 1], label))
        return bands

    def stages(self) -> list[Band]:
        starts = [(0.0, f"step {self._history[0]['step']}" if self._history[0]["step"] else "")]
        for entry, place in zip(self._history, self._places, strict=True):
            if entry["event"] in _STAGES:
                starts.append((place, _STAGES[entry["event"]]))
            elif entry["event"] == "step_passed" and entry["step"] < self._steps:
                starts.append((place, f"step {entry['step'] + 1}"))
        ends = [place for place, _label in starts[1:]] + [1.0]
        return [Band(start, end, label) for (start, label), end in zip(starts, ends, strict=True)]

    def ticks(self, spacing: float) -> list[tuple[float, str]]:
        """The clock at events that lie at least `spacing` apart."""
        ticks: list[tuple[float, str]] = []
        for entry, place in zip(self._history, self._places, strict=True):
            if not ticks or place - ticks[-1][0] >= spacing:
                ticks.append((place, time_of_day(entry["time"])))
        return ticks
