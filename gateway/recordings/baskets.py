"""Baskets as a recording: each is a transaction, and its items have their names already."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import orjson

from gateway.config import Config
from gateway.core import sheets
from gateway.core.arrays import Floats, Rows, keeping_items, rows_of_sizes
from gateway.core.items import Batch, Item
from gateway.core.sheets import Labels, file_error
from gateway.recordings.files import Files
from gateway.recordings.recording import Message, Recording
from gateway.sensors.items import MAX_ITEMS, ItemMaker, Namer, item_maker
from gateway.sensors.problems import RejectedError

ONE_HOT = "one-hot baskets, an item in each column"  # completes "Read FILE as ..."


class BasketChunk(NamedTuple):
    """Some baskets. The rows hold positions in `names`."""

    names: Sequence[str]
    rows: Rows
    times: Floats | None = None

    def without_blanks(self) -> Self:
        """Without the items that have "" for a name."""
        is_named = np.array(list(map(bool, self.names)), bool)
        return self._replace(names=list(filter(None, self.names)), rows=keeping_items(self.rows, is_named))


def chunk_of_lists(baskets: Sequence[Collection[Any]]) -> BasketChunk:
    """None and NaN are no items, but what short baskets are padded with."""
    codes, items = Labels.of(chain.from_iterable(baskets))
    rows = rows_of_sizes(np.fromiter(map(len, baskets), np.int64), codes)
    return BasketChunk(["" if _is_missing(item) else str(item) for item in items], rows).without_blanks()


def _is_missing(item: object) -> bool:
    return not isinstance(item, str) and str(item) in ("None", "nan", "<NA>", "NaT")


class BasketRecording(Recording):
    """`chunks` reads them from the start, each time that it is called."""

    def __init__(self, files: Files, config: Config, chunks: Callable[[], Iterable[BasketChunk]]) -> None:
        super().__init__(files, config)
        self.mode, self._chunks = "message", chunks
        self._rejected = files.problems.counts(0)["rejected"]  # rows of a table, which are counted as read

    def batches(self) -> Iterator[Batch]:
        make_item = item_maker(Namer(self.config))
        self.rows_read = self._rejected
        for chunk in self._chunks():
            try:
                batch = _batch(chunk, make_item)
            except RejectedError as error:
                raise file_error(self.files.path, f"{error}.") from None
            if len(batch):
                yield batch
            self.rows_read += len(batch)

    def messages(self) -> Iterator[Message]:
        for names, (offsets, items), times in self._chunks():
            for row, (start, stop) in enumerate(pairwise(offsets.tolist())):
                payload = orjson.dumps([names[item] for item in items[start:stop].tolist()])
                yield Message(
                    self.files.path.stem, payload, time=None if times is None else float(times[row])
                )


def item_named(name: str, make_item: ItemMaker) -> Item | None:
    return make_item(name if name.isdecimal() else sheets.tidy(name) or name)


def _batch(chunk: BasketChunk, make_item: ItemMaker) -> Batch:
    offsets, codes = chunk.rows
    if (largest := np.diff(offsets).max(initial=0)) > MAX_ITEMS:
        raise RejectedError(f"a basket has {largest:,} items, and the limit is {MAX_ITEMS:,}")
    used = np.bincount(codes, minlength=len(chunk.names)).tolist()
    items = [
        item_named(name, make_item) if count else None for name, count in zip(chunk.names, used, strict=True)
    ]
    wanted = chunk._replace(names=[item.name if item else "" for item in items]).without_blanks()
    times = np.zeros(len(offsets) - 1) if chunk.times is None else chunk.times
    return Batch(list(filter(None, items)), wanted.rows, times)
