"""Maps of fields that some firmware arranges in its own way."""

import re
from typing import Any

from gateway.ingest.decoders.wrappers import VALUE

_SWITCH = re.compile(r"Switch\d+")


def lifted_records(data: dict[Any, Any], list_key: str, name_key: str) -> dict[Any, Any]:
    """Lift a list of records into the map, each under the name that it carries."""
    records = data.get(list_key)
    if not isinstance(records, list):
        return data
    lifted = {key: value for key, value in data.items() if key != list_key}
    for record in records:
        if isinstance(record, dict) and isinstance(record.get(name_key), str):
            lifted[record[name_key]] = {key: value for key, value in record.items() if key != name_key}
    return lifted


def only_value(data: Any) -> dict[str, Any]:
    """For systems that wrap every value, whatever else they send beside it."""
    return {VALUE: data.get(VALUE) if isinstance(data, dict) else data}


def tasmota_switches(data: Any) -> Any:
    """Tasmota reports a switch as {"Switch1": "ON"}, but its change as {"Switch1": {"Action": "ON"}}."""
    if not isinstance(data, dict):
        return data
    return data | {
        key: value["Action"]
        for key, value in data.items()
        if _SWITCH.fullmatch(str(key)) and value in ({"Action": "ON"}, {"Action": "OFF"})
    }
