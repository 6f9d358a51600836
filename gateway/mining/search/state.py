"""What a search keeps in memory.

The search grows itemsets depth first, on its own stack, so that it can stop anywhere and go on later. A frame
on that stack is one itemset (the `path`) with its projection: the transactions that contain it, cut down to
the items that are still frequent among them. Those items are the frame's entries, commonest first:

    entries[first:excluded]   candidates. The branch of one may grow by the candidates before it.
    entries[excluded:end]     items that belong to other branches. They are carried only to tell whether an
                              itemset is closed or maximal.

A projection lies in the arena in one of two forms:

    rows      Each row is [weight, length, entry numbers rising], numbered from the frame's `first`. An
              entry's `data` is where its list of `rows` row positions starts. Rows with a weight above
              one come first.
    bitmaps   An entry's `data` is where its `width` words start. A bit in word j stands for
              `1 << words[shifts + j]` equal transactions.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.core.arrays import Bytes, Floats, Ids, Ints, Words
from gateway.jit.compiled import step
from gateway.jit.instructions import LANE_INTS
from gateway.mining.constraints.verdicts import Judge
from gateway.window.sorter import Sorter

ALL, CLOSED, MAXIMAL = 0, 1, 2
FINISHED, FAMILIES_FULL, OUT_OF_MEMORY, STOPPED = 0, 1, 2, 3
NOT_PROBING = -1
SIZE_BITS = 20
VAST = 30  # items aside: with more, adding up families might overflow
SPARE_MEMBERS = 2 * LANE_INTS


def _record(*names: str) -> np.dtype[Any]:
    return np.dtype([(name, np.int64) for name in names])


TARGET = _record(
    "kind",
    "min_count",
    "max_size",
    "longest",  # no itemset can have more items than this
    "bar",  # an itemset whose `standing` is lower cannot be in the answer; it rises as better ones are found
    "top",  # whether a branch under the bar may be skipped, or must still be counted
)

ENTRY = np.dtype(
    [("count", np.int64), ("data", np.int64), ("item", np.int32), ("rows", np.int32), ("open", np.int64)]
)

FRAME = _record(
    "count",
    "size",  # of the path
    "aside",  # how many items are set aside
    "settled",  # whether the constraint passes everything from here down
    "first",
    "excluded",
    "end",
    "cursor",  # the next entry to branch on
    "width",  # 0 for rows
    "shifts",
    "weighted",  # whether any shift is above 0
    "effort_before",  # the search's effort when this frame's latest branch was opened
    "gathered",  # where the parent's rows, copied to the arena's top, end
    "top",  # the arena is free from this word on
)

PROGRESS = _record(
    "depth",
    "probe",  # the depth of the frame whose supersets are being tried, or NOT_PROBING
    "arena_end",
    "families",
    "members",
    "visited",
    "pruned",
    "effort",  # entries tried against a branch
)

FAMILY = np.dtype([(name, np.int32) for name in ("count", "start", "size", "aside")])


class Families(NamedTuple):
    """Itemsets with one count: `size` items from `members[start]`, and any of the `aside` after them."""

    heads: NDArray[Any]  # FAMILY
    members: Ids  # with SPARE_MEMBERS after the last, for sorting by lanes


class Search(NamedTuple):
    """One thread's search. The first four fields and the root's part of the arena are shared."""

    target: NDArray[Any]  # one TARGET
    flag: Bytes
    tickets: Ints  # one: the root's next branch
    share_done: Floats  # one
    words: Words  # the arena
    ints: Ids  # the same memory: word w is ints 2w and 2w + 1
    progress: NDArray[Any]  # one PROGRESS
    frames: NDArray[Any]  # FRAME, by depth
    entries: NDArray[Any]  # ENTRY
    name_ranks: Ids  # by item: its place in name order, which is how families give it
    path: Ids
    aside: Ids  # items in every transaction of the projection, which need no branch of their own
    tally: Ids  # by entry number; zero between uses
    frequent: Ids
    sorter: Sorter
    judge: Judge
    families: Families
    census: Ints  # families found, by [items aside, 1 + how many of them fit, or 0 if all do]
    by_count: Ints  # itemsets found with each count, less any family that is cut or vast


@step
def standing(count: int, size: int) -> int:
    """Orders itemsets as an answer does, best highest, apart from their names."""
    return (count << SIZE_BITS) - size


@step
def set_entry(entry: Any, item: int, count: int, data: int) -> None:
    entry["item"] = item
    entry["count"] = count
    entry["data"] = data
    entry["rows"] = 0
    entry["open"] = True
