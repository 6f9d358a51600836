"""`gateway sensors`."""

import time
from collections import defaultdict
from collections.abc import Sequence

import click

from gateway.api.status import SensorRow
from gateway.cli import options
from gateway.cli.output import Column, Listing, columns, print_answer
from gateway.cli.source import Source, with_source
from gateway.core.text import listed
from gateway.wording.overview import health_summary
from gateway.wording.readings import with_unit
from gateway.wording.sentences import ago, reading

_MOST_NAMED = 3
FIELDS = [
    *("name", "value", "label", "health", "last_seen", "last_changed"),
    *("unit", "title", "room", "device", "device_class"),
    *("role", "group", "monitoring", "monitoring_note"),
]


@click.command("sensors")
@click.option(
    "--at", metavar="TIME", help='The values at this time: "yesterday 03:00", "2h ago" or ISO 8601.'
)
@options.period
@click.option("--notes", is_flag=True, help="Say what is looked for in each sensor, and its whole group.")
@options.output_format()
@with_source
def command(source: Source, form: str, notes: bool, **times: str | None) -> None:
    """List the sensors with their values, health and roles, and say which are monitored.

    A sensor's group is the others that it is judged with: its peers, its set-point or its loads. If a sensor
    is missing, `gateway status` lists the topics that were skipped or rejected.

    \b
    Examples:
      gateway sensors
      gateway sensors --notes
      gateway sensors --at "yesterday 03:00"
      gateway sensors --file history.csv
    """
    given = {name: text for name, text in times.items() if text is not None}
    reply = source.call("sensors", **given)
    sensors: list[SensorRow] = reply["sensors"]
    now = None if source.file or given else time.time()
    zone = source.zone if now is None else None
    grouped = any(sensor["group"] for sensor in sensors)
    titled = any(sensor.get("title") for sensor in sensors)
    last_seen = Column("Last seen", lambda sensor: ago(sensor["last_seen"], now, zone))
    shown = [
        columns.text("Sensor", "name"),
        *([Column("Title", lambda sensor: sensor.get("title") or "-")] if titled else []),
        Column("Value", _value, right=True),
        columns.text("Label", "label"),
        columns.text("Health", "health"),
        *([] if given else [last_seen]),
        Column("Since" if given else "Last changed", lambda sensor: ago(sensor["last_changed"], now, zone)),
        columns.text("Role", "role"),
        *(
            [Column("Group", lambda sensor: listed(sensor["group"], None if notes else 1) or "-")]
            if grouped
            else []
        ),
        columns.text("Monitoring", "monitoring"),
        *([columns.text("Note", "monitoring_note")] if notes else []),
    ]
    summary = [f"{health_summary(sensors)}.", *([] if notes else _why_not_monitored(sensors))]
    if troubled := [sensor["name"] for sensor in sensors if sensor["alerts"]]:
        summary.insert(1, f"An alert is open on {listed(troubled, _MOST_NAMED)}. See: gateway alerts")
    summary += [f"{row['name']}: {row['note']}." for row in reply["sensors"] if row.get("note")]
    if not sensors and not given:
        summary.append("`gateway status` shows what has arrived, and what was skipped.")
    print_answer(form, reply, Listing(sensors, shown, FIELDS), summary)


def _why_not_monitored(sensors: Sequence[SensorRow]) -> list[str]:
    by_reason: dict[str, list[str]] = defaultdict(list)
    for sensor in sensors:
        if sensor["monitoring"] != "on":
            by_reason[sensor["monitoring_note"]].append(sensor["name"])
    return [
        f"{first}: {reason}" + (f" The same goes for {listed(others, _MOST_NAMED)}." if others else "")
        for reason, (first, *others) in by_reason.items()
    ]


def _value(sensor: SensorRow) -> str:
    is_number = type(sensor["value"]) in (int, float)
    return with_unit(reading(sensor["value"]), sensor.get("unit") if is_number else None)
