"""One connection to the broker, whose messages are acknowledged only when we say.

aiomqtt acknowledges on receipt, and hides the session flag and why a publish failed. So this file, and no
other, takes the paho client out of it. It uses only paho's public interface.
"""

import asyncio
import selectors
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple, Self

import aiomqtt
from paho.mqtt.client import Client, ConnectFlags, MQTTMessage
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from gateway.config.service import Mqtt
from gateway.service.mqtt.client import VERSIONS, CancellableClient
from gateway.service.tasks import stop

# Seconds for the broker to answer.
TIMEOUT = 10.0
# Some brokers that lack MQTT 5 just stay silent.
_MQTT_5_TIMEOUT = 3.0
_CLOSING_TIMEOUT = 1.0
_WILL_REFUSALS = ("Retain not supported", "QoS not supported")

# What an MQTT 5 broker is told. Ingest rejects any payload near the largest size.
_SESSION_SECONDS = 30 * 86_400
_LARGEST_PACKET = 17 << 20
MOST_IN_FLIGHT = 30_000

# How long one wake-up may read before the rest of the loop has its turn.
_READING_TURN = 0.005
# A wake-up costs more than a message. When they come closer together than this, messages are left to gather.
_GATHERING = 0.005
# Lets the kernel hold about 100,000 small messages that a broker would otherwise drop. Linux grows a socket's
# buffer to fit its low-water mark, whereas SO_RCVBUF usually stops at 208 KiB.
_ROOM_FOR_A_BURST = [(socket.SOL_SOCKET, socket.SO_RCVLOWAT, mark) for mark in (8 << 20, 1)]


class Publication(NamedTuple):
    """A message to publish."""

    topic: str
    payload: str | bytes  # empty clears a retained topic
    retain: bool = True


class Terms(NamedTuple):
    """What a connection asks of the broker, and then keeps to."""

    protocol: str
    timeout: float = TIMEOUT
    will: Publication | None = None
    retain: bool = True  # whether what it publishes may be retained
    qos: int = 1  # of what it publishes


def _ignore(*arguments: object) -> None:
    pass


class Callbacks(NamedTuple):
    """Whom a connection tells of what it hears."""

    # Whether the broker remembered us. It comes before any message, and so before `connect` returns.
    on_session: Callable[["Connection", bool], None] = _ignore
    on_message: Callable[[MQTTMessage], None] = _ignore
    on_read: Callable[[bool], None] = _ignore  # after each turn of reading: whether more is waiting


class HungUpError(aiomqtt.MqttError):
    """The broker closed the connection without saying why."""


async def connect(
    settings: Mqtt,
    options: dict[str, Any],
    callbacks: Callbacks,
    *,
    will: Publication | None = None,
    persistent: bool = False,
) -> "Connection":
    """Ask for everything first, and then for less. Raises the last attempt's error.

    A broker that cannot retain messages, or has no QoS 1, refuses a client whose will asks for either. On
    MQTT 3 it just hangs up.
    """
    for protocol, timeout in _protocols(settings, publishing=will is not None):
        for terms in _fallbacks(Terms(protocol, timeout, will)):
            try:
                return await Connection(options, terms, callbacks, persistent=persistent).open()
            except aiomqtt.MqttError as error:
                failure = error
            if not (isinstance(failure, HungUpError) or str(failure).endswith(_WILL_REFUSALS)):
                break
    raise failure


def _protocols(settings: Mqtt, *, publishing: bool) -> list[tuple[str, float]]:
    """MQTT 5 lets a client raise the in-flight limit, past which QoS 1 is lost, and tells of refusals."""
    if settings.protocol != "auto":
        return [(settings.protocol, TIMEOUT)]
    helps = (settings.qos or publishing) and not settings.embedded
    return [*([("5", _MQTT_5_TIMEOUT)] if helps else []), ("3.1.1", TIMEOUT)]


def _fallbacks(terms: Terms) -> Iterator[Terms]:
    yield terms
    if terms.will:
        yield terms._replace(retain=False)
        yield terms._replace(qos=0)
        yield terms._replace(retain=False, qos=0)
        yield terms._replace(retain=False, qos=0, will=None)


