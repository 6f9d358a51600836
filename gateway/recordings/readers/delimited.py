"""Reads a CSV file, or a folder of them."""

from collections.abc import Iterator

import numpy as np

from gateway.config import Config
from gateway.core.arrays import Floats
from gateway.core.readings import SensorInfo
from gateway.core.sheets import file_error, tidy
from gateway.recordings.columns import BLANK, Cells, Vocabulary
from gateway.recordings.files import Files
from gateway.recordings.readers.decoded import Decoded, RawSeries
from gateway.recordings.table import Table, setting_hint
from gateway.recordings.times import AmbiguousDateError, date_order
from gateway.sensors.naming import Namer, sensor_name
from gateway.sensors.problems import Problems

Piece = tuple[Floats, Cells]


class DelimitedReader:
    def __init__(self, files: Files, config: Config) -> None:
        self.files, self.config = files, config
        self.problems, self.rows_read = Problems(), 0
        self._namer = Namer(config)

    def read(self) -> Decoded:
        vocabulary = Vocabulary()
        tables = [Table(self.files, path, self.config, vocabulary) for path in self.files.paths]
        self._timed = all(table.layout.time for table in tables)
        self._by_row = not self.files.is_folder and not tables[0].layout.keys
        series = list(self._gather(tables, vocabulary))
        return Decoded(series, self._timed, self._by_row, self.rows_read, self.problems)

    def _gather(self, tables: list[Table], vocabulary: Vocabulary) -> Iterator[RawSeries]:
        order = self._date_order(tables)
        pieces: dict[str, list[Piece]] = {}
        parts: dict[str, tuple[str, str]] = {}
        for table in tables:
            if self.files.is_folder and not table.layout.time:
                raise file_error(table.path, "it has no column of times, and a folder is joined on them.")
            seconds = table.seconds(order) if self._timed else np.arange(table.rows, dtype=np.float64)
            self.rows_read += table.rows + table.too_long
            for reason, rows in (("too many cells", table.too_long), ("no readable time", table.timeless)):
                if rows:
                    self.problems.drop(table.path.name, "rejected", reason, rows)
            for column in table.layout.unused:
                self.problems.note(column, "skipped", "a column beside the one with the readings", table.rows)
            for device, field, piece in self._pieces(table, seconds):
                name = sensor_name(device, field) if self._by_row else self._namer.meaning(device, field).name
                parts.setdefault(name, (device, field))
                pieces.setdefault(name, []).append(piece)
        words = list(vocabulary)
        for name, (device, field) in parts.items():
            yield RawSeries(
                SensorInfo(sensor_name(device, field), device, field),
                *_in_time_order(pieces.pop(name)),
                words,
            )

    def _date_order(self, tables: list[Table]) -> str:
        dates = list(dict.fromkeys(text for table in tables for text in table.times.dates))
        if self.config.recordings.date_order or not dates:
            return self.config.recordings.date_order or "ymd"
        try:
            return date_order(dates, within_days=max(table.rows for table in tables) > 2 * len(dates))
        except AmbiguousDateError as error:
            cause = f"the date {str(error)!r} could have the day or the month first"
            raise file_error(
                self.files.path, f"{cause}. {setting_hint('date_order', 'dmy')} (or mdy)."
            ) from None

    def _pieces(self, table: Table, seconds: Floats) -> Iterator[tuple[str, str, Piece]]:
        rows = np.argsort(seconds, kind="stable")[: np.count_nonzero(~np.isnan(seconds))]
        groups = [("", rows, seconds[rows])]
        if table.layout.keys:
            keys = table.keys()
            rows = rows[np.argsort(keys[rows], kind="stable")]
            split = np.split(rows, np.cumsum(np.bincount(keys[rows], minlength=len(table.key_names)))[:-1])
            groups = [(key, own, seconds[own]) for key, own in zip(table.key_names, split, strict=True)]
        for column, cells in table.columns():
            only_value = column == table.layout.reading
            for key, own, times in groups:
                piece = cells.select(own)
                filled = piece.numbers != BLANK
                names = self._names(table, key, "" if only_value else column)
                if filled.any() and names[0]:
                    # Beside other columns a blank is no reading. As a row's only value it says unknown.
                    whole = self._by_row or filled.all() or only_value
                    yield *names, (times, piece) if whole else (times[filled], piece.select(filled))

    def _names(self, table: Table, key: str, column: str) -> tuple[str, str]:
        """A reading's device and field."""
        if not table.layout.keys:
            return (column, "") if self._by_row else (self.files.device(table.path), column)
        device, *rest = [tidy(part) for part in key.split("\0")]
        field = sensor_name("".join(rest), column)
        return (device, field) if device else (field if rest else "", "")


def _in_time_order(pieces: list[Piece]) -> Piece:
    if len(pieces) == 1:
        return pieces[0]
    times = np.concatenate([times for times, _ in pieces])
    order = np.argsort(times, kind="stable")
    return times[order], Cells.join([cells for _, cells in pieces]).select(order)
