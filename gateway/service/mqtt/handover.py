"""What a reload hands from one daemon to the next: the connection, and the embedded broker."""

import asyncio
from contextlib import AsyncExitStack, suppress
from typing import Self

import aiomqtt
from paho.mqtt.client import MQTTMessage

from gateway.config.service import Mqtt
from gateway.service.mqtt.client import password
from gateway.service.mqtt.connection import Callbacks, Connection, Publication

_SIGN_OFF_TIMEOUT = 2.0
# What may wait in memory between two daemons. Past it the connection is given up, as at a stop.
_MOST_WAITING_BYTES = 128 << 20
_BYTES_A_MESSAGE = 2000  # paho's objects


async def sign_off(connection: Connection, will: Publication | None) -> None:
    """Close a connection. A broker does not send the will after a clean disconnect, so we do."""
    try:
        with suppress(aiomqtt.MqttError, TimeoutError):
            async with asyncio.timeout(_SIGN_OFF_TIMEOUT):
                if will and not connection.is_broken:
                    await connection.publish(will)
    finally:
        await connection.close()


class Handover:
    """Goes on reading while no daemon does, since a broker drops QoS 0 messages for a client that is away."""

    def __init__(self) -> None:
        self._made_for: object = None
        self._embedded = AsyncExitStack()
        self._connection: Connection | None = None
        self._will: Publication | None = None
        self._waiting: list[MQTTMessage] = []
        self._waiting_bytes = 0

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._close()

    async def prepare(self, settings: Mqtt, will: Publication | None, session: object) -> None:
        """Keep what is held only if all three are as they were."""
        wanted = settings.model_dump(), password(settings), will, session
        if wanted == self._made_for:
            return
        await self._close()
        if settings.embedded:
            from gateway.service.mqtt.broker import embedded_broker  # an extra, and slow to import

            login = {"username": settings.username, "password": password(settings)}
            await self._embedded.enter_async_context(embedded_broker(settings.host, settings.port, **login))
        self._made_for, self._will = wanted, will

    def hold(self, connection: Connection) -> None:
        self._connection, connection.callbacks = connection, Callbacks(on_message=self._keep)

    async def take(self) -> tuple[Connection | None, list[MQTTMessage]]:
        """The connection, if one is held, and the messages that came meanwhile. It may have broken since."""
        if self._waiting_bytes > _MOST_WAITING_BYTES:
            await self.drop()
        taken = self._connection, self._waiting
        self._connection, self._waiting, self._waiting_bytes = None, [], 0
        return taken

    async def drop(self) -> None:
        connection, self._connection, self._waiting, self._waiting_bytes = self._connection, None, [], 0
        if connection:
            await sign_off(connection, self._will)

    def _keep(self, message: MQTTMessage) -> None:
        self._waiting_bytes += len(message.payload) + _BYTES_A_MESSAGE
        if self._waiting_bytes <= _MOST_WAITING_BYTES:
            self._waiting.append(message)

    async def _close(self) -> None:
        self._made_for = None
        await self.drop()
        await self._embedded.aclose()
