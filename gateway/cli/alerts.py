"""`gateway alerts` and `gateway digest`."""

import time
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from datetime import tzinfo
from typing import Any

import click

from gateway.api.alerts import Alert, AlertsReply, Evidence
from gateway.cli import options
from gateway.cli.output import Column, Listing, columns, print_answer, print_csv, print_json, print_lines
from gateway.cli.source import Source, with_source
from gateway.client import Client
from gateway.core.text import listed
from gateway.wording.overview import verdict_line
from gateway.wording.readings import number, with_unit
from gateway.wording.sentences import local_time

FIELDS = ["id", "kind", "sensors", "sentence", "since", "raised", "cleared", "priority"]
_ASK_EVERY = 1.0
# An alert is dated by its readings, which may be a while old when the monitor comes to them.
_LOOK_BACK = 3_600.0
_MOST_COMPARED = 5

_recording_flags = options.together(
    click.option(
        "--baseline-until",
        metavar="TIME",
        help="With --file: learn only from before this time, and judge the rest.",
    ),
    click.option(
        "--timeout", type=options.duration, help="With --file: stop playing after this long.  [default: 1h]"
    ),
)


@click.command("alerts")
@click.argument("globs", metavar="[GLOB]...", nargs=-1)
@options.flag("--open", "Only the alerts that have not cleared.")
@click.option("--sensors", metavar="GLOB", multiple=True, help="Only about these sensors, as with GLOB.")
@click.option("--id", metavar="ID", help="Only this alert, with its evidence.")
@options.flag("--muted", "List the muted alerts instead of the others.")
@click.option("--marked", type=click.Choice(["normal", "confirmed"]), help="Only those that you marked so.")
@click.option(
    "--follow", is_flag=True, help="Print the open alerts, then each raising and clearing, until Ctrl-C."
)
@options.period
@options.limit("Most alerts to print.  [default: 1,000]")
@_recording_flags
@options.output_format()
@with_source
def command(source: Source, form: str, follow: bool, globs: tuple[str, ...], **params: Any) -> None:
    """Show what is wrong now and what was, newest first, and say whether all is well.

    With globs, both the list and the verdict are about the sensors that match. With --file, a recording is
    played forwards, and each alert uses only what came before it.

    \b
    Examples:
      gateway alerts --open
      gateway alerts "kitchen*"
      gateway alerts --id a-1f0c93d2
      gateway alerts --follow --format json
      gateway alerts --file history.csv
      gateway alerts --file pump.csv --baseline-until "2026-03-09 16:00"
    """
    params["sensors"] = [*globs, *params["sensors"]] or None
    if follow:
        others = ("baseline_until", "since", "until", "id", "muted", "marked")
        if source.file or any(params[name] for name in others):
            raise click.UsageError(
                "--follow watches the daemon from now on. It takes only globs and --format."
            )
        _follow(source, form, params["sensors"])
        return
    reply = source.call("alerts", **params)
    zone = source.zone if form == "table" else None
    print_answer(
        form, reply, listing(reply, zone), _summary(reply, params, zone, is_recording=bool(source.file))
    )


@click.command("digest")
@options.period
@_recording_flags
@options.output_format()
@with_source
def digest(source: Source, form: str, **params: Any) -> None:
    """Sum up the last week in about ten lines.

    They say what is open, what came and went, what has changed slowly, which batteries to replace, and what
    is not monitored. With --file, the week is the recording's last.

    \b
    Examples:
      gateway digest
      gateway digest --since "30d ago"
      gateway digest --file history.csv
    """
    reply = source.call("digest", **params)
    rows = [{"sentence": sentence} for sentence in reply["sentences"]] if form == "csv" else []
    print_answer(form, reply, Listing(rows, [], ["sentence"]), reply["sentences"])


def listing(reply: AlertsReply, zone: tzinfo | None) -> Listing:
    table = [
        columns.text("Id", "id"),
        Column("Raised", lambda alert: local_time(alert["raised"], zone)),
        Column("Cleared", lambda alert: local_time(alert["cleared"], zone) if alert["cleared"] else "open"),
        columns.text("Kind", "kind"),
        columns.text("Priority", "priority"),
        Column("Alert", _with_mark),
    ]
    return Listing(reply["alerts"], table, FIELDS)


