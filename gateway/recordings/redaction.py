"""A message as a line of a recording, with its secrets and positions masked."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import orjson

from gateway.ingest import formats, sparkplug
from gateway.ingest.payloads import MAX_DEPTH, MAX_DEVICE_LIST, VALUE_KEYS, decode, labels_for
from gateway.recordings.recording import Message
from gateway.sensors.problems import DroppedError
from gateway.sensors.secrets import MASK, is_position, masked_name, why_private
from gateway.sensors.values import read_number

# SenML's records are like {"bn": "lock/", "n": "token", "vs": "..."}, and a base name holds for later ones.
_BASE_NAME = "bn"
_PAIR = re.compile(r'((?:[^\s,=\\]|\\.)++)=("(?:[^"\\]|\\.)*+"|(?:[^\s,\\]|\\.)++)')
_SPARKPLUG_KIND = re.compile("/[ND](BIRTH|DATA|DEATH)/")
_MEASUREMENT_END = re.compile(r"(?<!\\)[, ]")


@dataclass
class Context:
    """What other messages have shown of which values are private."""

    private_paths: set[str] = field(default_factory=set)
    # Sparkplug B metrics, by device and then alias.
    metric_names: defaultdict[str, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))

    def add_private(self, path: str) -> bool:
        """Say whether that is new."""
        is_new = _levels(path) not in self.private_paths
        self.private_paths.add(_levels(path))
        return is_new

    def is_private(self, path: str, value: object) -> bool:
        if isinstance(value, bytes) or _levels(path) in self.private_paths or why_private(path, value):
            return True
        number = read_number(value) if isinstance(value, str) else None
        return number is not None and is_position(path, number)


def _levels(path: str) -> str:
    """A sensor's path has dots between its payload's keys, and leaves out a key that only wraps its value."""
    above, _, last = (path := path.replace(".", "/")).rpartition("/")
    return above if last in VALUE_KEYS else path


def json_line(message: Message, context: Context | None = None) -> str:
    payload = _masked_payload(message.topic, message.payload, context or Context())
    try:
        body = {"payload": payload.decode()}
    except UnicodeDecodeError:
        body = {"payload_hex": payload.hex()}
    return orjson.dumps(
        {"time": message.time, "topic": message.topic, **body, "retain": message.retained}
    ).decode()


def _masked_payload(topic: str, payload: bytes, context: Context) -> bytes:
    """The same bytes, if they hold no secret. What cannot be read cannot be vouched for, and is masked."""
    if not payload:
        return payload
    try:
        if "spBv1.0/" in topic and "/STATE/" not in topic:
            return _masked_metrics(topic, payload, context)
        if formats.is_line_protocol(payload):
            lines = payload.decode().split("\n")
            return "\n".join(_masked_point(topic, line, context) for line in lines).encode()
        data = decode(payload, MAX_DEVICE_LIST)
    except (DroppedError, UnicodeDecodeError):
        return MASK.encode()
    masked = _masked(topic, data, context, 0)
    if masked is data or masked == data:
        return payload
    return orjson.dumps(masked, default=lambda _: MASK, option=orjson.OPT_NON_STR_KEYS)


def _masked_metrics(topic: str, payload: bytes, context: Context) -> bytes:
    names = context.metric_names[_SPARKPLUG_KIND.sub("/", topic, 1)]
    if "BIRTH/" in topic:
        names.clear()
    return sparkplug.without_secrets(
        payload, lambda name, value: context.is_private(f"{topic}/{name}", value), names
    )


def _masked(path: str, data: Any, context: Context, depth: int) -> Any:
    if depth > MAX_DEPTH:
        return MASK
    if isinstance(data, list):
        paths, records, base = _paths_in(path, dict(enumerate(data))), [], ""
        for at, each in enumerate(data):
            base = str(each.get(_BASE_NAME, base)) if isinstance(each, dict) else base
            records.append(_masked(f"{path}/{base}" if base else paths[at], each, context, depth + 1))
        return records
    if isinstance(data, dict):
        if masked_name(f"{path}/key") != f"{path}/key":  # the keys may be the secrets
            return MASK
        paths = _paths_in(path, data)
        return {
            str(key) if isinstance(key, bytes) else key: _masked(paths[key], value, context, depth + 1)
            for key, value in data.items()
        }
    return MASK if data is not None and context.is_private(path, data) else data


def _paths_in(path: str, record: dict[Any, Any]) -> dict[Any, str]:
    """The path to each value of a map. In a record that names its value, the name is part of that."""
    paths = {key: f"{path}/{key}" for key in record}
    for key in record:
        if labels := labels_for(record, key):
            named = (f"{path}/{label}" for label in labels)
            paths[key] = next((each for each in named if why_private(each, record[key])), paths[key])
            # In {"key": "temp", "value": 3} the key is only a name.
            paths |= {other: "" for other in ("key", "Key") if record.get(other) in labels}
    if record.get("u") in ("lat", "lon"):  # in SenML, only the unit says that a number is a position
        paths["v"] = record["u"]
    return paths


def _masked_point(topic: str, line: str, context: Context) -> str:
    """One line of Influx line protocol."""
    pairs = {key: text.strip('"') for key, text in _PAIR.findall(line)}
    paths = _paths_in(f"{topic}/{_MEASUREMENT_END.split(line.strip(), 1)[0]}", pairs)

    def masked(pair: re.Match[str]) -> str:
        text = pair[2].strip('"')
        return f'{pair[1]}="{MASK}"' if context.is_private(paths[pair[1]], text) else pair[0]

    return _PAIR.sub(masked, line)
