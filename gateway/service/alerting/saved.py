"""The monitor's held state: its cases, and how far it has judged. What it learnt comes from the history."""

from collections.abc import Mapping

import msgpack

from gateway.findings.alerts import Case
from gateway.findings.alerts.trouble import Trouble

JUDGED = "judged"
_CASE = "case/"


def case_key(alert_id: str) -> str:
    return _CASE + alert_id


def packed(value: Case | float) -> bytes:
    data: bytes = msgpack.packb(value, default=vars)
    return data


def unpacked_case(data: bytes) -> Case:
    fields = msgpack.unpackb(data)
    return Case(fields["alert"], [Trouble(**each) for each in fields["troubles"]], fields["normal"])


def cases_in(stored: Mapping[str, bytes]) -> list[Case]:
    return [unpacked_case(data) for key, data in stored.items() if key.startswith(_CASE)]


def judged_in(stored: Mapping[str, bytes]) -> float | None:
    return float(msgpack.unpackb(stored[JUDGED])) if JUDGED in stored else None
