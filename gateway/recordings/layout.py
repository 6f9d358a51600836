"""What the columns of a table of readings are: which name a series, and which hold its values.

A column does so if, without it, a series would have several readings at one time, or would take turns
between the column's labels from one reading to the next.
"""

import re
from dataclasses import dataclass

import numpy as np

from gateway.config.ingest import Recordings
from gateway.core.arrays import Floats, Ints
from gateway.core.sheets import file_error
from gateway.recordings import column_names as named
from gateway.recordings.columns import TableColumn
from gateway.recordings.header import is_data, mostly
from gateway.recordings.table import Table, setting_hint
from gateway.sensors import fields
from gateway.sensors.cells import BLANK
from gateway.sensors.secrets import is_secret
from gateway.sensors.values import is_switch

_SPELLS_A_READING = re.compile(r": -?\d")  # as in "humidity: 40"
_MOST_TRIED = 12  # the time taken grows with the square of this
_FEWEST_TURNS = 4  # for each label; fewer could be steady by chance
_STEADIER = 3  # parting one series by chance makes its steps longer, not this much shorter


def series_numbers(keys: list[TableColumn], rows: int) -> Ints:
    """For each row, a number that it shares with the rows that have the same keys. They count from 0."""
    numbers = np.zeros(rows, np.int64)
    for key in keys:
        numbers = numbers * len(key.labels.names) + key.labels.codes
        if numbers.max() < rows + len(key.labels.names):  # spares a sort
            numbers = (np.cumsum(np.bincount(numbers) > 0) - 1)[numbers]
        else:
            numbers = np.unique(numbers, return_inverse=True)[1]
    return numbers


def is_text(column: TableColumn) -> bool:
    return (
        not np.isfinite(column.cells.numbers).any()
        and bool(column.texts)
        and not mostly(column.texts, is_data)
    )


def could_name_series(column: TableColumn) -> bool:
    """It is mostly filled, with words or whole numbers. A switch or a known quantity is a reading."""
    numbers = column.cells.numbers
    if is_secret(column.name):  # nothing could hide it once it were part of a name
        return False
    if 2 * np.count_nonzero(numbers == BLANK) > len(numbers):  # such as a serial number in the first row
        return False
    words = (text for text in column.texts[:100] if not text.isdecimal())  # devices are numbered 0 and 1 too
    if any(map(is_switch, words)) or (not is_text(column) and fields.is_quantity(column.name)):
        return False
    if mostly(column.texts, _SPELLS_A_READING.search):
        return False
    if column.name in named.POSITION:
        return True
    has_fractions = mostly(column.texts, lambda text: is_data(text) and not text.isdecimal())
    return not has_fractions and bool(np.all(numbers[np.isfinite(numbers)] % 1 == 0))


def splits(column: TableColumn, keys: list[TableColumn]) -> bool:
    rows = len(column.cells.numbers)
    return bool(series_numbers([*keys, column], rows).max() > series_numbers(keys, rows).max())


def count_clashes(keys: list[TableColumn], seconds: Floats) -> int:
    """How many rows have the series and the time of an earlier row."""
    series = series_numbers(keys, len(seconds))
    order = np.lexsort((seconds, series))
    return int(np.count_nonzero((np.diff(series[order]) == 0) & (np.diff(seconds[order]) == 0)))


def telling_columns(
    keys: list[TableColumn], columns: list[TableColumn], seconds: Floats, may_take_turns: list[TableColumn]
) -> list[TableColumn]:
    """Those of `columns` that are needed beside `keys`.

    A reading may change at every row too, so a column that is not in `may_take_turns` must also start
    again from an earlier time with each of its labels.
    """
    found: list[TableColumn] = []
    for column in filter(is_text, columns):
        known = keys + found
        if _is_candidate(column) and splits(column, known):
            takes_turns = _takes_turns(known, column, seconds)
            if takes_turns and (column in may_take_turns or _starts_again(known, column, seconds)):
                found.append(column)
    return found + _parting_clashes(keys + found, columns, seconds)


