"""The stored form of alerts. What the monitor has learnt is not stored, since it comes from the history.

The keys below belong to the store's format, so a field that is renamed must keep its key. A key that a record
lacks takes the field's default, and an unknown key is passed over.
"""

from collections.abc import Iterable, Mapping
from typing import Any, cast

import msgpack

from gateway.api.alerts import Alert
from gateway.findings.alerts import Case, Trouble

FIRST_JUDGED_KEY, JUDGED_KEY = "first_judged", "judged"  # the ends of the time that the monitor has judged
CASE_PREFIX, OUTAGE_PREFIX = "case/", "outage/"  # each followed by an alert's id

_CASE_KEYS = ("normal", "confirmed")
_ALERT_KEYS = ("id", "kind", "priority", "sensors", "sentence", "since", "raised", "cleared")
_TROUBLE_KEYS = (
    *("key", "kind", "sensor", "company", "related", "priority", "blame", "nearby", "repeats"),
    *("since", "noticed", "ended", "accepted"),
    *("sentence", "alone", "past", "state", "expected", "margin"),
)
# Release 0.2.0 had no priorities, and sent every alert.
_ALERT_DEFAULTS = {"priority": "normal"}


def encode_case(case: Case) -> bytes:
    record = _only(_CASE_KEYS, vars(case)) | {
        "alert": _only(_ALERT_KEYS, case.alert),
        "troubles": [{key: getattr(trouble, key) for key in _TROUBLE_KEYS} for trouble in case.troubles],
    }
    return cast(bytes, msgpack.packb(record))


def decode_case(data: bytes) -> Case:
    record = msgpack.unpackb(data)
    alert = cast(Alert, _ALERT_DEFAULTS | _only(_ALERT_KEYS, record["alert"]))
    troubles = [Trouble(**_only(_TROUBLE_KEYS, each)) for each in record["troubles"]]
    return Case(alert, troubles, **_only(_CASE_KEYS, record))


def stored_cases(stored: Mapping[str, bytes], prefix: str = CASE_PREFIX) -> list[Case]:
    return [decode_case(data) for key, data in stored.items() if key.startswith(prefix)]


def encode_time(moment: float) -> bytes:
    return cast(bytes, msgpack.packb(moment))


def stored_time(stored: Mapping[str, bytes], key: str) -> float | None:
    return float(msgpack.unpackb(stored[key])) if key in stored else None


def _only(keys: Iterable[str], record: Mapping[str, Any]) -> dict[str, Any]:
    return {key: record[key] for key in keys if key in record}
