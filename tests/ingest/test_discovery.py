"""What devices say about themselves, whenever they say it."""

import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.ingest.discovery.home_assistant import path_of
from gateway.ingest.payloads import MAX_DEVICE_LIST, MAX_PAYLOAD
from tests.ingest.feeding import Feed
from tests.ingest.inspecting import faults, info, json_values, restarted

SHED = {"ids": ["shed"], "name": "Shed", "sa": "Garden"}


def entity(field, component="sensor", device=SHED, **options):
    config = {"~": "shed", "stat_t": "~/data", "val_tpl": f"{{{{ value_json.{field} }}}}", "dev": device}
    return f"homeassistant/{component}/shed/{field}/config", config | options


def expose(name, access=1, **more):
    return {"type": "numeric", "name": name, "property": name, "access": access, **more}


def device_list(**exposes):
    listed = [{"friendly_name": name, "definition": {"exposes": each}} for name, each in exposes.items()]
    return "zigbee2mqtt/bridge/devices", [{"friendly_name": "Coordinator", "definition": None}, *listed]


def in_every_order(*messages):
    for order in itertools.permutations(messages):
        feed = Feed()
        for topic, payload in order:
            feed.send(topic, payload, retained=True, after=1)
        assert not feed.reasons("rejected")
        yield feed


def test_discovery_outranks_the_name_lists():
    for feed in in_every_order(
        ("shed/data", {"total": 3, "gain": 4, "litres": 900}),
        entity("total", stat_cla="measurement"),
        entity("gain", "number", ent_cat="config"),
        entity("litres", stat_cla="total_increasing"),
    ):
        assert feed.column("label") == {"shed/data.total": "2..5", "shed/data.litres": None}


def test_an_entity_gives_its_unit_class_names_and_room():
    for feed in in_every_order(
        ("shed/data", {"a": 21.4, "b": 1}),
        entity("a", device={"ids": "shed"}, name="Air", dev_cla="temperature", unit_of_meas="°C"),
        entity("b", "binary_sensor", dev_cla="door", pl_on=1, pl_off="0", def_ent_id="binary_sensor.way_in"),
    ):
        air, door = info(feed, "shed/data.a"), info(feed, "shed/data.b")
        assert (air.title, air.unit, air.room, air.entity_id) == (
            "Shed Air",
            "°C",
            "Garden",
            None,  # newer versions of Home Assistant put the area first, and older ones do not
        )
        assert (door.entity_id, door.words["1"], door.words["0"]) == (
            "binary_sensor.way_in",
            "open",
            "closed",
        )
        assert feed.snapshot() == {"shed/data.a=20..22", "shed/data.b=1"}


def test_a_whole_device_message_shares_its_topics():
    components = {
        "t": {"p": "sensor", "name": "Water", "val_tpl": "{{ value_json['x']['y'] | round(1) }}"},
        "s": {"p": "sensor", "ent_cat": "diagnostic", "val_tpl": "{{ value_json.noise }}"},
        "v": {
            "p": "sensor",
            "ent_cat": "diagnostic",
            "dev_cla": "voltage",
            "unit_of_meas": "V",
            "stat_t": "pond/u",
        },
    }
    for feed in in_every_order(
        (
            "homeassistant/device/pond/config",
            {"dev": {"name": "Pond"}, "stat_t": "pond/d", "cmps": components},
        ),
        ("pond/d", {"x": {"y": 9}, "noise": 3}),
        ("pond/u", "230"),
    ):
        assert feed.column("value") == {"pond/d.x.y": 9, "pond.u": 230}
        assert info(feed, "pond/d.x.y").title == "Pond Water"


def test_an_availability_topic_may_have_any_name_and_words():
    for feed in in_every_order(
        ("shed/data", {"a": 1}),
        ("elsewhere/link", "down"),
        entity("a", avty=[{"t": "elsewhere/link", "pl_avail": "up", "pl_not_avail": "down"}, {"t": "hub/x"}]),
    ):
        assert feed.column("health") == {"shed/data.a": "offline"}
        feed.send("elsewhere/link", "up", after=1)
        assert feed.column("health") == {"shed/data.a": "ok"}
        feed.send("hub/x", "offline", after=1)
        assert feed.column("health") == {"shed/data.a": "offline"}


def test_a_topic_that_looks_like_metadata_is_read_for_what_discovery_names():
    for feed in in_every_order(("shed/info", {"a": 5, "b": 6}), entity("a", stat_t="shed/info")):
        assert feed.column("value") == {"shed/info.a": 5}


