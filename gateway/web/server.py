"""The live page's server. It is a client of the daemon's socket, like any other."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import orjson
from aiohttp import web

from gateway.client import Client
from gateway.core.errors import GatewayError
from gateway.web.access import guard
from gateway.web.document import document
from gateway.web.facts import SECTIONS, Facts
from gateway.web.shelf import FindingsShelf

# All that the page may ask of the daemon in its own words. The daemon checks the parameters.
_READING = ("history", "sensors", "mine", "automation")
_CHANGING = ("mute", "unmute", "mark_normal")
_MOST_REQUEST_BYTES = 1 << 16
_MOST_ITEMSETS = 200
_PATIENCE = 60.0
_QUICK_PATIENCE = 10.0
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class PageServer:
    """Serves the document, and answers its requests."""

    def __init__(self, socket: Path | None, title: str) -> None:
        self._socket = socket
        self._document = document(title)
        self.shelf = FindingsShelf(Facts(self._call).findings)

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
            return await asyncio.to_thread(self._present)
        for section in SECTIONS:
            if name == section:
                return await self.shelf.take(section)
        if name not in _READING + _CHANGING:
            raise web.HTTPNotFound
        if name == "mine":
            params |= {"limit": _MOST_ITEMSETS, "packed": False}
        result = await asyncio.to_thread(self._call, name, **params)
        if name in _CHANGING and params:
            self.shelf.clear()
        return result

    def _present(self) -> object:
        with Client(self._socket, patience=_QUICK_PATIENCE) as client:
            return {**Facts(client.call).present(), "muted": client.mute()["muted"]}

    def _call(self, method: str, /, **params: Any) -> Any:
        with Client(self._socket, patience=_PATIENCE) as client:
            return client.call(method, **params)


@asynccontextmanager
async def serving_page(
    socket: Path | None, host: str, port: int, token: str, title: str
) -> AsyncIterator[int]:
    """Yield the port, which is a free one if 0 was given."""
    server = PageServer(socket, title)
    runner = web.AppRunner(
        server.application(token), access_log=None, shutdown_timeout=1
    )  # no token in a log
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            cause = error.strerror or error
            raise GatewayError("unavailable", f"Cannot listen on {host}, port {port}: {cause}.") from None
        server.shelf.fill()
        yield runner.addresses[0][1]
    finally:
        server.shelf.clear()
        await runner.cleanup()


def address(host: str, port: int, token: str) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/?token={token}"
