"""The DSSTree's upkeep and memory, on T10 baskets, with slides and pruning."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import psutil

from benchmarks.kit import Bench, Figure, best_time
from benchmarks.kit.data import fimi, quest
from benchmarks.kit.windows import feed, size_of, window_for
from gateway.core.items import Batch, Item

WINDOW = 500_000
TURNOVER = 50_000


def run(bench: Bench) -> Iterator[Figure]:
    stream = quest(1_000_000)
    if path := bench.public("fimi/T10I4D100K.dat"):
        yield _upkeep(path.stem, fimi(path), 50_000, 10)
    for blocks in (10, 100, 1000):
        yield _upkeep("Simulated T10I4", stream, WINDOW, blocks)
    for transactions in (100_000, 1_000_000):
        window = window_for(transactions, 10)
        feed(window, stream.slice(0, transactions))
        feed(window, stream.slice(len(stream) - transactions, len(stream)))
        each = size_of(window, "bytes") / transactions
        yield Figure(
            f"Memory a transaction, window of {transactions:,}",
            each,
            "bytes",
            at_most=80,
            note="after a turnover, with spare room",
        )
    yield from _turnovers(stream)


def _upkeep(data: str, stream: Batch, transactions: int, blocks: int) -> Figure:
    """The stream is twice the window, so every transaction that goes in pushes a different one out."""
    window = window_for(transactions, blocks)
    feed(window, stream)
    seconds, _ = best_time(partial(feed, window, stream), runs=3)
    name = f"{data}, window of {transactions:,} in {blocks:,} blocks"
    return Figure(name, len(stream) / seconds, "transactions/s", at_least=1_000_000)


def _turnovers(stream: Batch) -> Iterator[Figure]:
    """Each turnover renames a tenth of the items, so the catalogue has to let go as well."""
    window, items, sizes = window_for(TURNOVER, 10), list(stream.items), []
    for turn in range(100):
        items[turn % 10 :: 10] = [Item(f"{turn}-{at}") for at in range(turn % 10, len(items), 10)]
        start = turn * TURNOVER % len(stream)
        feed(window, replace(stream.slice(start, start + TURNOVER), items=items))
        sizes.append((size_of(window, "bytes"), psutil.Process().memory_info().rss))
    (tree_before, rss_before), (tree_after, rss_after) = sizes[9], sizes[-1]
    yield Figure("The window's memory, turnover 100 against 10", tree_after / tree_before, "x", at_most=1.1)
    yield Figure("Growth of the process, turnover 10 to 100", (rss_after - rss_before) / 1e6, "MB", at_most=2)
