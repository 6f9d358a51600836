"""Keeps the last findings at hand. A search can take seconds on a Pi, and the page must not wait for it."""

import asyncio
import time
from collections.abc import Callable

from gateway.web.facts import SECTIONS, Findings, Section

# Findings are looked for again when they are this old, or this many times as old as their search was long.
_FRESH_FOR = 20.0
_REST = 60


class FindingsShelf:
    """Searches run one at a time and only while somebody looks, so the page leaves the daemon room."""

    def __init__(self, search: Callable[[Section], Findings]) -> None:
        self._search = search
        self._kept: dict[Section, tuple[Findings, float]] = {}  # each with the time at which it goes stale
        self._searches: dict[Section, asyncio.Task[Findings]] = {}
        self._turn = asyncio.Lock()

    def fill(self) -> None:
        for section in SECTIONS:
            self._searching(section)

    def clear(self) -> None:
        """After a mute, what is kept would show what was just hidden."""
        for search in self._searches.values():
            search.cancel()
        self._kept.clear()
        self._searches.clear()

    async def take(self, section: Section) -> Findings:
        while section not in self._kept:
            search = self._searching(section)
            await asyncio.wait([search])
            if not search.cancelled():
                return search.result()
        findings, stale = self._kept[section]
        if time.monotonic() > stale:
            self._searching(section)
        return findings

    def _searching(self, section: Section) -> asyncio.Task[Findings]:
        if section not in self._searches or self._searches[section].done():
            self._searches[section] = search = asyncio.create_task(self._renew(section))
            # A failure is told to whoever waits. With nobody waiting, the next request tries again.
            search.add_done_callback(lambda done: done.cancelled() or done.exception())
        return self._searches[section]

    async def _renew(self, section: Section) -> Findings:
        async with self._turn:
            started = time.monotonic()
            findings = await asyncio.to_thread(self._search, section)
        now = time.monotonic()
        self._kept[section] = findings, now + max(_FRESH_FOR, _REST * (now - started))
        return findings
