"""The table of wire formats. A profile's route names one of them as its `decoder`."""

from collections.abc import Callable
from typing import Any, NamedTuple

from gateway.ingest.decoders import line_protocol, maps, senml
from gateway.ingest.decoders.report import DecodedDevice
from gateway.ingest.payloads import decode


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
    "wrapped": PayloadDecoder(lambda payload: maps.only_value(decode(payload) if payload else None)),
    "tasmota": PayloadDecoder(lambda payload: maps.tasmota_switches(decode(payload))),
    "senml": PayloadDecoder(decode, senml.newest_values),
    "line_protocol": PayloadDecoder(
        line_protocol.parse, line_protocol.newest_values, line_protocol.recognises
    ),
}