def _with_mark(alert: Alert) -> str:
    marks = {"normal": " (You marked it as normal.)", "confirmed": " (You confirmed it.)"}
    return alert["sentence"] + marks.get(alert.get("marked", ""), "") + " (Muted.)" * ("muted" in alert)


def _summary(
    reply: AlertsReply, params: Mapping[str, Any], zone: tzinfo | None, *, is_recording: bool
) -> Iterator[str]:
    if params["id"]:
        for alert in reply["alerts"]:
            yield from (_evidence_line(each, alert["raised"], zone) for each in alert["evidence"])
        return
    if reply["total"] and not reply["alerts"]:
        yield f"Alerts in all: {reply['total']:,}."
    elif len(reply["alerts"]) < reply["total"]:
        yield f"These are the newest {len(reply['alerts']):,} of {reply['total']:,}. For more, raise --limit."
    elif not reply["total"] and any(params[name] for name in ("since", "until", "muted", "marked")):
        yield "There is no such alert."
    yield f"Verdict{' at the end of the recording' if is_recording else ''}: {verdict_line(reply['overall'])}"
    if not params["sensors"]:
        yield from (sentence for sentence in reply["learning"] if sentence != reply["overall"]["sentence"])


def _evidence_line(evidence: Evidence, raised: float, zone: tzinfo | None) -> str:
    """The reading that was in force when the alert was raised. --format json has them all."""
    row = bisect_right(evidence["times"], raised) - 1
    if row < 0:
        return f"{evidence['sensor']} had no reading then."

    def figure(values: Sequence[float | str | None] | None) -> str | None:
        value = values[row] if values else None
        return with_unit(number(value, 4), evidence["unit"]) if isinstance(value, float | int) else value

    expected, low, high = map(figure, (evidence["expected"], evidence["low"], evidence["high"]))
    value = figure(evidence["values"]) or "nothing"
    parts = [
        f"At {local_time(raised, zone)}, {evidence['sensor']} read {value}.",
        expected and f"About {expected} was expected.",
        low and f"The lower limit was {low}.",
        high and f"The upper limit was {high}.",
        evidence["compared_with"]
        and f"It was compared with {listed(evidence['compared_with'], _MOST_COMPARED)}.",
    ]
    return " ".join(str(part) for part in parts if part)


def _follow(source: Source, form: str, globs: list[str] | None) -> None:
    zone = source.zone
    if form == "csv":
        print_csv([], ["event", *FIELDS])
    with Client(source.socket_path) as client:
        for event, alert in _events(client, globs):
            if form == "json":
                print_json({"event": event, **alert})
            elif form == "csv":
                print_csv([{"event": event, **alert}], ["event", *FIELDS], header=False)
            else:
                when = local_time(
                    time.time() if event == "grown" else alert["cleared"] or alert["raised"], zone
                )
                print_lines([f"{when}  {event:<7}  {alert['id']}  {alert['sentence']}"])


def _events(client: Client, globs: list[str] | None) -> Iterator[tuple[str, Alert]]:
    def recent() -> dict[str, Alert]:
        reply = client.alerts(since=time.time() - _LOOK_BACK, sensors=globs, limit=options.EVERYTHING)
        return {alert["id"]: alert for alert in reversed(reply["alerts"])}

    known = {alert_id: alert for alert_id, alert in recent().items() if alert["cleared"]}
    while True:
        previous, known = known, recent()
        for alert_id, alert in known.items():
            before = previous.get(alert_id)
            if not before or (before["cleared"] and not alert["cleared"]):
                yield "raised", {**alert, "cleared": None}
            elif len(alert["sensors"]) > len(before["sensors"]) and not alert["cleared"]:
                yield "grown", alert
            if alert["cleared"] and not (before and before["cleared"]):
                yield "cleared", alert
        time.sleep(_ASK_EVERY)
