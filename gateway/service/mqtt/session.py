"""The daemon's session with the broker, which keeps it connected and subscribed."""

import asyncio
import json
import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

import aiomqtt
from paho.mqtt.client import MQTTMessage

from gateway.api.status import MqttStatus
from gateway.config import Config
from gateway.service.mqtt.client import client_options, keep_connecting, random_id, subscribe, without_overlap
from gateway.service.mqtt.connection import Callbacks, Connection, connect
from gateway.service.mqtt.handover import Handover
from gateway.service.mqtt.inbox import TOTAL_TOPIC, Delivery, Inbox
from gateway.service.publish.publisher import Publisher
from gateway.service.state.committer import Committer
from gateway.service.state.intake import Intake
from gateway.service.tasks import commit_if_possible, first_of

log = logging.getLogger(__name__)

# How long a stop goes on reading what has already arrived.
_LAST_READING = 2.0
# While messages wait to be read, the broker is not waiting for us, and fewer commits read them sooner.
_BACKLOG_A_COMMIT = 5000
# After this long with no backlog, what the broker had queued and retained for us has been read.
_SETTLING = 2.0
# How often the broker may be asked what it retains, how long it gets to say, and how long a stop waits.
_ASK_EVERY, _TIME_TO_TELL, _LAST_ASKING = 1.0, 0.1, 1.0
# After this many connections that broke before they had settled, subscribing again is taken for the cause.
_EARLY_LOSSES_IN_A_ROW = 2
_ONLY_QOS_0 = "The broker delivers only at QoS 0, so what is sent while the gateway is away is missed."


