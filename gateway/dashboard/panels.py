"""Replies, drawn for the dashboard. Users' text only ever enters as `Text`, which parses no markup."""

import re
from collections.abc import Iterable, Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from gateway.api.alerts import AlertsReply, Overall
from gateway.api.findings import ChangesReply, RulesReply
from gateway.api.habits import HabitsReply
from gateway.api.mining import MineReply
from gateway.api.status import SensorRow, Status
from gateway.core.text import printable
from gateway.findings.verdict import gravest_first
from gateway.wording import sentences
from gateway.wording.names import capitalised
from gateway.wording.overview import overview, verdict_line, window_fill

GOOD, NOTICE, BAD, ACCENT, QUIET = "#7fd18b", "#f0c05a", "#f27d7d", "#7cc4f0", "#9aa5b1"
_VERDICT_STYLES = {"well": GOOD, "unsure": NOTICE, "trouble": BAD}
_PRIORITY_MARKS = {"high": ("!!", f"bold {BAD}"), "normal": ("!", f"bold {BAD}"), "low": ("·", NOTICE)}
_HEADINGS = {"broker": "Broker", "Home Assistant": "Home"}  # in the overview
FILL_WIDTH = 8
RATE_WIDTH = 8
# Laying out more makes each refresh slow on a small machine. The unwell come first.
MOST_SENSORS = 300


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def headline(status: Status, rates: Sequence[float]) -> Text:
    """The sources, the ingest rate and the window's fill."""
    line = Text(no_wrap=True, overflow="ellipsis")
    if "mqtt" in status:
        line.append(Text("  ").join(_link(*source) for source in _sources(status).items()))
        line.append(f"  {rates[-1]:,.1f} msg/s " if rates else "  - msg/s ")
        line.append(sentences.sparkline(rates, [1] * len(rates), RATE_WIDTH).rjust(RATE_WIDTH), ACCENT)
    else:
        line.append("● recording", GOOD)
    filled = round(window_fill(status) * FILL_WIDTH)
    line.append("  window ").append("━" * filled, ACCENT).append("─" * (FILL_WIDTH - filled), QUIET)
    line.append(f" {window_fill(status):.0%}  ")
    line.append(sentences.counted(status["window"]["transactions"], "transaction"))
    return line


def _sources(status: Status) -> dict[str, bool]:
    """Whether each source that the daemon should have is connected."""
    sources = {}
    if "mqtt" in status and status["mqtt"].get("expected", True):
        sources["broker"] = status["mqtt"]["connected"]
    if home := status.get("home_assistant"):
        sources["Home Assistant"] = home["connected"]
    return sources


def _link(name: str, connected: bool) -> Text:
    return plain(f"● {name} up", GOOD) if connected else plain(f"● {name} down", BAD)


def verdict(overall: Overall) -> Text:
    return plain(verdict_line(overall), _VERDICT_STYLES[overall["state"]])


def trouble(status: Status) -> str:
    """What most needs the owner's attention, if anything does."""
    for name, connected in _sources(status).items():
        if not connected:
            return f"{capitalised(name)}: {overview(status)[_HEADINGS[name]]}"
    return next(iter(status["warnings"]), "")


def rules(reply: RulesReply) -> RenderableType:
    rows = (
        (plain(str(rank), ACCENT), _sentence(rule["sentence"])) for rank, rule in enumerate(reply["rules"], 1)
    )
    return _listing(rows, reply.get("note"))


def habits(reply: HabitsReply) -> RenderableType:
    rows = (
        (plain(str(rank), ACCENT), _sentence(each["sentence"]))
        for rank, each in enumerate(reply["habits"], 1)
    )
    return _listing(rows, reply.get("note"))


def alerts(reply: AlertsReply) -> RenderableType:
    rows = (
        (plain(*_PRIORITY_MARKS[alert["priority"]]), plain(alert["sentence"]))
        for alert in gravest_first(reply["alerts"])
    )
    return _listing(rows, None)


def itemsets(reply: MineReply) -> RenderableType:
    transactions = reply["window"]["transactions"]
    rows = (
        (
            plain(sentences.percent(itemset["count"] / transactions), ACCENT),
            plain(", ".join(itemset["items"])),
        )
        for itemset in reply["itemsets"]
    )
    return _listing(rows, reply.get("note"))


def changes(reply: ChangesReply) -> RenderableType:
    rows = ((plain("•", NOTICE), _sentence(change["sentence"])) for change in reply["changes"])
    return _listing(rows, reply.get("note"))


def sensors(found: Sequence[SensorRow]) -> RenderableType:
    table = Table.grid(padding=(0, 1), expand=True)
    table.add_column(no_wrap=True, ratio=1)
    table.add_column(no_wrap=True, justify="right", max_width=9)
    unwell_first = sorted(
        found, key=lambda sensor: (not sensor["alerts"], sensor["health"] == "ok", sensor["name"])
    )
    for sensor in unwell_first[:MOST_SENSORS]:
        is_ok = sensor["health"] == "ok"
        state = plain(sentences.reading(sensor["value"]), QUIET) if is_ok else plain(sensor["health"], NOTICE)
        dot = "● " if sensor["monitoring"] == "on" else "○ "
        table.add_row(
            Text.assemble(
                (dot, BAD if sensor["alerts"] else QUIET if is_ok else NOTICE), plain(sensor["name"])
            ),
            state,
        )
    if len(found) > MOST_SENSORS:
        table.add_row(plain(f"and {len(found) - MOST_SENSORS:,} more", QUIET))
    return table


def message(text: str, style: str) -> Text:
    """Keeps its lines, since a constraint's error points at the place from the line below."""
    return Text("\n").join(plain(line, style) for line in text.split("\n"))


def _sentence(text: str) -> Text:
    shown = plain(text)
    shown.highlight_regex(re.compile(r"[\d.]+%(?= of the time| now)|[\d,]+ of [\d,]+"), "bold")
    return shown


def _listing(rows: Iterable[tuple[Text, Text]], note: str | None) -> RenderableType:
    table = Table.grid(padding=(0, 1))
    table.add_column(justify="right", no_wrap=True)
    table.add_column(overflow="fold")
    for row in rows:
        table.add_row(*row)
    return Group(table, plain(note, QUIET)) if note else table
