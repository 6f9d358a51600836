"""Keeps the daemon subscribed to the broker, and acknowledges what is safely stored."""

import asyncio
import json
import logging
import random
import time
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, suppress

import aiomqtt
from paho.mqtt.client import MQTTMessage

from gateway.api.status import MqttStatus
from gateway.config import Config
from gateway.service.mqtt.clients import VERSIONS, client_options, explain, random_id, subscribe
from gateway.service.mqtt.connection import PATIENCE, Connection
from gateway.service.mqtt.receipts import Receipts
from gateway.service.mqtt.topics import without_overlap
from gateway.service.storage.committer import Committer
from gateway.service.storage.stream import Stream
from gateway.service.tasks import first_of
from gateway.service.watches import Watches

log = logging.getLogger(__name__)

FIRST_RETRY, LONGEST_RETRY = 0.1, 10.0
# How long a stop goes on reading what has already arrived.
_LAST_READING = 2.0
# Some brokers that lack MQTT 5 just stay silent.
_MQTT_5_PATIENCE = 3.0
# While messages wait to be read, the broker is not waiting for us, and fewer commits read them sooner.
_BACKLOG_A_COMMIT = 1000


class Link:
    def __init__(
        self, config: Config, stored: Mapping[str, bytes], stream: Stream, committer: Committer
    ) -> None:
        self._settings = settings = config.mqtt
        self._options = client_options(settings)
        self._stream, self._committer = stream, committer
        self._sync_after = config.storage.sync_after_messages
        self._filters = without_overlap(source.topic for source in config.sources)
        # The embedded broker's queue dies with the daemon, so holding back acknowledgements would save
        # nothing.
        self._qos = 0 if settings.embedded else settings.qos
        session = json.loads(stored.get("session", b"{}"))
        self._client_id: str = session.get("client_id") or random_id("gateway")
        self._subscribed: list[str] = session.get("filters", [])
        self._receipts = Receipts(stored, delivery_time=3 * settings.keepalive)
        self._connection: Connection | None = None
        self._unacknowledged: list[int] = []
        self._uncommitted = 0  # the end of `_unacknowledged`, which no commit has taken yet
        self._connections = self._redelivered = 0
        self._error: str | None = None
        self.connected = False

    def status(self) -> MqttStatus:
        return {
            "connected": self.connected,
            "broker": self._settings.address,
            "subscriptions": self._filters,
            "connections": self._connections,
            "redelivered": self._redelivered,
            "error": self._error,
        }

    async def run(self, watches: Watches) -> None:
        self._watches = watches
        delay = FIRST_RETRY
        while True:
            await self._committer.commit()  # the client id is stored before a session bears it
            await self._committer.has_room.wait()
            started = time.monotonic()
            try:
                await self._serve_connection()
            except aiomqtt.MqttError as error:
                if (text := explain(error, self._settings)) != self._error:
                    log.warning("%s Trying again.", text)
                self._error = text
            delay = (
                FIRST_RETRY if time.monotonic() - started > LONGEST_RETRY else min(2 * delay, LONGEST_RETRY)
            )
            await asyncio.sleep(delay * random.uniform(0.5, 1))

    def catch_up(self) -> None:
        """Read what has reached this machine, so that an answer takes it in."""
        if self._connection and self.connected:
            self._connection.read()

    def checkpoint(self) -> tuple[dict[str, bytes | None], Callable[[], None]]:
        """What a commit must store for the messages so far, and what to call once it has."""
        changes = self._receipts.take_changes()
        changes["session"] = json.dumps({"client_id": self._client_id, "filters": self._subscribed}).encode()
        connection, count, position = self._connection, len(self._unacknowledged), self._receipts.position
        self._uncommitted = 0

        def acknowledge() -> None:
            if connection and connection is self._connection:
                connection.acknowledge(self._unacknowledged[:count])
                del self._unacknowledged[:count]
                self._receipts.acknowledged(position)

        return changes, acknowledge

    def _receive(self, message: MQTTMessage) -> None:
        try:
            topic, payload = message.topic, bytes(message.payload)
        except UnicodeDecodeError:  # a broker should refuse these; one that does not would resend it for ever
            topic, payload = "", b""
        if message.qos:
            self._unacknowledged.append(message.mid)
            self._uncommitted += 1
            if not self._receipts.is_new(message.mid, topic, payload, message.dup):
                self._redelivered += 1
                return
        if topic:
            self._stream.receive(topic, payload, message.retain)
        else:
            self._stream.pipeline.reject("?", "the topic is not UTF-8 text")

    def _after_reading(self, more_waiting: bool) -> None:
        if self._uncommitted >= max(self._sync_after, _BACKLOG_A_COMMIT * more_waiting):
            self._committer.hurry()

    async def _serve_connection(self) -> None:
        async with AsyncExitStack() as stack:
            stack.callback(self._forget_connection)
            connection = await self._connect(stack)
            try:
                await first_of(connection.lost(), self._take_part(connection), self._committer.is_full.wait())
            except asyncio.CancelledError:
                await self._leave(connection)
                raise
            # The session makes the broker keep QoS 1 messages until there is room again.
            self._error = "Left the broker until the disk takes what is waiting."
            await self._leave(connection)

    async def _connect(self, stack: AsyncExitStack) -> Connection:
        """MQTT 5 costs more CPU, but lets a client raise the in-flight limit, past which QoS 1 is lost."""
        protocol = self._settings.protocol
        if protocol == "auto" and self._qos:
            with suppress(aiomqtt.MqttError):
                return await stack.enter_async_context(self._new_connection("5", timeout=_MQTT_5_PATIENCE))
        return await stack.enter_async_context(self._new_connection(protocol.replace("auto", "3.1.1")))

    def _new_connection(self, protocol: str, timeout: float = PATIENCE) -> Connection:
        options = self._options | {
            "identifier": self._settings.client_id or self._client_id,
            "protocol": VERSIONS[protocol],
            "timeout": timeout,
            "will": self._watches.will,
        }
        self._connection = Connection(
            options,
            persistent=self._qos > 0,
            on_session=lambda present: self._receipts.connected(session_present=present),
            on_message=self._receive,
            on_read=self._after_reading,
        )
        return self._connection

    async def _take_part(self, connection: Connection) -> None:
        await self._subscribe(connection.client)
        self.connected, self._error = True, None
        self._connections += 1
        log.info("Subscribed to %s at %s.", ", ".join(self._filters), self._settings.address)
        await self._watches.publish(connection.client)
        await asyncio.Event().wait()

    async def _subscribe(self, client: aiomqtt.Client) -> None:
        if dropped := [text for text in self._subscribed if text not in self._filters]:
            await client.unsubscribe(dropped)
        self._subscribed = self._filters
        # A lost session's receipts must leave the disk before a new message can bear one of their ids.
        await self._committer.commit()
        await subscribe(client, self._filters, self._qos)

    async def _leave(self, connection: Connection) -> None:
        deadline = time.monotonic() + _LAST_READING
        while connection.read() and time.monotonic() < deadline:
            await asyncio.sleep(0)
        await self._committer.commit()
        with suppress(aiomqtt.MqttError, TimeoutError):
            async with asyncio.timeout(_LAST_READING):
                await self._watches.sign_off(connection.client)

    def _forget_connection(self) -> None:
        self._connection, self.connected = None, False
        self._unacknowledged, self._uncommitted = [], 0
