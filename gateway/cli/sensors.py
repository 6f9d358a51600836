"""`gateway sensors`."""

import time

import click

from gateway.api.status import SensorRow
from gateway.cli import options
from gateway.cli.output import Column, Listing, columns, print_answer
from gateway.cli.source import Source, with_source
from gateway.wording.readings import with_unit
from gateway.wording.sentences import ago, health_summary, reading

FIELDS = [
    *("name", "value", "label", "health", "last_seen", "last_changed"),
    *("unit", "title", "room", "device", "device_class"),
]


@click.command("sensors")
@click.option(
    "--at", metavar="TIME", help='The values at this time: "yesterday 03:00", "2h ago" or ISO 8601.'
)
@options.period
@options.output_format()
@with_source
def command(source: Source, form: str, **times: str | None) -> None:
    """List the sensors with their values, labels and health.

    Silent, stuck and flapping are judged against each sensor's own habit. If a sensor is missing,
    `gateway status` lists the topics that were skipped or rejected.

    \b
    Examples:
      gateway sensors
      gateway sensors --at "yesterday 03:00"
      gateway sensors --file history.csv
    """
    given = {name: text for name, text in times.items() if text is not None}
    reply = source.call("sensors", **given)
    sensors: list[SensorRow] = reply["sensors"]
    now = None if source.file or given else time.time()
    titled = any(sensor.get("title") for sensor in sensors)
    last_seen = Column("Last seen", lambda sensor: ago(sensor["last_seen"], now))
    shown = [
        columns.text("Sensor", "name"),
        *([Column("Title", lambda sensor: sensor.get("title") or "-")] if titled else []),
        Column("Value", _value, right=True),
        columns.text("Label", "label"),
        columns.text("Health", "health"),
        *([] if given else [last_seen]),
        Column("Since" if given else "Last changed", lambda sensor: ago(sensor["last_changed"], now)),
    ]
    summary = [f"{health_summary(sensors)}."]
    summary += [f"{row['name']}: {row['note']}." for row in reply["sensors"] if row.get("note")]
    if not sensors and not given:
        summary.append("`gateway status` shows what has arrived, and what was skipped.")
    print_answer(form, reply, Listing(sensors, shown, FIELDS), summary)


def _value(sensor: SensorRow) -> str:
    is_number = type(sensor["value"]) in (int, float)
    return with_unit(reading(sensor["value"]), sensor.get("unit") if is_number else None)
