"""Gathers the series of a recording's tables, each under its own name and in order of time."""

import dataclasses
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gateway.config import Config
from gateway.core.arrays import Floats, Ints
from gateway.core.readings import SensorInfo
from gateway.core.sheets import file_error
from gateway.recordings import column_names as named
from gateway.recordings import intervals
from gateway.recordings.cells import Values, values_of
from gateway.recordings.columns import BLANK, WORD, Cells, Column, Labels, Vocabulary
from gateway.recordings.entities import describe_entity
from gateway.recordings.files import Files
from gateway.recordings.layout import Layout, interval_layout, layout_of
from gateway.recordings.readers.decoded import Decoded, RawSeries
from gateway.recordings.table import Table, setting_hint
from gateway.recordings.telling import count_clashes, series_numbers
from gateway.recordings.timing import describe_times, times_of
from gateway.recordings.units import in_one_unit
from gateway.sensors.origin import sensor_name
from gateway.sensors.problems import Problems
from gateway.sensors.values import word_label

_TAG_NAMES = re.compile(r"(^|(?<!\\),)[^=,]+=")  # InfluxDB 1 writes "floor=1,room=attic"


class Piece(NamedTuple):
    """One table's part of a series."""

    info: SensorInfo
    times: Floats
    cells: Cells
    units: Labels | None = None


class SeriesGatherer:
    """Turns tables into a `Decoded`, and says how it read them."""

    def __init__(self, files: Files, config: Config, format_title: str) -> None:
        self._files, self._config, self._format = files, config, format_title
        self._problems, self._vocabulary = Problems(), Vocabulary()
        self._pieces: dict[str, list[Piece]] = {}

    def gather(self, tables: list[Table]) -> Decoded:
        files, settings = self._files, self._config.recordings
        times, order = times_of(files, tables, self._config, self._problems)
        timed, rows = bool(tables[0].times), sum(table.rows + table.too_long for table in tables)
        self._since = min(float(np.nanmin(each[0])) for each in times)
        for table, (starts, *ends) in zip(tables, times, strict=True):
            spells = interval_layout(table, settings) if ends else None
            layout = spells or layout_of(table, starts, settings)
            self._by_row = len(tables) == 1 and not (files.is_folder or layout.keys or spells)
            self._check(table, layout, starts)
            for piece in self._pieces_of(table, layout, starts, ends[0] if spells else None):
                self._pieces.setdefault(piece.info.name, []).append(piece)
            self._check_count(table, len(self._pieces))
            if table is tables[0]:
                shape = "intervals" if spells else "a long table" if layout.is_long else "a wide table"
                when = describe_times(table, order, self._config)
                files.say(f"{shape} ({self._format}): {when}; {layout.describe(files.is_folder)}")
            table.columns.clear()  # so that only one table is held twice at a time
        words = list(self._vocabulary)
        series = [self._joined(self._pieces.pop(name), words) for name in list(self._pieces)]
        return Decoded(series, timed, self._by_row, rows, self._problems)

    def _check(self, table: Table, layout: Layout, seconds: Floats) -> None:
        used = {each.name for each in (*layout.keys, *layout.values)}
        for column in table.columns:
            if column.name not in used:
                self._problems.note(column.name, "skipped", "a column that holds no readings", table.rows)
        # A switch may well go on and off within one tick of a coarse clock.
        has_numbers = any(np.isfinite(each.cells.numbers).any() for each in layout.values)
        if layout.keys and has_numbers and 2 * count_clashes(layout.keys, seconds) >= table.rows:
            hint = (
                f"If they belong to several, name their columns with {setting_hint('sensor_column', 'NAME')}"
            )
            self._files.warn(table.path, f"many rows have the sensor and the time of another row. {hint}.")

    def _check_count(self, table: Table, count: int) -> None:
        if count > (most := self._config.items.max_sensors):
            cause = f"it has more than {most:,} sensors"
            raise file_error(table.path, f"{cause}. If that is right, raise items.max_sensors.")

    def _pieces_of(
        self, table: Table, layout: Layout, starts: Floats, ends: Floats | None
    ) -> Iterator[Piece]:
        groups = [
            (self._info(table, layout, int(rows[0])), rows) for rows in self._groups(table, layout, starts)
        ]
        groups = [(info, rows) for info, rows in groups if info.name or not layout.keys]
        if ends is not None and self._only_says_on(table, layout):
            for info, rows in groups:
                changes = intervals.on_and_off(starts[rows], ends[rows], self._since, self._vocabulary)
                yield Piece(dataclasses.replace(info, on_change=True), *changes)
            return
        times = [starts[rows] for _, rows in groups]
        for column in layout.values:
            is_reading = layout.is_long and column is layout.values[0]
            values = values_of(column, table.decimal, self._vocabulary)
            if is_reading and layout.unit:
                values = values._replace(units=layout.unit.labels)
            for (owner, rows), own_times in zip(groups, times, strict=True):
                info = owner if is_reading else self._with_field(owner, column)
                # Beside other columns a blank is no reading. As a row's only value it says unknown.
                piece = _piece(info, column, values, rows, own_times, keeps_blanks=is_reading or self._by_row)
                if piece and ends is not None:
                    yield Piece(
                        piece.info, *intervals.known_during(piece.times, ends[rows], _converted(piece).cells)
                    )
                elif piece:
                    yield piece

    def _only_says_on(self, table: Table, layout: Layout) -> bool:
        if not layout.values:
            return True
        labels = layout.values[0].labels
        used = {labels.names[code] for code in np.unique(labels.codes)}
        return all(text in ("", "1", "1.0") or word_label(text) == "on" for text in used)

    def _groups(self, table: Table, layout: Layout, seconds: Floats) -> list[Ints]:
        """The rows of each series, in order of time."""
        rows = np.argsort(seconds, kind="stable")[: np.count_nonzero(~np.isnan(seconds))]
        series = series_numbers(layout.keys, table.rows)
        self._check_count(table, int(series.max()) + 1)
        rows = rows[np.argsort(series[rows], kind="stable")]
        return np.split(rows, np.flatnonzero(np.diff(series[rows])) + 1)

    def _info(self, table: Table, layout: Layout, row: int) -> SensorInfo:
        """What a row's keys name: a sensor in a long table, and a device in a wide one."""
        parts = [_label(key, row) for key in layout.keys]
        if len(parts) > 1 and layout.keys[0].name == "domain" and layout.keys[1].name in named.ENTITY:
            parts[:2] = [f"{parts[0]}.{parts[1]}"]
            parts = [part for part in parts if part not in ("value", "state")]
        if not layout.keys and not self._by_row:
            parts = [self._files.device(table.path)]
        field = parts.pop() if layout.is_long and len(parts) > 1 else ""
        device = "/".join(filter(None, parts))
        device, field = (device, field) if device else (field, "")
        if any(key.name in named.ENTITY for key in layout.keys) and (
            entity := describe_entity(device, field)
        ):
            return entity
        return SensorInfo(
            sensor_name(device, field),
            device,
            field,
            title=table.titles.get(device),
            on_change=table.on_change,
        )

    def _with_field(self, owner: SensorInfo, column: Column) -> SensorInfo:
        device, field = owner.device, sensor_name(owner.field, column.name)
        if owner.entity_id and (attribute := describe_entity(device, field)):
            return attribute
        device, field = (device, field) if device else (field, "")
        return SensorInfo(sensor_name(device, field), device, field)

    def _joined(self, pieces: list[Piece], words: list[str]) -> RawSeries:
        piece = pieces[0]
        if len(pieces) > 1:
            times = np.concatenate([each.times for each in pieces])
            order = np.argsort(times, kind="stable")
            cells = Cells.join([each.cells for each in pieces]).select(order)
            piece = Piece(piece.info, times[order], cells, _joined_units(pieces, order))
        converted = _converted(piece)
        if np.isnan(converted.cells.numbers).sum() > np.isnan(piece.cells.numbers).sum():
            what = f"{piece.info.name!r} mixes units that do not convert"
            self._files.warn(self._files.path, f"{what}. Readings not in {converted.info.unit} are unknown.")
        return RawSeries(converted.info, converted.times, converted.cells, words)


