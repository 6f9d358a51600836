"""Compiling every kernel for the first time, and loading them afterwards."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

from benchmarks.kit import Bench, Figure, timed


def run(bench: Bench) -> Iterator[Figure]:
    command = [sys.executable, "-m", "gateway.service.system.kernels"]
    warm = partial(
        subprocess.run, command, env=os.environ | {"NUMBA_CACHE_DIR": str(bench.scratch)}, check=True
    )
    yield Figure("First compile, as a whole process", timed(warm)[0], "s", at_most=45)
    yield Figure("The same from the cache", timed(warm)[0], "s")