def test_a_late_description_takes_the_newest_value_and_reaches_fields_of_earlier_messages():
    feed = Feed()
    for payload in ({"gain": 1}, {"total": 1}, {"total": 2}):
        feed.send("shed/data", payload, after=1)
    feed.send(*entity("total"))
    feed.send(*entity("gain", ent_cat="config"))
    assert feed.column("value") == {"shed/data.total": 2}


def test_a_device_may_publish_where_statestream_would():
    topic = "homeassistant/sensor/shed/state"
    for feed in in_every_order(
        (topic, {"a": 5, "b": 6}), entity("a", stat_t=topic, def_ent_id="sensor.shed_air")
    ):
        assert [info(feed, f"sensor.shed.{each}").entity_id for each in "ab"] == ["sensor.shed_air", None]


def test_the_device_list_also_describes_fields_that_have_a_topic_each():
    feed = Feed()
    feed.send(*device_list(lamp=[expose("fading", 3)]))
    for field in ("fading", "flow"):
        feed.send(f"zigbee2mqtt/lamp/{field}", "1")
    assert feed.column("value") == {"lamp.flow": 1}


def test_a_declared_event_is_not_held():
    feed = Feed()
    feed.send(*entity("press", "event"))
    feed.send("shed/data", {"press": "long"})
    assert (feed.snapshot(), feed.snapshot(after=10)) == ({"shed/data.press=long"}, set())


def test_discovery_neither_reveals_a_secret_nor_outranks_the_owner():
    feed = Feed(sensors=[{"match": "gain", "ignore": False}])
    feed.send(*entity("password"))
    feed.send(*entity("gain", ent_cat="config"))
    feed.send("shed/data", {"password": "swordfish", "gain": 2})
    assert feed.column("value") == {"shed/data.gain": 2}


def test_an_empty_message_takes_a_description_back():
    feed = Feed()
    topic, config = entity("gain", ent_cat="config")
    feed.send(topic, config)
    feed.send("shed/data", {"gain": 2})
    feed.send(topic, b"")
    assert feed.column("value") == {"shed/data.gain": 2}


def test_what_was_declared_outlives_a_restart():
    feed = Feed()
    feed.send(*entity("total", name="Load"))
    feed.send(*entity("gain", ent_cat="config"))
    feed.send("shed/data", {"total": 1, "gain": 1})
    feed = restarted(feed)
    feed.send("shed/data", {"total": 2, "gain": 2}, after=1)
    assert feed.column("value") == {"shed/data.total": 2}
    assert info(feed, "shed/data.total").title == "Shed Load"


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ value }}", ((), True)),
        ("{{value_json.a.b|float(0)|round(1)}}", (("a", "b"), True)),
        ("""{{ value_json["a b"][2] }}""", (("a b", "2"), True)),
        ("{{ value_json.get('a', 0) | is_defined }}", (("a",), True)),
        ("{% if value_json.a is defined %}{{ value_json.a }}{% endif %}", (("a",), True)),
        ("{{ value_json.a.lower() }}", (("a",), False)),
        ("{{ value_json.a | float / 10 }}", (("a",), False)),
        ("{{ 'OFF' if value_json.a else 'ON' }}", (("a",), False)),
        ("{% if value_json.ok %}{{ value_json.a }}{% endif %}", (("a",), False)),
        ("{{ value_json.a + value_json.b }}", None),
    ],
)
def test_a_template_is_read_as_a_path(template, expected):
    assert path_of(template) == expected


def test_a_scaled_value_does_not_take_the_unit_of_its_entity():
    feed = Feed()
    feed.send(*entity("a", val_tpl="{{ value_json.a / 1000 }}", unit_of_meas="kW", name="Load"))
    feed.send("shed/data", {"a": 2000})
    described = info(feed, "shed/data.a")
    assert (described.title, described.unit, described.entity_id) == ("Shed Load", None, None)


def test_words_follow_a_device_that_says_false_for_open():
    feed, door = Feed(), {"stat_t": "zigbee2mqtt/gate", "dev_cla": "door"}
    feed.send(*entity("contact", "binary_sensor", pl_on=False, pl_off=True, **door))
    feed.send(*entity("shut", "binary_sensor", val_tpl="{{ 'OFF' if value_json.shut else 'ON' }}", **door))
    feed.send("zigbee2mqtt/gate", {"contact": False, "shut": False})
    labels = feed.column("label")
    said = {name: info(feed, name).words.get(label, label) for name, label in labels.items()}
    assert said == {"gate.contact": "open", "gate.shut": "off"}


