"""A progress bar on standard error, in a terminal only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share done, from 0 to 1. The bar leaves no trace."""
    if not sys.stderr.isatty():
        yield lambda share: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    bar = Progress(
        *columns, TimeElapsedColumn(), console=Console(stderr=True), transient=True, redirect_stdout=False
    )
    task = bar.add_task(description, total=1)

    def show(share: float) -> None:
        bar.update(task, completed=share)
        bar.start()  # only now, so that quick work does not flicker

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()


@contextmanager
def reading_bar() -> Iterator[Callable[[int, int], None]]:
    """Yield a function that takes the bytes read, and the bytes to be read."""
    with progress_bar("Reading") as show:
        yield lambda done, size: show(done / max(size, 1))
