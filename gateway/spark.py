"""Exact frequent itemsets of a Spark data frame, such as the exports of a fleet. It needs the `spark` extra.

The method is Savasere, Omiecinski and Navathe's. An itemset that is frequent in all the rows has at least the
same support in one part of them. So each part is mined, and what any part finds is counted in all of them.
"""

import math
import pickle
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD, StorageLevel
from pyspark.sql import DataFrame, functions
from pyspark.sql.types import ArrayType

from gateway.api.declaration import MAX_TIMEOUT
from gateway.api.mining import ALL, MINE, MineParams
from gateway.api.validation import validated
from gateway.config import Config
from gateway.core.arrays import Ids, Ints, Rows, rows_of_sizes
from gateway.core.calendar import Calendar
from gateway.core.errors import GatewayError
from gateway.core.items import Batch, Item
from gateway.local.dataset import configured, plain
from gateway.mining.budget import Budget
from gateway.mining.constraints import Constraint
from gateway.mining.counting import count_itemsets
from gateway.mining.measures import asked_count
from gateway.mining.search import Goal, search
from gateway.recordings.baskets import BasketChunk, item_named
from gateway.sensors.items import Namer, item_maker
from gateway.sensors.problems import RejectedError
from gateway.window import View, Window

__all__ = ["frequent_itemsets"]

# Resource limits.
_ITEMS_A_PART = 50_000_000  # about 400 MB in an executor
_ITEMS_DEALT_AT_ONCE = 2_000_000
_SEARCH_MEMORY = 2 << 30
_MOST_CANDIDATES = 10_000_000  # from one part: they all pass through the driver
# With a lower count in each part, most of what a part finds is frequent there only by chance.
_LEAST_COUNT_A_PART = 50

_REFUSED = {
    "last": "a fleet has no one window. Give `since` and `until`",
    "sealed": "a fleet has no one window. Give `since` and `until`",
    "first_look": "exports do not say which items are states. Use `where`",
    "explain": "each part has a search of its own",
    "packed": "the answer is a data frame",
}

BySize = dict[int, Ids]  # for each size, a matrix with a row of rising item numbers for each itemset


class _Question(NamedTuple):
    """What every part is asked."""

    items: list[Item]  # the frequent ones in name order; an item's number is its place here
    numbers: dict[str, int]  # by the name that the frame has
    transactions: int
    min_count: int
    params: MineParams


def frequent_itemsets(
    frame: DataFrame,
    *,
    column: str = "items",
    config: str | PathLike[str] | None = None,
    attributes: str | PathLike[str] | None = None,
    **params: Any,
) -> DataFrame:
    """The `items`, `count` and `support` of every itemset that `mine` would find in all the frame's rows.

    `column` holds each transaction as an array. `config` and `attributes` are as for `gateway.load`, and are
    read on the driver alone. The other parameters are those of `mine`.
    """
    asked, settings = _checked(params), configured(config, attributes)
    baskets = _baskets(frame, column, asked, Calendar(settings.transactions.timezone))
    parts = _deal(baskets, _parts_needed(baskets, asked)).persist(StorageLevel.MEMORY_AND_DISK)
    try:
        question = _question(parts, asked, settings)
        candidates = _union(parts.mapPartitions(partial(_mine_part, question)).collect())
        shared = parts.context.broadcast(candidates)
        counts = parts.mapPartitions(lambda chunks: _count_part(question, shared.value, chunks)).reduce(
            np.add
        )
        shared.destroy()
    finally:
        parts.unpersist()
    return frame.sparkSession.createDataFrame(_answer(question, candidates, counts))


def _checked(params: dict[str, Any]) -> MineParams:
    given = {name: plain(value) for name, value in params.items()}
    asked = validated(MINE, {"timeout": MAX_TIMEOUT, **given})
    for name, cause in _REFUSED.items():
        if getattr(asked, name):
            raise GatewayError("bad_request", f"`{name}` cannot be used on Spark: {cause}.")
    if asked.kind != "all":
        raise GatewayError(
            "bad_request",
            f"{asked.kind.capitalize()} itemsets cannot be found exactly part by part, since one may be "
            f"{asked.kind} in the whole and in no part. Leave out `kind`.",
        )
    if asked.min_support is None and asked.min_count is None:
        raise GatewayError(
            "bad_request",
            "Give min_support or min_count, also with `top`: the top itemsets of the whole "
            "need not be among the top of any part.",
        )
    return asked


