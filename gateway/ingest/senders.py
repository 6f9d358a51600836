"""Tells apart devices that share a topic and name themselves in the payload."""

import re
from typing import Any

from gateway.ingest.decoders.wrappers import NAMING_KEYS, record_name
from gateway.sensors import fields
from gateway.sensors.values import is_switch, read_number

_DEVICE_KEY = re.compile(
    r"(?i)(device|dev|sensor|node|station|client|probe)[-_]?(id|name|eui)?"
    r"|mac([-_]?address)?|serial([-_]?number)?|imei|idx|host(name)?"
)
# These name a device beside a measurement. Elsewhere they may be what is reported: a song, a person's room.
_PLACE_KEYS = ("name", "room", "location")
_SERIAL = re.compile(r"\d{3}|^\d+$")
# After this many ids, none of which came back, they are taken to number the messages.
_MAX_DOUBTED = 200


def sender_keys(data: Any) -> tuple[str, ...]:
    """The keys that surely name the device."""
    if type(data) is not dict:
        return ()
    taken = NAMING_KEYS if record_name(data) else ()
    texts = {key: value for key, value in data.items() if type(key) is str and key not in taken}
    keys = [key for key, value in texts.items() if _DEVICE_KEY.fullmatch(key) and _is_name(key, value)]
    if type(texts.get("id")) is str and not _SERIAL.search(texts["id"]):
        keys.append("id")
    places = [key for key in _PLACE_KEYS if type(texts.get(key)) is str]
    return tuple(sorted(keys + places if places and any(map(fields.is_quantity, texts)) else keys))


def _is_name(key: str, value: Any) -> bool:
    """A map like {"sensor": 512} or {"probe": "on"} holds a reading."""
    if key.lower() in ("sensor", "probe"):
        return type(value) is str and read_number(value) is None and not is_switch(value)
    return type(value) in (str, int)


class Senders:
    """Who sends on one topic. Until a second device does, the topic alone names the first."""

    def __init__(self, keys: tuple[str, ...], *, several: bool = False) -> None:
        # A bare id may number the messages. It names a device only if it comes back after another.
        self.keys = keys or ("id",)
        self.several = several
        self.last: dict[str, Any] = {}  # a message that has these keys and values is no news
        self._doubted = not keys
        self._seen: set[int] = set()

    def name(self, data: dict[Any, Any]) -> tuple[str, ...]:
        return tuple(str(data[key]) for key in self.keys if type(data.get(key)) in (str, int))

    def is_second(self, data: dict[Any, Any]) -> bool:
        """Take note of a message's sender, and say whether the topic has turned out to be shared."""
        name, sender = self.name(data), {key: data.get(key) for key in self.keys}
        if len(name) < len(self.keys) or sender == self.last or len(self._seen) >= _MAX_DOUBTED:
            return False
        self.several = hash(name) in self._seen if self._doubted else bool(self.last)
        self._seen.add(hash(name))
        self.last = sender if len(self._seen) < _MAX_DOUBTED else {}
        return self.several
