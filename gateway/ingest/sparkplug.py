"""Sparkplug B. A birth names each metric and its type; later messages may give only its alias.

Its schema is declared here because the Sparkplug packages each require an old MQTT client, and generated code
requires one version of the protobuf library.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gateway.ingest.payloads import DecodedDevice, check_size, short_enough
from gateway.sensors.policy import SensorPolicy
from gateway.sensors.problems import Problems, RejectedError, SkippedError

# Each message's fields: the number that the specification gives it, and its type. [type] is a list.
_MESSAGES: dict[str, dict[str, tuple[int, str]]] = {
    "Payload": {"timestamp": (1, "uint64"), "metrics": (2, "[Metric]"), "seq": (3, "uint64")},
    "Metric": {
        "name": (1, "string"),
        "alias": (2, "uint64"),
        "timestamp": (3, "uint64"),
        "datatype": (4, "uint32"),
        "is_historical": (5, "bool"),
        "is_null": (7, "bool"),
        "properties": (9, "PropertySet"),
        "int_value": (10, "uint32"),
        "long_value": (11, "uint64"),
        "float_value": (12, "float"),
        "double_value": (13, "double"),
        "boolean_value": (14, "bool"),
        "string_value": (15, "string"),
        "template_value": (18, "Template"),
    },
    "PropertySet": {"keys": (1, "[string]"), "values": (2, "[PropertyValue]")},
    "PropertyValue": {"int_value": (3, "uint32"), "string_value": (8, "string")},
    "Template": {"metrics": (2, "[Metric]"), "is_definition": (5, "bool")},
}
_PACKAGE = "dss_gateway.sparkplug"

# Data types, by their numbers in the specification.
_SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}
_BOOLEAN, _DATE_TIME = 11, 13
_GOOD_QUALITY = 192
_VALUE_FIELDS = ("int_value", "long_value", "float_value", "double_value", "boolean_value", "string_value")
_LONGEST_UNIT = 40
_SESSION = "bdSeq"
_KEPT = "sparkplug:"
_HOUSEKEEPING = (_SESSION, "Node Control/", "Device Control/", "Node Info/", "Properties/")
# Ten times the metrics of the largest site that the gateway is made for.
MAX_METRICS = 20_000
# A birth is the largest message that a node sends, so a node is asked for one only this often.
_ASK_AGAIN_AFTER = 300.0


@cache
def payload_class() -> Any:
    # Imported on first use: most sites have no Sparkplug, and every command would wait for it.
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="sparkplug.proto", package=_PACKAGE)
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, (number, declared) in fields.items():
            kind = declared.strip("[]")
            label = kinds.LABEL_OPTIONAL if kind == declared else kinds.LABEL_REPEATED
            field = message.field.add(name=name, number=number, label=label)
            if kind in _MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{_PACKAGE}.{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(f"{_PACKAGE}.Payload"))


def parse(payload: bytes) -> Any:
    from google.protobuf.message import DecodeError

    check_size(payload)
    try:
        return payload_class().FromString(payload)
    except (DecodeError, UnicodeDecodeError):
        raise RejectedError("not a Sparkplug B payload") from None


class MetricType(NamedTuple):
    """What a birth said of a metric."""

    name: str
    datatype: int
    unit: str


Metrics = dict[int | str, MetricType]  # by alias and by name


class EdgeNode:
    """What is known of one node's session."""

    def __init__(self) -> None:
        self.session: int | None = None
        self.devices: dict[str, Metrics] = {}  # "" is the node itself
        self.born = False  # since the gateway started; otherwise its aliases may be out of date
        self.asked = -math.inf


class SparkplugNodes:
    """The sessions of all nodes, and the requests for a new birth that wait to be published."""

    def __init__(self, policy: SensorPolicy) -> None:
        self._policy = policy
        self._nodes: dict[str, EdgeNode] = {}
        self._size = 0
        self._restored = False
        self.requests: list[tuple[str, bytes]] = []

    def birth(self, node_path: str, device: str, message: Any) -> DecodedDevice:
        node = self._node(node_path)
        known: Metrics = {}
        for name, metric in _named(message.metrics, {}):
            unit = _property(metric, "engUnit")
            known[name] = MetricType(
                name, metric.datatype, _text(unit.string_value)[:_LONGEST_UNIT] if unit else ""
            )
            if metric.HasField("alias"):
                known[metric.alias] = known[name]
        # A node's birth starts a session, in which every alias may mean something else.
        for ended in [device] if device else list(node.devices):
            if ended in node.devices:
                self._size -= 1 + len(node.devices.pop(ended))
                self._policy.keep(_kept_as(node_path, ended), None)
        if not device:
            node.session, node.born = _session(message), True
        self._grow(1 + len(known))
        node.devices[device] = known
        self._policy.keep(_kept_as(node_path, device), [[key, *metric] for key, metric in known.items()])
        return _report(message, known, self._policy.site.problems)

    def data(self, node_path: str, device: str, message: Any, now: float, ask: bool) -> DecodedDevice:
        node = self._node(node_path)
        known = node.devices.get(device, {})
        unknown = any(not each.name and each.alias not in known for each in message.metrics)
        if ask and (unknown or not node.born) and abs(now - node.asked) >= _ASK_AGAIN_AFTER:
            node.asked = now
            self.requests.append(_rebirth_request(node_path, now))
        report = _report(message, known, self._policy.site.problems)
        if unknown and not report.values:
            raise SkippedError("Sparkplug aliases with no birth; a source with rebirth = true asks for one")
        return report

    def death(self, node_path: str, message: Any) -> list[str]:
        """The devices that went with the node. The broker may send a will late, after the next birth."""
        node, session = self._node(node_path), _session(message)
        if None not in (session, node.session) and session != node.session:
            raise SkippedError("the death of an earlier Sparkplug session")
        return list(node.devices)

    def _node(self, path: str) -> EdgeNode:
        if not self._restored:
            self._restore()
        if path not in self._nodes:
            self._grow(1)
            self._nodes[path] = EdgeNode()
        return self._nodes[path]

    def _grow(self, entries: int) -> None:
        if self._size + entries > 2 * MAX_METRICS:  # each metric is there by alias and by name
            raise RejectedError(f"more than {MAX_METRICS:,} Sparkplug metrics")
        self._size += entries

    def _restore(self) -> None:
        """Births are not retained, so without these a restart would lose every alias."""
        self._restored = True
        for key, metrics in self._policy.kept.items():
            if key.startswith(_KEPT):
                node_path, _, device = key.removeprefix(_KEPT).rpartition("/")
                self._node(node_path).devices[device] = {key: MetricType(*rest) for key, *rest in metrics}
                self._size += 1 + len(metrics)


