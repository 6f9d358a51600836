import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from gateway.core.errors import GatewayError
from gateway.recordings import open_recording
from tests.recordings.decoding import UNIX, config_with, readings_in
from tests.recordings.reading import START, Read, stamp, table, write
from tests.recordings.samples import (
    HOURS,
    ROW,
    WARM,
    hourly,
    lines,
    moment,
)

TIMES_OF_ONE_SERIES = {
    "a packed clock": "Date,Time,t\n" + lines(ROW, form="%Y-%m-%d,%-H%M"),
    "a packed date": "Date,Time,t\n" + lines(ROW, form="%Y%m%d,%H:%M:%S"),
    "dots in both": "date,time,t\n" + lines(ROW, form="%d.%m.%y,%H.%M"),
    "a column for AM and PM": "Date,Time,Half,t\n" + lines(ROW, form="%m/%d/%Y,%I:%M,%p"),
    "the clock first": "ts,t\n" + lines(ROW, form="%H:%M:%S %d/%m/%Y"),
    "dashes in the clock": "ts,t\n" + lines(ROW, form="%Y-%m-%d_%H-%M-%S"),
    "a web server's": "ts,t\n" + lines(ROW, form="%d/%b/%Y:%H:%M:%S"),
    "Java's": "ts,t\n" + lines(ROW, form="%Y-%m-%dT%H:%M+01:00[Europe/Paris]", shift=1),
    "a German month": "Zeit,t\n" + lines(ROW, form="%d. Mär %Y %H:%M"),
    "a Japanese date": "日時,t\n" + lines(ROW, form="%Y年%-m月%-d日 %-H:%M"),
    "two commented headers": "#YY  MM DD hh mm t\n#yr  mo dy hr mn degC\n"
    + lines("{time}  {value}", form="%Y %m %d %H %M"),
    "a commented header and a gap": "# YYYYMMDD,HH,t\n\n" + lines(ROW, form="%Y%m%d,%-H"),
    "an offset above": "# UTC offset: -05:00\ntime,t\n" + lines(ROW, shift=-5),
    "an offset in brackets": "Time (+02:00),t\n" + lines(ROW, shift=2),
    "a zone with a summer time": "Time (CET/CEST),t\n" + lines(ROW, shift=1),
    "a column of zones": "time,tz,t\n" + lines("{time},EST,{value}", shift=-5),
    "a time that stands still": "reset_time,time,t\n" + lines("2025-01-01 00:00,{time},{value}"),
    "a time with gaps": "last_changed,last_updated,t\n"
    + lines(",{time},{value}").replace(",", "2025-01-01,", 1),
    "quoted names between spaces": '"time" "t"\n' + lines('"{n}" {time} {value}'),
    "times across": f"id,unit,{','.join(map(moment, HOURS))}\nt,W,{','.join(map(str, WARM))}\n",
    "a logger's events": "time,t,Host Connected\n" + lines("{time},{value},").replace(",\n", ",Logged\n", 1),
}


def test_an_end_with_no_date_may_be_after_midnight(tmp_path):
    found = readings_in(write(tmp_path, "Date,Start,End,Activity\n2026-03-13,22:00,01:00,sleep\n"))
    assert found == {"sleep": [(-1, "off"), (0, "on"), (10_800, "off")]}


@pytest.mark.parametrize("zone", ["America/Santiago", "Australia/Lord_Howe", "America/Havana"])
def test_a_year_of_local_times_agrees_with_the_standard_library(tmp_path, zone):
    moments = [START + timedelta(minutes=97 * n) for n in range(5_500)]
    walls = [each.astimezone(ZoneInfo(zone)).replace(fold=0) for each in moments]
    rows = [(wall.strftime("%Y-%m-%d %H:%M"), 0.5) for wall in walls]
    found = readings_in(write(tmp_path, table("time,x", rows)), zone=zone)
    assert [at for at, _ in found["x"]] == [wall.timestamp() - UNIX for wall in walls]


def test_a_header_settles_the_order_of_day_and_month(tmp_path):
    for order, day in (("dd/mm/yyyy", "2026-04-03"), ("MM/DD/YYYY", "2026-03-04")):
        [(at, _)] = readings_in(write(tmp_path, f"Time({order}),x\n03/04/2026 22:00,1.5\n"))["x"]
        assert moment(at, "%Y-%m-%d") == day


