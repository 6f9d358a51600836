import random
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.core.calendar import Calendar, is_weekend, zone_name
from gateway.core.errors import GatewayError

BERLIN = ZoneInfo("Europe/Berlin")
NOW = datetime(2026, 3, 30, 10, 0, tzinfo=BERLIN)  # a Monday, the day after the clocks went forward


@pytest.mark.parametrize(
    "zone", ["Europe/Berlin", "Australia/Lord_Howe", "Asia/Kathmandu", "America/Santiago"]
)
def test_local_times_agree_with_the_standard_library(zone):
    chance, zone = random.Random(0), ZoneInfo(zone)
    times = np.array([1_767_225_600.0 + chance.randrange(365 * 86_400) for _ in range(5_000)])
    walls, calendar = [datetime.fromtimestamp(time, zone) for time in times], Calendar(zone)
    assert calendar.times_of_day(times).tolist() == [w.hour * 3600 + w.minute * 60 + w.second for w in walls]
    assert is_weekend(calendar.days(times)).tolist() == [wall.weekday() >= 5 for wall in walls]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("yesterday 03:00", "2026-03-29T03:00+02:00"),
        ("Yesterday at 1:30", "2026-03-29T01:30+01:00"),
        ("today", "2026-03-30T00:00+02:00"),
        ("09:15", "2026-03-30T09:15+02:00"),
        ("23:00", "2026-03-29T23:00+02:00"),
        ("friday 18:00", "2026-03-27T18:00+01:00"),
        ("2 hours ago", "2026-03-30T08:00+02:00"),
        ("1 day 30 mins ago", "2026-03-29T09:30+02:00"),
        ("90m ago", "2026-03-30T08:30+02:00"),
        ("2026-01-05 14:05", "2026-01-05T14:05+01:00"),
        ("2026-01-05T14:05:00Z", "2026-01-05T14:05+00:00"),
        ("1767225600", "2026-01-01T00:00+00:00"),
    ],
)
def test_times_as_people_type_them(typed, meant):
    assert Calendar(BERLIN).parse(typed, NOW.timestamp()) == datetime.fromisoformat(meant).timestamp()


@given(st.text("0123456789:-TZ+. adgoyestr", max_size=24) | st.floats())
def test_anything_else_is_a_clear_error(typed):
    try:
        assert 0 <= Calendar(BERLIN).parse(typed, NOW.timestamp()) < 1e12
    except GatewayError as error:
        assert "is not a time" in error.message  # noqa: PT017


@pytest.mark.parametrize("typed", ["1 month ago", "2 months ago", "3 decades ago", "5 milliseconds ago"])
def test_a_unit_is_not_known_by_its_first_letter(typed):
    with pytest.raises(GatewayError, match="30 days ago"):
        Calendar(BERLIN).parse(typed, NOW.timestamp())


@pytest.mark.parametrize(
    ("setting", "name"),
    [
        (":Asia/Tokyo", "Asia/Tokyo"),
        ("/any/zoneinfo/Asia/Tokyo", "Asia/Tokyo"),
        ("CET-1CEST", None),
        ("", None),
    ],
)
def test_the_machines_zone_is_named_if_it_has_a_name(monkeypatch, setting, name):
    monkeypatch.setenv("TZ", setting)
    assert zone_name(None) == name
