"""Sends each service what it is owed: urgent alerts at once, the others at a decent hour, and the digest."""

import asyncio
import logging
import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from datetime import datetime, time, timedelta
from typing import Protocol

from gateway.api.alerts import DigestReply
from gateway.core.calendar import HOUR, Calendar
from gateway.core.text import printable
from gateway.findings.verdict import Situation
from gateway.service.notify.destinations import Destination, Notification, Outcome, destinations
from gateway.service.notify.ledger import Ledger, Owed, notification
from gateway.service.parts import Host, Part
from gateway.service.tasks import commit_if_possible

log = logging.getLogger(__name__)

# Promises in the manual.
GATHERING = 2.0  # alerts that come this close together share a notification
BURST = 3  # so many notifications may follow each other at once, and then one goes every `notify_every`
FIRST_RETRY, LONGEST_RETRY = 2.0, 300.0
_DIGEST_TIME, _DIGEST_WEEKDAY = time(9), 0  # Monday
_SHORTEST_DIGEST = 12 * HOUR

# The clock is looked at this often, for retries, reminders, the end of the quiet hours and the digest.
LOOK_EVERY = 1.0
# Just after a start, a digest waits this long for the sources and the monitor.
_STARTING_PATIENCE = 120.0
# How long a stop waits to learn whether the notification under way has arrived.
_STOPPING_PATIENCE = 5.0


class AlertSource(Protocol):
    """The monitor, as those who deliver its alerts see it."""

    def situation(self) -> Situation: ...

    def digest(self, since: float, until: float) -> DigestReply: ...


class Courier:
    """Serves one destination, so that a service that is down delays no other."""

    def __init__(
        self, host: Host, source: AlertSource, destination: Destination, stored: bytes | None
    ) -> None:
        self.destination = destination
        self.outcome: Outcome = "taken"  # of the last try
        self.ledger = Ledger(stored, host.config.alerts, host.now())
        self._host, self._source, self._settings = host, source, host.config.alerts
        self._started = host.now()
        self._burst_back_at = -math.inf  # when it could next send a whole burst
        self._retry_at, self._retry_wait = -math.inf, FIRST_RETRY
        self._refused: set[str] = set()  # the ids of the alerts in the last try, if that failed

    async def run(self, threads: Executor) -> None:
        while True:
            if self._due():
                await asyncio.sleep(GATHERING)
                if owed := self._due():
                    await self._send_alerts(owed, threads)
            elif self._is_digest_due():
                await self._send_digest(threads)
            else:
                await asyncio.sleep(LOOK_EVERY)

    def move_times(self, moved: Callable[[float], float]) -> None:
        self.ledger.move_times(moved)
        self._started, self._burst_back_at, self._retry_at = moved(self._started), -math.inf, -math.inf

    def _due(self) -> list[Owed]:
        """What to send now. Urgent alerts go by themselves, so that nothing else is sent at their level."""
        now = self._host.now()
        owed = self.ledger.owed(self._source.situation(), now)
        urgent = [each for each in owed if each.is_urgent]
        if now < self._retry_at and all(each.alert["id"] in self._refused for each in urgent):
            return []
        is_too_soon = now < self._burst_back_at - (BURST - 1) * self._settings.notify_every
        return urgent or ([] if is_too_soon or self._is_quiet(now) else owed)

    def _is_quiet(self, now: float) -> bool:
        return self._settings.is_quiet_at(self._host.calendar.datetime(now).time())

    def _is_digest_due(self) -> bool:
        now, period = self._host.now(), self._settings.digest
        if period == "off" or now < self._retry_at or self._is_quiet(now):
            return False
        if now < next_digest(self.ledger.digested, self._host.calendar, is_weekly=period == "weekly"):
            return False
        return now > self._started + _STARTING_PATIENCE or not self._source.situation().doubts

    async def _send_alerts(self, owed: Sequence[Owed], threads: Executor) -> None:
        now, before = self._host.now(), dict(self.ledger.told)

        def record(outcome: Outcome) -> None:
            self.ledger.told = dict(before)
            if outcome != "refused":
                self.ledger.record(owed, now, in_doubt=outcome == "unanswered")

        await self._send(notification(owed), record, threads)
        if self.outcome == "refused":
            self._refused = {each.alert["id"] for each in owed}
        elif not owed[0].is_urgent:
            self._burst_back_at = max(self._burst_back_at, self._host.now()) + self._settings.notify_every

    async def _send_digest(self, threads: Executor) -> None:
        since, until = self.ledger.digested, self._host.now()
        body = "\n".join(map(printable, self._source.digest(since, until)["sentences"]))

        def record(outcome: Outcome) -> None:
            self.ledger.digested = since if outcome == "refused" else until

        await self._send(Notification(f"Gateway: {self._settings.digest} digest", body), record, threads)

    async def _send(
        self, message: Notification, record: Callable[[Outcome], None], threads: Executor
    ) -> None:
        """`record` writes an outcome in the ledger, in place of any that it wrote before."""
        # A try that follows a refusal is most likely refused too, so a crash during it leaves no doubt.
        if self.outcome != "refused":
            record("unanswered")
            try:
                await commit_if_possible(self._host.commit)
            except asyncio.CancelledError:
                record("refused")
                raise
        sending = asyncio.wrap_future(threads.submit(self.destination.send, message))
        try:
            await asyncio.wait([sending])
        except asyncio.CancelledError:
            await asyncio.wait([sending], timeout=_STOPPING_PATIENCE)
            raise
        finally:
            if sending.done():
                record(sending.result())
                self._note(sending.result())

    def _note(self, outcome: Outcome) -> None:
        self._host.commit_soon()
        if outcome == "taken":
            log.info("Notified %s.", self.destination.name)
        elif outcome != self.outcome:
            log.warning("%s", self.destination.complaint(outcome))
        self.outcome = outcome
        if outcome == "refused":
            self._retry_at = self._host.now() + self._retry_wait
            self._retry_wait = min(2 * self._retry_wait, LONGEST_RETRY)
        else:
            self._retry_at, self._retry_wait, self._refused = -math.inf, FIRST_RETRY, set()


