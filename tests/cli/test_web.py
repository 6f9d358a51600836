"""Apart from tests/web, where the browser's driver keeps an event loop running."""

import asyncio
import threading

import pytest

from gateway.core.errors import GatewayError
from gateway.web.server import FindingsCache


def test_a_slow_search_keeps_no_request_waiting_and_its_failure_is_told(monkeypatch):
    monkeypatch.setattr("gateway.web.server._QUICK_PATIENCE", 0.01)
    may_end, failures = threading.Event(), [GatewayError("unavailable", "Away.")]

    def search(section):
        may_end.wait()
        if failures:
            raise failures.pop()
        return {section: []}

    async def answer(cache):
        while (findings := await cache.take("habits")) is None:
            may_end.set()
        return findings

    async def ask_as_the_page_does(cache):
        with pytest.raises(GatewayError, match="Away"):
            await answer(cache)
        assert await answer(cache) == {"habits": []}

    asyncio.run(ask_as_the_page_does(FindingsCache(search)))
