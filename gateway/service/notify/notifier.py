"""Sends each service the notifications that it is owed."""

import asyncio
import logging
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor

from gateway.api.alerts import Alert
from gateway.service.notify import ledger
from gateway.service.notify.destinations import Destination, destinations
from gateway.service.notify.ledger import Ledger, notification
from gateway.service.parts import Host, Part
from gateway.service.publish.subjects import AlertSource
from gateway.service.system.committing import commit_if_possible

log = logging.getLogger(__name__)

# Alerts that come this close together share a notification.
GATHERING = 2.0
# So many notifications may follow each other at once. After that, one goes every `notify_every`.
BURST = 3
FIRST_RETRY, LONGEST_RETRY = 2.0, 300.0
# How long a stop waits to learn whether the notification under way has arrived.
_STOPPING_PATIENCE = 5.0


class Courier:
    """Serves one destination, so that a service that is down delays no other."""

    def __init__(
        self, host: Host, source: AlertSource, destination: Destination, stored: bytes | None
    ) -> None:
        self.destination = destination
        self.failing = False
        self._host, self._source = host, source
        self._settings = host.config.alerts
        self.ledger = Ledger(stored, source.deliverable(), tell_cleared=self._settings.notify_cleared)
        self._changed = asyncio.Event()
        source.listeners.append(self._changed.set)

    async def run(self, threads: Executor) -> None:
        loop = asyncio.get_running_loop()
        doubting = loop.call_later(ledger.DOUBT, self._end_doubt)
        every, retry = self._settings.notify_every, FIRST_RETRY
        rested_at = loop.time()  # when it could next send a whole burst
        try:
            while True:
                await self._wait_for_news()
                await asyncio.sleep(max(GATHERING, rested_at - (BURST - 1) * every - loop.time()))
                if not (owed := self._owed()):
                    continue
                await self._deliver(owed, threads)
                if self.failing:
                    await asyncio.sleep(retry)
                    retry = min(2 * retry, LONGEST_RETRY)
                else:
                    rested_at, retry = max(rested_at, loop.time()) + every, FIRST_RETRY
        finally:
            doubting.cancel()

    def _owed(self) -> list[Alert]:
        return self.ledger.owed(self._source.deliverable())

    async def _wait_for_news(self) -> None:
        while not self._owed():
            self._changed.clear()
            await self._changed.wait()

    def _end_doubt(self) -> None:
        self.ledger.end_doubt(self._source.deliverable())
        self._changed.set()

    async def _deliver(self, alerts: Sequence[Alert], threads: Executor) -> None:
        try:
            # A try that follows a failure most likely fails too, so a crash during it leaves no doubt.
            if not self.failing:
                self.ledger.begin(alerts)
                await commit_if_possible(self._host.commit)
        except asyncio.CancelledError:
            self.ledger.finish(alerts, delivered=False)
            raise
        sending = asyncio.wrap_future(threads.submit(self.destination.send, notification(alerts)))
        try:
            await asyncio.wait([sending])
        except asyncio.CancelledError:
            await asyncio.wait([sending], timeout=_STOPPING_PATIENCE)
            raise
        finally:
            if sending.done():
                self._record(alerts, delivered=sending.result())

    def _record(self, alerts: Sequence[Alert], *, delivered: bool) -> None:
        self.ledger.finish(alerts, delivered=delivered)
        self._host.commit_soon()
        if delivered:
            log.info("Notified %s.", self.destination.name)
        elif not self.failing:
            log.warning("%s", self.destination.failure)
        self.failing = not delivered


class Notifier(Part):
    """Delivers alerts to the services in `[alerts] notify`, in threads of its own."""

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

    def warnings(self) -> list[str]:
        failing = [courier.destination for courier in self._couriers if courier.failing]
        return [f"The gateway keeps trying, but {destination.failure}" for destination in failing]
