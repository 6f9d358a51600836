"""The stored form of alerts. What the monitor has learnt is not stored, since it comes from the history.

The keys of a record belong to the store's format and never change. Each table below says which field of the
program holds each key, so renaming a field changes one row and no stored byte. A key that a record lacks
takes the field's default, and a key that is in no table is passed over.
"""

from collections.abc import Mapping
from typing import Any, cast

import msgpack

from gateway.api.alerts import Alert
from gateway.findings.alerts import Case, Trouble

FIRST_JUDGED_KEY, JUDGED_KEY = "first_judged", "judged"  # the ends of the time that the monitor has judged
CASE_PREFIX, OUTAGE_PREFIX = "case/", "outage/"  # each followed by an alert's id

# Stored key: field.
_CASE = {"normal": "normal", "confirmed": "confirmed"}
_ALERT = {
    "id": "id",
    "kind": "kind",
    "priority": "priority",
    "sensors": "sensors",
    "sentence": "sentence",
    "since": "since",
    "raised": "raised",
    "cleared": "cleared",
}
_TROUBLE = {
    "key": "key",
    "kind": "kind",
    "sensor": "sensor",
    "since": "since",
    "noticed": "noticed",
    "ended": "ended",
    "sentence": "sentence",
    "alone": "alone",
    "company": "company",
    "state": "state",
    "expected": "expected",
    "blame": "blame",
    "nearby": "nearby",
    "past": "past",
    "figures": "figures",
    "farthest": "farthest",
    "priority": "priority",
    "related": "related",
    "margin": "margin",
    "repeats": "repeats",
    "accepted": "accepted",
}
# Release 0.2.0 had no priorities, and sent every alert.
_ALERT_DEFAULTS = {"priority": "normal"}


def encode_case(case: Case) -> bytes:
    record = _record(vars(case), _CASE) | {
        "alert": _record(case.alert, _ALERT),
        "troubles": [_record(vars(trouble), _TROUBLE) for trouble in case.troubles],
    }
    return cast(bytes, msgpack.packb(record))


def decode_case(data: bytes) -> Case:
    record = msgpack.unpackb(data)
    troubles = [Trouble(**_fields(each, _TROUBLE)) for each in record["troubles"]]
    alert = cast(Alert, _ALERT_DEFAULTS | _fields(record["alert"], _ALERT))
    return Case(alert, troubles, **_fields(record, _CASE))


def stored_cases(stored: Mapping[str, bytes], prefix: str = CASE_PREFIX) -> list[Case]:
    return [decode_case(data) for key, data in stored.items() if key.startswith(prefix)]


def encode_time(moment: float) -> bytes:
    return cast(bytes, msgpack.packb(moment))


def stored_time(stored: Mapping[str, bytes], key: str) -> float | None:
    return float(msgpack.unpackb(stored[key])) if key in stored else None


def _record(fields: Mapping[str, Any], table: Mapping[str, str]) -> dict[str, Any]:
    return {key: fields[field] for key, field in table.items()}


def _fields(record: Mapping[str, Any], table: Mapping[str, str]) -> dict[str, Any]:
    return {field: record[key] for key, field in table.items() if key in record}
