import random

from tests.ingest.feeding import Feed
from tests.recordings.reading import Read, stamp, table, write


def test_counters_row_numbers_and_free_text_are_not_sensors(tmp_path):
    rows = [(stamp(n), n, n * 0.3, n % 2, f"note {chr(97 + n % 26)}{n // 26}") for n in range(200)]
    read = Read(write(tmp_path, table("time,no,energy,pump,remark", rows)))
    assert read.names == {"pump=0", "pump=1"}


def test_a_table_without_times_keeps_its_order(tmp_path):
    read = Read(write(tmp_path, "sky,wind\nclear,on\ngrey,\n"))
    assert (read.with_clock, read.times) == ([{"sky=clear", "wind=on"}, {"sky=grey"}], [None, None])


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


def test_a_pause_in_a_recording_makes_no_snapshots(tmp_path):
    rows = [(stamp(second), "a", "on") for second in (0, 15, 90 * 86_400)]
    assert Read(write(tmp_path, table("time,sensor,value", rows))).times == [0, 10, 20, 90 * 86_400]


def test_elapsed_time_is_no_sensor_but_an_even_ramp_is(tmp_path):
    rows = [(60 * n, 20 + n) for n in range(30)]
    names = Read(write(tmp_path, table("t,temperature", rows))).names
    assert {name.partition("=")[0] for name in names} == {"temperature"}
