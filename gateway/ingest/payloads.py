"""A payload's bytes as JSON, MessagePack or bare text."""

import math
import re
from typing import Any

import msgpack
import orjson

from gateway.sensors.problems import RejectedError, SkippedError
from gateway.sensors.values import read_number

# Readings take a few hundred bytes, and the longest list of ready-made items about this much.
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
_SHORT_NUMBER = 15  # digits, which a float holds exactly
# MessagePack's maps, lists, texts and numbers beyond 127 start with this byte or a higher one.
_FIRST_PACKED = 0x80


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
    if len(payload) <= _SHORT_NUMBER and payload.replace(b".", b"", 1).isdigit():
        return int(payload) if payload.isdigit() else float(payload)
    if payload[0] >= _FIRST_PACKED or (len(payload) == 1 and _is_control(payload)):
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
    return text if number is None else number


def is_packed(payload: bytes) -> bool:
    """Whether a payload can only be MessagePack. A lone printable byte could also be text."""
    if not payload or (payload[0] < _FIRST_PACKED and not (len(payload) == 1 and _is_control(payload))):
        return False
    try:
        msgpack.unpackb(payload, strict_map_key=False)
    except (ValueError, TypeError):
        return False
    return True


def _is_control(byte: bytes) -> bool:
    return byte < b" " and byte not in _PADDING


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
