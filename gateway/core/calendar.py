"""The one calendar: Unix seconds as local days and times of day, and times as people type them."""

import math
import os
import re
from datetime import UTC, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from gateway.core.arrays import Bools, Floats, Ints
from gateway.core.durations import parse_duration
from gateway.core.errors import GatewayError

MINUTE, HOUR, DAY, WEEK = 60, 3_600, 86_400, 604_800
DAYPARTS = ("night", "morning", "afternoon", "evening")  # six hours each, from midnight
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

# Every zone's offset is a whole number of these, and changes only at the start of one.
QUARTER_HOUR = 900
_WEEKDAY_OF_DAY_ZERO = WEEKDAYS.index("thursday")
_SATURDAY = WEEKDAYS.index("saturday")
_LAST_TIME = datetime(9000, 1, 1, tzinfo=UTC).timestamp()
_DAY_AND_TIME = re.compile(r"(?:last )?([a-z]+)? ?(?:at )?(?:(\d\d?):(\d\d)(?::(\d\d))?)?")
# Months and years are not among these, since they have no one length.
_UNIT_WORD = re.compile(r"(?<![a-z])(?:sec(?:ond)?|min(?:ute)?|h(?:ou)?r|day|w(?:ee)?k)s?(?![a-z])")
_EXAMPLES = '"2026-03-17 14:05", "yesterday 03:00", "monday", "2h ago", "30 days ago" or Unix seconds'


def zone_name(zone: ZoneInfo | None) -> str | None:
    """With no zone, that of this process, which a client with another TZ or in a container cannot know."""
    if zone:
        return zone.key
    setting = os.environ.get("TZ", "/etc/localtime").removeprefix(":")
    name = os.path.realpath(setting).partition("/zoneinfo/")[2] if setting.startswith("/") else setting
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):  # a rule such as "CET-1CEST", or a copied file
        return None


class Calendar:
    """Local time in one zone. None is the machine's. Days are numbered from 1 January 1970."""

    def __init__(self, zone: tzinfo | None = None) -> None:
        self.zone = zone
        self._known_offsets: dict[float, float] = {}  # the edges of the same days come up again and again

    def datetime(self, moment: float) -> datetime:
        return datetime.fromtimestamp(moment, UTC).astimezone(self.zone)

    def offset(self, moment: float) -> float:
        return (self.datetime(moment).utcoffset() or timedelta()).total_seconds()

    def local(self, times: Floats) -> Floats:
        """What the wall clock read, as seconds since its own midnight of day 0."""
        days, day_of = np.unique(times // DAY, return_inverse=True)
        at_start, at_end = (self._offsets(days * DAY + edge) for edge in (0, DAY))
        offsets = at_start[day_of]
        changing = (at_start != at_end)[day_of]
        quarters, quarter_of = np.unique(times[changing] // QUARTER_HOUR, return_inverse=True)
        offsets[changing] = self._offsets(quarters * QUARTER_HOUR)[quarter_of]
        return times + offsets

    def moments(self, local: Floats) -> tuple[Floats, Floats]:
        """When the wall clock first read each of these, and how much later it did so again, or 0."""
        days, day_of = np.unique(local // DAY, return_inverse=True)
        first, second = (local - self._offsets((days + shift) * DAY)[day_of] for shift in (-1, 2))
        changing = np.flatnonzero(first != second)  # the days around a change of the clocks
        is_first, is_second = (
            np.isclose(self.local(each[changing]), local[changing], rtol=0, atol=1)
            for each in (first, second)
        )
        again = np.zeros(len(local))
        again[changing] = np.where(is_first & is_second, (second - first)[changing].round(), 0)
        moved = changing[is_second & ~is_first]
        first[moved] = second[moved]
        return first, again

    def _offsets(self, times: Floats) -> Floats:
        known, moments = self._known_offsets, times.tolist()
        known.update({moment: self.offset(moment) for moment in moments if moment not in known})
        return np.array([known[moment] for moment in moments], np.float64)

    def days(self, times: Floats) -> Ints:
        return (self.local(times) // DAY).astype(np.int64)

    def times_of_day(self, times: Floats) -> Floats:
        return self.local(times) % DAY

    def dayparts(self, times: Floats) -> Ints:
        """Positions in DAYPARTS."""
        return (self.times_of_day(times) * len(DAYPARTS) // DAY).astype(np.int64)

    def moment(self, day: int, time_of_day: float = 0.0) -> float:
        """When the wall clock reads that time on that day."""
        wall = datetime(1970, 1, 1, tzinfo=self.zone) + timedelta(days=day, seconds=time_of_day)
        return wall.timestamp()

    def parse(self, given: float | str, now: float) -> float:
        """Unix seconds for a time as a user gives it, or a GatewayError."""
        try:
            moment = self._parse(given.strip(), now) if isinstance(given, str) else float(given)
        except (ValueError, OverflowError):
            moment = math.nan
        if not 0 <= moment < _LAST_TIME:
            raise GatewayError(
                "bad_request", f"{str(given)[:40]!r} is not a time. Write it like {_EXAMPLES}."
            )
        return moment

    def _parse(self, text: str, now: float) -> float:
        words = " ".join(text.lower().split())
        if words.replace(".", "", 1).isdecimal():
            return float(words)
        if words == "now":
            return now
        if words.endswith(" ago"):
            return now - parse_duration(_UNIT_WORD.sub(lambda word: word[0][0], words.removesuffix(" ago")))
        if words and (match := _DAY_AND_TIME.fullmatch(words)):
            day, *clock = match.groups()
            return self._latest(day, time(*(int(part or 0) for part in clock)), now)  # type: ignore[arg-type]
        stated = datetime.fromisoformat(text)
        return (stated if stated.tzinfo else stated.replace(tzinfo=self.zone)).timestamp()

    def _latest(self, day: str | None, clock: time, now: float) -> float:
        """That time on that day. A weekday, or no day at all, means the last such time."""
        today = self.datetime(now).date()

        def days_ago(days: int) -> float:
            return datetime.combine(today - timedelta(days=days), clock, self.zone).timestamp()

        if day in ("today", "yesterday"):
            return days_ago(day == "yesterday")
        back, step = ((today.weekday() - WEEKDAYS.index(day)) % 7, 7) if day else (0, 1)
        return days_ago(back) if days_ago(back) <= now else days_ago(back + step)


def is_weekend(days: Ints) -> Bools:
    return (days + _WEEKDAY_OF_DAY_ZERO) % len(WEEKDAYS) >= _SATURDAY
