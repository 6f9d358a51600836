"""Dates, times of day and zones as files write them, and a column of them as Unix seconds."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from gateway.core.arrays import Floats, Ids, Ints
from gateway.core.calendar import DAY
from gateway.core.sheets import tidy
from gateway.recordings.columns import Vocabulary

HOUR = 3_600
_DAY = 24 * HOUR
EPOCH = datetime(1970, 1, 1)
# Hours east of UTC. CST, IST and BST each mean several zones, so the configured zone stands for them.
ABBREVIATIONS = {
    **{"UTC": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2},
    **{"EEST": 3, "MSK": 3, "JST": 9, "KST": 9, "AWST": 8, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
    **{"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "HST": -10},
}
# A pair such as EST/EDT follows daylight saving, which no single offset does.
_BY_SUMMER_TIME = {
    **{"EDT": "America/New_York", "CDT": "America/Chicago", "MDT": "America/Denver"},
    **{
        "PDT": "America/Los_Angeles",
        "BST": "Europe/London",
        "CEST": "Europe/Berlin",
        "MESZ": "Europe/Berlin",
    },
    **{"EEST": "Europe/Athens", "AEDT": "Australia/Sydney", "NZDT": "Pacific/Auckland"},
}
_PAIR = re.compile(rf"\b[A-Z]{{3,4}}/({'|'.join(_BY_SUMMER_TIME)})\b")
_OFFSET = re.compile(
    r"(?i)(?:UTC|GMT|(?:offset|zone)[:=,]?|[(\[](?=.\d\d:?\d\d[)\]]))"
    r" ?([-+\u2212]) ?([01]?\d)(?::?([0-5]\d))?(?!\d)"
)
_REGION = re.compile(
    r"\b(?:Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific|US|Etc)(?:/[A-Z][\w+-]+){1,2}"
)
_QUARTER = 900  # clocks change on a quarter of an hour


def zone_named_in(text: str) -> tzinfo | None:
    """The zone in "Date Time, GMT-08:00", "Timezone: Europe/Paris" or "time_utc"."""
    if region := _REGION.search(text):
        try:
            return ZoneInfo(region[0])
        except (ZoneInfoNotFoundError, ValueError, OSError):
            return None
    if pair := _PAIR.search(text):
        return zone_named_in(_BY_SUMMER_TIME[pair[1]])
    if offset := _OFFSET.search(text):
        east = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(east if offset[1] == "+" else -east)
    words = re.findall(
        r"[A-Za-z]{3,}", re.sub("(?i)(utc|gmt)", " UTC ", re.sub("(?i)(utc|gmt)[ _]?offset", "", text))
    )
    hours = {ABBREVIATIONS[word] for word in words if word in ABBREVIATIONS}
    return (timezone(timedelta(hours=min(hours))) if any(hours) else UTC) if len(hours) == 1 else None


def _offsets(local: Floats, zone: tzinfo | None, fold: int) -> Floats:
    """Seconds east of UTC. `fold` is 1 for the second pass of an hour that comes twice."""
    different, positions = np.unique(local, return_inverse=True)
    walls = ((EPOCH + timedelta(seconds=each)).replace(tzinfo=zone, fold=fold) for each in different.tolist())
    east: Floats = different - np.fromiter(map(datetime.timestamp, walls), np.float64, len(different))
    return east[positions]


def unix_times(local: Floats, zone: tzinfo | None) -> Floats:
    """`local` counts the seconds on a wall clock since 1970, in the order of the file's rows.

    When the clocks go back an hour comes twice. Its second pass starts where the rows step back in time.
    """
    days, day_of_row = np.unique(local // _DAY * _DAY, return_inverse=True)
    at_midnight = _offsets(days, zone, fold=0)
    first, second = at_midnight[day_of_row], at_midnight[day_of_row]
    clocks_change = (at_midnight != _offsets(days + _DAY, zone, fold=1))[day_of_row]
    for fold, offsets in enumerate((first, second)):
        offsets[clocks_change] = _offsets(local[clocks_change] // _QUARTER * _QUARTER, zone, fold)
    twice = np.flatnonzero(first > second)
    for rows in np.split(twice, np.flatnonzero(np.diff(twice) > 1) + 1):
        later = _second_pass(local, rows) if len(rows) > 1 else rows[:0]
        first[later] = second[later]
    return local - first


def _second_pass(local: Floats, rows: Ints) -> Ints:
    """Among neighbouring rows in the hour that comes twice, those after the clocks went back."""
    before, after = local[max(rows[0] - 1, 0)], local[min(rows[-1] + 1, len(local) - 1)]
    if before > after:  # the newest row is first
        rows = rows[::-1]
    steps = np.diff(local[rows])
    is_hourly = len(rows) == 2 and abs(after - before) >= 2 * HOUR
    turns = np.flatnonzero(steps <= 0 if is_hourly else steps < 0)
    return rows[turns[0] + 1 :] if len(turns) == 1 else rows[:0]


# Also in the letters of other languages: TT.MM.JJJJ, JJ/MM/AAAA.
_ORDERS = {
    "dmy": re.compile(r"(?i)(?<![a-z])(?:dd?|tt|jj|gg)[-/.]mm?[-/.](?:yy|jjjj|aa)"),
    "mdy": re.compile(r"(?i)(?<![a-z])mm?[-/.]dd?[-/.]yy"),
    "ymd": re.compile(r"(?i)(?<![a-z])y{2,4}[-/.]mm?[-/.]d"),
}
_EAST_ASIAN = re.compile(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일] ?")
_DAY_MONTH_YEAR = re.compile(r"(\d\d?)[-./ ]+(?:de )?([^\W\d]{3,10})[-./ ]+(?:de )?(?=\d\d)")
# How the months start in German, French, Spanish, Italian, Dutch, Portuguese and the Nordic languages.
_MONTHS = {
    "jan": ("jan", "jän", "ene", "gen"),
    "feb": ("feb", "fév", "fev"),
    "mar": ("mar", "mär", "mrz", "maa", "mrt"),
    "apr": ("apr", "avr", "abr"),
    "may": ("may", "mai", "mag", "mei", "maj"),
    "jun": ("jun", "juin", "giu"),
    "jul": ("jul", "juil", "lug"),
    "aug": ("aug", "aoû", "aou", "ago"),
    "sep": ("sep", "set"),
    "oct": ("oct", "okt", "ott", "out"),
    "nov": ("nov",),
    "dec": ("dec", "dez", "déc", "dic", "des"),
}


class AmbiguousDateError(ValueError):
    """Its argument is a date that could be read in two ways."""


def order_named_in(text: str) -> str | None:
    """The order in "Time (dd/mm/yyyy)"."""
    return next((order for order, pattern in _ORDERS.items() if pattern.search(text)), None)


def in_english(text: str) -> str:
    """A date that starts the text, such as "16. Mär 2026", as "16 mar 2026"."""
    if match := _DAY_MONTH_YEAR.match(text):
        months = (month for month, starts in _MONTHS.items() if match[2].lower().startswith(starts))
        return next((f"{match[1]} {month} {text[match.end() :]}" for month in months), text)
    return text if text.isascii() else _EAST_ASIAN.sub(r"\1-\2-\3 ", text, count=1)


def calendar_day(text: str, order: str) -> date | None:
    try:
        if re.search("[a-z]", text, re.IGNORECASE):
            from dateutil import parser

            day = parser.parse(text).date()
            return day if 1970 <= day.year < 2096 else None
        parts = re.findall(r"\d+", text)
        named = dict(zip("ymd" if len(parts[0]) > 2 else order, map(int, parts), strict=True))
        year = named["y"] + (0 if named["y"] > 99 else 2000 if named["y"] < 70 else 1900)
        return date(year, named["m"], named["d"]) if 1970 <= year < 2096 else None
    except (ValueError, OverflowError):
        return None


def date_order(dates: Sequence[str], within_days: bool) -> str:
    """The one order under which the dates make sense. `within_days` says that rows are under a day apart."""
    readings = {order: [calendar_day(text, order) for text in dates] for order in ("dmy", "mdy", "ymd")}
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


_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY_TIMES = r"\d\d?(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"(?:[a-z]{{3,9}},? )?(\d{{1,4}}[-/.] ?\d\d?[-/.] ?\d{{1,4}}|{_DAY_TIMES}[-./ ]+{_MONTH}[-/, ]+\d{{2,4}}"
    rf"|{_MONTH} +{_DAY_TIMES},? +\d{{4}}|\d{{4}}[-/ ]{_MONTH}[-/ ]\d\d?)(?!\d)[T_,.:]? *(?:at )?",
    re.IGNORECASE,
)
_TIME = re.compile(
    r"(\d\d?)(?:[:.h](\d\d?)(?:[:.](\d\d?(?:[.,:]\d+)?))?)? *(?:([ap])(?:\.?m\.?|\b))?"
    r" *(Z|[A-Z]{3,4})? *(?:([-+]\d\d?):?(\d\d)?)?(?: [A-Z]{3,4}| \([\w ]+\)|\[[\w/]+\])?",
    re.IGNORECASE,
)
_PLAIN_ISO = re.compile(r"(?:(?:19[7-9]|20[0-8])\d-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?\n)+")
_COMPACT = re.compile(r"(?:19[7-9]|20[0-8])\d(?:0[1-9]|1[0-2])[0-3]\d(?:[0-2]\d[0-5]\d(?:[0-5]\d)?)?")
_PACKED_DATE = re.compile(r"^((?:19|20)\d\d)([01]\d)([0-3]\d) (?=\d)")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?(?:[eE]\+?\d+)?")
_COMPACT_HOURS = re.compile(r"(?:(?:19[7-9]|20[0-8])\d(?:0[1-9]|1[0-2])[0-3]\d[0-2]\d\n)+")
# As the `date` command and C's ctime write it: Mon Mar 16 05:00:00 CET 2026.
_YEAR_LAST = re.compile(rf"((?:[a-z]{{3}} )?{_MONTH} \d\d?) (\d\d:.{{2,15}}) (\d{{4}})", re.IGNORECASE)
_CLOCK_FIRST = re.compile(r"(\d\d?:\d\d(?::\d\d)?(?: ?[AP]M)?),? (.{6,30})")
_GROUPED = re.compile(r"1(?:[,.'\s]\d{3}){3,6}")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_LATEST = 4e9  # 2096
_FIRST_UNIX = 1e8  # 1973; smaller numbers count from the start of the recording
_UNIX_UNITS = (1, 1e3, 1e6, 1e9)
_FIRST_SPREADSHEET_DAY, _LAST_SPREADSHEET_DAY = 30_000, 70_000  # 1982 and 2091


class Stamp(NamedTuple):
    """A time as a cell has it."""

    clock: float = math.nan  # seconds since 1970 on the cell's own clock, or since the midnight of `day`
    offset: float = math.nan  # seconds east of UTC, or NaN for a local time
    day: str = ""  # a date that waits for the order of day and month


def _respelt(text: str) -> str:
    """With the date in English, and before the time of day."""
    text = _PACKED_DATE.sub(r"\1-\2-\3 ", in_english(text))
    if (match := _CLOCK_FIRST.fullmatch(text)) and _DATE.fullmatch(match[2]):
        return f"{match[2]} {match[1]}"
    return f"{match[1]} {match[3]} {match[2]}" if (match := _YEAR_LAST.fullmatch(text)) else text


def is_date(text: str) -> bool:
    match = _DATE.match(text := _respelt(text))
    return match is not None and _time_of_day(text[match.end() :]) is not None


def has_time(text: str) -> bool:
    return _DATE.fullmatch(in_english(text)) is None and not re.fullmatch(r"\d{8}", text)


def is_local(text: str) -> bool:
    return math.isnan(_stamp(text).offset)


def is_time(text: str) -> bool:
    return _TIME.fullmatch(text) is not None and (":" in text or text.count(".") > 1)


def _from_number(number: float) -> Stamp:
    """Unix time in seconds, milli-, micro- or nanoseconds, or a spreadsheet's count of days."""
    if _FIRST_SPREADSHEET_DAY < number < _LAST_SPREADSHEET_DAY:
        return Stamp(round((_SPREADSHEET_EPOCH + timedelta(days=number) - EPOCH).total_seconds()))
    unit = next((unit for unit in _UNIX_UNITS if _FIRST_UNIX < number / unit < _LATEST), math.nan)
    return Stamp(number / unit, 0)


