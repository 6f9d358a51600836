"""The alert monitor's place in the daemon: it is run in a thread, and its alerts are stored and listed.

Only that thread touches the monitor. The loop sees copies of its cases, taken between its rounds.
"""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from gateway.api.alerts import (
    ALERTS,
    CONFIRM,
    DIGEST,
    MARK_NORMAL,
    UNMARK,
    Alert,
    AlertsParams,
    AlertsReply,
    DigestReply,
    MarkParams,
    MonitorParams,
)
from gateway.api.status import SensorRow, Status
from gateway.core.calendar import DAY, MINUTE
from gateway.core.errors import GatewayError
from gateway.core.readings import SensorInfo
from gateway.core.text import printable
from gateway.findings.alerts import Case, Monitor
from gateway.findings.alerts.monitor import TRAINING_PERIOD
from gateway.findings.muting import Muted
from gateway.findings.verdict import SensorStatus, Situation
from gateway.history import History
from gateway.mining.budget import Budget
from gateway.queries import QueryData
from gateway.queries.alerts import (
    alert_of,
    alert_with_id,
    faults_before,
    health_faults,
    listing,
    sensor_statuses,
    trouble_periods,
    unheard_among,
)
from gateway.queries.digest import digest
from gateway.queries.sensors import with_monitoring
from gateway.service import alert_records as records
from gateway.service.outages import Outages
from gateway.service.parts import Host, Part
from gateway.service.rpc.server import Handler, Peer, handler
from gateway.service.tasks import wait_while
from gateway.wording.names import capitalised
from gateway.wording.readings import moment

log = logging.getLogger(__name__)

# Resource limits. The pause after a round keeps the monitor to this share of a core, within these seconds.
_SHARE_OF_A_CORE = 0.004
_SHORTEST_PAUSE, _LONGEST_PAUSE = 1.0, 30.0
# Promises in the manual. Alerts are kept for longer than the monitor's training period, which needs them.
_KEPT_FOR, _MOST_KEPT = 90 * DAY, 2_000
# On its first start, the monitor learns from the past that it finds, and judges only this much of it.
_FIRST_LOOK_BACK = DAY / 2
# The monitor falls no further behind than this while a sensor's past is moved to its new name.
_RENAME_PATIENCE = 120.0
# A promise in the manual. After a start, the monitor waits this long for Home Assistant's history.
_FILLING_PATIENCE = 30.0
# A promise in the manual. The verdict is unsure while the monitor is further behind than this.
_MOST_BEHIND = 10 * MINUTE
# How often the sources and the mutes are looked at.
_CHECK_EVERY = 1.0

_STARTING = "The monitor is reading the history."


class Round(NamedTuple):
    """What the monitor's thread hands to the loop."""

    cases: dict[str, bytes | None]  # those that changed, by id; None for one that is forgotten
    judged: float | None
    learning: list[str]
    sensors: dict[str, SensorStatus]
    cost: float  # processor seconds


