"""What the columns of a table of readings are: which name a series, and which hold its values.

The columns that name a series are its keys. Their names are asked first. Then the rows are: a column is a key
if, without it, a series would have several readings at one time, or would alternate between its labels.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from gateway.config.ingest import Recordings
from gateway.core.arrays import Bools, Floats, Ints
from gateway.core.sheets import file_error, setting_hint
from gateway.recordings import column_names as named
from gateway.recordings.columns import TableColumn, is_data, mostly
from gateway.recordings.table import Table
from gateway.sensors import fields
from gateway.sensors.columns import BLANK
from gateway.sensors.secrets import is_position, is_secret
from gateway.sensors.values import is_switch

Columns = list[TableColumn]

_MOST_TRIED = 12  # a resource limit: the time taken grows with the square of the columns tried
# Tuned on invented tables in the layouts of real tools.
_FEWEST_TURNS = 4  # rows for each label; fewer could be steady by chance
_STEADIER = 3  # splitting one series by chance makes its steps longer, not this much shorter
_CLASHES_LEFT = 0.1  # the share of the rows with a shared time that keys may leave so
_UNIQUE_SHARE = 0.9  # an id with a new value in this share of the rows is a row's own
_FEW_IDS = 20  # a short table may well have one row for each sensor

_RTL_433_KEYS = ("type", "model", "subtype", "channel", "id")
_RTL_433_DETAILS = {"msg", "codes", "mic", "mod", "freq", "freq1", "freq2", "noise", "protocol", "flags"}
_SPELLS_A_READING = re.compile(r": -?\d")  # as in "humidity: 40"


@dataclass
class Layout:
    """The part that each column plays."""

    keys: Columns
    values: Columns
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


def series_numbers(keys: Columns, rows: int) -> Ints:
    """For each row, a number that it shares with the rows that have the same keys. They count from 0."""
    numbers = np.zeros(rows, np.int64)
    for key in keys:
        numbers = numbers * len(key.labels.names) + key.labels.codes
        if numbers.max() < rows + len(key.labels.names):  # spares a sort
            numbers = (np.cumsum(np.bincount(numbers) > 0) - 1)[numbers]
        else:
            numbers = np.unique(numbers, return_inverse=True)[1]
    return numbers


class Grouping:
    """A table's rows, split into series by some keys and sorted by time within each."""

    def __init__(self, keys: Columns, seconds: Floats) -> None:
        self.keys, self.seconds = keys.copy(), seconds
        self.series = series_numbers(keys, len(seconds))
        self.count = int(self.series.max()) + 1

    def by(self, keys: Columns) -> "Grouping":
        return self if keys == self.keys else Grouping(keys, self.seconds)

    @cached_property
    def _order(self) -> Ints:
        """Rows with no time are left out."""
        rows = np.argsort(self.seconds, kind="stable")[: np.count_nonzero(~np.isnan(self.seconds))]
        series = self.series.astype(np.min_scalar_type(self.count))  # small integers sort in linear time
        return rows[np.argsort(series[rows], kind="stable")]

    @cached_property
    def _continues(self) -> Bools:
        return np.equal(np.diff(self.series[self._order]), 0)

    def rows(self) -> list[Ints]:
        return np.split(self._order, np.flatnonzero(~self._continues) + 1)

    def steps(self, values: Any) -> Any:
        """How a column changes from each reading of a series to its next."""
        with np.errstate(invalid="ignore"):  # blanks and words are infinite
            return np.diff(values[self._order])[self._continues]

    @cached_property
    def clashes(self) -> int:
        """How many rows have the series and the time of an earlier row."""
        return int(np.count_nonzero(self.steps(self.seconds) == 0))

    def alternates(self, column: TableColumn) -> bool:
        """Whether its label changes at most rows of the series in which it changes at all."""
        series, changes = self.series[self._order][1:][self._continues], self.steps(column.labels.codes) != 0
        return bool(2 * changes.sum() > np.isin(series, series[changes]).sum())

    def mean_step(self, column: TableColumn) -> float:
        steps = self.steps(column.cells.numbers)
        return float(np.abs(steps[np.isfinite(steps)]).mean()) if np.isfinite(steps).any() else 0

    def goes_back(self) -> bool:
        """Whether the file's rows of some series go against its own direction of time."""
        steps = Grouping(self.keys, np.arange(len(self.seconds), dtype=np.float64)).steps(self.seconds)
        return bool((steps < 0).any() and (steps > 0).any())


