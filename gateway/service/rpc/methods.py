"""What each method of the socket does."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import partial
from typing import Any

from gateway.api.methods import QUERIES
from gateway.api.status import Sensors, Status
from gateway.core.errors import GatewayError
from gateway.service.rpc.server import Peer, Request
from gateway.service.rpc.workers import Workers
from gateway.service.watches import Watches

_OWN = ("status", "sensors", "watch", "cancel")
# Just after a start, `status` waits this long to describe the whole window rather than a part of it.
_LOADING_PATIENCE = 5.0


class Methods:
    def __init__(
        self, workers: Workers, status: Callable[[], Status], sensors: Callable[[], Sensors]
    ) -> None:
        self.watches: Watches | None = None  # until the window is loaded
        self._workers, self._status, self._sensors = workers, status, sensors
        self._loaded = asyncio.Event()
        self._hold_until = 0.0

    def hold_status(self, loads_soon: bool) -> None:
        self._hold_until = asyncio.get_running_loop().time() + loads_soon * _LOADING_PATIENCE

    def open(self, watches: Watches) -> None:
        self.watches = watches
        self._loaded.set()

    async def handle(self, request: Request) -> Mapping[str, Any]:
        if request.method in QUERIES and (request.method != "sensors" or request.params):
            return await self._workers.answer(request)
        match request.method:
            case "status" | "sensors":
                if not self._loaded.is_set():
                    with suppress(TimeoutError):
                        async with asyncio.timeout_at(self._hold_until):
                            await self._loaded.wait()
                return self._status() if request.method == "status" else self._sensors()
            case "watch":
                return await self._watch(request)
            case "cancel":
                return {"cancelled": self._cancel(request)}
        known = sorted({*_OWN, *QUERIES})
        near = get_close_matches(request.method[:40], known, 1)
        advice = f"Did you mean {near[0]}?" if near else f"The methods are {', '.join(known)}."
        raise GatewayError("unknown_method", f"There is no method {request.method[:40]!r}. {advice}")

    async def _watch(self, request: Request) -> Mapping[str, Any]:
        await self._loaded.wait()
        assert self.watches
        reply = self.watches.subscribe(request.params, partial(_send_event, request.peer))
        request.peer.on_close[reply["id"]] = partial(self.watches.cancel, reply["id"])
        return reply

    def _cancel(self, request: Request) -> bool:
        """A client can cancel only what it started."""
        match request.params:
            case {"id": int(request_id)}:
                return self._workers.cancel(request.peer, request_id)
            case {"watch": int(watch_id) | str(watch_id)}:
                return bool(request.peer.on_close.pop(watch_id, lambda: False)())
        raise GatewayError(
            "bad_request", "cancel takes `id`, the id of a request, or `watch`, that of a watch."
        )


async def _send_event(peer: Peer, event: dict[str, Any]) -> None:
    await peer.caught_up.wait()
    peer.notify("watch", event)