class BrokerSession:
    """A failing or hung disk never keeps it from connecting."""

    def __init__(
        self,
        config: Config,
        stored: Mapping[str, bytes],
        intake: Intake,
        committer: Committer,
        handover: Handover,
    ) -> None:
        self.connected = False  # true once subscribed
        self.settled = False  # true once the sensors' values have caught up, until the connection ends
        self._config, self._settings = config, config.mqtt
        self._intake, self._committer, self._handover = intake, committer, handover
        self._retained = intake.pipeline.policy.site.retained
        self._filters = without_overlap(source.topic for source in config.sources)
        # The embedded broker's queue dies with the daemon, so holding back acknowledgements saves nothing.
        self._qos = self._granted_qos = 0 if config.mqtt.embedded else config.mqtt.qos
        session = json.loads(stored.get("session", b"{}"))
        self._client_id: str = session.get("client_id") or random_id("gateway")
        self._subscribed: list[str] = session.get("filters", [])
        self._options = client_options(config.mqtt) | {"identifier": config.mqtt.client_id or self._client_id}
        # A leading wildcard does not match "$SYS".
        total_is_a_source = any(
            text.startswith("$SYS") and aiomqtt.Topic(TOTAL_TOPIC).matches(text) for text in self._filters
        )
        self._asks_for_total = self._qos > 0 and not total_is_a_source
        self._inbox = Inbox(
            intake, stored, delivery_time=3 * config.mqtt.keepalive, total_is_a_source=total_is_a_source
        )
        self._connection: Connection | None = None
        self._connections = self._early_losses = 0
        self._has_subscription = False  # this daemon has seen the broker take it into the present session
        self._had_backlog = False
        self._error: str | None = None
        self._logged_error: str | None = None  # the last one since we were subscribed

    @property
    def is_expected(self) -> bool:
        """A broker that is optional is missed only once it has been there."""
        return self._config.needs_a_broker or bool(self._subscribed)

    @property
    def is_catching_up(self) -> bool:
        return not (self.settled or self._error)

    def status(self) -> MqttStatus:
        return {
            "connected": self.connected,
            "broker": self._settings.address,
            "subscriptions": self._filters,
            "connections": self._connections,
            "redelivered": self._inbox.redelivered,
            "dropped": self._inbox.dropped,
            "protocol": self._connection.terms.protocol if self._connection and self.connected else None,
            "error": self._error if self.is_expected else None,
            "expected": self.is_expected,
        }

    def warnings(self) -> list[str]:
        return [*self._inbox.warnings(), *([_ONLY_QOS_0] if self._granted_qos < self._qos else [])]

    async def prepare(self, publisher: Publisher) -> None:
        """Start the embedded broker if there is one, or raise GatewayError."""
        session = self._client_id, self._config.storage.directory
        await self._handover.prepare(self._settings, publisher.will, session)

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

    def _failed(self, cause: str) -> None:
        if cause != self._logged_error and self.is_expected:
            log.warning("%s Trying again.", cause)
        self._error = self._logged_error = cause

    def _acknowledge(self, deliveries: list[Delivery]) -> None:
        if self._connection:
            self._connection.acknowledge(deliveries)

    def _session_began(self, connection: Connection, kept: bool) -> None:
        self._connection, self._error = connection, None
        self._has_subscription &= kept
        lost = self._qos > 0 and not kept
        if lost and self._subscribed:
            log.warning("The broker has forgotten the gateway's session, and any messages queued in it.")
        # The embedded broker starts afresh with the daemon.
        is_fresh = self._settings.embedded and not self._connections
        self._inbox.connected(session_lost=lost or is_fresh, session_kept=kept)

    def _after_reading(self, more_waiting: bool) -> None:
        self._had_backlog |= more_waiting
        if self._connection:
            for topic, payload in self._intake.pipeline.take_requests():
                self._connection.request(topic, payload)
        enough = max(self._config.storage.sync_after_messages, _BACKLOG_A_COMMIT * more_waiting)
        if self._inbox.uncommitted >= enough or self._inbox.holds_the_only_copy:
            self._committer.hurry()

    async def _serve_connection(self, publisher: Publisher) -> None:
        if self._committer.is_full.is_set():
            # The session makes the broker keep QoS 1 messages until there is room again.
            await self._handover.drop()
            self._error = "Left the broker until the disk takes what is waiting."
            await self._committer.has_room.wait()
        try:
            self._connection = connection = await self._connect(publisher)
            try:
                taking_part = self._take_part(connection, publisher)
                await first_of(connection.lost(), taking_part, self._committer.is_full.wait())
            except asyncio.CancelledError:
                await self._leave(connection)
                raise
            except Exception:
                await connection.close()
                raise
            await self._leave(connection)
        finally:
            self._connection, self.connected, self.settled = None, False, False
            self._inbox.disconnected()

    async def _connect(self, publisher: Publisher) -> Connection:
        callbacks = Callbacks(self._session_began, self._inbox.receive, self._after_reading)
        connection, waiting = await self._handover.take()
        if not connection:
            persistent = self._qos > 0
            return await connect(
                self._settings, self._options, callbacks, will=publisher.will, persistent=persistent
            )
        self._inbox.connected(session_lost=False, session_kept=True)
        for message in waiting:
            self._inbox.receive(message)
        connection.callbacks = callbacks
        return connection

    async def _take_part(self, connection: Connection, publisher: Publisher) -> None:
        await self._subscribe(connection.client)
        self.connected, self._logged_error = True, None
        self._connections += 1
        log.info("Subscribed to %s at %s.", ", ".join(self._filters), self._settings.address)
        await first_of(publisher.serve(connection), self._settle(), self._keep_asking_what_is_retained())

    async def _subscribe(self, client: aiomqtt.Client) -> None:
        """After a reload too, since it makes the broker repeat the devices' retained descriptions."""
        # Aedes 0.51 hangs up on a lasting session once it has sent it a retained message at QoS 2.
        avoids_retained = self._has_subscription and self._early_losses >= _EARLY_LOSSES_IN_A_ROW
        if avoids_retained and (retained := await self._fetch_retained(self._filters)) is not None:
            for message in retained:
                self._inbox.receive(message)
            return
        if removed := [text for text in self._subscribed if text not in self._filters]:
            await client.unsubscribe(removed)
        self._subscribed = self._filters
        # A lost session's receipts should leave the disk before a new message can bear one of their ids.
        await commit_if_possible(self._committer.commit)
        self._granted_qos = await subscribe(client, self._filters, self._qos)
        self._has_subscription = True
        self._early_losses += 1  # until it has settled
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
        if self._early_losses < _EARLY_LOSSES_IN_A_ROW:
            self._early_losses = 0
        await asyncio.Event().wait()

    async def _keep_asking_what_is_retained(self) -> None:
        while True:
            await asyncio.sleep(_ASK_EVERY)
            await self._ask_what_is_retained()

    async def _ask_what_is_retained(self) -> None:
        if topics := list(self._retained.in_doubt):
            held = {each.topic: bytes(each.payload) for each in await self._fetch_retained(topics) or ()}
            if self._retained.settle(topics, held):
                self._committer.hurry()

    async def _fetch_retained(self, filters: list[str]) -> list[MQTTMessage] | None:
        """Only a new subscription brings them. A second client makes it, so no live message comes twice."""
        found: list[MQTTMessage] = []

        def note(message: MQTTMessage) -> None:
            if message.retain:
                message.qos = 0  # nothing is owed for it in the daemon's own session
                found.append(message)

        options = self._options | {"identifier": random_id("gatewayask")}
        try:
            asking = await connect(self._settings, options, Callbacks(on_message=note))
            try:
                await subscribe(asking.client, filters, 0)
                before = None
                while len(found) != before:
                    before = len(found)
                    await asyncio.sleep(_TIME_TO_TELL)
                    asking.read()
            finally:
                await asking.close()
        except (aiomqtt.MqttError, ValueError):  # the latter for a topic that is no valid filter
            return None
        return found

    async def _leave(self, connection: Connection) -> None:
        """Store what has arrived. The next daemon may go on with the connection if nothing is owed on it."""
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_LAST_ASKING):
                    await self._ask_what_is_retained()
            deadline = time.monotonic() + _LAST_READING
            while connection.read() and time.monotonic() < deadline:
                await asyncio.sleep(0)
        finally:
            self._handover.hold(connection)
        await commit_if_possible(self._committer.commit)
        if self._inbox.unacknowledged or self._committer.is_full.is_set():
            await self._handover.drop()
