"""The sections that only the daemon and the broker commands read."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, SecretStr, model_validator

from gateway.config.base import Duration, Section, Whole
from gateway.core import paths
from gateway.core.durations import parse_duration
from gateway.core.text import object_id

TLS_PORT = 8883
# The web's own ports, where a proxy or a hosted broker usually takes WebSockets.
WEBSOCKET_PORT, TLS_WEBSOCKET_PORT = 80, 443
# Each names a systemd credential, and the file beside the configuration that the unit loads it from.
PASSWORD_NAME, NOTIFY_URLS_NAME, TOKEN_NAME = "mqtt-password", "notify-urls", "home-assistant-token"


class Mqtt(Section):
    """Where the broker is, and how to log in."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    host: str = Field(default="127.0.0.1", min_length=1)
    port: Whole = Field(default=1883, ge=1, le=65535)
    username: str | None = None
    password: SecretStr | None = None
    password_file: Path | None = None
    transport: Literal["tcp", "websockets"] = "tcp"
    websocket_path: str = Field(default="/mqtt", pattern=r"^/[!-~]*$")
    tls: bool = False
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    client_id: str | None = Field(default=None, min_length=1)
    protocol: Annotated[Literal["auto", "3.1", "3.1.1", "5"], BeforeValidator(str)] = "auto"
    qos: Whole = Field(default=1, ge=0, le=1)
    keepalive: Duration = Field(default=60.0, ge=1, le=65535)
    embedded: bool = False

    @model_validator(mode="before")
    @classmethod
    def _implied(cls, given: Any) -> Any:
        """A certificate turns TLS on, and a path WebSockets. Each has a port of its own."""
        if not isinstance(given, dict):
            return given
        if given.get("ca_file") or given.get("cert_file"):
            given = {"tls": True, **given}
        if given.get("websocket_path"):
            given = {"transport": "websockets", **given}
        tls = str(given.get("tls")).lower() in ("true", "1")
        if given.get("transport") == "websockets":
            return {"port": TLS_WEBSOCKET_PORT if tls else WEBSOCKET_PORT, **given}
        return {"port": TLS_PORT, **given} if tls else given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if "://" in self.host or self.host.count(":") == 1:
            raise ValueError(
                'host is only a name or address, like "broker.local". Set port, tls and transport apart'
            )
        try:
            self.host.encode("idna")
        except UnicodeError:
            raise ValueError("host has a part between dots that is empty or too long") from None
        if self.password and self.password_file:
            raise ValueError("set password or password_file, not both")
        if (self.password or self.password_file) and not self.username:
            raise ValueError("a password needs a username")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        if self.embedded and (self.tls or self.transport != "tcp" or self.protocol not in ("auto", "3.1.1")):
            advice = "Use Mosquitto for more"
            raise ValueError(
                f"the embedded broker speaks only MQTT 3.1.1 without TLS or WebSockets. {advice}"
            )
        return self

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def _server_address(text: str) -> str:
    """An address that was copied from a browser has the path of a dashboard, which is dropped."""
    parts = urlsplit(text.strip() if "://" in text else f"http://{text.strip()}")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or "@" in parts.netloc:
        raise ValueError('write an address with no login in it, like "http://homeassistant.local:8123"')
    return f"{parts.scheme}://{parts.netloc}"


class HomeAssistant(Section):
    """Where Home Assistant is, and the token to read it with."""

    url: Annotated[str, AfterValidator(_server_address)] | None = None
    token: SecretStr | None = None
    token_file: Path | None = None
    ca_file: Path | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.token and self.token_file:
            raise ValueError("set token or token_file, not both")
        if (self.token or self.token_file) and not self.url:
            raise ValueError('a token needs a url, like "http://homeassistant.local:8123"')
        return self


class WindowSettings(Section):
    """How many transactions are kept, and in what blocks."""

    block_size: Whole = Field(default=360, ge=1, le=100_000_000)
    block_duration: Duration | None = None
    blocks: Whole = Field(default=168, ge=1, le=1_000_000)
    baseline_blocks: Whole = Field(default=168, ge=0, le=1_000_000)

    @model_validator(mode="after")
    def _one_kind_of_block(self) -> Self:
        if self.block_duration and "block_size" in self.model_fields_set:
            raise ValueError("set block_size or block_duration, not both")
        return self


class Server(Section):
    """The socket, and what its queries may use."""

    socket: Path = Field(default_factory=paths.listening_socket)
    max_connections: Whole = Field(default=64, ge=1)
    max_queries: Whole = Field(default=2, ge=1, le=64)
    query_threads: Whole = Field(default_factory=lambda: os.cpu_count() or 1, ge=1, le=256)
    query_memory_mb: Whole = Field(default=256, ge=1)
    reuse_answers: bool = True

    @property
    def query_memory(self) -> int:
        """In bytes."""
        return self.query_memory_mb * 10**6


class Storage(Section):
    """Where the state is kept, and how often it is committed."""

    directory: Path = Field(default_factory=paths.default_state_directory)
    sync_every: Duration = 10.0
    # Half of Mosquitto's default in-flight window, so the broker keeps sending during a commit.
    sync_after_messages: Whole = Field(default=10, ge=1)


class HistorySettings(Section):
    """How long readings are kept."""

    keep: Duration = parse_duration("35d")


# In all that a gateway publishes, so that no gateway takes it for a sensor.
ORIGIN = "dss-gateway"


def _topic(text: str) -> str:
    if not text.isprintable() or "" in text.split("/") or text.startswith("$") or {"+", "#"} & set(text):
        raise ValueError('write a topic with no wildcard, empty level or leading "$", like "gateway"')
    return text


def _name(text: str) -> str:
    # The name becomes a topic level and a Home Assistant object id.
    if not (text.isascii() and text.replace("-", "").replace("_", "").isalnum()):
        raise ValueError('use only the letters a to z, digits, "-" and "_", like "open-and-heating"')
    return text


Topic = Annotated[str, Field(max_length=200), AfterValidator(_topic)]


class WatchSettings(Section):
    """One `[[watches]]` entry."""

    name: Annotated[str, Field(max_length=64), AfterValidator(_name)]
    min_support: float = Field(gt=0, le=1)
    max_size: int = Field(default=3, ge=1)
    where: str | None = None
    delay: int = Field(default=0, ge=0)  # blocks
    # An announced itemset is withdrawn only when its count is this share below the threshold.
    hysteresis: float = Field(default=0.2, ge=0, lt=1)


class Publish(Section):
    """What goes out over MQTT, and under which topics."""

    enabled: bool = False
    prefix: Topic = "gateway"
    alerts: bool = True
    health: bool = True
    recover_after: Duration = 300.0  # how long a sensor must stay healthy before that is announced
    home_assistant: bool = False
    discovery_prefix: Topic = "homeassistant"

    def object_id(self, name: str) -> str:
        """The id that Home Assistant would choose for the gateway's entity of this name, less its domain."""
        return object_id(f"{self.prefix} {name}")
