"""Baskets as a recording: each is a transaction, and its items have their names already."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import orjson

from gateway.config import Config
from gateway.core import sheets
from gateway.core.arrays import Floats, Ids, Ints, Rows
from gateway.core.items import Batch
from gateway.core.sheets import file_error
from gateway.recordings.columns import Vocabulary
from gateway.recordings.files import Files
from gateway.recordings.recording import Message, Recording
from gateway.sensors.items import MAX_ITEMS, ItemMaker, Namer, item_maker
from gateway.sensors.problems import RejectedError


class Lot(NamedTuple):
    """Some baskets. The rows hold positions in `names`."""

    names: Sequence[str]
    rows: Rows
    times: Floats | None = None


def lot_of_lists(baskets: Sequence[Collection[Any]]) -> Lot:
    different = Vocabulary()
    items = different.numbers(chain.from_iterable(baskets))
    return Lot(list(map(str, different)), rows_of_sizes(np.fromiter(map(len, baskets), np.int64), items))


def rows_of_sizes(sizes: Ints, items: Ids) -> Rows:
    return Rows(np.concatenate(([0], np.cumsum(sizes))), items.astype(np.int32, copy=False))


class Baskets(Recording):
    """`lots` reads them from the start, each time that it is called."""

    def __init__(self, files: Files, config: Config, lots: Callable[[], Iterable[Lot]]) -> None:
        super().__init__(files, config)
        self.mode, self._lots = "message", lots

    def batches(self) -> Iterator[Batch]:
        make_item = item_maker(Namer(self.config))
        self.rows_read = 0
        for lot in self._lots():
            try:
                batch = _batch(lot, make_item)
            except RejectedError as error:
                raise file_error(self.files.path, f"{error}.") from None
            if len(batch):
                yield batch
            self.rows_read += len(batch)

    def messages(self) -> Iterator[Message]:
        for names, (offsets, items), times in self._lots():
            for row, (start, stop) in enumerate(pairwise(offsets.tolist())):
                payload = orjson.dumps([names[item] for item in items[start:stop].tolist()])
                yield Message(
                    self.files.path.stem, payload, time=None if times is None else float(times[row])
                )


def _batch(lot: Lot, make_item: ItemMaker) -> Batch:
    offsets, codes = lot.rows
    if (largest := np.diff(offsets).max(initial=0)) > MAX_ITEMS:
        raise RejectedError(f"a basket has {largest:,} items, and the limit is {MAX_ITEMS:,}")
    used = np.bincount(codes, minlength=len(lot.names)).tolist()
    items = [
        make_item(name if name.isdecimal() else sheets.tidy(name) or name) if count else None
        for name, count in zip(lot.names, used, strict=True)
    ]
    if not all(items):
        wanted = np.array([item is not None for item in items])
        offsets = np.concatenate(([0], np.cumsum(wanted[codes])))[offsets]
        codes = (np.cumsum(wanted, dtype=np.int32) - 1)[codes[wanted[codes]]]
    times = np.zeros(len(offsets) - 1) if lot.times is None else lot.times
    return Batch(list(filter(None, items)), Rows(offsets, codes), times)
