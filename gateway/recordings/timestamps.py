"""Dates, times of day and zones as files write them, and a column of them as Unix seconds."""

import math
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from gateway.core.arrays import Floats, Ids, Ints
from gateway.core.calendar import DAY, HOUR, MINUTE, Calendar
from gateway.core.sheets import Vocabulary, all_numbers, tidy

_EPOCH = datetime(1970, 1, 1)
_FIRST_UNIX, LAST_UNIX = 1e8, 4e9  # 1973 and 2096; smaller numbers count from the start of the recording
_YEARS = range(1970, 2096)  # a year of two digits is the first of these that ends so
_UNIX_UNITS = (1, 1e3, 1e6, 1e9)
_SPREADSHEET_DAYS = (30_000, 70_000)  # 1982 and 2091
_SPREADSHEET_EPOCH_DAY = 25_569  # 1 January 1970

# Hours east of UTC. CST, IST and BST each mean several zones, so the configured zone stands for them.
_ABBREVIATIONS = {
    **{"UTC": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2},
    **{"EEST": 3, "MSK": 3, "JST": 9, "KST": 9, "AWST": 8, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
    **{"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "HST": -10},
}
# A pair such as EST/EDT follows daylight saving, which no single offset does.
_BY_SUMMER_TIME = {
    **{"EDT": "America/New_York", "CDT": "America/Chicago", "MDT": "America/Denver", "BST": "Europe/London"},
    **{"PDT": "America/Los_Angeles", "CEST": "Europe/Berlin", "MESZ": "Europe/Berlin"},
    **{"EEST": "Europe/Athens", "AEDT": "Australia/Sydney", "NZDT": "Pacific/Auckland"},
}
_ZONE_PAIR = re.compile(rf"\b[A-Z]{{3,4}}/({'|'.join(_BY_SUMMER_TIME)})\b")
_OFFSET = re.compile(
    r"(?i)(?:UTC|GMT|(?:offset|zone)[:=,]?|[(\[](?=.\d\d:?\d\d[)\]]))"
    r" ?([-+\u2212]) ?([01]?\d)(?::?([0-5]\d))?(?!\d)"
)
_REGION = re.compile(
    r"\b(?:Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific|US|Etc)(?:/[A-Z][\w+-]+){1,2}"
)

# How a header spells a date, in several languages: TT.MM.JJJJ, JJ/MM/AAAA.
_ORDERS = {
    "dmy": re.compile(r"(?i)(?<![a-z])(?:dd?|tt|jj|gg)[-/.]mm?[-/.](?:yy|jjjj|aa)"),
    "mdy": re.compile(r"(?i)(?<![a-z])mm?[-/.]dd?[-/.]yy"),
    "ymd": re.compile(r"(?i)(?<![a-z])y{2,4}[-/.]mm?[-/.]d"),
}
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
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"(?i)(?:[a-z]{{3,9}},? )?(\d{{1,4}}[-/.] ?\d\d?[-/.] ?\d{{1,4}}|{_DAY}[-./ ]+{_MONTH}[-/, ]+\d{{2,4}}"
    rf"|{_MONTH} +{_DAY},? +\d{{4}}|\d{{4}}[-/ ]{_MONTH}[-/ ]\d\d?)(?!\d)[T_,.:]? *(?:at |- )?"
)
_TIME = re.compile(
    r"(?i)(\d\d?)(?:[:.h](\d\d?)(?:[:.](\d\d?(?:[.,:]\d+)?))?)? *(?:([ap])(?:\.?m\.?|\b))?"
    r" *(Z|[A-Z]{3,4})? *(?:([-+]\d\d?):?(\d\d)?)?(?: [A-Z]{3,4}| \([\w ]+\)|\[[\w/]+\])?"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ][0-2]\d:[0-5]\d(?::\d\d(?:\.\d{1,9})?)?(?P<zone>Z|[-+]\d\d:\d\d)?")
_NUMERIC_DATE = re.compile(r"\d\d?[-/.]\d\d?[-/.]\d{2,4}")
_COMPACT_DATE = r"(?:19[7-9]|20[0-8])\d(?:0[1-9]|1[0-2])[0-3]\d"
_COMPACT = re.compile(rf"{_COMPACT_DATE}(?:[0-2]\d[0-5]\d(?:[0-5]\d)?)?")
_COMPACT_HOUR = re.compile(rf"\s*{_COMPACT_DATE}[0-2]\d\s*")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?(?:[eE]\+?\d+)?")
_GROUPED_UNIX = re.compile(r"1(?:[,.'\s]\d{3}){3,6}")  # as a spreadsheet shows a large number
_DIGITS_AS_ZERO = str.maketrans("123456789", "0" * 9)

_DAY_MONTH_YEAR = re.compile(r"(\d\d?)[-./ ]+(?:de )?([^\W\d]{3,10})[-./ ]+(?:de )?(?=\d\d)")
_END_OF_RANGE = re.compile(
    r"(?i)(:\d\d\S{0,10}(?: [AP]M)?) (?:to|-|\u2013) \d.*| (?:to|-|\u2013) \d+[-/.]\d+[-/.]\d+$"
)
# Other spellings, and how each is rewritten so that _DATE and _TIME can read it.
_RESPELLINGS = (
    (re.compile(r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일] ?"), r"\1-\2-\3 "),
    (re.compile(r"^((?:19|20)\d\d)([01]\d)([0-3]\d) (?=\d)"), r"\1-\2-\3 "),  # 20260316 05:00
    (re.compile(r"^(\d\d?:\d\d(?::\d\d)?(?: ?[AP]M)?),? (.{6,30})$"), r"\2 \1"),  # 05:00 16/03/2026
    (re.compile(rf"(?i)^((?:[a-z]{{3}} )?{_MONTH} \d\d?) (\d\d:.{{2,15}}) (\d{{4}})$"), r"\1 \3 \2"),  # ctime
)


def zone_named_in(text: str) -> tzinfo | None:
    """The zone in "Date Time, GMT-08:00", "Timezone: Europe/Paris" or "time_utc"."""
    if region := _REGION.search(text):
        try:
            return ZoneInfo(region[0])
        except (ZoneInfoNotFoundError, ValueError, OSError):
            return None
    if pair := _ZONE_PAIR.search(text):
        return zone_named_in(_BY_SUMMER_TIME[pair[1]])
    if offset := _OFFSET.search(text):
        east = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(east if offset[1] == "+" else -east)
    text = re.sub("(?i)utc|gmt", " UTC ", re.sub("(?i)(utc|gmt)[ _]?offset", "", text))
    words = re.findall(r"[A-Za-z]{3,}", text)
    hours = {_ABBREVIATIONS[word] for word in words if word in _ABBREVIATIONS}
    return (timezone(timedelta(hours=min(hours))) if any(hours) else UTC) if len(hours) == 1 else None


def order_named_in(text: str) -> str | None:
    """The order in "Time (dd/mm/yyyy)"."""
    return next((order for order, pattern in _ORDERS.items() if pattern.search(text)), None)


def _calendar_day(text: str, order: str) -> date | None:
    """A date that _DATE matched. A named month or a year of four digits overrules `order`."""
    parts = re.findall(r"\d+", text)
    if month := re.search(_MONTH, text.lower()):
        parts.insert(1, str(list(_MONTHS).index(month[0][:3]) + 1))
        order = "ymd" if order == "ymd" and len(parts[2]) <= 2 else "dmy"
    named = dict(zip("ymd" if len(parts[0]) > 2 else order, map(int, parts), strict=True))
    year = named["y"] if named["y"] > 99 else _YEARS.start + (named["y"] - _YEARS.start) % 100
    try:
        return date(year, named["m"], named["d"]) if year in _YEARS else None
    except ValueError:
        return None


class AmbiguousDateError(ValueError):
    """Its argument is a date that could be read in two ways."""


def date_order(dates: Sequence[str], within_days: bool) -> str:
    """The one order under which the dates make sense. `within_days` says that rows are under a day apart."""
    days = {order: [_calendar_day(text, order) for text in dates] for order in _ORDERS}
    fewest_failures = min(each.count(None) for each in days.values())
    spans = {order: _span(each) for order, each in days.items() if each.count(None) == fewest_failures}
    # A two-digit year comes last, unless the dates lie closer together with it first.
    if "ymd" in spans and any(span <= spans["ymd"] for order, span in spans.items() if order != "ymd"):
        del spans["ymd"]
    first, *others = spans
    differing = [
        dates[at] for other in others for at in range(len(dates)) if days[other][at] != days[first][at]
    ]
    if not differing or (first == "dmy" and all("." in text for text in dates)):
        return first
    # Read the other way, a run of days would be one day in each month.
    unbroken = [order for order, span in spans.items() if span < 2 * len(dates)]
    if len(unbroken) == 1 and within_days:
        return unbroken[0]
    raise AmbiguousDateError(differing[0])


def _span(days: list[date | None]) -> int:
    known = [day for day in days if day]
    return (max(known) - min(known)).days if known else 0


class _Stamp(NamedTuple):
    """A time as a cell has it."""

    clock: float = math.nan  # seconds since 1970 on the cell's own clock, or since the midnight of `day`
    offset: float = math.nan  # seconds east of UTC, or NaN for a local time
    day: str = ""  # a date that waits for the order of day and month


def is_date(text: str) -> bool:
    """With or without a time of day."""
    if _NUMBER.fullmatch(text):
        return False
    return bool(_ISO.fullmatch(text) or _spelt_stamp(text).day)


def is_time_of_day(text: str) -> bool:
    return (":" in text or text.count(".") > 1) and _TIME.fullmatch(_start_of_range(text)) is not None


def has_time_of_day(text: str) -> bool:
    return _DATE.fullmatch(_respelt(text)) is None and not re.fullmatch(r"\d{8}", text)


def is_local(text: str) -> bool:
    return math.isnan(_stamp(text).offset)


def day_number(text: str) -> float | None:
    """The number, if it could be a spreadsheet's count of days."""
    number = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else 0
    return number if _SPREADSHEET_DAYS[0] < number < _SPREADSHEET_DAYS[1] else None


def read_time(text: str, zone: tzinfo | None) -> float:
    """An ISO 8601 or Unix time, or else NaN."""
    clock, offset, _ = _standard_stamp(text)
    if math.isnan(offset) and not math.isnan(clock):
        return (_EPOCH + timedelta(seconds=clock)).replace(tzinfo=zone).timestamp()
    return clock - offset


def _stamp(cell: str) -> _Stamp:
    day, _, rest = cell.partition(" ")
    if _NUMERIC_DATE.fullmatch(day) and (clock := _time_of_day(rest)):  # the usual case, and much quicker
        return _Stamp(clock.clock, clock.offset, day)
    if not math.isnan((stamp := _standard_stamp(cell.strip())).clock):
        return stamp
    if days := day_number(cell.strip()):
        return _Stamp(round((days - _SPREADSHEET_EPOCH_DAY) * DAY))
    return _spelt_stamp(tidy(cell))


def _standard_stamp(text: str) -> _Stamp:
    if _COMPACT.fullmatch(text):
        text = f"{text[:8]}T{text[8:] or '00'}"
    elif _GROUPED_UNIX.fullmatch(text):
        return _standard_stamp(re.sub(r"\D", "", text))
    elif _NUMBER.fullmatch(text):
        number = float(text.replace(",", "."))
        return _Stamp(number / _unix_unit(number, number), 0)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return _Stamp()
    clock, offset = moment.replace(tzinfo=UTC).timestamp(), moment.utcoffset()
    if not -DAY <= clock < LAST_UNIX:
        return _Stamp()
    return _Stamp(clock, math.nan if offset is None else offset.total_seconds())


def _unix_unit(least: float, most: float) -> float:
    """What makes seconds of Unix times in this range, or NaN if they are none."""
    return next(
        (unit for unit in _UNIX_UNITS if _FIRST_UNIX < least / unit <= most / unit < LAST_UNIX), math.nan
    )


def _spelt_stamp(text: str) -> _Stamp:
    match = _DATE.match(text := _respelt(text))
    clock = _time_of_day(text[match.end() :]) if match else None
    return clock._replace(day=match[1]) if match and clock else _Stamp()


def _start_of_range(text: str) -> str:
    """A reading for "05:00 to 06:00" counts from its start."""
    return _END_OF_RANGE.sub(lambda end: end[1] or "", text)


def _respelt(text: str) -> str:
    """With the date in English, and before the time of day."""
    text = _start_of_range(text)
    if match := _DAY_MONTH_YEAR.match(text):
        months = (month for month, starts in _MONTHS.items() if match[2].lower().startswith(starts))
        return next((f"{match[1]} {month} {text[match.end() :]}" for month in months), text)
    for pattern, respelling in _RESPELLINGS:
        if match := pattern.match(text):
            return match.expand(respelling) + text[match.end() :]
    return text


@lru_cache(maxsize=100_000)
def _time_of_day(text: str) -> _Stamp | None:
    if re.fullmatch(r"\d{4}|\d{6}|\d\d-\d\d-\d\d", text):  # as in the names of files
        text = ":".join(re.findall(r"\d\d", text))
    match = _TIME.fullmatch(text or "0")
    if match is None:
        return None
    hour, minute, second, half, zone, offset_hours, offset_minutes = match.groups("")
    hours = int(hour) % 12 + 12 * (half.lower() == "p") if half else int(hour)
    seconds = HOUR * hours + MINUTE * int(minute or 0) + float(re.sub("[,:]", ".", second) or 0)
    offset = HOUR * _ABBREVIATIONS.get(zone.upper(), math.nan)
    if offset_hours:
        offset = HOUR * int(offset_hours) + MINUTE * int(offset_hours[0] + (offset_minutes or "0"))
    return _Stamp(seconds, offset) if seconds <= DAY and int(minute or 0) < 60 else None


class RowTimes(NamedTuple):
    """The Unix time of each row, or NaN. When the clocks go back, an hour of local times comes twice."""

    seconds: Floats
    repeats_after: Floats  # for a row whose pass through that hour is not yet known, the hour's length

    def resolve_repeated_hour(self, rows: Ints, *, are_one_series: bool) -> None:
        """Move the rows of its second pass an hour on, if the order of these rows shows where that starts."""
        unsettled = np.flatnonzero(self.repeats_after[rows])
        for run in np.split(unsettled, np.flatnonzero(np.diff(unsettled) > 1) + 1) if len(unsettled) else ():
            before, after = self.seconds[rows.take([run[0] - 1, run[-1] + 1], mode="clip")]
            ordered = rows[run[::-1] if before > after else run]  # the newest row may be first
            steps = np.diff(self.seconds[ordered])
            if np.count_nonzero(steps < 0) == 1:
                later = ordered[np.argmax(steps < 0) + 1 :]
            elif are_one_series and len(steps) % 2 and np.all(steps[::2] == 0) and np.all(steps[1::2] > 0):
                later = ordered[1::2]  # each time stands twice in a row
            else:
                continue
            self.seconds[later] += self.repeats_after[later]
            self.repeats_after[ordered] = 0


class Times:
    """Gathers a column of times, a chunk at a time."""

    def __init__(self) -> None:
        self.dates = Vocabulary({"": 0})  # those that wait for the order of day and month
        self.has_local = False  # whether any time has no zone of its own
        self._chunks: list[tuple[Floats, Floats | float, Ids | int]] = []  # as a _Stamp's three fields

    def add_clock(self, clock: Floats, offset: Floats | float, days: Ids | int = 0) -> None:
        clock = np.where((clock >= -DAY) & (clock < LAST_UNIX), clock, np.nan)
        self.has_local = self.has_local or bool(np.any(np.isnan(offset) & ~np.isnan(clock)))
        self._chunks.append((clock, offset, days))

    def add_unix(self, numbers: Floats) -> bool:
        """Add them if they are all Unix times in one unit."""
        unit = _unix_unit(numbers.min(), numbers.max())
        are_dates = _COMPACT.fullmatch(f"{numbers[0]:.0f}") or _are_hours(map("{:.0f}".format, numbers))
        if math.isnan(unit) or are_dates:
            return False
        self.add_clock(numbers / unit, 0)
        return True

    def add(self, cells: Sequence[str]) -> None:
        if self._add_iso(cells) or ((numbers := all_numbers(cells)) is not None and self.add_unix(numbers)):
            return
        if _are_hours(cells):
            cells = [f"{cell.strip()}00" for cell in cells]
        different = Vocabulary()
        positions = different.numbers(cells)
        clocks, offsets, days = zip(*map(_stamp, different), strict=True)
        clock, offset = np.array([clocks, offsets], float)[:, positions]
        self.add_clock(clock, offset, self.dates.numbers(days)[positions])

    def _add_iso(self, cells: Sequence[str]) -> bool:
        """NumPy reads ISO 8601 ten times faster than Python, but takes no zone and is lax about the rest."""
        if not (first := _ISO.fullmatch(cells[0])):
            return False
        text, ending = "\n".join(cells) + "\n", f"{first['zone'] or ''}\n"
        clocks = text.split(ending)[:-1]
        shapes = set(text.translate(_DIGITS_AS_ZERO).split(ending.translate(_DIGITS_AS_ZERO))[:-1])
        if len(clocks) != len(cells) or not all(
            (iso := _ISO.fullmatch(each)) and not iso["zone"] for each in shapes
        ):
            return False
        try:
            moments = np.array(clocks, "datetime64[us]")
        except ValueError:
            return False
        self.add_clock(moments.astype(np.int64) / 1e6, _stamp(cells[0]).offset)
        return True

    def finish(self, order: str, zone: tzinfo | None) -> RowTimes:
        days = (_calendar_day(text, order) if text else _EPOCH.date() for text in self.dates)
        midnights = np.array([(day - _EPOCH.date()).total_seconds() if day else math.nan for day in days])
        clock = np.concatenate([clock + midnights[day] for clock, _, day in self._chunks])
        offset = np.concatenate([np.broadcast_to(offset, len(clock)) for clock, offset, _ in self._chunks])
        times = RowTimes(clock - offset, np.zeros(len(clock)))
        if self.has_local:
            local = np.isnan(offset) & ~np.isnan(clock)
            times.seconds[local], times.repeats_after[local] = Calendar(zone).moments(clock[local])
            times.resolve_repeated_hour(np.arange(len(clock)), are_one_series=False)
        return times


def _are_hours(cells: Iterable[str]) -> bool:
    """One cell like 2026031605 could be a Unix time, but a run of Unix times is not all dates and hours."""
    return all(map(_COMPACT_HOUR.fullmatch, cells))
