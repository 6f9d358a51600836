"""One connection to the broker, whose messages are acknowledged only when we say.

aiomqtt acknowledges on receipt, and hides the session flag and why a publish failed. This file alone reaches
its private `_client`.
"""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple, Self

import aiomqtt
from paho.mqtt.client import ConnectFlags
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from gateway.service.mqtt.client import VERSIONS, CancellableClient
from gateway.service.mqtt.inbox import MOST_IN_FLIGHT
from gateway.service.mqtt.packets import LARGEST_PACKET, OnMessage
from gateway.service.mqtt.wire import Wire
from gateway.service.tasks import stop

# Seconds for the broker to answer.
PATIENCE = 10.0
_CLOSING_PATIENCE = 1.0
_A_FEW_TURNS = 0.003
_SESSION_SECONDS = 30 * 86_400


class Publication(NamedTuple):
    """A message to publish."""

    topic: str
    payload: str | bytes  # empty clears a retained topic
    retain: bool = True


class Terms(NamedTuple):
    """What a connection asks of the broker, and then keeps to."""

    protocol: str
    patience: float = PATIENCE
    will: Publication | None = None
    retain: bool = True  # whether what it publishes may be retained
    qos: int = 1  # of what it publishes


def _ignore(*news: object) -> None:
    pass


class Callbacks(NamedTuple):
    """Whom a connection tells of what it hears."""

    on_session: Callable[[bool], None] = _ignore  # whether the broker remembered us; before any message
    on_message: OnMessage = _ignore
    on_read: Callable[[bool], None] = _ignore  # after each turn of reading: whether more is waiting


class HungUpError(aiomqtt.MqttError):
    """The broker closed the connection without saying why."""


def _session_options(protocol: str, persistent: bool) -> dict[str, Any]:
    if protocol != "5":
        return {"clean_session": not persistent}
    properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
    properties.SessionExpiryInterval = _SESSION_SECONDS if persistent else 0
    properties.ReceiveMaximum = MOST_IN_FLIGHT
    properties.MaximumPacketSize = LARGEST_PACKET
    return {"clean_start": not persistent, "properties": properties}


class Connection:
    """Entered once: a reused aiomqtt client enters even when the broker refuses it."""

    def __init__(
        self, options: dict[str, Any], terms: Terms, callbacks: Callbacks, *, persistent: bool
    ) -> None:
        self.terms = terms
        will = terms.will and aiomqtt.Will(terms.will.topic, terms.will.payload, terms.qos, terms.retain)
        self.client = CancellableClient(
            **options,
            **_session_options(terms.protocol, persistent),
            protocol=VERSIONS[terms.protocol],
            timeout=terms.patience,
            will=will,
        )
        self._callbacks = callbacks
        self._answered = False
        self._refusal: str | None = None
        self._broken: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._paho = paho = self.client._client
        self._wire = Wire(
            paho,
            mqtt_5=terms.protocol == "5",
            on_message=callbacks.on_message,
            on_read=callbacks.on_read,
            on_unreadable=lambda error: self._break(f"it sent a packet that cannot be read ({error!r})"),
        )
        paho.disable_logger()
        self._their_connect: Any = paho.on_connect
        self._their_disconnect: Any = paho.on_disconnect
        self._their_publish: Any = paho.on_publish
        paho.on_connect, paho.on_disconnect, paho.on_publish = (
            self._connect,
            self._disconnect,
            self._published,
        )

    async def __aenter__(self) -> Self:
        # aiomqtt would wait out its timeout for a broker that has already hung up.
        entering = asyncio.ensure_future(self.client.__aenter__())
        self._broken.add_done_callback(lambda _: self._answered or entering.cancel())
        try:
            await asyncio.wait([entering])
            if entering.cancelled():
                raise HungUpError("it hung up before answering")
            entering.result()
        except BaseException:
            await self._abandon(entering)
            raise
        self.client.timeout = PATIENCE
        self._wire.take_over()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._close()

    @property
    def is_broken(self) -> bool:
        return self._broken.done()

    async def lost(self) -> None:
        """Wait for the connection to break, and raise MqttError."""
        raise aiomqtt.MqttError(await asyncio.shield(self._broken))

    def read(self) -> bool:
        """Read what has arrived, for one turn. Return whether more is waiting."""
        return self._wire.read()

    def acknowledge(self, packet_ids: Iterable[int]) -> None:
        if not self.is_broken:
            self._wire.acknowledge(packet_ids)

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

    async def _abandon(self, entering: asyncio.Future[Any]) -> None:
        """aiomqtt leaves a failed attempt's socket open, and its thread may yet get through."""
        self._wire.stop_listening()
        await asyncio.wait([entering], timeout=_CLOSING_PATIENCE)
        await stop(entering)
        self._paho.on_disconnect = None
        await self._close()

    async def _close(self) -> None:
        self._wire.stop_listening()
        self._paho.disconnect()
        with suppress(TimeoutError):
            async with asyncio.timeout(_CLOSING_PATIENCE):
                while self._paho.socket():
                    await asyncio.sleep(_A_FEW_TURNS)
        await asyncio.sleep(_A_FEW_TURNS)  # aiomqtt ends its keep-alive task on a later turn of the loop

    def _connect(self, client: object, data: object, flags: ConnectFlags, reason: Any, limits: Any) -> None:
        self._answered = True
        if not reason.is_failure:
            self.terms = self.terms._replace(
                retain=self.terms.retain and bool(getattr(limits, "RetainAvailable", True)),
                qos=min(self.terms.qos, getattr(limits, "MaximumQoS", 1)),
            )
            self._callbacks.on_session(flags.session_present)
        self._their_connect(client, data, flags, reason, limits)

    def _disconnect(self, client: object, data: object, flags: object, reason: Any, properties: Any) -> None:
        named = reason.is_failure and str(reason) != "Unspecified error"
        self._break(f"the connection was lost{f' ({reason})' if named else ''}")
        # Told of a failure, aiomqtt keeps an exception that nobody would collect.
        self._their_disconnect(client, data, flags, 0, properties)

    def _published(self, client: object, data: object, packet_id: int, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            self._refusal = str(reason)
        self._their_publish(client, data, packet_id, reason, properties)

    def _break(self, cause: str) -> None:
        if not self.is_broken:
            self._broken.set_result(cause)
