"""Snapshots that come faster than a logger's readings only repeat each other.

Searching them at the logger's own pace is quicker, and gives the same rules whatever the tick.
"""

from dataclasses import replace

import numpy as np

from gateway.findings.series import bits, hours, meanings
from gateway.findings.series.series import Series

# A pace is kept if the changes are that far apart at least half of the time, and closer at most this often.
OFF_BEAT = 0.02
MIN_CHANGES = 100  # fewer may be evenly spaced by their own nature


def stride_of(series: Series) -> int:
    """The number of snapshots from one round of readings to the next, or 1 if they keep no common pace."""
    if series.senders or not hours.duration(series.times):
        return 1
    changes = np.zeros_like(series.rows)
    for item, bitmap in zip(series.items, series.bitmaps, strict=True):
        if item.kind == "state":
            changes |= bitmap & ~bits.earlier(bitmap)
    gaps = np.diff(np.flatnonzero(bits.unpack(changes, len(series.times))))
    if len(gaps) < MIN_CHANGES:
        return 1
    shortest, usual = np.quantile(gaps, (OFF_BEAT, 0.5), method="lower")
    return int(usual) if shortest == usual else 1


def thinned(series: Series, stride: int) -> Series:
    """One snapshot in `stride`. It also gets the events and transitions of those that it stands for."""
    if stride == 1:
        return series
    length = len(series.times)
    firsts = np.arange(0, length, stride)
    rows = bits.pack(np.ones(len(firsts), np.bool_))
    bitmaps = np.empty((len(series.items), len(rows)), np.uint64)
    for at, item in enumerate(series.items):
        flags = bits.unpack(series.bitmaps[at], length)
        bitmaps[at] = bits.pack(
            np.logical_or.reduceat(flags, firsts) if meanings.is_moment(item) else flags[firsts]
        )
    return replace(series, bitmaps=bitmaps, times=series.times[firsts], rows=rows)
