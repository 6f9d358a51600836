import json
import sqlite3
from contextlib import closing

import pytest

from gateway.core.errors import GatewayError
from tests.ingest.feeding import Feed
from tests.recordings.decoding import UNIX, series_in
from tests.recordings.samples import (
    WARM,
    database_file,
    hourly,
    moment,
    recorder,
)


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


def test_the_recorder_is_read_while_it_is_being_written(tmp_path):
    with closing(recorder(tmp_path)) as database:
        database.execute("BEGIN IMMEDIATE")
        database.execute("DELETE FROM states")
        found = series_in(tmp_path / "home-assistant_v2.db")
    assert {name: each.readings for name, each in found.items()} == {
        "sensor.kettle": [(0, 1_500), (5, 40), (9, None)],
        "climate.den": [(0, "heat")],
        "climate.den.hvac_action": [(0, "idle"), (7, "heating")],
        "sensor.meter": [(0, 7)],
    }
    kettle = found["sensor.kettle"].info
    assert (kettle.unit, kettle.device_class, kettle.title) == ("W", "power", "Kettle")
    assert (kettle.entity_id, kettle.on_change) == ("sensor.kettle", True)
    assert found["sensor.meter"].info.nature == "counter"


def test_reading_a_closed_recorder_leaves_no_trace(tmp_path):
    before = (path := database_file(tmp_path)).read_bytes()
    assert "sensor.kettle" in series_in(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


def test_another_database_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as database:
        database.execute("CREATE TABLE states (state)")
    with pytest.raises(GatewayError, match="not Home Assistant's database"):
        series_in(tmp_path / "a.db")


def test_the_database_and_statestream_give_the_same_sensors(tmp_path):
    states = {
        "light.porch": ("on", {"brightness": 80, "color_mode": "xy"}),
        "weather.home": ("rainy", {"pressure": 1001, "visibility": 9}),
        "climate.den": ("auto", {"target_temp_low": 18}),
        "notify.phone": ("idle", {}),
    }
    feed = Feed()
    with closing(sqlite3.connect(tmp_path / "a.db")) as database, database:
        database.execute("CREATE TABLE states (entity_id, state, attributes, last_updated_ts)")
        for entity_id, (state, attributes) in states.items():
            row = (entity_id, state, json.dumps(attributes), UNIX)
            database.execute("INSERT INTO states VALUES (?, ?, ?, ?)", row)
            for name, value in {"state": state, **attributes}.items():
                feed.send(f"ha/{entity_id.replace('.', '/')}/{name}", value)
    attributes = {"light.porch.brightness", "weather.home.pressure", "climate.den.target_temp_low"}
    assert (
        set(series_in(tmp_path / "a.db"))
        == set(feed.column("value"))
        == set(states) - {"notify.phone"} | attributes
    )
