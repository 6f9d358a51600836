"""Feeds one standing query every sealed block, in order and off the loop."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import Any, TypeAlias, TypeVar

from gateway.core.errors import GatewayError
from gateway.lswim.question import NARROW, Question, SlideBudget
from gateway.lswim.standing import Changes, StandingQuery
from gateway.service.watches.backlog import Backlog, Moment
from gateway.window import View, Window

Result = TypeVar("Result")
Digest: TypeAlias = Callable[[Changes, View, SlideBudget], Result]
Deliver: TypeAlias = Callable[[Result], Awaitable[None]]

# The default deadline of a query.
SLIDE_SECONDS = 30.0


class Runner:
    def __init__(self, question: Question, window: Window, turn: asyncio.Lock, memory: int) -> None:
        self.error: str | None = None
        self._question = question
        self._window = window
        self._turn = turn  # all watches together use one thread
        self._memory = memory
        self._backlog = Backlog()
        self._open = False
        self._overrun: asyncio.Timeout | None = None
        self._progress: dict[str, Any] = {"method": "lswim", "patterns": 0, "itemsets": 0, "note": None}

    def open(self, *, now: bool) -> None:
        """Start keeping sealed blocks, and with `now` the window as it stands."""
        self._open = True
        if now:
            moment = Moment(self._window)
            self._backlog.put(moment)
            moment.release()

    def close(self) -> None:
        self._open = False
        self._backlog.clear()

    def block_sealed(self, moment: Moment) -> None:
        if self._backlog.full:
            self.close()
            if self._overrun:
                self._overrun.reschedule(0)
        elif self._open:
            self._backlog.put(moment)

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

    def status(self) -> dict[str, Any]:
        return {**asdict(self._question), **self._progress, "behind": len(self._backlog), "error": self.error}

    async def _follow(self, digest: Digest[Result], deliver: Deliver[Result]) -> None:
        query = StandingQuery(self._question, self._window.blocks or 0)
        held: list[Moment] = []  # the newest, and during a slide the one before

        def slide(budget: SlideBudget) -> tuple[Result, str | None]:
            window = held[-1].window
            return digest(query.slide(window, budget), window, budget), self._question.doubt(window)

        try:
            while True:
                held.append(await self._backlog.get())
                result, doubt = await self._in_thread(slide)
                if len(held) > 1:
                    held.pop(0).release()
                self._note_progress(query, doubt)
                await deliver(result)
        finally:
            for moment in held:
                moment.release()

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
