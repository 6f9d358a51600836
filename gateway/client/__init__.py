"""Clients for the daemon's socket. They need only msgpack and the standard library."""

from typing import TYPE_CHECKING

from gateway.client.blocking import Client
from gateway.core.errors import GatewayError

if TYPE_CHECKING:
    from gateway.client.asynchronous import AsyncClient
else:

    def __getattr__(name):
        # Importing asyncio would add a fifth to the run time of `gateway status`.
        if name != "AsyncClient":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from gateway.client.asynchronous import AsyncClient

        return AsyncClient


__all__ = ["AsyncClient", "Client", "GatewayError"]
