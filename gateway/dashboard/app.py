"""The dashboard's layout, keys and polling."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from itertools import count
from typing import Any, ClassVar

from rich.console import RenderableType
from textual import work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.css.query import NoMatches
from textual.widgets import Footer, Input, Label, Static

from gateway.api.status import Status
from gateway.core.errors import GatewayError
from gateway.core.text import parse_share
from gateway.dashboard import panels
from gateway.wording.overview import health_summary, recent_stretch
from gateway.wording.sentences import counted

Call = Callable[..., Awaitable[Any]]

TYPING_PAUSE = 0.3
QUERY_TIMEOUT = 10
PATIENCE = 10
POLLS_A_SENSOR_LIST = 4  # laying out hundreds of rows is the dashboard's main cost
# The pause between two runs of a query is this many times as long as the query took.
PAUSE_FACTOR = 10
MOST_ROWS = 50


class Panel(VerticalScroll):
    def compose(self) -> ComposeResult:
        yield Static("Waiting for the first answer.")

    def show(self, content: RenderableType, title: str | None = None, subtitle: str = "") -> None:
        self.query_one(Static).update(content)
        self.border_title = title or self.border_title
        self.border_subtitle = subtitle


class Dashboard(App[None]):
    TITLE = "gateway top"
    CSS_PATH = "app.tcss"
    AUTO_FOCUS = "#answer"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        # With priority, keys that arrive in the same burst over SSH already go to the field.
        Binding("s", "focus('support')", "Support", priority=True),
        Binding("w", "focus('where')", "Where", priority=True),
        Binding("m", "switch", "Rules/itemsets"),
        Binding("h", "habits", "Habits"),
        Binding("tab", "focus_next", "Next panel"),
        Binding("escape,enter", "focus('answer')", "Leave field", priority=True),
        Binding("q", "quit", "Quit"),
        Binding("ctrl+c", "quit", show=False, priority=True),
    ]

    def __init__(self, call: Call, *, support: str = "", where: str = "", interval: float = 1.0) -> None:
        super().__init__()
        self._call = call
        self._first_support, self._first_where = support, where
        self._interval = interval
        self._method = "rules"
        self._status: Status | None = None  # None while the daemon is away
        self._received: deque[tuple[float, int]] = deque(maxlen=6)  # the rate is an average over these
        self._rates: deque[float] = deque(maxlen=panels.RATE_WIDTH)

    def compose(self) -> ComposeResult:
        yield Static(id="headline")
        yield Static(id="verdict")
        yield Static(id="trouble")
        yield Panel(id="alerts")
        with Horizontal(id="question"):
            yield Label("Support")
            yield Input(self._first_support, "auto", id="support", compact=True)
            yield Label("Where")
            yield Input(self._first_where, 'such as has("*door*") and size <= 3', id="where", compact=True)
        yield Panel(id="answer")
        with Horizontal(id="lower"):
            yield Panel(id="changes")
            yield Panel(id="sensors")
        yield Footer(compact=True)

    def on_mount(self) -> None:
        for name, title in (("answer", "Rules"), ("changes", "Changes"), ("sensors", "Sensors")):
            self._panel(name).border_title = title
        self._follow_status()

    def on_input_changed(self) -> None:
        self._follow_answer()

    def action_switch(self) -> None:
        self._method = "mine" if self._method == "rules" else "rules"
        self._follow_answer()

    def action_habits(self) -> None:
        self._method = "rules" if self._method == "habits" else "habits"
        self._follow_answer()

    def _panel(self, name: str) -> Panel:
        return self.query_one(f"#{name}", Panel)

    @work(group="status")
    async def _follow_status(self) -> None:
        for poll in count():
            try:
                async with asyncio.timeout(PATIENCE):
                    await self._show_status()
                    if poll % POLLS_A_SENSOR_LIST == 0:
                        await self._show_sensors()
            except GatewayError as error:
                self._show_absence(error.message.partition("\n")[0])
            except NoMatches:  # the dashboard is closing
                return
            except TimeoutError:
                self._show_absence(f"The daemon has not answered in {PATIENCE} s.")
            await asyncio.sleep(self._interval)

    async def _show_status(self) -> None:
        status = await self._call("status")
        returned, self._status = self._status is None, status
        if returned:
            self._follow_answer()
            self._follow_changes()
            self._follow_alerts()
        self._note_rate(status["messages"]["received"])
        self.query_one("#headline", Static).update(panels.headline(status, list(self._rates)))
        self._show_trouble(panels.trouble(status))
        if "alerts" in status:  # a recording's verdict comes with its alerts
            self._show_verdict(panels.verdict(status["alerts"]["overall"]))

    async def _show_sensors(self) -> None:
        sensors = (await self._call("sensors"))["sensors"]
        self._panel("sensors").show(panels.sensors(sensors), health_summary(sensors))

    def _note_rate(self, received: int) -> None:
        now = time.monotonic()
        if self._received:
            then, before = self._received[0]
            self._rates.append(max(0, received - before) / (now - then))
        self._received.append((now, received))

    def _show_absence(self, reason: str) -> None:
        self._status = None
        self._received.clear()
        self.query_one("#headline", Static).update(panels.plain("● daemon away; trying again", panels.BAD))
        self.query_one("#verdict", Static).display = False
        self._show_trouble(reason)

    def _show_trouble(self, text: str) -> None:
        line = self.query_one("#trouble", Static)
        line.update(panels.plain(text, panels.NOTICE))
        line.display = bool(text)
        self.screen.set_class(self._status is None, "stale")

    @work(group="answer", exclusive=True)
    async def _follow_answer(self) -> None:
        """Starting this again cancels the last run, and with it the query in the daemon."""
        self._panel("answer").border_subtitle = "searching"
        await asyncio.sleep(TYPING_PAUSE)
        await self._repeat(self._show_answer, self._panel("answer"), every=5 * self._interval)

    @work(group="changes", exclusive=True)
    async def _follow_changes(self) -> None:
        await self._repeat(self._show_changes, self._panel("changes"), every=30 * self._interval)

    @work(group="alerts", exclusive=True)
    async def _follow_alerts(self) -> None:
        await self._repeat(self._show_alerts, self._panel("alerts"), every=3 * self._interval)

    async def _show_alerts(self, panel: Panel) -> None:
        try:
            reply = await self._call("alerts", open=True, limit=MOST_ROWS)
        except GatewayError as error:
            if error.code != "bad_request":
                raise
            self._show_verdict(panels.plain(error.message, panels.QUIET))  # the data has no times
            return
        panel.show(panels.alerts(reply), counted(reply["total"], "open alert"))
        panel.display = bool(reply["alerts"])
        self._show_verdict(panels.verdict(reply["overall"]))

    def _show_verdict(self, text: RenderableType) -> None:
        line = self.query_one("#verdict", Static)
        line.update(text)
        line.display = self._status is not None

    async def _repeat(self, show: Callable[[Panel], Awaitable[None]], panel: Panel, every: float) -> None:
        """Ask again whenever the window or the alerts have moved, for as long as the daemon is there."""
        shown_for = None
        while self._status:
            started = time.monotonic()
            if shown_for != (state := (self._status["window"], self._status.get("alerts"))):
                shown_for = state
                try:
                    await show(panel)
                except NoMatches:  # an answer came as the dashboard was closing
                    return
                except GatewayError as error:
                    if error.code != "bad_request":
                        shown_for = None
                    if error.code != "unavailable":  # the headline says that, and the last answer stays
                        panel.show(panels.message(error.message, panels.BAD))
            await asyncio.sleep(max(every, PAUSE_FACTOR * (time.monotonic() - started)))

    async def _show_answer(self, panel: Panel) -> None:
        params = self._question() | {"timeout": QUERY_TIMEOUT}
        if self._method == "rules":
            reply = await self._call("rules", limit=MOST_ROWS, **params)
            content, title, noun = panels.rules(reply), "Rules, strongest first", "rule"
        elif self._method == "habits":
            reply = await self._call(
                "habits", limit=MOST_ROWS, where=params.get("where"), timeout=QUERY_TIMEOUT
            )
            content, title, noun = panels.habits(reply), "Habits, best first", "habit"
        else:
            bound = {"limit" if "min_support" in params else "top": MOST_ROWS}
            reply = await self._call("mine", **params, **bound)
            content, title, noun = panels.itemsets(reply), "Itemsets, most frequent first", "itemset"
        panel.show(content, title, ("" if reply["complete"] else "at least ") + counted(reply["total"], noun))

    def _question(self) -> dict[str, Any]:
        support, where = (self.query_one(name, Input).value.strip() for name in ("#support", "#where"))
        try:
            params: dict[str, Any] = {"min_support": parse_share(support)} if support else {}
        except ValueError as error:
            raise GatewayError("bad_request", str(error)) from None
        return params | ({"where": where} if where else {})

    async def _show_changes(self, panel: Panel) -> None:
        last, name = recent_stretch((await self._call("count", itemsets=[], by_block=True))["blocks"])
        reply = await self._call("changes", last=last, limit=MOST_ROWS, timeout=QUERY_TIMEOUT)
        panel.show(panels.changes(reply), f"Changes in {name}")
