"""Databases, workbooks, Parquet and gzip: what they hold, their limits, and damage to them."""

import gzip
import json
import random
import sqlite3
import stat
from contextlib import closing
from datetime import timedelta

import openpyxl
import pyarrow as pa
import pytest
from click.testing import CliRunner
from pyarrow import parquet

from gateway.cli import export
from gateway.core.errors import GatewayError
from gateway.recordings import open_recording
from tests.recordings.decoding import SHOP, UNIX, baskets_in, config_with, readings_in, series_in
from tests.recordings.reading import START, write
from tests.recordings.test_basket_formats import FORMATS, LISTS
from tests.recordings.test_exports import ONE_SERIES

FUZZ_ROUNDS = 4
READINGS = [(600 * n, 20 + n % 7 / 2) for n in range(30)]
ROWS = [(START.replace(tzinfo=None) + timedelta(seconds=at), value) for at, value in READINGS]
POWER = {"unit_of_measurement": "W", "device_class": "power", "friendly_name": "Kettle"}
STATES = [
    ("sensor.kettle", 0, "1.5", POWER | {"unit_of_measurement": "kW"}),
    ("sensor.kettle", 5, "40", POWER),
    ("sensor.kettle", 6, "40", POWER | {"icon": "mdi:kettle"}),
    ("sensor.kettle", 9, None, {}),
    ("climate.den", 0, "heat", {"hvac_action": "idle", "friendly_name": "Den"}),
    ("climate.den", 7, "heat", {"hvac_action": "heating", "friendly_name": "Den"}),
    ("sensor.meter", 0, "7", {"state_class": "total_increasing"}),
    ("input_text.alarm", 0, "hunter", {"mode": "password"}),
    ("automation.wake", 0, "on", {}),
]


def recorder(folder):
    """An open database in write-ahead mode, as Home Assistant keeps it, with the columns that matter."""
    database = sqlite3.connect(folder / "home-assistant_v2.db", isolation_level=None)
    database.executescript("""
        PRAGMA page_size = 512; PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
        CREATE TABLE states_meta (metadata_id INTEGER PRIMARY KEY, entity_id TEXT UNIQUE);
        CREATE TABLE state_attributes (attributes_id INTEGER PRIMARY KEY, shared_attrs TEXT);
        CREATE TABLE states (state TEXT, last_updated_ts FLOAT, attributes_id INT, metadata_id INT);
    """)
    for number, (entity, at, state, attributes) in enumerate(STATES):
        database.execute("INSERT OR IGNORE INTO states_meta (entity_id) VALUES (?)", [entity])
        database.execute("INSERT INTO state_attributes VALUES (?, ?)", [number, json.dumps(attributes)])
        insert = "INSERT INTO states SELECT ?, ?, ?, metadata_id FROM states_meta WHERE entity_id = ?"
        database.execute(insert, [state, UNIX + at, number, entity])
    return database


def database_file(folder):
    recorder(folder).close()
    return folder / "home-assistant_v2.db"


def workbook_file(folder):
    book = openpyxl.Workbook()
    book.active.append(["Made by the logger"])
    sheet = book.create_sheet("Data")
    for row in [["Shed"], [], ["time", "t"], *ROWS]:
        sheet.append(row)
    book.save(folder / "a.xlsx")
    return folder / "a.xlsx"


def parquet_file(folder):
    parquet.write_table(pa.table(list(zip(*ROWS, strict=True)), names=["time", "t"]), folder / "a.parquet")
    return folder / "a.parquet"


def parquet_lists_file(folder):
    parquet.write_table(pa.table({"items": LISTS}), folder / "lists.parquet")
    return folder / "lists.parquet"


def gzip_file(folder):
    text = "time,t\n" + "".join(f"{time},{value}\n" for time, value in ROWS)
    return write(folder, gzip.compress(text.encode()), "a.csv.gz")


@pytest.mark.parametrize("make", [workbook_file, parquet_file, gzip_file])
def test_a_table_reads_the_same_from_any_container(tmp_path, make):
    assert readings_in(make(tmp_path)) == {"t": READINGS}


