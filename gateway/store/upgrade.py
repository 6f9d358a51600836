"""Brings a state directory of an older format up to date."""

from collections.abc import Mapping
from functools import lru_cache

from gateway.core.items import Item, ItemKind, Value
from gateway.sensors.secrets import is_secret_item
from gateway.store import records


def upgraded(stored: dict[int, bytes]) -> dict[int, bytes]:
    """Records of format 2 stay as they are, since a damaged file cannot say which format it has."""
    upgraded_item = lru_cache(1 << 16)(_upgraded_item)

    def upgrade(data: bytes) -> bytes:
        record = records.decode(data)
        items = [upgraded_item(packed) for packed in record.items]
        if items == record.items:
            return data
        return records.encode(records.numbers(data).start, record._replace(items=items))

    return {number: upgrade(data) for number, data in stored.items()}


def _upgraded_item(packed: bytes) -> bytes:
    if packed == records.ERASED_ITEM:
        return packed
    name, attributes, *kind = records.unpack(packed)
    item = Item(name, attributes, kind[0] if kind else _kind(attributes))
    return records.ERASED_ITEM if is_secret_item(item) else records.pack_item(item)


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
