"""Each file reader at the usual size and at ten times that, and files that unpack past their limit."""

import gzip
import resource
import sqlite3
import subprocess
import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import openpyxl
import orjson
import pyarrow as pa
from pyarrow import parquet

from benchmarks.kit import Bench, Figure, best_time, timed
from gateway.config import Config
from gateway.recordings import open_recording

_START = 1_772_000_000
_SENSORS = 20
_ITEMS = 40
_ADDRESS_SPACE = 2 << 30

Writer = Callable[[Path, int], object]


def _readings(count: int) -> Iterator[tuple[int, str, int, float]]:
    """Simulated: Unix time, the same as text, a sensor's number and its value."""
    seconds = _START + np.arange(count) * 5
    stamps = np.datetime_as_string(seconds.astype("datetime64[s]")).tolist()
    values = np.random.default_rng(0).normal(20, 2, count).round(2).tolist()
    return zip(seconds.tolist(), stamps, (np.arange(count) % _SENSORS).tolist(), values, strict=True)


def _text(header: str, line: str) -> Writer:
    def write(path: Path, count: int) -> None:
        rows = (
            line.format(unix=unix, end=unix + 3, time=time, local=time.replace("T", " "), n=n, value=value)
            for unix, time, n, value in _readings(count)
        )
        text = "\n".join([header, *rows]).lstrip().encode()
        path.write_bytes(gzip.compress(text, 1) if path.suffix == ".gz" else text)

    return write


def _json_array(path: Path, count: int) -> None:
    records = [{"time": unix, "device": f"d{n}", "t": value} for unix, _, n, value in _readings(count)]
    path.write_bytes(orjson.dumps(records))


def _database(path: Path, count: int) -> None:
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript("""
            CREATE TABLE states_meta (metadata_id INTEGER PRIMARY KEY, entity_id TEXT);
            CREATE TABLE state_attributes (attributes_id INTEGER PRIMARY KEY, shared_attrs TEXT);
            CREATE TABLE states (metadata_id INT, last_updated_ts FLOAT, state TEXT, attributes_id INT);
            CREATE INDEX by_entity ON states (metadata_id, last_updated_ts);
        """)
        attributes = orjson.dumps({"unit_of_measurement": "°C"}).decode()
        database.execute("INSERT INTO state_attributes VALUES (1, ?)", [attributes])
        database.executemany(
            "INSERT INTO states_meta VALUES (?, 'sensor.t' || ?)", [(n, n) for n in range(_SENSORS)]
        )
        rows = ((n, unix, str(value)) for unix, _, n, value in _readings(count))
        database.executemany("INSERT INTO states VALUES (?, ?, ?, 1)", rows)


def _parquet(path: Path, count: int) -> None:
    unix, _, sensors, values = zip(*_readings(count), strict=True)
    columns = {
        "time": pa.array(unix, pa.timestamp("s")),
        "sensor": [f"t{n}" for n in sensors],
        "value": values,
    }
    parquet.write_table(pa.table(columns), path)


def _workbook(path: Path, count: int) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.append(["time", "sensor", "value"])
    for _, time, n, value in _readings(count):
        sheet.append([time, f"t{n}", value])
    book.save(path)


def _baskets(header: str, line: Callable[[int, list[int]], str]) -> Writer:
    def write(path: Path, count: int) -> None:
        ticks = np.random.default_rng(0).random((count, _ITEMS)) < 0.2
        rows = (line(n, np.flatnonzero(row).tolist()) for n, row in enumerate(ticks))
        path.write_text("\n".join([header, *rows]).lstrip())

    return write


def _one_hot(_: int, items: list[int]) -> str:
    return ",".join("1" if item in items else "0" for item in range(_ITEMS))


_ARFF = "@relation shop\n" + "".join(f"@attribute i{n}x {{0,1}}\n" for n in range(_ITEMS)) + "@data"
_OPENHAB = "{local}.000 [INFO ] [openhab.event.ItemStateChangedEvent] - Item 't{n}' changed from 1 to {value}"
_INFLUX_SHELL = "name: air\ntime                t\n----                -"

# The file's name, how to write it, and its usual number of rows.
_FILES: list[tuple[str, Writer, int]] = [
    ("influx.csv", _text("_time,_value,_field,_measurement,room", "{time}Z,{value},t,air,r{n}"), 30_000),
    ("long.csv.gz", _text("time,sensor,value", "{local},t{n},{value}"), 30_000),
    ("intervals.csv", _text("start,end,sensor", "{unix},{end},t{n}"), 30_000),
    ("flat.jsonl", _text("", '{{"time": {unix}, "device": "d{n}", "t": {value}}}'), 20_000),
    ("array.json", _json_array, 20_000),
    ("labelled.log", _text("", "{local} t{n}={value} fan=on"), 5_000),
    ("durations.csv", _text("start,duration,sensor", "{unix},3,t{n}"), 30_000),
    ("openhab.log", _text("", _OPENHAB), 20_000),
    ("influx-lines.txt", _text("", "air,room=r{n} t={value} {unix}000000000"), 10_000),
    ("influx-shell.txt", _text(_INFLUX_SHELL, "{unix}000000000 {value}"), 20_000),
    ("home-assistant.db", _database, 30_000),
    ("long.parquet", _parquet, 50_000),
    ("long.xlsx", _workbook, 3_000),
    ("baskets.csv", _baskets("", lambda _, items: ",".join(f"i{item}" for item in items)), 20_000),
    ("item-rows.csv", _baskets("order,item", lambda n, items: "\n".join(f"{n},i{i}" for i in items)), 4_000),
    ("one-hot.csv", _baskets(",".join(f"i{n}x" for n in range(_ITEMS)), _one_hot), 5_000),
    ("one-hot.arff", _baskets(_ARFF, _one_hot), 5_000),
]


def _read(path: Path) -> int:
    return sum(map(len, open_recording(path, Config()).batches()))


def _oversized(folder: Path) -> Iterator[Path]:
    """Each is small, and would unpack to far more than its limit."""
    megabyte = b"1,1\n" * 250_000
    (folder / "huge.csv.gz").write_bytes(gzip.compress(megabyte) * 4_000)
    with zipfile.ZipFile(folder / "huge.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", megabyte * 200)
    zeros = pa.table({"t": np.zeros(10_000_000, np.int8)})
    parquet.write_table(pa.concat_tables([zeros] * 10), folder / "huge.parquet")
    return folder.glob("huge.*")


def _refusal(path: Path) -> Figure:
    def cap_memory() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (_ADDRESS_SPACE, _ADDRESS_SPACE))

    command = [sys.executable, "-m", "gateway", "sensors", "--file", str(path)]
    seconds, ended = timed(
        lambda: subprocess.run(command, capture_output=True, text=True, preexec_fn=cap_memory)
    )
    assert "limit" in ended.stderr, ended.stderr
    return Figure(
        f"Refuse {path.name}, whole process", seconds, "s", at_most=3, note="in 2 GiB of address space"
    )


def run(bench: Bench) -> Iterator[Figure]:
    for name, write, rows in _FILES:
        usual, tenfold = bench.scratch / f"usual-{name}", bench.scratch / f"tenfold-{name}"
        write(usual, rows)
        write(tenfold, 10 * rows)
        short, _ = best_time(lambda path=usual: _read(path), runs=2)
        long, _ = best_time(lambda path=tenfold: _read(path), runs=2, patience=2)
        note = f"simulated; {10 * rows / long:,.0f} rows or baskets a second"
        yield Figure(f"Read {name}, ten times the size", long / short, "x", at_most=13, note=note)
    yield from map(_refusal, _oversized(bench.scratch))
