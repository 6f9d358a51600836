"""From a one-hot pandas frame to a frame of itemsets: `gateway.load` against mlxtend and rusket."""

from collections.abc import Iterator
from functools import partial
from statistics import geometric_mean

import pandas as pd

import gateway
from benchmarks.kit import Bench, Figure, best_time, peers
from benchmarks.kit.data import categories, fimi, quest, sensors
from gateway.core.items import Batch
from gateway.queries import warm

TARGETS = {"mlxtend": 10, "rusket": 1.5}
MEAN_AGAINST_RUSKET = 3


def run(bench: Bench) -> Iterator[Figure]:
    warm()
    against_rusket = []
    for name, batch, min_count in _cases(bench):
        table = peers.frequent_columns(batch, min_count).copy()  # a copy has pandas's own layout
        ours, itemsets = best_time(partial(_load_and_mine, table, min_count))
        case = f"{name}, {len(table):,} by {len(table.columns):,}, {len(itemsets):,} itemsets"
        for peer, target in TARGETS.items():
            theirs = peers.listing(peer, table, min_count, None)
            assert not theirs or theirs.answer == len(itemsets), f"{case}: {peer} disagrees"
            seconds = theirs.seconds if theirs else peers.LISTING_SECONDS
            note = f"{ours * 1000:.1f} ms against {'' if theirs else 'over '}{seconds * 1000:.1f}"
            # Where a peer was cut off, the ratio is only a lower bound, and cannot miss.
            yield Figure(
                f"{case}, against {peer}", seconds / ours, "x", at_least=theirs and target, note=note
            )
            if peer == "rusket":
                against_rusket.append(seconds / ours)
    mean = geometric_mean(against_rusket)
    yield Figure("Against rusket, geometric mean", mean, "x", at_least=MEAN_AGAINST_RUSKET)


def _load_and_mine(table: pd.DataFrame, min_count: int) -> pd.DataFrame:
    return gateway.load(table).frequent_itemsets(min_count=min_count)


def _cases(bench: Bench) -> Iterator[tuple[str, Batch, int]]:
    yield "Simulated small shop", quest(1000, items=100), 20
    yield "Simulated dense table", categories(5000, columns=30), 2500
    yield "Simulated 30 sensors", sensors(60_480, count=30), 6000
    yield "Simulated T10I4", quest(100_000), 100
    for name, min_count in (("mushroom", 1625), ("chess", 1918), ("retail", 89), ("appliances", 1974)):
        if path := bench.public(f"fimi/{name}.dat"):
            yield name, fimi(path), min_count