def parts_levels(
    keys: list[TableColumn], column: TableColumn, columns: list[TableColumn], seconds: Floats
) -> bool:
    """Whether its labels take turns, and some reading jumps with them but is steady under each one."""
    if not (_is_candidate(column) and splits(column, keys) and _takes_turns(keys, column, seconds)):
        return False
    if _FEWEST_TURNS * column.variety > len(seconds):
        return False
    measured = [each.cells.numbers for each in columns if each is not column and not is_text(each)]
    mixed, parted = (series_numbers(each, len(seconds)) for each in (keys, [*keys, column]))
    return any(
        0 < _STEADIER * _mean_step(numbers, parted, seconds) < _mean_step(numbers, mixed, seconds)
        for numbers in measured[:_MOST_TRIED]
    )


def _mean_step(numbers: Floats, series: Ints, seconds: Floats) -> float:
    order = np.lexsort((seconds, series))
    order = order[np.isfinite(numbers[order])]
    steps = np.abs(np.diff(numbers[order]))[np.diff(series[order]) == 0]
    return float(steps.mean()) if len(steps) else 0


def _is_candidate(column: TableColumn) -> bool:
    """It varies, and its labels have two rows each or more."""
    filled = int(np.count_nonzero(column.cells.numbers != BLANK))
    return could_name_series(column) and 1 < column.variety <= filled // 2


def _parting_clashes(
    keys: list[TableColumn], columns: list[TableColumn], seconds: Floats
) -> list[TableColumn]:
    """The fewest columns that part the rows that share a time, words before numbers."""
    clashes = count_clashes(keys, seconds) if columns else 0
    # In a table with no key yet, a few shared times only show that its clock is coarse.
    if clashes < (2 if keys else len(seconds) / 3):
        return []
    candidates = [each for each in columns if each not in keys and _is_candidate(each)]
    needed = sorted(candidates, key=is_text, reverse=True)[:_MOST_TRIED]
    fewest = count_clashes(keys + needed, seconds)  # rows that were written twice remain
    for column in needed[::-1]:
        fewer = [each for each in needed if each is not column]
        if count_clashes(keys + fewer, seconds) == fewest:
            needed = fewer
    # Readings part some rows by chance. Only names part nine in ten, and leave series of some length.
    series = series_numbers(keys + needed, len(seconds)).max() + 1
    are_names = 10 * fewest <= clashes and 2 * series <= len(seconds)
    return needed if are_names and _always_clash(keys, needed, clashes) else []


def _always_clash(keys: list[TableColumn], needed: list[TableColumn], clashes: int) -> bool:
    """Whether at least half of the rows of the series that `needed` would add clash."""
    rows = len((keys + needed)[0].cells.numbers)
    before, after = series_numbers(keys, rows), series_numbers(keys + needed, rows)
    longest = np.zeros(before.max() + 1, np.int64)
    np.maximum.at(longest, before, np.bincount(after)[after])
    return bool(2 * clashes >= rows - longest.sum())


def _steps_back(keys: list[TableColumn], seconds: Floats) -> int:
    """How often a series goes against the file's own direction of time."""
    series = series_numbers(keys, len(seconds))
    order = np.argsort(series, kind="stable")
    steps = np.diff(seconds[order])[np.diff(series[order]) == 0]
    return int(min(np.count_nonzero(steps < 0), np.count_nonzero(steps > 0)))


def _starts_again(keys: list[TableColumn], column: TableColumn, seconds: Floats) -> bool:
    return _steps_back(keys, seconds) > 0 and _steps_back([*keys, column], seconds) == 0


def _takes_turns(keys: list[TableColumn], column: TableColumn, seconds: Floats) -> bool:
    """In order of time, the label changes at most rows of the series in which it changes at all."""
    series = series_numbers(keys, len(seconds))
    order = np.lexsort((seconds, series))
    later = series[order][1:]
    same_series = np.diff(series[order]) == 0
    changes = same_series & (np.diff(column.labels.codes[order]) != 0)
    return bool(2 * changes.sum() > np.count_nonzero(same_series & np.isin(later, later[changes])))


_RADIO_NAME = ("type", "model", "subtype", "channel", "id")
_NAMES_OF_SERIES = (named.SENSOR, named.DEVICE, named.PLACE, named.MEASURE)
_FEW_IDS = 20  # a short table may well have one row for each sensor


def called(columns: list[TableColumn], purpose: named.Purpose) -> list[TableColumn]:
    return [each for each in columns if each.name in purpose]


