import random

import pytest

from gateway.core.errors import GatewayError
from gateway.recordings import open_recording
from tests.recordings.decoding import config_with, readings_in
from tests.recordings.reading import Read, stamp, write
from tests.recordings.samples import (
    CLEAN,
    COLD,
    ONE_SERIES,
    WARM,
    hourly,
    lines,
)


@pytest.mark.parametrize("tool", ONE_SERIES)
def test_what_surrounds_the_readings_is_used_or_left_out(tmp_path, tool):
    assert readings_in(write(tmp_path, ONE_SERIES[tool], "data.txt")) == {"t": hourly(WARM)}


def test_words_after_a_row_with_no_header_are_a_remark(tmp_path):
    text = f"{stamp(0)} M3 ON Sleeping begin\n{stamp(5)} M3 OFF\n{stamp(9)} T1 21.5\n"
    assert readings_in(write(tmp_path, text, "a.txt")) == {"M3": [(0, "ON"), (5, "OFF")], "T1": [(9, 21.5)]}


def test_a_second_header_starts_a_table_with_other_columns(tmp_path):
    text = "name,time,t\n" + lines("a,{unix},{value}") + "name,time,u,v\n" + lines("b,{unix},1,{value}", COLD)
    found = readings_in(write(tmp_path, text))
    assert (found["a.t"], found["b.v"]) == (hourly(WARM), hourly(COLD))


def test_a_sensor_called_time_is_no_header(tmp_path):
    text = "time,sensor,value\n" + lines("{time},{value}", ["t,1", "time,2", "t,3", "t,4"])
    assert readings_in(write(tmp_path, text))["t"] == [(0, 1), (7_200, 3), (10_800, 4)]


def test_one_line_says_how_a_file_was_read(tmp_path):
    path = write(tmp_path, "when,room,sensor,value\n13/03/2026 22:00,den,t,1.5\n")
    assert open_recording(path, config_with("Europe/Oslo")).files.how_read == (
        "Read data.csv as a long table (CSV): times from 'when', day first, in Europe/Oslo; "
        "sensors named by 'room', 'sensor'; values from 'value'."
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no data"),
        ("time,x\n", "no rows"),
        ("time,x\n01/02/2026,1\n01/03/2026,2\n", "recordings.date_order"),
        ('time,x\n2026-03-13,"1,234"\n', "recordings.decimal"),
        ("time,x\n2026-03-13,1,5\n2026-03-14,2,5\n", "3 cells under 2"),
        ('time,x\n2026-03-13,"1.5\n2026-03-14,2.5\n', "never closed"),
        ("time,x\n2026-03-13,1\n".encode("utf-16-le"), "UTF-8"),
        ('[\n{"a": 1},\n{"a"', "broken JSON at line 3"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(GatewayError, match=cause):
        Read(write(tmp_path, text))


def test_the_settings_settle_a_doubt(tmp_path):
    path = write(tmp_path, 'time,x\n03/04/2026,"1,234"\n')
    read = Read(path, recordings={"date_order": "dmy", "decimal": ","})
    assert (read.times, read.rows) == ([20 * 86_400 + 7_200], [{"x=1..2"}])


def test_what_is_left_out_is_said(tmp_path):
    read = Read(write(tmp_path, CLEAN + "soon,1,on\n2026-03-15 00:00,1,5,on\n2026-03-16 00:00,high,on\n"))
    assert read.rows[2:] == [{"door=on"}]
    assert all(words in read.warnings for words in ("no readable time", "too many cells", "text among"))
    assert read.recording.counters()["messages"] == {
        "received": 5,
        "accepted": 3,
        "skipped": 0,
        "rejected": 2,
    }


def test_pandass_two_levels_of_names_are_joined(tmp_path):
    path = write(tmp_path, ",a,a,b,b\n,t,u,t,u\ntime,,,,\n" + lines("{time},1,2,{value},4"))
    found = readings_in(path)
    assert (set(found), found["b.t"]) == ({"a.t", "a.u", "b.t", "b.u"}, hourly(WARM))


def test_columns_with_one_name_are_numbered(tmp_path):
    found = readings_in(write(tmp_path, "time,t,t,t 2\n" + lines("{time},1,{value},3")))
    assert (list(found), found["t 3"]) == (["t", "t 3", "t 2"], hourly(WARM))


def test_times_of_day_are_not_taken_for_sensors(tmp_path):
    path = write(tmp_path, "Date,00:00,08:00,16:00\n2026-03-13,1.5,2.5,3.5\n2026-03-14,1.5,2.5,3.5\n")
    with pytest.raises(GatewayError, match=r"columns are times of day.*--layout wide"):
        readings_in(path)
    assert list(readings_in(path, layout="wide")) == ["00:00", "08:00", "16:00"]


def test_lines_that_are_split_at_once_agree_with_the_csv_module(tmp_path, monkeypatch):
    generator = random.Random(9)
    odd = [
        "",
        ",,",
        "time,t,door",
        "{},1",
        "{},1,on,extra",
        "{},,",
        '{},"2.5","o\nn"',
        "# note",
        "{},high,off",
    ]
    for _ in range(6):
        rows = [generator.choice(odd) if generator.random() < 0.03 else "{},0.5,on" for _ in range(700)]
        text = "time,t,door\n" + "\n".join(row.format(stamp(n)) for n, row in enumerate(rows))
        with monkeypatch.context() as patch:
            patch.setattr("gateway.recordings.table.PlainLines.columns", lambda *_: None)
            by_rows = readings_in(write(tmp_path, text))
        with monkeypatch.context() as patch:
            patch.setattr(
                "gateway.recordings.formats.spreadsheets._CHARACTERS_A_CHUNK", generator.randint(1, 400)
            )
            assert readings_in(write(tmp_path, text)) == by_rows
