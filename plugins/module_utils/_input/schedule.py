"""`rollout_windows` and `rollout_freezes`, as people type them."""

from __future__ import annotations

import re
from datetime import date
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from .._errors import InvalidInput
from .._model.documents import Json
from .._model.schedule import MINUTES_IN_A_DAY, Freeze, Schedule, Window
from . import values

MAX_ENTRIES = 50
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DASH = r"\s*[-\N{EN DASH}]\s*"


def parse_schedule(options: Json) -> Schedule:
    return Schedule(
        windows=[_window(entry, "windows") for entry in values.optional(_entries, options, "windows") or []],
        freezes=[_freeze(entry, "freezes") for entry in values.optional(_entries, options, "freezes") or []],
    )


def _entries(value: Any, what: str) -> list[Any]:
    if len(entries := values.listed(value, what)) > MAX_ENTRIES:
        raise InvalidInput(f"{what}: the limit is {MAX_ENTRIES} entries. Join some, or drop those that are past.")
    return entries


def _window(entry: Any, what: str) -> Window:
    given = values.mapping(entry, what, ("days", "from", "to", "zone"))
    if not given.keys() - {"zone"}:
        raise InvalidInput(f'{what}: give days, times or both, as in {{days: Mon-Thu, from: "09:00", to: "16:00"}}.')
    opens, closes = _minute(given.get("from", 0), f"{what}: from"), _minute(given.get("to", 24), f"{what}: to")
    if opens in (closes, MINUTES_IN_A_DAY):
        raise InvalidInput(f"{what}: a window must have a length. For whole days, leave from and to out.")
    return Window(_days(given.get("days", "mon-sun"), f"{what}: days"), opens, closes, _zone(given, what))


def _freeze(entry: Any, what: str) -> Freeze:
    given = values.mapping(entry, what, ("from", "to", "zone"))
    first, last = (_date(given.get(key), f"{what}: {key}") for key in ("from", "to"))
    if last < first:
        raise InvalidInput(f"{what}: {last} is before {first}, so nothing would be frozen. Check the years.")
    return Freeze(first, last, _zone(given, what))


def _days(value: Any, what: str) -> list[int]:
    days: set[int] = set()
    for span in values.listed(re.sub(_DASH, "-", value) if isinstance(value, str) else value, what):
        ends = [_day(name, what) for name in re.split(_DASH, values.text(span, what), maxsplit=1)]
        days.update((ends[0] + later) % 7 for later in range((ends[-1] - ends[0]) % 7 + 1))
    if not days:
        raise InvalidInput(f"{what}: the list is empty, so the window would never open. Name days, such as Mon-Thu.")
    return sorted(days)


def _day(name: str, what: str) -> int:
    found = [number for number, day in enumerate(_DAYS) if day.startswith(name.lower())]
    if len(found) != 1:
        raise InvalidInput(f"{what}: {values.shown(name)} is not a day. Write them like Mon-Thu or Mon,Wed.")
    return found[0]


def _minute(value: Any, what: str) -> int:
    if isinstance(value, int) and value > 24:  # 930 may have been typed as 15:30, or meant as 9:30
        raise InvalidInput(f'{what}: YAML has read the time as the number {value}. Put it in quotes, as "16:00".')
    found = re.fullmatch(r"(\d{1,2})(?::([0-5]\d)(?::00)?)?", str(value).strip())
    if not found or (minute := 60 * int(found[1]) + int(found[2] or 0)) > MINUTES_IN_A_DAY:
        raise InvalidInput(f'{what}: expected a time from "00:00" to "24:00", got {values.shown(value)}.')
    return minute


def _date(value: Any, what: str) -> str:
    try:
        day = date.fromisoformat(str(value).strip())
    except ValueError:
        raise InvalidInput(f"{what}: expected a date such as 2026-12-20, got {values.shown(value)}.") from None
    return min(day, date(9000, 1, 1)).isoformat()  # 9999-12-31 has no next day


def _zone(given: Json, what: str) -> str:
    zone = values.optional(values.text, given, "zone", what) or "UTC"
    try:
        return ZoneInfo("UTC" if zone.upper() == "UTC" else zone).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InvalidInput(
            f"{what}: the zone {values.shown(zone)} is not known here. Write it like Europe/Berlin. "
            "If this machine has no time zones, install tzdata."
        ) from None
