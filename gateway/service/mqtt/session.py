"""The daemon's session with the broker, which keeps it connected and subscribed."""

import asyncio
import json
import logging
import time
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, suppress

import aiomqtt

from gateway.api.status import MqttStatus
from gateway.config import Config
from gateway.service.mqtt import handshake
from gateway.service.mqtt.client import client_options, keep_connecting, random_id, subscribe, without_overlap
from gateway.service.mqtt.connection import Callbacks, Connection, Terms
from gateway.service.mqtt.inbox import TOTAL_TOPIC, Inbox
from gateway.service.publish.publisher import Publisher
from gateway.service.state.committer import Committer
from gateway.service.state.intake import Intake
from gateway.service.system.committing import commit_if_possible
from gateway.service.tasks import first_of

log = logging.getLogger(__name__)

# How long a stop goes on reading what has already arrived.
_LAST_READING = 2.0
# While messages wait to be read, the broker is not waiting for us, and fewer commits read them sooner.
_BACKLOG_A_COMMIT = 5000
# After this long with no backlog, what the broker had queued and retained for us has been read.
_SETTLING = 2.0
_ONLY_QOS_0 = "The broker delivers only at QoS 0, so what is sent while the gateway is away is missed."


class BrokerLink:
    """The daemon's session with the broker. A failing or hung disk never keeps it from connecting."""

    def __init__(
        self, config: Config, stored: Mapping[str, bytes], intake: Intake, committer: Committer
    ) -> None:
        self.connected = False  # true once subscribed
        self.settled = False  # true once the sensors' values have caught up, until the connection ends
        self._settings = settings = config.mqtt
        self._intake, self._committer = intake, committer
        self._sync_after = config.storage.sync_after_messages
        self._filters = without_overlap(source.topic for source in config.sources)
        # The embedded broker's queue dies with the daemon, so holding back acknowledgements would save
        # nothing.
        self._qos = 0 if settings.embedded else settings.qos
        session = json.loads(stored.get("session", b"{}"))
        self._client_id: str = session.get("client_id") or random_id("gateway")
        self._subscribed: list[str] = session.get("filters", [])
        self._options = client_options(settings) | {"identifier": settings.client_id or self._client_id}
        total_is_a_source = any(map(aiomqtt.Topic(TOTAL_TOPIC).matches, self._system_filters()))
        self._asks_for_total = self._qos > 0 and not total_is_a_source
        self._inbox = Inbox(
            intake, stored, delivery_time=3 * settings.keepalive, total_is_a_source=total_is_a_source
        )
        self._connection: Connection | None = None
        self._connections = 0
        self._granted_qos = self._qos
        self._had_backlog = False
        self._error: str | None = None
        self._logged_error: str | None = None  # the last one since we were subscribed

    def status(self) -> MqttStatus:
        return {
            "connected": self.connected,
            "broker": self._settings.address,
            "subscriptions": self._filters,
            "connections": self._connections,
            "redelivered": self._inbox.redelivered,
            "dropped": self._inbox.dropped,
            "protocol": self._connection.terms.protocol if self._connection and self.connected else None,
            "error": self._error,
        }

    def warnings(self) -> list[str]:
        return [*self._inbox.warnings(), *([_ONLY_QOS_0] if self._granted_qos < self._qos else [])]

    async def run(self, publisher: Publisher) -> None:
        await commit_if_possible(self._committer.commit)  # the client id is stored before a session bears it
        await keep_connecting(self._settings, lambda: self._serve_connection(publisher), self._failed)

    def catch_up(self) -> None:
        """Read what has reached this machine, so that an answer takes it in."""
        if self._connection and self.connected:
            self._connection.read()

    def checkpoint(self) -> tuple[dict[str, bytes | None], Callable[[], None]]:
        """What a commit must store for the messages so far, and what to call once it has."""
        changes, on_stored = self._inbox.checkpoint(self._acknowledge)
        changes["session"] = json.dumps({"client_id": self._client_id, "filters": self._subscribed}).encode()
        return changes, on_stored

    def _system_filters(self) -> list[str]:
        """A leading wildcard does not match "$SYS"."""
        return [text for text in self._filters if text.startswith("$SYS")]

    def _failed(self, cause: str) -> None:
        if cause != self._logged_error:
            log.warning("%s Trying again.", cause)
        self._error = self._logged_error = cause

    def _acknowledge(self, packet_ids: list[int]) -> None:
        if self._connection:
            self._connection.acknowledge(packet_ids)

    def _session_began(self, kept: bool) -> None:
        self._error = None
        lost = self._qos > 0 and not kept
        if lost and self._subscribed:
            log.warning(
                "The broker has forgotten the gateway's session, and any messages that it had queued."
            )
        # The embedded broker starts afresh with the daemon.
        is_fresh = self._settings.embedded and not self._connections
        self._inbox.connected(session_lost=lost or is_fresh, session_kept=kept)

    def _after_reading(self, more_waiting: bool) -> None:
        self._had_backlog |= more_waiting
        if self._connection:
            for topic, payload in self._intake.pipeline.take_requests():
                self._connection.request(topic, payload)
        if self._inbox.uncommitted >= max(self._sync_after, _BACKLOG_A_COMMIT * more_waiting):
            self._committer.hurry()

    async def _serve_connection(self, publisher: Publisher) -> None:
        if self._committer.is_full.is_set():
            # The session makes the broker keep QoS 1 messages until there is room again.
            self._error = "Left the broker until the disk takes what is waiting."
            await self._committer.has_room.wait()
        async with AsyncExitStack() as stack:
            stack.callback(self._forget_connection)
            connection = await handshake.connect(
                self._settings, publisher.will, lambda terms: stack.enter_async_context(self._open(terms))
            )
            try:
                taking_part = self._take_part(connection, publisher)
                await first_of(connection.lost(), taking_part, self._committer.is_full.wait())
            except asyncio.CancelledError:
                await self._leave(connection, publisher)
                raise
            await self._leave(connection, publisher)

    def _open(self, terms: Terms) -> Connection:
        callbacks = Callbacks(self._session_began, self._inbox.receive, self._after_reading)
        self._connection = Connection(self._options, terms, callbacks, persistent=self._qos > 0)
        return self._connection

    async def _take_part(self, connection: Connection, publisher: Publisher) -> None:
        await self._subscribe(connection.client)
        self.connected, self._logged_error = True, None
        self._connections += 1
        log.info("Subscribed to %s at %s.", ", ".join(self._filters), self._settings.address)
        await first_of(publisher.serve(connection), self._settle())

    async def _subscribe(self, client: aiomqtt.Client) -> None:
        if removed := [text for text in self._subscribed if text not in self._filters]:
            await client.unsubscribe(removed)
        self._subscribed = self._filters
        # A lost session's receipts should leave the disk before a new message can bear one of their ids.
        await commit_if_possible(self._committer.commit)
        self._granted_qos = await subscribe(client, self._filters, self._qos)
        if self._asks_for_total:
            self._asks_for_total = False  # some brokers hang up on a client that asks, and are asked once
            await client.subscribe(TOTAL_TOPIC, qos=1)
            self._asks_for_total = True

    async def _settle(self) -> None:
        self._had_backlog = True
        while self._had_backlog:
            self._had_backlog = False
            await asyncio.sleep(_SETTLING)
        self.settled = True
        await asyncio.Event().wait()

    async def _leave(self, connection: Connection, publisher: Publisher) -> None:
        deadline = time.monotonic() + _LAST_READING
        while connection.read() and time.monotonic() < deadline:
            await asyncio.sleep(0)
        await commit_if_possible(self._committer.commit)
        with suppress(aiomqtt.MqttError, TimeoutError):
            async with asyncio.timeout(_LAST_READING):
                await publisher.sign_off(connection)

    def _forget_connection(self) -> None:
        self._connection, self.connected, self.settled = None, False, False
        self._inbox.disconnected()
