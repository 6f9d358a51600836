"""Tells apart devices that share a topic and name themselves in the payload."""

import re
from typing import Any

from gateway.ingest.payloads import NAMING_KEYS, record_name
from gateway.sensors import fields
from gateway.sensors.values import is_switch, read_number

_DEVICE_KEY = re.compile(
    r"(?i)(device|dev|sensor|node|station|client|probe)[-_]?(id|name|eui)?"
    r"|(machine|meter|board|unit|tag|beacon|module|asset|thing|plug|logger|source|sender)[-_]?(id|name)"
    r"|mac([-_]?address)?|serial([-_]?number)?|imei|idx|host(name)?"
)
# These name a device beside a measurement. Elsewhere they may be what is reported: a song, a person's room.
_PLACE_KEYS = (
    *("name", "room", "location", "zone", "site", "machine", "meter", "board"),
    *("source", "src", "sender", "addr", "address"),
)
_SERIAL = re.compile(r"\d{3}|^\d+$")
# After this many ids, none of which came back, they are taken to number the messages.
_MAX_DOUBTED = 200


def sender_keys(data: Any) -> tuple[str, ...]:
    """The keys that surely name the device."""
    if type(data) is not dict:
        return ()
    taken = NAMING_KEYS if record_name(data) else ()
    texts = {key: value for key, value in data.items() if type(key) is str and key not in taken}
    keys = [
        key for key, value in texts.items() if _DEVICE_KEY.fullmatch(key) and _is_name(key, _own_name(value))
    ]
    if type(texts.get("id")) is str and not _SERIAL.search(texts["id"]):
        keys.append("id")
    places = [key for key in _PLACE_KEYS if type(texts.get(key)) is str]
    if places and any(map(fields.is_quantity, texts)):
        keys += places
    elif "name" in places and is_switch(texts.get("state")):
        keys.append("name")
    return tuple(sorted(keys))


def _own_name(value: Any) -> Any:
    """A device may be described by a map of its own, as in {"device": {"id": "north"}}."""
    return value.get("id", value.get("name")) if type(value) is dict else value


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
        self.last: dict[str, Any] = {}  # a message that has these keys and values is from the same sender
        self._doubted = not keys
        self._seen: set[int] = set()

    def name(self, data: dict[Any, Any]) -> tuple[str, ...]:
        names = (_own_name(data.get(key)) for key in self.keys)
        return tuple(str(name) for name in names if type(name) in (str, int))

    def is_second(self, data: dict[Any, Any]) -> bool:
        """Take note of a message's sender, and say whether the topic has turned out to be shared."""
        name, sender = self.name(data), {key: data.get(key) for key in self.keys}
        if len(name) < len(self.keys) or name == self.name(self.last) or len(self._seen) >= _MAX_DOUBTED:
            return False
        self.several = hash(name) in self._seen if self._doubted else bool(self.last)
        self._seen.add(hash(name))
        self.last = sender if len(self._seen) < _MAX_DOUBTED else {}
        return self.several
