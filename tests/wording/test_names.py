import pytest

from gateway.core.readings import SensorInfo
from gateway.wording.names import capitalised, the


def entity(name, **said):
    return SensorInfo(name, entity_id=".".join(name.split(".")[:2]), **said)


@pytest.mark.parametrize(
    ("sensor", "expected"),
    [
        (entity("binary_sensor.front_door"), "the front door"),
        (entity("binary_sensor.plates"), "the plates sensor"),
        (SensorInfo("binary_sensor.hall_motion"), "the hall motion sensor"),
        (entity("light.kitchen"), "the kitchen light"),
        (entity("light.desk_lamp"), "the desk lamp"),
        (entity("light.c9"), "light c9"),
        (entity("climate.hall.hvac_action"), "the hall thermostat hvac action"),
        (entity("person.anna"), "Anna"),
        (entity("sun.sun"), "the sun"),
        (SensorInfo("fan.power"), "the fan power"),
        (SensorInfo("hall/light.state"), "the hall light"),
        (SensorInfo("room1.temperature"), "room 1 temperature"),
        (SensorInfo("office.co2"), "the office co2"),
        (SensorInfo("kettle.power (W)", unit="W"), "the kettle power"),
        (SensorInfo("PT08.S1(CO)"), "PT08 S1(CO)"),
        (SensorInfo("pm2.5"), "pm2.5"),
        (SensorInfo("24"), "sensor 24"),
        (SensorInfo("_"), "_"),
        (SensorInfo("x.y", title="Anna's desk"), "Anna's desk"),
    ],
)
def test_a_name_reads_as_words(sensor, expected):
    assert the(sensor) == expected


def test_a_meter_goes_by_its_appliance():
    assert the(entity("sensor.fridge_plug_power"), appliance=True) == "the fridge"
    assert the(SensorInfo("power"), appliance=True) == "the power"


def test_a_sentence_starts_with_a_capital():
    assert list(map(capitalised, ["the door", "pH is 7", ""])) == ["The door", "pH is 7", ""]
