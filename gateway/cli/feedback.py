"""The commands by which an owner answers a finding: `mute`, `unmute`, `normal`, `confirm` and `unmark`."""

from pathlib import Path

import click

from gateway.api.alerts import Mark, MutesReply
from gateway.cli import options
from gateway.cli.alerts import listing
from gateway.cli.output import Column, Listing, columns, print_answer, print_json, print_lines
from gateway.cli.source import Source, daemon_flags
from gateway.client import Client
from gateway.wording.sentences import local_time

_format = click.option(
    "--format", "form", type=click.Choice(["table", "json"]), default="table", help="How to print the answer."
)


@click.command("mute")
@click.argument("target", metavar="[ID|GLOB]", required=False)
@click.option("--duration", "--for", type=options.duration, help="Only for this long, such as 2h or 7d.")
@options.output_format()
@daemon_flags
def mute(
    target: str | None, duration: float | None, form: str, socket: Path | None, config: Path | None
) -> None:
    """Hide an alert, habit or rule by its id, or everything about the sensors that match a glob.

    A muted alert stays hidden when the same trouble returns. With no argument, list what is muted. Mutes
    last across restarts.

    \b
    Examples:
      gateway mute h-3fa2c81e
      gateway mute "garden/*" --for 7d
    """
    if duration is not None and not target:
        raise click.UsageError("--for needs an id or a glob to mute.")
    source = Source(socket, config)
    _print_mutes(source, form, source.call("mute", id=target, duration=duration))


@click.command("unmute")
@click.argument("target", metavar="ID|GLOB")
@options.output_format()
@daemon_flags
def unmute(target: str, form: str, socket: Path | None, config: Path | None) -> None:
    """Show again what `gateway mute` hid. Give the same id or glob.

    \b
    Example:
      gateway unmute "garden/*"
    """
    source = Source(socket, config)
    _print_mutes(source, form, source.call("unmute", id=target))


@click.command("normal")
@click.argument("alert_id", metavar="[ID]", required=False)
@_format
@daemon_flags
def normal(alert_id: str | None, form: str, socket: Path | None, config: Path | None) -> None:
    """Tell the gateway that an alert was normal. It clears, and the like of it is not raised again.

    `gateway alerts` lists the ids. With no id, list what you have marked as normal. To silence an alert
    without teaching the gateway, use `gateway mute`.

    \b
    Example:
      gateway normal a-1f0c93d2
    """
    if alert_id:
        _mark(Source(socket, config), form, "mark_normal", alert_id, "Taken as normal")
    else:
        _list(Source(socket, config), form, "normal", "No alert is marked as normal.")


@click.command("confirm")
@click.argument("alert_id", metavar="[ID]", required=False)
@_format
@daemon_flags
def confirm(alert_id: str | None, form: str, socket: Path | None, config: Path | None) -> None:
    """Tell the gateway that an alert was a real fault. It is never learnt as normal, and reminders stop.

    With no id, list what you have confirmed.

    \b
    Example:
      gateway confirm a-1f0c93d2
    """
    if alert_id:
        _mark(Source(socket, config), form, "confirm", alert_id, "Taken as a real fault")
    else:
        _list(Source(socket, config), form, "confirmed", "No alert is confirmed.")


@click.command("unmark")
@click.argument("alert_id", metavar="ID")
@_format
@daemon_flags
def unmark(alert_id: str, form: str, socket: Path | None, config: Path | None) -> None:
    """Undo `gateway normal` or `gateway confirm`. If the trouble is still there, its alert opens again.

    \b
    Example:
      gateway unmark a-1f0c93d2
    """
    _mark(Source(socket, config), form, "unmark", alert_id, "No longer marked")


def _mark(source: Source, form: str, method: str, alert_id: str, outcome: str) -> None:
    with Client(source.socket_path) as client:
        alert = client.call(method, id=alert_id)
    if form == "json":
        print_json(alert)
    else:
        print_lines([f"{outcome}: {alert['sentence']}"])


def _list(source: Source, form: str, mark: Mark, when_empty: str) -> None:
    reply = source.call("alerts", marked=mark, limit=options.EVERYTHING)
    advice = "To undo one, run: gateway unmark ID" if reply["alerts"] else when_empty
    print_answer(form, reply, listing(reply, source.zone), [advice])


def _print_mutes(source: Source, form: str, reply: MutesReply) -> None:
    zone = source.zone
    table = [
        columns.text("Muted", "target"),
        Column("Until", lambda mute: local_time(mute["until"], zone) if mute["until"] else "you unmute it"),
        columns.text("What it hides", "sentence"),
    ]
    advice = "A muted alert stays hidden when the same trouble returns. To undo a mute: gateway unmute ID"
    summary = [advice if reply["muted"] else "Nothing is muted."]
    print_answer(form, reply, Listing(reply["muted"], table, ["target", "until", "sentence"]), summary)
