"""A message as a line of a recording, with its secrets masked."""

from typing import Any

import orjson

from gateway.ingest.payloads import MAX_DEPTH, decode
from gateway.recordings.recording import Message
from gateway.sensors.fields import is_secret
from gateway.sensors.values import holds_secret

MASK = "***"
# A record such as SenML's {"n": "token", "vs": "..."} names its value in one of these.
_NAMING_KEYS = ("n", "bn", "name")
_VALUE_KEYS = ("v", "vs", "vd", "value")


def json_line(message: Message) -> str:
    """Only for a message that the pipeline took in, which can therefore be decoded."""
    data = decode(message.payload)
    masked = _masked(data, 0)
    payload = message.payload
    if masked is not data and masked != data:
        payload = orjson.dumps(masked, default=lambda _: MASK, option=orjson.OPT_NON_STR_KEYS)
    try:
        body = {"payload": payload.decode()}
    except UnicodeDecodeError:
        body = {"payload_hex": payload.hex()}
    return orjson.dumps(
        {"time": message.time, "topic": message.topic, **body, "retain": message.retained}
    ).decode()


def _masked(data: Any, depth: int) -> Any:
    if depth > MAX_DEPTH:
        return MASK
    if isinstance(data, list):
        return [_masked(each, depth + 1) for each in data]
    if isinstance(data, dict):
        named = any(isinstance(data.get(key), str) and is_secret(data[key]) for key in _NAMING_KEYS)
        masked = {}
        for key, value in data.items():
            secret = is_secret(str(key)) or (named and key in _VALUE_KEYS)
            masked[str(key) if isinstance(key, bytes) else key] = (
                MASK if secret else _masked(value, depth + 1)
            )
        return masked
    return MASK if isinstance(data, bytes) or (isinstance(data, str) and holds_secret(data)) else data
