"""The wire formats that a profile's route may name as its `decoder`."""

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from line_protocol_parser import LineFormatError, parse_line

from gateway.ingest.payloads import (
    UNIT_KEYS,
    VALUE,
    DecodedDevice,
    check_size,
    decode,
    opened_records,
    record_name,
    short_enough,
    unit_beside,
)
from gateway.sensors.fields import sensor_name
from gateway.sensors.problems import RejectedError
from gateway.sensors.secrets import is_private_tag

_SWITCH = re.compile(r"Switch\d+")

# A time below this is relative to now.
_RELATIVE_BELOW = 2**28
_VALUE_KEYS = ("v", "vb", "vs")
_USUAL_SPELLING = {"Cel": "°C", "%RH": "%", "%EL": "%", "lat": "°", "lon": "°", "count": "", "/": ""}

_FIRST_LINE = re.compile(
    rb'\s*+(?:#.*+\s*+)*+\w(?:[^\s,=\\]|\\.)*+(?:,(?:[^\s\\]|\\.)++)? [^\s=]++=[-+.\d"tTfF]'
)


def lifted_records(data: dict[Any, Any], list_key: str, name_key: str) -> dict[Any, Any]:
    """Lift a list of records into the map, each under the name that it carries."""
    records = data.get(list_key)
    if not isinstance(records, list):
        return data
    lifted = {key: value for key, value in data.items() if key != list_key}
    for record in records:
        if isinstance(record, dict) and isinstance(record.get(name_key), str):
            lifted[record[name_key]] = {key: value for key, value in record.items() if key != name_key}
    return lifted


def only_value(data: Any) -> dict[str, Any]:
    """For systems that wrap every value, whatever else they send beside it."""
    return {VALUE: data.get(VALUE) if isinstance(data, dict) else data}


def tasmota_switches(data: Any) -> Any:
    """Tasmota reports a switch as {"Switch1": "ON"}, but its change as {"Switch1": {"Action": "ON"}}."""
    if not isinstance(data, dict):
        return data
    return data | {
        key: value["Action"]
        for key, value in data.items()
        if _SWITCH.fullmatch(str(key)) and value in ({"Action": "ON"}, {"Action": "OFF"})
    }


def senml_values(pack: Any, now: float) -> list[DecodedDevice]:
    """The newest value of each name in a pack."""
    base: dict[str, Any] = {"bn": "", "bt": 0, "bv": 0, "bu": ""}
    values: dict[str, Any] = {}
    units: dict[str, str] = {}
    times: dict[str, float] = {}
    try:
        for record in pack:
            if any(key.endswith("_") for key in record):
                raise RejectedError("SenML with an extension that must be understood")
            base |= {key: record[key] for key in base if key in record}
            key = next((key for key in _VALUE_KEYS if key in record), None)
            name = short_enough("".join((base["bn"], record.get("n", ""))))
            if record.get("u", base["bu"]) in ("lat", "lon"):  # only the unit says that it is a position
                name = sensor_name(name, record.get("u", base["bu"]))
            time = base["bt"] + record.get("t", 0)
            time += now if time < _RELATIVE_BELOW else 0
            if key and time >= times.get(name, -math.inf):
                value, unit = record[key], record.get("u", base["bu"])
                # The sum of two integers may need more than the 64 bits in which one is stored.
                offset = key == "v" and base["bv"] and value is not None
                values[name] = float(base["bv"]) + value if offset else value
                times[name], units[name] = time, _USUAL_SPELLING.get(unit, unit)
    except (TypeError, AttributeError, ValueError):
        raise RejectedError("not a SenML pack") from None
    return [DecodedDevice(values, units=units)]


def parse_line_protocol(payload: bytes) -> list[dict[str, Any]]:
    check_size(payload)
    try:
        lines = payload.rstrip(b"\0").decode().split("\n")
        return [point for line in map(str.strip, lines) if line and (point := parse_line(line))]
    except (LineFormatError, ValueError, OverflowError):
        raise RejectedError("broken Influx line protocol") from None


def is_line_protocol(payload: bytes) -> bool:
    """A log line may start like a point, so the whole first one must parse."""
    start = _FIRST_LINE.match(payload)
    try:
        return start is not None and bool(
            parse_line_protocol(payload[: (payload + b"\n").index(b"\n", start.end())])
        )
    except RejectedError:
        return False


def line_protocol_values(points: list[dict[str, Any]], now: float) -> list[DecodedDevice]:
    """The newest value of each field. A point with no time is of now, and so the newest."""
    values: dict[tuple[str, ...], dict[str, Any]] = {}
    units: dict[tuple[str, ...], dict[str, str]] = {}
    for point in sorted(points, key=lambda point: (point["time"] is None, point["time"] or 0)):
        measurement, tags, read = point["measurement"], point["tags"], point["fields"]
        keys = sorted(key for key in tags if not is_private_tag(f"{measurement}/{key}", tags[key]))
        device = (measurement, *(tags[key] for key in keys if key not in UNIT_KEYS))
        values.setdefault(device, {}).update(opened_records([read])[0] if record_name(read) else read)
        units.setdefault(device, {})[VALUE] = unit_beside(tags) or ""
    return [DecodedDevice(values[device], device, units[device]) for device in values]


class PayloadDecoder(NamedTuple):
    """How payloads of one format are read."""

    parse: Callable[[bytes], Any] = decode
    # From what was parsed, and the time. None if that is already a value or a map of fields.
    reports: Callable[[Any, float], list[DecodedDevice]] | None = None
    # For a format with no topics of its own: whether a topic's first payload is in it.
    recognises: Callable[[bytes], bool] = lambda payload: True


DECODERS = {
    "fields": PayloadDecoder(),
    "records": PayloadDecoder(),  # the route's `records` key says which list to lift
    "wrapped": PayloadDecoder(lambda payload: only_value(decode(payload) if payload else None)),
    "tasmota": PayloadDecoder(lambda payload: tasmota_switches(decode(payload))),
    "senml": PayloadDecoder(decode, senml_values),
    "line_protocol": PayloadDecoder(parse_line_protocol, line_protocol_values, is_line_protocol),
}