def test_the_recorder_is_read_while_it_is_being_written(tmp_path):
    with closing(recorder(tmp_path)) as database:
        database.execute("BEGIN IMMEDIATE")
        database.execute("DELETE FROM states")
        found = series_in(tmp_path / "home-assistant_v2.db")
    assert {name: each.readings for name, each in found.items()} == {
        "sensor.kettle": [(0, 1_500), (5, 40), (9, None)],
        "climate.den": [(0, "heat")],
        "climate.den.hvac_action": [(0, "idle"), (7, "heating")],
        "sensor.meter": [(0, 7)],
    }
    kettle = found["sensor.kettle"].info
    assert (kettle.unit, kettle.device_class, kettle.title) == ("W", "power", "Kettle")
    assert (kettle.entity_id, kettle.on_change) == ("sensor.kettle", True)
    assert found["sensor.meter"].info.nature == "counter"


def test_reading_a_closed_recorder_leaves_no_trace(tmp_path):
    before = (path := database_file(tmp_path)).read_bytes()
    assert "sensor.kettle" in series_in(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


def test_another_database_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as database:
        database.execute("CREATE TABLE states (state)")
    with pytest.raises(GatewayError, match="not Home Assistant's database"):
        series_in(tmp_path / "a.db")


@pytest.mark.parametrize(
    ("make", "limit", "value"),
    [
        (gzip_file, "files.MAX_UNPACKED_MB", 0),
        (workbook_file, "formats.spreadsheets.MAX_UNPACKED_MB", 0),
        (workbook_file, "formats.spreadsheets.MAX_SHEET_CELLS", 20),
        (parquet_file, "formats.arrow.MAX_UNPACKED_MB", 0),
        (parquet_file, "table.MAX_CELLS", 20),
        (parquet_lists_file, "table.MAX_CELLS", 10),
        (database_file, "formats.home_assistant.MAX_STATES", 5),
    ],
)
def test_a_file_past_its_limit_is_refused(tmp_path, monkeypatch, make, limit, value):
    monkeypatch.setattr(f"gateway.recordings.{limit}", value)
    with pytest.raises(GatewayError, match=f"more than {value} .*limit"):
        series_in(make(tmp_path))


def is_read_or_refused(path):
    try:
        list(open_recording(path, config_with()).batches())
    except GatewayError as error:
        return path.name in error.message
    return True


def damaged(content, generator, alphabet):
    content = bytearray(content)
    for _ in range(generator.randint(1, 4)):
        at = generator.randrange(len(content))
        content[at : at + generator.choice([1, 1, 1, 0, 9])] = [generator.choice(alphabet)]
    return bytes(content[: generator.choice([len(content)] * 5 + [at])])


@pytest.mark.parametrize("make", [workbook_file, parquet_file, parquet_lists_file, gzip_file, database_file])
def test_a_damaged_binary_file_is_read_or_refused(tmp_path, make):
    generator, content = random.Random(1), (path := make(tmp_path)).read_bytes()
    for _ in range(10 * FUZZ_ROUNDS):
        path.write_bytes(damaged(content, generator, range(256)))
        assert is_read_or_refused(path)


def test_a_damaged_text_file_is_read_or_refused(tmp_path):
    generator = random.Random(2)
    openhab = "2026-03-13 22:00:00.1 [vent.ItemStateChangedEvent] - A changed from 1 to 2\n" * 2
    spells = "start,end,id\n2026-03-13 22:00,2026-03-13 22:05,a\n2026-03-13 22:09,2026-03-13 23:00,a\n"
    for text in [*FORMATS.values(), *ONE_SERIES.values(), openhab, spells] * FUZZ_ROUNDS:
        content = damaged(text.encode(), generator, b"\0\t\n\"#%',-.019:;@[]{}|\xff ")
        assert is_read_or_refused(write(tmp_path, content, generator.choice(["a.csv", "a.txt"]))), content


@pytest.mark.parametrize("name", ["out.parquet", "out.csv", "out.json"])
def test_an_export_is_for_its_owner_only(tmp_path, name):
    source, output = write(tmp_path, "\n".join(map(" ".join, LISTS)), "a.dat"), write(tmp_path, "old", name)
    output.chmod(0o644)
    result = CliRunner().invoke(export.command, ["--file", source, "--output", output])
    assert (result.stdout, result.stderr) == ("", "Read a.dat as baskets, one on each line (text).\n")
    assert stat.S_IMODE(output.stat().st_mode) == 0o600
    if name == "out.parquet":
        assert list(map(set, parquet.read_table(output)["items"].to_pylist())) == baskets_in(output) == SHOP
    else:
        assert output.read_text().count("tea") == 4
