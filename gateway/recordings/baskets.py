"""FIMI and basket files: a transaction on each line."""

from collections.abc import Iterator
from itertools import chain, dropwhile
from operator import not_
from pathlib import Path

import numpy as np
import orjson

from gateway.core import sheets
from gateway.core.arrays import Rows
from gateway.core.items import Batch
from gateway.core.sheets import file_error
from gateway.ingest.ready_made import MAX_ITEMS, ReadyMade
from gateway.recordings.columns import Vocabulary
from gateway.recordings.files import are_places, delimiter_in
from gateway.recordings.recording import Message, Recording
from gateway.sensors.naming import Namer
from gateway.sensors.problems import RejectedError

_TITLE_ROWS = 5
_TITLE_SHOWN = 60


class Baskets(Recording):
    def batches(self) -> Iterator[Batch]:
        self.mode = "message"
        ready_made = ReadyMade(Namer(self.config))
        for path in self.files.paths:
            for rows in self._rows(path):
                try:
                    yield _batch(rows, ready_made)
                except RejectedError as error:
                    raise file_error(path, f"{error}.") from None
                self.rows_read += len(rows)

    def messages(self) -> Iterator[Message]:
        for path in self.files.paths:
            for row in chain.from_iterable(self._rows(path)):
                yield Message(self.files.device(path), orjson.dumps(row))

    def _rows(self, path: Path) -> Iterator[list[list[str]]]:
        delimiter = delimiter_in(path)
        for chunk, lines in enumerate(self.files.chunks(path)):
            with sheets.explained(path):
                rows = _split(sheets.without_comments(lines), delimiter)
            if chunk == 0 and (titles := _titles(rows)):
                title = " ".join(next(filter(None, rows)))[:_TITLE_SHOWN]
                self.files.warn(path, f"what stands above the first basket was left out ({title!r}).")
                del rows[:titles]
            if baskets := list(filter(None, rows)):
                yield baskets


def _split(lines: list[str], delimiter: str | None) -> list[list[str]]:
    if delimiter is None:
        return list(map(str.split, lines))
    return [list(filter(None, map(str.strip, row))) for row in sheets.read_rows(lines, delimiter)]


def _titles(rows: list[list[str]]) -> int:
    """How many rows are not baskets: a header, words above numbers, or what the only gap sets apart."""
    for count in range(1, min(_TITLE_ROWS, len(rows) - 1) + 1):
        above, below = rows[:count], rows[count:]
        if are_places(above[-1]):
            return count
        words = set(chain.from_iterable(above))
        if all(map(str.isdigit, words)) or not below[0]:
            continue
        items = set(chain.from_iterable(below))
        set_apart = not above[-1] and len(below) > count and all(dropwhile(not_, reversed(below)))
        if (set_apart or all(map(str.isdigit, items))) and 2 * len(words & items) < len(words):
            return count
    return 0


def _batch(rows: list[list[str]], ready_made: ReadyMade) -> Batch:
    sizes = np.fromiter(map(len, rows), np.int64, len(rows))
    if sizes.max() > MAX_ITEMS:
        raise RejectedError(f"a line has {sizes.max():,} items, and the limit is {MAX_ITEMS:,}")
    offsets = np.concatenate(([0], np.cumsum(sizes)))
    positions = Vocabulary()
    codes = positions.numbers(chain.from_iterable(rows))
    items = [ready_made[sheets.tidy(name) or name] for name in positions]
    if not all(items):
        wanted = np.array([item is not None for item in items])
        offsets = np.concatenate(([0], np.cumsum(wanted[codes])))[offsets]
        codes = (np.cumsum(wanted, dtype=np.int32) - 1)[codes[wanted[codes]]]
    return Batch(list(filter(None, items)), Rows(offsets, codes), np.zeros(len(rows)))
