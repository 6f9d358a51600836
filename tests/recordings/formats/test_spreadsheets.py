import pytest

from gateway.core.errors import GatewayError
from tests.recordings.decoding import SHOP, UNIX, baskets_in, readings_in
from tests.recordings.reading import Read, stamp, write
from tests.recordings.samples import (
    CLEAN,
    HOURS,
    READINGS,
    gzip_file,
    hourly,
    lines,
    moment,
    parquet_file,
    sheet,
    workbook_file,
)


def test_a_gap_in_aligned_columns_shifts_nothing(tmp_path):
    text = (
        f"Time                 Air temp  Rel. humidity\n{stamp(0)}  20.5      61\n{stamp(9)}            62\n"
    )
    found = readings_in(write(tmp_path, text, "data.txt"))
    assert found == {"Air temp": [(0, 20.5), (9, None)], "Rel. humidity": [(0, 61), (9, 62)]}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Pump report\nExported,2026-03-15\n\n" + CLEAN + ",,\nTotal,1198,\n",
        "# from the logger\n" + CLEAN.replace("door\n", "door\n,l/min,\n"),
        CLEAN.replace("on\n", "on\ntime,flow,door\n"),
        "Date;Time;flow;door;;\n13/03/2026;22.00.00;1.200,5;ON;;\n14/03/2026;13.30.00;-2,5;OFF;;\n;;;;;\n",
        'when,flow,door\n3/14/26 1:30 PM,(2.5),false\n3/13/26 10:0:0 PM,"1,200.5",true\n',
        "sep=|\ndoor|flow|at\non|1200.5 l|13 Mar 2026 22:00\noff|\u22122.5 l|March 14, 2026 13:30\n",
        "t\tflow\tdoor\n2026-03-13T23:00:00+01:00\t1200.5\ton\n2026-03-14T13:30:00.000Z\t-2.5\toff\n",
        f"ts,flow,door\n{UNIX}000,1200.5,on\n{UNIX + 55_800}000,-2.5,off\n",
        "date,flow,door\n46094.9166667,1200.5,on\n46095.5625,-2.5,off\n",
        '"time","flow","door"\n"1","2026-03-13 22:00"," 1200.5","on"\n"2","2026-03-14 13:30","-2.5","off"\n',
        ",time,flow,door,token,rssi\n0,2026-03-13 22:00,1200.5,on,a,-1\n1,2026-03-14 13:30,-2.5,off,b,-2\n",
    ],
)
def test_ways_of_saving_a_wide_file_give_the_same_transactions(tmp_path, text):
    read = Read(write(tmp_path, text))
    assert read.times == [0, 55_800]
    assert read.with_clock == [
        {"flow=1000..2000", "door=on", "clock.daypart=evening", "clock.day=weekday"},
        {"flow=-5..-2", "door=off", "clock.daypart=afternoon", "clock.day=weekend"},
    ]


def test_columns_may_be_set_apart_by_spaces(tmp_path):
    read = Read(write(tmp_path, "date time  flow\n2026-03-13 22:00  2.5\n", "log.txt"))
    assert (read.times, read.rows) == ([0], [{"flow=2..5"}])


def test_a_sheet_may_have_merged_groups_or_hold_baskets(tmp_path):
    grouped = [
        [None, "a", None, "b"],
        ["time", "t", "u", "t", "u"],
        *([moment(at), 1, 2, 3, 4] for at in HOURS),
    ]
    assert set(readings_in(sheet(tmp_path, grouped))) == {"a.t", "a.u", "b.t", "b.u"}
    assert baskets_in(sheet(tmp_path, map(sorted, SHOP))) == SHOP


def test_a_programs_log_is_refused_with_its_cause(tmp_path):
    path = write(tmp_path, lines('{time} MQT: tele/den/SENSOR = {{"t":{value},"h":4}}'), "a.log")
    with pytest.raises(GatewayError, match="program's log"):
        readings_in(path)


@pytest.mark.parametrize("make", [workbook_file, parquet_file, gzip_file])
def test_a_table_reads_the_same_from_any_container(tmp_path, make):
    assert readings_in(make(tmp_path)) == {"t": READINGS}


@pytest.mark.parametrize("gap", ["\t", " "])
def test_a_csv_file_of_whole_numbers_may_be_set_apart_by_white_space(tmp_path, gap):
    counts = (48, 51, 50, 47)
    assert readings_in(write(tmp_path, lines(f"{{unix}}{gap}{{value}}", counts))) == {
        "column2": hourly(counts)
    }