class LayoutFinder:
    """Works out one table's layout. `grouping` is by the keys that were last tried, and so seldom redone."""

    def __init__(self, table: Table, seconds: Floats, settings: Recordings) -> None:
        self._table, self._settings = table, settings
        self.grouping = Grouping([], seconds)

    def _by(self, keys: Columns) -> Grouping:
        self.grouping = self.grouping.by(keys)
        return self.grouping

    def layout(self) -> Layout:
        table, settings = self._table, self._settings
        keys = list(map(table.column, settings.sensor_column))
        values = list(map(table.column, settings.value_column))
        is_stated, radio = bool(keys or settings.layout), _rtl_433_keys(table)
        keys = keys if is_stated else _influx_keys(table) or radio
        rest = [each for each in table.columns if each not in keys + values and not is_row_id(each, table)]
        if not (table.has_header or keys or values):
            rest = _without_descriptions(rest)
        # Outside InfluxDB 2, a tool's own keys name a device, even if one of its fields is called "value".
        name_devices = keys and not is_stated and "_value" not in table.names
        if settings.layout != "wide" and not name_devices and (value := self._only_value(rest, values)):
            others = [each for each in rest if each is not value]
            if keys := keys or self._long_keys(others):
                return _long_layout(value, keys, others, reads_beside=not values)
        if settings.layout == "long":
            hint = setting_hint("sensor_column", "NAME")
            raise file_error(table.path, f"no column names the sensors. Give {hint}.")
        if table.times and not (is_stated or radio):
            keys = self._wide_keys(keys, rest + values)
        rest = [each for each in rest if each not in keys and not (radio and each.name in _RTL_433_DETAILS)]
        rest = [each for each in rest if each.texts != ["Logged"]]  # a HOBO logger's marks of being handled
        # Where a row is one sensor's, as with a mean, a least and a greatest value, they share its unit.
        units = named.UNIT.among(rest) if named.SENSOR.among(keys) or len(rest) == 2 else []
        units = [each for each in units if each.is_text]
        return Layout(
            keys, values or [each for each in rest if each not in units], unit=next(iter(units), None)
        )

    def _only_value(self, rest: Columns, given: Columns) -> TableColumn | None:
        """The column that holds each row's reading, if the table might be long."""
        if given:
            return given[0] if len(given) == 1 else None
        if candidates := named.VALUE.among(rest):
            # A state may remark on a value, and FHEM's "reading" says what the value is of.
            return min(candidates, key=lambda each: (each.name in named.STATE, each.is_text))
        is_log = self._table.times and not self._table.has_header and len(rest) > 1
        is_last = self._settings.layout == "long" or (is_log and all(map(_holds_names, rest[:-1])))
        return rest[-1] if rest and is_last else None

    def _long_keys(self, columns: Columns) -> Columns:
        """The sensor, its owner, and whatever else tells series apart. The last says what is measured."""
        table = self._table
        columns = [each for each in columns if not _identifies_a_reading(each, table)]
        by_name = {each.name: each for each in columns}
        if {"domain", "entity_id"} <= by_name.keys() and "." not in "".join(by_name["entity_id"].texts):
            return [by_name["domain"], by_name["entity_id"]]  # as Home Assistant writes to InfluxDB
        sensors = named.SENSOR.among(columns)
        sensors.sort(key=lambda each: (each.name in named.MEASURE, each.name not in named.ENTITY))
        of_what = [each for each in named.VALUE.among(columns) if each.is_text and not _is_remark(each)]
        sensors = (
            sensors or (named.MAYBE_SENSOR.among(columns) or named.MEASURE.among(columns) or of_what)[:1]
        )
        columns_but_units = [each for each in columns if each.name not in named.UNIT]
        if not sensors and table.has_header and self._settings.layout != "long":
            # A value beside nothing but one column of alternating words is of whatever the word names.
            lone = columns_but_units if len(columns_but_units) == 1 else []
            lone = [each for each in lone if not (named.may_name_series(each.name) or _is_remark(each))]
            return self._needed_beside([], lone, may_alternate=lone)
        owners = named.DEVICE.among(columns) or named.PLACE.among(columns) or sensors[:-1]
        keys = [each for each in owners[:1] if each not in sensors[-1:]] + sensors[-1:]
        others = [
            each for each in columns_but_units if each not in keys and each.name not in named.ANNOTATION
        ]
        keys = _with_splitting(keys, [each for each in others if named.may_name_series(each.name)] + of_what)
        # An entity id names a whole series, so what alternates beside it is one of its attributes.
        may_alternate = [] if named.ENTITY.among(keys) else [each for each in others if not _is_remark(each)]
        keys += self._needed_beside(keys, columns, may_alternate)
        if not table.has_header:
            keys = [each for each in columns if each in keys or _holds_names(each)]
        keys = keys or [each for each in others if each.is_text][:1]
        measures = [each for each in of_what if each in keys] or named.MEASURE.among(keys)
        last = (measures or sensors or keys)[-1:]
        return [each for each in keys if each not in last] + last

    def _wide_keys(self, known: Columns, columns: Columns) -> Columns:
        """The columns that name a row's device, after those `known`. Most wide tables have none."""
        table = self._table
        ids = [each for each in named.IDENTIFIER.among(columns) if 2 * each.variety <= table.rows]
        # A "sensor" that is 0 or 1 is likelier to be a switch than two devices.
        sensors = [each for each in named.SENSOR.among(columns) if not set(each.texts) <= {"0", "1"}]
        keys = _with_splitting(known, named.DEVICE.among(columns) + sensors + ids)
        others = [each for each in columns if each not in keys]
        # InfluxDB puts the tags among the fields unless the query grouped by them.
        any_may = not table.has_header or (
            known and not table.tags and not any(key.texts for key in known[1:])
        )
        keys += self._needed_beside(
            keys, others, [each for each in others if any_may or named.may_name_series(each.name)]
        )
        others = [each for each in others if each not in keys and not _is_remark(each)]
        others = [each for each in others if each.is_text or named.may_name_series(each.name)]
        jumping = [each for each in others if self._readings_jump_with(each, keys, columns)]
        keys += self._unless_private(sorted(jumping, key=_is_private)[:1])
        return keys[: len(known) + len(columns) - 1] if columns else known  # something must be left to read

    def _needed_beside(self, keys: Columns, columns: Columns, may_alternate: Columns) -> Columns:
        """The further keys that the rows show.

        A reading in words may change at every row too. So a column that is not in `may_alternate` must also
        start again from an earlier time with each of its labels.
        """
        found: Columns = []
        for column in sorted((each for each in columns if each.is_text), key=_is_private):
            known = keys + found
            if self._alternates(column, known) and (
                column in may_alternate
                or (self._by(known).goes_back() and not self._by([*known, column]).goes_back())
            ):
                found.append(column)
        return self._unless_private(found + self._resolving_clashes(keys + found, columns))

    def _alternates(self, column: TableColumn, keys: Columns) -> bool:
        is_candidate = _holds_labels(column) and _repeats(column) and _splits(column, keys)
        return is_candidate and self._by(keys).alternates(column)

    def _readings_jump_with(self, column: TableColumn, keys: Columns, columns: Columns) -> bool:
        """Whether its labels alternate, and some reading jumps with them but is steady under each one."""
        if not self._alternates(column, keys) or _FEWEST_TURNS * column.variety > self._table.rows:
            return False
        measured = [each for each in columns if each is not column and not each.is_text][:_MOST_TRIED]
        mixed, split = self._by(keys), self._by([*keys, column])
        return any(0 < _STEADIER * split.mean_step(each) < mixed.mean_step(each) for each in measured)

    def _resolving_clashes(self, keys: Columns, columns: Columns) -> Columns:
        """The fewest columns that tell apart the rows that share a time, words before numbers."""
        rows, before = self._table.rows, self._by(keys)
        candidates = [each for each in columns if each not in keys]
        # In a table with no key yet, a few shared times only show that its clock is coarse.
        if not candidates or before.clashes < (2 if keys else rows / 3):
            return []
        candidates = [each for each in candidates if _holds_labels(each) and _repeats(each)]
        needed = sorted(candidates, key=lambda each: (_is_private(each), not each.is_text))[:_MOST_TRIED]
        fewest = self._by(keys + needed).clashes  # rows that were written twice remain
        for column in needed[::-1]:
            fewer = [each for each in needed if each is not column]
            needed = fewer if self._by(keys + fewer).clashes == fewest else needed
        after = self._by(keys + needed)
        longest = np.zeros(before.count, np.int64)
        np.maximum.at(longest, before.series, np.bincount(after.series)[after.series])
        # Readings also tell some rows apart, by chance. Keys do better on three counts.
        resolves_most = fewest <= _CLASHES_LEFT * before.clashes
        leaves_series = 2 * after.count <= rows  # of two rows or more
        moves_with_cause = 2 * before.clashes >= rows - longest.sum()  # most rows that it moves did clash
        if not (resolves_most and leaves_series and moves_with_cause):
            return []
        # Numbers that come and go between times make many more series than there are rows at one time.
        may_be_readings = after.count / before.count > 2 * rows / (rows - before.clashes)
        for column in needed if may_be_readings else ():
            if not (column.is_text or named.may_name_series(column.name)):
                self._refuse(f"many rows share a time, and {column.name!r} may or may not name their sensors")
        return needed

    def _unless_private(self, keys: Columns) -> Columns:
        """Without such a key its series would be joined, and with it a secret might be in their names."""
        for column in filter(_is_private, keys):
            self._refuse(f"{column.name!r} seems to name the sensors, but may hold secrets or addresses")
        return keys

    def _refuse(self, cause: str) -> NoReturn:
        hint = f"Say which columns name them with {setting_hint('sensor_column', 'NAME')}"
        raise file_error(self._table.path, f"{cause}. {hint}, or give --layout wide if none does.")