def long_keys(
    table: Table, columns: list[TableColumn], seconds: Floats, *, is_certain: bool
) -> list[TableColumn]:
    """The sensor, its owner, and whatever else tells series apart. The last says what is measured."""
    columns = [each for each in columns if not _identifies_a_reading(each, table)]
    by_name = {each.name: each for each in columns}
    if {"domain", "entity_id"} <= by_name.keys() and "." not in "".join(by_name["entity_id"].texts):
        return [by_name["domain"], by_name["entity_id"]]  # as Home Assistant writes to InfluxDB
    sensors = called(columns, named.SENSOR)
    sensors.sort(key=lambda each: (each.name in named.MEASURE, each.name not in named.ENTITY))
    sensors = sensors or called(columns, named.MAYBE_SENSOR)[:1] or called(columns, named.MEASURE)[:1]
    of_what = [each for each in called(columns, named.VALUE) if is_text(each) and not _is_remark(each)]
    sensors = sensors or of_what[:1]
    if not sensors and not is_certain:
        return _keys_with_unknown_names(columns, seconds)
    owners = called(columns, named.DEVICE) or called(columns, named.PLACE) or sensors[:-1]
    keys = [each for each in owners[:1] if each not in sensors[-1:]] + sensors[-1:]
    remarks = called(columns, named.ANNOTATION) + called(columns, named.UNIT)
    others = [each for each in columns if each not in keys + remarks]
    _add_those_that_split(keys, [each for each in others if named.may_name_series(each.name)])
    _add_those_that_split(keys, of_what)
    # An entity id names a whole series, so what takes turns beside it is one of its attributes.
    turning = [] if called(keys, named.ENTITY) else [each for each in others if not _is_remark(each)]
    keys += telling_columns(keys, columns, seconds, may_take_turns=turning)
    if not table.has_header:
        keys = [each for each in columns if each in keys or (is_text(each) and could_name_series(each))]
    keys = keys or [each for each in others if is_text(each)][:1]
    last = ([each for each in of_what if each in keys] or called(keys, named.MEASURE) or sensors or keys)[-1:]
    return [each for each in keys if each not in last] + last


def _identifies_a_reading(column: TableColumn, table: Table) -> bool:
    """An id that hardly repeats is a row's, even where a few are missing or were written twice."""
    is_plain_id = column.name in named.IDENTIFIER and not any(
        column.name in each for each in _NAMES_OF_SERIES
    )
    return column.name in named.ID_OF_A_STATE or (
        is_plain_id and column.variety > max(0.9 * table.rows, _FEW_IDS)
    )


def _keys_with_unknown_names(columns: list[TableColumn], seconds: Floats) -> list[TableColumn]:
    """A value beside nothing but one column of words that take turns is of whatever the word names."""
    others = [each for each in columns if each.name not in named.UNIT]
    unknown = [each for each in others if not (named.may_name_series(each.name) or _is_remark(each))]
    return telling_columns([], unknown, seconds, may_take_turns=unknown) if len(others) == 1 else []


def _is_remark(column: TableColumn) -> bool:
    return column.name in named.CONDITION or column.name in named.ANNOTATION


def wide_keys(
    known: list[TableColumn], table: Table, columns: list[TableColumn], seconds: Floats
) -> list[TableColumn]:
    """The columns that say which device a row is from, after those `known`. Most wide tables have none."""
    repeating = [each for each in called(columns, named.IDENTIFIER) if 2 * each.variety <= table.rows]
    keys = known.copy()
    # A "sensor" that is 0 or 1 is likelier to be a switch than two devices.
    sensors = [each for each in called(columns, named.SENSOR) if not set(each.texts) <= {"0", "1"}]
    _add_those_that_split(keys, called(columns, named.DEVICE) + sensors + repeating)
    others = [each for each in columns if each not in keys]
    # InfluxDB puts the tags among the fields unless the query grouped by them.
    has_loose_tags = known and not table.tags and not any(key.texts for key in known[1:])
    any_may = has_loose_tags or not table.has_header
    likely = [each for each in others if any_may or named.may_name_series(each.name)]
    keys += telling_columns(keys, others, seconds, may_take_turns=likely)
    unknown = [each for each in others if each not in keys and not _is_remark(each)]
    unknown = [each for each in unknown if is_text(each) or named.may_name_series(each.name)]
    keys += [each for each in unknown if parts_levels(keys, each, columns, seconds)][:1]
    return keys[: len(known) + len(columns) - 1] if columns else known  # something must be left to read