@pytest.mark.parametrize("minutes", [10, 60])
@pytest.mark.parametrize("direction", [1, -1])
def test_the_hour_that_comes_twice_keeps_its_order(tmp_path, minutes, direction):
    first, zone = datetime(2026, 10, 24, 22, tzinfo=UTC), ZoneInfo("Europe/Berlin")
    moments = [first + timedelta(minutes=minutes * n) for n in range(300 // minutes + 1)]
    rows = [(each.astimezone(zone).strftime("%Y-%m-%d %H:%M"), n + 0.5) for n, each in enumerate(moments)]
    found = readings_in(write(tmp_path, table("time,x", rows[::direction])), zone="Europe/Berlin")
    assert found["x"] == [(each.timestamp() - UNIX, n + 0.5) for n, each in enumerate(moments)]


def test_a_day_in_the_name_completes_times_of_day(tmp_path):
    assert readings_in(write(tmp_path, "time,t\n22:00:05,1.5\n", "2026-03-13.csv")) == {"t": [(5, 1.5)]}


def test_a_run_of_days_settles_the_order_of_day_and_month(tmp_path):
    rows = [(f"04/0{day}/2026 {hour}:00", 1) for day in (1, 2) for hour in (6, 12, 18)]
    times = Read(write(tmp_path, table("time,x", rows))).times
    assert times[-1] - times[0] == 36 * 3_600


def test_unix_times_need_no_known_name(tmp_path):
    rows = [(int(START.timestamp()) + 60 * n, n % 2) for n in range(3)]
    assert Read(write(tmp_path, table("t,door", rows))).times == [0, 60, 120]


@pytest.mark.parametrize("shape", TIMES_OF_ONE_SERIES)
def test_the_times_are_found(tmp_path, shape):
    assert readings_in(write(tmp_path, TIMES_OF_ONE_SERIES[shape], "a.txt")) == {"t": hourly(WARM)}


def test_the_order_of_a_date_may_be_in_another_languages_letters(tmp_path):
    [first, _] = readings_in(write(tmp_path, "Datum (TT/MM/JJJJ),t\n01/02/1970,1\n01/03/1970,2\n"))["t"]
    assert first[0] + UNIX == 31 * 86_400


def test_columns_that_each_have_their_own_times_are_refused(tmp_path):
    path = write(tmp_path, "Time A,A,Time B,B\n" + lines("{time},{value},2025-01-0{n} 00:00,1"))
    with pytest.raises(GatewayError, match="each the times of other columns"):
        readings_in(path)


def test_times_that_cannot_be_read_are_pointed_out(tmp_path):
    recording = open_recording(write(tmp_path, "time,t\n" + lines("week {n} day 2,{value}")), config_with())
    assert "'week 1 day 2' under 'time'" in recording.files.warnings[0]


@pytest.mark.parametrize("minutes", [20, 60])
@pytest.mark.parametrize("order", ["as they happened", "by wall clock", "by sensor"])
def test_each_sensor_of_a_long_table_passes_twice_through_the_hour(tmp_path, minutes, order):
    first, zone = datetime(2026, 11, 1, 3, tzinfo=UTC), ZoneInfo("America/Chicago")
    moments = [first + timedelta(minutes=minutes * n) for n in range(420 // minutes)]
    rows = [(f"{at.astimezone(zone):%F %R}", name, n + 0.5) for n, at in enumerate(moments) for name in "ab"]
    rows.sort(key=lambda row: {"by wall clock": row[0], "by sensor": row[1]}.get(order, ""))
    expected = [(at.timestamp() - UNIX, n + 0.5) for n, at in enumerate(moments)]
    assert readings_in(write(tmp_path, table("time,sensor,value", rows)), zone=zone.key) == {
        "a": expected,
        "b": expected,
    }


@pytest.mark.parametrize(
    ("form", "order"), [("%y-%b-%d", "ymd"), ("%d-%b-%y", "dmy"), ("%d-%b-%y", "mdy"), ("%b %d %Y", "ymd")]
)
def test_the_stated_order_holds_for_a_date_with_a_named_month(tmp_path, form, order):
    path = write(tmp_path, "time,t\n" + lines(ROW, form=f"{form} %H:%M"))
    assert readings_in(path, date_order=order) == {"t": hourly(WARM)}


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Period,t", "{0:%F %R} to {1:%F %R},{2}"),
        ("Period,t", "{0:%d.%m.%Y %R} - {1:%R},{2}"),
        ("Period,t", "{0:%F %R}-{1:%R},{2}"),
        ("Date,Slot,t", "{0:%F},{0:%R}-{1:%R},{2}"),
        ("Date,Slot,t", "{0:%F},{0:%R} - {1:%R},{2}"),
    ],
)
def test_a_range_of_time_counts_from_its_start(tmp_path, header, row):
    starts = [(START + timedelta(seconds=at), value) for at, value in hourly(WARM)]
    text = "\n".join([header, *(row.format(at, at + timedelta(hours=1), value) for at, value in starts)])
    assert readings_in(write(tmp_path, text)) == {"t": hourly(WARM)}


@pytest.mark.parametrize("name", ["time", "time (s)"])
def test_numbers_that_may_be_days_or_seconds_need_a_flag(tmp_path, name):
    path = write(tmp_path, f"{name},t\n46094,1.5\n46096,2.5\n")
    with pytest.raises(GatewayError, match=r"spreadsheet's days, or seconds.*--time-column"):
        readings_in(path)
    assert readings_in(path, time_column=name)["t"] == [(-22 * 3_600, 1.5), (26 * 3_600, 2.5)]
    assert not open_recording(path, config_with(time_column="0")).timed


def test_a_spreadsheets_days_are_known_by_their_fractions(tmp_path):
    text = "time,t\n" + "".join(
        f"{46_094 + (22 + at / 3_600) / 24:.8f},{value}\n" for at, value in hourly(WARM)
    )
    assert readings_in(write(tmp_path, text)) == {"t": hourly(WARM)}


def test_a_reading_with_time_in_its_name_is_not_taken_for_days(tmp_path):
    counts = (41_000, 39_500, 52_250, 47_125)
    assert readings_in(write(tmp_path, "time,pulse_time\n" + lines(ROW, counts))) == {
        "pulse_time": hourly(counts)
    }


def test_iso_times_of_any_precision_and_zone_agree_with_the_standard_library(tmp_path):
    generator = random.Random(6)
    for endings in (["Z"], ["-03:30"], ["Z", "+01:00"], ["", "Z"], ["+01:00", "+02:00"]):
        fractions = ["", ".5", ".250", ".125000"]
        cells = [
            f"{stamp(7_201 * n)}{generator.choice(fractions)}{generator.choice(endings)}" for n in range(50)
        ]
        moments = [datetime.fromisoformat(cell) for cell in cells]
        expected = [at.replace(tzinfo=at.tzinfo or UTC).timestamp() - UNIX for at in moments]
        found = readings_in(write(tmp_path, table("time,x", [(cell, 0.5) for cell in cells])))
        assert [at for at, _ in found["x"]] == expected
