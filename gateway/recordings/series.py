"""The series of a recording's tables, each under its own name and in order of time."""

import dataclasses
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gateway.config import Config
from gateway.config.ingest import Recordings
from gateway.core import sheets
from gateway.core.arrays import Floats, Ints
from gateway.core.readings import SensorInfo
from gateway.core.sheets import file_error
from gateway.core.states import is_active
from gateway.recordings import column_names as named
from gateway.recordings.columns import LARGEST, Labels, TableColumn, Vocabulary
from gateway.recordings.entities import describe_entity
from gateway.recordings.files import Files
from gateway.recordings.layout import Layout, count_clashes, interval_layout, layout_of, series_numbers
from gateway.recordings.table import Table, describe_times, setting_hint, times_of
from gateway.recordings.units import in_one_unit, unit_in_cell
from gateway.sensors.cells import BLANK, WORD, Cells, Decoded, RawSeries
from gateway.sensors.fields import sensor_name
from gateway.sensors.problems import Problems
from gateway.sensors.secrets import is_secret
from gateway.sensors.values import UNAVAILABLE, UNREADABLE, interpret


class ColumnValues(NamedTuple):
    """A column's readings."""

    cells: Cells  # the words are positions in the recording's vocabulary
    units: Labels | None  # each row's, if any cell names one


def values_of(column: TableColumn, decimal: str, vocabulary: Vocabulary) -> ColumnValues:
    numbers, words = column.cells
    if words is None:
        return ColumnValues(column.cells, None)
    units = Vocabulary({"": 0})
    read = [_read_cell(text, decimal, vocabulary, units) for text in column.texts] or [(BLANK, 0, 0)]
    number_of, word_of, unit_of = map(np.array, zip(*read, strict=True))
    is_text = numbers == WORD
    numbers = np.where(is_text, number_of[words], numbers)
    cells = Cells(numbers, word_of.astype(np.int32)[words] if WORD in number_of else None)
    if len(units) == 1:
        return ColumnValues(cells, None)
    return ColumnValues(cells, Labels(np.where(is_text, unit_of[words], 0).astype(np.int32), list(units)))


def _read_cell(text: str, decimal: str, vocabulary: Vocabulary, units: Vocabulary) -> tuple[float, int, int]:
    """Its number or a marker, its word, and its unit."""
    plain = sheets.plain_number(text, decimal)
    value = interpret(plain)
    if text == UNAVAILABLE:  # the policy tells it from other unknowns
        return WORD, vocabulary[text], 0
    if value is None:
        return math.nan, 0, 0
    if value is UNREADABLE:
        return WORD, vocabulary[""], 0
    if isinstance(value, str):
        return WORD, vocabulary[value], 0
    return float(value) if abs(value) < LARGEST else math.nan, 0, units[unit_in_cell(plain)]


_TAG = re.compile(r"((?:[^=,\\]|\\.)+)=((?:[^,\\]|\\.)*)")  # InfluxDB 1 writes "floor=1,room=attic"


def named_by_row(table: Table, layout: Layout, row: int, file_device: str) -> SensorInfo:
    """What a row's keys name: a sensor in a long table, and a device in a wide one."""
    parts = [_label(key, row) for key in layout.keys] or [file_device]
    if [key.name for key in layout.keys[:2]] == ["domain", "entity_id"]:
        parts = [f"{parts[0]}.{parts[1]}", *(part for part in parts[2:] if part not in named.VALUE)]
    field = parts.pop() if layout.is_long and len(parts) > 1 else ""
    device = "/".join(filter(None, parts))
    if any(key.name in named.ENTITY for key in layout.keys) and (entity := describe_entity(device, field)):
        return entity
    return _info(table, device, field)


def named_by_column(table: Table, owner: SensorInfo, column: TableColumn) -> SensorInfo:
    field = sensor_name(owner.field, column.name)
    attribute = describe_entity(owner.device, field) if owner.entity_id else None
    return attribute or _info(table, owner.device, field)