def _long_layout(value: TableColumn, keys: Columns, others: Columns, *, reads_beside: bool) -> Layout:
    others = [each for each in others if each not in keys]
    # Beside a state there may be measures too, as for a thermostat in Home Assistant's history.
    unread = named.PLACE.among(others) + named.ABOUT_A_STATE.among(others) + named.UNIT.among(others)
    beside = [each for each in others if each not in unread and not fields.is_diagnostic(each.name)]
    values = [value, *beside] if reads_beside and value.name in named.STATE else [value]
    return Layout(keys, values, is_long=True, unit=named.UNIT.first(others))


def interval_layout(table: Table, settings: Recordings, duration: TableColumn | None) -> Layout | None:
    """Each row is an interval of whatever its columns name. None if the rows only hold measurements."""
    columns = [each for each in table.columns if each is not duration and not is_row_id(each, table)]
    value = (list(map(table.column, settings.value_column)) or named.VALUE.among(columns))[:1]
    others = [each for each in columns if each not in value]
    naming = [each for each in others if each.name in named.SENSOR or each.name in named.IDENTIFIER]
    texts = [each for each in others if each.is_text and each.name not in named.UNIT]
    keys = list(map(table.column, settings.sensor_column)) or naming[:1] or texts[:1]
    if not (keys or table.has_header):
        keys = list(filter(_could_be_key, others))[:1]
    if not keys and (settings.layout or not columns):
        return Layout([], value, is_long=True)
    measures = [each for each in others if not each.is_text and not named.may_name_series(each.name)]
    if not keys or (not value and any(fields.is_quantity(each.name) for each in measures)):
        return None
    for column in [] if settings.sensor_column else others:
        is_name = named.may_name_series(column.name) and column.name not in named.ANNOTATION
        if is_name and _splits(column, keys):
            keys.insert(0, column)
    return Layout(keys, value, is_long=True, unit=named.UNIT.first(others))