def _kept_as(node_path: str, device: str) -> str:
    return f"{_KEPT}{node_path}/{device}"


def without_secrets(payload: bytes, is_secret: Callable[[str, Any], bool], names: dict[int, str]) -> bytes:
    """A payload fit for a recording. `names` has its device's aliases so far, and gains those of a birth."""
    message = parse(payload)
    message.DiscardUnknownFields()
    _blank(message.metrics, is_secret, names, "")
    return bytes(message.SerializeToString())


def _blank(
    metrics: Iterable[Any], is_secret: Callable[[str, Any], bool], names: dict[int, str], prefix: str | None
) -> None:
    """A value whose name is not known goes too, as do all under a template whose name is not."""
    for metric in metrics:
        name = short_enough(prefix + _text(metric.name)) if metric.name and prefix is not None else None
        if metric.HasField("alias"):
            name = name or names.get(metric.alias)
            names.update({metric.alias: name} if name else {})
        _blank(metric.template_value.metrics, is_secret, names, name and f"{name}/")
        value = next((getattr(metric, field) for field in _VALUE_FIELDS if metric.HasField(field)), None)
        if not name or is_secret(name, value):
            for field in (*_VALUE_FIELDS, "properties"):
                metric.ClearField(field)


def _named(metrics: Iterable[Any], known: Metrics, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each metric that has a name, with a template's members under the template's."""
    for metric in metrics:
        aliased = known.get(metric.alias) if metric.HasField("alias") else None
        name = prefix + _text(metric.name) if metric.name else aliased.name if aliased else ""
        if name and not metric.template_value.is_definition:
            yield short_enough(name), metric
            yield from _named(metric.template_value.metrics, known, f"{name}/")


def _report(message: Any, known: Metrics, problems: Problems) -> DecodedDevice:
    values: dict[str, Any] = {}
    units: dict[str, str] = {}
    times: dict[str, int] = {}
    for name, metric in _named(message.metrics, known):
        born = known.get(name) or MetricType(name, 0, "")
        datatype = metric.datatype or born.datatype
        field = next((field for field in _VALUE_FIELDS if metric.HasField(field)), None)
        if name.startswith(_HOUSEKEEPING) or metric.HasField("template_value"):
            continue
        if metric.is_historical or metric.timestamp < times.get(name, 0):
            problems.note(name, "skipped", "a Sparkplug metric from the past")
        elif datatype == _DATE_TIME or not (field or metric.is_null):
            problems.note(name, "skipped", "a Sparkplug time, data set, array or file")
        else:
            values[name] = _value(metric, field, datatype) if field and _is_good(metric) else None
            units[name], times[name] = born.unit, metric.timestamp
    return DecodedDevice(values, units=units)


def _value(metric: Any, field: str, datatype: int) -> Any:
    value = getattr(metric, field)
    if field == "float_value":  # 21.4 in 32 bits would read as 21.399999618530273
        return float(str(np.float32(value)))
    if type(value) is int and datatype in _SIGNED_BITS:  # sent unsigned, in two's complement
        half = 1 << (_SIGNED_BITS[datatype] - 1)
        return (value + half) % (2 * half) - half
    return value


def _is_good(metric: Any) -> bool:
    quality = _property(metric, "Quality")
    return not metric.is_null and (quality is None or quality.int_value == _GOOD_QUALITY)


def _property(metric: Any, key: str) -> Any:
    if not metric.HasField("properties"):
        return None
    return dict(zip(metric.properties.keys, metric.properties.values, strict=False)).get(key)


def _text(field: str | bytes) -> str:
    """The library hands over bytes for a string that is not UTF-8."""
    return field if isinstance(field, str) else ""


def _session(message: Any) -> int | None:
    return next(
        (each.long_value or each.int_value for each in message.metrics if each.name == _SESSION), None
    )


def _rebirth_request(node_path: str, now: float) -> tuple[str, bytes]:
    group_path, _, node = node_path.rpartition("/")
    request = payload_class()(timestamp=int(now * 1000))
    request.metrics.add(name="Node Control/Rebirth", datatype=_BOOLEAN, boolean_value=True)
    return f"{group_path}/NCMD/{node}", request.SerializeToString()
