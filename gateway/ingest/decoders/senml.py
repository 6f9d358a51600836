"""SenML in JSON (RFC 8428)."""

import math
from typing import Any

from gateway.ingest.decoders.report import DecodedDevice, short_enough
from gateway.sensors.problems import RejectedError

# A time below this is relative to now.
_RELATIVE_BELOW = 2**28
_VALUE_KEYS = ("v", "vb", "vs")
_USUAL_SPELLING = {"Cel": "°C", "%RH": "%", "%EL": "%", "lat": "°", "lon": "°", "count": "", "/": ""}


def newest_values(pack: Any, now: float) -> list[DecodedDevice]:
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
