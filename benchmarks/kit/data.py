"""Seeded, simulated transactions, and public files, as batches."""

from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.random import Generator

from gateway.core.arrays import Ints, Rows, rows_of
from gateway.core.items import Batch, Item

_START = 1_700_000_000.0  # any fixed moment will do


@lru_cache(maxsize=2)
def quest(
    transactions: int, *, length: int = 10, pattern_length: int = 4, items: int = 1000, seed: int = 0
) -> Batch:
    """Baskets after Agrawal and Srikant's Quest generator. The defaults are T10I4.

    A basket is a few planted patterns, each with some items lost. Items have a `price`, from 1 to `items`.
    """
    random = np.random.default_rng(seed)
    patterns = _patterns(random, pattern_length, items)
    prices = random.permutation(items) + 1
    weights = random.exponential(size=len(patterns.offsets) - 1)
    loss = random.normal(0.5, 0.1**0.5, len(weights)).clip(0, 0.95)

    ends = np.cumsum(random.poisson(length - 1, transactions) + 1)
    parts, drawn = [], 0
    while drawn < ends[-1]:
        picks = random.choice(len(weights), 100_000, p=weights / weights.sum())
        parts.append(_damaged(random, patterns, picks, lost=random.geometric(1 - loss[picks]) - 1))
        drawn += len(parts[-1].items)
    # Baskets end where a pattern ends, and hold at least one.
    pattern_ends = np.unique(np.cumsum(np.concatenate([np.diff(part.offsets) for part in parts])))
    steps = np.arange(transactions)
    cuts = np.maximum.accumulate(np.searchsorted(pattern_ends, ends) - steps) + steps
    offsets = np.append(0, pattern_ends[cuts.clip(max=len(pattern_ends) - 1)])
    rows = _sorted_sets(Rows(offsets, np.concatenate([part.items for part in parts])), items)
    catalogue = [Item(str(number), {"price": int(price)}) for number, price in enumerate(prices)]
    return Batch(catalogue, rows, _START + steps.astype(np.float64))


def _patterns(random: Generator, length: int, items: int) -> Rows:
    """2,000 patterns, each sharing about half of its items with the one before."""
    popularity = random.exponential(size=items)
    patterns: list[list[int]] = [[]]
    for size in random.poisson(length - 1, 2000) + 1:
        shared = random.permutation(patterns[-1])[: round(size * min(1, random.exponential(0.5)))].tolist()
        fresh = random.choice(items, size - len(shared), p=popularity / popularity.sum()).tolist()
        patterns.append(sorted({*shared, *fresh}))
    return rows_of(patterns[1:])


def _damaged(random: Generator, patterns: Rows, picks: Ints, lost: Ints) -> Rows:
    """The picked patterns, each without `lost` of its items, chosen at random."""
    sizes = np.diff(patterns.offsets)[picks]
    owner = np.repeat(np.arange(len(picks)), sizes)
    place = np.arange(len(owner)) - (np.cumsum(sizes) - sizes)[owner]
    shuffled = place[np.argsort(owner + random.random(len(owner)), kind="stable")]
    kept = (patterns.offsets[picks][owner] + shuffled)[place >= lost[owner]]
    return Rows(np.append(0, np.cumsum((sizes - lost).clip(0))), patterns.items[kept])


def _sorted_sets(rows: Rows, items: int) -> Rows:
    firsts = np.arange(len(rows.offsets)) * items
    keys = np.sort(np.repeat(firsts[:-1], np.diff(rows.offsets)) + rows.items[: rows.offsets[-1]])
    keys = keys[np.diff(keys, prepend=-1) > 0]
    return Rows(np.searchsorted(keys, firsts), (keys % items).astype(np.int32))


def sensors(transactions: int, *, count: int = 200, every: float = 10.0, seed: int = 0) -> Batch:
    """Snapshots of slow three-level sensors, five to a room. A sensor mostly follows its room's level."""
    random = np.random.default_rng(seed)
    items: list[Item] = []
    columns = np.empty((transactions, count), np.int32)
    for number in range(count):
        if number % 5 == 0:
            room = _slow(random, transactions, [0.55, 0.3, 0.15])
        follows = _slow(random, transactions, [0.3, 0.7])
        columns[:, number] = len(items) + np.where(
            follows, room, _slow(random, transactions, [0.5, 0.3, 0.2])
        )
        device, field = f"room{number // 5}", ("temperature", "humidity", "co2", "light", "power")[number % 5]
        sensor = f"{device}.{field}"
        for label in ("low", "middle", "high"):
            attributes = {"device": device, "field": field, "sensor": sensor, "label": label}
            items.append(Item(f"{sensor}={label}", attributes))
    rows = Rows(np.arange(transactions + 1) * count, columns.ravel())
    return Batch(items, rows, _START + every * np.arange(transactions))


def _slow(random: Generator, length: int, shares: list[float]) -> Ints:
    """Levels that are each held for a while: 5 to 200 ticks on average."""
    spell = np.cumsum(random.random(length) < 1 / random.uniform(5, 200))
    levels: Ints = random.choice(len(shares), spell[-1] + 1, p=shares)[spell]
    return levels


def categories(transactions: int, *, columns: int = 60, seed: int = 2) -> Batch:
    """A dense table: independent rows of twelve hidden types, each column mostly at one of four values."""
    random = np.random.default_rng(seed)
    types = random.integers(0, 12, transactions)
    table = np.empty((transactions, columns), np.int32)
    for column in range(columns):
        usual = random.dirichlet(np.full(4, 0.15))
        edges = np.array([random.dirichlet(usual * 6 + 0.02) for _ in range(12)]).cumsum(axis=1)
        table[:, column] = 4 * column + (random.random(transactions)[:, None] > edges[types, :3]).sum(axis=1)
    rows = Rows(np.arange(transactions + 1) * columns, table.ravel())
    return Batch([Item(str(number)) for number in range(4 * columns)], rows, _START + np.arange(transactions))


def fimi(path: Path) -> Batch:
    """A public file of one transaction a line."""
    rows = rows_of([sorted(set(map(int, line.split()))) for line in path.read_text().splitlines()])
    names, positions = np.unique(rows.items, return_inverse=True)
    times = _START + np.arange(len(rows.offsets) - 1)
    return Batch([Item(str(name)) for name in names], Rows(rows.offsets, positions.astype(np.int32)), times)


def as_lists(batch: Batch) -> list[list[int]]:
    """Each transaction as positions in `batch.items`."""
    flat, offsets = batch.rows.items.tolist(), batch.rows.offsets.tolist()
    return [flat[start:stop] for start, stop in pairwise(offsets)]
