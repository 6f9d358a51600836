"""Finds terms on which the broker will have us.

A broker that cannot retain messages, or has no QoS 1, refuses a client whose will asks for either. On MQTT 3
it just hangs up. So each connection starts by asking for everything, and then asks for less.
"""

from collections.abc import Awaitable, Callable, Iterator

import aiomqtt

from gateway.config.service import Mqtt
from gateway.service.mqtt.connection import PATIENCE, Connection, HungUpError, Publication, Terms

# Some brokers that lack MQTT 5 just stay silent.
_MQTT_5_PATIENCE = 3.0
_WILL_REFUSALS = ("Retain not supported", "QoS not supported")


async def connect(
    settings: Mqtt, will: Publication | None, attempt: Callable[[Terms], Awaitable[Connection]]
) -> Connection:
    """Raises the last attempt's error."""
    for protocol, patience in _protocols(settings, publishing=will is not None):
        for terms in _less_and_less(Terms(protocol, patience, will)):
            try:
                return await attempt(terms)
            except aiomqtt.MqttError as error:
                failure = error
            if not (isinstance(failure, HungUpError) or str(failure).endswith(_WILL_REFUSALS)):
                break
    raise failure


def _protocols(settings: Mqtt, *, publishing: bool) -> list[tuple[str, float]]:
    """MQTT 5 lets a client raise the in-flight limit, past which QoS 1 is lost, and tells of refusals."""
    if settings.protocol != "auto":
        return [(settings.protocol, PATIENCE)]
    helps = (settings.qos or publishing) and not settings.embedded
    return [*([("5", _MQTT_5_PATIENCE)] if helps else []), ("3.1.1", PATIENCE)]


def _less_and_less(terms: Terms) -> Iterator[Terms]:
    yield terms
    if terms.will:
        yield terms._replace(retain=False)
        yield terms._replace(qos=0)
        yield terms._replace(retain=False, qos=0)
        yield terms._replace(retain=False, qos=0, will=None)
