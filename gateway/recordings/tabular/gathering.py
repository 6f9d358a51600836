"""Gathers the series of a recording's tables, each under its own name and in order of time."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from gateway.config import Config
from gateway.core.arrays import Floats, Ints
from gateway.core.sheets import file_error
from gateway.recordings.columns import Vocabulary
from gateway.recordings.files import Files
from gateway.recordings.readers.decoded import Decoded, RawSeries
from gateway.recordings.tabular import durations, intervals
from gateway.recordings.tabular.cells import values_of
from gateway.recordings.tabular.layout import Layout, interval_layout, layout_of
from gateway.recordings.tabular.naming import named_by_column, named_by_row
from gateway.recordings.tabular.pieces import Piece, in_own_unit, joined_pieces, piece_of
from gateway.recordings.tabular.table import Table, setting_hint
from gateway.recordings.tabular.telling import count_clashes, series_numbers
from gateway.recordings.tabular.timing import describe_times, times_of
from gateway.sensors.problems import Problems
from gateway.sensors.values import word_label

_ON = {"", "1", "1.0", "on", "open", "active", "detected", "motion", "occupied", "present", "running", "yes"}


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
            duration = durations.duration_column(table, settings)
            spells = interval_layout(table, settings, duration) if ends or duration else None
            if spells and duration:
                ends = [starts + durations.seconds_of(duration, table.decimal)]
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
                    unit = "" if duration.texts else f" (in {durations.unit_of(duration)})"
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
                changes = intervals.on_and_off(starts[rows], ends[rows], self._since, self._vocabulary)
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
                    yield Piece(info, *intervals.known_during(own_times, ends[rows], cells))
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
    return all(word_label(text).lower() in _ON for text in said)
