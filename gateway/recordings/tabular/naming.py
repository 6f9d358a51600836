"""A series' name, from the cells of its key columns."""

import re

from gateway.core.readings import SensorInfo
from gateway.recordings.columns import TableColumn
from gateway.recordings.entities import describe_entity
from gateway.recordings.tabular import column_names as named
from gateway.recordings.tabular.layout import Layout
from gateway.recordings.tabular.table import Table
from gateway.sensors.fields import sensor_name
from gateway.sensors.secrets import is_secret

_TAG = re.compile(r"((?:[^=,\\]|\\.)+)=((?:[^,\\]|\\.)*)")  # InfluxDB 1 writes "floor=1,room=attic"


def named_by_row(table: Table, layout: Layout, row: int, file_device: str) -> SensorInfo:
    """What a row's keys name: a sensor in a long table, and a device in a wide one."""
    parts = [_label(key, row) for key in layout.keys] or [file_device]
    if [key.name for key in layout.keys[:2]] == ["domain", "entity_id"]:
        parts = [f"{parts[0]}.{parts[1]}", *(part for part in parts[2:] if part not in named.VALUE)]
    field = parts.pop() if layout.is_long and len(parts) > 1 else ""
    device = "/".join(filter(None, parts))
    if any(key.name in named.ENTITY for key in layout.keys) and (entity := describe_entity(device, field)):
        return entity
    return _info(table, device, field)


def named_by_column(table: Table, owner: SensorInfo, column: TableColumn) -> SensorInfo:
    field = sensor_name(owner.field, column.name)
    attribute = describe_entity(owner.device, field) if owner.entity_id else None
    return attribute or _info(table, owner.device, field)


def _info(table: Table, device: str, field: str) -> SensorInfo:
    device, field = (device, field) if device else (field, "")
    title = None if field else table.titles.get(device)
    return SensorInfo(sensor_name(device, field), device, field, title=title, on_change=table.on_change)


def _label(key: TableColumn, row: int) -> str:
    text = key.labels.names[int(key.labels.codes[row])]
    if key.name.lower() == "tags" and (tags := sorted(_TAG.findall(text))):
        kept = (value for tag, value in tags if value and not is_secret(tag))
        return "/".join(kept).replace("\\", "")
    text = text.removesuffix(":")
    # pandas writes whole numbers with a point once their column has a gap.
    return text.removesuffix(".0") if text.removesuffix(".0").isdecimal() else text
