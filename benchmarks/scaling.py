"""`count`, `export` and starting a `watch`, over the socket, at the usual size and at ten times that."""

from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import combinations

from benchmarks.kit import Bench, Figure, best_time
from benchmarks.kit.daemon import holding
from benchmarks.kit.data import quest
from gateway.client import Client

USUAL = 60_480  # the default window
BLOCKS = 168
# Ten times the job, and half again for a window that no longer fits the processor's cache.
MOST_GROWTH = 15


def run(bench: Bench) -> Iterator[Figure]:
    usual, larger = (_times(bench, transactions) for transactions in (USUAL, 10 * USUAL))
    for job, seconds in usual.items():
        note = f"{seconds * 1000:,.0f} ms for {USUAL:,} simulated T10 baskets, then {larger[job] * 1000:,.0f}"
        yield Figure(
            f"{job}, at ten times the size", larger[job] / seconds, "x", at_most=MOST_GROWTH, note=note
        )


def _times(bench: Bench, transactions: int) -> dict[str, float]:
    batch = quest(10 * USUAL).slice(0, transactions)
    pairs = [list(pair) for pair in combinations([item.name for item in batch.items[:46]], 2)][:1000]
    with holding(batch, bench.scratch, blocks=BLOCKS) as daemon:
        client = daemon.client
        jobs: dict[str, Callable[[], object]] = {
            "count, 1,000 pairs": lambda: client.count(pairs),
            "count by block, 1,000 pairs": lambda: client.count(pairs, by_block=True),
            "export": lambda: sum(1 for _ in client.export()),
            "watch at 1%, to its first event": lambda: _first_event(client),
        }
        return {job: best_time(work, runs=3)[0] for job, work in jobs.items()}


def _first_event(client: Client) -> object:
    with closing(client.watch(min_support=0.01, now=True)) as events:
        return next(events)
