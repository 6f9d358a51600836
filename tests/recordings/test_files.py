import gzip
import json
import random

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from gateway.core.errors import GatewayError
from gateway.core.sheets import text_of
from gateway.recordings import open_recording
from tests.recordings.decoding import config_with, readings_in, series_in
from tests.recordings.reading import Read, stamp, table, write
from tests.recordings.samples import (
    COLD,
    FORMATS,
    LISTS,
    ONE_SERIES,
    ROW,
    WARM,
    cells,
    database_file,
    gzip_file,
    hourly,
    lines,
    moment,
    parquet_file,
    points,
    workbook_file,
)

FUZZ_ROUNDS = 4


def parquet_lists_file(folder):
    parquet.write_table(pa.table({"items": LISTS}), folder / "lists.parquet")
    return folder / "lists.parquet"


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


@pytest.mark.parametrize(
    "names",
    [
        ("2026-03-13_shed.csv", "2026-03-14_shed.csv"),
        ("shed-20260313.csv", "shed-20260314T0000.csv.gz"),
        ("shed_13.03.2026.csv", "shed_2026-04.csv"),
        ("shed/2026-03-13.csv", "shed/2026-03-14.csv"),
        ("2026-03-13/shed.csv", "2026-03-14/shed.csv"),
        ("shed.csv.1", "shed.csv"),
    ],
)
def test_files_of_one_device_by_day_are_one_device(tmp_path, names):
    for name, late in zip(names, (0, 86_400), strict=True):
        text = ("time,t\n" + lines("{time},{value}", late=late)).encode()
        write(tmp_path, gzip.compress(text) if name.endswith(".gz") else text, name)
    write(tmp_path, "time,t\n" + lines("{time},{value}", COLD), "room 2013.csv")
    assert readings_in(tmp_path) == {
        "shed.t": hourly(WARM) + hourly(WARM, 86_400),
        "room 2013.t": hourly(COLD),
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_text_may_come_from_windows(tmp_path, encoding):
    text = "Zeit;Küche (°C)\r\n" + lines("{time};{value}\r").replace(".", ",")
    assert readings_in(write(tmp_path, text.encode(encoding))) == {"Küche (°C)": hourly(WARM)}


def test_a_folder_is_joined_on_its_times_and_a_silent_file_drops_out(tmp_path):
    write(tmp_path, table("time,fan", [(stamp(600 * n), 1) for n in range(30)]), "den.csv")
    write(tmp_path, table("time,fan", [(stamp(600 * n + 5), 0) for n in range(20)]), "up/loft.csv")
    write(tmp_path, "About these files", "README.txt")
    read = Read(tmp_path)
    assert read.times == [600 * n for n in range(30)]
    assert read.rows == [{"den.fan=1", "up/loft.fan=0"} if 1 <= n <= 22 else {"den.fan=1"} for n in range(30)]
    assert [sensor["health"] for sensor in read.recording.sensors()] == ["ok", "silent"]


@given(
    st.sampled_from(",; \t"),
    st.lists(st.lists(cells, max_size=4), max_size=6),
    st.sampled_from(["csv", "txt"]),
)
def test_any_text_is_read_or_refused_with_a_message(tmp_path, delimiter, rows, suffix):
    path = write(tmp_path, "\n".join(map(delimiter.join, rows)), f"data.{suffix}")
    try:
        recording = Read(path).recording
    except GatewayError as error:
        message = error.message
    else:
        message = path.name
        recording.sensors()
        list(recording.messages())
    assert path.name in message


def test_a_short_number_in_a_files_name_is_a_date_only_if_the_file_starts_on_it(tmp_path):
    for day in (0, 1):
        text = "time,t\n" + lines(ROW, shift=24 * day)
        write(tmp_path, text, f"shed-{moment(0, '%y%m%d', 24 * day)}.csv")
        write(tmp_path, text, f"probe-21051{day}.csv")
    assert set(readings_in(tmp_path)) == {"shed.t", "probe-210510.t", "probe-210511.t"}


@pytest.mark.parametrize(
    ("limit", "text"),
    [
        ("formats.json.MAX_DOCUMENT_MB", json.dumps(points(WARM))),
        ("files.MAX_TEXT_MB", "t\n1.5\n2.5\n"),
    ],
)
def test_text_past_its_limit_is_refused(tmp_path, monkeypatch, limit, text):
    monkeypatch.setattr(f"gateway.recordings.{limit}", 0)
    with pytest.raises(GatewayError, match="larger than 0 MB"):
        readings_in(write(tmp_path, text))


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


@given(
    st.text("aé€°ü½\u2013\x1b\n,1", max_size=12), st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
)
def test_even_a_little_text_is_decoded_as_it_was_written(text, encoding):
    text = f"°{text}" if encoding == "cp1252" else text  # which no text in UTF-8 can start with
    assert text_of(text.encode(encoding)) == text
