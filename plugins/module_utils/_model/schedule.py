"""When a release may start or advance. All times are those on a zone's wall clock, so they follow daylight saving."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

MINUTES_IN_A_DAY = 24 * 60


@dataclass(frozen=True)
class Window:
    days: list[int]  # on which it opens; Monday is 0
    opens: int  # minutes after midnight
    closes: int  # if that is not later, then on the next day
    zone: str

    def holds(self, moment: datetime) -> bool:
        local = moment.astimezone(ZoneInfo(self.zone))
        minute, today, yesterday = 60 * local.hour + local.minute, local.weekday(), (local.weekday() - 1) % 7
        if self.opens < self.closes:
            return today in self.days and self.opens <= minute < self.closes
        return (today in self.days and minute >= self.opens) or (yesterday in self.days and minute < self.closes)

    def openings(self, after: datetime) -> Iterator[datetime]:
        """Those of the next two weeks, since a change of the clocks may swallow one."""
        first = after.astimezone(ZoneInfo(self.zone)).date()
        for days in range(15):
            yield _midnight(first + timedelta(days), self.zone) + timedelta(minutes=self.opens)


@dataclass(frozen=True)
class Freeze:
    first: str  # ISO dates, both included
    last: str
    zone: str

    def holds(self, moment: datetime) -> bool:
        return self.first <= moment.astimezone(ZoneInfo(self.zone)).date().isoformat() <= self.last

    @property
    def end(self) -> datetime:
        return _midnight(date.fromisoformat(self.last) + timedelta(1), self.zone)


@dataclass(frozen=True)
class Schedule:
    windows: list[Window] = field(default_factory=list)  # none means always
    freezes: list[Freeze] = field(default_factory=list)

    def objection(self, moment: datetime) -> str | None:
        """Why a release may not advance at this moment, and when it next may."""
        if self.allows(moment):
            return None
        freeze = next((freeze for freeze in self.freezes if freeze.holds(moment)), None)
        cause = f"Releases are frozen from {freeze.first} to {freeze.last}." if freeze else "No release window is open."
        opening = self._next_opening(moment)
        return f"{cause} They are allowed again at {opening:%a %Y-%m-%d %H:%M} {opening.tzinfo}." if opening else cause

    def allows(self, moment: datetime) -> bool:
        in_window = not self.windows or any(window.holds(moment) for window in self.windows)
        return in_window and not any(freeze.holds(moment) for freeze in self.freezes)

    def _next_opening(self, moment: datetime) -> datetime | None:
        thaws = [freeze.end for freeze in self.freezes]
        openings = [each for start in (moment, *thaws) for window in self.windows for each in window.openings(start)]
        return next((each for each in sorted([*thaws, *openings]) if each > moment and self.allows(each)), None)


def _midnight(day: date, zone: str) -> datetime:
    return datetime.combine(day, time(), ZoneInfo(zone))
