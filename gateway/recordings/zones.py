"""Time zones as files name them, and local times as Unix times."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from gateway.core.arrays import Floats

HOUR = 3_600
EPOCH = datetime(1970, 1, 1)
# Hours east of UTC. CST, IST and BST each mean several zones, so the configured zone stands for them.
ABBREVIATIONS = {
    **{"UTC": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2},
    **{"EEST": 3, "MSK": 3, "JST": 9, "KST": 9, "AWST": 8, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
    **{"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "HST": -10},
}
_OFFSET = re.compile(r"(?i)(?:UTC|GMT) ?([-+\u2212]) ?([01]?\d)(?::?([0-5]\d))?(?!\d)")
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
    if offset := _OFFSET.search(text):
        east = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(east if offset[1] == "+" else -east)
    words = re.findall(r"[A-Za-z]{3,}", re.sub("(?i)utc|gmt", " UTC ", text))
    hours = {ABBREVIATIONS[word] for word in words if word in ABBREVIATIONS}
    # "EST/EDT" follows daylight saving, which no single offset does.
    return (timezone(timedelta(hours=min(hours))) if any(hours) else UTC) if len(hours) == 1 else None


def unix_times(local: Floats, zone: tzinfo | None) -> Floats:
    """`local` counts the seconds on a wall clock since 1970, in the order of the file's rows.

    When the clocks go back an hour comes twice. Its second pass starts where the rows step back in time.
    """
    quarters, positions = np.unique(local // _QUARTER * _QUARTER, return_inverse=True)

    def offsets(fold: int) -> Floats:
        walls = (
            (EPOCH + timedelta(seconds=each)).replace(tzinfo=zone, fold=fold) for each in quarters.tolist()
        )
        east: Floats = quarters - np.fromiter(map(datetime.timestamp, walls), np.float64, len(quarters))
        return east[positions]

    first, second = offsets(0), offsets(1)
    twice = np.flatnonzero(first > second)
    for rows in np.split(twice, np.flatnonzero(np.diff(twice) > 1) + 1):
        steps = np.diff(local[rows])
        if len(steps) == 1 and not steps[0] and 1 < rows[-1] < len(local) - 1:  # hourly rows
            steps = local[rows[:1] - 1] - local[rows[:1]]
        rising = len(rows) and local[max(rows[0] - 1, 0)] <= local[min(rows[-1] + 1, len(local) - 1)]
        turns = np.flatnonzero(steps < 0 if rising else steps > 0)
        if len(turns) == 1:
            later = rows[turns[0] + 1 :] if rising else rows[: turns[0] + 1]
            first[later] = second[later]
    return local - first
