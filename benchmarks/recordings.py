"""Recordings: loading and answering with `--file`, at the usual size and at ten times that."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import orjson

from benchmarks.kit import Bench, Figure, best_time, timed
from gateway.config import Config
from gateway.queries import warm
from gateway.recordings import open_recording

_START = 1_772_000_000
_FIELDS = ("co2", "humidity", "light", "pir", "temperature")
_ROOMS, _MINUTES = 45, 10_800
_READ_WITH_GATEWAY = """
import sys
from gateway.config import Config
from gateway.recordings import open_recording
for batch in open_recording(sys.argv[1], Config()).batches():
    pass
"""
_READ_WITH_PANDAS = """
import pathlib, sys, pandas
frames = [pandas.read_csv(path, parse_dates=[0]) for path in pathlib.Path(sys.argv[1]).glob("*.csv")]
"""


def _room(minutes: int, seed: int) -> list[list[float]]:
    """A simulated office, whose readings follow whether someone is in."""
    generator = np.random.default_rng(seed)
    hours = np.arange(minutes) // 60
    inside = (generator.random(hours[-1] + 1) < 0.6)[hours] & (abs(hours % 24 - 13) < 5)
    idle, busy = np.array([420, 55, 4, 0, 21]), np.array([300, 2, 200, 20, 1.5])
    values = (idle + inside[:, None] * busy) * generator.normal(1, 0.02, (minutes, len(_FIELDS)))
    rows: list[list[float]] = values.round(3).tolist()
    return rows


def _stamps(minutes: int) -> list[str]:
    return list(np.datetime_as_string((_START + 60 * np.arange(minutes)).astype("datetime64[s]")))


def _write_folder(path: Path, scale: float) -> None:
    path.mkdir()
    stamps = _stamps(int(_MINUTES * scale))
    for room in range(_ROOMS):
        rows = zip(stamps, _room(len(stamps), room), strict=True)
        lines = (f"{stamp},{str(row)[1:-1]}\n" for stamp, row in rows)
        (path / f"{room}.csv").write_text(f"time,{','.join(_FIELDS)}\n{''.join(lines)}")


def _write_long(path: Path, scale: float) -> None:
    stamps = _stamps(int(20_000 * scale))
    rows = zip(stamps, _room(len(stamps), 0), strict=True)
    lines = (f"{name},{value},{at}Z\n" for at, row in rows for name, value in zip(_FIELDS, row, strict=True))
    path.write_text(f"entity_id,state,last_changed\n{''.join(lines)}")


def _write_log(path: Path, scale: float) -> None:
    with path.open("wb") as file:
        for number, row in enumerate(_room(int(20_000 * scale), 0)):
            payload = orjson.dumps(dict(zip(_FIELDS, row, strict=True))).decode()
            message = {"time": _START + 2 * number, "topic": f"office/{number % 30}", "payload": payload}
            file.write(orjson.dumps(message, option=orjson.OPT_APPEND_NEWLINE))


def _write_baskets(path: Path, scale: float) -> None:
    np.savetxt(path, np.random.default_rng(0).integers(1_000, size=(int(100_000 * scale), 10)), "%d")


def _read(path: Path) -> int:
    return sum(len(batch.rows.items) for batch in open_recording(path, Config()).batches())


def _growth(name: str, write: Callable[[Path, float], None], path: Path, scale: float) -> Iterator[Figure]:
    small, large = path.with_stem("small"), path.with_stem("large")
    write(small, scale)
    write(large, 10 * scale)
    usual, _ = best_time(lambda: _read(small), runs=2)
    tenfold, items = best_time(lambda: _read(large), runs=2, patience=5)
    yield Figure(f"Read {name}, simulated", items / tenfold, "items/s", note=f"{items:,} items")
    yield Figure(f"Read {name}, ten times the size", tenfold / usual, "x", at_most=13)


def _against_pandas(name: str, folder: Path) -> Figure:
    def seconds(program: str) -> float:
        command = [sys.executable, "-c", program, str(folder)]
        return best_time(lambda: subprocess.run(command, check=True), runs=3, patience=10)[0]

    ours, theirs = seconds(_READ_WITH_GATEWAY), seconds(_READ_WITH_PANDAS)
    note = f"{ours:.2f} s against {theirs:.2f} s; ours also learns bins and makes the transactions"
    return Figure(
        f"Read {name}, against pandas's `read_csv`, whole processes", ours / theirs, "x", at_most=2, note=note
    )


def run(bench: Bench) -> Iterator[Figure]:
    yield from _growth("a folder of CSV files", _write_folder, bench.scratch / "folder", 0.1)
    yield from _growth("a long CSV file", _write_long, bench.scratch / "long.csv", 1)
    yield from _growth("recorded messages", _write_log, bench.scratch / "log.jsonl", 1)
    yield from _growth("a FIMI file", _write_baskets, bench.scratch / "baskets.dat", 1)

    warm()
    building = bench.public("sensors/building")
    command = [sys.executable, "-m", "gateway", "rules", "--file", str(building or bench.scratch / "large")]
    seconds, _ = timed(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))
    name = "building/" if building else "a simulated building"
    yield _against_pandas(name, building or bench.scratch / "large")
    yield Figure(
        f"`rules --file` on {name}, whole process", seconds, "s", at_most=10, note="2.4 million readings"
    )