def _rtl_433_keys(table: Table) -> Columns:
    """Its devices get the names that they have over MQTT, so that an import carries on."""
    by_name = {each.name: each for each in table.columns}
    is_radio = "model" in by_name and "time" in table.names and ("id" in by_name or "channel" in by_name)
    return [by_name[name] for name in _RTL_433_KEYS if is_radio and name in by_name]


def _influx_keys(table: Table) -> Columns:
    """InfluxDB says what names a series: its measurement, all its tags, and its field."""
    by_name = {each.name: each for each in table.columns}

    def present(*names: str) -> Columns:
        return [by_name[name] for name in names if name in by_name]

    if table.names[:2] == ["name", "tags"] and by_name.keys() != {"name", "tags", "value"}:
        return present("name", "tags")
    if table.names[:2] == ["name", "time"] and table.shares_file and not present("value", "entity_id"):
        return present("name")
    if "_time" not in table.names:
        return []
    if "_value" not in by_name:  # pivoted, with a column for each field
        return [each for each in present("_measurement", *table.tags) if not _is_private(each)]
    if {"domain", "entity_id", "_field"} <= by_name.keys():  # Home Assistant's measurement is a unit
        return present("domain", "entity_id", "_field")
    tags = [each for name, each in sorted(by_name.items()) if name[0] != "_" and not _is_private(each)]
    keys = present("_measurement") + [each for each in tags if each.name not in named.UNIT]
    return keys + [each for each in tags if _splits(each, keys + present("_field"))] + present("_field")


