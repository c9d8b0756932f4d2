"""Windows and freezes: reading them, and what they allow at each moment."""

from __future__ import annotations

from datetime import datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.progressive.delivery.plugins.module_utils._errors import InvalidInput
from ansible_collections.progressive.delivery.plugins.module_utils._input.schedule import parse_schedule

BERLIN = "Europe/Berlin"
OFFICE = {"days": "Mon-Thu", "from": "09:00", "to": "16:00", "zone": BERLIN}
NIGHT = {"days": "Sat", "from": "22:00", "to": "04:00", "zone": BERLIN}


def at(moment: str) -> datetime:
    return datetime.fromisoformat(moment).replace(tzinfo=timezone.utc)


def open_spans(schedule, first: str, hours: int) -> list[tuple[str, str]]:
    """In UTC, found minute by minute."""
    moments = [at(first) + timedelta(minutes=minute) for minute in range(60 * hours)]
    edges = [now for now in moments if schedule.allows(now) != schedule.allows(now - timedelta(minutes=1))]
    return [(f"{opens:%d %H:%M}", f"{closes:%d %H:%M}") for opens, closes in zip(edges[::2], edges[1::2], strict=True)]


@pytest.mark.parametrize(
    ("window", "first", "spans"),
    [
        (OFFICE, "2027-01-07", [("07 08:00", "07 15:00")]),  # Thursday, and not Friday
        (OFFICE, "2027-07-08", [("08 07:00", "08 14:00")]),
        (NIGHT, "2027-01-09", [("09 21:00", "10 03:00")]),  # it belongs to the day on which it opens
        (NIGHT, "2027-03-27", [("27 21:00", "28 02:00")]),  # an hour shorter
        (NIGHT, "2027-10-30", [("30 20:00", "31 03:00")]),  # an hour longer
        ({"days": "Sun", "from": "02:30", "to": "03:30", "zone": BERLIN}, "2027-03-27", [("28 01:00", "28 01:30")]),
        ({"days": "Sun", "from": "02:00", "to": "03:00", "zone": BERLIN}, "2027-03-27", []),  # that hour is skipped
        ({"days": "Sun", "from": "02:00", "to": "03:00", "zone": BERLIN}, "2027-10-30", [("31 00:00", "31 02:00")]),
        ({"days": "Sun", "zone": BERLIN}, "2027-03-27", [("27 23:00", "28 22:00")]),
        ({"days": "Sun", "from": "23:00", "to": "00:00"}, "2027-01-10", [("10 23:00", "11 00:00")]),
        ({"days": "Sun", "from": "23:00", "to": "01:00"}, "2027-01-10", [("10 23:00", "11 01:00")]),  # into Monday
    ],
)
def test_a_window_follows_its_zones_clock(window, first, spans):
    assert open_spans(parse_schedule({"windows": [window]}), first, 48) == spans


def test_a_freeze_has_both_its_days_in_its_zone_and_beats_a_window():
    freeze = {"from": "2026-12-20", "to": "2027-01-04", "zone": "America/New_York"}
    schedule = parse_schedule({"freezes": [freeze]})
    moments = ("2026-12-20 04:59", "2026-12-20 05:00", "2027-01-05 04:59", "2027-01-05 05:00")
    assert [schedule.allows(at(moment)) for moment in moments] == [True, False, False, True]
    assert parse_schedule({"freezes": [freeze], "windows": [OFFICE]}).objection(at("2026-12-21 10:00")) == (
        "Releases are frozen from 2026-12-20 to 2027-01-04. "
        "They are allowed again at Tue 2027-01-05 09:00 Europe/Berlin."
    )


@given(st.datetimes(datetime(2026, 1, 1), datetime(2028, 1, 1), timezones=st.just(timezone.utc)))
def test_the_next_opening_is_the_first_moment_that_is_allowed(moment):
    schedule = parse_schedule({"windows": [OFFICE, NIGHT], "freezes": [{"from": "2026-12-20", "to": "2027-01-04"}]})
    if not schedule.allows(moment):
        opening = schedule._next_opening(moment).astimezone(timezone.utc)
        hours = range(int((opening - moment).total_seconds() // 3600) + 1)
        assert schedule.allows(opening)
        assert not any(schedule.allows(opening - timedelta(hours=hour, microseconds=1)) for hour in hours)


@pytest.mark.parametrize(
    "typed",
    [
        '[{days: Mon-Thu, from: "09:00", to: "16:00", zone: Europe/Berlin}]',
        "- days: monday \N{EN DASH} thursday\r\n  from: 9:00\r\n  to: 16:00\r\n  zone: Europe/Berlin\r\n",
        {"days": ["Mon", "tues", "Wed-Thu"], "from": 9, "to": "16:00:00", "zone": BERLIN},
        [{"Days": "mon, tue, wed, thu", "From": "09", "To": 16, "Zone": " Europe/Berlin "}],
    ],
)
def test_each_way_to_type_a_window_gives_the_same(typed):
    assert parse_schedule({"windows": typed}) == parse_schedule({"windows": [OFFICE]})


def test_days_may_wrap_around_the_week():
    assert parse_schedule({"windows": [{"days": "Fri-Mon"}]}).windows[0].days == [0, 4, 5, 6]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"windows": [{"from": "09:00", "to": 960}]}, "Put it in quotes"),
        ({"windows": [{"from": "09:00", "to": "25:00"}]}, "expected a time"),
        ({"windows": [{"from": "09:00", "to": "09:00"}]}, "must have a length"),
        ({"windows": [{"days": "T"}]}, "is not a day"),
        ({"windows": [{"days": []}]}, "would never open"),
        ({"windows": [{"zone": BERLIN}]}, "give days, times or both"),
        ({"windows": [{"days": "Mon", "zone": "Berlin"}]}, "like Europe/Berlin"),
        ({"windows": [{"days": "Mon", "zone": "../../etc/passwd"}]}, "like Europe/Berlin"),
        ({"windows": [{"day": "Mon"}]}, "Did you mean days"),
        ({"windows": [OFFICE] * 51}, "the limit is 50"),
        ({"freezes": [{"from": "2026-12-20", "to": "2026-01-04"}]}, "Check the years"),
        ({"freezes": [{"from": "20.12.2026", "to": "2027-01-04"}]}, "such as 2026-12-20"),
        ({"freezes": [{"from": "2026-12-20"}]}, "to: expected a date"),
    ],
)
def test_a_mistake_is_named(options, words):
    with pytest.raises(InvalidInput, match=words):
        parse_schedule(options)
