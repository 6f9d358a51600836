"""A connection to Home Assistant's WebSocket API. It sends only commands that read."""

import asyncio
import itertools
import os
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from typing import Any

import aiohttp
import orjson

from gateway.config.service import TOKEN_NAME, HomeAssistant
from gateway.core.errors import GatewayError
from gateway.ingest.entities import Json, Registration, registrations_in
from gateway.service.system.credentials import read_secret, tls_context
from gateway.service.tasks import first_of

# In seconds. A recorder on a slow card may take minutes over one query.
_CONNECT_TIMEOUT, _REPLY_TIMEOUT = 10.0, 300.0
# A link that has gone dead is noticed after one and a half times this.
_PING_EVERY = 20.0
_CLOSE_TIMEOUT = aiohttp.ClientWSTimeout(ws_close=1.0)
# A resource limit: several times the states of the largest site.
_LARGEST_MESSAGE = 64 << 20
_HOW_TO_GET_A_TOKEN = (
    "Create a long-lived access token on the Security tab of your Home Assistant profile, "
    f"put it in the file {TOKEN_NAME} beside the configuration, and restart the gateway."
)
_CHECK_THE_ADDRESS = "Check home_assistant.url."


class UnusableError(Exception):
    """Why Home Assistant cannot be used, and what to try."""


class TokenError(UnusableError):
    """The token is missing or was refused."""


class CommandError(UnusableError):
    """One command failed. The connection may go on."""


def token_of(settings: HomeAssistant) -> str:
    if settings.token:
        return settings.token.get_secret_value().strip()
    return read_secret(settings.token_file, TOKEN_NAME, "the token file").strip()


async def with_client(settings: HomeAssistant, work: Callable[["Client"], Awaitable[None]]) -> None:
    """Log in and do the work. If either fails, or the connection ends first, raise UnusableError."""
    try:
        token, context = token_of(settings), tls_context(settings.ca_file)
        if not token:
            raise TokenError(f"no token was given. {_HOW_TO_GET_A_TOKEN}")
        async with aiohttp.ClientSession() as session:
            async with asyncio.timeout(_CONNECT_TIMEOUT):
                socket = await session.ws_connect(
                    f"{settings.url}/api/websocket",
                    ssl=context,
                    heartbeat=_PING_EVERY,
                    max_msg_size=_LARGEST_MESSAGE,
                    timeout=_CLOSE_TIMEOUT,
                )
            async with socket:
                client = Client(socket)
                async with asyncio.timeout(_CONNECT_TIMEOUT):
                    await client.log_in(token)
                await first_of(work(client), client.read())
    except GatewayError as error:
        raise UnusableError(error.message) from None
    except (aiohttp.ClientError, OSError) as error:
        raise UnusableError(_cause_of(error)) from None
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        # The error's text may quote what was sent, so only its type is told.
        cause = f"its answer was not understood ({type(error).__name__})"
        raise UnusableError(f"{cause}. {_CHECK_THE_ADDRESS}") from None


def explain(error: UnusableError, settings: HomeAssistant) -> str:
    return f"Cannot use Home Assistant at {settings.url}: {error}"


def _cause_of(error: aiohttp.ClientError | OSError) -> str:
    match error:
        case aiohttp.ClientConnectorCertificateError():
            return "its certificate is not trusted. Check home_assistant.ca_file, and the name in the url."
        case aiohttp.ClientSSLError():
            return "it does not speak TLS there. Try http:// in home_assistant.url."
        case aiohttp.ClientConnectorDNSError():
            return f"its name is not known. {_CHECK_THE_ADDRESS} An IP address always works."
        case aiohttp.ClientResponseError(status=403):
            advice = "After failed logins it may have banned this machine: see its ip_bans.yaml."
            return f"it answered 403 Forbidden. {advice}"
        case aiohttp.ClientResponseError(status=status):
            return f"it answered HTTP {status}, and not with its WebSocket API. {_CHECK_THE_ADDRESS}"
        case TimeoutError():
            return f"it did not answer. {_CHECK_THE_ADDRESS}"
        case aiohttp.ClientConnectorError(errno=int(number)):
            return (
                f"{os.strerror(number).lower()}. Is it running? {_CHECK_THE_ADDRESS} Its usual port is 8123."
            )
    return "the connection was lost. If it never worked, check http:// or https:// in home_assistant.url."