def next_digest(last: float, calendar: Calendar, *, is_weekly: bool) -> float:
    """The first time for a digest that is well after the last one."""
    earliest = calendar.datetime(last + _SHORTEST_DIGEST)
    day = earliest.date() + timedelta(days=earliest.time() > _DIGEST_TIME)
    if is_weekly:
        day += timedelta(days=(_DIGEST_WEEKDAY - day.weekday()) % 7)
    return datetime.combine(day, _DIGEST_TIME, calendar.zone).timestamp()


class Notifier(Part):
    """Delivers to the services in `[alerts] notify`, in threads of its own."""

    prefix = "notified/"

    def __init__(self, host: Host, source: AlertSource) -> None:
        self._saved = host.stored(self.prefix)
        self._couriers = [
            Courier(host, source, destination, self._saved.get(destination.key))
            for destination in destinations(host.config.alerts)
        ]

    async def run(self) -> None:
        if not self._couriers:
            return
        threads = ThreadPoolExecutor(len(self._couriers), "notify")
        try:
            async with asyncio.TaskGroup() as tasks:
                for courier in self._couriers:
                    tasks.create_task(courier.run(threads))
        finally:
            threads.shutdown(wait=False)

    def changed_state(self) -> dict[str, bytes | None]:
        before = self._saved
        self._saved = now = {each.destination.key: each.ledger.encode() for each in self._couriers}
        return {key: now.get(key) for key in before.keys() | now.keys() if before.get(key) != now.get(key)}

    def clock_moved(self, moved: Callable[[float], float]) -> None:
        for courier in self._couriers:
            courier.move_times(moved)

    def warnings(self) -> list[str]:
        return [
            ("The gateway keeps trying, but " if each.outcome == "refused" else "")
            + each.destination.complaint(each.outcome)
            for each in self._couriers
            if each.outcome != "taken"
        ]
