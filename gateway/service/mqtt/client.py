"""An aiomqtt client made from the configuration: logging in, subscribing and connecting again."""

import asyncio
import logging
import re
import secrets
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from typing import Any, TypeVar, cast

import aiomqtt

from gateway.config.service import PASSWORD_NAME, Mqtt
from gateway.service.system.credentials import read_secret, tls_context
from gateway.service.tasks import Backoff

_REFUSED = 0x80
VERSIONS = {
    "3.1": aiomqtt.ProtocolVersion.V31,
    "3.1.1": aiomqtt.ProtocolVersion.V311,
    "5": aiomqtt.ProtocolVersion.V5,
}
# aiomqtt raises what matters. It logs a traceback for the reply to a call that was cancelled.
_SILENT = logging.Logger("aiomqtt", logging.CRITICAL)

Call = TypeVar("Call", bound=Callable[..., Coroutine[Any, Any, Any]])


def _cancellable(call: Call) -> Call:
    async def wrapped(*arguments: Any, **options: Any) -> Any:
        task = cast(asyncio.Task[Any], asyncio.current_task())
        before = task.cancelling()
        try:
            return await call(*arguments, **options)
        finally:
            if task.cancelling() > before:
                raise asyncio.CancelledError

    return cast(Call, wrapped)


class CancellableClient(aiomqtt.Client):
    """aiomqtt uses `wait_for`, which in Python 3.11 swallows a cancellation that comes with the reply."""

    __aenter__ = _cancellable(aiomqtt.Client.__aenter__)
    __aexit__ = _cancellable(aiomqtt.Client.__aexit__)
    subscribe = _cancellable(aiomqtt.Client.subscribe)
    unsubscribe = _cancellable(aiomqtt.Client.unsubscribe)
    publish = _cancellable(aiomqtt.Client.publish)


def random_id(kind: str) -> str:
    """Every broker must take an id of up to 23 letters and digits."""
    return (kind + secrets.token_hex(12))[:23]


def side_client(settings: Mqtt, **options: Any) -> aiomqtt.Client:
    """A client with a throwaway id, which cannot take over the daemon's session."""
    protocol = VERSIONS.get(settings.protocol, aiomqtt.ProtocolVersion.V311)
    return CancellableClient(
        **client_options(settings), identifier=random_id("gatewaycmd"), protocol=protocol, **options
    )


async def subscribe(client: aiomqtt.Client, filters: list[str], qos: int) -> int:
    """Return the lowest QoS that the broker granted."""
    replies: Sequence[Any] = await client.subscribe([(text, qos) for text in filters])
    grants = [reply if isinstance(reply, int) else reply.value for reply in replies]
    for text, grant in zip(filters, grants, strict=False):
        if grant >= _REFUSED:
            advice = "Check its access rules, or name narrower topics"
            raise aiomqtt.MqttError(f"it refused the subscription to {text}. {advice}")
    return min(grants, default=qos)


def client_options(settings: Mqtt) -> dict[str, Any]:
    """Reads the password and certificate files, so a mistake in them is found before connecting."""
    certificates = settings.ca_file, settings.cert_file, settings.key_file
    return {
        "hostname": settings.host,
        "port": settings.port,
        "username": settings.username,
        "password": password(settings),
        "keepalive": round(settings.keepalive),
        "tls_context": tls_context(*certificates) if settings.tls else None,
        "transport": settings.transport,
        "websocket_path": settings.websocket_path,
        "logger": _SILENT,
    }


def password(settings: Mqtt) -> str | None:
    if settings.password:
        return settings.password.get_secret_value()
    return read_secret(settings.password_file, PASSWORD_NAME, "the password file") or None


def explain(error: aiomqtt.MqttError, settings: Mqtt) -> str:
    """Why the broker cannot be used, and what to try."""
    cause = re.sub(r"^\[(Errno |code:)-?\d+\] | \(_ssl\.c:\d+\)", "", str(error)).rstrip(".")
    login = "Check mqtt.username and the password."
    if settings.username and not (settings.password_file or password(settings)):
        login = f"No password was given: put it in the file {PASSWORD_NAME} beside the configuration."
    advice = {
        "Connection refused": "Is it running?",
        "refused to publish": "Check its access rules.",
        "authorized": login,
        "user name or password": login,
        "WebSocket": "Check mqtt.transport, mqtt.websocket_path and mqtt.port.",
        "hung up": "Check mqtt.port, mqtt.tls and mqtt.transport.",
        "CERTIFICATE_VERIFY_FAILED": "Check mqtt.ca_file, and that its certificate names mqtt.host.",
        "name resolution": "Check mqtt.host.",
        "not known": "Check mqtt.host.",
        "SSL": "Check mqtt.tls and mqtt.port.",
        "timed out": "Check mqtt.host, mqtt.port, mqtt.tls and mqtt.transport.",
    }
    hint = next((text for sign, text in advice.items() if sign in cause), "")
    return f"Cannot use the broker at {settings.address}: {cause}. {hint}".rstrip()


def without_overlap(filters: Iterable[str]) -> list[str]:
    """Replace overlapping filters with the narrowest one that covers them. Ingest skips what that adds.

    >>> without_overlap(["lab/#", "lab/+/co2", "a/+/x", "a/b/+", "c"])
    ['a/+/+', 'c', 'lab/#']
    """
    pending, apart = [text.split("/") for text in filters], list[list[str]]()
    while pending:
        levels = pending.pop()
        if other := next((each for each in apart if _overlap(levels, each)), None):
            apart.remove(other)
            pending.append(_cover(levels, other))
        else:
            apart.append(levels)
    return sorted("/".join(levels) for levels in apart)


def _overlap(one: list[str], other: list[str]) -> bool:
    if one[0].startswith("$") != other[0].startswith("$"):  # a leading wildcard does not match "$SYS"
        return False
    for mine, theirs in zip(one, other, strict=False):
        if "#" in (mine, theirs):
            return True
        if mine != theirs and "+" not in (mine, theirs):
            return False
    # "a/#" also matches "a".
    return [*one[len(other) :], *other[len(one) :]] in ([], ["#"])


def _cover(one: list[str], other: list[str]) -> list[str]:
    levels: list[str] = []
    for mine, theirs in zip(one, other, strict=False):
        if "#" in (mine, theirs):
            return [*levels, "#"]
        levels.append(mine if mine == theirs else "+")
    return levels if len(one) == len(other) else [*levels, "#"]


async def keep_connecting(
    settings: Mqtt, serve: Callable[[], Awaitable[None]], on_failure: Callable[[str], None]
) -> None:
    """Run `serve`, which lasts for one connection, again and again. Any error but MqttError ends it."""
    backoff = Backoff()
    while True:
        try:
            await serve()
        except aiomqtt.MqttError as error:
            on_failure(explain(error, settings))
        await backoff.wait()
