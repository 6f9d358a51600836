"""Files in the shapes that real tools export. The readings are invented."""

import gzip
import json
import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from click.testing import CliRunner

from gateway.cli import sensors
from gateway.core.errors import GatewayError
from gateway.recordings import open_recording
from tests.recordings.decoding import UNIX, config_with, readings_in, series_in
from tests.recordings.reading import START, stamp, table, write

HOURS = (0, 3_600, 7_200, 10_800)
WARM, COLD = (20.5, 21.5, 20.25, 22.0), (4.5, 3.5, 5.25, 6.0)


def moment(seconds, form="%Y-%m-%dT%H:%M:%SZ", shift=0):
    return (START + timedelta(seconds=seconds, hours=shift)).strftime(form)


def lines(template, values=WARM, form="%Y-%m-%d %H:%M:%S", shift=0, late=0):
    """A line for each hour. The template has {n}, {time}, {unix} and {value}."""
    return "".join(
        template.format(n=n, time=moment(at + late, form, shift), unix=UNIX + at + late, value=value) + "\n"
        for n, (at, value) in enumerate(zip(HOURS, values, strict=True), 1)
    )


def hourly(values, late=0):
    return [(at + late, value) for at, value in zip(HOURS, values, strict=True)]


ONE_SERIES = {
    "campbell": (
        '"TOA5","Farm","CR6"\n"TIMESTAMP","RECORD","t"\n"TS","RN","Deg C"\n"","","Avg"\n'
        + lines('"{time}",{n},{value}')
    ),
    "hobo": '"Plot Title: 7"\n"#","Date Time, GMT-05:00","t"\n'
    + lines("{n},{time},{value}", form="%m/%d/%y %I:%M:%S %p", shift=-5),
    "hobo connect": "#,Date-Time (EDT),t\n" + lines("{n},{time},{value}", form="%m/%d/%Y %H:%M", shift=-4),
    "netatmo": 'Name;Long\n"A";1.5\nTimestamp;"Timezone : Asia/Tokyo";t\n'
    + lines('{unix};"{time}";{value}', form="%Y/%m/%d %H:%M:%S", shift=9),
    "open-meteo": "latitude,longitude,timezone\n52.5,13.4,Europe/Berlin\n\ntime,t\n"
    + lines("{time},{value}", form="%Y-%m-%dT%H:%M", shift=1),
    "zone above": "Logger,7\nStart,2026-03-01 00:00\nTime zone,UTC+5:30\ntime,t\n"
    + lines("{time},{value}", shift=5.5),
    "zone in a comment": "# Timezone: Asia/Tokyo\ntime,t\n" + lines("{time},{value}", shift=9),
    "zone in cells": "time,t\n" + lines("{time} CET,{value}", shift=1),
    "postgres": "time,t\n" + lines("{time}+02,{value}", shift=2),
    "psql": "        time         |  t\n---------------------+-----\n"
    + lines(" {time} | {value}")
    + "(4 rows)\n",
    "markdown": "| time | t |\n|---|---|\n" + lines("| {time} | {value} |"),
    "thingspeak": "created_at,entry_id,t\n" + lines("{time} UTC,{n},{value}"),
    "hours": "DATETIME,t\n" + lines("{time},{value}", form="%d/%m/%y %H"),
    "date and hour": "date,hour,t\n" + lines("{time},{value}", form="%Y-%m-%d,%H"),
    "date in parts": "No,year,month,day,hour,t\n" + lines("{n},{time},{value}", form="%Y,%m,%d,%H"),
    "compact": "timestamp,t\n" + lines("{time},{value}", form="%Y%m%d%H%M"),
    "compact hours": "MESS_DATUM;t\n" + lines("{time};{value}", form="%Y%m%d%H"),
    "ctime": "time,t\n" + lines("{time},{value}", form="%a %b %d %H:%M:%S UTC %Y"),
    "weatherlink": "Date\tTime\tt\n"
    + lines("{time}\t{value}", form="%m/%d/%y\t%I:%M %p").replace("M\t", "\t"),
    "lined up with tabs": "Time of reading\tt\n" + lines("{time}\t\t{value}"),
    "numpy": "# time t\n" + lines("{unix} {value}"),
    "aligned": "Taken at             t\n" + lines("{time}  {value}"),
    "single spaces": "time t\n" + lines("{time} {value}"),
    "one quoted cell": '"time,t"\n' + lines('"{time},{value}"'),
    "spaced sign": "NO.\ttime\tt\n" + lines("{n}\t{time}\t+ {value}"),
    "json": lines('{{"ts": {unix}, "t": {value}, "id": "a{n}"}}'),
    "newest first": "time,t\n" + "".join(reversed(lines("{time},{value}").splitlines(keepends=True))),
}


