"""A broker inside the process, for a machine that has none."""

import hmac
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from amqtt.broker import Broker
from amqtt.plugins.base import BaseAuthPlugin
from amqtt.session import Session

from gateway.core.errors import GatewayError


class LoginPlugin(BaseAuthPlugin):  # type: ignore[misc]
    """Lets in anyone, or with a username set, only those who have it and the password."""

    @dataclass
    class Config:  # amqtt looks for this name
        username: str | None = None
        password: str | None = None

    async def authenticate(self, *, session: Session) -> bool:
        if self.config.username is None:
            return True
        given, wanted = (session.password or "").encode(), (self.config.password or "").encode()
        return hmac.compare_digest(given, wanted) and bool(session.username == self.config.username)


def _free_port(host: str, port: int) -> int:
    """amqtt neither says which port it took nor why it could not take one."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with socket.create_server((host, port), family=family) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        advice = "If another broker runs there, set mqtt.embedded = false."
        message = f"The embedded broker cannot listen on {host}:{port}: {error.strerror}. {advice}"
        raise GatewayError("unavailable", message) from None


@asynccontextmanager
async def embedded_broker(
    host: str, port: int = 0, *, username: str | None = None, password: str | None = None
) -> AsyncIterator[int]:
    """Yield the port, which is a free one when 0 is given."""
    port = _free_port(host, port)
    # It logs each client's coming and going as an error, with the login.
    for name in ("amqtt", "transitions"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    broker = Broker(
        {
            "listeners": {"default": {"bind": f"[{host}]:{port}" if ":" in host else f"{host}:{port}"}},
            "plugins": {f"{__name__}.LoginPlugin": {"username": username, "password": password}},
        }
    )
    await broker.start()
    try:
        yield port
    finally:
        await broker.shutdown()
