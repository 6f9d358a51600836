"""Tables whose times, spells or series are not where a tidy export has them. The readings are invented."""

import sqlite3
from contextlib import closing

import openpyxl
import pytest

from gateway.core.errors import GatewayError
from gateway.recordings import open_recording
from tests.recordings.decoding import SHOP, UNIX, baskets_in, config_with, readings_in, series_in
from tests.recordings.reading import write
from tests.recordings.test_exports import COLD, HOURS, WARM, hourly, lines, moment

ROW = "{time},{value}"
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


def both(row, other=None):
    return lines(row.replace("@", "a")) + lines((other or row).replace("@", "b"), COLD)


SIDE_BY_SIDE = "".join(f"{moment(at)},{a},{b}\n" for at, a, b in zip(HOURS, WARM, COLD, strict=True))
TWO_SERIES = {
    "groups above the names": (",a,b\ntime,t,t\n" + SIDE_BY_SIDE, "{}.t"),
    "German names": ("Zeit;Messstelle;Wert\n" + both("{time};@;{value}"), "{}"),
    "Unix times in the middle": (both("@,{unix},{value}"), "{}"),
    "tabs and spaces": (both("{time}\t@ {value}", "{time}\t@\t{value}"), "{}"),
    "descriptions": (both("{time}\t@\tHall\t{value}\tThermometer"), "{}"),
    "a domain": ("name,time,domain,entity_id,value\n" + both("W,{unix},sensor,@,{value}"), "sensor.{}"),
    "the recorder's columns": (
        "entity_id,state,attributes,old_state_id,last_updated\n" + both("sensor.@,{value},{{}},{n},{time}"),
        "sensor.{}",
    ),
    "a reading that is a name": (
        "time,event,reading,value\n" + both("{time},@: {value},@,{value}"),
        "{}",
    ),
}


@pytest.mark.parametrize("shape", TWO_SERIES)
def test_two_series_keep_apart(tmp_path, shape):
    text, name = TWO_SERIES[shape]
    found = readings_in(write(tmp_path, text, "a.txt"))
    assert found == {name.format("a"): hourly(WARM), name.format("b"): hourly(COLD)}


@pytest.mark.parametrize(
    ("header", "labels", "gap", "names"),
    [
        ("greenhouse,t", ("north", "south"), 9, {"north.t", "south.t"}),
        ("channel,t", (1, 2), 9, {"1.t", "2.t"}),
        ("node,t", (0, 1), 0, {"0.t", "1.t"}),
        ("sensor,t", (0, 1), 0, {"sensor", "t"}),
        ("what,value", ("north", "south"), 0, {"north", "south"}),
        ("wind,t", ("north", "south"), 0, {"wind", "t"}),
        ("mode,t", ("heat", "idle"), 9, {"mode", "t"}),
    ],
)
def test_labels_that_take_turns_name_series_if_the_readings_agree(tmp_path, header, labels, gap, names):
    rows = (f"{moment(60 * n)},{labels[n % 2]},{20.5 + n / 8 + gap * (n % 2)}\n" for n in range(20))
    assert set(readings_in(write(tmp_path, f"time,{header}\n" + "".join(rows)))) == names


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("start,duration,sensor\n", "{0},90,fan"),
        ("start,Duration (min),sensor\n", "{0},1.5,fan"),
        ("sensor,start,duration\n", "fan,{0},0 days 00:01:30"),
        ("sensor,start,duration\n", "fan,{0},1m 30s"),
        ("thing,switched_on,switched_off\n", "fan,{0},{1}"),
        ("Gerät,Beginn,Ende\n", "fan,{0},{1}"),
        ("from,to,sensor,state\n", "{0},{1},fan,running"),
        ("Start time\tEnd time\tActivity\n", "{0}\t \t{1}\t\tfan\t"),
        ("start,end\n", "{0},{1}"),
        ("", "{0},{1},fan,1"),
    ],
)
def test_a_spell_is_on_for_as_long_as_it_lasts(tmp_path, header, row):
    text = header + "".join(row.format(moment(at), moment(at + 90)) + "\n" for at in HOURS)
    spells = [change for at in HOURS for change in ((at, "on"), (at + 90, "off"))]
    assert readings_in(write(tmp_path, text, "fan.csv")) == {"fan": [(-1, "off"), *spells]}


def test_an_attribute_that_takes_turns_does_not_split_its_entity(tmp_path):
    rows = (f"climate.a,heat,{moment(n)},{('idle', 'heating')[n % 2]}\n" for n in range(8))
    path = write(tmp_path, "entity_id,state,last_changed,hvac_action\n" + "".join(rows))
    assert set(readings_in(path)) == {"climate.a", "climate.a.hvac_action"}


def test_depths_with_fractions_name_series(tmp_path):
    text = "time,depth,t\n" + lines("{time},0.1,{value}") + lines("{time},0.5,{value}", COLD)
    assert readings_in(write(tmp_path, text)) == {"0.1.t": hourly(WARM), "0.5.t": hourly(COLD)}


def test_a_grid_of_switches_is_a_table_and_not_numbered_items(tmp_path):
    found = readings_in(write(tmp_path, "0 0 1\n0 1 1\n1 1 0\n", "a.txt"))
    assert [value for _, value in found["column2"]] == [0, 1, 1]


