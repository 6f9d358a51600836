"""A column of timestamps as Unix seconds. The order of day and month is settled by the whole column."""

import math
import re
from collections.abc import Sequence
from datetime import date, datetime, timedelta, tzinfo
from functools import lru_cache

import numpy as np
from dateutil import parser

from gateway.core.arrays import Floats
from gateway.core.sheets import tidy

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"(?:[a-z]{{3,9}},? )?(\d{{1,4}}[-/.] ?\d\d?[-/.] ?\d{{1,4}}|{_DAY}[-./ ]+{_MONTH}[-/, ]+\d{{2,4}}"
    rf"|{_MONTH} +{_DAY},? +\d{{4}}|\d{{4}}[-/ ]{_MONTH}[-/ ]\d\d?)(?!\d)[T_,.]? *(?:at )?",
    re.IGNORECASE,
)
_TIME = re.compile(
    r"(\d\d?)[:.](\d\d?)(?:[:.](\d\d?(?:[.,]\d+)?))? *(?:([ap])\.?m\.?)?"
    r" *(Z|UTC|GMT)? *(?:([-+]\d\d):?(\d\d)?)?",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?(?:[eE]\+?\d+)?")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_LATEST = 4e9  # 2096
_FIRST_UNIX = 1e8  # 1973; smaller numbers count from the start of the recording
_DAY_SECONDS = 86_400


class AmbiguousDateError(ValueError):
    pass


def is_date(text: str) -> bool:
    match = _DATE.match(text)
    return match is not None and (match.end() == len(text) or is_time(text[match.end() :]))


def has_time(text: str) -> bool:
    return _DATE.fullmatch(text) is None


def is_time(text: str) -> bool:
    return _TIME.fullmatch(text) is not None and (":" in text or text.count(".") > 1)


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def from_number(number: float, zone: tzinfo | None) -> float:
    """Unix time in seconds, milli-, micro- or nanoseconds, or a spreadsheet's count of days. Else NaN."""
    if 30_000 < number < 70_000:
        return round((_SPREADSHEET_EPOCH + timedelta(days=number)).replace(tzinfo=zone).timestamp())
    return next(
        (number / unit for unit in (1, 1e3, 1e6, 1e9) if _FIRST_UNIX < number / unit < _LATEST), math.nan
    )


def read_time(text: str, zone: tzinfo | None) -> float:
    """An ISO 8601 or numeric time. Else NaN."""
    try:
        moment = datetime.fromisoformat(text)
        seconds = (moment if moment.tzinfo or not zone else moment.replace(tzinfo=zone)).timestamp()
    except (ValueError, OverflowError):
        return from_number(float(text.replace(",", ".")), zone) if is_number(text) else math.nan
    if text.isdigit() and len(text) > 8:
        return from_number(float(text), zone)
    return seconds if -_DAY_SECONDS <= seconds < _LATEST else math.nan


@lru_cache(maxsize=100_000)
def _time_of_day(text: str) -> tuple[float, float] | None:
    """Seconds since midnight, and the zone's offset or NaN."""
    match = _TIME.fullmatch(text or "0:0")
    if match is None:
        return None
    hour, minute, second, half, utc, offset_hours, offset_minutes = match.groups()
    hours = int(hour) % 12 + 12 * (half.lower() == "p") if half else int(hour)
    seconds = 3600 * hours + 60 * int(minute) + float((second or "0").replace(",", "."))
    offset = 0.0 if utc else math.nan
    if offset_hours:
        offset = 3600 * int(offset_hours) + 60 * int(offset_hours[0] + (offset_minutes or "0"))
    return (seconds, offset) if seconds <= _DAY_SECONDS and int(minute) < 60 else None


def _calendar_day(text: str, order: str) -> date | None:
    try:
        if re.search("[a-z]", text, re.IGNORECASE):
            return parser.parse(text).date()
        parts = re.findall(r"\d+", text)
        named = dict(zip("ymd" if len(parts[0]) > 2 else order, map(int, parts), strict=True))
        year = named["y"] + (0 if named["y"] > 99 else 2000 if named["y"] < 70 else 1900)
        return date(year, named["m"], named["d"]) if 1970 <= year < 2096 else None
    except (ValueError, OverflowError):
        return None


class Times:
    def __init__(self, zone: tzinfo | None) -> None:
        self._zone = zone
        self._seconds: list[Floats] = []
        self._count = 0
        # Times that wait for the order of day and month: row, date's number, seconds into it, zone offset.
        self._waiting: list[Floats] = []
        self.dates: dict[str, int] = {}

    def add(self, cells: Sequence[str]) -> None:
        known = {cell: read_time(cell.strip(), self._zone) for cell in set(cells)}
        seconds = np.fromiter(map(known.__getitem__, cells), np.float64, len(cells))
        waiting = []
        for row in np.flatnonzero(np.isnan(seconds)).tolist():
            text = tidy(cells[row])
            match = _DATE.match(text)
            if match and (clock := _time_of_day(text[match.end() :])):
                waiting.append((self._count + row, self.dates.setdefault(match[1], len(self.dates)), *clock))
        self._waiting.append(np.array(waiting, np.float64).reshape(-1, 4))
        self._seconds.append(seconds)
        self._count += len(cells)

    def finish(self, order: str) -> Floats:
        """NaN where a cell was no time."""
        seconds = np.concatenate(self._seconds)
        days = [_calendar_day(text, order) for text in self.dates]
        for waiting in self._waiting:
            for row, number, into_day, offset in waiting.tolist():
                if day := days[int(number)]:
                    moment = datetime(day.year, day.month, day.day) + timedelta(seconds=into_day)
                    zoned = moment.replace(tzinfo=self._zone).timestamp() if math.isnan(offset) else None
                    seconds[int(row)] = zoned or (moment - datetime(1970, 1, 1)).total_seconds() - offset
        return seconds


def date_order(dates: Sequence[str], within_days: bool) -> str:
    """The one order under which the dates make sense. `within_days` says that rows are under a day apart."""
    readings = {order: [_calendar_day(text, order) for text in dates] for order in ("dmy", "mdy", "ymd")}
    failures = {order: days.count(None) for order, days in readings.items()}
    fitting = [order for order in readings if failures[order] == min(failures.values())]
    spans = {order: _span(readings[order]) for order in fitting}
    if "ymd" in fitting and spans["ymd"] >= min(spans[order] for order in fitting[:-1] or fitting):
        fitting = fitting[:-1] or fitting  # a two-digit year comes last unless the dates show otherwise
    if all(readings[order] == readings[fitting[0]] for order in fitting):
        return fitting[0]
    if "dmy" in fitting and all("." in text for text in dates):
        return "dmy"
    # Read the other way, a run of days would be one day in each month.
    unbroken = [order for order in fitting if spans[order] < 2 * len(dates)]
    if len(unbroken) == 1 and within_days:
        return unbroken[0]
    first, second = readings[fitting[0]], readings[fitting[1]]
    raise AmbiguousDateError(
        next(text for text, *days in zip(dates, first, second, strict=True) if days[0] != days[1])
    )


def _span(days: list[date | None]) -> int:
    known = [day for day in days if day]
    return (max(known) - min(known)).days if known else 0