def _baskets(frame: DataFrame, column: str, params: MineParams, calendar: Calendar) -> DataFrame:
    if not isinstance(frame, DataFrame):
        raise GatewayError("bad_input", f"A {type(frame).__name__} is not a Spark data frame.")
    if column not in frame.columns or not isinstance(frame.schema[column].dataType, ArrayType):
        raise GatewayError(
            "bad_input",
            f"The frame has no column {column!r} of arrays. Read files from `gateway export --format "
            "parquet`, or name the column of transactions with `column`.",
        )
    if params.since is not None or params.until is not None:
        if "time" not in frame.columns:
            raise GatewayError("bad_request", "`since` and `until` need a column called time.")
        seconds, now = frame["time"].cast("timestamp").cast("double"), time.time()
        if params.since is not None:
            frame = frame.where(seconds >= calendar.parse(params.since, now))
        if params.until is not None:
            frame = frame.where(seconds < calendar.parse(params.until, now))
    return frame.select(frame[column].cast("array<string>").alias("items"))


def _parts_needed(baskets: DataFrame, params: MineParams) -> int:
    """One for each core if the count allows that, and enough that each fits in memory."""
    [(transactions, items)] = baskets.agg(
        functions.count("*"), functions.sum(functions.array_size("items"))
    ).collect()
    useful = (asked_count(params, transactions) or 0) // _LEAST_COUNT_A_PART
    cores = baskets.sparkSession.sparkContext.defaultParallelism
    return max(min(cores, useful), math.ceil((items or 0) / _ITEMS_A_PART), 1)


def _deal(baskets: DataFrame, parts: int) -> "RDD[BasketChunk]":
    """Deal the rows out at random. One site's own rows, or a handful, would have far too many itemsets."""
    dealt = baskets.mapInArrow(partial(_deal_partition, parts), "part int, chunk binary")
    return dealt.rdd.map(tuple).partitionBy(parts, int).values().map(pickle.loads)


def _deal_partition(parts: int, batches: Iterable[Any]) -> Iterator[Any]:
    random = np.random.default_rng(0)
    for baskets in _in_bulk(batch["items"] for batch in batches):
        drawn = random.permutation(len(baskets))
        first = int(random.integers(parts))
        chunks = [pickle.dumps(_chunk(baskets.take(np.sort(drawn[part::parts])))) for part in range(parts)]
        yield pa.record_batch({"part": np.roll(np.arange(parts, dtype=np.int32), first), "chunk": chunks})


def _in_bulk(arrays: Iterable[Any]) -> Iterator[Any]:
    held, items = [], 0
    for array in arrays:
        held.append(array)
        items += len(array) + len(array.values)
        if items >= _ITEMS_DEALT_AT_ONCE:
            yield pa.concat_arrays(held)
            held, items = [], 0
    if held:
        yield pa.concat_arrays(held)


def _chunk(baskets: Any) -> BasketChunk:
    """A missing transaction is an empty one, and a missing item has the name None."""
    coded = pc.dictionary_encode(baskets.flatten(), null_encoding="encode")
    sizes = baskets.value_lengths().fill_null(0).to_numpy()
    return BasketChunk(coded.dictionary.to_pylist(), rows_of_sizes(sizes, coded.indices.to_numpy()))


def _question(parts: "RDD[BasketChunk]", params: MineParams, config: Config) -> _Question:
    tallies = parts.mapPartitions(_tally_part).collect()
    transactions = sum(size for size, _ in tallies)
    min_count = asked_count(params, transactions) or 1
    name_counts: Counter[str] = sum((counts for _, counts in tallies), Counter())
    make_item = item_maker(Namer(config))
    try:
        items = {name: item for name in name_counts if name and (item := item_named(name, make_item))}
    except RejectedError as error:
        raise GatewayError("bad_input", f"The frame cannot be read: {error}.") from None
    # Several spellings may be one item. A repeat within a row counts twice here, which loses no item.
    item_counts: Counter[str] = Counter()
    for name, item in items.items():
        item_counts[item.name] += name_counts[name]
    by_name = {item.name: item for item in items.values()}
    Constraint(params.where, _view([Batch.of([[item] for item in by_name.values()], [0] * len(by_name))]))
    frequent = sorted(name for name, count in item_counts.items() if count >= min_count)
    ranks = {name: rank for rank, name in enumerate(frequent)}
    numbers = {name: ranks[item.name] for name, item in items.items() if item.name in ranks}
    return _Question([by_name[name] for name in frequent], numbers, transactions, min_count, params)


def _tally_part(chunks: Iterable[BasketChunk]) -> Iterator[tuple[int, Counter[str]]]:
    transactions, counts = 0, Counter[str]()
    for chunk in chunks:
        transactions += len(chunk.rows.offsets) - 1
        counts.update(dict(zip(chunk.names, np.bincount(chunk.rows.items).tolist(), strict=True)))
    yield transactions, counts


