"""Bitmaps as NumPy arrays. The last axis is time: bit t of its words stands for transaction t."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Bools, Bytes, Floats, Ints, Words
from gateway.jit.compiled import kernel
from gateway.jit.instructions import popcount
from gateway.mining.budget import Budget

# Resource limit: working arrays of this many entries stay in a processor's cache.
BATCH_ENTRIES = 1 << 17


class TimeCells(NamedTuple):
    """Runs of transactions. Cell c is the bits `masks[p]` of word `words[p]`, for p from `offsets[c]`."""

    offsets: Ints
    words: Ints
    masks: Words
    strata: Ints  # by cell: only cells of one stratum are compared with each other


@kernel
def _count_overlaps(queries: Words, bitmaps: Words, column: Words, counts: Ints, flag: Bytes) -> None:
    """Add to counts[q, b] the bits that query q shares with bitmap b. `column` is scratch."""
    for word in range(bitmaps.shape[1]):
        if flag[0]:
            return
        for item in range(len(column)):
            column[item] = bitmaps[item, word]
        for query in range(len(queries)):
            bits = queries[query, word]
            if bits:
                for item in range(len(column)):
                    counts[query, item] += popcount(bits & column[item])


@kernel
def _count_in_cells(bitmaps: Words, cells: TimeCells, counts: Floats) -> None:
    """Add to counts[b, c] the bits that bitmap b has in cell c."""
    for row in range(len(bitmaps)):
        for cell in range(len(cells.strata)):
            for piece in range(cells.offsets[cell], cells.offsets[cell + 1]):
                counts[row, cell] += popcount(bitmaps[row, cells.words[piece]] & cells.masks[piece])


def pack(flags: Bools) -> Words:
    packed = np.zeros((*flags.shape[:-1], (flags.shape[-1] + 63) // 64 * 8), np.uint8)
    packed[..., : (flags.shape[-1] + 7) // 8] = np.packbits(flags, axis=-1, bitorder="little")
    return packed.view(np.uint64)


def unpack(bitmaps: Words, length: int) -> Bools:
    return np.unpackbits(bitmaps.view(np.uint8), axis=-1, count=length, bitorder="little").view(np.bool_)


def joined(parts: Sequence[Words], lengths: Sequence[int]) -> Words:
    """Each row of the parts, end to end."""
    if len(parts) == 1:
        return parts[0]
    whole = np.empty((len(parts[0]), (sum(lengths) + 63) // 64), np.uint64)
    for batch in batches(len(whole), sum(lengths) // 8):
        flags = [unpack(part[batch], length) for part, length in zip(parts, lengths, strict=True)]
        whole[batch] = pack(np.hstack(flags))
    return whole


def partitions(bitmaps: Words, among: Sequence[int], rows: Words) -> list[list[int]]:
    """The runs of `among` in which each of the rows has just one bitmap set, as a table's column does."""
    found: list[list[int]] = []
    run: list[int] = []
    covered = np.zeros_like(rows)
    for at in among:
        run.append(at)
        while (covered & bitmaps[at]).any():
            covered ^= bitmaps[run.pop(0)]
        covered |= bitmaps[at]
        if np.array_equal(covered, rows):
            found.append(run)
            run, covered = [], np.zeros_like(rows)
    return found


def count(bitmaps: Words) -> Ints:
    counts: Ints = np.bitwise_count(bitmaps).sum(axis=-1, dtype=np.int64)
    return counts


def earlier(bitmaps: Words) -> Words:
    """Each transaction gets the bit of the one before it."""
    shifted = bitmaps << np.uint64(1)
    shifted[..., 1:] |= bitmaps[..., :-1] >> np.uint64(63)
    return shifted


def later(bitmaps: Words) -> Words:
    """Each transaction gets the bit of the one after it."""
    shifted = bitmaps >> np.uint64(1)
    shifted[..., :-1] |= bitmaps[..., 1:] << np.uint64(63)
    return shifted


def runs(bitmaps: Words) -> Ints:
    return count(bitmaps & ~earlier(bitmaps))


def beat(bitmap: Words) -> tuple[int, int]:
    """The period and phase that a series' switches keep to. A plain cycle, which never skips, has none."""
    switches = bitmap ^ earlier(bitmap)
    words = np.flatnonzero(switches)[:64]
    places = np.flatnonzero(unpack(switches[words], 64 * len(words)))[1:-1]  # the ends are not switches
    ticks = words[places // 64] * 64 + places % 64
    period = int(np.gcd.reduce(np.diff(ticks)))
    if period < 2 or len(np.unique(np.diff(ticks))) < 3:
        return 1, 0
    return period, int(ticks[0] % period)


def overlaps(queries: Words, bitmaps: Words, budget: Budget) -> Ints:
    """[query, bitmap]: the bits that they share. Too low if the budget stops meanwhile."""
    counts = np.zeros((len(queries), len(bitmaps)), np.int64)
    _count_overlaps(queries, bitmaps, np.empty(len(bitmaps), np.uint64), counts, budget.flag)
    return counts


def cells_of(size: int, strata: Ints) -> tuple[TimeCells, Ints]:
    """Cut time every `size` transactions and wherever the stratum changes. Also return the cells' starts."""
    starts = np.union1d(np.arange(0, len(strata), size), np.flatnonzero(np.diff(strata)) + 1)
    pieces = np.union1d(starts, np.arange(0, len(strata), 64))
    lengths = np.diff(pieces, append=len(strata))
    masks = ~np.uint64(0) >> (64 - lengths).astype(np.uint64) << (pieces % 64).astype(np.uint64)
    offsets = np.append(np.searchsorted(pieces, starts), len(pieces))
    return TimeCells(offsets, pieces // 64, masks, strata[starts]), starts


def count_by_cell(bitmaps: Words, cells: TimeCells) -> Floats:
    counts = np.zeros((len(bitmaps), len(cells.strata)))
    _count_in_cells(bitmaps, cells, counts)
    return counts


def batches(length: int, width: int, budget: Budget | None = None) -> Iterator[slice]:
    """Slices of `length` rows of `width` entries. They end early if the budget stops."""
    size = max(BATCH_ENTRIES // max(width, 1), 1)
    for start in range(0, length, size):
        if budget is not None and budget.stopped:
            return
        yield slice(start, start + size)
