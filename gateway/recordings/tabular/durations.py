"""A column that says how long each row's spell lasts."""

import re

import numpy as np

from gateway.config.ingest import Recordings
from gateway.core import sheets
from gateway.core.arrays import Floats
from gateway.recordings.columns import TableColumn
from gateway.recordings.tabular import column_names as named
from gateway.recordings.tabular.table import Table

_SECONDS_IN = {
    **dict.fromkeys(("ms", "milliseconds"), 0.001),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3_600),
    **dict.fromkeys(("d", "day", "days"), 86_400),
}
_LONGEST = 366 * 86_400  # beyond this are only fill values, such as 4294967295
_CLOCK = re.compile(r"(\d+):(\d\d):(\d\d(?:\.\d+)?)$")
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?) ?([a-z]*)")


def duration_column(table: Table, settings: Recordings) -> TableColumn | None:
    """Beside a plain time, a duration may be a reading like any other. Beside a start, it is not."""
    has_start = any(name in named.START for name in table.names)
    durations = (each for each in table.columns if each.name in named.DURATION)
    may_last = settings.layout == "intervals" or (has_start and not settings.layout)
    return next(durations, None) if len(table.times) == 1 and may_last else None


def unit_of(column: TableColumn) -> str:
    """Of its plain numbers: the one in its name, or else seconds."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name).lower())
    return next((word for word in [*words, column.unit] if word in _SECONDS_IN), None) or "seconds"


def seconds_of(column: TableColumn, decimal: str) -> Floats:
    codes, texts = column.labels
    unit = unit_of(column)
    seconds: Floats = np.array([_seconds(sheets.plain_number(text, decimal), unit) for text in texts])[codes]
    return seconds


def _seconds(text: str, unit: str) -> float:
    """From 90, 1h 30m, 01:30:00 or pandas's "0 days 01:30:00". Anything else lasts no time."""
    text = _CLOCK.sub(r"\1h \2m \3s", text.lower())
    seconds = sum(float(number) * _SECONDS_IN.get(own or unit, 0) for number, own in _AMOUNT.findall(text))
    return seconds if seconds < _LONGEST else 0
