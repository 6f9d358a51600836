"""Standing queries, and what is published about them."""

from typing import Annotated

from pydantic import AfterValidator, Field

from gateway.config.base import Duration, Section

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
