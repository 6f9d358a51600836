"""What the columns of a table of readings are: which name a series, and which hold its values."""

from dataclasses import dataclass

import numpy as np

from gateway.config.ingest import Recordings
from gateway.core.arrays import Floats
from gateway.core.sheets import file_error
from gateway.recordings.columns import TableColumn
from gateway.recordings.tabular import column_names as named
from gateway.recordings.tabular.keys import called, influx_keys, long_keys, radio_keys, wide_keys
from gateway.recordings.tabular.table import Table, setting_hint
from gateway.recordings.tabular.telling import could_name_series, is_text, splits
from gateway.sensors import fields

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
