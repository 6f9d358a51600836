"""Feeds one standing query every sealed block, in order and off the loop."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import TypeAlias, TypeVar, cast

from gateway.api.watches import WatchChanges, WatchProgress, WatchStatus
from gateway.core.errors import GatewayError
from gateway.lswim.question import NARROW, Question, SlideBudget
from gateway.lswim.standing import StandingQuery
from gateway.service.watches.backlog import Backlog, SealedWindow
from gateway.window import View, Window

Result = TypeVar("Result")
Digest: TypeAlias = Callable[[WatchChanges, View, SlideBudget], Result]
Deliver: TypeAlias = Callable[[Result], Awaitable[None]]

# The default deadline of a query.
SLIDE_SECONDS = 30.0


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

    async def follow(self, digest: Digest[Result], deliver: Deliver[Result]) -> None:
        """Pass each block's changes through `digest`, in the thread, to `deliver`. Ends only by raising."""
        try:
            async with asyncio.timeout(None if self._open else 0) as self._overrun:
                await self._follow(digest, deliver)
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

    async def _follow(self, digest: Digest[Result], deliver: Deliver[Result]) -> None:
        held = [await self._backlog.get()]  # the newest, and during a slide the one before
        query = StandingQuery(self._question, held[0].source.blocks or 0)

        def slide(budget: SlideBudget) -> tuple[Result, str | None]:
            window = held[-1].window
            is_same = held[0].source is held[-1].source
            changes = query.slide(window, budget) if is_same else query.start_again(window, budget)
            return digest(changes, window, budget), self._question.doubt(window)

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
