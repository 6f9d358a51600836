"""Answers queries from a recording, with the daemon's engine and no daemon."""

import logging
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from numba.core import event

from gateway.api.declaring import OnProgress
from gateway.api.status import Status
from gateway.client.methods import Queries
from gateway.config import Config
from gateway.core.calendar import Calendar
from gateway.core.errors import GatewayError
from gateway.mining.budget import Budget
from gateway.queries import Engine, QueryData
from gateway.recordings import Progress, open_recording
from gateway.window import Snapshot, Window

_WARNINGS_SHOWN = 3
_PROGRESS_EVERY = 0.2


class _Compiler(event.Listener):  # type: ignore[misc]
    """The first query after an install compiles its kernels, which must not use up its time."""

    busy = 0
    _told = False

    def on_start(self, _: object) -> None:
        self.busy += 1
        if not self._told:
            self._told = True
            logging.getLogger(__name__).warning("Compiling the miner. This happens once after an install.")

    def on_end(self, _: object) -> None:
        self.busy -= 1


class Offline(Queries):
    def __init__(
        self, path: Path, config: Config, window_flags: dict[str, Any], progress: Progress | None = None
    ) -> None:
        """The whole recording is the window, unless `window_flags` gives it a number of blocks."""
        self._server = config.server
        self._calendar = Calendar(config.transactions.timezone)
        self._engine, self._compiler = Engine(), _Compiler()
        self._recording = open_recording(path, config, progress)
        settings = config.window.model_dump(include={"block_size", "block_duration", "baseline_blocks"})
        if "block_size" in window_flags:
            settings["block_duration"] = None
        self._window = Window(**{**settings, "blocks": None, **window_flags})
        for batch in self._recording.batches():
            if "block_duration" in window_flags and len(batch) and not batch.times[-1]:
                raise GatewayError(
                    "bad_request", f"{path} has no times. Use `block_size`, not `block_duration`."
                )
            with event.install_listener("numba:compile", self._compiler):
                self._window.add(batch)

    def call(self, method: str, /, *, on_progress: OnProgress | None = None, **params: Any) -> Any:
        if method == "status":
            return self._status()
        if method == "sensors" and not any(params.values()):
            return {"sensors": self._recording.sensors(), "window": self._window.span()}
        result = self._answer(method, params, on_progress)
        if warnings := self._recording.files.warnings:
            result = {
                **result,
                "note": " ".join([*warnings[:_WARNINGS_SHOWN], result.get("note", "")]).strip(),
            }
        return result

    def _answer(self, method: str, params: dict[str, Any], on_progress: OnProgress | None) -> dict[str, Any]:
        """The query runs in a thread, so that Ctrl-C and the deadline reach a compiled search."""
        query = self._engine.prepare(method, params)
        budget = Budget(self._server.query_memory_mb << 20, self._server.query_threads)
        left = query.timeout
        with (
            self._window.snapshot() as snapshot,
            event.install_listener("numba:compile", self._compiler),
            ThreadPoolExecutor(1) as worker,
        ):
            answer = worker.submit(query.run, self._data(snapshot), budget)
            try:
                while not wait([answer], step := min(_PROGRESS_EVERY, query.timeout)).done:
                    left -= 0 if self._compiler.busy else step
                    if left <= 0:
                        budget.stop("deadline")
                    if on_progress:
                        on_progress(float(budget.progress[0]))
                return answer.result()
            finally:
                if not answer.done():
                    budget.stop("cancelled")

    def _data(self, snapshot: Snapshot) -> QueryData:
        return QueryData(snapshot, self._recording.history, self._calendar)

    def _status(self) -> Status:
        counters = self._recording.counters()
        return {
            "transactions": self._window.transactions,
            "window": self._window.span(),
            "tree": self._window.describe(),
            "mode": self._recording.mode,
            "sensors": len(self._recording.sensors()),
            "messages": counters["messages"],
            "problems": counters["problems"],
            "warnings": self._recording.files.warnings,
        }
