"""Finds the devices and their fields in a payload of JSON, MessagePack or text."""

from typing import Any

from gateway.ingest.branches import BARE, MAX_CHANNELS
from gateway.ingest.decoders.maps import lifted_records
from gateway.ingest.decoders.report import DecodedDevice
from gateway.ingest.decoders.wrappers import is_wrapper, opened_records, record_name, unit_beside, value_key
from gateway.ingest.placeholders import lookup
from gateway.ingest.profile import TopicLayout
from gateway.ingest.senders import Senders, sender_keys
from gateway.sensors.problems import SkippedError


def reports_in(data: Any, layout: TopicLayout, senders: Senders | None) -> list[DecodedDevice]:
    if type(data) is list:
        return _listed(data, layout)
    if type(data) is not dict:
        return [DecodedDevice({BARE: data})]
    if any(lookup(data, path) == value for path, value in layout.unless.items()):
        raise SkippedError("a passing device")
    if any(lookup(data, path) is None for path in layout.only_with):
        raise SkippedError("a device that the receiver could not decode")
    values = lookup(data, layout.root) if layout.root else data
    if not isinstance(values, dict):
        raise SkippedError(f"no {layout.root} in it")
    if layout.decoder == "records":
        values = lifted_records(values, *layout.records)
    # Where a profile finds the device in the payload, a lone value is one of its fields.
    if layout.root or layout.only_with:
        return [DecodedDevice(values)]
    return [_of_map(values, senders)]


def _of_map(data: dict[Any, Any], senders: Senders | None) -> DecodedDevice:
    levels: tuple[str, ...] = ()
    if senders and senders.several:
        levels = senders.name(data)
        data = {key: value for key, value in data.items() if key not in senders.keys}
    if record_name(data):
        values, units = opened_records([data])
        return DecodedDevice(values, levels, units)
    if is_wrapper(data):
        return DecodedDevice({BARE: data[value_key(data)]}, levels, {BARE: unit_beside(data) or ""})
    return DecodedDevice(data, levels)


def _listed(data: list[Any], layout: TopicLayout) -> list[DecodedDevice]:
    """A list holds several devices, or named records, or one device's channels."""
    keys = sender_keys(data[0]) if data and layout.shared else ()
    if keys and all(type(each) is dict for each in data):
        senders = Senders(keys, several=True)
        return [_of_map(each, senders) for each in data]
    if data and record_name(data[0]):
        values, units = opened_records(data)
        return [DecodedDevice(values, units=units)]
    if len(data) > MAX_CHANNELS:
        raise SkippedError("no reading in it")
    return [DecodedDevice(dict(enumerate(data)))]
