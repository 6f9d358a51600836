"""FIMI and basket files: a transaction on each line."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import orjson

from gateway.arrays import Rows
from gateway.ingest import sheets
from gateway.ingest.naming import Namer
from gateway.ingest.problems import RejectedError
from gateway.ingest.ready_made import MAX_ITEMS, ReadyMade
from gateway.ingest.sheets import file_error
from gateway.items import Batch
from gateway.recordings.columns import Vocabulary
from gateway.recordings.files import delimiter_in
from gateway.recordings.recording import Message, Recording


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
        for lines in self.files.chunks(path):
            lines = sheets.without_comments(lines)
            if delimiter is None:
                rows = list(filter(None, map(str.split, lines)))
            else:
                with sheets.explained(path):
                    cells = [
                        list(filter(None, map(str.strip, row))) for row in sheets.read_rows(lines, delimiter)
                    ]
                rows = list(filter(None, cells))
            if rows:
                yield rows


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
