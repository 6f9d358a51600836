"""Sensors that are hidden, renamed, doubled or change their unit keep a true past."""

import itertools

import pytest

from gateway.core.readings import HOME_ASSISTANT, OFFLINE, Message
from gateway.ingest.listener import TrafficListener
from gateway.sensors.fields import Origin
from tests.ingest.feeding import HOUR, MONDAY_NOON, Feed, config_of, payload_of
from tests.ingest.inspecting import info, restarted


def history_of(*messages, **sections):
    """The unit and the values of each sensor, after messages that are a minute apart."""
    listener = TrafficListener(config_of(**sections))
    for minute, (topic, payload) in enumerate(messages):
        listener.receive(Message(topic, payload_of(payload), time=MONDAY_NOON + 60 * minute))
    return {
        name: (each.info.unit, [each.trace.value(row) for row in range(len(each.trace.times))])
        for name, each in listener.recorded().sensors.items()
    }


def config(component="sensor", **options):
    return f"homeassistant/{component}/tank/config", {"name": "Tank", "stat_t": "tank/level", **options}


def device_list(**names):
    listed = [{"ieee_address": address, "friendly_name": name} for address, name in names.items()]
    return "zigbee2mqtt/bridge/devices", [{"ieee_address": "0", "friendly_name": "Coordinator"}, *listed]


def test_a_moment_as_a_diagnostic_only_leaves_a_gap():
    past = history_of(
        ("tank/level", 3), ("tank/level", 4), config(ent_cat="diagnostic"), config(), ("tank/level", 5)
    )
    assert past == {"tank.level": (None, [3, 4, None, 4, 5])}


def test_a_hidden_sensor_is_no_longer_live_and_is_no_secret():
    feed = Feed()
    feed.send("tank/level", "3")
    feed.send(*config(ent_cat="diagnostic"), after=1)
    [(described, _)] = feed.pipeline.take_readings(feed.now)
    assert (described.live, feed.pipeline.take_late_secrets(), feed.column("value")) == (False, [], {})


def test_a_brief_past_outlives_a_second_device_on_its_topic():
    past = history_of(
        *(("barn", {"device": name, "temp": at}) for at, name in enumerate(["north", "south"], 7))
    )
    assert past["barn.temp"][1] == [7, None]


def test_a_stored_sensor_that_makes_room_ends_its_past():
    feed = Feed(items={"max_sensors": 1})
    feed.send("a/level", "3")
    feed.traces()
    feed.send("b/level", "4", after=1)
    assert feed.traces()["a.level"].value(0) is None


def test_an_alarm_is_neither_pushed_out_nor_locked_out():
    feed = Feed(items={"max_sensors": 20})
    feed.send("cellar", {"water_leak": False})
    for number in range(100):
        feed.send(f"junk{number}/level", "1", after=0.001)
        feed.send(f"junk{number}/level", "2", after=0.1)
    feed.send("attic", {"smoke": True})
    assert {"cellar.water_leak=off", "attic.smoke=on"} <= feed.snapshot()


@pytest.mark.parametrize("options", [{"dev_cla": "safety"}, {"dev_cla": "opening"}, {"name": "Tamper"}])
def test_an_alarm_or_contact_stays_though_it_is_called_a_diagnostic(options):
    feed = Feed()
    feed.send(*config("binary_sensor", ent_cat="diagnostic", **options))
    feed.send("tank/level", "ON")
    assert feed.snapshot() == {"tank.level=on"}


@pytest.mark.parametrize("early", [False, True])
def test_a_renamed_device_takes_its_past_along(early):
    change = [("zigbee2mqtt/spare", ""), device_list(a="study"), ("zigbee2mqtt/study", {"temperature": 19})]
    past = history_of(
        device_list(a="spare"),
        ("zigbee2mqtt/spare", {"temperature": 18}),
        *(reversed(change) if early else change),
        ("zigbee2mqtt/study", {"temperature": 20}),
    )
    assert past == {"study.temperature": ("°C", [18, 19, 20])}


def test_two_devices_may_swap_names():
    readings = [
        (f"zigbee2mqtt/{name}", {"level": level}) for name, level in (("up", 7), ("down", 3), ("up", 4))
    ]
    past = history_of(
        device_list(a="up", b="down"), *readings[:2], device_list(a="down", b="up"), readings[2]
    )
    assert past == {"down.level": (None, [7]), "up.level": (None, [3, 4])}


