import time
from collections.abc import Iterator
from datetime import datetime, tzinfo
from typing import Any

import click

from gateway.api.alerts import Alert, AlertsReply
from gateway.cli import options
from gateway.cli.output import Column, Listing, columns, print_answer, print_csv, print_json, print_lines
from gateway.cli.source import Source, with_source
from gateway.client import Client

FIELDS = ["id", "kind", "sensors", "sentence", "since", "raised", "cleared"]
_ASK_EVERY = 1.0
# An alert is dated by its readings, which may be a while old when the monitor comes to them.
_LOOK_BACK = 3_600.0


@click.command("alerts")
@options.flag("--open", "Only the alerts that have not cleared.")
@click.option(
    "--follow", is_flag=True, help="Print the open alerts, then each raising and clearing, until Ctrl-C."
)
@click.option(
    "--baseline-until",
    metavar="TIME",
    help="With --file: learn only from before this time, and judge the rest.",
)
@options.period
@options.limit("Most alerts to print.  [default: 1,000]")
@click.option(
    "--timeout", type=options.duration, help="With --file: stop playing after this long.  [default: 1h]"
)
@options.output_format()
@with_source
def command(source: Source, form: str, follow: bool, **params: Any) -> None:
    """Show what is wrong now, and what was, newest first.

    With --file, a recording is played forwards, and each alert uses only what came before it.

    \b
    Examples:
      gateway alerts --open
      gateway alerts --follow --format json
      gateway alerts --file history.csv
      gateway alerts --file pump.csv --baseline-until "2026-03-09 16:00"
    """
    if follow:
        if source.file or any(params[name] for name in ("baseline_until", "since", "until")):
            raise click.UsageError("--follow watches the daemon from now on. Leave out --file and the times.")
        _follow(source, form)
        return
    reply = source.call("alerts", **params)
    zone = _zone(source)
    table = [
        columns.text("Id", "id"),
        Column("Raised", lambda alert: _clock(alert["raised"], zone)),
        Column("Cleared", lambda alert: _clock(alert["cleared"], zone) if alert["cleared"] else "open"),
        columns.text("Kind", "kind"),
        columns.text("Alert", "sentence"),
    ]
    print_answer(form, reply, Listing(reply["alerts"], table, FIELDS), _summary(reply, params["open"]))


def _zone(source: Source) -> tzinfo | None:
    if not (source.config or source.file):
        return None
    from gateway.config import load_config  # slow to import, and the daemon is mostly asked without it

    return load_config(source.config).transactions.timezone


def _clock(moment: float, zone: tzinfo | None) -> str:
    return f"{datetime.fromtimestamp(moment, zone):%Y-%m-%d %H:%M}"


def _summary(reply: AlertsReply, only_open: bool) -> Iterator[str]:
    if not reply["total"]:
        yield "No alert is open." if only_open else "No alerts."
    elif not reply["alerts"]:
        yield f"Alerts in all: {reply['total']:,}."
    elif len(reply["alerts"]) < reply["total"]:
        yield f"These are the newest {len(reply['alerts']):,} of {reply['total']:,}. For more, raise --limit."
    yield from reply["learning"]


def _follow(source: Source, form: str) -> None:
    zone = _zone(source)
    if form == "csv":
        print_csv([], ["event", *FIELDS])
    with Client(source.socket_path) as client:
        for event, alert in _events(client):
            if form == "json":
                print_json({"event": event, **alert})
            elif form == "csv":
                print_csv([{"event": event, **alert}], ["event", *FIELDS], header=False)
            else:
                when = _clock(alert["cleared"] or alert["raised"], zone)
                print_lines([f"{when}  {event:<7}  {alert['id']}  {alert['sentence']}"])


def _events(client: Client) -> Iterator[tuple[str, Alert]]:
    def recent() -> list[Alert]:
        return client.alerts(since=time.time() - _LOOK_BACK, limit=options.EVERYTHING)["alerts"][::-1]

    known = {alert["id"]: alert for alert in recent() if alert["cleared"]}
    while True:
        before, known = known, {alert["id"]: alert for alert in recent()}
        for alert_id, alert in known.items():
            if alert_id not in before:
                yield "raised", {**alert, "cleared": None}
            if alert["cleared"] and alert != before.get(alert_id):
                yield "cleared", alert
        time.sleep(_ASK_EVERY)