def _add_those_that_split(keys: list[TableColumn], columns: list[TableColumn]) -> None:
    for column in filter(could_name_series, columns):
        if splits(column, keys):
            keys.append(column)


def radio_keys(table: Table) -> list[TableColumn]:
    """rtl_433's devices get the names that they have over MQTT, so that an import carries on."""
    by_name = {each.name: each for each in table.columns}
    is_radio = "model" in by_name and "time" in table.names and ("id" in by_name or "channel" in by_name)
    return [by_name[name] for name in _RADIO_NAME if is_radio and name in by_name]


def influx_keys(table: Table) -> list[TableColumn]:
    """InfluxDB says what names a series: its measurement, all its tags, and its field."""
    by_name = {each.name: each for each in table.columns}
    if table.names[:2] == ["name", "tags"] and by_name.keys() != {"name", "tags", "value"}:
        return [by_name[name] for name in ("name", "tags") if name in by_name]
    if (
        table.names[:2] == ["name", "time"]
        and table.shares_file
        and not {"value", "entity_id"} & by_name.keys()
    ):
        return [by_name["name"]] if "name" in by_name else []
    if "_time" not in table.names:
        return []
    if "_value" not in by_name:  # pivoted, with a column for each field
        return [by_name[name] for name in ("_measurement", *table.tags) if name in by_name]
    # From Home Assistant, whose measurement is a unit.
    if {"domain", "entity_id", "_field"} <= by_name.keys():
        return [by_name[name] for name in ("domain", "entity_id", "_field")]
    measurement, field = ([by_name[name]] if name in by_name else [] for name in ("_measurement", "_field"))
    tags = [by_name[name] for name in sorted(by_name) if not name.startswith("_") and not is_secret(name)]
    keys = measurement + [each for each in tags if each.name not in named.UNIT]
    return keys + [each for each in tags if splits(each, keys + field)] + field


# rtl_433 writes these about the transmission.
_ABOUT_THE_RADIO = {"msg", "codes", "mic", "mod", "freq", "freq1", "freq2", "noise", "protocol", "flags"}


@dataclass
class Layout:
    """The part that each column plays."""

    keys: list[TableColumn]  # together they name a row's series
    values: list[TableColumn]
    is_long: bool = False  # the first of `values` is the row's reading, and the last key says of what
    unit: TableColumn | None = None  # of that reading, or of all the values in a wide table

    def describe(self, in_folder: bool) -> str:
        keys = ", ".join(repr(each.name) for each in self.keys) or ("the file" if in_folder else "")
        if not self.values:
            return f"sensors named by {keys or 'the file'}, each on from a start to an end"
        is_one = self.is_long or len(self.values) == 1
        values = (
            f"values from {self.values[0].name!r}" if is_one else f"{len(self.values):,} columns of values"
        )
        return f"{'sensors' if self.is_long else 'devices'} named by {keys}; {values}" if keys else values


def layout_of(table: Table, seconds: Floats, settings: Recordings) -> Layout:
    keys = list(map(table.column, settings.sensor_column))
    values = list(map(table.column, settings.value_column))
    if not (keys or settings.layout):
        keys = influx_keys(table) or radio_keys(table)
    rest = [each for each in table.columns if each not in keys + values and not is_row_id(each, table)]
    if not (table.has_header or keys or values):
        rest = _without_descriptions(rest)
    # Outside InfluxDB 2, such keys name a device, even if one of its fields is called "value".
    name_devices = keys and not settings.sensor_column and "_value" not in table.names
    may_be_long = settings.layout != "wide" and not name_devices
    if may_be_long and (value := _only_value(table, rest, values, settings)):
        others = [each for each in rest if each is not value]
        is_certain = settings.layout == "long" or not table.has_header
        if keys := keys or long_keys(table, others, seconds, is_certain=is_certain):
            return _long(value, keys, others, reads_beside=not values)
    if settings.layout == "long":
        hint = setting_hint("sensor_column", "NAME")
        raise file_error(table.path, f"no column names the sensors. Give {hint}.")
    if table.times and not (settings.layout or settings.sensor_column or radio_keys(table)):
        keys = wide_keys(keys, table, rest + values, seconds)
    unread = _ABOUT_THE_RADIO if radio_keys(table) else set()
    rest = [each for each in rest if each not in keys and each.name not in unread and not _marks_events(each)]
    # Where a row is one sensor's, as with a mean, a least and a greatest value, they share its unit.
    units = called(rest, named.UNIT) if called(keys, named.SENSOR) or len(rest) == 2 else []
    units = [each for each in units if is_text(each)]
    return Layout(keys, values or [each for each in rest if each not in units], unit=next(iter(units), None))


