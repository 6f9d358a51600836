"""Recognises what a gateway publishes, so that none reads its own findings, or another's, as sensors."""

import re

from gateway.config import Config
from gateway.config.watches import ORIGIN

_MARKED = re.compile(rb'\{\s*"origin"\s*:\s*"%s"' % ORIGIN.encode())
_ENTITIES = ("sensor_health", "alerts", "latest_alert")


def is_from_a_gateway(payload: bytes) -> bool:
    return _MARKED.match(payload) is not None


def own_entity_ids(config: Config) -> frozenset[str]:
    """For a gateway that hears statestream but not discovery, which would tell it the same."""
    publish = config.publish
    names = (*_ENTITIES, *(watch.name for watch in config.watches)) if publish.home_assistant else ()
    objects = ("_".join(re.findall(r"[a-z0-9]+", f"{publish.prefix} {name}".lower())) for name in names)
    return frozenset(f"{domain}.{each}" for each in objects for domain in ("binary_sensor", "sensor"))
