"""One search at one threshold: lays out its memory, and runs it on as many threads as it may use."""

import math
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from gateway.core.arrays import Ids, Ints
from gateway.jit.instructions import LANE_INTS, LANE_WORDS
from gateway.mining.budget import Budget
from gateway.mining.search import state
from gateway.mining.search.root import Plan, Root, project_root
from gateway.mining.search.state import Families, Search
from gateway.mining.search.walk import walk
from gateway.window import View
from gateway.window.sorter import new_sorter

_MOST_WORDS = 1 << 29  # positions in the arena are 32-bit
_MOST_ENTRIES = 1 << 19
_MOST_FAMILIES = 1 << 15
_FIRST_WORDS = 1 << 13
_HEAD_START = 0.002  # seconds: a search that short is over before another thread could help
_NOTHING_CLEARS = np.iinfo(np.int64).max

_helpers = ThreadPoolExecutor(thread_name_prefix="search")


def _run_together(work: Callable[[Search], None], set_ups: list[Callable[[], Search]]) -> None:
    """Run the first search here. The others share its branches, so one not ready by its end is dropped."""
    finished = threading.Event()

    def help_out(claim: threading.Lock, set_up: Callable[[], Search]) -> None:
        if not finished.wait(_HEAD_START):
            search = set_up()
            if claim.acquire(blocking=False):
                work(search)

    claims = [threading.Lock() for _ in set_ups[1:]]
    helpers = [_helpers.submit(help_out, *pair) for pair in zip(claims, set_ups[1:], strict=True)]
    work(set_ups[0]())
    finished.set()
    for claim, helper in zip(claims, helpers, strict=True):
        if not claim.acquire(blocking=False):
            helper.result()


class Keeper(Protocol):
    """Takes the families that a search finds, with their items as name ranks."""

    overflowed: bool  # it has run out of memory, which stops the search

    @property
    def bar(self) -> int:
        """The standing under which it wants nothing more."""

    def add(self, families: Families) -> None: ...


Kept = TypeVar("Kept", bound=Keeper)


class SearchRun(Generic[Kept]):
    """One search, and what it has counted and kept."""

    def __init__(self, view: View, plan: Plan, target: NDArray[Any], budget: Budget) -> None:
        self._view, self._plan = view, plan
        self._target = target
        self._budget = budget
        self._max_size, self._longest = int(target["max_size"][0]), int(target["longest"][0])
        # Untouched pages cost nothing, so the arena can be as large as the budget from the start.
        words = np.empty(min(budget.memory // 8, _MOST_WORDS) + 2 * LANE_WORDS, np.uint64)
        self._arena = words[-words.ctypes.data // 8 % LANE_WORDS : -LANE_WORDS]  # from a cache line's start
        self._tickets = np.zeros(1, np.int64)
        self._lock = threading.Lock()
        self._name_ranks = np.empty(0, np.int32)
        self.kept: Kept | None = None
        self.by_name: Ids = plan.ids  # by name rank: the item's id
        self.total = self.visited = self.pruned = 0
        self.by_count = np.zeros(view.counts[plan.ids].max() + 1, np.int64)
        self.complete = True

    def search(self, limit: int, keeper: Callable[[int, int, int, int], Kept]) -> None:
        """`keeper` is given the number of items, the limit, the largest size and its memory."""
        root = project_root(self._view, self._plan, self._arena, self._max_size > 1)
        if root is None:
            self._give_up()
            return
        start = int(root.frame["top"][0])
        free = len(self._arena) - start
        threads = self._budget.threads
        # The answer gets what the threads do not need. A projection is at most its item's part of the root.
        largest = start * len(self.by_count) // len(self._view)
        share = min(max(free // 4, 2 * largest * threads), free * 3 // 4) if limit else free
        if limit:
            self._rank_names()
            self.kept = keeper(len(self._plan.ids), limit, self._max_size, 8 * (free - share))
        else:
            self._target["bar"] = _NOTHING_CLEARS
        share = share // threads & -LANE_WORDS
        regions = [(start + thread * share, start + (thread + 1) * share) for thread in range(threads)]
        _run_together(self._work, [partial(self._new_search, root, limit, *region) for region in regions])

    def _rank_names(self) -> None:
        names = [self._view.items[item].name for item in self._plan.ids.tolist()]
        order = np.array(sorted(range(len(names)), key=names.__getitem__))
        self.by_name, self._name_ranks = self._plan.ids[order], order.argsort().astype(np.int32)

    def _work(self, search: Search) -> None:
        status = state.FAMILIES_FULL
        while status == state.FAMILIES_FULL:
            status = walk(search)
            self._hand_in(search)
        with self._lock:
            self.total += _total(search.census)
            self.by_count += search.by_count
            self.visited += int(search.progress["visited"][0])
            self.pruned += int(search.progress["pruned"][0])
        if status != state.FINISHED:
            self._give_up()

    def _hand_in(self, search: Search) -> None:
        progress, (heads, members) = search.progress[0], search.families
        if self.kept and progress["families"]:
            with self._lock:
                self.kept.add(Families(heads[: progress["families"]], members[: progress["members"]]))
                self._target["bar"] = self.kept.bar
            progress["families"] = progress["members"] = 0
            if self.kept.overflowed:
                self._give_up()

    def _give_up(self) -> None:
        self.complete = False
        self._budget.stop("memory")  # an earlier reason stands

    def _new_search(self, root: Root, limit: int, arena_start: int, arena_end: int) -> Search:
        items, longest = len(self._plan.ids), self._longest
        judge = self._plan.judge
        # A first touch can take milliseconds, which must pass before this thread holds a branch.
        self._arena[arena_start:arena_end][:_FIRST_WORDS] = 0
        progress, frames = np.zeros(1, state.PROGRESS), np.zeros(longest + 2, state.FRAME)
        progress["probe"], progress["arena_end"] = state.NOT_PROBING, arena_end
        frames[:1] = root.frame
        frames["top"][0], frames["settled"][0] = arena_start, not self._plan.constrained
        entries = np.empty(2 * items + min(items * longest, _MOST_ENTRIES), state.ENTRY)
        entries[:items] = root.entries
        families = min(limit + 64, _MOST_FAMILIES)
        members = np.empty(16 * families + longest + state.SPARE_MEMBERS, np.int32)
        return Search(
            target=self._target,
            flag=self._budget.flag,
            tickets=self._tickets,
            share_done=self._budget.progress,
            words=self._arena,
            ints=self._arena.view(np.int32),
            progress=progress,
            frames=frames,
            entries=entries,
            name_ranks=self._name_ranks,
            path=np.empty(longest + 1, np.int32),
            aside=np.empty(longest + 1, np.int32),
            tally=np.zeros(items + LANE_INTS, np.int32),
            frequent=np.empty(items + 1, np.int32),
            sorter=new_sorter(items),
            judge=judge._replace(atoms=judge.atoms.copy(), stack=judge.stack.copy()),
            families=Families(np.empty(families, state.FAMILY), members[: -state.SPARE_MEMBERS]),
            census=np.zeros((longest + 1, 1 if self._max_size == longest else self._max_size + 1), np.int64),
            by_count=np.zeros(len(self.by_count), np.int64),
        )


def _total(census: Ints) -> int:
    """Count every subset of the items set aside, by arithmetic."""
    total = 0
    for aside, cut in np.argwhere(census).tolist():
        subsets = sum(math.comb(aside, chosen) for chosen in range(cut)) if cut else 1 << aside
        total += int(census[aside, cut]) * subsets
    return total
