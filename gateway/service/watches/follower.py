"""One watch at work: the sealed windows that wait for it, its slides, and which itemsets it announces."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import asdict
from typing import TypeAlias, TypeVar, cast

from gateway.api.watches import WatchChanges, WatchProgress, WatchStatus
from gateway.core.arrays import rows_of
from gateway.core.errors import GatewayError
from gateway.lswim.question import NARROW, Question, SlideBudget, count_in
from gateway.lswim.standing import StandingQuery
from gateway.service.publish.topics import Member, Posting
from gateway.window import View, Window

Result = TypeVar("Result")
Summarise: TypeAlias = Callable[[WatchChanges, View, SlideBudget], Result]
Deliver: TypeAlias = Callable[[Result], Awaitable[None]]

# Resource limits. A slide gets the default deadline of a query.
SLIDE_SECONDS = 30.0
# Waiting snapshots keep expired blocks in the tree, and take memory of their own.
MAX_TRANSACTIONS_BEHIND = 1_000_000
MAX_BYTES_BEHIND = 128 << 20
_SNAPSHOT_OVERHEAD = 2_000  # bytes, beside a number for each item and block


class SealedWindow:
    """A snapshot that all watches share. It closes when the last of them releases it."""

    def __init__(self, window: Window) -> None:
        self.blocks, self.edition = window.blocks, window.edition
        self.snapshot = window.snapshot()
        self.window = self.snapshot.select(sealed=True)
        kept = len(self.window.items) + len(self.window.block_starts) + window.baseline_blocks
        self.nbytes = _SNAPSHOT_OVERHEAD + 8 * kept
        self._holders = 1

    def hold(self) -> "SealedWindow":
        self._holders += 1
        return self

    def release(self) -> None:
        self._holders -= 1
        if not self._holders:
            self.snapshot.close()


class Backlog:
    """The sealed windows that wait for one watch, oldest first."""

    def __init__(self) -> None:
        self._waiting: deque[SealedWindow] = deque()
        self._arrived = asyncio.Event()

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def full(self) -> bool:
        if not self._waiting:
            return False
        oldest, newest = self._waiting[0], self._waiting[-1]
        # After an import the transactions are numbered afresh.
        transactions = newest.window.stop - oldest.window.stop if newest.edition == oldest.edition else 0
        return transactions > MAX_TRANSACTIONS_BEHIND or len(self) * newest.nbytes > MAX_BYTES_BEHIND

    def put(self, sealed: SealedWindow) -> None:
        self._waiting.append(sealed.hold())
        self._arrived.set()

    async def get(self) -> SealedWindow:
        """The caller releases it."""
        while not self._waiting:
            self._arrived.clear()
            await self._arrived.wait()
        return self._waiting.popleft()

    def clear(self) -> None:
        while self._waiting:
            self._waiting.pop().release()


class BlockFollower:
    """One watch: its question, the sealed windows that wait for it, and how it is doing."""

    def __init__(self, question: Question, turn: asyncio.Lock, memory: int) -> None:
        self.error: str | None = None
        self._question = question
        self._turn = turn  # all watches together use one thread
        self._memory = memory
        self._backlog = Backlog()
        self._open = False
        self._overrun: asyncio.Timeout | None = None
        self._progress = WatchProgress(method="lswim", patterns=0, itemsets=0, note=None)

    def open(self, first: Window | None) -> None:
        """Start keeping sealed windows, beginning with `first` as it stands."""
        self._open = True
        if first is not None:
            sealed = SealedWindow(first)
            self._backlog.put(sealed)
            sealed.release()

    def close(self) -> None:
        self._open = False
        self._backlog.clear()

    def offer(self, sealed: SealedWindow) -> None:
        if self._backlog.full:
            self.close()
            if self._overrun:
                self._overrun.reschedule(0)
        elif self._open:
            self._backlog.put(sealed)

    async def follow(self, summarise: Summarise[Result], deliver: Deliver[Result]) -> None:
        """Pass each block's changes to `summarise`, in the thread, and then to `deliver`. Ends by raising."""
        try:
            async with asyncio.timeout(None if self._open else 0) as self._overrun:
                await self._follow(summarise, deliver)
        except TimeoutError:
            message = (
                f"Blocks came faster than this watch could work through them, or its client read. {NARROW}"
            )
            raise GatewayError("limit", message) from None
        finally:
            self._overrun = None
            self.close()

    def status(self, number: int, name: str | None) -> WatchStatus:
        own = {"id": number, "name": name, "behind": len(self._backlog), "error": self.error}
        return cast(WatchStatus, {**own, **asdict(self._question), **self._progress})

    async def _follow(self, summarise: Summarise[Result], deliver: Deliver[Result]) -> None:
        held = [await self._backlog.get()]  # the newest, and during a slide the one before
        query = StandingQuery(self._question, held[0].blocks or 0)

        def slide(budget: SlideBudget) -> tuple[Result, str | None]:
            window = held[-1].window
            is_same = held[0].edition == held[-1].edition
            changes = query.slide(window, budget) if is_same else query.start_again(window, budget)
            return summarise(changes, window, budget), self._question.doubt(window)

        try:
            while True:
                result, doubt = await self._in_thread(slide)
                if len(held) > 1:
                    held.pop(0).release()
                self._note_progress(query, doubt)
                await deliver(result)
                held.append(await self._backlog.get())
        finally:
            for sealed in held:
                sealed.release()

    def _note_progress(self, query: StandingQuery, doubt: str | None) -> None:
        self.error = None
        fallback = query.fallback and f"It mines the whole window at each block, because {query.fallback}."
        self._progress = {
            "method": "mining" if query.fallback else "lswim",
            "patterns": query.patterns,
            "itemsets": query.itemsets,
            "note": doubt or fallback,
        }

    async def _in_thread(self, work: Callable[[SlideBudget], Result]) -> Result:
        """Even when cancelled, this ends only once the thread has stopped reading the snapshots."""
        budget = SlideBudget(self._memory)
        cancelled = None
        async with self._turn:
            running = asyncio.get_running_loop().run_in_executor(None, work, budget)
            while not running.done():
                try:
                    await asyncio.wait([running], timeout=SLIDE_SECONDS)
                except asyncio.CancelledError as error:
                    cancelled = error
                budget.stop("deadline")
        if cancelled:
            raise cancelled from running.exception()
        return running.result()


