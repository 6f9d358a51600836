"""What each column of a table is, judged from its name and its first rows."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from gateway.core import sheets
from gateway.core.sheets import file_error
from gateway.recordings import times
from gateway.sensors import fields

_TIME = fields.Names(["time*", "date*", "ts", "tst", "epoch*", "unix*", "last_changed", "last_updated", "at"])
_VALUE = re.compile(r"(?i)_?(value|val|state|status|reading|payload|(sensor|numeric)[ _]?value)( ?[(\[].*)?")
_STATE = re.compile(r"(?i)state|status")
_ID = r"([ _-]?(id|name))?"
_SENSOR = re.compile(
    rf"(?i)_?(entity|sensor|statistic|metric|measurement|field|variable|parameter|topic|tag){_ID}"
)
_LOOSE_SENSOR = re.compile(
    rf"(?i)(name|id|key|item|type|channel|point|signal|quantity|property|attribute){_ID}"
)
_DEVICE = re.compile(rf"(?i)(device|node|mote|host|station|machine){_ID}")
_PLACE = re.compile(rf"(?i)(location|room|zone|site|area){_ID}")
_UNIX = re.compile(r"[12]\d{9}(\d{3})*(\.\d+)?")
_TITLE_ROWS = 30


@dataclass
class Layout:
    names: list[str]
    time: list[int]  # one column, or a date and a time of day
    device: list[int]  # the columns that say whose reading a row is
    field: list[int]  # and of what, in a file with a reading on each row
    values: list[int]  # in such a file, the first is that reading

    @property
    def keys(self) -> list[int]:
        return self.device + self.field

    @property
    def reading(self) -> str | None:
        return self.names[self.values[0]] if self.field else None

    @property
    def unused(self) -> list[str]:
        used = {*self.time, *self.keys, *self.values}
        return [name for at, name in enumerate(self.names) if name and at not in used]


def _is_data(cell: str) -> bool:
    return bool(sheets.decimal_marks(cell)) or times.is_date(cell) or times.is_time(cell)


def find_header(path: Path, rows: list[list[str]]) -> int:
    """Titles and notes may stand above it. It is about as full as the rows below, and starts with a name."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows[: 2 * _TITLE_ROWS]]
    width = Counter(len(row) for row in rows[: 2 * _TITLE_ROWS] if any(row)).most_common(1)[0][0]
    fullest = min(width, max(map(len, filled)))
    for position, cells in enumerate(filled[:_TITLE_ROWS]):
        if 3 * len(cells) >= 2 * fullest and not _is_data(cells[0]) and not any(map(times.is_date, cells)):
            if any(len(above) >= fullest and _is_data(above[0]) for above in filled[:position]):
                break
            return position
    raise file_error(path, "no row names the columns. Start the file with a line like: time,temperature,door")


def column_names(path: Path, header: list[str], body: list[list[str]]) -> list[str]:
    names = [sheets.tidy(name) for name in header]
    longer = [row for row in body if len(row) == len(names) + 1 and row[-1].strip()]
    if 2 * len(longer) > len(body):
        # R writes no name above its row names.
        if len({row[0] for row in longer}) < len(longer) or (
            names[0] in _TIME and not times.is_date(longer[0][1])
        ):
            raise file_error(path, f"its rows have {len(names) + 1} cells under {len(names)} column names.")
        names.insert(0, "")
    repeated = [name for name, count in Counter(filter(None, names)).items() if count > 1]
    if repeated:
        raise file_error(path, f"two columns are named {repeated[0]!r}. Rename one of them.")
    return names


def layout_of(names: list[str], body: list[list[str]]) -> Layout:
    columns = [list(map(sheets.tidy, column)) for column in zip(*body, strict=True)]
    time = _time_columns(names, columns)
    rest = [at for at, name in enumerate(names) if name and at not in time]

    def named(pattern: re.Pattern[str]) -> list[int]:
        return [at for at in rest if pattern.fullmatch(names[at])]

    def varies(at: int) -> bool:
        return len(set(columns[at])) > 1

    def repeats(at: int) -> bool:
        return len(set(columns[at])) < len(body) or not _mostly(columns[at], str.isdigit)

    value, device, place = named(_VALUE)[:1], named(_DEVICE)[:1], named(_PLACE)[:1]
    sensor = named(_SENSOR)[:2] or list(filter(repeats, named(_LOOSE_SENSOR)))[:1]
    if value and sensor:
        owner = device or place or sensor[:-1]
        # Beside a state there may be measures too, as for a thermostat in Home Assistant's history.
        others = [at for at in rest if at not in value + owner + sensor + place]
        beside = (
            [at for at in others if not fields.is_diagnostic(names[at])] if named(_STATE) == value else []
        )
        return Layout(names, time, owner, sensor[-1:], value + beside)
    keys = list(filter(varies, device or named(_SENSOR)[:1])) if time else []
    if time and not keys:
        keys = _tells_rows_apart(columns, time, [at for at in rest if at in place or _is_text(columns[at])])
    return Layout(names, time, keys, [], [at for at in rest if at not in keys])


def _mostly(cells: list[str], test: Callable[[str], bool]) -> bool:
    filled = [cell for cell in cells[:100] if cell]
    return bool(filled) and 2 * sum(map(test, filled)) >= len(filled)


def _is_text(cells: list[str]) -> bool:
    return not _mostly(cells, _is_data)


def _time_columns(names: list[str], columns: list[list[str]]) -> list[int]:
    named_first = sorted(range(len(names)), key=lambda at: names[at] not in _TIME)
    for at in named_first:
        cells = columns[at]
        if _mostly(cells, times.is_date) or (names[at] in _TIME and _mostly(cells, _is_moment)):
            clocks = [other for other in named_first if _mostly(columns[other], times.is_time)]
            dates_only = _mostly(cells, lambda cell: not times.has_time(cell))
            return [at, *clocks[:1]] if dates_only else [at]
    return [0] if _is_unix_time(columns[0]) else []


def _is_unix_time(cells: list[str]) -> bool:
    """Whatever its name, a first column that rises through Unix times holds times."""
    return all(map(_UNIX.fullmatch, cells)) and cells == sorted(cells) and cells[0] != cells[-1]


def _is_moment(cell: str) -> bool:
    return times.read_time(cell, None) > 0


def _tells_rows_apart(columns: list[list[str]], time: list[int], candidates: list[int]) -> list[int]:
    """Where rows share their times, the column that differs between them names a device."""
    moments = list(zip(*(columns[at] for at in time), strict=True))
    if 3 * len(set(moments)) > 2 * len(moments):
        return []
    telling = (at for at in candidates if len(set(zip(moments, columns[at], strict=True))) == len(moments))
    return [at for at in telling if 2 * len(set(columns[at])) <= len(moments)][:1]
