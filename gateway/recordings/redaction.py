"""A message as a line of a recording, with its secrets masked."""

import re
from typing import Any

import orjson

from gateway.ingest import formats, sparkplug
from gateway.ingest.payloads import MAX_DEPTH, MAX_DEVICE_LIST, decode, is_labelled_secret, labels_for
from gateway.recordings.recording import Message
from gateway.sensors.problems import DroppedError
from gateway.sensors.secrets import MASK, is_secret, masked_name
from gateway.sensors.values import holds_secret

# SenML's records are like {"bn": "lock/", "n": "token", "vs": "..."}, and a base name holds for later ones.
_BASE_NAME = "bn"
_PAIR = re.compile(r'((?:[^\s,=\\]|\\.)++)=("(?:[^"\\]|\\.)*+"|(?:[^\s,\\]|\\.)++)')
_MEASUREMENT_END = re.compile(r"(?<!\\)[, ]")


def json_line(message: Message) -> str:
    payload = _masked_payload(message.topic, message.payload)
    try:
        body = {"payload": payload.decode()}
    except UnicodeDecodeError:
        body = {"payload_hex": payload.hex()}
    return orjson.dumps(
        {"time": message.time, "topic": message.topic, **body, "retain": message.retained}
    ).decode()


def _masked_payload(topic: str, payload: bytes) -> bytes:
    """The same bytes, if they hold no secret. What cannot be read cannot be vouched for, and is masked."""
    if not payload:
        return payload
    try:
        if "spBv1.0/" in topic and "/STATE/" not in topic:
            return sparkplug.without_secrets(payload, is_secret)
        if formats.is_line_protocol(payload):
            return "\n".join(_masked_point(topic, line) for line in payload.decode().split("\n")).encode()
        data = decode(payload, MAX_DEVICE_LIST)
    except (DroppedError, UnicodeDecodeError):
        return MASK.encode()
    masked = _masked(topic, data, 0)
    if masked is data or masked == data:
        return payload
    return orjson.dumps(masked, default=lambda _: MASK, option=orjson.OPT_NON_STR_KEYS)


def _masked(path: str, data: Any, depth: int) -> Any:
    if depth > MAX_DEPTH:
        return MASK
    if isinstance(data, list):
        if len(data) == 2 and is_labelled_secret(dict(enumerate(data)), 1):
            return [_masked(path, data[0], depth + 1), MASK]
        records, base = [], ""
        for each in data:
            base = str(each.get(_BASE_NAME, base)) if isinstance(each, dict) else base
            records.append(_masked(f"{path}/{base}" if base else path, each, depth + 1))
        return records
    if isinstance(data, dict):
        if masked_name(f"{path}/key") != f"{path}/key":  # the keys may be the secrets
            return MASK
        paths = _paths_in(path, data)
        return {
            str(key) if isinstance(key, bytes) else key: _masked(paths[key], value, depth + 1)
            for key, value in data.items()
        }
    unsafe = isinstance(data, bytes) or (isinstance(data, str) and holds_secret(data))
    return MASK if data is not None and (unsafe or is_secret(path, data)) else data


def _paths_in(path: str, record: dict[Any, Any]) -> dict[Any, str]:
    """The path to each value of a map. In a record that names its value, the name is part of that."""
    paths = {key: f"{path}/{key}" for key in record}
    for key in record:
        if labels := labels_for(record, key):
            named = (f"{path}/{label}" for label in labels)
            paths[key] = next(filter(is_secret, named), paths[key])
            # In {"key": "temp", "value": 3} the key is only a name.
            paths |= {other: "" for other in ("key", "Key") if record.get(other) in labels}
    return paths


def _masked_point(topic: str, line: str) -> str:
    """One line of Influx line protocol."""
    pairs = {key: text.strip('"') for key, text in _PAIR.findall(line)}
    paths = _paths_in(f"{topic}/{_MEASUREMENT_END.split(line.strip(), 1)[0]}", pairs)

    def masked(pair: re.Match[str]) -> str:
        text = pair[2].strip('"')
        return f'{pair[1]}="{MASK}"' if is_secret(paths[pair[1]], text) or holds_secret(text) else pair[0]

    return _PAIR.sub(masked, line)
