"""Brings format 1 up to format 2. It runs once, since the first commit then writes a new file.

Items gain a kind, and the sensors' held state gets today's fields. Records of format 2 pass through
unchanged, since a damaged file cannot say which format it has.
"""

import math
import zlib
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from gateway.core.calendar import HOUR
from gateway.core.items import Item, ItemKind, Value
from gateway.store import records

_SENSOR_STATE = "ingest/"
# Format 1 kept a sensor's longest gaps between reports. It took them for a steady beat if there were this
# many, the shortest was this share of the second longest, and the sensor had been known for this long.
_GAPS, _ALIKE, _KNOWN_FOR = 6, 0.7, 2 * HOUR


def upgraded_records(stored: Mapping[int, bytes]) -> dict[int, bytes]:
    upgraded_item = lru_cache(1 << 16)(_upgraded_item)

    def upgrade(data: bytes) -> bytes:
        record = records.decode(data)
        items = [upgraded_item(packed) for packed in record.items]
        if items == record.items:
            return data
        return records.encode(records.numbers(data).start, record._replace(items=items))

    return {number: upgrade(data) for number, data in stored.items()}


def upgraded_state(state: Mapping[str, bytes]) -> dict[str, bytes]:
    return {
        key: upgraded_sensors(data) if key.startswith(_SENSOR_STATE) else data for key, data in state.items()
    }


def upgraded_sensors(data: bytes) -> bytes:
    """An entry of the sensors' held state. Only those of format 1 have a `version`."""
    entry = records.unpack(zlib.decompress(data))
    if entry.pop("version", None) is None:
        return data
    return zlib.compress(records.pack(entry | {"new": [_upgraded_sensor(each) for each in entry["new"]]}))


def _upgraded_sensor(record: dict[str, Any]) -> dict[str, Any]:
    device, field, presence, is_event, labels = record["origin"]
    gaps = [gap for gap, _ in record["gaps"]]
    is_steady = record["periodic"] and len(gaps) == _GAPS and gaps[-1] >= _ALIKE * gaps[1]
    beats = is_steady and record["seen"] - record["first"] >= _KNOWN_FOR
    origin = {"device": device, "field": field, "presence": presence, "labels": labels}
    return record | {
        "origin": origin | {"nature": "event" if is_event else None},
        "beat": [gaps[1] if beats else None, beats, beats, []],
        "absence": None,
        "seeded": -math.inf,
        "live": True,
        "unavailable": False,
        "labels": {},
        "last_label": None,
    }


def _upgraded_item(packed: bytes) -> bytes:
    if packed == records.ERASED_ITEM:
        return packed
    name, attributes, *kind = records.unpack(packed)
    return records.pack_item(Item(name, attributes, kind[0] if kind else _kind(attributes)))


def _kind(attributes: Mapping[str, Value]) -> ItemKind:
    """Format 1 told the kinds apart only by the attributes that it gave them."""
    match attributes:
        case {"moment": "event"}:
            return "event"
        case {"moment": "transition"}:
            return "transition"
        case {"sensor": "clock.daypart" | "clock.day", "label": _}:
            return "clock"
        case {"sensor": "device", "field": "device", "label": _}:
            return "sender"
        case {"field": _, "label": _}:
            return "state"
    return "plain"