def _standard_stamp(text: str) -> Stamp:
    """An ISO 8601 or numeric time."""
    if _COMPACT.fullmatch(text):
        text = f"{text[:8]}T{text[8:] or '00'}"
    elif _GROUPED.fullmatch(text):  # a spreadsheet's idea of a Unix time
        return _from_number(float(re.sub(r"\D", "", text)))
    elif _NUMBER.fullmatch(text):
        return _from_number(float(text.replace(",", ".")))
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return Stamp()
    clock, offset = moment.replace(tzinfo=UTC).timestamp(), moment.utcoffset()
    if not -DAY <= clock < _LATEST:
        return Stamp()
    return Stamp(clock, math.nan if offset is None else offset.total_seconds())


def read_time(text: str, zone: tzinfo | None) -> float:
    """An ISO 8601 or numeric time. Else NaN."""
    clock, offset, _ = _standard_stamp(text)
    if math.isnan(offset) and not math.isnan(clock):
        return (EPOCH + timedelta(seconds=clock)).replace(tzinfo=zone).timestamp()
    return clock - offset


def _stamp(cell: str) -> Stamp:
    if not math.isnan((stamp := _standard_stamp(cell.strip())).clock):
        return stamp
    match = _DATE.match(text := _respelt(tidy(cell)))
    clock = _time_of_day(text[match.end() :]) if match else None
    return clock._replace(day=match[1]) if match and clock else Stamp()


