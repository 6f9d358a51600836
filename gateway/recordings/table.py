"""Reads one CSV file into columns."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np

from gateway.config import Config
from gateway.core import sheets
from gateway.core.arrays import Floats, Ids
from gateway.core.errors import GatewayError
from gateway.core.sheets import file_error
from gateway.recordings.columns import Cells, Vocabulary, read_cells
from gateway.recordings.files import Files, delimiter_in
from gateway.recordings.layout import column_names, find_header, layout_of
from gateway.recordings.times import Times

_FIRST_ROWS = 500
_CELLS_A_CHUNK = 10_000  # small enough to stay in the processor's cache
_CELLS_FOR_DECIMAL = 300


def setting_hint(key: str, value: str) -> str:
    variable = f"GATEWAY_RECORDINGS__{key.upper()}"
    return f'Say which with recordings.{key} = "{value}" in --config, or with {variable}={value}'


class Table:
    def __init__(self, files: Files, path: Path, config: Config, vocabulary: Vocabulary) -> None:
        self.path, self._files, self._vocabulary = path, files, vocabulary
        self._delimiter = delimiter_in(path) or ("," if path.suffix.lower() == ".csv" else " ")
        self._decimal: str | None = config.recordings.decimal
        self._max_sensors = config.items.max_sensors
        self.rows = self.too_long = self.timeless = 0
        self.times = Times(config.transactions.timezone)
        self.key_names = Vocabulary()  # each is its key columns' cells, joined by NUL
        self._keys: list[Ids] = []
        with sheets.explained(path):
            self._read()

    def _read(self) -> None:
        lines = chain.from_iterable(map(sheets.without_comments, self._files.chunks(self.path)))
        rows = filter(any, sheets.read_rows(lines, self._delimiter))
        first = list(islice(rows, _FIRST_ROWS))
        start = find_header(self.path, first) if first else 0
        if len(first) < start + 2:
            raise file_error(self.path, "it has no rows below its column names.")
        self._header, body = first[start], first[start + 1 :]
        self._names = column_names(self.path, self._header, body)
        body = self._squared(body)
        if not body or self.too_long > len(body):
            raise file_error(self.path, "its rows have more cells than it has column names.")
        self.layout = layout_of(self._names, body)
        self._parts: dict[int, list[Cells]] = {at: [] for at in self.layout.values}
        self._take(body)
        while chunk := list(islice(rows, max(100, _CELLS_A_CHUNK // len(self._names)))):
            self._take(self._squared(chunk))

    def _squared(self, rows: list[list[str]]) -> list[list[str]]:
        """Rows of the header's width. One with cells beyond it has slipped, and is left out."""
        width = len(self._names)
        if set(map(len, rows)) != {width}:
            rows = [row[:width] + [""] * (width - len(row)) for row in rows if self._fits(row)]
        return [row for row in rows if row != self._header]

    def _fits(self, row: list[str]) -> bool:
        if "".join(row[len(self._names) :]).strip():
            self.too_long += 1
            if self.too_long == 1:
                self._files.warn(
                    self.path, f"rows with too many cells were left out, the first at {row[0]!r}."
                )
            return False
        return bool("".join(row).strip())

    def _take(self, rows: list[list[str]]) -> None:
        if not rows:
            return
        columns = list(zip(*rows, strict=True))
        layout = self.layout
        self.rows += len(rows)
        if layout.time:
            self.times.add(_joined(columns, layout.time, " "))
        if layout.keys:
            self._keys.append(self.key_names.numbers(_joined(columns, layout.keys, "\0")))
        if max(len(self.key_names), 1) * (1 if layout.field else len(layout.values)) > self._max_sensors:
            cause = f"it has more than {self._max_sensors:,} sensors"
            raise file_error(self.path, f"{cause}. If that is right, raise items.max_sensors.")
        decimal = self._decimal_mark([columns[at] for at in layout.values])
        for at in layout.values:
            self._parts[at].append(read_cells(columns[at], decimal, self._vocabulary))

    def _decimal_mark(self, columns: list[Sequence[str]]) -> str:
        if self._decimal:
            return self._decimal
        marked = (cell for row in zip(*columns, strict=True) for cell in row if "." in cell or "," in cell)
        numerals = list(islice(filter(sheets.decimal_marks, map(str.strip, marked)), _CELLS_FOR_DECIMAL))
        decimal = sheets.decimal_of(numerals, self._delimiter)
        if decimal is None:
            raise self._doubt(f"{numerals[0]!r} could have decimals or thousands", "decimal", ",")
        self._decimal = decimal if numerals else None
        return decimal

    def _doubt(self, cause: str, key: str, value: str) -> GatewayError:
        return file_error(self.path, f"{cause}. {setting_hint(key, value)}")

    def keys(self) -> Ids:
        return np.concatenate(self._keys)

    def columns(self) -> Iterator[tuple[str, Cells]]:
        """Each is handed over once, so that only one is held twice at a time."""
        for at in self.layout.values:
            yield self._names[at], Cells.join(self._parts.pop(at))

    def seconds(self, order: str) -> Floats:
        """Each row's time. NaN marks a row to leave out, such as units or totals."""
        seconds = self.times.finish(order)
        if timeless := int(np.isnan(seconds).sum()):
            self.timeless = timeless
            name = self._names[self.layout.time[0]]
            cause = f"{timeless:,} of {self.rows:,} rows have no readable time under {name!r}"
            if 2 * timeless > self.rows:
                raise file_error(self.path, f"{cause}. Write times like 2026-03-10 09:00:00.")
            self._files.warn(self.path, f"{cause}, and were left out.")
        return seconds


def _joined(columns: list[tuple[str, ...]], chosen: list[int], glue: str) -> Sequence[str]:
    if len(chosen) == 1:
        return columns[chosen[0]]
    return [glue.join(map(str.strip, cells)) for cells in zip(*(columns[at] for at in chosen), strict=True)]
