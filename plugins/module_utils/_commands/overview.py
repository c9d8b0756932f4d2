"""The tables that `status` and `history` print."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from .._cluster.clock import Clock, epoch_seconds
from .._input.values import spelt_duration
from .._model.documents import Json
from .._release.results import INTERRUPTED
from .._state.record import FAILED, KEPT, PROGRESSING, PROMOTED, WAITING

# What needs a person comes first.
_OPEN = (FAILED, KEPT, WAITING, PROGRESSING)
_HEADINGS = ("WORKLOAD", "PHASE", "STEP", "WEIGHT", "STABLE", "NEW", "CHECKS", "SINCE", "ID")
_LONGEST_NOTE = 300


def overview(releases: list[Json], clock: Clock, spread: bool = False) -> str:
    """`spread` over namespaces, which then get a column."""
    if not releases:
        return "No releases."
    releases = sorted(releases, key=_urgency)
    rows = [_HEADINGS, *(_row(release, clock) for release in releases)]
    if spread:
        rows = [
            (place, *row)
            for place, row in zip(["NAMESPACE", *(each["namespace"] for each in releases)], rows, strict=True)
        ]
    notes = [
        _note(f"{release['namespace']} " * spread + release["workload"], release)
        for release in releases
        if release["message"] and (release["phase"] != PROMOTED or release["run"])
    ]
    return "\n".join([*_aligned(rows), *notes])


def history_table(releases: list[Json]) -> str:
    if not releases:
        return "No releases."
    rows = [
        ("ID", "PHASE", "STARTED (UTC)", "TOOK", "BY", "CHANGE"),
        *(_history_row(release, _is_left(releases, place)) for place, release in enumerate(releases)),
    ]
    notes = [
        _note(release["id"], release) for release in releases if release["message"] and release["phase"] != PROMOTED
    ]
    return "\n".join([*_aligned(rows), *notes])


def _is_left(releases: list[Json], place: int) -> bool:
    """Whether the workload's next promotion went back from this one."""
    release = releases[place]
    same = (
        each
        for each in reversed(releases[:place])
        if all(each[key] == release[key] for key in ("namespace", "workload", "phase"))
    )
    return release["phase"] == PROMOTED and bool(next(same, {}).get("goes_back"))


def _history_row(release: Json, is_left: bool) -> tuple[str, ...]:
    started, ended = release["started"], release["ended"]
    return (
        release["id"],
        _phase(release),
        started[:16].replace("T", " "),
        spelt_duration(round(max(epoch_seconds(ended) - epoch_seconds(started), 0))) if ended else "-",
        next((entry["user"] for entry in release["history"]), "") or "-",
        release["change"] + " (going back)" * release["goes_back"] + " (rolled back)" * is_left,
    )


def _aligned(rows: Sequence[tuple[str, ...]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _phase(release: Json) -> str:
    return INTERRUPTED if release["run"] == INTERRUPTED else str(release["phase"])


def rough_duration(seconds: float) -> str:
    """In the largest unit of which there are two or more, as kubectl gives ages."""
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f}{unit}"
    return f"{max(seconds, 0):.0f}s"


def _urgency(release: Json) -> tuple[int, str, str]:
    return (
        _OPEN.index(release["phase"]) if release["phase"] in _OPEN else len(_OPEN),
        release["namespace"],
        release["workload"],
    )


def _row(release: Json, clock: Clock) -> tuple[str, ...]:
    is_open, weight, history = release["phase"] in _OPEN, release["weight"], release["history"]
    asked = f" (asked {weight['requested']}%)" if weight["requested"] != weight["effective"] else ""
    left = f" ({spelt_duration(release['pause_left'])} left)" if release["pause_left"] else ""
    verdicts = Counter(check["verdict"].replace("_", " ") for check in release["checks"])
    return (
        release["workload"],
        _phase(release),
        f"{release['step']}/{release['steps']}{left}" if release["steps"] else "-",
        f"{weight['effective']}%{asked}" if is_open else "-",
        _side(release["stable"]),
        _side(release["canary"]) if is_open else "-",
        ", ".join(f"{count} {verdict}" for verdict, count in sorted(verdicts.items())) or "-",
        rough_duration(clock.age(history[-1]["time"])) if history else "-",
        release["id"] or "-",
    )


def _side(side: Json) -> str:
    """The first image without its registry, and with a digest cut short."""
    images = list(dict.fromkeys(side["images"].values())) or ["-"]
    name, at, digest = images[0].rpartition("/")[2].partition("@")
    more = f" +{len(images) - 1}" if len(images) > 1 else ""
    return f"{side['ready']}/{side['pods']} {name}{at}{digest.rpartition(':')[2][:7]}{more}"


def _note(title: str, release: Json) -> str:
    message = " ".join(release["message"].split())
    return f"{title}: {message[:_LONGEST_NOTE]}{'...' if len(message) > _LONGEST_NOTE else ''}"
