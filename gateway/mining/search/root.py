"""The start of a search: which items it takes, and its first projection, which alone reads the tree."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.core.arrays import Ids, Ints, Rows, Words, rows_of
from gateway.jit.compiled import in_python, kernel, step
from gateway.jit.instructions import LANE_INTS, VECTOR_WORDS, lane_below, lowest_bit
from gateway.mining.constraints import Constraint, possible
from gateway.mining.constraints.verdicts import NEVER, NO_ITEM, Judge, judge_itemsets
from gateway.mining.search.bitmaps import whole_vectors
from gateway.mining.search.rows import HEADER, list_row, suits_bitmaps
from gateway.mining.search.state import ENTRY, FRAME
from gateway.window import View
from gateway.window.nodes import ROOT
from gateway.window.sorter import Sorter, new_sorter, sort_into


class Plan(NamedTuple):
    """The items that a search takes, in order, and the constraint over them."""

    ids: Ids  # the kernels know an item by its position here
    judge: Judge
    constrained: bool
    optional: int  # every passing itemset has an item from this position on


def plan_items(view: View, frequent: Ids, constraint: Constraint) -> Plan:
    """The items that the constraint lets in, commonest first, but with those that it asks for last.

    A branch grows only by earlier items, so every branch that would lack them is then closed at the root.
    """
    translation = constraint.translate(frequent, less_size_limits=True)
    judge, sought = translation.judge(), translation.sought()
    order = np.lexsort((-view.counts[frequent], sought))
    order = order[possible(judge)[order]]
    judge = judge._replace(values=judge.values[np.append(order, NO_ITEM)], harmless=judge.harmless[order])
    unsought = np.arange(np.count_nonzero(~sought[order]), dtype=np.int32)
    needed = sought.any() and judge_itemsets(judge, rows_of([[]]), unsought)[0] == NEVER
    return Plan(frequent[order], judge, bool(constraint), len(unsought) if needed else 0)


class Root(NamedTuple):
    """The frame of the empty itemset, and its entries."""

    frame: NDArray[Any]  # one FRAME
    entries: NDArray[Any]


class _Projection(NamedTuple):
    weights: Ints  # by transaction
    numbers: Ids  # by id: its entry, or -1
    optional: int  # the entries before this one have no branch, so they need no list
    sorter: Sorter
    entries: NDArray[Any]
    ints: Ids
    cursor: Ints  # one: where the next row goes


def project_root(view: View, plan: Plan, arena: Words, needs_data: bool) -> Root | None:
    """Project a view on the planned items, at the start of the arena. None if it does not fit."""
    ids = plan.ids
    entries, frame = np.zeros(len(ids), ENTRY), np.zeros(1, FRAME)
    counts = view.counts[ids]
    entries["count"], entries["item"], entries["open"] = counts, np.arange(len(ids)), True
    frame["excluded"] = frame["end"] = len(ids)
    root = Root(frame, entries)
    if not needs_data:
        return root
    ends, weights = np.unique(view.ends, return_counts=True)
    columns, shifts = _columns(view, ends, weights)
    cells = int(counts.sum()) * len(ends) // len(view)
    dense = in_python(suits_bitmaps)(len(ids) - plan.optional, len(ids), len(columns), len(ends), cells)
    if dense and (len(ids) + 1) * len(shifts) < len(arena) // 2:
        _as_bitmaps(view, ids, columns, shifts, arena, root)
        return root
    return root if _as_rows(view, plan, ends, weights, arena, root) else None


def _columns(view: View, ends: Ids, weights: Ints) -> tuple[Ids, Words]:
    """The transaction behind each bit, and each word's shift."""
    if 2 * len(ends) > len(view):
        # Merging would gain little, and arrival order leaves more words empty in the deeper projections.
        return view.ends, np.zeros(in_python(whole_vectors)((len(view) + 63) // 64), np.uint64)
    groups = [ends[weights >> shift & 1 == 1] for shift in range(int(weights.max()).bit_length())]
    groups = [np.append(group, np.full(-len(group) % 64, ROOT, np.int32)) for group in groups]
    shifts = np.repeat(np.arange(len(groups), dtype=np.uint64), [len(group) // 64 for group in groups])
    return np.concatenate(groups), np.append(shifts, np.zeros(-len(shifts) % VECTOR_WORDS, np.uint64))


def _as_bitmaps(view: View, ids: Ids, columns: Ids, shifts: Words, arena: Words, root: Root) -> None:
    width = len(shifts)
    lines = arena[: (len(ids) + 1) * width].reshape(-1, width)
    lines[0], lines[1:] = shifts, 0
    view.tree.mark(columns, ids, lines[1:])
    root.entries["data"] = np.arange(1, len(lines)) * width
    root.frame["width"], root.frame["weighted"], root.frame["top"] = width, shifts.any(), lines.size


def _as_rows(view: View, plan: Plan, ends: Ids, weights: Ints, arena: Words, root: Root) -> bool:
    repeated = weights > 1
    ends = np.concatenate((ends[repeated], ends[~repeated]))
    weights = np.append(weights[repeated], np.ones(len(ends) - np.count_nonzero(repeated), np.int64))
    room = np.minimum(root.entries["count"], len(ends))
    cells = room.sum()
    room[: plan.optional] = 0
    root.entries["data"] = room.cumsum() - room
    cursor = np.array([room.sum()])
    if cursor[0] + cells + HEADER * len(ends) + 4 * LANE_INTS > 2 * len(arena):
        return False
    numbers, sorter = view.positions(plan.ids), new_sorter(len(plan.ids))
    projection = _Projection(
        weights, numbers, plan.optional, sorter, root.entries, arena.view(np.int32), cursor
    )
    for first, rows in view.tree.read(ends):
        _write_rows(rows, first, projection)
    root.frame["top"] = in_python(whole_vectors)((cursor[0] + LANE_INTS) // 2)
    return True


@kernel
def _write_rows(rows: Rows, first: int, into: _Projection) -> None:
    cells = np.empty(len(rows.items) + 2 * LANE_INTS, np.int32)
    kept_before = np.empty(len(rows.items) + 1, np.int32)
    kept_before[0] = kept = 0
    for cell in range(len(rows.items)):
        number = into.numbers[np.uint32(rows.items[cell])]
        cells[np.uint64(kept)] = number
        kept += number >= 0
        kept_before[cell + 1] = kept
    _write_kept(rows.offsets, cells, kept_before, into.weights[first:], into)


@step
def _any_reaches(numbers: Ids, bound: int) -> bool:
    for start in range(0, len(numbers), LANE_INTS):
        if lowest_bit(~lane_below(numbers, start, bound)) < min(len(numbers) - start, LANE_INTS):
            return True
    return False


@step
def _write_kept(offsets: Ints, cells: Ids, kept_before: Ids, weights: Ints, into: _Projection) -> None:
    ints, start = into.ints, into.cursor[0]
    for row in range(len(offsets) - 1):
        begin = kept_before[np.uint64(offsets[row])]
        length = kept_before[np.uint64(offsets[row + 1])] - begin
        if length > 1 and (not into.optional or _any_reaches(cells[begin:][:length], into.optional)):
            ints[start], ints[start + 1] = weights[row], length
            sort_into(cells[begin:], into.sorter, ints[start + HEADER :][:length])
            start = list_row(ints, into.entries, start, into.optional)
    into.cursor[0] = start
