"""One connection to the broker, whose messages are acknowledged only when we say.

aiomqtt acknowledges on receipt and hides the DUP and session flags. This file alone reaches its private
`_client`, and uses only what paho makes public there.
"""

import asyncio
import select
import socket
import ssl
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, Self

import aiomqtt
from paho.mqtt.client import ConnectFlags, MQTTMessage
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from gateway.service.mqtt.clients import Client
from gateway.service.mqtt.receipts import MOST_IN_FLIGHT
from gateway.service.tasks import stop

# Seconds for the broker to answer.
PATIENCE = 10.0
_CLOSING_PATIENCE = 1.0
# How long one wake-up may read before the rest of the loop has its turn.
_READING_TURN = 0.005
# A wake-up costs more than a message. When they come closer together than this, messages are left to gather.
_GATHERING = 0.003
_SESSION_SECONDS = 30 * 86_400
# paho holds a whole packet in memory, three times over, before ingest can refuse it.
_LARGEST_PACKET = 32 << 20
# What the kernel may hold for us, unread: about 100,000 small messages that a broker would otherwise drop.
_ROOM_FOR_A_BURST = 8 << 20


def _session_options(protocol: aiomqtt.ProtocolVersion, persistent: bool) -> dict[str, Any]:
    if protocol != aiomqtt.ProtocolVersion.V5:
        return {"clean_session": not persistent}
    properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
    properties.SessionExpiryInterval = _SESSION_SECONDS if persistent else 0
    properties.ReceiveMaximum = MOST_IN_FLIGHT
    properties.MaximumPacketSize = _LARGEST_PACKET
    return {"clean_start": not persistent, "properties": properties}


def _make_room(link: Any) -> None:
    """Linux grows a socket's buffer to fit its low-water mark. SO_RCVBUF usually stops at 208 KB."""
    for mark in (_ROOM_FOR_A_BURST, 1):
        with suppress(OSError):
            link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, mark)


class Connection:
    """Entered once: a reused aiomqtt client enters even when the broker refuses it."""

    def __init__(
        self,
        options: dict[str, Any],
        *,
        persistent: bool,
        on_session: Callable[[bool], None],
        on_message: Callable[[MQTTMessage], None],
        on_read: Callable[[bool], None],
    ) -> None:
        self.client = Client(**options, **_session_options(options["protocol"], persistent))
        self._on_session = on_session
        self._on_message = on_message
        self._on_read = on_read
        self._messages = 0
        self._answered = False
        self._woken_at = 0.0
        self._loop = asyncio.get_running_loop()
        self._broken: asyncio.Future[str] = self._loop.create_future()
        self._paho = self.client._client
        self._paho.manual_ack_set(True)
        self._paho.disable_logger()
        self._paho.on_message = self._message
        self._their_connect: Any = self._paho.on_connect
        self._their_disconnect: Any = self._paho.on_disconnect
        self._paho.on_connect, self._paho.on_disconnect = self._connect, self._disconnect

    async def __aenter__(self) -> Self:
        # aiomqtt would wait out its timeout for a broker that has already hung up.
        entering = asyncio.ensure_future(self.client.__aenter__())
        self._broken.add_done_callback(lambda _: self._answered or entering.cancel())
        try:
            await asyncio.wait([entering])
            if entering.cancelled():
                raise aiomqtt.MqttError("it hung up before answering. Check mqtt.tls and mqtt.port")
            entering.result()
        except BaseException:
            await self._abandon(entering)
            raise
        self.client.timeout = PATIENCE
        # aiomqtt would do this a turn later, when the socket may be closed and its number reused.
        self._paho.on_socket_register_write = lambda client, _, link: self._loop.add_writer(
            link.fileno(), client.loop_write
        )
        if link := self._paho.socket():
            _make_room(link)
        self._listen()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._close()

    async def lost(self) -> None:
        """Wait for the connection to break, and raise MqttError."""
        raise aiomqtt.MqttError(await asyncio.shield(self._broken))

    def acknowledge(self, packet_ids: Iterable[int]) -> None:
        if not self._broken.done():
            for packet_id in packet_ids:
                self._paho.ack(packet_id, 1)

    def read(self) -> bool:
        """Read many packets, where aiomqtt reads one a wake-up. Return whether more are waiting."""
        more = self._read_for_a_turn()
        self._on_read(more)
        return more

    def _read_for_a_turn(self) -> bool:
        deadline = time.monotonic() + _READING_TURN
        link, read_packet = self._paho.socket(), self._paho.loop_read
        encrypted = isinstance(link, ssl.SSLSocket)
        try:
            while True:
                before = self._messages
                read_packet()
                # Bytes that TLS has already decrypted wake nobody, so they cannot wait for the next turn.
                if encrypted and link.pending():  # type: ignore[union-attr]
                    continue
                if self._messages == before:
                    return False
                if time.monotonic() > deadline:
                    return self._is_readable()
        except Exception as error:  # paho lets through whatever a malformed packet causes
            self._break(f"it sent a packet that cannot be read ({error!r})")
            return False

    def _is_readable(self) -> bool:
        poll = select.poll()
        if link := self._paho.socket():
            poll.register(link.fileno(), select.POLLIN)
        return bool(poll.poll(0))

    def _listen(self) -> None:
        if link := self._paho.socket():
            self._loop.add_reader(link.fileno(), self._wake, link.fileno())

    def _wake(self, descriptor: int) -> None:
        before, self._woken_at = self._woken_at, time.monotonic()
        more = self.read()
        if self._woken_at - before < 2 * _GATHERING and not more and self._paho.socket():
            self._loop.remove_reader(descriptor)
            self._loop.call_later(_GATHERING, self._listen)

    async def _abandon(self, entering: asyncio.Future[Any]) -> None:
        """aiomqtt leaves a failed attempt's socket open, and its thread may yet get through."""
        self._paho.on_message = None
        await asyncio.wait([entering], timeout=_CLOSING_PATIENCE)
        await stop(entering)
        self._paho.on_disconnect = None
        self._paho.on_connect = lambda client, *_: client.disconnect()
        await self._close()

    async def _close(self) -> None:
        self._paho.on_message = None
        self._paho.disconnect()
        with suppress(TimeoutError):
            async with asyncio.timeout(_CLOSING_PATIENCE):
                while self._paho.socket():
                    await asyncio.sleep(_GATHERING)
        await asyncio.sleep(_GATHERING)  # aiomqtt ends its keep-alive task on a later turn of the loop

    def _message(self, _client: object, _data: object, message: MQTTMessage) -> None:
        self._messages += 1
        self._on_message(message)

    def _connect(
        self, client: object, data: object, flags: ConnectFlags, reason: Any, properties: Any
    ) -> None:
        self._answered = True
        if not reason.is_failure:
            self._on_session(flags.session_present)
        self._their_connect(client, data, flags, reason, properties)

    def _disconnect(self, client: object, data: object, flags: object, reason: Any, properties: Any) -> None:
        named = reason.is_failure and str(reason) != "Unspecified error"
        self._break(f"the connection was lost{f' ({reason})' if named else ''}")
        # Told of a failure, aiomqtt keeps an exception that nobody would collect.
        self._their_disconnect(client, data, flags, 0, properties)

    def _break(self, cause: str) -> None:
        if not self._broken.done():
            self._broken.set_result(cause)