@pytest.mark.parametrize("tool", ONE_SERIES)
def test_what_surrounds_the_readings_is_used_or_left_out(tmp_path, tool):
    assert readings_in(write(tmp_path, ONE_SERIES[tool], "data.txt")) == {"t": hourly(WARM)}


def two(template, header, first, second, late=0, turns=False):
    blocks = [lines(template.replace("KEY", first)), lines(template.replace("KEY", second), COLD, late=late)]
    rows = [block.splitlines(keepends=True) for block in blocks]
    return header + "".join(sum(zip(*rows, strict=True), ()) if turns else blocks)


INFLUX_2 = "#group,false\n#datatype,string\n,result,table,_start,_stop,_time,_value,_field,_measurement,bed\n"
RANGE = "2026-03-01T00:00:00Z,2026-04-01T00:00:00Z"
TWO_SERIES = {
    "influx 2": (f",,0,{RANGE},{{time}},{{value}},t,soil,KEY", INFLUX_2, "soil/{}.t"),
    "influx 1": ('t,"bed=KEY",{unix}000000000,{value}', "name,tags,time,value\n", "{}.t"),
    "influx 1, over HTTP": ("soil,,{unix},KEY,{value}", "name,tags,time,bed,t\n", "soil/{}.t"),
    "influx 1, tags as columns": ("t,{unix}000,KEY,{value}", "name,time,bed,value\n", "{}.t"),
    "influx 1, fields": ("soil,bed=KEY,{unix},{value}", "name,tags,time,t\n", "soil/{}.t"),
    "influx lines": ("soil,bed=KEY t={value} {unix}000000000", "# DML\n", "soil/{}.t"),
    "influx 2, pivoted": (
        ",0,{time},soil,KEY,{value}",
        "#group,false,false,true,true,false\n,table,_time,_measurement,bed,t\n",
        "soil/{}.t",
    ),
    "telegraf": ('{{"t": {value}, "tags": {{"bed": "KEY"}}, "timestamp": {unix}}}', "", "{}.t"),
    "adafruit": ("0FKEY{n},{value},KEY,{time} UTC,,", "id,value,feed_id,created_at,lat,lon\n", "{}"),
    "rtl_433": ("{time},TH,KEY,1,CRC,{value}", "time,model,id,channel,mic,t\n", "TH/1/{}.t"),
    "rtl_433 json": ('{{"time": "{time}", "model": "TH", "id": "KEY", "t": {value}}}', "", "TH/{}.t"),
    "any name": ("{time},KEY,t,{value}", "time,bed,sensor,value\n", "{}.t"),
    "type": ("{time},KEY,t,{value}", "time,sensor_id,sensor_type,value\n", "{}"),
    "room": ("{time},KEY,{value}", "time,room,t\n", "{}.t"),
    "no header": ("{time},KEY,{value}", "", "{}"),
}


@pytest.mark.parametrize("late", [0, 7])
@pytest.mark.parametrize("turns", [False, True])
@pytest.mark.parametrize("tool", TWO_SERIES)
def test_whatever_tells_series_apart_is_their_name(tmp_path, tool, turns, late):
    template, header, name = TWO_SERIES[tool]
    found = readings_in(write(tmp_path, two(template, header, "north", "south", late, turns)))
    assert found == {name.format("north"): hourly(WARM), name.format("south"): hourly(COLD, late)}


