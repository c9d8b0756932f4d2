"""A release's charts, as inline SVG."""

from __future__ import annotations

from collections import defaultdict
from html import escape

from ...module_utils._checks.measurements import FAIL, NO_DATA
from ...module_utils._model.documents import Json
from .facts import quantity, time_of_day
from .timeline import Band, Timeline

_WIDTH, _LEFT, _RIGHT, _MARGIN = 1000, 64, 28, 10
_LETTER = 6.5  # the width of one, roughly
_LINE = 13  # the height of a line of text


def _x(place: float) -> float:
    return round(_LEFT + place * (_WIDTH - _LEFT - _RIGHT), 1)


def _svg(height: int, label: str, shapes: list[str]) -> str:
    return f'<svg viewBox="0 0 {_WIDTH} {height}" role="img" aria-label="{escape(label)}">{"".join(shapes)}</svg>'


def _text(x: float, y: float, words: str, style: str) -> str:
    return f'<text class="{style}" x="{x:.1f}" y="{y:.1f}">{escape(words)}</text>'


def _box(start: float, end: float, top: float, bottom: float, style: str) -> str:
    size = f'width="{_x(end) - _x(start):.1f}" height="{bottom - top:.1f}"'
    return f'<rect class="{style}" x="{_x(start)}" y="{top:.1f}" {size}/>'


def _fits(words: str, band: Band) -> bool:
    return _x(band.end) - _x(band.start) > _LETTER * len(words)


class _Plot:
    def __init__(self, timeline: Timeline, height: int, lowest: float, highest: float) -> None:
        self.height, self._lowest, self._span = height, lowest, highest - lowest or 1
        self._labelled: list[float] = []
        self.shapes = [_box(band.start, band.end, 0, height, "wait") for band in timeline.waits()]
        self.shapes += [f'<path class="divider" d="M{_x(band.start)} 0V{height}"/>' for band in timeline.stages()]

    def y(self, value: float) -> float:
        return round(self.height - _MARGIN - (value - self._lowest) / self._span * (self.height - 2 * _MARGIN), 1)

    def level(self, value: float, unit: str, style: str = "grid") -> None:
        """A level line with its value, unless that would overprint an earlier one."""
        y = self.y(value)
        if all(abs(y - other) >= _LINE for other in self._labelled):
            self._labelled.append(y)
            self.shapes.append(_text(_LEFT - 8, y + 4, quantity(float(f"{value:.4g}"), unit), f"level {style}"))
        elif style == "grid":
            return
        self.shapes.append(f'<path class="{style}" d="M{_x(0)} {y}H{_x(1)}"/>')


def stage_ruler(timeline: Timeline) -> str:
    shapes = []
    for band in timeline.stages():
        shapes.append(_box(band.start, band.end, 1, 23, "stage fail" if band.label == "abort" else "stage"))
        if _fits(band.label, band):
            shapes.append(_text(_x((band.start + band.end) / 2), 16, band.label, "centred strong"))
        elif band.label == "abort":  # it is the last, so it may run into the margin
            shapes.append(_text(min(_x(band.start) + 3, _WIDTH - _LETTER * len(band.label)), 16, band.label, "strong"))
    return _svg(24, ", ".join(band.label for band in timeline.stages()), shapes)


def clock(timeline: Timeline) -> str:
    shapes = []
    for place, label in timeline.ticks(spacing=0.1):
        shapes += [f'<path class="divider" d="M{_x(place)} 0v6"/>', _text(_x(place), 19, label, "centred")]
    return _svg(24, "Time in UTC", shapes)


