"""What the columns of a table of readings are: which name a series, and which hold its values."""

from dataclasses import dataclass

import numpy as np

from gateway.config.recordings import Recordings
from gateway.core.arrays import Floats
from gateway.core.sheets import file_error
from gateway.recordings import column_names as named
from gateway.recordings.columns import Column
from gateway.recordings.table import Table, setting_hint
from gateway.recordings.telling import could_name_series, is_text, splits, telling_columns
from gateway.sensors import fields

# rtl_433 names a device by these, as it does over MQTT, and describes the radio in the others.
_RADIO_NAME = ("type", "model", "subtype", "channel", "id")
_ABOUT_THE_RADIO = {"msg", "codes", "mic", "mod", "freq", "freq1", "freq2", "noise", "protocol", "flags"}


@dataclass
class Layout:
    """The part that each column plays."""

    keys: list[Column]  # together they name a row's series
    values: list[Column]
    is_long: bool = False  # the first of `values` is the row's reading, and the last key says of what
    unit: Column | None = None  # of that reading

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
    given_keys = list(map(table.column, settings.sensor_column))
    given_values = list(map(table.column, settings.value_column))
    rest = [each for each in table.columns if each not in given_keys + given_values]
    rest = [each for each in rest if not is_row_id(each, table)]
    reading = given_values if len(given_values) == 1 else [] if given_values else _named(rest, named.VALUE)
    if not reading and not given_values and (settings.layout == "long" or not table.has_header):
        reading = rest[-1:] if settings.layout == "long" or len(rest) + len(given_keys) == 2 else []
    if reading and settings.layout != "wide":
        # Where both exist, a state is a remark on the value.
        value = min(reading, key=lambda each: each.name in named.STATE)
        others = [each for each in rest if each is not value]
        if keys := given_keys or _long_keys(table, others, seconds, settings.layout == "long"):
            return _long(value, keys, [] if given_values else others, _named(others, named.UNIT))
    if settings.layout == "long":
        raise file_error(
            table.path, f"no column names the sensors. Give {setting_hint('sensor_column', 'NAME')}."
        )
    keys = given_keys or (_wide_keys(table, rest, seconds) if table.times and not settings.layout else [])
    if _radio_name(table):
        rest = [each for each in rest if each.name not in _ABOUT_THE_RADIO]
    return Layout(keys, given_values or [each for each in rest if each not in keys])


def interval_layout(table: Table, settings: Recordings) -> Layout | None:
    """Each row is a spell of whatever its columns name. None if the rows only hold measurements."""
    columns = [each for each in table.columns if not is_row_id(each, table)]
    value = (list(map(table.column, settings.value_column)) or _named(columns, named.VALUE))[:1]
    others = [each for each in columns if each not in value]
    naming = [each for each in others if each.name in named.SENSOR or each.name in named.IDENTIFIER]
    texts = [each for each in others if is_text(each) and each.name not in named.UNIT]
    keys = list(map(table.column, settings.sensor_column)) or naming[:1] or texts[:1]
    if not keys and settings.layout:
        return Layout([], value, True)
    measures = [each for each in others if not is_text(each) and not named.may_hold_names(each.name)]
    if not keys or (not value and any(fields.is_quantity(each.name) for each in measures)):
        return None
    for column in others:
        is_name = named.may_hold_names(column.name) and not settings.sensor_column
        if is_name and column.name not in named.ANNOTATION and splits(column, keys):
            keys.insert(0, column)
    return Layout(keys, value, True, next(iter(_named(others, named.UNIT)), None))


def is_row_id(column: Column, table: Table) -> bool:
    """It is named like one, and no two rows share it. With few rows, it must be a plain id or number."""
    name = column.name
    if name not in named.ROW_ID or name in named.SENSOR or name in named.DEVICE or name in named.PLACE:
        return False
    is_whole = bool(np.all(np.nan_to_num(column.cells.numbers, posinf=0, neginf=0) % 1 == 0))
    return is_whole and column.variety == table.rows > 1 and not _radio_name(table)


def _named(columns: list[Column], purpose: named.Purpose) -> list[Column]:
    return [each for each in columns if each.name in purpose]


def _long(value: Column, keys: list[Column], others: list[Column], units: list[Column]) -> Layout:
    # Beside a state there may be measures too, as for a thermostat in Home Assistant's history.
    beside = [
        each
        for each in others
        if value.name in named.STATE
        and not (each in keys or each.name in named.PLACE or fields.is_diagnostic(each.name))
    ]
    return Layout(keys, [value, *beside], True, units[0] if units else None)


def _long_keys(table: Table, columns: list[Column], seconds: Floats, is_certain: bool) -> list[Column]:
    """The columns that are named like a sensor and its owner, and then any that tell more series apart."""
    sensors = _named(columns, named.SENSOR)
    sensors.sort(key=lambda each: (each.name in named.MEASURE, each.name not in named.ENTITY))
    sensors = sensors or _named(columns, named.MAYBE_SENSOR)[:1] or _named(columns, named.MEASURE)[:1]
    if not sensors and not is_certain and table.has_header:
        return []
    owners = _named(columns, named.DEVICE) or _named(columns, named.PLACE) or sensors[:-1]
    keys = [each for each in owners[:1] if each not in sensors[-1:]] + sensors[-1:]
    if domains := [each for each in columns if each.name == "domain" and _named(sensors, named.ENTITY)]:
        keys = [domains[0], sensors[0], *sensors[1:][-1:]]  # Home Assistant's entity ids, kept by InfluxDB
    remarks = (named.ANNOTATION, named.UNIT)
    others = [each for each in columns if each not in keys and not any(each.name in r for r in remarks)]
    are_tags = "_value" in table.names
    for column in others:
        if (
            (are_tags or named.may_hold_names(column.name))
            and could_name_series(column)
            and splits(column, keys)
        ):
            keys.append(column)
    keys += telling_columns(keys, others, seconds, may_take_turns=others)
    if not keys and (is_certain or not table.has_header):
        keys = [each for each in others if is_text(each) and could_name_series(each)][:1]
    last = (_named(keys, named.MEASURE) or sensors or keys)[-1:]
    return domains + [each for each in keys if each not in last + domains] + last


def _wide_keys(table: Table, columns: list[Column], seconds: Floats) -> list[Column]:
    if radio := _radio_name(table):
        return radio
    keys: list[Column] = []
    for purpose in (named.DEVICE, named.SENSOR, named.IDENTIFIER):
        for column in _named(columns, purpose):
            is_certain = purpose is not named.IDENTIFIER or 2 * column.variety <= table.rows
            if (
                is_certain
                and len(keys) + 1 < len(columns)
                and could_name_series(column)
                and splits(column, keys)
            ):
                keys.append(column)
    others = [each for each in columns if each not in keys]
    likely = [each for each in others if named.may_hold_names(each.name) or not table.has_header]
    return keys + (telling_columns(keys, others, seconds, may_take_turns=likely) if len(others) > 1 else [])


def _radio_name(table: Table) -> list[Column]:
    by_name = {each.name: each for each in table.columns}
    is_radio = "model" in by_name and "time" in table.names and ("id" in by_name or "channel" in by_name)
    return [by_name[name] for name in _RADIO_NAME if is_radio and name in by_name]
