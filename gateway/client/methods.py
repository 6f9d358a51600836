"""The typed methods, made from their declarations. The clients and `gateway.load` share them."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from typing import Any, Concatenate, cast

from gateway.api import alerts, findings, habits, history, mining, status
from gateway.api.declaration import Keywords, Method, OnProgress, Reply
from gateway.client.pages import as_asked, as_sent, next_request, pages, transactions_of


def blocking(method: Method[Keywords, Any, Reply]) -> Callable[Concatenate["Queries", Keywords], Reply]:
    def call(caller: "Queries", /, **params: Any) -> Any:
        return as_asked(method.name, params, caller.call(method.name, **as_sent(method.name, params)))

    return cast(Callable[Concatenate["Queries", Keywords], Reply], call)


def awaitable(
    method: Method[Keywords, Any, Reply],
) -> Callable[Concatenate["AsyncQueries", Keywords], Coroutine[Any, Any, Reply]]:
    async def call(caller: "AsyncQueries", /, **params: Any) -> Any:
        return as_asked(method.name, params, await caller.call(method.name, **as_sent(method.name, params)))

    return cast(Callable[Concatenate["AsyncQueries", Keywords], Coroutine[Any, Any, Reply]], call)


class Queries(ABC):
    """The methods that a daemon and a recording both answer."""

    @abstractmethod
    def call(self, method: str, /, *, on_progress: OnProgress | None = None, **params: Any) -> Any:
        """Return the method's result, or raise GatewayError. Parameters that are None are left out."""

    status = blocking(status.STATUS)
    sensors = blocking(history.SENSORS)
    history = blocking(history.HISTORY)
    items = blocking(mining.ITEMS)
    mine = blocking(mining.MINE)
    tree = blocking(mining.TREE)
    rules = blocking(findings.RULES)
    changes = blocking(findings.CHANGES)
    why = blocking(findings.WHY)
    automation = blocking(habits.AUTOMATION)
    habits = blocking(habits.HABITS)
    digest = blocking(alerts.DIGEST)
    alerts = blocking(alerts.ALERTS)

    def count(self, itemsets: list[list[str]], **params: Any) -> mining.CountReply:
        return cast(mining.CountReply, self.call("count", itemsets=itemsets, **params))

    def export(self, **params: Any) -> Iterator[mining.Transaction]:
        for page in pages(self.call, params):
            yield from transactions_of(page)


class AsyncQueries(ABC):
    """The same methods, as coroutines."""

    @abstractmethod
    async def call(self, method: str, /, *, on_progress: OnProgress | None = None, **params: Any) -> Any:
        """Return the method's result, or raise GatewayError. Parameters that are None are left out."""

    status = awaitable(status.STATUS)
    sensors = awaitable(history.SENSORS)
    history = awaitable(history.HISTORY)
    items = awaitable(mining.ITEMS)
    mine = awaitable(mining.MINE)
    tree = awaitable(mining.TREE)
    rules = awaitable(findings.RULES)
    changes = awaitable(findings.CHANGES)
    why = awaitable(findings.WHY)
    automation = awaitable(habits.AUTOMATION)
    habits = awaitable(habits.HABITS)
    digest = awaitable(alerts.DIGEST)
    alerts = awaitable(alerts.ALERTS)

    async def count(self, itemsets: list[list[str]], **params: Any) -> mining.CountReply:
        return cast(mining.CountReply, await self.call("count", itemsets=itemsets, **params))

    async def export(self, **params: Any) -> AsyncIterator[mining.Transaction]:
        request: dict[str, Any] | None = params
        while request is not None:
            page = await self.call("export", **request)
            request = next_request(request, page)
            for transaction in transactions_of(page):
                yield transaction