def is_registry_event(event: Json) -> bool:
    return "event_type" in event


class Client:
    """`read` must run beside any call. Events of all subscriptions wait in one queue, in order."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket
        self._ids = itertools.count(1)
        self._replies: dict[int, asyncio.Future[Any]] = {}
        self._events: asyncio.Queue[dict[str, Any]] = asyncio.Queue()

    async def log_in(self, token: str) -> None:
        # Only what greets us as Home Assistant does is given the token.
        if (await self._receive())["type"] != "auth_required":
            raise UnusableError(f"something else answered there. {_CHECK_THE_ADDRESS}")
        await self._socket.send_json({"type": "auth", "access_token": token})
        if (await self._receive())["type"] != "auth_ok":
            raise TokenError(f"it refused the token. {_HOW_TO_GET_A_TOKEN}")

    async def read(self) -> None:
        while True:
            message = await self._receive()
            if message["type"] == "event":
                self._events.put_nowait(message["event"])
            elif (reply := self._replies.get(message["id"])) and not reply.done():
                reply.set_result(message)
            await asyncio.sleep(0)  # a burst must not hold up the loop

    async def call(self, command: str, **parameters: object) -> Any:
        number = next(self._ids)
        reply = self._replies[number] = asyncio.get_running_loop().create_future()
        try:
            await self._socket.send_json({"id": number, "type": command, **parameters})
            async with asyncio.timeout(_REPLY_TIMEOUT):
                answer = await reply
        except TimeoutError:
            raise CommandError(f"it did not answer {command}.") from None
        finally:
            del self._replies[number]
        if not answer["success"]:
            raise CommandError(f"it refused {command} ({str(answer['error']['code'])[:40]}).")
        return answer["result"]

    async def events(self) -> list[dict[str, Any]]:
        """Wait for an event, and return all that have come."""
        first = await self._events.get()
        return [first, *(self._events.get_nowait() for _ in range(self._events.qsize()))]

    async def subscribe_to_states(self) -> tuple[Json, list[dict[str, Any]]]:
        """Return every entity's state, and the other events that have come by then."""
        await self.call("subscribe_entities")
        events = await self.events()
        while all(map(is_registry_event, events)):
            events += await self.events()
        events.remove(first := next(event for event in events if not is_registry_event(event)))
        return first["a"], events

    async def registrations(self) -> dict[str, Registration]:
        kinds = ("entity", "device", "area")
        return registrations_in(*[await self.call(f"config/{kind}_registry/list") for kind in kinds])

    async def history(
        self,
        entity_ids: Sequence[str],
        since: float,
        until: float,
        *,
        start_state: bool = False,
        attributes: bool = False,
    ) -> dict[str, list[dict[str, Any]]]:
        """Each entity's recorded states between two times. Without `attributes`, only the first has them."""
        found: dict[str, list[dict[str, Any]]] = await self.call(
            "history/history_during_period",
            entity_ids=entity_ids,
            start_time=datetime.fromtimestamp(since, UTC).isoformat(),
            end_time=datetime.fromtimestamp(until, UTC).isoformat(),
            include_start_time_state=start_state,
            significant_changes_only=False,
            minimal_response=not attributes,
        )
        return found

    async def _receive(self) -> Any:
        message = await self._socket.receive()
        if message.type != aiohttp.WSMsgType.TEXT:
            raise UnusableError("the connection was lost.")
        return orjson.loads(message.data)