def test_the_device_list_knows_what_can_be_set_and_discovery_what_it_is_called():
    exposes = [
        {"type": "light", "features": [expose("state", 7), expose("min_brightness", 7)]},
        expose("fading", 3),
        expose("options", 7, type="composite", features=[expose("execute", 7)]),
        expose("level", unit="cm"),
        expose("used", unit="kWh"),
        expose("battery", category="diagnostic", unit="%"),
    ]
    state = {"state": "ON", "min_brightness": 3, "fading": 4, "options": {"execute": True}, "level": 7}
    for feed in in_every_order(
        device_list(lamp=exposes),
        ("zigbee2mqtt/lamp", state | {"used": 80, "battery": 9}),
        entity("fading", "switch", stat_t="zigbee2mqtt/lamp"),
        entity("level", stat_t="zigbee2mqtt/lamp", name="Oil"),
    ):
        assert feed.snapshot() == {"lamp.state=on", "lamp.level=5..10"}
        assert (info(feed, "lamp.level").title, info(feed, "lamp.level").unit) == ("Shed Oil", "cm")
        assert info(feed, "lamp.battery").role == "battery"


def test_after_a_restart_discovery_does_not_undo_the_device_list_that_is_yet_to_come():
    discovery = entity("demand", stat_t="zigbee2mqtt/valve", ent_cat="diagnostic")
    feed = Feed()
    for message in (device_list(valve=[expose("demand")]), discovery, ("zigbee2mqtt/valve", {"demand": 1})):
        feed.send(*message)
    feed = restarted(feed)
    feed.send("zigbee2mqtt/valve", {"demand": 2}, after=1)
    feed.send(*discovery)
    assert feed.column("value") == {"valve.demand": 2}


def test_a_device_list_may_be_larger_than_any_other_payload():
    topic, listed = device_list(**{f"d{n}": [expose("fading", 3, description="x" * 900)] for n in range(400)})
    feed = Feed()
    assert len(json.dumps(listed)) > MAX_PAYLOAD
    assert feed.send(topic, listed)
    feed.send("zigbee2mqtt/d399", {"fading": 1, "flow": 1})
    assert feed.column("value") == {"d399.flow": 1}
    assert not feed.send(topic, b" " * (MAX_DEVICE_LIST + 1))
    assert "larger than" in feed.reasons("rejected")[topic]


def test_statestream_describes_an_entity_by_its_attributes():
    for feed in in_every_order(
        ("ha/sensor/stue/state", "68.5"),
        ("ha/sensor/stue/unit_of_measurement", '"\\u00b0F"'),
        ("ha/sensor/stue/device_class", '"temperature"'),
        ("ha/sensor/stue/friendly_name", '"Stue"'),
    ):
        said = info(feed, "sensor.stue")
        assert (said.unit, said.title, said.entity_id) == ("°F", "Stue", "sensor.stue")
        assert feed.snapshot() == {"sensor.stue=65..70"}


@pytest.mark.parametrize(
    "description",
    [
        ("ha/sensor/x/state_class", '"total"'),
        ("ha/sensor/x/origin", '"dss-gateway"'),
        entity("a", def_ent_id="sensor.x", ent_cat="config"),
        entity("a", obj_id="x", o={"name": "dss-gateway"}),
    ],
)
def test_statestream_brings_no_counter_setting_or_entity_of_a_gateway(description):
    for feed in in_every_order(("ha/sensor/x/state", "4"), ("ha/sensor/y/state", "5"), description):
        assert feed.snapshot() == {"sensor.y=5..10"}


def test_a_gateway_knows_its_own_entities_without_discovery():
    feed = Feed(publish={"enabled": True, "home_assistant": True})
    feed.send("ha/binary_sensor/gateway_sensor_health/state", "off")
    feed.send("ha/sensor/gateway_illumination/state", "300")
    assert feed.column("value") == {"sensor.gateway_illumination": 300}


def test_a_replayed_description_is_of_the_replay_alone():
    feed = Feed()
    topic, config = entity("gain", ent_cat="config")
    feed.send(f"replay/{topic}", config)
    for prefix in ("", "replay/"):
        feed.send(f"{prefix}shed/data", {"gain": 1})
    assert feed.column("value") == {"shed/data.gain": 1}


WORDS = [
    *(
        "~",
        "stat_t",
        "t",
        "val_tpl",
        "avty",
        "avty_t",
        "avty_mode",
        "pl_on",
        "pl_avail",
        "dev",
        "ids",
        "name",
    ),
    *("cmps", "p", "o", "dev_cla", "unit_of_meas", "exp_aft", "stat_cla", "ent_cat", "def_ent_id", "pos_t"),
    *("type", "property", "features", "access", "unit", "category", "binary_sensor", "door", "a"),
    *("zigbee2mqtt/a", "{{ value_json.a }}"),
]
options = st.dictionaries(st.sampled_from(WORDS), json_values(WORDS), max_size=6)
descriptions = st.one_of(
    options.map(lambda more: entity("a", "binary_sensor", **{"stat_t": "zigbee2mqtt/a"} | more)),
    options.map(lambda more: ("homeassistant/device/x/config", {"cmps": {"a": more}} | more)),
    options.map(lambda more: device_list(a=[expose("a") | more])),
    st.tuples(
        st.sampled_from(["zigbee2mqtt/bridge/devices", "ha/sensor/a/device_class", "homie/5/a/$description"]),
        json_values(WORDS),
    ),
)