def test_a_rename_and_a_removal_are_noticed_after_a_restart():
    feed = Feed()
    feed.send(*device_list(a="spare", b="old", c="old/shelf"))
    for name in ("spare", "old", "old/shelf", "a group"):
        feed.send(f"zigbee2mqtt/{name}", {"level": 3})
    feed.send("zigbee2mqtt/spare/availability", "offline", after=1)
    later = restarted(feed)
    later.send(*device_list(a="study", c="old/shelf"), retained=True, after=HOUR)
    assert later.snapshot() == {f"{name}.level=2..5" for name in ("study", "old/shelf", "a group")}
    assert [(old, new.name) for old, new in later.pipeline.take_renames()] == [("spare.level", "study.level")]
    series = later.pipeline.take_readings(later.now)
    assert [described.name for described, _ in series if not described.live] == ["old.level"]


def test_a_removed_device_is_not_brought_back_by_its_withdrawn_description():
    feed, topic = Feed(), "zigbee2mqtt/old"
    described = config(stat_t=topic, val_tpl="{{ value_json.level }}")
    for message in (
        device_list(a="old"),
        described,
        (topic, {"level": 3}),
        device_list(),
        (described[0], ""),
    ):
        feed.send(*message, after=1)
    assert feed.snapshot() == set()


def in_unit(unit, number):
    return {
        "discovery": [config(unit_of_meas=unit), ("tank/level", number)],
        "wrapper": [("tank/level", {"value": number, "unit": unit})],
        "nested": [("tank", {"level": {"value": number, "unit": unit}})],
        "record": [("tank", {"name": "level", "value": number, "unit": unit})],
        "senml": [("tank", [{"n": "level", "v": number, "u": unit}])],
    }


@pytest.mark.parametrize("kind", in_unit("", 0))
def test_a_new_unit_never_relabels_the_past(kind):
    sent = [("L", 800), ("L", 820), ("m³", 0.81), ("m³", 820), ("L", 790)]
    converted = history_of(*(message for each in sent for message in in_unit(*each)[kind]))
    assert list(converted.values()) == [("L", [800, 820, 810, 820_000, 790])]
    parted = history_of(*in_unit("L", 800)[kind], *in_unit("%", 40)[kind])
    assert sorted(parted.values()) == [("%", [40]), ("L", [800, None])]
    assert sum(name.endswith(" (L)") for name in parted) == 1


def test_a_unit_outlives_a_time_as_a_diagnostic():
    def hidden_until(unit):
        return [config(unit_of_meas=unit, ent_cat="diagnostic"), config(unit_of_meas=unit)]

    began = [config(unit_of_meas="L"), ("tank/level", 800)]
    changed = history_of(*began, *in_unit("m³", 0.81)["discovery"], *hidden_until("m³"), ("tank/level", 0.9))
    assert changed == {"tank.level": ("L", [800, 810, None, 810, 900])}
    meanwhile = history_of(*began, hidden_until("L")[0], config(unit_of_meas="m³"), ("tank/level", 0.9))
    assert meanwhile == {"tank.level": ("L", [800, None, 900])}
    parted = history_of(*began, *hidden_until("%"), ("tank/level", 40))
    assert parted == {"tank.level (L)": ("L", [800, None]), "tank.level": ("%", [40])}


def test_tasmota_may_change_its_degrees():
    messages = [{"DS": {"Temperature": number}, "TempUnit": unit} for number, unit in ((20, "C"), (77, "F"))]
    assert history_of(*(("tele/a/SENSOR", each) for each in messages)) == {
        "a.DS.Temperature": ("°C", [20, 25])
    }


def test_statestream_gives_the_new_unit_just_after_the_number_and_a_restart_keeps_it():
    feed = Feed()
    for number, unit in (("800", '"W"'), ("0.81", '"kW"')):
        feed.send("ha/sensor/pump/state", number, after=60)
        feed.send("ha/sensor/pump/unit_of_measurement", unit, after=0.01)
    assert feed.traces()["sensor.pump"].numbers.tolist() == [800, 810]
    later = restarted(feed)
    later.send("ha/sensor/pump/state", "0.9", after=60)
    assert (later.column("value"), later.column("unit")) == ({"sensor.pump": 900}, {"sensor.pump": "W"})


def test_a_first_description_corrects_a_profiles_unit_and_converts_nothing():
    described = config(stat_t="zigbee2mqtt/a", val_tpl="{{ value_json.power }}", unit_of_meas="kW")
    past = history_of(("zigbee2mqtt/a", {"power": 2}), described, ("zigbee2mqtt/a", {"power": 3}))
    assert past == {"a.power": ("kW", [2, 3])}


TWINS = [
    config(dev={"ids": "t", "name": "Barn", "sa": "Yard"}),
    ("tank/level", "3"),
    ("ha/sensor/barn_tank/state", "3"),
]


