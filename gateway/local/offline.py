"""Answers queries from a recording, with the daemon's engine and no daemon."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numba.core import event

from gateway.api.declaration import OnProgress, QueryParams
from gateway.api.methods import WITHOUT_WINDOW
from gateway.api.status import Status
from gateway.client.methods import Queries
from gateway.client.pages import LazyList, Streamed
from gateway.config import Config
from gateway.core.calendar import Calendar, zone_name
from gateway.core.errors import GatewayError
from gateway.history import History
from gateway.history.history import NO_HISTORY
from gateway.mining.budget import Budget
from gateway.queries import Engine, QueryData
from gateway.recordings import Progress, open_recording
from gateway.window import Window

Result = TypeVar("Result")

_PROGRESS_EVERY = 0.2
_WARNINGS_SHOWN = 3
_LONGEST_PLAIN_LIST = 10_000


class Offline(Queries):
    """A recording in a window. A long list in an answer is a LazyList, or Streamed."""

    def __init__(
        self, source: Any, config: Config, window_flags: dict[str, Any], progress: Progress | None = None
    ) -> None:
        """The whole recording is the window, unless `window_flags` gives it a number of blocks."""
        self._name = str(source) if isinstance(source, Path) else "The data"
        self._server, self._sensitivity = config.server, config.alerts.sensitivity
        self.zone = config.transactions.timezone
        self._calendar = Calendar(self.zone)
        self._engine, self._compiler = Engine(), _Compiler()
        settings = config.window.model_dump(include={"block_size", "block_duration", "baseline_blocks"})
        if "block_size" in window_flags:
            settings["block_duration"] = None
        self._window_settings = {**settings, "blocks": None, **window_flags}
        self._window = Window(**self._window_settings)
        self._needs_times, self._filled = "block_duration" in window_flags, False
        with self._minding_memory("Give a part of it."):
            self.recording = open_recording(source, config, progress)
            history = self.recording.history()
        # Rows with no times are only numbered, and no answer may pass those numbers off as dates.
        self._history: History = history if self.recording.timed else NO_HISTORY
        # Snapshots are made from the history, so they can wait until a query needs them.
        if not (self.recording.timed and self.recording.mode == "snapshot"):
            self._fill_window()

    def _fill_window(self) -> None:
        if self._filled:
            return
        window = Window(**self._window_settings)
        advice = "Keep only its end with `blocks`, or give a part of it."
        with self._minding_memory(advice), self._compiler.watched():
            for batch in self.recording.batches():
                if self._needs_times and len(batch) and not batch.times[-1]:
                    raise GatewayError(
                        "bad_request", f"{self._name} has no times. Use `block_size`, not `block_duration`."
                    )
                window.add(batch)
        self._window, self._filled = window, True

    @contextmanager
    def _minding_memory(self, advice: str) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise GatewayError("limit", f"{self._name} needs more memory than is free. {advice}") from None

    def call(self, method: str, /, *, on_progress: OnProgress | None = None, **params: Any) -> Any:
        if method not in WITHOUT_WINDOW:
            self._fill_window()
        if method == "status":
            return self._status()
        result = self._answer(method, params, on_progress)
        return _with_notes(result, self.recording.warnings[:_WARNINGS_SHOWN])

    def _answer(self, method: str, params: dict[str, Any], on_progress: OnProgress | None) -> dict[str, Any]:
        query = self._engine.prepare(method, params)
        budget = Budget(self._server.query_memory, self._server.query_threads, streams=True)
        # The window never moves, so an answer may go on reading it once the snapshot is closed.
        advice = "Ask about less of it with `last`, or lower server.query_memory_mb."
        with self._minding_memory(advice), self._window.snapshot() as snapshot:
            data = QueryData(
                snapshot,
                lambda: self._history,
                self._calendar,
                sensor_rows=self.recording.sensors,
                sensitivity=self._sensitivity,
            )
            work = partial(query.run_lazily, data, budget)
            reply = _run_in_time(work, budget, query.timeout, self._compiler, on_progress)
        result = {key: _for_the_reader(value, budget) for key, value in reply.items()}
        return _with_notes(result, _missed_period(query.params, data))

    def _status(self) -> Status:
        counters = self.recording.counters()
        return {
            "transactions": self._window.transactions,
            "window": self._window.span(),
            "tree": self._window.describe(),
            "mode": self.recording.mode,
            "sensors": len(self.recording.sensors()),
            "messages": counters["messages"],
            "problems": counters["problems"],
            "warnings": self.recording.warnings,
            "timezone": zone_name(self.zone),
        }


def _with_notes(result: dict[str, Any], notes: list[str]) -> dict[str, Any]:
    return {**result, "note": " ".join([*notes, result.get("note", "")]).strip()} if notes else result


def _missed_period(params: QueryParams, data: QueryData) -> list[str]:
    """Words such as "yesterday" count from today, so they easily miss an old recording."""
    if params.since is None and params.until is None:
        return []
    times, (since, until) = data.snapshot.select().times, data.period(params)
    if not len(times) and data.history.sensors:
        times = np.array([data.history.start, data.history.end])
    if not times.any() or (since <= times[-1] and until > times[0]):
        return []
    first, last = (f"{data.calendar.datetime(float(time)):%Y-%m-%d %H:%M}" for time in (times[0], times[-1]))
    return [f"That period is outside the recording, which runs from {first} to {last}."]


def _for_the_reader(value: object, budget: Budget) -> object:
    if isinstance(value, Streamed):
        return Streamed(len(value), _read_ahead(value.pages, budget))
    return list(value) if isinstance(value, LazyList) and len(value) <= _LONGEST_PLAIN_LIST else value


class _Compiler(event.Listener):  # type: ignore[misc]
    """The first query after an install compiles its kernels, which must not use up its time."""

    busy = 0
    _told = False

    @contextmanager
    def watched(self) -> Iterator[None]:
        with event.install_listener("numba:compile", self):
            yield

    def on_start(self, _: object) -> None:
        self.busy += 1
        if not self._told:
            self._told = True
            logging.getLogger(__name__).warning("Compiling the miner. This happens once after an install.")

    def on_end(self, _: object) -> None:
        self.busy -= 1


def _run_in_time(
    work: Callable[[], Result],
    budget: Budget,
    seconds: float,
    compiler: _Compiler,
    on_progress: OnProgress | None,
) -> Result:
    step = min(_PROGRESS_EVERY, seconds)
    with compiler.watched(), ThreadPoolExecutor(1) as worker:
        job = worker.submit(work)
        try:
            while not wait([job], step).done:
                seconds -= 0 if compiler.busy else step
                if seconds <= 0:
                    budget.stop("deadline")
                if on_progress:
                    on_progress(float(budget.progress[0]))
            return job.result()
        finally:
            if not job.done():
                budget.stop("cancelled")


def _read_ahead(pages: Iterator[Result], budget: Budget) -> Iterator[Result]:
    """Work out the next page while the reader has this one."""
    with ThreadPoolExecutor(1) as worker:
        coming = worker.submit(next, pages, None)
        try:
            while (page := coming.result()) is not None:
                coming = worker.submit(next, pages, None)
                yield page
        finally:
            budget.stop("cancelled")