def _session_options(protocol: str, persistent: bool) -> dict[str, Any]:
    if protocol != "5":
        return {"clean_session": not persistent}
    properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
    properties.SessionExpiryInterval = _SESSION_SECONDS if persistent else 0
    properties.ReceiveMaximum = MOST_IN_FLIGHT
    properties.MaximumPacketSize = _LARGEST_PACKET
    return {"clean_start": not persistent, "properties": properties}


class Connection:
    """Opened once: a reused aiomqtt client enters even when the broker refuses it."""

    def __init__(
        self, options: dict[str, Any], terms: Terms, callbacks: Callbacks, *, persistent: bool
    ) -> None:
        self.terms, self.callbacks = terms, callbacks
        will = terms.will and aiomqtt.Will(terms.will.topic, terms.will.payload, terms.qos, terms.retain)
        self.client = CancellableClient(
            **options,
            **_session_options(terms.protocol, persistent),
            protocol=VERSIONS[terms.protocol],
            timeout=terms.timeout,
            will=will,
            socket_options=_ROOM_FOR_A_BURST,
        )
        self._answered = False
        self._refusal: str | None = None
        self._messages = 0
        self._broken: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._paho = paho = self.client._client
        self._watch = _SocketWatch(paho, self.read)
        paho.manual_ack_set(True)
        paho.disable_logger()
        self._aiomqtt_connected: Any = paho.on_connect
        self._aiomqtt_published: Any = paho.on_publish
        paho.on_connect, paho.on_disconnect = self._connected, self._disconnected
        paho.on_message, paho.on_publish = self._received, self._published

    async def open(self) -> Self:
        # aiomqtt would wait out its timeout for a broker that has already hung up.
        entering = asyncio.ensure_future(self.client.__aenter__())
        self._broken.add_done_callback(lambda _: self._answered or entering.cancel())
        try:
            await asyncio.wait([entering])
            if entering.cancelled():
                raise HungUpError("it hung up before answering")
            entering.result()
        except BaseException:
            self._watch.close()
            await stop(entering)
            raise
        self.client.timeout = TIMEOUT
        return self

    async def close(self) -> None:
        """What still comes is not acknowledged, so the broker sends it again."""
        self.callbacks = Callbacks()
        try:
            self._paho.disconnect()
            await asyncio.wait([self._broken], timeout=_CLOSING_TIMEOUT)
        finally:
            self._watch.close()

    @property
    def is_broken(self) -> bool:
        return self._broken.done()

    async def lost(self) -> None:
        """Wait for the connection to break, and raise MqttError."""
        raise aiomqtt.MqttError(await asyncio.shield(self._broken))

    def read(self) -> bool:
        """Read what has arrived, for one turn. Return whether more is waiting."""
        deadline = time.monotonic() + _READING_TURN
        more = self._watch.is_readable()
        try:
            while more:
                before = self._messages
                self._paho.loop_read()
                more = self._messages > before or self._watch.is_readable()
                if time.monotonic() > deadline and not self._watch.has_decrypted_bytes():
                    break
        except Exception as error:  # paho lets through whatever a malformed packet causes
            self._break(f"it sent a packet that cannot be read ({error!r})")
        more = self._watch.is_readable()
        self.callbacks.on_read(more)
        return more

    def acknowledge(self, deliveries: Iterable[tuple[int, int]]) -> None:
        """Each is a message's packet id and QoS."""
        if not self.is_broken:
            for packet_id, qos in deliveries:
                self._paho.ack(packet_id, qos)
            self._watch.write()

    async def publish(self, message: Publication) -> str | None:
        """Return why the broker refused it, or another that was sent with it. Only MQTT 5 can tell."""
        self._refusal = None
        retain = message.retain and self.terms.retain
        await self.client.publish(message.topic, message.payload, self.terms.qos, retain)
        return self._refusal

    def request(self, topic: str, payload: bytes) -> None:
        """Send a device a message, without waiting to hear whether it was taken."""
        with suppress(ValueError):  # not a topic that can be published to
            self._paho.publish(topic, payload)

    def _connected(self, client: Client, data: Any, flags: ConnectFlags, reason: Any, limits: Any) -> None:
        self._answered = True
        if not reason.is_failure:
            self.terms = self.terms._replace(
                retain=self.terms.retain and bool(getattr(limits, "RetainAvailable", True)),
                qos=min(self.terms.qos, getattr(limits, "MaximumQoS", 1)),
            )
            self.callbacks.on_session(self, flags.session_present)
        self._aiomqtt_connected(client, data, flags, reason, limits)

    def _received(self, client: Client, data: Any, message: MQTTMessage) -> None:
        self._messages += 1
        self.callbacks.on_message(message)

    def _published(self, client: Client, data: Any, packet_id: int, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            self._refusal = str(reason)
        self._aiomqtt_published(client, data, packet_id, reason, properties)

    def _disconnected(self, client: Client, data: Any, flags: Any, reason: Any, properties: Any) -> None:
        named = reason.is_failure and str(reason) != "Unspecified error"
        self._break(f"the connection was lost{f' ({reason})' if named else ''}")

    def _break(self, cause: str) -> None:
        if not self.is_broken:
            self._broken.set_result(cause)
            self._watch.close()


class _SocketWatch:
    """Tells paho when its socket is ready, through the callbacks that it has for an outside event loop.

    aiomqtt has the loop watch the socket itself. uvloop then drops the watch when the link is reset, tells
    nobody, and raises at the next use of that descriptor. So the loop watches a selector, which cannot fail.
    """

    def __init__(self, paho: Client, read: Callable[[], bool]) -> None:
        self._paho, self._read = paho, read
        self._loop = asyncio.get_running_loop()
        self._selector = selectors.DefaultSelector()
        self._socket: Any = None
        self._keep_alive: asyncio.TimerHandle | None = None
        self._is_closed = False
        self._woken_at = 0.0
        paho.on_socket_open, paho.on_socket_register_write = self._opened, self._wants_to_write
        paho.on_socket_close = paho.on_socket_unregister_write = None

    def is_readable(self) -> bool:
        ready = self._selector.select(0) if self._is_open() else []
        return any(events & selectors.EVENT_READ for _, events in ready) or self.has_decrypted_bytes()

    def has_decrypted_bytes(self) -> bool:
        """They have left the socket, so they would wake nobody."""
        return self._is_open() and hasattr(self._socket, "pending") and self._socket.pending() > 0

    def write(self) -> None:
        if self._is_open():
            self._paho.loop_write()
        if self._is_open():
            blocked = selectors.EVENT_WRITE if self._paho.want_write() else 0
            self._selector.modify(self._socket, selectors.EVENT_READ | blocked)

    def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self._paho.on_socket_register_write = None
            self._loop.remove_reader(self._selector.fileno())
            self._selector.close()
        if self._keep_alive:
            self._keep_alive.cancel()
        if self._socket:
            self._socket.close()

    def _is_open(self) -> bool:
        return not self._is_closed and self._socket is not None and self._paho.socket() is not None

    # aiomqtt connects in a thread, from which paho calls these two.
    def _opened(self, client: Client, data: Any, link: Any) -> None:
        self._loop.call_soon_threadsafe(self._start, link)

    def _wants_to_write(self, client: Client, data: Any, link: Any) -> None:
        self._loop.call_soon_threadsafe(self.write)

    def _start(self, link: Any) -> None:
        self._socket = link
        if self._is_closed:  # the thread got through after the attempt was given up
            link.close()
        else:
            self._selector.register(link, selectors.EVENT_READ)
            self._listen()
            self._ping_when_due()

    def _ping_when_due(self) -> None:
        self._keep_alive = self._loop.call_later(1, self._ping_when_due)
        self._paho.loop_misc()

    def _listen(self) -> None:
        if self._is_open():
            self._loop.add_reader(self._selector.fileno(), self._wake)

    def _wake(self) -> None:
        if self._paho.want_write():
            self.write()
        before, self._woken_at = self._woken_at, time.monotonic()
        if not self._read() and self._woken_at - before < 2 * _GATHERING and self._is_open():
            self._loop.remove_reader(self._selector.fileno())
            self._loop.call_later(_GATHERING, self._listen)