@pytest.mark.parametrize("messages", list(itertools.permutations(TWINS)))
def test_a_device_and_its_entity_are_one_sensor(messages):
    feed = Feed()
    for message in (*messages, *TWINS[1:]):
        feed.send(*message, after=1)
    assert feed.column("value") == {"tank.level": 3}
    assert info(restarted(feed), "tank.level").entity_id == "sensor.barn_tank"
    assert "a copy" in feed.reasons("skipped")["sensor.barn_tank"]


THERMOSTAT = {
    "name": "Den",
    "mode_stat_t": "z2m/den",
    "mode_stat_tpl": "{{ value_json.system_mode }}",
    "curr_temp_t": "z2m/den",
    "curr_temp_tpl": "{{ value_json.local_temperature }}",
    "act_t": "z2m/den",
    "act_tpl": "{% set values = {'heat': 'heating'} %}{{ values[value_json.running_state] }}",
}
KILOWATTS = {"name": "Load", "stat_t": "z2m/den", "val_tpl": "{{ value_json.power / 1000 }}"}
DEN = {"system_mode": "heat", "local_temperature": 19, "running_state": "heat", "power": 800}
CONVERTED_TWINS = [
    [("ha/climate/den/config", THERMOSTAT), ("ha/sensor/load/config", KILOWATTS)],
    [("z2m/den", DEN)],
    [
        ("ha/climate/den/state", "heat"),
        ("ha/climate/den/current_temperature", "19"),
        ("ha/climate/den/hvac_action", '"heating"'),
        ("ha/sensor/load/state", "0.8"),
    ],
]


@pytest.mark.parametrize("groups", list(itertools.permutations(CONVERTED_TWINS)))
def test_attributes_and_converted_values_are_copies_too(groups):
    feed = Feed()
    for message in itertools.chain(*groups, *CONVERTED_TWINS[1:]):
        feed.send(*message, after=1)
    for later in (feed, restarted(feed)):
        assert later.column("value") == {f"den.{field}": value for field, value in DEN.items()}
    # Neither an automation nor an imported past may take kilowatts for watts.
    assert info(feed, "den.power").entity_id is None
    assert not feed.pipeline.policy.twin_of(Origin("sensor.load", "", entity_id="sensor.load"))


def test_an_alarm_that_a_template_works_out_is_no_copy():
    feed = Feed()
    template = "{{ 'ON' if value_json.flags == 4 else 'OFF' }}"
    leak = {"name": "Leak", "dev_cla": "moisture", "stat_t": "cellar", "val_tpl": template}
    feed.send("ha/binary_sensor/leak/config", leak)
    feed.send("cellar", {"flags": 4})
    feed.send("ha/binary_sensor/leak/state", "on")
    assert feed.column("device_class")["binary_sensor.leak"] == "moisture"


def test_the_twin_with_the_longer_past_stays():
    feed = Feed()
    for message in reversed(TWINS):
        feed.send(*message, after=2 * HOUR)
    assert feed.column("value") == {"sensor.barn_tank": 3}


def test_twins_are_matched_by_unique_id_whatever_the_entity_is_called():
    feed = Feed()
    feed.send(*config(uniq_id="t1"))
    feed.send("tank/level", "3")
    policy = feed.pipeline.policy
    assert policy.admit(Origin("sensor.tank", "", entity_id="sensor.tank", unique_id="t2"), 1, feed.now)
    assert not policy.admit(Origin("sensor.mine", "", entity_id="sensor.mine", unique_id="t1"), 3, feed.now)
    assert info(feed, "tank.level").entity_id == "sensor.mine"


@pytest.mark.parametrize(("stop", "door"), [(60, "ok"), (HOUR, "unknown")])
@pytest.mark.parametrize("sign_of_life", [("homeassistant/status", "online"), ("ha/sensor/air/state", "21")])
def test_home_assistant_alone_is_offline_while_it_is_down(stop, door, sign_of_life):
    feed = Feed()
    for message in (("ha/binary_sensor/door/state", "on"), ("ha/sensor/air/state", "20"), ("lab/level", "3")):
        feed.send(*message)
    feed.send("homeassistant/status", "offline", after=1)
    down = {
        "binary_sensor.door": "unknown",
        "sensor.air": "unknown",
        "lab.level": "ok",
        HOME_ASSISTANT: "offline",
    }
    assert feed.column("health") == down
    assert [name for name, trace in feed.traces().items() if OFFLINE in trace.codes] == [HOME_ASSISTANT]
    feed = restarted(feed)
    assert feed.column("health") == down
    feed.send(*sign_of_life, after=stop)
    assert feed.column("health")["binary_sensor.door"] == door
    assert HOME_ASSISTANT not in feed.column("health")


def test_home_assistants_will_means_nothing_without_its_entities():
    feed = Feed()
    feed.send("lab/level", "3")
    feed.send("homeassistant/status", "offline")
    assert feed.column("health") == {"lab.level": "ok"}
