"""`gateway run` against a real Home Assistant, with kills on both sides."""

import time

import pytest

from tests.harness import wait_until
from tests.service.relay import Relay

DOOR = "binary_sensor.door"
DISCOVERY = {"name": "Boiler", "unique_id": "0x1_temperature", "state_topic": "zigbee2mqtt/boiler"}
DISCOVERY |= {"value_template": "{{ value_json.temperature }}", "unit_of_measurement": "°C"}


def test_each_change_is_there_once_after_kills_and_a_device_on_both_is_one_sensor(
    start_home_assistant, make_gateway
):
    home, door = start_home_assistant(api=True), []

    def use(times, start=None):
        for turn in range(times):
            door.append((start + 600 * turn if start else time.time(), "off" if len(door) % 2 else "on"))
            home.set_state(DOOR, door[-1][1], door[-1][0], device_class="door")

    def values():
        return {row["name"]: row["value"] for row in gateway.call("sensors")["sensors"]}

    def wait_until_caught_up():
        gateway.wait_for(
            lambda now: now["home_assistant"]["connected"] and not now["home_assistant"]["importing"]
        )
        wait_until(lambda: values()[DOOR] == door[-1][1])

    retained = [("homeassistant/sensor/0x1/t/config", DISCOVERY), ("zigbee2mqtt/boiler", {"temperature": 55})]
    home.broker.publish(retained, retain=True)
    home.wait_for("sensor.boiler", "55")
    use(5, time.time() - 7200)
    with Relay(home.api_socket) as relay:
        settings = {"url": f"http://127.0.0.1:{relay.port}", "token_file": "token"}
        gateway = make_gateway(home.broker.port, home_assistant=settings, storage={"sync_every": "300ms"})
        (gateway.directory / "token").write_text(home.token)
        gateway.start()
        wait_until_caught_up()
        use(3)
        gateway.kill()
        use(3)
        gateway.start()
        use(2)
        wait_until_caught_up()
        relay.cut(reset=True)
        use(3)
        gateway.wait_for(lambda status: gateway.log.count("Connected to Home") == 3)
        wait_until_caught_up()
        home.kill()
        wait_until(lambda: values()[DOOR] is None)
        home.start()
        use(1)
        (gateway.directory / "token").write_text(home.token)
        wait_until_caught_up()
        (series,) = gateway.call("history", sensors=[DOOR], since=0)["series"]
        rows = [row for row in zip(series["times"], series["values"], strict=True) if row[1]]
        assert rows == [(pytest.approx(at, abs=0.002, rel=0), state) for at, state in door]
        assert [name for name in values() if "boiler" in name] == ["boiler.temperature"]
        assert gateway.stop() == 0
    assert "Traceback" not in gateway.log
