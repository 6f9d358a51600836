"""A real `gateway run` process that holds a given window."""

import csv
import math
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.kit.timing import timed
from gateway.client import Client
from gateway.config import load_config
from gateway.core.items import Batch
from gateway.store import Store
from tests.harness import ITEMS, Broker, Gateway

CORES = sorted(os.sched_getaffinity(0))
EVERYTHING = 10_000_000  # a `limit` that no case reaches


class Running(NamedTuple):
    client: Client
    socket: Path
    process: psutil.Process


@contextmanager
def holding(batch: Batch, scratch: Path, *, blocks: int = 10, cores: int = len(CORES)) -> Iterator[Running]:
    """The daemon never reuses an answer, and is confined to `cores` cores."""
    settings = {
        "window": {"block_size": math.ceil(len(batch) / blocks), "blocks": blocks, "baseline_blocks": 0},
        "server": {"query_threads": cores, "reuse_answers": False},
    }
    with (
        tempfile.TemporaryDirectory(dir=scratch) as folder,
        Broker(folder) as broker,
        Gateway(folder, broker.port, ITEMS, settings) as gateway,
    ):
        if "price" in batch.items[0].attributes:
            gateway.configure(items={"attributes_file": _write_prices(batch, Path(folder))})
        with closing(Store(load_config(gateway.config).storage.directory)) as store:
            store.commit([batch], {}, first_kept=1)
        gateway.start(wrapper=["taskset", "--cpu-list", ",".join(map(str, CORES[:cores]))])
        held = gateway.call("status")["window"]["transactions"]
        assert held == len(batch), f"the daemon holds {held} of {len(batch)} transactions"
        yield Running(gateway.client, gateway.socket, psutil.Process(gateway.process.pid))


def peak_megabytes(gateway: Gateway) -> float:
    status = Path(f"/proc/{gateway.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def longest_stall(gateway: Gateway, going_on: Callable[[], bool]) -> float:
    """A `cancel` that finds nothing does no work, so its round trip is the time that the loop was away."""
    longest = 0.0
    while going_on():
        longest = max(longest, timed(lambda: gateway.call("cancel", id=0))[0])
        time.sleep(0.002)
    return longest


def _write_prices(batch: Batch, folder: Path) -> Path:
    prices = [(item.name, item.attributes["price"]) for item in batch.items]
    with (folder / "prices.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("item", "price"), *prices])
    return folder / "prices.csv"