def test_a_date_in_words_starts_a_row_and_not_a_basket(tmp_path):
    text = "".join(lines(f'"{{time}}",{name},on', form="%B %d, %Y at %I:%M%p") for name in "ab")
    assert set(readings_in(write(tmp_path, text))) == {"a", "b"}


def test_times_that_cannot_be_read_are_pointed_out(tmp_path):
    recording = open_recording(write(tmp_path, "time,t\n" + lines("week {n} day 2,{value}")), config_with())
    assert "'week 1 day 2' under 'time'" in recording.files.warnings[0]


def sheet(tmp_path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    return tmp_path / "a.xlsx"


def test_a_sheet_may_have_merged_groups_or_hold_baskets(tmp_path):
    grouped = [
        [None, "a", None, "b"],
        ["time", "t", "u", "t", "u"],
        *([moment(at), 1, 2, 3, 4] for at in HOURS),
    ]
    assert set(readings_in(sheet(tmp_path, grouped))) == {"a.t", "a.u", "b.t", "b.u"}
    assert baskets_in(sheet(tmp_path, map(sorted, SHOP))) == SHOP


def test_pandass_two_levels_of_names_are_joined(tmp_path):
    path = write(tmp_path, ",a,a,b,b\n,t,u,t,u\ntime,,,,\n" + lines("{time},1,2,{value},4"))
    found = readings_in(path)
    assert (set(found), found["b.t"]) == ({"a.t", "a.u", "b.t", "b.u"}, hourly(WARM))


def test_an_id_that_was_written_twice_is_still_no_sensor(tmp_path):
    rows = (f"{moment(n)},{max(n, 1)},{'ab'[n % 2]},{n}.5\n" for n in range(30))
    assert set(readings_in(write(tmp_path, "time,message_id,sensor,value\n" + "".join(rows)))) == {"a", "b"}


def test_a_fill_value_is_no_duration(tmp_path):
    path = write(tmp_path, "start,duration,sensor\n" + lines("{time},4294967295,fan"))
    assert readings_in(path)["fan"][1:3] == [(0, "on"), (0.5, "off")]


def test_a_duration_beside_a_plain_time_is_a_reading(tmp_path):
    path = write(tmp_path, "time,host,duration\n" + both("{time},@,{value}"))
    assert readings_in(path)["a.duration"] == hourly(WARM)


def test_a_unit_may_be_spelt_out_or_serve_a_whole_row(tmp_path):
    spelt = series_in(write(tmp_path, "time,Temperature_Fahrenheit\n" + lines(ROW)))
    shared = series_in(write(tmp_path, "time,sensor,unit,min,max\n" + both("{time},@,kW,1,{value}")))
    assert [each.info.unit for each in (*spelt.values(), *shared.values())] == ["°F", *["kW"] * 4]


def test_a_short_number_in_a_files_name_is_a_date_only_if_the_file_starts_on_it(tmp_path):
    for day in (0, 1):
        text = "time,t\n" + lines(ROW, shift=24 * day)
        write(tmp_path, text, f"shed-{moment(0, '%y%m%d', 24 * day)}.csv")
        write(tmp_path, text, f"probe-21051{day}.csv")
    assert set(readings_in(tmp_path)) == {"shed.t", "probe-210510.t", "probe-210511.t"}


@pytest.mark.parametrize("time_column", ["last_updated", "last_updated_ts"])
def test_an_older_recorder_is_read(tmp_path, time_column):
    with closing(sqlite3.connect(tmp_path / "a.db")) as database, database:
        database.execute(f"CREATE TABLE states (entity_id, state, attributes, {time_column})")
        for at, value in hourly(WARM):
            time = UNIX + at if time_column.endswith("ts") else moment(at, "%Y-%m-%d %H:%M:%S.%f")
            row = ("sensor.den", str(value), '{"unit_of_measurement": "°C"}', time)
            database.execute("INSERT INTO states VALUES (?, ?, ?, ?)", row)
    found = series_in(tmp_path / "a.db", zone="Asia/Tokyo")["sensor.den"]
    assert (found.info.unit, found.readings) == ("°C", hourly(WARM))


def basket_lines(line, width=0, padding=""):
    padded = (
        [*sorted(basket, reverse=n == 2), *[padding] * (width - len(basket))] for n, basket in enumerate(SHOP)
    )
    return "".join(line.format(n=n, items=",".join(items)) + "\n" for n, items in enumerate(padded, 1))


ITEMS = ("tea", "jam", "oats", "figs")
BASKETS = {
    "after a date": basket_lines("2026-03-1{n},{items}"),
    "after a label": basket_lines("T{n}: {items}"),
    "padded": ",0,1,2\n" + basket_lines("{n},{items}", 3, "NaN"),
    "below one name": "Products\n" + basket_lines('"{items}"'),
    "one-hot with times": f"receipt,time,{','.join(ITEMS)}\n"
    + "".join(
        f"{n},{moment(n)},{','.join(str(int(i in each)) for i in ITEMS)}\n" for n, each in enumerate(SHOP)
    ),
}


@pytest.mark.parametrize("shape", BASKETS)
def test_what_stands_around_a_basket_is_no_item(tmp_path, shape):
    found = baskets_in(write(tmp_path, BASKETS[shape]))
    assert [{item for item in basket if not item.startswith("clock.")} for basket in found] == SHOP


def test_spmfs_turns_are_no_items(tmp_path):
    assert baskets_in(write(tmp_path, "1 2|1\n2 3 4|2\n", "a.txt")) == [{"1", "2"}, {"2", "3", "4"}]