class ItemsetLatch:
    """Holds a frequent itemset until its count is a share `hysteresis` below the threshold."""

    def __init__(self, held: Iterable[Member], hysteresis: float) -> None:
        self._held = dict.fromkeys(held, 0)
        self._frequent: set[Member] = set()
        self._hysteresis = hysteresis

    def update(self, changes: WatchChanges, window: View, budget: SlideBudget) -> Posting:
        entered = {tuple(itemset["items"]): itemset["count"] for itemset in changes["entered"]}
        self._frequent.difference_update(map(tuple, changes["left"]))
        self._frequent.update(entered)
        late = {tuple(itemset["items"]) for itemset in changes["late"]}
        doubtful = sorted((self._held.keys() | late) - self._frequent)
        release = max(1, int(changes["min_count"] * (1 - self._hysteresis)))

        self._held = self._held | entered  # a copy: the last posting may still wait for the broker
        for itemset, count in _counts(doubtful, window, budget).items():
            if count >= release:
                self._held[itemset] = count
            else:
                self._held.pop(itemset, None)
        return Posting(self._held, changes["window"])


def _counts(itemsets: list[Member], window: View, budget: SlideBudget) -> dict[Member, int]:
    if not itemsets:
        return {}
    ids = window.ids_by_name()
    possible = [itemset for itemset in itemsets if all(name in ids for name in itemset)]
    counts = count_in(window, rows_of([[ids[name] for name in itemset] for itemset in possible]), budget)
    return dict.fromkeys(itemsets, 0) | dict(zip(possible, counts.tolist(), strict=True))
