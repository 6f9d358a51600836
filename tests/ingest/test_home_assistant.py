"""A real Home Assistant is the witness of what discovery and statestream mean."""

import json

from gateway.config import Config
from gateway.recordings import open_recording
from tests.harness import wait_until

SHED = {"ids": ["shed"], "name": "Gärtner's shed"}
ENTITIES = {
    "sensor/shed/a": {"name": "Air", "dev_cla": "temperature", "unit_of_meas": "°C"},
    "binary_sensor/shed/b": {"dev_cla": "door", "pl_on": "1", "pl_off": "0"},
    "sensor/shed/c": {"name": "Gain", "ent_cat": "diagnostic"},
}


def test_its_entities_database_and_statestream_agree_with_the_gateway(start_home_assistant, make_gateway):
    home = start_home_assistant()
    publishing = {"enabled": True, "home_assistant": True}
    gateway = make_gateway(home.broker.port, publish=publishing)
    gateway.start()
    for topic, options in ENTITIES.items():
        field = topic[-1]
        shared = {
            "~": "shed",
            "stat_t": "~/data",
            "uniq_id": field,
            "val_tpl": f"{{{{ value_json.{field} }}}}",
        }
        config = json.dumps(shared | options | {"dev": SHED})
        home.broker.publish([(f"homeassistant/{topic}/config", config)], retain=True)
    home.broker.publish([("shed/data", '{"a": 21.4, "b": 1, "c": 3}')], retain=True)
    home.set_state("sensor.water", "80", state_class="total_increasing")
    home.set_state("climate.den", "heat", hvac_action="heating", current_temperature=19)
    home.wait_for("binary_sensor.gateway_sensor_health", "off")
    air, door = "sensor.gartner_s_shed_air", "binary_sensor.gartner_s_shed_door"
    titles = {
        air: home.wait_for(air, "21.4")["friendly_name"],
        door: home.wait_for(door, "on")["friendly_name"],
    }
    streamed = {"sensor.water", "climate.den", "climate.den.hvac_action", "climate.den.current_temperature"}

    def listed():
        return {row["name"]: row for row in gateway.call("sensors")["sensors"]}

    wait_until(lambda: listed().keys() == streamed | {"shed/data.a", "shed/data.b"})
    for name, entity_id in (("shed/data.a", air), ("shed/data.b", door)):
        assert listed()[name]["title"] == titles[entity_id]
    home.stop()
    assert streamed | {air, door} <= open_recording(home.database, Config()).history().sensors.keys()
