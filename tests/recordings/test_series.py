import random

import pytest

from gateway.core.errors import GatewayError
from tests.recordings.decoding import readings_in, series_in
from tests.recordings.reading import Read, stamp, table, write
from tests.recordings.samples import (
    HOURS,
    WARM,
    both,
    hourly,
    lines,
    moment,
)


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


def test_a_file_with_too_many_sensors_is_refused(tmp_path):
    path = write(tmp_path, table("time,sensor,value", [(stamp(0), name, 1) for name in "abc"]))
    with pytest.raises(GatewayError, match="max_sensors"):
        Read(path, items={"max_sensors": 2})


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


def test_a_fill_value_is_no_duration(tmp_path):
    path = write(tmp_path, "start,duration,sensor\n" + lines("{time},4294967295,fan"))
    assert readings_in(path)["fan"][1:3] == [(0, "on"), (0.5, "off")]


def test_a_duration_beside_a_plain_time_is_a_reading(tmp_path):
    path = write(tmp_path, "time,host,duration\n" + both("{time},@,{value}"))
    assert readings_in(path)["a.duration"] == hourly(WARM)


def test_names_that_differ_only_in_case_are_pointed_out(tmp_path):
    path = write(tmp_path, table("time,sensor,value", [(stamp(0), "Shed", 1.5), (stamp(9), "shed", 2.5)]))
    assert "'Shed' and 'shed' differ only in case" in Read(path).warnings


def test_the_files_of_one_device_are_converted_to_one_unit(tmp_path):
    write(tmp_path, f"time,p\n{stamp(0)},40 W\n", "pump-2026-03-13.csv")
    write(tmp_path, f"time,p\n{stamp(86_400)},2 kW\n", "pump-2026-03-14.csv")
    found = series_in(tmp_path)["pump.p"]
    assert (found.info.unit, found.readings) == ("W", [(0, 40), (86_400, 2_000)])


def test_every_column_and_file_that_is_left_out_is_listed(tmp_path):
    write(tmp_path, "time,,serviced,spare,t\n" + lines("{time},x,2025-01-01,,{value}"), "shed.csv")
    write(tmp_path, "not a recording", "shed.xls")
    assert {each["topic"]: each["reason"] for each in Read(tmp_path).recording.counters()["problems"]} == {
        "column2": "a column with no name",
        "serviced": "another column of times",
        "spare": "an empty column",
        "shed.xls": "a file of another kind",
    }
