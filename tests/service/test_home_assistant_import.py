"""A real Home Assistant's own database is imported, and its statestream carries on the same sensors."""

import sqlite3
import time
from contextlib import closing

from gateway.local.importing import import_recording
from tests.harness import wait_until

DOOR, TEMPERATURE, LEAK = "binary_sensor.porch_door", "sensor.hall_temperature", "binary_sensor.sink_leak"
ATTRIBUTES = {
    DOOR: {"device_class": "door", "friendly_name": "Porch door"},
    TEMPERATURE: {"device_class": "temperature", "unit_of_measurement": "°C"},
    LEAK: {"device_class": "moisture"},
}


def test_the_recorder_and_the_statestream_give_one_series_for_each_entity(start_home_assistant, make_gateway):
    home, start = start_home_assistant(), int(time.time()) - 3600
    past = {DOOR: ["off", "on", "off"], TEMPERATURE: [19.5, 20.5, 21.5], LEAK: ["off"]}
    for entity, states in past.items():
        for step, state in enumerate(states):
            home.set_state(entity, str(state), timestamp=start + 600 * step, **ATTRIBUTES[entity])

    def recorded():
        with closing(sqlite3.connect(f"{home.database.as_uri()}?mode=ro", uri=True)) as connection:
            return connection.execute(
                "SELECT count(*) FROM states WHERE last_updated_ts < ?", (start + 1800,)
            ).fetchone() == (7,)

    home.wait_until(recorded)
    gateway = make_gateway(home.broker.port, transactions={"every": "5s"}).start()

    def history():
        return {each["name"]: each for each in gateway.call("history")["series"]}

    wait_until(lambda: past.keys() <= history().keys())  # from the statestream's retained messages
    reply = import_recording(gateway.client, home.database)
    assert past.keys() <= set(reply["matched"])
    for entity, state in ((DOOR, "on"), (TEMPERATURE, "22.5")):
        home.set_state(entity, state, **ATTRIBUTES[entity])
    wait_until(lambda: history()[TEMPERATURE]["values"][-1] == 22.5)

    series = history()
    assert {entity: series[entity]["values"] for entity in past} == {
        DOOR: [*past[DOOR], "on"],
        TEMPERATURE: [*past[TEMPERATURE], 22.5],
        LEAK: ["off"],
    }
    assert (series[DOOR]["times"][:3], series[TEMPERATURE]["unit"]) == (
        [start, start + 600, start + 1200],
        "°C",
    )
    (opened,) = gateway.call("count", itemsets=[[f"{DOOR}=on", f"{LEAK}=off"]], until=start + 1800)["counts"]
    assert opened == 600 / 5