@lru_cache(maxsize=100_000)
def _time_of_day(text: str) -> Stamp | None:
    if re.fullmatch(r"\d{4}|\d{6}|\d\d-\d\d-\d\d", text):  # as in the names of files
        text = ":".join(re.findall(r"\d\d", text))
    match = _TIME.fullmatch(text or "0")
    if match is None:
        return None
    hour, minute, second, half, zone, offset_hours, offset_minutes = match.groups("")
    hours = int(hour) % 12 + 12 * (half.lower() == "p") if half else int(hour)
    seconds = HOUR * hours + 60 * int(minute or 0) + float(re.sub("[,:]", ".", second) or 0)
    offset = HOUR * ABBREVIATIONS.get(zone.upper(), math.nan)
    if offset_hours:
        offset = HOUR * int(offset_hours) + 60 * int(offset_hours[0] + (offset_minutes or "0"))
    return Stamp(seconds, offset) if seconds <= DAY and int(minute or 0) < 60 else None


class Times:
    """Gathers a column of times, a chunk at a time."""

    def __init__(self) -> None:
        self.dates: dict[str, int] = {"": 0}  # numbered as they are met
        self.has_local = False  # whether any time has no zone of its own
        self._chunks: list[tuple[Floats, Floats | float, Ids | int]] = []  # as a Stamp's three fields

    def add_clock(self, clock: Floats, offset: Floats | float, days: Ids | int = 0) -> None:
        clock = np.where((clock >= -DAY) & (clock < _LATEST), clock, np.nan)
        self.has_local |= bool(np.any(np.isnan(offset) & ~np.isnan(clock)))
        self._chunks.append((clock, offset, days))

    def add(self, cells: Sequence[str]) -> None:
        # One cell like 2026031605 could be a Unix time, but a run of them is not all dates and hours.
        if len(cells) > 1 and _COMPACT_HOURS.fullmatch("\n".join(map(str.strip, cells)) + "\n"):
            cells = [f"{cell.strip()}00" for cell in cells]
        if uniform := _all_plain_iso(cells) or _all_unix(cells):
            self.add_clock(*uniform)
            return
        different = Vocabulary()
        positions = different.numbers(cells)
        clocks, offsets, days = zip(*map(_stamp, different), strict=True)
        numbered = np.array([self.dates.setdefault(day, len(self.dates)) for day in days], np.int32)
        self.add_clock(
            np.array(clocks, float)[positions], np.array(offsets, float)[positions], numbered[positions]
        )

    def finish(self, order: str, zone: tzinfo | None) -> Floats:
        """Unix seconds, or NaN where a cell was no time."""
        days = (calendar_day(text, order) if text else EPOCH.date() for text in self.dates)
        midnights = np.array([(day - EPOCH.date()).total_seconds() if day else math.nan for day in days])
        clock = np.concatenate([clock + midnights[day] for clock, _, day in self._chunks])
        offset = np.concatenate([np.broadcast_to(offset, len(clock)) for clock, offset, _ in self._chunks])
        local = np.isnan(offset) & ~np.isnan(clock)
        seconds: Floats = clock - offset
        seconds[local] = unix_times(clock[local], zone)
        return seconds


