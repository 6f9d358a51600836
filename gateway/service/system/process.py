"""The daemon's process: its log, signals, reloads and reports to systemd."""

import asyncio
import gc
import logging
import os
import signal
import sys
import time
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from gateway.api.status import Status
from gateway.config import load_config
from gateway.core.errors import GatewayError
from gateway.core.text import printable
from gateway.service.daemon import Daemon
from gateway.service.mqtt.handover import Handover
from gateway.service.rpc.server import Request, serving
from gateway.service.system import footprint, reloading, systemd
from gateway.service.tasks import first_of

log = logging.getLogger(__name__)

_REPORT_EVERY = 5.0
# A daemon that cannot start stays this long, to tell up to this many waiting clients why.
_REFUSING_SECONDS, _MOST_REFUSED = 0.5, 64
# The loop gives up the GIL at every read, and waits this long to get it back from a busy thread.
SWITCH_INTERVAL = 0.0005
# More than the rows that wait for the window, which would otherwise be examined over and over.
_OBJECTS_A_COLLECTION = 10_000

LINES_A_PERIOD = 5  # from one place in the code
PERIOD = 600.0
# The journal reads a line's priority from its prefix.
_PRIORITY = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4}


@dataclass
class _Period:
    start: float
    lines: int = 0


class RateLimit(logging.Filter):
    """Passes a few lines a period from each place, and then says how many it held back."""

    def __init__(self) -> None:
        super().__init__()
        self._periods: dict[tuple[str, int], _Period] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        place = record.pathname, record.lineno
        period = self._periods.setdefault(place, _Period(record.created))
        if abs(record.created - period.start) > PERIOD:
            if period.lines > LINES_A_PERIOD:
                record.msg = f"{record.msg} ({period.lines - LINES_A_PERIOD} like this were not logged)"
            period.start, period.lines = record.created, 0
        period.lines += 1
        return period.lines <= LINES_A_PERIOD


class _Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        text = printable(record.message)
        if "JOURNAL_STREAM" in os.environ:
            return f"<{_PRIORITY.get(record.levelno, 3)}>{text}"
        return f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {record.levelname.lower()}: {text}"


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.addFilter(RateLimit())
    handler.setFormatter(_Formatter())
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.getLogger("gateway").setLevel(logging.INFO)


def status_line(status: Status) -> str:
    home_assistant = status.get("home_assistant")
    if (
        trouble := status["storage"]["error"]
        or status["mqtt"]["error"]
        or (home_assistant and home_assistant["error"])
    ):
        return trouble
    window, received = status["window"]["transactions"], status["messages"]["received"]
    warnings = " See `gateway status` for warnings." if status["warnings"] else ""
    return f"{window:,} transactions in the window, {received:,} messages received.{warnings}"


def _end_reload(daemon: Daemon, refusal: GatewayError | None) -> None:
    if refusal:
        daemon.notice = f"The last reload was refused. {refusal.message}"
    reloading.tell_outcome(refusal.message if refusal else "")


async def _refuse_waiting_clients(error: GatewayError) -> None:
    """systemd's socket outlives us, so a client would wait there with no word of the cause."""

    async def refuse(request: Request) -> NoReturn:
        advice = "Once that is mended, run: sudo systemctl restart gateway"
        raise GatewayError("unavailable", f"The gateway cannot run. {error.message}\n{advice}")

    systemd.notify(STATUS=error.message)
    if passed := systemd.passed_socket():
        with passed:
            async with serving(passed, refuse, _MOST_REFUSED):
                await asyncio.sleep(_REFUSING_SECONDS)


class ServiceProcess:
    """Runs one daemon at a time, until a signal stops it."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._daemon: Daemon | None = None  # while one is up
        self._handover = Handover()
        self._told_ready = False
        self._stop, self._reload = asyncio.Event(), asyncio.Event()

    async def run(self) -> None:
        footprint.tune_heap()
        sys.setswitchinterval(SWITCH_INTERVAL)
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, self._stop.set)
        loop.add_signal_handler(signal.SIGINT, self._stop.set)
        loop.add_signal_handler(signal.SIGHUP, self._reload.set)
        try:
            await first_of(self._serve(), self._report(), self._wait_for_stop())
        except GatewayError as error:
            await _refuse_waiting_clients(error)
            raise
        if self._daemon and self._daemon.storage_error:
            raise GatewayError("unavailable", f"{self._daemon.storage_error} The newest data is not stored.")
        log.info("Stopped.")

    async def _wait_for_stop(self) -> None:
        await self._stop.wait()
        systemd.notify(STOPPING=1)

    async def _serve(self) -> None:
        async with self._handover:
            await self._run_daemons()

    async def _run_daemons(self) -> None:
        daemon, fallback = Daemon(load_config(self._path), self._handover), None
        while True:
            async with AsyncExitStack() as stack:
                refusal = None
                try:
                    await stack.enter_async_context(daemon)
                except GatewayError as error:
                    if not fallback:
                        raise
                    log.error("%s Going back to the old configuration.", error.message)
                    daemon, refusal = Daemon(fallback, self._handover), error
                    await stack.enter_async_context(daemon)
                self._announce(daemon)
                if fallback:
                    _end_reload(daemon, refusal)
                daemon, fallback = await self._successor(daemon), daemon.config
                systemd.notify(RELOADING=1, MONOTONIC_USEC=time.monotonic_ns() // 1000)
            self._daemon = None
            gc.unfreeze()
            gc.collect()  # the old window, before the new one is built

    def _announce(self, daemon: Daemon) -> None:
        self._daemon = daemon
        # The libraries' objects never die, and a full collection over them would stall the loop.
        gc.freeze()
        gc.set_threshold(_OBJECTS_A_COLLECTION)
        gc.enable()
        self._told_ready = False
        self._tell_status(daemon)

    def _tell_status(self, daemon: Daemon) -> None:
        """A busy manager may miss a message, and it must not miss READY."""
        ready = {} if self._told_ready else {"READY": 1}
        self._told_ready |= systemd.notify(**ready, STATUS=status_line(daemon.status()))

    async def _successor(self, daemon: Daemon) -> Daemon:
        """Wait for a reload that can go ahead."""
        while True:
            await first_of(self._reload.wait(), daemon.failure())
            self._reload.clear()
            try:
                if daemon.storage_error:  # what waits in memory would be lost
                    raise GatewayError("unavailable", daemon.storage_error)
                successor = Daemon(load_config(self._path), self._handover)
            except GatewayError as error:
                log.error("Not reloading. %s", error.message)
                _end_reload(daemon, error)
            else:
                log.info("Reloading the configuration.")
                return successor

    async def _report(self) -> None:
        """This runs on the loop, so the watchdog notices when the loop hangs."""
        watchdog = systemd.watchdog_period()
        while True:
            if watchdog:
                systemd.notify(WATCHDOG=1)
            if self._daemon:
                self._tell_status(self._daemon)
            else:
                extension = round(6 * _REPORT_EVERY * 1e6)
                systemd.notify(STATUS="Loading the kernels and the window.", EXTEND_TIMEOUT_USEC=extension)
            await asyncio.sleep(min(_REPORT_EVERY, watchdog / 3) if watchdog else _REPORT_EVERY)