def staircase(timeline: Timeline, history: list[Json], key: str, label: str) -> str:
    """`weight` or `pods` over time."""
    unit, height = ("%", 130) if key == "weight" else ("", 70)
    peak = max(1, *(entry[key] for entry in history))
    plot = _Plot(timeline, height, 0, peak)
    for value in (0, peak, *sorted({entry[key] for entry in history})):
        plot.level(value, unit)
    stairs = "".join(f"H{_x(timeline.place(entry['time']))}V{plot.y(entry[key])}" for entry in history)
    outline = f"M{_x(0)} {plot.y(0)}{stairs}H{_x(1)}"
    plot.shapes.append(f'<path class="area {key}" d="{outline}V{plot.y(0)}Z"/><path class="line {key}" d="{outline}"/>')
    if key == "weight":
        for band in timeline.waits():
            if _fits(words := f"waited {band.label}", band):
                plot.shapes.append(_text(_x((band.start + band.end) / 2), 24, words, "centred"))
    return _svg(height, label, plot.shapes)


def samples_chart(timeline: Timeline, verdicts: list[Json]) -> str:
    """One check through all of its steps. What lies beyond its limits is shaded."""
    samples = [sample for verdict in verdicts for sample in verdict["samples"]]
    numbers = [each[key] for each in samples for key in ("value", "reference") if each.get(key) is not None]
    bounds = sorted({each[key] for each in verdicts for key in ("min", "max") if each[key] is not None})
    unit = "%" if verdicts[-1]["unit"].startswith("%") else ""
    lowest, highest = min(numbers + bounds, default=0), max(numbers + bounds, default=0)
    room = (highest - lowest) / 8 or 1
    plot = _Plot(timeline, 90 if numbers else 34, lowest - room, highest + room)
    for bound in bounds:
        plot.level(bound, unit, "limit")
    if numbers:
        plot.level(lowest, unit)
        plot.level(highest, unit)
    for index, verdict in enumerate(verdicts):
        start = timeline.place(verdict["samples"][0]["time"]) if index and verdict["samples"] else 0
        following = [each["samples"][0]["time"] for each in verdicts[index + 1 :] if each["samples"]]
        end = timeline.place(following[0]) if following else 1
        if verdict["min"] is not None:
            plot.shapes.append(_box(start, end, plot.y(verdict["min"]), plot.height, "beyond"))
        if verdict["max"] is not None:
            plot.shapes.append(_box(start, end, 0, plot.y(verdict["max"]), "beyond"))
        plot.shapes += [_line(timeline, plot, verdict["samples"], key) for key in ("reference", "value")]
    for verdict in verdicts:
        plot.shapes += [_dot(timeline, plot, sample, verdict["unit"]) for sample in verdict["samples"]]
    return _svg(plot.height, f"Samples of {verdicts[-1]['name']}", plot.shapes)


def _line(timeline: Timeline, plot: _Plot, samples: list[Json], key: str) -> str:
    known = [sample for sample in samples if sample.get(key) is not None]
    waits, stretches = timeline.waits(), defaultdict(list)
    for sample in known:  # nothing is sampled during a wait, so no line crosses one
        place = timeline.place(sample["time"])
        stretches[sum(wait.end <= place for wait in waits)].append(f"{_x(place)},{plot.y(sample[key])}")
    return "".join(f'<polyline class="line {key}" points="{" ".join(points)}"/>' for points in stretches.values())


def _dot(timeline: Timeline, plot: _Plot, sample: Json, unit: str) -> str:
    x = _x(timeline.place(sample["time"]))
    if sample["value"] is None and sample["verdict"] == NO_DATA:  # a dot would suggest a value
        return f'<path class="gap no_data" d="M{x} {plot.height}v-7"/>'
    y = plot.height / 2 if sample["value"] is None else plot.y(sample["value"])
    verdict = sample["verdict"].replace("_", " ")
    tip = f"{time_of_day(sample['time'])} {verdict}: {quantity(sample['value'], unit)}"
    shape = f'cx="{x}" cy="{y}" r="{5 if sample["verdict"] == FAIL else 3}"'
    return f'<circle class="{escape(sample["verdict"])}" {shape}><title>{escape(tip)}</title></circle>'
