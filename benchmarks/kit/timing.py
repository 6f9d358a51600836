"""Wall-clock timing."""

import time
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    """Seconds for one run, and its result."""
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def best_time(work: Callable[[], Result], runs: int = 5, patience: float = 1.0) -> tuple[float, Result]:
    """The quickest of several runs. No further run starts once `patience` seconds are spent."""
    seconds, result = timed(work)
    times = [seconds]
    while len(times) < runs and sum(times) < patience:
        times.append(timed(work)[0])
    return min(times), result