def is_row_id(column: TableColumn, table: Table) -> bool:
    """It is named like one, has no fractions, and no two rows share it."""
    if column.name not in named.ROW_ID or named.names_series(column.name):
        return False
    return column.is_whole and column.variety == table.rows > 1 and not _rtl_433_keys(table)


def _identifies_a_reading(column: TableColumn, table: Table) -> bool:
    """An id that hardly repeats is a row's, even where a few are missing or were written twice."""
    is_plain_id = column.name in named.IDENTIFIER and not named.names_series(column.name)
    return column.name in named.ID_OF_A_STATE or (
        is_plain_id and column.variety > max(_UNIQUE_SHARE * table.rows, _FEW_IDS)
    )


def _without_descriptions(columns: Columns) -> Columns:
    """A sensor's name and its value, if all else is words that never vary for a sensor, such as its room."""
    if len(columns) < 3 or not _holds_names(columns[0]):
        return columns
    varying = [each for each in columns[1:] if not each.is_text or _splits(each, columns[:1])]
    return [columns[0], *varying] if len(varying) == 1 and varying[0] is not columns[-1] else columns


def _holds_labels(column: TableColumn) -> bool:
    """It is mostly filled, with words or whole numbers. A switch or a known quantity is a reading."""
    if 2 * np.count_nonzero(column.cells.numbers == BLANK) > len(column.cells.numbers):
        return False  # such as a serial number in the first row
    words = (text for text in column.texts[:100] if not text.isdecimal())  # devices are numbered 0 and 1 too
    if any(map(is_switch, words)) or (not column.is_text and fields.is_quantity(column.name)):
        return False
    if mostly(column.texts, _SPELLS_A_READING.search):
        return False
    has_fractions = mostly(column.texts, lambda text: is_data(text) and not text.isdecimal())
    return column.name in named.POSITION or (column.is_whole and not has_fractions)


def _is_private(column: TableColumn) -> bool:
    if is_secret(column.name):
        return column.name not in named.DATABASE_KEY
    return is_position(column.name, next(iter(column.texts), "0"))


def _could_be_key(column: TableColumn) -> bool:
    """Nothing could hide a secret or an address once it were part of a name."""
    return _holds_labels(column) and not _is_private(column)


def _holds_names(column: TableColumn) -> bool:
    return column.is_text and _could_be_key(column)


def _is_remark(column: TableColumn) -> bool:
    return column.name in named.CONDITION or column.name in named.ANNOTATION


def _repeats(column: TableColumn) -> bool:
    """It varies, and its labels have two rows each or more."""
    return bool(1 < column.variety <= np.count_nonzero(column.cells.numbers != BLANK) // 2)


def _splits(column: TableColumn, keys: Columns) -> bool:
    rows = len(column.cells.numbers)
    return bool(series_numbers([*keys, column], rows).max() > series_numbers(keys, rows).max())


def _with_splitting(keys: Columns, columns: Columns) -> Columns:
    """The keys, and each of the columns that splits their series further."""
    keys = keys.copy()
    for column in filter(_could_be_key, columns):
        if _splits(column, keys):
            keys.append(column)
    return keys