def _marks_events(column: TableColumn) -> bool:
    """A HOBO logger has a column for each thing that is done to it, such as being plugged in."""
    return column.texts == ["Logged"]


def _without_descriptions(columns: list[TableColumn]) -> list[TableColumn]:
    """A sensor's name and its value, if all else is words that never vary for a sensor, such as its room."""
    if len(columns) < 3 or not (is_text(columns[0]) and could_name_series(columns[0])):
        return columns
    varying = [each for each in columns[1:] if not is_text(each) or splits(each, columns[:1])]
    return [columns[0], *varying] if len(varying) == 1 and varying[0] is not columns[-1] else columns


def _only_value(
    table: Table, rest: list[TableColumn], given: list[TableColumn], settings: Recordings
) -> TableColumn | None:
    """The column that holds each row's reading, if the table might be long."""
    if given:
        return given[0] if len(given) == 1 else None
    if candidates := called(rest, named.VALUE):
        # A state may remark on a value, and FHEM's "reading" says what the value is of.
        return min(candidates, key=lambda each: (each.name in named.STATE, is_text(each)))
    follows_names = len(rest) > 1 and all(is_text(each) and could_name_series(each) for each in rest[:-1])
    is_last = settings.layout == "long" or (follows_names and table.times and not table.has_header)
    return rest[-1] if rest and is_last else None


def interval_layout(table: Table, settings: Recordings, duration: TableColumn | None) -> Layout | None:
    """Each row is a spell of whatever its columns name. None if the rows only hold measurements."""
    columns = [each for each in table.columns if each is not duration and not is_row_id(each, table)]
    value = (list(map(table.column, settings.value_column)) or called(columns, named.VALUE))[:1]
    others = [each for each in columns if each not in value]
    naming = [each for each in others if each.name in named.SENSOR or each.name in named.IDENTIFIER]
    texts = [each for each in others if is_text(each) and each.name not in named.UNIT]
    keys = list(map(table.column, settings.sensor_column)) or naming[:1] or texts[:1]
    if not (keys or table.has_header):
        keys = [each for each in others if could_name_series(each)][:1]
    if not keys and (settings.layout or not columns):
        return Layout([], value, True)
    measures = [each for each in others if not is_text(each) and not named.may_name_series(each.name)]
    if not keys or (not value and any(fields.is_quantity(each.name) for each in measures)):
        return None
    for column in others:
        is_name = named.may_name_series(column.name) and not settings.sensor_column
        if is_name and column.name not in named.ANNOTATION and splits(column, keys):
            keys.insert(0, column)
    return Layout(keys, value, True, next(iter(called(others, named.UNIT)), None))


def is_row_id(column: TableColumn, table: Table) -> bool:
    """It is named like one, has no fractions, and no two rows share it."""
    name = column.name
    if name not in named.ROW_ID or name in named.SENSOR or name in named.DEVICE or name in named.PLACE:
        return False
    is_whole = bool(np.all(np.nan_to_num(column.cells.numbers, posinf=0, neginf=0) % 1 == 0))
    return is_whole and column.variety == table.rows > 1 and not radio_keys(table)


def _long(
    value: TableColumn, keys: list[TableColumn], others: list[TableColumn], *, reads_beside: bool
) -> Layout:
    others = [each for each in others if each not in keys]
    # Beside a state there may be measures too, as for a thermostat in Home Assistant's history.
    beside = [each for each in others if each.name not in named.PLACE and not fields.is_diagnostic(each.name)]
    beside = [each for each in beside if each.name not in named.ABOUT_A_STATE and each.name not in named.UNIT]
    values = [value, *beside] if reads_beside and value.name in named.STATE else [value]
    return Layout(keys, values, True, next(iter(called(others, named.UNIT)), None))
