"""Time zones as files name them, and local times as Unix times."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from gateway.core.arrays import Floats, Ints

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
