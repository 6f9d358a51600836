"""Brings the records of format 1 up to format 2. Their items gain a kind, and the history starts empty."""

from collections.abc import Mapping
from functools import lru_cache

from gateway.core.items import ItemKind, Value
from gateway.store import records


def upgraded(stored: dict[int, bytes]) -> dict[int, bytes]:
    """Records of format 2 stay as they are, since a damaged file cannot say which format it has."""
    with_kind = lru_cache(1 << 16)(_with_kind)

    def upgrade(data: bytes) -> bytes:
        record = records.decode(data)
        items = [with_kind(packed) for packed in record.items]
        if items == record.items:
            return data
        return records.encode(records.numbers(data).start, record._replace(items=items))

    return {number: upgrade(data) for number, data in stored.items()}


def _with_kind(packed: bytes) -> bytes:
    name, attributes, *kind = records.unpack(packed)
    return packed if kind else records.pack([name, attributes, _kind(attributes)])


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
