"""The same readings give the same results as live messages, as a message log and as a long CSV."""

import json
import random

import numpy as np
import pytest

from gateway.core.readings import NUMBER, OFFLINE, UNKNOWN
from gateway.history import MemoryHistory
from gateway.history.traces import same_rows
from gateway.recordings import open_recording
from gateway.sensors.snapshots import ticks_within
from tests.ingest.feeding import HOUR, MONDAY_NOON, Feed, config_of, transactions_of, without_clock

EVERY = 60
SPAN = 9 * HOUR
EDGES = [
    {"match": "temperature", "edges": [20, 21, 22], "dead_band": 1.2},
    {"match": "power", "edges": [5, 1000]},
]
# For each field: the values to draw from, and the gaps between its reports.
FIELDS = {
    "temperature": ([*np.arange(19, 23, 0.25).tolist(), 85, -127, "unavailable", "ERR"], [120]),
    "power": ([0, 0, 3, 900, 2000, "nan"], [25, 25, 400]),
    "door": (["open", "Open", "closed", "CLOSE", "unknown"], [3, 50, 2_000]),
    "relay": ([0, 0, 0, 1], [300]),
    "action": (["single", "double"], [7, 900]),
    "battery": ([90, 89], [3_000]),
    "energy": ([3, 40, 7], [500]),
    "wifipassword": (["hunter"], [4_000]),
}


def readings(seed):
    generator, made = random.Random(seed), []
    for device in ("hall", "shed"):
        for field, (values, gaps) in FIELDS.items():
            time, stop = generator.randrange(1, 100), generator.choice([SPAN, SPAN // 2])
            while time < stop:
                made.append((MONDAY_NOON + time, device, field, generator.choice(values)))
                time += generator.choice(gaps) + (HOUR if generator.random() < 0.005 else 0)
    edges = [(MONDAY_NOON + time, "porch", "lamp", "on") for time in (0, SPAN)]
    return sorted(made + edges, key=lambda reading: reading[0])


def live(made, config):
    feed = Feed(**config)
    ticks = [(MONDAY_NOON + time,) for time in range(0, SPAN + 1, EVERY)]
    for time, *reading in sorted(made + ticks, key=lambda each: (each[0], len(each) == 1)):
        feed.now = time
        if reading:
            feed.send(reading[0], {reading[1]: reading[2]})
        else:
            feed.pipeline.tick(time)
    series = feed.pipeline.take_readings(feed.now)
    infos, traces = {info.name: info for info, _ in series}, {info.name: trace for info, trace in series}
    return feed, MemoryHistory(infos, traces, feed.pipeline.label, feed.now)


def write_files(made, folder):
    log = [
        json.dumps({"time": time, "topic": device, "payload": {field: value}})
        for time, device, field, value in made
    ]
    (folder / "log.jsonl").write_text("\n".join(log))
    rows = [",".join(map(str, reading)) for reading in made]
    (folder / "long.csv").write_text("\n".join(["time,device,sensor,value", *rows]))
    return folder / "log.jsonl", folder / "long.csv"


def rows_of(batches):
    return [row for batch in batches for row in transactions_of(batch)]


def listed(sensors):
    return [{key: value for key, value in row.items() if key != "value"} for row in sensors]


@pytest.mark.parametrize("seed", range(8))
def test_messages_a_log_and_a_long_csv_agree(seed, tmp_path):
    made, config = readings(seed), {"sensors": EDGES, "transactions": {"every": EVERY}}
    feed, history = live(made, config)
    snapshots = feed.rows()
    assert {"temperature", "battery"} <= {info.field for info in history.sensors.values()}
    assert any("hall.door->closed" in row for row in snapshots)
    ticks = ticks_within(MONDAY_NOON, feed.now + 1, EVERY, history.outages)
    assert (
        list(filter(without_clock, rows_of(feed.pipeline.with_bins({}).replay_at(history, ticks))))
        == snapshots
    )
    for path in write_files(made, tmp_path):
        recording = open_recording(path, config_of(**config))
        recorded = recording.history()
        assert dict(recorded.sensors) == history.sensors
        for name in history.sensors:
            assert same_rows(recorded.trace(name), history.trace(name)), name
        assert rows_of(recording.batches()) == snapshots
        assert listed(recording.sensors()) == listed(feed.pipeline.sensors(feed.now))


@pytest.mark.parametrize("seed", range(3))
def test_a_log_and_a_long_csv_learn_the_same_bins(seed, tmp_path):
    config = config_of(transactions={"every": EVERY})
    log, table = (open_recording(path, config) for path in write_files(readings(seed), tmp_path))
    assert rows_of(log.batches()) == rows_of(table.batches())


@pytest.mark.parametrize("seed", range(3))
def test_cutting_a_recording_short_changes_no_earlier_row(seed, tmp_path):
    made, config = readings(seed), config_of(transactions={"every": EVERY})
    whole = open_recording(write_files(made, tmp_path)[1], config).history()
    cut = open_recording(write_files(made[: len(made) * 4 // 5], tmp_path)[1], config).history()
    until = cut.end // EVERY * EVERY
    for name in cut.sensors:
        assert same_rows(cut.trace(name, until=until), whole.trace(name, until=until)), name


def test_a_table_shows_whole_numbers_as_a_device_would_send_them(tmp_path):
    (tmp_path / "a.csv").write_text("time,co2,heat\n1773100800,820,20\n1773100860,821,20.5\n")
    rows = open_recording(tmp_path / "a.csv", config_of()).sensors()
    assert [str(row["value"]) for row in rows] == ["821", "20.5"]


def test_an_unavailable_entity_of_a_history_file_is_offline(tmp_path):
    states = ["21", "unavailable", "22", "unknown", "unavailable"]
    lines = [f"sensor.heat,{state},2026-03-10T09:0{at}:00Z" for at, state in enumerate(states)]
    (tmp_path / "a.csv").write_text("\n".join(["entity_id,state,last_changed", *lines]))
    recording, feed = open_recording(tmp_path / "a.csv", config_of()), Feed()
    for state in states:
        feed.send("ha/sensor/heat/state", state, after=60)
    codes = recording.history().trace("sensor.heat").codes.tolist()
    assert codes == feed.traces()["sensor.heat"].codes.tolist() == [NUMBER, OFFLINE, NUMBER, UNKNOWN, OFFLINE]
    assert recording.sensors()[0]["health"] == "offline"