def _view(batches: Iterable[Batch]) -> View:
    window = Window(blocks=None)
    for batch in batches:
        window.add(batch)
    return window.snapshot().select()


def _load_part(question: _Question, chunks: Iterable[BasketChunk]) -> tuple[View, Ids]:
    """A part's frequent items in a window, and by item number their ids there, or -1."""

    def batch(chunk: BasketChunk) -> Batch:
        numbers = np.array([question.numbers.get(name, -1) for name in chunk.names], np.int32)[
            chunk.rows.items
        ]
        offsets = np.append(0, np.cumsum(numbers >= 0))[chunk.rows.offsets]
        return Batch(question.items, Rows(offsets, numbers[numbers >= 0]), np.zeros(len(offsets) - 1))

    view = _view(map(batch, chunks))
    ids = view.ids_by_name()
    return view, np.array([ids.get(item.name, -1) for item in question.items], np.int32)


def _mine_part(question: _Question, chunks: Iterable[BasketChunk]) -> Iterator[BySize | None]:
    """The part's candidates, or None if it could not list them all."""
    view, ids = _load_part(question, chunks)
    if not len(view):
        return
    params, budget = question.params, Budget(_SEARCH_MEMORY)
    goal = Goal(
        min_count=-(-question.min_count * len(view) // question.transactions),
        max_size=params.max_size,
        limit=_MOST_CANDIDATES,
        constraint=Constraint(params.where, view, strict=False),
    )
    deadline = threading.Timer(params.timeout, budget.stop, ["deadline"])
    deadline.start()
    try:
        found = search(view, goal, budget)
    finally:
        deadline.cancel()
    if not found.complete or found.total > _MOST_CANDIDATES:
        yield None
        return
    numbers = np.empty(len(view.counts), np.int32)
    numbers[ids[ids >= 0]] = np.flatnonzero(ids >= 0)
    offsets, items = found.itemsets
    sizes = np.diff(offsets)
    yield {
        size: numbers[items[offsets[:-1][sizes == size, None] + np.arange(size)]]
        for size in np.unique(sizes).tolist()
    }


def _union(found: list[BySize | None]) -> BySize:
    """Each itemset once, by rising size and then by name."""
    listed = [part for part in found if part is not None]
    if len(listed) < len(found):
        raise GatewayError(
            "limit",
            f"A part of the rows has over {_MOST_CANDIDATES:,} itemsets, or more than its time and memory "
            "allow, so no exact answer can be given. Raise min_support, or give `max_size` or `where`.",
        )
    union = {}
    for size in sorted({size for part in listed for size in part}):
        itemsets = np.concatenate([part[size] for part in listed if size in part])
        itemsets = itemsets[np.lexsort(itemsets.T[::-1])]
        union[size] = itemsets[np.diff(itemsets, axis=0, prepend=-1).any(axis=1)]
    return union


def _as_rows(itemsets: Iterable[Ids]) -> Rows:
    matrices = [np.empty((0, 0), np.int32), *itemsets]
    sizes = np.concatenate([np.full(len(matrix), matrix.shape[1]) for matrix in matrices])
    return rows_of_sizes(sizes, np.concatenate([matrix.ravel() for matrix in matrices]))


def _count_part(question: _Question, candidates: BySize, chunks: Iterable[BasketChunk]) -> Iterator[Ints]:
    view, ids = _load_part(question, chunks)
    possible = [(ids[itemsets] >= 0).all(axis=1) for itemsets in candidates.values()]
    rows = _as_rows(ids[each[kept]] for each, kept in zip(candidates.values(), possible, strict=True))
    counted = np.concatenate([np.empty(0, np.bool_), *possible])
    counts = np.zeros(len(counted), np.int64)
    counts[counted] = count_itemsets(view, rows, Budget(_SEARCH_MEMORY))
    yield counts


def _answer(question: _Question, candidates: BySize, counts: Ints) -> Any:
    params = question.params
    frequent = np.flatnonzero(counts >= question.min_count)
    order = frequent[np.argsort(-counts[frequent], kind="stable")][: params.top or ALL][: params.limit]
    offsets, numbers = _as_rows(candidates.values())
    chosen = pa.LargeListArray.from_arrays(offsets, numbers).take(order)
    names = pa.array([item.name for item in question.items], pa.large_string())
    items = pa.LargeListArray.from_arrays(chosen.offsets, names.take(chosen.values))
    support = counts[order] / max(question.transactions, 1)
    return pa.table({"items": items, "count": counts[order], "support": support})
