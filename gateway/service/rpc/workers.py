"""Runs queries in worker threads, each within its deadline."""

import asyncio
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from gateway.api.status import QueryStatus
from gateway.config.service import Server
from gateway.core.errors import GatewayError
from gateway.mining.budget import Budget
from gateway.queries import Engine, Query, QueryData
from gateway.service.rpc.server import Request
from gateway.service.system.footprint import release_free_memory

# Running and waiting together. Each waiting query holds its parameters.
MAX_PENDING = 128
_PROGRESS_EVERY = 0.2
# Queries that came together run out of time together, so the last may wait this much longer for its turn.
_GRACE_PERIOD = 0.5
# Queries that follow each other sooner than this reuse memory, which is quicker than asking for it again.
_RELEASE_AFTER = 1.0
_RELEASE_EVERY = 10.0


class Workers:
    """The threads that answer queries, and the queue before them."""

    def __init__(self, settings: Server, take_data: Callable[[], QueryData]) -> None:
        self.ready = asyncio.Event()
        self._settings, self._take_data = settings, take_data
        self._engine = Engine(reuse=settings.reuse_answers)
        self._threads = ThreadPoolExecutor(settings.max_queries, "query")
        self._turns = asyncio.Semaphore(settings.max_queries)
        self._pending: dict[Budget, tuple[Request, asyncio.Timeout]] = {}
        self._running: set[Budget] = set()
        self._answered = 0
        self._release: asyncio.TimerHandle | None = None

    def status(self) -> QueryStatus:
        return {"ready": self.ready.is_set(), "running": len(self._pending), "answered": self._answered}

    def close(self) -> None:
        if self._release:
            self._release.cancel()
        self._threads.shutdown()

    def release_memory_soon(self) -> None:
        if self._release:
            self._release.cancel()
        loop = asyncio.get_running_loop()
        self._release = loop.call_later(_RELEASE_AFTER, self._threads.submit, release_free_memory)

    async def release_memory_now_and_then(self) -> None:
        """Folds, imports and learning leave free memory behind too."""
        while True:
            await asyncio.sleep(_RELEASE_EVERY)
            if not self._running:
                self.release_memory_soon()

    async def answer(self, request: Request) -> Mapping[str, object]:
        if len(self._pending) >= MAX_PENDING:
            raise GatewayError("limit", f"{MAX_PENDING} queries are running or waiting. Try again shortly.")
        wants_progress = request.params.pop("progress", None)
        query = self._engine.prepare(request.method, request.params)
        budget = Budget(self._settings.query_memory, self._settings.query_threads)
        with ExitStack() as stack:
            if wants_progress:
                stack.callback(asyncio.ensure_future(_report_progress(request, budget)).cancel)
            await self._wait_for_turn(request, query, budget, stack)
            return await self._run(query, budget)

    async def wait_cancellably(self, request: Request, event: asyncio.Event) -> None:
        """Hold a request back in such a way that `cancel` can end it."""
        budget = Budget(0, 1)
        try:
            async with asyncio.timeout(None) as waiting:
                self._pending[budget] = request, waiting
                await event.wait()
        except TimeoutError:
            raise GatewayError("cancelled", "The query was cancelled.") from None
        finally:
            del self._pending[budget]

    def forget_answers(self) -> None:
        self._engine.forget()

    def cancel(self, peer: object, request_id: object) -> bool:
        found = False
        for budget, (request, waiting) in self._pending.items():
            if request.peer is peer and request.id == request_id and budget.reason != "cancelled":
                found = True
                budget.stop("cancelled")
                if budget not in self._running and not waiting.expired():
                    waiting.reschedule(0)
        return found

    async def _wait_for_turn(self, request: Request, query: Query, budget: Budget, stack: ExitStack) -> None:
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(None) as waiting:
                self._pending[budget] = request, waiting
                stack.callback(self._pending.pop, budget)
                await self.ready.wait()  # compiling is not the query's time
                stack.callback(loop.call_later(query.timeout, budget.stop, "deadline").cancel)
                if self._turns.locked() or not request.peer.caught_up.is_set():
                    waiting.reschedule(loop.time() + query.timeout + _GRACE_PERIOD)
                await self._take_turn(request)
                stack.callback(self._turns.release)
        except TimeoutError:
            if budget.reason == "cancelled":
                raise GatewayError("cancelled", "The query was cancelled.") from None
            advice = "Try again, give it a longer timeout, or raise server.max_queries."
            raise GatewayError("limit", f"Other queries ran for all of this one's time. {advice}") from None

    async def _take_turn(self, request: Request) -> None:
        """No answer is made for a client that has not read its earlier ones."""
        while True:
            await request.peer.caught_up.wait()
            await self._turns.acquire()
            if request.peer.caught_up.is_set():
                return
            self._turns.release()

    async def _run(self, query: Query, budget: Budget) -> Mapping[str, object]:
        data = self._take_data()

        def work() -> Mapping[str, object]:
            with data.snapshot:
                return query.run_lazily(data, budget)

        self._running.add(budget)
        job = asyncio.get_running_loop().run_in_executor(self._threads, work)
        try:
            result = await asyncio.shield(job)
        except asyncio.CancelledError:
            budget.stop("cancelled")
            await asyncio.gather(asyncio.shield(job), return_exceptions=True)
            raise
        finally:
            self._running.discard(budget)
            if not self._running:
                self.release_memory_soon()
        self._answered += 1
        return result


async def _report_progress(request: Request, budget: Budget) -> None:
    while True:
        await asyncio.sleep(_PROGRESS_EVERY)
        request.report_progress(float(budget.progress[0]))