def test_the_influx_shell_names_each_block_above_it(tmp_path):
    above = "name: soil\ntags: bed={}\ntime                t\n----                -\n"
    blocks = [
        above.format(bed) + lines("{unix}000000000 {value}", each) for bed, each in enumerate([WARM, COLD])
    ]
    found = readings_in(write(tmp_path, "\n".join(blocks), "a.txt"))
    assert found == {"soil/0.t": hourly(WARM), "soil/1.t": hourly(COLD)}


def test_a_secret_is_never_part_of_a_name(tmp_path):
    text = two("{time},{value},t,soil,KEY", "_time,_value,_field,_measurement,token\n", "hunter", "gatherer")
    assert list(readings_in(write(tmp_path, text))) == ["soil.t"]


def test_words_after_a_row_with_no_header_are_a_remark(tmp_path):
    text = f"{stamp(0)} M3 ON Sleeping begin\n{stamp(5)} M3 OFF\n{stamp(9)} T1 21.5\n"
    assert readings_in(write(tmp_path, text, "a.txt")) == {"M3": [(0, "ON"), (5, "OFF")], "T1": [(9, 21.5)]}


def test_an_end_with_no_date_may_be_after_midnight(tmp_path):
    found = readings_in(write(tmp_path, "Date,Start,End,Activity\n2026-03-13,22:00,01:00,sleep\n"))
    assert found == {"sleep": [(-1, "off"), (0, "on"), (10_800, "off")]}


def test_series_are_never_merged_however_many_columns_name_them(tmp_path):
    generator = random.Random(3)
    for _ in range(15):
        names = [(f"p{plot}", tray) for plot in range(generator.randint(2, 3)) for tray in (1, 2)]
        rows = [(stamp(60 * n), *name, generator.random()) for name in names for n in range(120)]
        if generator.random() < 0.5:
            generator.shuffle(rows)
        found = readings_in(write(tmp_path, table("time,plot,tray,level", rows)))
        assert {name: len(each) for name, each in found.items()} == {f"{a}/{b}.level": 120 for a, b in names}