class Alerting(Part):
    """`listeners` are called on the loop whenever the `situation` may have changed."""

    prefix = "alerts/"

    def __init__(self, host: Host) -> None:
        self.listeners: list[Callable[[], None]] = []
        self._host = host
        stored, settings = host.stored(self.prefix), host.config.alerts
        pinned, judged = settings.baseline_until, records.stored_time(stored, records.JUDGED_KEY)
        self._monitor = Monitor(
            host.calendar,
            None if pinned is None else host.calendar.parse(pinned, host.now()),
            records.stored_cases(stored),
            judged,
            sensitivity=settings.sensitivity,
        )
        self._cases = {case.alert["id"]: case for case in records.stored_cases(stored)}
        self._outages = Outages(records.stored_cases(stored, records.OUTAGE_PREFIX), host.calendar)
        self._logged = {key: case.alert.copy() for key, case in (self._cases | self._outages.cases).items()}
        self._unsaved: dict[str, bytes | None] = {}
        # Release 0.2.0 did not store when it began.
        self._set_first_judged(
            records.stored_time(stored, records.FIRST_JUDGED_KEY) or (0.0 if judged else host.now())
        )
        self._thread = ThreadPoolExecutor(1, "monitor")
        self._budget = Budget(host.config.server.query_memory)
        self._wake = asyncio.Event()
        self._imported = asyncio.Event()
        self._must_retrain = False
        self._corrections: list[Callable[[], None]] = []  # to be made in the monitor's thread
        self._failure: str | None = None
        self._latest: Round | None = None
        self._sensors: dict[str, SensorStatus] = {}
        self._unheard: set[str] = set()
        self._listed: tuple[Muted, Situation] | None = None

    def situation(self) -> Situation:
        listed, now = self._listing(), self._host.now()
        return replace(
            listed,
            at=now,
            alerts=[
                each for each in listed.alerts if each["cleared"] or not self._outages.explain(each, now)
            ],
            sensors=self._sensors,
            learning=self._latest.learning if self._latest else [_STARTING],
            unheard=self._unheard,
            doubts=self._doubts(),
            since=max(self._first_judged, now - _KEPT_FOR),
        )

    def sensor_rows(self) -> list[SensorRow]:
        return with_monitoring(self._host.sensor_rows(), self.situation())

    def case(self, alert_id: str) -> Case | None:
        return self._cases.get(alert_id) or self._outages.cases.get(alert_id)

    def digest(self, since: float, until: float) -> DigestReply:
        return digest(self.situation(), self._host.calendar, since, until, self._host.open_history())

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._run_monitor())
                tasks.create_task(self._follow_sources_and_mutes())
                tasks.create_task(self._find_imported_faults())
        finally:
            self._budget.stop("cancelled")
            await asyncio.to_thread(self._thread.shutdown)

    def changed_state(self) -> Mapping[str, bytes | None]:
        unsaved, self._unsaved = self._unsaved, {}
        return unsaved

    def handlers(self) -> Iterable[Handler]:
        return [
            handler(ALERTS, self._answer_alerts),
            handler(DIGEST, self._answer_digest),
            handler(MARK_NORMAL, partial(self._mark, self._monitor.mark_normal)),
            handler(CONFIRM, partial(self._mark, self._monitor.confirm)),
            handler(UNMARK, partial(self._mark, self._monitor.unmark)),
        ]

    def add_status(self, status: Status) -> None:
        situation = self.situation()
        status["alerts"] = {
            "open": sum(alert["cleared"] is None and not alert.get("muted") for alert in situation.alerts),
            "overall": situation.overall(),
            "learning": list(situation.learning),
        }

    def warnings(self) -> list[str]:
        return [self._failure] if self._failure else []

    def history_imported(self) -> None:
        self._imported.set()
        self._retrain()

    def clock_moved(self, moved: Callable[[float], float]) -> None:
        self._set_first_judged(moved(self._first_judged))
        self._outages.move_times(moved)
        self._save_outages(self._outages.cases)
        self._retrain(partial(self._monitor.move_times, moved))

    def sensors_renamed(self, names: Mapping[str, str]) -> None:
        self._retrain(partial(self._monitor.casebook.rename, names))

    def _retrain(self, *corrections: Callable[[], None]) -> None:
        self._corrections += corrections
        self._must_retrain = True
        self._wake.set()

    def _set_first_judged(self, at: float) -> None:
        self._first_judged = at
        self._unsaved[records.FIRST_JUDGED_KEY] = records.encode_time(at)

    def _listing(self) -> Situation:
        """What changes only with a case or a mute. An outage explains an open alert only for a while."""
        muted, now = self._host.muted(), self._host.now()
        if not self._listed or self._listed[0] != muted:
            # Those of an imported past are kept only for the monitor.
            cases = [
                each
                for each in self._cases.values()
                if (each.alert["cleared"] or math.inf) >= self._first_judged
            ]
            alerts = (alert_of(case, muted) for case in [*cases, *self._outages.cases.values()])
            shown = [each for each in alerts if not (each["cleared"] and self._outages.explain(each, now))]
            self._listed = (
                muted,
                Situation(now, shown, faults=health_faults(cases), periods=trouble_periods(cases)),
            )
        return self._listed[1]

    def _doubts(self) -> list[str]:
        away = [
            f"{capitalised(source.title)} is out of reach, so its sensors are not monitored."
            for source in self._host.sources()
            if not source.connected
        ]
        if away or self._failure:
            return [*away, *self.warnings()]
        if not (judged := self._latest and self._latest.judged):
            return [_STARTING]
        if self._host.now() > judged + _MOST_BEHIND:
            return [f"The monitor has judged nothing since {moment(self._host.calendar.datetime(judged))}."]
        return []

    def _tell_listeners(self) -> None:
        before, self._logged = self._logged, {alert["id"]: alert for alert in self.situation().alerts}
        for alert_id, alert in self._logged.items():
            if not alert.get("muted"):
                _log_change(before.get(alert_id), alert)
        for listener in self.listeners:
            listener()

    async def _follow_sources_and_mutes(self) -> None:
        before = None
        while True:
            self.check_sources()
            latest = self._host.muted(), self._doubts()
            if latest != before:
                self._tell_listeners()
            before = latest
            await asyncio.sleep(_CHECK_EVERY)

    def check_sources(self) -> None:
        if changed := self._outages.update(self._host.sources(), self._host.now()):
            self._save_outages(changed)
            self._tell_listeners()

    def _save_outages(self, alert_ids: Iterable[str]) -> None:
        for alert_id in alert_ids:
            case = self._outages.cases.get(alert_id)
            self._unsaved[records.OUTAGE_PREFIX + alert_id] = records.encode_case(case) if case else None
            self._listed = None
            self._host.commit_soon()

    async def _find_imported_faults(self) -> None:
        """Or they would be learnt as usual. It has a thread of its own, so that no alarm waits for it."""
        settings = self._host.config.alerts
        searched: set[tuple[str, float]] = set()  # each sensor, with the time of its first reading

        def search(history: History, until: float) -> list[Case]:
            since = until - TRAINING_PERIOD
            starts = {
                (name, at)
                for name in history.sensors
                for at in history.trace(name, since, until - DAY).times[:1]
            }
            if starts <= searched:
                return []
            searched.update(starts)
            monitor = Monitor(self._host.calendar, sensitivity=settings.sensitivity)
            return faults_before(until, history, monitor, self._budget)

        while settings.baseline_until is None and self._host.now() < self._first_judged + TRAINING_PERIOD:
            await self._imported.wait()
            self._imported.clear()
            try:
                cases = await asyncio.to_thread(search, self._host.open_history(), self._first_judged)
            except Exception:  # a fault in the monitor must not stop the gathering of readings
                log.exception("The imported past could not be searched for faults.")
                continue
            if cases:
                self._retrain(partial(self._monitor.casebook.remember, cases))

    async def _run_monitor(self) -> None:
        # It judges each moment once, so it would miss what a source adds afterwards.
        await wait_while(lambda: any(each.is_filling for each in self._host.sources()), _FILLING_PATIENCE)
        while True:
            self._wake.clear()
            for _ in range(round(await self._run_round() / _SHORTEST_PAUSE)):
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._wake.wait(), _SHORTEST_PAUSE)
                if self._wake.is_set() or await self._has_an_alarm_changed():
                    break

    async def _has_an_alarm_changed(self) -> bool:
        """On a large site the pause is long, and a leak must not wait for its end."""
        if self._failure or not self._latest or (judged := self._latest.judged) is None:
            return False
        alarms = [name for name, sensor in self._latest.sensors.items() if sensor.role == "alarm"]
        if not alarms:
            return False
        history = self._host.open_history()

        def look() -> bool:
            known = (name for name in alarms if name in history.sensors)
            return any((history.trace(name, judged).times >= judged).any() for name in known)

        return await asyncio.wrap_future(self._thread.submit(look))

    async def _run_round(self) -> float:
        """Returns the seconds to pause. A fault in the monitor must not stop the gathering of readings."""
        history = self._host.open_history()
        if self._waits_for_a_rename():
            return _SHORTEST_PAUSE
        must_retrain, self._must_retrain = self._must_retrain, False
        corrections, self._corrections = self._corrections, []
        try:
            finished = await self._in_thread(
                partial(self._advance, history, must_retrain, corrections), history
            )
        except Exception as error:
            if not self._failure:
                log.exception("The monitor failed, and will try again.")
            self._failure = f"No alerts are being raised, since the monitor failed: {error}"
            self._must_retrain = True  # what it had learnt may be half replaced
            return _LONGEST_PAUSE
        self._failure = None
        return min(max(finished.cost / _SHARE_OF_A_CORE, _SHORTEST_PAUSE), _LONGEST_PAUSE)

    def _waits_for_a_rename(self) -> bool:
        """Until its past has been moved, a renamed sensor looks like two, and would have two alerts."""
        judged = self._latest and self._latest.judged
        return bool(judged and self._host.is_renaming() and self._host.now() < judged + _RENAME_PATIENCE)

    def _advance(
        self, history: History, must_retrain: bool, corrections: Iterable[Callable[[], None]]
    ) -> None:
        monitor = self._monitor
        for correct in corrections:
            correct()
        if monitor.judged is None:
            monitor.judged = max(history.start, history.end - _FIRST_LOOK_BACK)
        if must_retrain:
            monitor.learn_again()
        monitor.advance(history, self._budget)
        monitor.casebook.forget(history.end - _KEPT_FOR, _MOST_KEPT)

    async def _in_thread(self, work: Callable[[], None], history: History) -> Round:
        def work_and_copy() -> Round:
            monitor, book = self._monitor, self._monitor.casebook
            trainings, began = monitor.trainings, time.thread_time()
            work()
            cases = {
                key: records.encode_case(book.cases[key]) if key in book.cases else None
                for key in book.changed
            }
            book.changed.clear()
            sensors = sensor_statuses(monitor, history.sensors)
            # Training is rare, and no reason to pause.
            cost = time.thread_time() - began if monitor.trainings == trainings else 0.0
            return Round(cases, monitor.judged, monitor.learning(), sensors, cost)

        finished = await asyncio.wrap_future(self._thread.submit(work_and_copy))
        self._take(finished, history.sensors)
        return finished

    def _take(self, finished: Round, sensors: Mapping[str, SensorInfo]) -> None:
        self._latest, rows = finished, self._host.sensor_rows()
        self._unheard = unheard_among(rows, sensors, self._host.now())
        # A device that was removed stays in the history, but is no gap in what is monitored.
        listed = {row["name"] for row in rows}
        self._sensors = {
            name: each for name, each in finished.sensors.items() if name in listed or sensors[name].live
        }
        if finished.judged is not None:
            if finished.judged < self._first_judged:  # the clock was put back while the daemon was stopped
                self._set_first_judged(finished.judged)
            self._unsaved[records.JUDGED_KEY] = records.encode_time(finished.judged)
        for alert_id, data in finished.cases.items():
            self._unsaved[records.CASE_PREFIX + alert_id] = data
            self._cases.pop(alert_id, None)
            if data:
                self._cases[alert_id] = records.decode_case(data)
        if finished.cases:
            self._listed = None
            self._host.commit_soon()
        self._tell_listeners()

    def _period(self, params: MonitorParams) -> tuple[float, float]:
        if params.baseline_until is not None:
            raise GatewayError(
                "bad_request", "`baseline_until` is for a recording. For the daemon, set it under [alerts]."
            )
        with self._host.window.snapshot() as snapshot:
            return QueryData(snapshot, calendar=self._host.calendar, now=self._host.now()).period(params)

    async def _answer_alerts(self, params: AlertsParams, peer: Peer) -> AlertsReply:
        reply = listing(self.situation(), params, self._period(params))
        if params.id is not None:
            evidence = []
            if params.id in self._cases:
                job = self._thread.submit(self._monitor.evidence, params.id, self._host.open_history())
                evidence = await asyncio.wrap_future(job)
            reply["alerts"] = [{**alert, "evidence": evidence} for alert in reply["alerts"]]
        return reply

    async def _answer_digest(self, params: MonitorParams, peer: Peer) -> DigestReply:
        return self.digest(*self._period(params))

    async def _mark(self, mark: Callable[[str], None], params: MarkParams, peer: Peer) -> Alert:
        alert_with_id(self.situation(), params.id)
        if params.id not in self._cases:
            raise GatewayError(
                "bad_request",
                "A source that is out of reach teaches the gateway nothing. To hide it, mute it.",
            )
        await asyncio.shield(self._in_thread(partial(mark, params.id), self._host.open_history()))
        self._wake.set()
        alert = alert_of(self._cases[params.id], self._host.muted())
        await self._host.commit()
        return alert


def _log_change(before: Alert | None, alert: Alert) -> None:
    if before is None:
        log.warning("Alert %s raised: %s", alert["id"], printable(alert["sentence"]))
    elif len(alert["sensors"]) > len(before["sensors"]):
        log.warning("Alert %s has grown: %s", alert["id"], printable(alert["sentence"]))
    if alert["cleared"] is not None and (before is None or before["cleared"] is None):
        log.info("Alert %s cleared: %s", alert["id"], printable(alert["sentence"]))
