"""How much memory a full window will take, and how much there is."""

import ctypes
import os
import subprocess
from contextlib import suppress
from pathlib import Path

from gateway.config import Config
from gateway.window import Window

# The interpreter, the libraries, the loaded kernels and the monitor.
BASE_BYTES = 240 << 20
# MemoryMax in systemd/gateway.service.
SHIPPED_CAP = 1 << 30
# Sharing of prefixes makes most windows smaller than this.
_BYTES_A_TRANSACTION, _BYTES_AN_ITEM = 60, 2
# Fewer transactions say more about the tree's first allocation than about its growth.
_ENOUGH_TO_MEASURE = 20_000
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from malloc.h
_HEAP_SETTINGS = {
    _M_ARENA_MAX: 1,  # a heap for each thread would each keep its largest query's memory
    _M_MMAP_THRESHOLD: 4 << 20,  # larger arrays would leave holes between the small, lasting objects
    _M_TRIM_THRESHOLD: 32 << 20,  # a small query finds its pages still there
}


def size_text(size: float) -> str:
    return f"{size / (1 << 30):,.1f} GiB" if size >= 1 << 30 else f"{size / (1 << 20):,.0f} MiB"


def kept_transactions(config: Config, messages_a_second: float) -> int:
    shape, transactions = config.window, config.transactions
    rate = 1 / transactions.every if transactions.mode == "snapshot" else messages_a_second
    block = shape.block_duration * rate if shape.block_duration else shape.block_size
    return round(block * (shape.blocks + shape.baseline_blocks + 1))


def window_bytes(transactions: int, items_each: int) -> int:
    return transactions * (_BYTES_A_TRANSACTION + _BYTES_AN_ITEM * items_each)


def shortage(config: Config, window: float, available: int, limit_name: str) -> list[str]:
    """A warning if the window, and as many queries as may run at once, each at its limit, do not fit."""
    server = config.server
    needed = BASE_BYTES + window + server.max_queries * server.query_memory
    if needed <= available:
        return []
    queries = "a large query" if server.max_queries == 1 else f"{server.max_queries} large queries at once"
    return [
        f"A full window and {queries} need about {size_text(needed)} of memory, and {limit_name} is "
        f"{size_text(available)}. Lower window.blocks, window.baseline_blocks, server.max_queries or "
        "server.query_memory_mb."
    ]


def forecast(config: Config, window: Window, available: int) -> list[str]:
    """The same warning, from how the running window has grown."""
    shape, kept = window.describe(), window.transactions + 1 - window.first_kept
    if kept < _ENOUGH_TO_MEASURE:
        return []
    latest_block = window.span()["transactions"] / ((shape["sealed_blocks"] or 0) + 1)
    rate = latest_block / (config.window.block_duration or 1)
    full = (shape["bytes"] or 0) * max(1, kept_transactions(config, rate) / kept)
    return shortage(config, full, available, "what this process may use")


def tune_heap() -> None:
    """Only glibc takes these settings."""
    with suppress(AttributeError):
        for setting, value in _HEAP_SETTINGS.items():
            ctypes.CDLL(None).mallopt(setting, value)


def release_free_memory() -> None:
    """glibc keeps what a query freed, in case another needs it. Other C libraries lack this call."""
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


def machine_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def process_memory() -> int:
    """The machine's memory, or the cap of this process's control group if that is lower."""
    with suppress(OSError, ValueError):
        group = Path("/proc/self/cgroup").read_text().rpartition("::/")[2].strip()
        return min(machine_memory(), int(Path("/sys/fs/cgroup", group, "memory.max").read_text()))
    return machine_memory()


def unit_cap() -> int:
    """The installed unit's MemoryMax, or the shipped one's when none is installed."""
    command = ["systemctl", "show", "gateway.service", "--property=MemoryMax,LoadState"]
    with suppress(OSError, subprocess.SubprocessError):
        shown = subprocess.run(command, capture_output=True, text=True, timeout=5, check=True).stdout
        unit = dict(line.split("=", 1) for line in shown.splitlines())
        if unit["LoadState"] == "loaded":
            return int(unit["MemoryMax"]) if unit["MemoryMax"].isdecimal() else machine_memory()
    return SHIPPED_CAP
