"""The part of Sparkplug B's Protocol Buffers schema that holds readings.

It is declared here because the Sparkplug packages each require an old MQTT client, and generated code
requires one version of the protobuf library.
"""

from functools import cache
from typing import Any

from gateway.ingest.payloads import check_size
from gateway.sensors.problems import RejectedError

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
