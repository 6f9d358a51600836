"""A payload's bytes as JSON, MessagePack or text, and the keys in it that name a value or a device."""

import math
import re
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import msgpack
import orjson

from gateway.sensors import fields
from gateway.sensors.policy import LONG_NAME, MAX_SENSOR_NAME
from gateway.sensors.problems import RejectedError, SkippedError
from gateway.sensors.secrets import POSITION, SECRET, is_position, is_secret
from gateway.sensors.values import EXACT_DIGITS, holds_position, is_switch, read_number, unit_after_number

# Resource limits. Readings take a few hundred bytes, and the longest list of ready-made items this much.
MAX_PAYLOAD = 256 << 10
# Zigbee2MQTT's device list takes about 5 KiB a device.
MAX_DEVICE_LIST = 16 << 20
MAX_TOPIC = 300
# The deepest known device nests five levels.
MAX_DEPTH = 16
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"

_PADDING = b" \t\r\n\0"
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_LOG_TAG = re.compile(rb'\[[^][{",]{1,40}\][^,\]]')  # as in "[WARN] low memory"
# Strings are matched too, so that what stands inside them is left alone.
_NOT_FINITE = re.compile(
    rb'("(?:[^"\\]|\\.)*+"?)|-?(?:(?i:nan|inf(?:inity)?)|[\d.]{1,30}[eE]\+?\d{3,9})', re.DOTALL
)
_OPENING_BRACE = ord("{")
# MessagePack's maps, lists, texts and numbers beyond 127 start with this byte or a higher one.
_FIRST_PACKED = 0x80

VALUE = "value"
VALUE_KEYS = frozenset({VALUE, "Value", "val"})
UNIT_KEYS = ("unit", "units", "uom", "unit_of_measurement")
# What may stand beside a value without being a reading of its own.
_REMARKS = frozenset(
    {*VALUE_KEYS, *UNIT_KEYS, "time", "timestamp", "ts", "date", "datetime", "last_updated", "updated_at"}
    | {"min", "max", "default", "quality", "valid", "is_valid", "text", "description", "id"}
    | {"lc", "ack", "from", "q", "expire"}  # ioBroker and mqtt-smarthome
)
# Keys whose text names the value, widest first.
NAMING_KEYS = (
    *("sensor", "name", "Name", "key", "Key", "field", "tag", "metric", "measurement"),
    *("param", "parameter", "property", "variable", "setting", "type"),
)
# Looser pairs, such as {"id": "pin", "state": 1234}, keep their keys as names but may still hide a secret.
_LABELLING_KEYS = ("n", *NAMING_KEYS, "id", "label", "title", "option", "attribute", "entity_id", "topic")
_CARRYING_KEYS = frozenset(
    {*VALUE_KEYS, "v", "vs", "vd", "bv", "state", "data", "text", "payload", "content"}
)
_LABEL_END = 100  # the characters of a label that are judged
_DATA_TYPES = frozenset({"int", "integer", "float", "double", "number", "bool", "boolean", "string", "text"})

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
_MAX_UNPROVEN = 200


def check_size(payload: bytes, limit: int = MAX_PAYLOAD) -> None:
    if len(payload) > limit:
        raise RejectedError(f"larger than {limit >> 10:,} KiB")


def decode(payload: bytes, limit: int = MAX_PAYLOAD) -> Any:
    """Return a map, a list, a number, a boolean, text or None."""
    if len(payload) > limit:  # nearly every message is spared the call
        check_size(payload, limit)
    if not payload:
        raise SkippedError("empty payload")
    # A JSON map and a plain number are nearly all traffic, so they are tried first.
    if payload[0] == _OPENING_BRACE:
        try:
            return orjson.loads(payload)
        except orjson.JSONDecodeError:
            return _json(payload.rstrip(_PADDING))
    if len(payload) <= EXACT_DIGITS and payload.replace(b".", b"", 1).isdigit():
        return int(payload) if payload.isdigit() else float(payload)
    if _starts_like_msgpack(payload):
        try:
            return msgpack.unpackb(payload, strict_map_key=False)
        except msgpack.StackError:
            raise RejectedError(TOO_DEEP) from None
        except (ValueError, TypeError):
            payload = payload.removeprefix(_BYTE_ORDER_MARK)
    payload = payload.strip(_PADDING)
    if payload[:1] in (b"{", b'"') or (payload[:1] == b"[" and not _LOG_TAG.match(payload)):
        return _json(payload)
    try:
        text = payload.decode()
    except UnicodeDecodeError:
        raise SkippedError("binary data, not JSON, MessagePack or text") from None
    if text in ("true", "false"):
        return text == "true"
    number = read_number(text)
    return text if number is None or unit_after_number(text) else number