@given(st.lists(descriptions, min_size=1, max_size=3))
def test_no_description_meets_a_fault(messages):
    feed = Feed()
    for topic, payload in messages:
        feed.send("zigbee2mqtt/a", {"a": 1})
        feed.send("ha/sensor/a/state", "1")
        feed.send(topic, payload)
    assert not faults(feed)
    assert restarted(feed).column("value") == feed.column("value")


@pytest.mark.parametrize("order", [1, -1])
def test_homie_says_which_properties_are_momentary_and_gives_units(order):
    described = {"nodes": {"n": {"properties": {"bell": {"retained": False}, "heat": {"unit": "°F"}}}}}
    descriptions = [
        ("homie/a/n/bell/$retained", "false"),
        ("homie/a/n/heat/$unit", "°F"),
        ("homie/5/b/$description", described),
    ]
    values = [(f"homie/{device}/n/{name}", "70") for device in ("a", "5/b") for name in ("bell", "heat")]
    feed = Feed()
    for message in (descriptions + values)[::order] + values:
        feed.send(*message, after=2)
    roles, units = feed.column("role"), feed.column("unit")
    assert (roles["a.n.bell"], roles["b.n.bell"], roles["a.n.heat"]) == ("event", "event", "state")
    assert units["a.n.heat"] == units["b.n.heat"] == "°F"


def test_a_device_that_left_the_list_before_it_was_heard_is_not_described():
    def listing(*names):
        exposes = [{"type": "numeric", "name": "flow", "property": "flow", "access": 7}]
        return [{"friendly_name": name, "definition": {"exposes": exposes}} for name in names]

    feed = Feed()
    feed.send("zigbee2mqtt/bridge/devices", listing("a", "b"))
    feed.send("zigbee2mqtt/bridge/devices", listing("a"))
    for name in "ab":
        feed.send(f"zigbee2mqtt/{name}", {"flow": 3})
    assert feed.column("value") == {"b.flow": 3}


@pytest.mark.parametrize("order", [1, -1])
def test_an_entity_may_listen_to_every_receiver(order):
    entity = {"name": "Cellar", "stat_t": "+/+/BTtoMQTT/A4C138001122", "val_tpl": "{{ value_json.tempc }}"}
    messages = [
        ("homeassistant/sensor/a/config", entity),
        ("home/hall/BTtoMQTT/A4C138001122", {"model": "TH", "model_id": "TH", "tempc": 12}),
    ]
    feed = Feed()
    for message in messages[::order]:
        feed.send(*message)
    assert feed.column("title") == {"A4C138001122.tempc": "Cellar"}
    assert feed.send("homeassistant/sensor/a/config", b"")


def test_a_template_may_first_test_that_a_branch_is_there():
    template = (
        "{{value_json['w']['t'] if value_json.w is defined and value_json['w']['t'] is defined else 0}}"
    )
    for feed in in_every_order(
        ("shed/data", {"w": {"t": 48}}), entity("t", val_tpl=template, unit_of_meas="°C")
    ):
        assert feed.column("unit") == {"shed/data.w.t": "°C"}


def test_endless_descriptions_take_bounded_room_and_spare_those_in_use(monkeypatch):
    monkeypatch.setattr("gateway.ingest.discovery.reader._LEAST_CLAIMS", 0)
    monkeypatch.setattr("gateway.sensors.policy._LEAST_FIELDS", 0)
    feed = Feed(items={"max_sensors": 10})
    for message in (entity("a"), entity("gain", ent_cat="config"), ("shed/data", {"a": 1})):
        feed.send(*message)
    feed.send(*entity("word", "text", stat_t="safe", mode="password"))
    for number in range(600):
        feed.send(*entity(f"f{number}", stat_t=f"junk/{number}", ent_cat="config"))
        feed.send(f"junk/{number}", {f"f{number}": 1})
    assert feed.pipeline._router._catalogue._size < 150
    assert len(feed.pipeline.policy.declared) <= 100
    feed.send(*entity("late", stat_t="barn", unit_of_meas="W"))
    for message in (("shed/data", {"a": 1, "gain": 2}), ("safe", {"word": "hunter"}), ("barn", {"late": 3})):
        feed.send(*message)
    assert feed.column("unit") == {"shed/data.a": None, "barn.late": "W"}
