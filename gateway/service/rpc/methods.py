"""The table of socket methods."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from typing import TypedDict

from gateway.api.declaration import Method, NoParams
from gateway.api.history import SENSORS, SensorsParams
from gateway.api.methods import QUERIES
from gateway.api.status import STATUS, Sensors, Status
from gateway.core.errors import GatewayError
from gateway.service.rpc.server import Handler, Peer, Request, handler
from gateway.service.rpc.workers import Workers

# Just after a start, `status` waits this long to describe the whole window rather than a part of it.
_LOADING_TIMEOUT = 5.0


@dataclass(frozen=True, kw_only=True)
class CancelParams:
    """One of the two is given."""

    id: int | None = None  # of a request
    watch: int | str | None = None

    def __post_init__(self) -> None:
        if self.id is None and self.watch is None:
            raise ValueError("give `id`, the id of a request, or `watch`, that of a watch")


class CancelReply(TypedDict):
    """`cancelled` is false if there was nothing to end."""

    cancelled: bool


CANCEL = Method("cancel", CancelParams, CancelReply)


class Methods:
    """Sends each request to its handler. Until the window is loaded, only `status` and `cancel` answer."""

    def __init__(
        self, workers: Workers, status: Callable[[], Status], sensors: Callable[[], Sensors]
    ) -> None:
        self._workers, self._describe, self._live_sensors = workers, status, sensors
        self._loaded = asyncio.Event()
        self._hold_until = 0.0
        self._table = dict([handler(STATUS, self._status), handler(CANCEL, self._cancel)])
        self._table |= dict.fromkeys(QUERIES, workers.answer) | {SENSORS.name: self._sensors}

    def hold_status(self, loads_soon: bool) -> None:
        self._hold_until = asyncio.get_running_loop().time() + loads_soon * _LOADING_TIMEOUT

    def open(self, handlers: Iterable[Handler]) -> None:
        """The window is loaded. These handlers join the table, each in place of any query of its name."""
        self._table.update(handlers)
        self._loaded.set()

    async def handle(self, request: Request) -> Mapping[str, object]:
        if request.method not in (STATUS.name, CANCEL.name) and not self._loaded.is_set():
            await self._workers.wait_cancellably(request, self._loaded)
        if answer := self._table.get(request.method):
            return await answer(request)
        known = sorted(self._table)
        near = get_close_matches(request.method[:40], known, 1)
        advice = f"Did you mean {near[0]}?" if near else f"The methods are {', '.join(known)}."
        raise GatewayError("unknown_method", f"There is no method {request.method[:40]!r}. {advice}")

    async def _status(self, params: NoParams, peer: Peer) -> Status:
        if not self._loaded.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout_at(self._hold_until):
                    await self._loaded.wait()
        return self._describe()

    async def _sensors(self, request: Request) -> Mapping[str, object]:
        """The sensors as they are now need no worker, and show their health."""
        if any(request.params.get(name) is not None for name in ("at", "since", "until")):
            return await self._workers.answer(request)
        return await handler(SENSORS, self._sensors_now).answer(request)

    async def _sensors_now(self, params: SensorsParams, peer: Peer) -> Sensors:
        return self._live_sensors()

    async def _cancel(self, params: CancelParams, peer: Peer) -> CancelReply:
        """A client can cancel only what it started."""
        if params.id is not None:
            return {"cancelled": self._workers.cancel(peer, params.id)}
        return {"cancelled": bool(peer.on_close.pop(params.watch, lambda: False)())}