def is_packed(payload: bytes) -> bool:
    """Whether a payload can only be MessagePack. A lone printable byte could also be text."""
    if not (payload and _starts_like_msgpack(payload)):
        return False
    try:
        msgpack.unpackb(payload, strict_map_key=False)
    except (ValueError, TypeError):
        return False
    return True


def _starts_like_msgpack(payload: bytes) -> bool:
    is_control = len(payload) == 1 and payload < b" " and payload not in _PADDING
    return is_control or payload[0] >= _FIRST_PACKED


def _json(payload: bytes) -> Any:
    try:
        return orjson.loads(payload)
    except orjson.JSONDecodeError:
        pass
    try:
        # Python and several firmwares write NaN, nan and Infinity, which JSON lacks.
        return orjson.loads(_NOT_FINITE.sub(_finite, payload))
    except orjson.JSONDecodeError as error:
        raise RejectedError(TOO_DEEP if "depth" in error.msg else "broken JSON") from None


def _finite(match: re.Match[bytes]) -> bytes:
    try:
        return match[0] if match[1] or math.isfinite(float(match[0])) else b"null"
    except ValueError:
        return match[0]


def short_enough(name: str) -> str:
    """Check a name before it is copied into the names of many fields."""
    if len(name) > MAX_SENSOR_NAME:
        raise RejectedError(LONG_NAME)
    return name


class DecodedDevice(NamedTuple):
    """What one message says of one device."""

    values: dict[Any, Any]  # by field; a map or a list holds further fields
    levels: tuple[str, ...] = ()  # what tells this device from the others on its topic
    units: Mapping[Any, str] = MappingProxyType({})  # by field


def value_key(data: Any) -> str | None:
    """The key of the one value that a map carries."""
    keys = data.keys() & VALUE_KEYS if type(data) is dict else set()
    return keys.pop() if len(keys) == 1 else None


def is_wrapper(data: Any) -> bool:
    """Whether this is like {"value": 21.4, "time": 1773133200}."""
    key = value_key(data)
    return key is not None and _REMARKS.issuperset(data) and not why_labelled_private(data, key)


def labels_for(data: dict[Any, Any], key: Any) -> list[str]:
    """The texts beside a key that may say what its value is. A list of two is a name and a value."""
    if key in _CARRYING_KEYS:
        beside = map(data.get, _LABELLING_KEYS)
    else:
        beside = map(data.get, [0] if key == 1 and len(data) == 2 else [])
    return [label for label in beside if type(label) is str]


def why_labelled_private(data: dict[Any, Any], key: Any) -> str | None:
    """SECRET or POSITION, if a text beside a key says that its value is one."""
    labels = [label[-_LABEL_END:] for label in labels_for(data, key)]
    if any(is_secret(label, data[key]) for label in labels):
        return SECRET
    return POSITION if any(is_position(label, data[key]) for label in labels) else None


def record_name(data: Any) -> str:
    """The name in a record like {"name": "flow", "value": 3}. Anything else has none."""
    if value_key(data) is None:
        return ""
    names = (data.get(key) for key in NAMING_KEYS)
    return ".".join(name for name in names if type(name) is str and name and name.lower() not in _DATA_TYPES)


def unit_beside(data: dict[Any, Any]) -> str | None:
    return next((data[key] for key in UNIT_KEYS if type(data.get(key)) is str), None)


def opened_records(records: list[Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The values and the units of named records, under their own names."""
    values: dict[str, Any] = {}
    units: dict[str, str] = {}
    for record in records:
        if name := short_enough(record_name(record)):
            carrier = value_key(record)
            # A position is passed on under its name, so that a rule of the owner's can keep it.
            values[name] = None if why_labelled_private(record, carrier) == SECRET else record[carrier]
            others = (key for key in record if key not in _REMARKS and key not in NAMING_KEYS)
            values |= {f"{name}.{key}": record[key] for key in others}
            if unit := unit_beside(record):
                units[name] = unit
    return values, units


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
        self._is_bare_id = not keys
        self._seen: set[int] = set()

    def name(self, data: dict[Any, Any]) -> tuple[str, ...]:
        names = (_own_name(data.get(key)) for key in self.keys)
        return tuple(
            str(name) for name in names if type(name) in (str, int) and not holds_position(str(name))
        )

    def is_second(self, data: dict[Any, Any]) -> bool:
        """Take note of a message's sender, and say whether the topic has turned out to be shared."""
        name, sender = self.name(data), {key: data.get(key) for key in self.keys}
        if len(name) < len(self.keys) or name == self.name(self.last) or len(self._seen) >= _MAX_UNPROVEN:
            return False
        self.several = hash(name) in self._seen if self._is_bare_id else bool(self.last)
        self._seen.add(hash(name))
        self.last = sender if len(self._seen) < _MAX_UNPROVEN else {}
        return self.several
