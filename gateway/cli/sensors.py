import time

import click

from gateway.cli import columns, options
from gateway.cli.output import Column, Listing, print_answer
from gateway.cli.source import Source, with_source
from gateway.wording.sentences import ago, health_summary, reading

FIELDS = ["name", "value", "label", "health", "last_seen", "last_changed"]


@click.command("sensors")
@options.output_format()
@with_source
def command(source: Source, form: str) -> None:
    """List the sensors with their values, labels and health.

    Silent, stuck and flapping are judged against each sensor's own habit. If a sensor is missing,
    `gateway status` lists the topics that were skipped or rejected.

    \b
    Examples:
      gateway sensors
      gateway sensors --file history.csv
    """
    reply = source.call("sensors")
    now = None if source.file else time.time()
    shown = [
        columns.text("Sensor", "name"),
        Column("Value", lambda sensor: reading(sensor["value"]), right=True),
        columns.text("Label", "label"),
        columns.text("Health", "health"),
        Column("Last seen", lambda sensor: ago(sensor["last_seen"], now)),
        Column("Last changed", lambda sensor: ago(sensor["last_changed"], now)),
    ]
    summary = [f"{health_summary(reply['sensors'])}."]
    if not reply["sensors"]:
        summary.append("`gateway status` shows what has arrived, and what was skipped.")
    print_answer(form, reply, Listing(reply["sensors"], shown, FIELDS), summary)