def _all_plain_iso(cells: Sequence[str]) -> tuple[Floats, float] | None:
    """NumPy reads ISO 8601 ten times faster than Python, but takes no zone and is lax about the rest."""
    text = "\n".join(cells) + "\n"
    in_utc = text.count("Z\n") == len(cells)
    text = text.replace("Z\n", "\n") if in_utc else text
    if not _PLAIN_ISO.fullmatch(text) or text.count("\n") != len(cells):
        return None
    try:
        moments = np.array(text.split("\n")[:-1], "datetime64[us]")
    except ValueError:
        return None
    return moments.astype(np.int64) / 1e6, 0 if in_utc else math.nan


def _all_unix(cells: Sequence[str]) -> tuple[Floats, float] | None:
    try:
        numbers = np.fromiter(map(float, cells), np.float64, len(cells))
    except ValueError:
        return None
    seconds = as_unix_times(numbers)
    return None if seconds is None or _COMPACT.fullmatch(cells[0].strip()) else (seconds, 0)


def as_unix_times(numbers: Floats) -> Floats | None:
    """In seconds, if they are all Unix times in one unit."""
    units = (
        unit for unit in _UNIX_UNITS if _FIRST_UNIX < numbers.min() / unit <= numbers.max() / unit < _LATEST
    )
    return next((numbers / unit for unit in units), None)
