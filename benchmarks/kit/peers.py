"""Other miners, each given its input ready in memory, and run in a child process under a time limit."""

import gc
import multiprocessing
import resource
import signal
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import fim
import numpy as np
import pandas as pd
import rusket
from mlxtend import frequent_patterns as mlxtend

from benchmarks.kit.data import as_lists
from benchmarks.kit.timing import best_time
from gateway.api.mining import Itemset
from gateway.core.items import Batch

PYFIM_SECONDS = 8.0
LISTING_SECONDS = 2.0
_CHILD_MEMORY = 8 << 30

Merged = dict[tuple[int, ...], int]


class Run(NamedTuple):
    name: str
    seconds: float
    answer: Any


def merged(batch: Batch) -> Merged:
    """Equal rows as one, with a weight. Without an empty row, PyFIM drops an item that every row has."""
    return dict(Counter([(), *map(tuple, as_lists(batch))]))


def pyfim(
    rows: Merged, min_count: int, then: Callable[[Any], Any] = lambda found: found, **options: Any
) -> Run | None:
    """The fastest of PyFIM's three algorithms, with `then` applied to its answer and timed with it.

    By default it only counts, and answers with the number of itemsets of each (size, count).
    """
    options = {"supp": -min_count, "report": "#"} | options
    algorithms = (fim.fpgrowth, fim.eclat, fim.apriori)
    return _fastest(algorithms, lambda mine: then(mine(rows, **options)), PYFIM_SECONDS)


def check_same(ours: Iterable[Itemset], theirs: Iterable[tuple[tuple[int, ...], int]], batch: Batch) -> None:
    """Compare our itemsets with PyFIM's list, item by item."""
    named = {frozenset(batch.items[item].name for item in items): count for items, count in theirs}
    assert {frozenset(found["items"]): found["count"] for found in ours} == named, "the answers differ"


def frequent_columns(batch: Batch, min_count: int) -> pd.DataFrame:
    """The one-hot table that rusket and mlxtend take, less the infrequent items so that it fits in memory."""
    frequent = np.bincount(batch.rows.items, minlength=len(batch.items)) >= min_count
    owners = np.repeat(np.arange(len(batch)), np.diff(batch.rows.offsets))
    kept = frequent[batch.rows.items]
    table = np.zeros((len(batch), frequent.sum()), bool)
    table[owners[kept], (np.cumsum(frequent) - 1)[batch.rows.items[kept]]] = True
    return pd.DataFrame(table, columns=np.flatnonzero(frequent).astype(str), copy=False)


LISTERS = {"rusket": (rusket.fpgrowth, rusket.eclat), "mlxtend": (mlxtend.fpgrowth,)}


def listing(peer: str, table: pd.DataFrame, min_count: int, max_size: int | None) -> Run | None:
    """The best run of a peer that cannot count without listing. Its answer is the number of itemsets."""
    support = (min_count - 0.5) / len(table)  # they round a float threshold up
    return _fastest(LISTERS[peer], lambda mine: len(mine(table, support, max_len=max_size)), LISTING_SECONDS)


def _fastest(algorithms: Iterable[Any], use: Callable[[Any], Any], limit: float) -> Run | None:
    """None if none finishes within the limit. Each is cut off once it is clearly slower than the best."""
    runs = []
    for algorithm in algorithms:
        if run := _in_child(algorithm.__name__, partial(use, algorithm), limit):
            runs.append(run)
            limit = min(limit, run.seconds * 1.1 + 0.2)
    return min(runs, key=lambda run: run.seconds, default=None)


def _in_child(name: str, work: Callable[[], Any], limit: float) -> Run | None:
    def limited() -> Any:
        signal.setitimer(signal.ITIMER_REAL, limit)  # the signal's default action ends the child
        result = work()
        signal.setitimer(signal.ITIMER_REAL, 0)
        return result

    def child(pipe: Connection) -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (_CHILD_MEMORY, _CHILD_MEMORY))
        warnings.simplefilter("ignore")
        gc.freeze()  # a peer should not pay for collecting among our objects
        with suppress(MemoryError):
            seconds, result = best_time(limited, runs=3, patience=0.8)
            pipe.send(Run(name, seconds, result))

    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=child, args=(theirs,))
    process.start()
    theirs.close()
    try:
        run: Run | None = ours.recv()
    except EOFError:
        run = None
    process.join()
    if process.exitcode == 1:  # an exception, where a limit ends it by a signal
        raise RuntimeError(f"{name} failed")
    return run
