"""The alert monitor's place in the daemon: it is run in a thread, and its alerts are stored and listed."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from gateway.api.alerts import ALERTS, MARK_NORMAL, Alert, AlertsParams, AlertsReply, MarkParams
from gateway.api.status import Status
from gateway.core.calendar import DAY
from gateway.core.errors import GatewayError
from gateway.core.text import printable
from gateway.findings.alerts import Case, Monitor
from gateway.history import History
from gateway.mining.budget import Budget
from gateway.queries import QueryData
from gateway.queries.alerts import listed
from gateway.service import alert_records as records
from gateway.service.parts import Host, Part
from gateway.service.rpc.server import Handler, Peer, handler

log = logging.getLogger(__name__)

# The rest after a round is long enough to keep the monitor to this share of a core, within these seconds.
_SHARE_OF_A_CORE = 0.004
_LEAST_REST, _MOST_REST = 1.0, 30.0
# Alerts are kept for longer than the monitor's memory, which needs them, and up to a number.
_KEPT_FOR, _MOST_KEPT = 90 * DAY, 2_000
# On its first start, the monitor learns from the past that it finds, and judges only this much of it.
_FIRST_LOOK_BACK = DAY / 2
_FIRST_LESSON = "The monitor is reading the history."


class Round(NamedTuple):
    """What the monitor's thread hands to the loop."""

    cases: dict[str, bytes | None]  # those that changed, by id; None for one that is forgotten
    judged: float | None
    learning: list[str]


class Alerting(Part):
    """`listeners` are called on the loop whenever `deliverable` may have changed."""

    prefix = "alerts/"

    def __init__(self, host: Host) -> None:
        self.listeners: list[Callable[[], None]] = []
        self._host = host
        stored, pinned = host.stored(self.prefix), host.config.alerts.baseline_until
        baseline_until = None if pinned is None else host.calendar.parse(pinned, time.time())
        self._monitor = Monitor(
            host.calendar, baseline_until, records.stored_cases(stored), records.stored_judged(stored)
        )
        self._cases = {case.alert["id"]: case for case in records.stored_cases(stored)}
        self._unsaved: dict[str, bytes | None] = {}
        self._learning = [_FIRST_LESSON]
        self._thread = ThreadPoolExecutor(1, "monitor")
        self._budget = Budget(host.config.server.query_memory)
        self._imported = False
        self._wake = asyncio.Event()
        self._muted = host.muted()
        self._failure: str | None = None

    def deliverable(self) -> list[Alert]:
        """The alerts that are open or were cleared in the last day, unless they are muted."""
        recent = time.time() - DAY
        return [alert for alert in self._shown() if alert["cleared"] is None or alert["cleared"] > recent]

    async def run(self) -> None:
        try:
            while True:
                self._wake.clear()
                rest = await self._run_round()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._wake.wait(), rest)
        finally:
            self._budget.stop("cancelled")
            await asyncio.to_thread(self._thread.shutdown)

    def changed_state(self) -> Mapping[str, bytes | None]:
        unsaved, self._unsaved = self._unsaved, {}
        return unsaved

    def handlers(self) -> Iterable[Handler]:
        return [handler(ALERTS, self._alerts), handler(MARK_NORMAL, self._mark_normal)]

    def add_status(self, status: Status) -> None:
        opened = sum(alert["cleared"] is None for alert in self._shown())
        status["alerts"] = {"open": opened, "learning": self._learning}

    def warnings(self) -> list[str]:
        return [self._failure] if self._failure else []

    def history_imported(self) -> None:
        self._imported = True
        self._wake.set()

    async def _run_round(self) -> float:
        """Returns the seconds to rest. A fault in the monitor must not stop the gathering of readings."""
        imported, self._imported = self._imported, False
        try:
            cost = await self._in_thread(partial(self._advance, self._host.open_history(), imported))
        except Exception as error:
            if not self._failure:
                log.exception("The monitor failed, and will try again.")
            self._failure = f"No alerts are being raised, since the monitor failed: {error}"
            self._imported = True  # what it had learnt may be half replaced
            return _MOST_REST
        self._failure = None
        return min(max(cost / _SHARE_OF_A_CORE, _LEAST_REST), _MOST_REST)

    def _advance(self, history: History, imported: bool) -> None:
        if self._monitor.judged is None:
            self._monitor.judged = max(history.start, history.end - _FIRST_LOOK_BACK)
        if imported:
            self._monitor.learn_again()
        self._monitor.advance(history, self._budget)
        self._monitor.casebook.forget(history.end - _KEPT_FOR, _MOST_KEPT)

    async def _in_thread(self, work: Callable[[], None]) -> float:
        """Returns the processor time that judging took. Lessons are rare, and no reason to rest."""

        def timed() -> tuple[Round, float]:
            lessons, began = self._monitor.lessons, time.thread_time()
            work()
            book = self._monitor.casebook
            cases = {
                key: records.encode_case(book.cases[key]) if key in book.cases else None
                for key in book.changed
            }
            book.changed.clear()
            cost = time.thread_time() - began if self._monitor.lessons == lessons else 0.0
            return Round(cases, self._monitor.judged, self._monitor.learning()), cost

        finished, cost = await asyncio.wrap_future(self._thread.submit(timed))
        self._take(finished)
        return cost

    def _take(self, finished: Round) -> None:
        self._learning = finished.learning
        if finished.judged is not None:
            self._unsaved[records.JUDGED_KEY] = records.encode_judged(finished.judged)
        for alert_id, data in finished.cases.items():
            self._unsaved[records.case_key(alert_id)] = data
            before = self._cases.pop(alert_id, None)
            if data:
                self._cases[alert_id] = records.decode_case(data)
                self._log(before, self._cases[alert_id])
        if finished.cases:
            self._host.commit_soon()
        muted, self._muted = self._muted, self._host.muted()
        if finished.cases or muted != self._muted:
            for listener in self.listeners:
                listener()

    def _log(self, before: Case | None, case: Case) -> None:
        alert = case.alert
        if case.is_hidden(self._host.muted()):
            return
        if before is None:
            log.warning("Alert %s raised: %s", alert["id"], printable(alert["sentence"]))
        if alert["cleared"] is not None and (before is None or before.alert["cleared"] is None):
            log.info("Alert %s cleared: %s", alert["id"], printable(alert["sentence"]))

    def _shown(self) -> list[Alert]:
        muted = self._host.muted()
        return [case.alert for case in self._cases.values() if not case.is_hidden(muted)]

    async def _alerts(self, params: AlertsParams, peer: Peer) -> AlertsReply:
        if params.baseline_until is not None:
            raise GatewayError(
                "bad_request",
                "`baseline_until` is for a recording. For the daemon, set it under [alerts].",
            )
        with self._host.window.snapshot() as snapshot:
            period = QueryData(snapshot, calendar=self._host.calendar).period(params)
        return listed(self._shown(), params, period, self._learning)

    async def _mark_normal(self, params: MarkParams, peer: Peer) -> Alert:
        if params.id not in self._cases:
            raise GatewayError(
                "bad_request",
                f"No alert has the id {params.id[:40]!r}. The list of alerts shows each one's id.",
            )
        await asyncio.shield(self._in_thread(partial(self._monitor.mark_normal, params.id)))
        alert = self._cases[params.id].alert
        await self._host.commit()
        return alert
