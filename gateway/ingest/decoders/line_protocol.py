"""Influx line protocol. A line's measurement and tags are its device."""

import re
from typing import Any

from line_protocol_parser import LineFormatError, parse_line

from gateway.ingest.decoders.report import DecodedDevice
from gateway.ingest.decoders.wrappers import UNIT_KEYS, VALUE, opened_records, record_name, unit_beside
from gateway.ingest.payloads import check_size
from gateway.sensors.problems import RejectedError
from gateway.sensors.secrets import is_secret

_FIRST_LINE = re.compile(
    rb'\s*+(?:#.*+\s*+)*+\w(?:[^\s,=\\]|\\.)*+(?:,(?:[^\s\\]|\\.)++)? [^\s=]++=[-+.\d"tTfF]'
)


def parse(payload: bytes) -> list[dict[str, Any]]:
    check_size(payload)
    try:
        lines = payload.rstrip(b"\0").decode().split("\n")
        return [point for line in map(str.strip, lines) if line and (point := parse_line(line))]
    except (LineFormatError, ValueError, OverflowError):
        raise RejectedError("broken Influx line protocol") from None


def recognises(payload: bytes) -> bool:
    """A log line may start like a point, so the whole first one must parse."""
    start = _FIRST_LINE.match(payload)
    try:
        return start is not None and bool(parse(payload[: (payload + b"\n").index(b"\n", start.end())]))
    except RejectedError:
        return False


def newest_values(points: list[dict[str, Any]], now: float) -> list[DecodedDevice]:
    """The newest value of each field. A point with no time is of now, and so the newest."""
    values: dict[tuple[str, ...], dict[str, Any]] = {}
    units: dict[tuple[str, ...], dict[str, str]] = {}
    for point in sorted(points, key=lambda point: (point["time"] is None, point["time"] or 0)):
        measurement, tags, read = point["measurement"], point["tags"], point["fields"]
        # A tag's text becomes part of a name, where nothing could hide it later.
        keys = (key for key in sorted(tags) if not is_secret(f"{measurement}/{key}", tags[key]))
        device = (measurement, *(tags[key] for key in keys if key not in UNIT_KEYS))
        values.setdefault(device, {}).update(opened_records([read])[0] if record_name(read) else read)
        units.setdefault(device, {})[VALUE] = unit_beside(tags) or ""
    return [DecodedDevice(values[device], device, units[device]) for device in values]
