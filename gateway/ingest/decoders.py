"""The payload shapes that are not a plain map of fields, each turned into one."""

import math
from typing import Any

from gateway.sensors.problems import RejectedError

# RFC 8428: a time below this is relative to now.
_RELATIVE_BELOW = 2**28
_SENML_VALUES = ("v", "vb", "vs")


def named_records(data: dict[Any, Any], list_key: str, name_key: str) -> dict[Any, Any]:
    """Lift a list of records into the map, each under the name that it carries."""
    records = data.get(list_key)
    if not isinstance(records, list):
        return data
    lifted = {key: value for key, value in data.items() if key != list_key}
    for record in records:
        if isinstance(record, dict) and isinstance(record.get(name_key), str):
            lifted[record[name_key]] = {key: value for key, value in record.items() if key != name_key}
    return lifted


def senml(pack: Any, now: float) -> dict[str, Any]:
    """The newest value of each name in a SenML pack."""
    base: dict[str, Any] = {"bn": "", "bt": 0, "bv": 0}
    values: dict[str, Any] = {}
    times: dict[str, float] = {}
    try:
        for record in pack:
            if any(key.endswith("_") for key in record):
                raise RejectedError("SenML with an extension that must be understood")
            base |= {key: record[key] for key in base if key in record}
            key = next((key for key in _SENML_VALUES if key in record), None)
            name, time = base["bn"] + record.get("n", ""), base["bt"] + record.get("t", 0)
            time += now if time < _RELATIVE_BELOW else 0
            if key and time >= times.get(name, -math.inf):
                offset = key == "v" and base["bv"] and record[key] is not None
                values[name], times[name] = base["bv"] + record[key] if offset else record[key], time
    except (TypeError, AttributeError):
        raise RejectedError("not a SenML pack") from None
    return values