def _label(key: Column, row: int) -> str:
    text = key.labels.names[key.labels.codes[row]]
    return _TAG_NAMES.sub("/", text).strip("/").replace("\\", "") if key.name == "tags" else text


def _piece(
    info: SensorInfo, column: Column, values: Values, rows: Ints, times: Floats, *, keeps_blanks: bool
) -> Piece | None:
    cells = values.cells.select(rows)
    filled = cells.numbers != BLANK
    if not filled.any():
        return None
    if not keeps_blanks and not filled.all():
        rows, times, cells = rows[filled], times[filled], cells.select(filled)
    units = values.units._replace(codes=values.units.codes[rows]) if values.units else None
    is_numeric = not (cells.numbers == WORD).all()
    return Piece(dataclasses.replace(info, unit=column.unit if is_numeric else None), times, cells, units)


def _joined_units(pieces: list[Piece], order: Ints) -> Labels | None:
    if not any(each.units or each.info.unit != pieces[0].info.unit for each in pieces):
        return None
    names, codes = Vocabulary(), []
    for piece in pieces:
        units = piece.units or Labels(np.zeros(len(piece.times), np.int32), [piece.info.unit or ""])
        codes.append(names.numbers(units.names)[units.codes])
    return Labels(np.concatenate(codes)[order], list(names))


def _converted(piece: Piece) -> Piece:
    if piece.units is None:
        return piece
    numbers, unit = in_one_unit(piece.cells.numbers, piece.units, piece.info.unit)
    return Piece(
        dataclasses.replace(piece.info, unit=unit), piece.times, piece.cells._replace(numbers=numbers)
    )
