"""Runs a query in a thread, so that Ctrl-C and the deadline reach a compiled search."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TypeVar

from numba.core import event

from gateway.api.declaring import OnProgress
from gateway.mining.budget import Budget

Result = TypeVar("Result")

_PROGRESS_EVERY = 0.2


class Compiler(event.Listener):  # type: ignore[misc]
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


def run_in_time(
    work: Callable[[], Result],
    budget: Budget,
    seconds: float,
    compiler: Compiler,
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


def read_ahead(pages: Iterator[Result], budget: Budget) -> Iterator[Result]:
    """Work out the next page while the reader has this one."""
    with ThreadPoolExecutor(1) as worker:
        coming = worker.submit(next, pages, None)
        try:
            while (page := coming.result()) is not None:
                coming = worker.submit(next, pages, None)
                yield page
        finally:
            budget.stop("cancelled")