def _info(table: Table, device: str, field: str) -> SensorInfo:
    device, field = (device, field) if device else (field, "")
    title = None if field else table.titles.get(device)
    return SensorInfo(sensor_name(device, field), device, field, title=title, on_change=table.on_change)


def _label(key: TableColumn, row: int) -> str:
    text = key.labels.names[int(key.labels.codes[row])]
    if key.name.lower() == "tags" and (tags := sorted(_TAG.findall(text))):
        kept = (value for tag, value in tags if value and not is_secret(tag))
        return "/".join(kept).replace("\\", "")
    text = text.removesuffix(":")
    # pandas writes whole numbers with a point once their column has a gap.
    return text.removesuffix(".0") if text.removesuffix(".0").isdecimal() else text


class Piece(NamedTuple):
    """One table's part of a series."""

    info: SensorInfo
    times: Floats
    cells: Cells
    units: Labels | None = None


def piece_of(
    info: SensorInfo,
    column: TableColumn,
    values: ColumnValues,
    rows: Ints,
    times: Floats,
    *,
    keeps_blanks: bool,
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


def joined_pieces(pieces: list[Piece]) -> Piece:
    if len(pieces) == 1:
        return pieces[0]
    times = np.concatenate([each.times for each in pieces])
    order = np.argsort(times, kind="stable")
    cells = Cells.join([each.cells for each in pieces]).select(order)
    return Piece(pieces[0].info, times[order], cells, _joined_units(pieces, order))


def _joined_units(pieces: list[Piece], order: Ints) -> Labels | None:
    if not any(each.units or each.info.unit != pieces[0].info.unit for each in pieces):
        return None
    names, codes = Vocabulary(), []
    for piece in pieces:
        units = piece.units or Labels(np.zeros(len(piece.times), np.int32), [piece.info.unit or ""])
        codes.append(names.numbers(units.names)[units.codes])
    return Labels(np.concatenate(codes)[order], list(names))


def in_own_unit(piece: Piece) -> Piece:
    if piece.units is None:
        return piece
    numbers, unit = in_one_unit(piece.cells.numbers, piece.units, piece.info.unit)
    return Piece(
        dataclasses.replace(piece.info, unit=unit), piece.times, piece.cells._replace(numbers=numbers)
    )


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


# A spell that starts and ends in the same second did happen, so it lasts for half of one.
_SHORTEST = 0.5
# Every sensor is off this long before the first spell, so that this too is a change.
_LEAD = 1.0


def on_and_off(starts: Floats, ends: Floats, since: float, vocabulary: Vocabulary) -> tuple[Floats, Cells]:
    """On during each spell, and off from `since` and between them. Spells that touch or overlap are one.

    `starts` rise. A spell with no end lasts.
    """
    ends = np.where(ends <= starts, starts + _SHORTEST, np.nan_to_num(ends, nan=np.inf))
    reach = np.maximum.accumulate(ends)
    begins = np.concatenate(([True], starts[1:] > reach[:-1]))
    finishes = np.append(begins[1:], True)
    times = np.column_stack((starts[begins], reach[finishes])).ravel()
    words = np.tile(np.array([vocabulary["on"], vocabulary["off"]], np.int32), len(times) // 2)
    times, words = np.insert(times, 0, since - _LEAD), np.insert(words, 0, vocabulary["off"])
    has_come = np.isfinite(times)
    return times[has_come], Cells(np.full(len(times), WORD), words).select(has_come)


def known_during(starts: Floats, ends: Floats, cells: Cells) -> tuple[Floats, Cells]:
    """Each row's value until its end, and unknown from there to the next start."""
    gaps = ends[(starts < ends) & (ends < np.append(starts[1:], np.inf))]
    times = np.concatenate((starts, gaps))
    order = np.argsort(times, kind="stable")
    return times[order], Cells.join([cells, Cells(np.full(len(gaps), np.nan), None)]).select(order)


def series_of(files: Files, tables: list[Table], config: Config, format_title: str) -> Decoded:
    return SeriesGatherer(files, config, format_title).gather(tables)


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
            duration = duration_column(table, settings)
            spells = interval_layout(table, settings, duration) if ends or duration else None
            if spells and duration:
                ends = [starts + seconds_of(duration, table.decimal)]
            layout = spells or layout_of(table, starts, settings)
            self._by_row = len(tables) == 1 and not (files.is_folder or layout.keys or spells)
            self._check(table, layout, starts)
            for piece in self._pieces_of(table, layout, starts, ends[0] if spells else None):
                self._pieces.setdefault(piece.info.name, []).append(piece)
            self._check_count(table, len(self._pieces))
            if table is tables[0]:
                shape = "intervals" if spells else "a long table" if layout.is_long else "a wide table"
                when = describe_times(table, order, self._config)
                if spells and duration:
                    unit = "" if duration.texts else f" (in {unit_of(duration)})"
                    when += f", lasting for {duration.name!r}{unit}"
                files.say(f"{shape} ({self._format}): {when}; {layout.describe(files.is_folder)}")
            table.columns.clear()  # so that only one table is held twice at a time
        words = list(self._vocabulary)
        series = [self._finished(self._pieces.pop(name), words) for name in list(self._pieces)]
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
        device = "" if self._by_row else self._files.device(table.path, float(np.nanmin(starts)))
        groups = []
        for rows in self._groups(table, layout, starts):
            if (info := named_by_row(table, layout, int(rows[0]), device)).name or not layout.keys:
                groups.append((info, rows))
            else:
                self._problems.drop(table.path.name, "rejected", "no sensor's name", len(rows))
                self._files.warn(table.path, "rows that name no sensor were left out.")
        if ends is not None and _only_says_on(layout):
            for info, rows in groups:
                changes = on_and_off(starts[rows], ends[rows], self._since, self._vocabulary)
                yield Piece(dataclasses.replace(info, on_change=True), *changes)
            return
        times = [starts[rows] for _, rows in groups]
        for column in layout.values:
            is_reading = layout.is_long and column is layout.values[0]
            values = values_of(column, table.decimal, self._vocabulary)
            if layout.unit and (is_reading or not layout.is_long):
                values = values._replace(units=layout.unit.labels)
            for (owner, rows), own_times in zip(groups, times, strict=True):
                info = owner if is_reading else named_by_column(table, owner, column)
                # Beside other columns a blank is no reading. As a row's only value it says unknown.
                keeps_blanks = is_reading or self._by_row
                piece = piece_of(info, column, values, rows, own_times, keeps_blanks=keeps_blanks)
                if piece and ends is not None:
                    info, _, cells, _ = in_own_unit(piece)
                    yield Piece(info, *known_during(own_times, ends[rows], cells))
                elif piece:
                    yield piece

    def _groups(self, table: Table, layout: Layout, seconds: Floats) -> list[Ints]:
        """The rows of each series, in order of time."""
        rows = np.argsort(seconds, kind="stable")[: np.count_nonzero(~np.isnan(seconds))]
        series = series_numbers(layout.keys, table.rows)
        self._check_count(table, int(series.max()) + 1)
        rows = rows[np.argsort(series[rows], kind="stable")]
        return np.split(rows, np.flatnonzero(np.diff(series[rows])) + 1)

    def _finished(self, pieces: list[Piece], words: list[str]) -> RawSeries:
        piece = joined_pieces(pieces)
        info, times, cells, _ = in_own_unit(piece)
        if np.isnan(cells.numbers).sum() > np.isnan(piece.cells.numbers).sum():
            what = f"{info.name!r} mixes units that do not convert"
            self._files.warn(self._files.path, f"{what}. Readings not in {info.unit} are unknown.")
        return RawSeries(info, times, cells, words)


def _only_says_on(layout: Layout) -> bool:
    said = {each.labels.names[code] for each in layout.values for code in np.unique(each.labels.codes)}
    return all(not text or is_active(text) for text in said)