@pytest.mark.parametrize("header", ["time,mode,t", "time,sky,t"])
def test_a_reading_in_words_does_not_split_a_table(tmp_path, header):
    generator = random.Random(1)
    rows = [(stamp(60 * (n // 4)), generator.choice(["a", "b", "c"]), generator.random()) for n in range(200)]
    assert set(readings_in(write(tmp_path, table(header, rows)))) == set(header.split(",")[1:])


def test_a_remark_beside_a_value_does_not_split_a_sensor(tmp_path):
    rows = [(stamp(n), "t", n % 7, ["good", "bad"][n % 2], ["cook", "rest"][n // 20]) for n in range(40)]
    assert list(readings_in(write(tmp_path, table("time,sensor,value,quality,doing", rows)))) == ["t"]


def test_a_second_header_starts_a_table_with_other_columns(tmp_path):
    text = "name,time,t\n" + lines("a,{unix},{value}") + "name,time,u,v\n" + lines("b,{unix},1,{value}", COLD)
    found = readings_in(write(tmp_path, text))
    assert (found["a.t"], found["b.v"]) == (hourly(WARM), hourly(COLD))


def test_a_serial_number_in_the_first_row_alone_names_no_device(tmp_path):
    text = "Time,t,Serial Number\n" + lines("{time},{value}").replace("\n", ",0123\n", 1)
    assert readings_in(write(tmp_path, text))["t"] == hourly(WARM)


def test_a_sensor_called_time_is_no_header(tmp_path):
    text = "time,sensor,value\n" + lines("{time},{value}", ["t,1", "time,2", "t,3", "t,4"])
    assert readings_in(write(tmp_path, text))["t"] == [(0, 1), (7_200, 3), (10_800, 4)]


@pytest.mark.parametrize("zone", ["America/Santiago", "Australia/Lord_Howe", "America/Havana"])
def test_a_year_of_local_times_agrees_with_the_standard_library(tmp_path, zone):
    moments = [START + timedelta(minutes=97 * n) for n in range(5_500)]
    walls = [each.astimezone(ZoneInfo(zone)).replace(fold=0) for each in moments]
    rows = [(wall.strftime("%Y-%m-%d %H:%M"), 0.5) for wall in walls]
    found = readings_in(write(tmp_path, table("time,x", rows)), zone=zone)
    assert [at for at, _ in found["x"]] == [wall.timestamp() - UNIX for wall in walls]


def test_home_assistant_through_influx_keeps_its_entity_ids(tmp_path):
    text = "_time,_value,_field,_measurement,domain,entity_id\n" + lines("{time},{value},value,°C,sensor,den")
    assert series_in(write(tmp_path, text))["sensor.den"].info.entity_id == "sensor.den"


@pytest.mark.parametrize(
    ("cells", "numbers", "unit"),
    [
        (["40 W", "2.04 kW", "900 mW", "1 kW"], [40_000, 2_040_000, 900, 1_000_000], "mW"),
        (["40 W", "2.04 kW", "41 W", "1 kW"], [40, 2_040, 41, 1_000], "W"),
        (["1.5 kW", "2 kW", "1 kW", "3 kW"], [1.5, 2, 1, 3], "kW"),
        (["20 °C", "68 °F", "21°C", "22 °C"], [20, 20, 21, 22], "°C"),
        (["900", "1.5 K", "2.1 Mil", "3"], [900, 1_500, 2_100_000, 3], None),
        (["3 V", "2 A", "4 V", "5 V"], [3, None, 4, 5], "V"),
    ],
)
def test_a_series_has_one_unit(tmp_path, cells, numbers, unit):
    found = series_in(write(tmp_path, "time,x\n" + lines("{time},{value}", cells)))["x"]
    assert (found.readings, found.info.unit) == (hourly(numbers), unit)


def test_units_come_from_headers_unit_rows_and_unit_columns(tmp_path):
    wide = series_in(write(tmp_path, "time,a (kW),b (left),c\n,,,m/s\n" + lines("{time},1,2,{value}")))
    assert [each.info.unit for each in wide.values()] == ["kW", None, "m/s"]
    text = "time,sensor,value,unit\n" + lines("{time},p,{value}", ["5,W", "2,kW", "7,W", "8,W"])
    assert readings_in(write(tmp_path, text)) == {"p": hourly([5, 2_000, 7, 8])}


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


def test_intervals_agree_with_a_second_by_second_count(tmp_path):
    generator = random.Random(8)
    starts = [(generator.randrange(500), generator.choice([4, 17])) for _ in range(60)]
    spells = [(start, start + generator.randint(1, 25), sensor) for start, sensor in starts]
    rows = [(stamp(start), stamp(end), sensor, 1) for start, end, sensor in spells]
    found = series_in(write(tmp_path, "[4] 'Back door'\n\n" + table("Start time,End time,ID,Val", rows)))
    assert (found["4"].info.title, found["4"].info.on_change) == ("Back door", True)
    for sensor in (4, 17):
        for second in range(min(starts)[0], 530):
            is_on = any(start <= second < end and each == sensor for start, end, each in spells)
            state = [word for at, word in found[str(sensor)].readings if at <= second][-1]
            assert state == ("on" if is_on else "off")


def test_intervals_of_activities_states_and_measurements(tmp_path):
    def read(header, *cells):
        rows = [(stamp(0), stamp(5), *cells[0]), (stamp(9), stamp(20), *cells[1])]
        return readings_in(write(tmp_path, table(header, rows)))

    assert read("from,to,activity", ["nap"], ["tea"])["tea"] == [(-1, "off"), (9, "on"), (20, "off")]
    assert read("start,end,sensor,state", ["fan", "low"], ["fan", "high"]) == {
        "fan": [(0, "low"), (5, None), (9, "high"), (20, None)]
    }
    assert read("Start,End,Use (kWh)", [0.5], [0.25]) == {"Use (kWh)": [(0, 0.5), (9, 0.25)]}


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


def test_a_day_in_the_name_completes_times_of_day(tmp_path):
    assert readings_in(write(tmp_path, "time,t\n22:00:05,1.5\n", "2026-03-13.csv")) == {"t": [(5, 1.5)]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_text_may_come_from_windows(tmp_path, encoding):
    text = "Zeit;Küche (°C)\r\n" + lines("{time};{value}\r").replace(".", ",")
    assert readings_in(write(tmp_path, text.encode(encoding))) == {"Küche (°C)": hourly(WARM)}


def test_a_gap_in_aligned_columns_shifts_nothing(tmp_path):
    text = (
        f"Time                 Air temp  Rel. humidity\n{stamp(0)}  20.5      61\n{stamp(9)}            62\n"
    )
    found = readings_in(write(tmp_path, text, "data.txt"))
    assert found == {"Air temp": [(0, 20.5), (9, None)], "Rel. humidity": [(0, 61), (9, 62)]}


@pytest.mark.parametrize(
    "template",
    [
        "{} [INFO ] [openhab.event.ItemStateChangedEvent ] - Item '{}' changed from {} to {}",
        "{} [INFO ] [hab.event.GroupItemStateChangedEvent] - Item '{}' changed from {} to {} through X",
        "{} [INFO ] [openhab.event.ItemStateChangedEvent ] - Item '{}' changed from {} to {} (source: a.b)",
        "{} [vent.ItemStateChangedEvent] - {} changed from {} to {}",
    ],
)
def test_openhab_changes_are_readings_and_commands_are_not(tmp_path, template):
    changes = [(0, "Den", "NULL", "20.5 °C"), (5, "Door", "CLOSED", "OPEN"), (9, "Den", "20.5 °C", "UNDEF")]
    text = f"{stamp(0)}.000 [INFO ] [openhab.event.ItemCommandEvent ] - Item 'Fan' received command ON\n"
    text += "".join(template.format(f"{stamp(at)}.000", *rest) + "\n" for at, *rest in changes)
    found = series_in(write(tmp_path, text, "events.log"))
    assert {name: each.readings for name, each in found.items()} == {
        "Den": [(0, 20.5), (9, None)],
        "Door": [(0, "CLOSED"), (5, "OPEN")],
    }
    assert found["Den"].info.unit == "°C"


def test_json_lines_may_nest_and_gain_names(tmp_path):
    records = [{"time": UNIX, "air": {"t": 1.5}}, {"time": UNIX + 1, "air": {"t": None}, "door": True}]
    found = readings_in(write(tmp_path, "\n".join(map(json.dumps, records)), "a.jsonl"))
    assert found == {"air.t": [(0, 1.5), (1, None)], "door": [(0, None), (1, "True")]}


def test_settings_overrule_every_guess(tmp_path):
    path = write(tmp_path, "a,b,c,d\nsent,taken,who,what\n" + lines("2020-01-01,{time},007,{value}"))
    given = {"header_line": 2, "time_column": "TAKEN", "sensor_column": "who", "value_column": "4"}
    assert readings_in(path, **given) == {"007": hourly(WARM)}
    assert list(readings_in(path, **given, layout="wide")) == ["007.what"]
    with pytest.raises(GatewayError, match=r"no column 'when'\. Its columns are: sent, taken, who, what"):
        readings_in(path, header_line=2, time_column="when")


def test_the_list_of_sensors_comes_with_what_was_left_out(tmp_path):
    path = write(tmp_path, "time,t\n" + lines("{time},{value}") + "Total,84\n")
    result = CliRunner().invoke(sensors.command, ["--file", path, "--time-column", "1"])
    [how], warning = result.stderr.splitlines(), result.stdout.splitlines()[-1]
    assert how.startswith("Read data.csv as a wide table")
    assert "1 of 5 rows have no readable time" in warning


def test_one_line_says_how_a_file_was_read(tmp_path):
    path = write(tmp_path, "when,room,sensor,value\n13/03/2026 22:00,den,t,1.5\n")
    assert open_recording(path, config_with("Europe/Oslo")).files.how_read == (
        "Read data.csv as a long table (CSV): times from 'when', day first, in Europe/Oslo; "
        "sensors named by 'room', 'sensor'; values from 'value'."
    )
