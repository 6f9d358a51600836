import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.core.errors import GatewayError
from tests.ingest.feeding import Feed
from tests.recordings.reading import START, Read, stamp, table, write

CLEAN = "time,flow,door\n2026-03-13 22:00:00,1200.5,on\n2026-03-14 13:30:00,-2.5,off\n"
UNIX = int(START.timestamp())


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


def test_columns_may_be_set_apart_by_spaces(tmp_path):
    read = Read(write(tmp_path, "date time  flow\n2026-03-13 22:00  2.5\n", "log.txt"))
    assert (read.times, read.rows) == ([0], [{"flow=2..5"}])


def test_a_file_with_too_many_sensors_is_refused(tmp_path):
    path = write(tmp_path, table("time,sensor,value", [(stamp(0), name, 1) for name in "abc"]))
    with pytest.raises(GatewayError, match="max_sensors"):
        Read(path, items={"max_sensors": 2})


def test_the_settings_settle_a_doubt(tmp_path):
    path = write(tmp_path, 'time,x\n03/04/2026,"1,234"\n')
    read = Read(path, recordings={"date_order": "dmy", "decimal": ","})
    assert (read.times, read.rows) == ([20 * 86_400 + 7_200], [{"x=1..2"}])


def test_a_run_of_days_settles_the_order_of_day_and_month(tmp_path):
    rows = [(f"04/0{day}/2026 {hour}:00", 1) for day in (1, 2) for hour in (6, 12, 18)]
    times = Read(write(tmp_path, table("time,x", rows))).times
    assert times[-1] - times[0] == 36 * 3_600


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


def test_counters_row_numbers_and_free_text_are_not_sensors(tmp_path):
    rows = [(stamp(n), n, n * 0.3, n % 2, f"note {chr(97 + n % 26)}{n // 26}") for n in range(200)]
    read = Read(write(tmp_path, table("time,no,energy,pump,remark", rows)))
    assert read.names == {"pump=0", "pump=1"}


def test_a_table_without_times_keeps_its_order(tmp_path):
    read = Read(write(tmp_path, "sky,wind\nclear,on\ngrey,\n"))
    assert (read.with_clock, read.times) == ([{"sky=clear", "wind=on"}, {"sky=grey"}], [None, None])


def test_a_folder_is_joined_on_its_times_and_a_silent_file_drops_out(tmp_path):
    write(tmp_path, table("time,fan", [(stamp(600 * n), 1) for n in range(30)]), "den.csv")
    write(tmp_path, table("time,fan", [(stamp(600 * n + 5), 0) for n in range(20)]), "up/loft.csv")
    write(tmp_path, "About these files", "README.txt")
    read = Read(tmp_path)
    assert read.times == [600 * n for n in range(30)]
    assert read.rows == [{"den.fan=1", "up/loft.fan=0"} if 1 <= n <= 22 else {"den.fan=1"} for n in range(30)]
    assert [sensor["health"] for sensor in read.recording.sensors()] == ["ok", "silent"]


def test_a_long_file_is_held_and_sampled_like_live_messages(tmp_path):
    generator, feed = random.Random(4), Feed()
    choices = {"door": ["open", "closed", "unavailable"], "pir": ["on", "off"], "action": ["tap"]}
    readings = [(0, "pir", "on")]
    for second in sorted(generator.sample([n for n in range(600) if n % 10], 90)):
        field = generator.choice(list(choices))
        readings.append((second, field, generator.choice(choices[field])))
    expected = []
    for tick in range(0, readings[-1][0] + 10, 10):
        for _, field, value in (each for each in readings if tick - 10 < each[0] <= tick):
            feed.send(f"hall/{field}", value)
        expected.append(feed.snapshot())
    by_sensor = sorted(readings, key=lambda reading: reading[1])
    rows = [("hall", field, value, stamp(second)) for second, field, value in by_sensor]
    path = write(tmp_path, table("Location,SensorID,Value,Time", rows))
    assert Read(path, transactions={"every": "10s"}).rows == expected


def test_a_home_assistant_export_keeps_its_entity_names(tmp_path):
    rows = [
        ("light.porch", "on", stamp(0)),
        ("light.porch", "off", stamp(15)),
        ("sensor.a_battery", 9, stamp(0)),
    ]
    read = Read(write(tmp_path, table("entity_id,state,last_changed", rows)))
    assert read.rows == [{"light.porch=on"}] * 2 + [{"light.porch=off", "light.porch->off"}]


def test_a_device_column_splits_the_rows_in_either_mode(tmp_path):
    path = write(tmp_path, table("time,mote,fan", [(stamp(0), 7, "on"), (stamp(0), 8, "off")]))
    assert Read(path).rows == [{"7.fan=on", "8.fan=off"}]
    assert Read(path, "message").rows == [{"device=7", "fan=on"}, {"device=8", "fan=off"}]


def test_a_pause_in_a_recording_makes_no_snapshots(tmp_path):
    rows = [(stamp(second), "a", "on") for second in (0, 15, 90 * 86_400)]
    assert Read(write(tmp_path, table("time,sensor,value", rows))).times == [0, 10, 20, 90 * 86_400]


cells = st.sampled_from(
    [
        "",
        "time",
        "value",
        "sensor",
        "x",
        "1",
        "1,5",
        "1e999",
        "-200",
        '"',
        "on",
        "2026-03-13",
        "13/3/26 9:00",
        "9:00",
    ]
) | st.text(max_size=3)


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


def test_measures_beside_a_state_are_read(tmp_path):
    rows = [("climate.hall", "heat", stamp(0), 19, "C"), ("sun.sun", "up", stamp(0), "", "")]
    read = Read(write(tmp_path, table("entity_id,state,last_changed,temperature,unit", rows)))
    assert read.names == {"climate.hall=heat", "climate.hall.temperature=18..20", "sun.sun=up"}


def test_unix_times_need_no_known_name(tmp_path):
    rows = [(int(START.timestamp()) + 60 * n, n % 2) for n in range(3)]
    assert Read(write(tmp_path, table("t,door", rows))).times == [0, 60, 120]


def test_elapsed_time_is_no_sensor_but_an_even_ramp_is(tmp_path):
    rows = [(60 * n, 20 + n) for n in range(30)]
    names = Read(write(tmp_path, table("t,temperature", rows))).names
    assert {name.partition("=")[0] for name in names} == {"temperature"}


@pytest.mark.parametrize("delimiter", [" ", "\t"])
def test_zeros_and_ones_with_no_times_are_one_hot_unless_said_to_be_wide(tmp_path, delimiter):
    text = "door lamp fan\n1 0 1\n0 0 1\n1 1 1\n0 1 0\n".replace(" ", delimiter)
    path = write(tmp_path, text, "a.txt")
    assert Read(path).rows[0] == {"door", "fan"}
    assert Read(path, recordings={"layout": "wide"}).rows[0] == {"door=1", "lamp=0", "fan=1"}
