"""Gets the compiled kernels ready. `python -m gateway.service.system.kernels` compiles them all.

A child process does the compiling: in a thread it would compete with ingest for the GIL, and the daemon would
never give the compiler's memory back.
"""

import asyncio
import hashlib
import logging
import sys
from contextlib import suppress
from pathlib import Path

import numba

from gateway import queries
from gateway.core.items import Batch, Item
from gateway.jit.cache import cache_directory
from gateway.window import Window

log = logging.getLogger(__name__)

_PACKAGE = Path(__file__).parents[2]


def _warm_window() -> None:
    window = Window(block_size=1000, blocks=1, baseline_blocks=0)
    items = [Item(str(number)) for number in range(3000)]  # enough to grow the tree and to slide it
    window.add(Batch.of([[item] for item in items], [0.0] * len(items)))


_WARMERS = {"window": _warm_window, "queries": queries.warm}


def _stamp(part: str) -> Path:
    """Exists once the part is in the cache. It changes with whatever else makes Numba compile again."""
    times = sorted(path.stat().st_mtime_ns for path in _PACKAGE.rglob("*.py"))
    digest = hashlib.sha256(repr((_PACKAGE, times, sys.version, numba.__version__)).encode()).hexdigest()
    return cache_directory() / f"{part}-{digest[:16]}"


def is_compiled(part: str) -> bool:
    return _stamp(part).exists()


async def load(part: str) -> None:
    if not is_compiled(part):
        log.info("Compiling the %s kernels. This happens once after an install or upgrade.", part)
        await _compile_in_child(part)
    await asyncio.to_thread(_WARMERS[part])


async def _compile_in_child(part: str) -> None:
    """If this fails, as on a read-only disk, loading compiles instead."""
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-m", __name__, part, cwd=_PACKAGE.parent, stderr=asyncio.subprocess.DEVNULL
    )
    try:
        await child.wait()
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()


def compile_parts(*parts: str) -> None:
    for part in parts or _WARMERS:
        _WARMERS[part]()
        with suppress(OSError):  # a cache that cannot be written has said so
            _stamp(part).touch()


if __name__ == "__main__":
    compile_parts(*sys.argv[1:])
