"""The live page's server. It is a client of the daemon's socket, like any other."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, TypeVar

import orjson
from aiohttp import web

from gateway.client import Client
from gateway.core.errors import GatewayError
from gateway.web.access import guard
from gateway.web.document import document
from gateway.web.facts import SECTIONS, Facts, Reply, Section

Result = TypeVar("Result")

# All that the page may ask of the daemon in its own words. The daemon checks the parameters.
_READING = ("history", "sensors", "alerts", "why", "items", "mine", "automation")
_CHANGING = ("mute", "unmute", "mark_normal", "confirm", "unmark")
# Resource limits. The page itself waits a little longer than these seconds (see source.js).
_MOST_REQUEST_BYTES = 1 << 16
_MOST_ITEMSETS = 200
_PATIENCE, _QUICK_PATIENCE = 60.0, 6.0
# Findings are looked for again when they are this old, or this many times as old as their search was long.
_FRESH_FOR, _FRESH_FOR_SEARCHES = 20.0, 60
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class FindingsCache:
    """Keeps the last findings, since a search can take seconds and the page must not wait for it.

    Searches run one at a time and only while somebody looks, so the page leaves the daemon room.
    """

    def __init__(self, search: Callable[[Section], Reply]) -> None:
        self._search = search
        self._kept: dict[Section, tuple[Reply, float]] = {}  # each with the time at which it goes stale
        self._searches: dict[Section, asyncio.Task[Reply]] = {}
        self._turn = asyncio.Lock()
        self._start = -math.inf  # of the history

    def fill(self) -> None:
        for section in SECTIONS:
            self._searching(section)

    def clear(self) -> None:
        for search in self._searches.values():
            search.cancel()
        self._kept.clear()
        self._searches.clear()

    def note_start(self, start: float) -> None:
        """A history that now starts earlier has had an import, whose findings should not wait their turn."""
        if start < self._start:
            self.clear()
        self._start = start

    async def take(self, section: Section) -> Reply | None:
        """None while the first search goes on. The page asks again, and so never gives up on it."""
        if section in self._kept:
            findings, stale = self._kept[section]
            if time.monotonic() > stale:
                self._searching(section)
            return findings
        search = self._searches.get(section) or self._searching(section)
        await asyncio.wait([search], timeout=_QUICK_PATIENCE)
        if not search.done() or search.cancelled():
            return None
        self._searches.pop(section, None)
        return search.result()

    def _searching(self, section: Section) -> asyncio.Task[Reply]:
        if section not in self._searches or self._searches[section].done():
            self._searches[section] = search = asyncio.create_task(self._renew(section))
            # Only the failure of a first search is told. After a later one, the next request tries again.
            search.add_done_callback(lambda done: done.cancelled() or done.exception())
        return self._searches[section]

    async def _renew(self, section: Section) -> Reply:
        async with self._turn:
            started = time.monotonic()
            findings = await asyncio.to_thread(self._search, section)
        now = time.monotonic()
        self._kept[section] = findings, now + max(_FRESH_FOR, _FRESH_FOR_SEARCHES * (now - started))
        return findings


class PageServer:
    """Serves the document, and answers its requests."""

    def __init__(self, socket: Path | None, title: str) -> None:
        self._socket = socket
        self._document = document(title)
        self.findings = FindingsCache(lambda section: self._asking(lambda facts: facts.findings(section)))

    def application(self, token: str) -> web.Application:
        app = web.Application(middlewares=[guard(token)], client_max_size=_MOST_REQUEST_BYTES)
        app.add_routes([web.get("/", self._page), web.post("/api/{name}", self._answer)])
        app.on_response_prepare.append(self._protect)
        return app

    async def _protect(self, _: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)
        response.headers["Content-Security-Policy"] = f"{self._document.policy}; frame-ancestors 'none'"

    async def _page(self, _: web.Request) -> web.Response:
        return web.Response(text=self._document.html, content_type="text/html")

    async def _answer(self, request: web.Request) -> web.Response:
        # Another site's form cannot send this type, and its script must ask first, which is refused.
        if request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType(text="Send the parameters as application/json.")
        try:
            params = orjson.loads(await request.read())
        except orjson.JSONDecodeError:
            params = None
        if not isinstance(params, dict) or "on_progress" in params:
            raise web.HTTPBadRequest(text="Send the parameters as one JSON object.")
        try:
            body = {"result": await self._result(request.match_info["name"], params)}
        except GatewayError as error:  # an answer like any other: the page shows it
            body = {"error": {"code": error.code, "message": error.message}}
        return web.Response(body=orjson.dumps(body), content_type="application/json")

    async def _result(self, name: str, params: dict[str, Any]) -> object:
        if name == "present":
            present = await asyncio.to_thread(self._asking, Facts.present, _QUICK_PATIENCE)
            self.findings.note_start(present["start"])
            return present
        if name == "verdict":
            return await asyncio.to_thread(self._asking, lambda facts: facts.verdict(params.get("sensors")))
        for section in SECTIONS:
            if name == section:
                return await self.findings.take(section)
        if name not in _READING + _CHANGING:
            raise web.HTTPNotFound
        if name == "mine":
            params |= {"limit": _MOST_ITEMSETS, "packed": False}
        result = await asyncio.to_thread(self._asking, lambda facts: facts.ask(name, **params))
        is_about_an_alert = str(params.get("id")).startswith("a-")
        if name in _CHANGING and not is_about_an_alert:
            self.findings.clear()  # what is kept would show what was just hidden
        return result

    def _asking(self, question: Callable[[Facts], Result], patience: float = _PATIENCE) -> Result:
        with Client(self._socket, patience=patience) as client:
            return question(Facts(client.call))


@asynccontextmanager
async def serving_page(
    socket: Path | None, host: str, port: int, token: str, title: str
) -> AsyncIterator[int]:
    """Yield the port, which is a free one if 0 was given."""
    server = PageServer(socket, title)
    # An access log would hold the token.
    runner = web.AppRunner(server.application(token), access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            cause = error.strerror or error
            raise GatewayError("unavailable", f"Cannot listen on {host}, port {port}: {cause}.") from None
        server.findings.fill()
        yield runner.addresses[0][1]
    finally:
        server.findings.clear()
        await runner.cleanup()


def address(host: str, port: int, token: str) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/?token={token}"
