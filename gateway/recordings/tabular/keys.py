"""Which columns name a row's series. Their names are asked first, and then `telling` asks the rows."""

from gateway.core.arrays import Floats
from gateway.recordings.columns import TableColumn
from gateway.recordings.tabular import column_names as named
from gateway.recordings.tabular.table import Table
from gateway.recordings.tabular.telling import (
    could_name_series,
    is_text,
    parts_levels,
    splits,
    telling_columns,
)
from gateway.sensors.secrets import is_secret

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
