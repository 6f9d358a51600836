"""Maps that only carry a value, whose real name is in the topic or beside it."""

from typing import Any

from gateway.ingest.decoders.report import short_enough
from gateway.sensors.secrets import is_secret

VALUE = "value"
VALUE_KEYS = frozenset({VALUE, "Value", "val"})
UNIT_KEYS = ("unit", "units", "uom", "unit_of_measurement")
# What may stand beside a value without being a reading of its own.
_REMARKS = frozenset(
    {*VALUE_KEYS, *UNIT_KEYS, "time", "timestamp", "ts", "date", "datetime", "last_updated", "updated_at"}
    | {"min", "max", "default", "quality", "valid", "is_valid", "text", "description", "id"}
    | {"lc", "ack", "from", "q", "expire"}  # ioBroker and mqtt-smarthome
)
# Keys whose text names the value, widest first.
NAMING_KEYS = (
    *("sensor", "name", "Name", "key", "Key", "field", "tag", "metric", "measurement"),
    *("param", "parameter", "property", "variable", "setting", "type"),
)
# Looser pairs, such as {"id": "pin", "state": 1234}, keep their keys as names but may still hide a secret.
_LABELLING_KEYS = ("n", *NAMING_KEYS, "id", "label", "title", "option", "attribute", "entity_id", "topic")
_CARRYING_KEYS = frozenset(
    {*VALUE_KEYS, "v", "vs", "vd", "bv", "state", "data", "text", "payload", "content"}
)
_LABEL_END = 100  # the characters of a label that are judged
_DATA_TYPES = frozenset({"int", "integer", "float", "double", "number", "bool", "boolean", "string", "text"})


def value_key(data: Any) -> str | None:
    """The key of the one value that a map carries."""
    keys = data.keys() & VALUE_KEYS if type(data) is dict else set()
    return keys.pop() if len(keys) == 1 else None


def is_wrapper(data: Any) -> bool:
    """Whether this is like {"value": 21.4, "time": 1773133200}."""
    key = value_key(data)
    return key is not None and _REMARKS.issuperset(data) and not is_labelled_secret(data, key)


def labels_for(data: dict[Any, Any], key: Any) -> list[str]:
    """The texts beside a key that may say what its value is. A list of two is a name and a value."""
    if key in _CARRYING_KEYS:
        beside = map(data.get, _LABELLING_KEYS)
    else:
        beside = map(data.get, [0] if key == 1 and len(data) == 2 else [])
    return [label for label in beside if type(label) is str]


def is_labelled_secret(data: dict[Any, Any], key: Any) -> bool:
    return any(is_secret(label[-_LABEL_END:], data[key]) for label in labels_for(data, key))


def record_name(data: Any) -> str:
    """The name in a record like {"name": "flow", "value": 3}. Anything else has none."""
    if value_key(data) is None:
        return ""
    names = (data.get(key) for key in NAMING_KEYS)
    return ".".join(name for name in names if type(name) is str and name and name.lower() not in _DATA_TYPES)


def unit_beside(data: dict[Any, Any]) -> str | None:
    return next((data[key] for key in UNIT_KEYS if type(data.get(key)) is str), None)


def opened_records(records: list[Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The values and the units of named records, under their own names."""
    values: dict[str, Any] = {}
    units: dict[str, str] = {}
    for record in records:
        if name := short_enough(record_name(record)):
            carrier = value_key(record)
            values[name] = None if is_labelled_secret(record, carrier) else record[carrier]
            others = (key for key in record if key not in _REMARKS and key not in NAMING_KEYS)
            values |= {f"{name}.{key}": record[key] for key in others}
            if unit := unit_beside(record):
                units[name] = unit
    return values, units
