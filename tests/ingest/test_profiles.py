import json

import pytest

from gateway.core.errors import GatewayError
from tests.ingest.feeding import HOUR, Feed

RPC = "shellypro2-aa11/events/rpc"
LORA = "application/77/device/00aa/event"

# Each case is some messages, and the snapshot that they leave.
CASES = {
    "zigbee2mqtt": (
        [
            (
                "zigbee2mqtt/up/loft hatch",
                {"contact": False, "voltage": 3005, "battery": 70, "linkquality": 9},
            ),
            (
                "zigbee2mqtt/oven",
                {"voltage": 228, "energy": 5.1, "child_lock": "LOCK", "update": {"state": "idle"}},
            ),
            ("zigbee2mqtt/oven/set", {"state": "OFF"}),
            ("zigbee2mqtt/bridge/info", {"permit_join": True}),
            ("zigbee2mqtt/knob", {"action": "hold", "action_rate": 50}),
            ("zigbee2mqtt/knob/action", "hold"),
            ("zigbee2mqtt/knob", {"action": ""}),
            ("zigbee2mqtt/stairs/occupancy", "true"),
            ("mesh/gate", {"contact": True, "linkquality": 40}),
        ],
        [
            "up/loft hatch.contact=open",
            "oven.voltage=225..230",
            "knob.action=hold",
            "stairs.occupancy=on",
            "mesh/gate.contact=closed",
        ],
    ),
    "tasmota": (
        [
            ("tele/pump/SENSOR", {"Time": "1970-01-01T00:00:09", "ENERGY": {"Today": 2, "Power": [70, 0]}}),
            ("tele/pump/STATE", {"UptimeSec": 9, "POWER": "OFF", "Sleep": 50, "Wifi": {"Signal": -50}}),
            ("stat/pump/POWER", "ON"),
            ("stat/pump/RESULT", {"POWER": "ON", "TelePeriod": 60}),
            ("stat/pump/STATUS5", {"StatusNET": {"Webserver": 2}}),
            ("cmnd/pump/POWER", "OFF"),
            ("porch/stat/RESULT", {"Button1": {"Action": "HOLD"}}),
        ],
        [
            "pump.ENERGY.Power.0=50..100",
            "pump.ENERGY.Power.1=0..5",
            "pump.POWER=on",
            "pump.POWER->on",
            "porch.Button1.Action=HOLD",
        ],
    ),
    "esphome": (
        [
            ("shed/sensor/soil_temperature/state", "9.1"),
            ("shed/sensor/wifi_signal/state", "-70"),
            ("shed/switch/fan/state", "ON"),
            ("shed/switch/fan/command", "OFF"),
            ("shed/debug", "[D] ok"),
        ],
        ["shed.soil_temperature=8..10", "shed.switch.fan=on"],
    ),
    "shelly_gen1": (
        [
            ("shellies/shelly1-77/relay/0", "off"),
            ("shellies/shelly1-77/relay/0/power", "0"),
            ("shellies/shelly1-77/relay/0/energy", "900"),
            ("shellies/shelly1-77/relay/0/command", "on"),
            ("shellies/shelly1-77/temperature", "48.2"),
            ("shellies/shellydw-5/sensor/state", "close"),
        ],
        ["shelly1-77.relay.0=off", "shelly1-77.relay.0.power=0..5", "shellydw-5.sensor.state=closed"],
    ),
    "shelly_gen2": (
        [
            (
                "shellypro2-aa11/status/switch:1",
                {"id": 1, "output": True, "apower": 3, "temperature": {"tC": 40}},
            ),
            (RPC, {"src": "a", "params": {"ts": 1.5, "switch:1": {"apower": 60}, "sys": {"ram_free": 9}}}),
            (RPC, {"params": {"events": [{"component": "input:1", "id": 1, "event": "double_push"}]}}),
        ],
        [
            f"shellypro2-aa11.{name}"
            for name in ("switch:1.output=on", "switch:1.apower=50..100", "input:1.event=double_push")
        ],
    ),
    "rtl_433": (
        [
            ("rtl_433/pi/events", {"model": "Oak", "id": 3, "channel": 1, "humidity": 41, "rain_mm": 77}),
            ("rtl_433/pi/devices/Oak/1/3/humidity", "41"),
            ("rtl_433/pi/events", {"model": "Oak", "id": 9, "humidity": 75, "mic": "CRC"}),
            ("rtl_433/pi/events", {"type": "TPMS", "model": "Van", "id": "9e99", "temperature_C": 9}),
            ("rtl_433/pi/devices/TPMS/Van/9e99/temperature_C", "9"),
        ],
        ["Oak/1/3.humidity=40..50", "Oak/9.humidity=70..80"],
    ),
    "openmqttgateway": (
        [
            (
                "home/omg/BTtoMQTT/AABBCC001122",
                {"model": "TH", "tempc": 5, "tempf": 41, "volt": 3, "rssi": -70},
            ),
            ("home/omg/BTtoMQTT/5A0000000001", {"id": "5A:00:00:00:00:01", "distance": 3, "appearance": 1}),
            ("home/omg/SYStoMQTT", {"tempc": 50}),
        ],
        ["AABBCC001122.tempc=4..6"],
    ),
    "homeassistant": (
        [
            ("homeassistant/light/porch/state", "on"),
            ("homeassistant/light/porch/brightness", "200"),
            ("homeassistant/sensor/shed/t/config", {"exp_aft": 60}),
            ("homeassistant/button/reboot/state", "unknown"),
            ("ha/cellar/rack/load", "3"),
        ],
        ["light.porch=on", "light.porch.brightness=200..500", "ha/cellar/rack.load=2..5"],
    ),
    "homie": (
        [
            ("homie/tank/heater/active", "true"),
            ("homie/tank/heater/active/set", "false"),
            ("homie/tank/heater/active/$settable", "true"),
            ("homie/5/vent/fan/speed", "30"),
        ],
        ["tank.heater.active=on", "vent.fan.speed=20..50"],
    ),
    "lorawan": (
        [
            (
                "v3/farm@ttn/devices/trough/up",
                {"uplink_message": {"f_port": 1, "decoded_payload": {"full": True}}},
            ),
            ("v3/farm@ttn/devices/trough/join", {"join_accept": {"pending": True}}),
            (f"{LORA}/up", {"deviceInfo": {"deviceName": "silo"}, "dr": 3, "object": {"fill": 62}}),
            (f"{LORA}/status", {"margin": 7}),
        ],
        ["trough.full=on", "silo.fill=50..100"],
    ),
    "senml": (
        [
            (
                "barn",
                [
                    {"bn": "a/", "bv": 100, "n": "x", "v": 1},
                    {"n": "x", "t": -9, "v": 900},
                    {"n": "y", "vb": False},
                ],
            )
        ],
        ["barn.a/x=100..200", "barn.a/y=off"],
    ),
    "zigbee2mqtt's endpoints": (
        [("zigbee2mqtt/a", {"state_l2": "ON", "contact_2": True, "energy_left": 5, "switch_type_l2": "x"})],
        ["a.state_l2=on", "a.contact_2=closed"],
    ),
    "tasmota under more levels, with switches and radio codes": (
        [
            ("flat/tele/fan/STATE", {"POWER": "ON", "LoadAvg": 19}),
            ("stat/gate/RESULT", {"Switch2": {"Action": "OFF"}}),
            ("tele/rf/RESULT", {"RfReceived": {"Sync": 9000, "Data": "7F30C1"}}),
            ("tele/attic/SENSOR", {"AM2301": {"Temperature": 41}, "TempUnit": "F"}),
        ],
        [
            "flat/fan.POWER=on",
            "gate.Switch2=off",
            "rf.RfReceived.Data=7F30C1",
            "attic.AM2301.Temperature=40..45",
        ],
    ),
    "shelly's radiator valve": (
        [("shellies/shellytrv-1/info", {"thermostats": [{"pos": 72, "schedule": True}], "ram_free": 9})],
        ["shellytrv-1.thermostats.0.pos=70..80"],
    ),
    "statestream's thermostat": (
        [("ha/climate/den/hvac_action", '"idle"'), ("ha/climate/den/max_temp", "30")],
        ["climate.den.hvac_action=idle"],
    ),
    "zwave": (
        [
            ("zwave/loft/plug/switch_binary/endpoint_0/currentValue", {"time": 1, "value": True}),
            ("zwave/loft/plug/switch_binary/endpoint_0/targetValue", {"time": 1, "value": True}),
            ("zwave/loft/plug/meter/endpoint_2/value/66049", {"time": 1, "value": 60, "nodeName": "plug"}),
            ("zwave/loft/plug/meter/endpoint_2/value/65537", {"time": 1, "value": 812}),
            ("zwave/7/49/0/Humidity", "44"),
            ("zwave/7/112/0/3", "5"),
            ("zwave/7/99/0/userCode/1", {"value": "1234"}),
            ("zwave/7/128/0/level", {"value": 80}),
            ("zwave/knob/central_scene/endpoint_0/scene/001", {"time": 1, "value": 0}),
            ("zwave/knob/central_scene/endpoint_0/scene/001", {"time": 2}),
        ],
        [
            "loft/plug.switch_binary.currentValue=on",
            "loft/plug.2.power=50..100",
            "7.49.Humidity=40..50",
            "knob.scene.001=0",
        ],
    ),
    "victron": (
        [
            ("N/a1b2c3d4e5f6/system/0/Dc/Battery/Soc", {"value": 85}),
            ("N/a1b2c3d4e5f6/grid/30/Ac/L1/Power", {"value": 700}),
            ("N/a1b2c3d4e5f6/grid/30/ProductId", {"value": 45069}),
            ("N/a1b2c3d4e5f6/solarcharger/2/History/Daily/0/MaxPower", {"value": 900}),
            ("N/a1b2c3d4e5f6/settings/0/Settings/CGwacs/BatteryLife/State", {"value": 2, "max": 12}),
            ("W/a1b2c3d4e5f6/vebus/257/Mode", {"value": 3}),
        ],
        ["system/0.Dc.Battery.Soc=80..90", "grid/30.Ac.L1.Power=500..1000"],
    ),
    "frigate": (
        [
            ("frigate/yard/dog", "1"),
            ("frigate/yard/motion", "ON"),
            ("frigate/yard/motion/state", "ON"),
            ("frigate/reviews", {"type": "new", "after": {"severity": "alert"}}),
        ],
        ["frigate/yard.dog=1", "frigate/yard.motion=on"],
    ),
    "opendtu": (
        [
            ("solar/114182000001/1/power", "120"),
            ("solar/114182000001/1/yieldday", "700"),
            ("solar/114182000001/radio/rx_success", "70"),
            ("solar/dtu/temperature", "50"),
        ],
        ["solar/114182000001/1.power=100..200"],
    ),
    "generic": (
        [
            ("lab/rig", {"flow": 3, "uptime_s": 9, "deviceId": 4, "total": 7, "timestamp": 1773133200}),
            ("lab/rig/set", {"flow": 9}),
            ("gateway/watches/a", {"count": 3}),
            ("$SYS/broker/load", "3"),
        ],
        ["lab/rig.flow=2..5"],
    ),
}


@pytest.mark.parametrize("family", CASES)
def test_auto_reads_each_family(family):
    messages, expected = CASES[family]
    feed = Feed()
    for topic, payload in messages:
        feed.send(topic, payload)
    assert feed.snapshot() == set(expected)
    assert feed.reasons("rejected") == {}


@pytest.mark.parametrize("family", ["zigbee2mqtt", "tasmota", "rtl_433"])
def test_a_replay_is_read_alike_but_kept_apart(family):
    messages, expected = CASES[family]
    feed = Feed()
    for topic, payload in messages:
        feed.send(f"replay/{topic}", payload)
    assert feed.snapshot() == {f"replay/{name}" for name in expected}


@pytest.mark.parametrize(
    ("reading", "topic", "online", "offline"),
    [
        (("zigbee2mqtt/a", {"x": 1}), "zigbee2mqtt/a/availability", {"state": "online"}, "offline"),
        (("stat/a/POWER", "ON"), "tele/a/LWT", "Online", "Offline"),
        (("a/sensor/x/state", "1"), "a/status", "online", "offline"),
        (("shellies/shelly1-a/relay/0", "on"), "shellies/shelly1-a/online", "true", "false"),
        (("boiler/status/switch:0", {"output": True}), "boiler/online", "true", "false"),
        (("homie/5/a/n/x", "1"), "homie/5/a/$state", "ready", "lost"),
        (("zwave/a/49/0/x", "1"), "zwave/a/status", {"value": True, "status": "Asleep"}, {"status": "Dead"}),
        (("frigate/a/cat", "1"), "frigate/available", "online", "stopped"),
        (("solar/ac/power", "1"), "solar/dtu/status", "online", "offline"),
        (("rtl_433/pi/events", {"model": "a", "x": 1}), "rtl_433/pi/availability", "online", "offline"),
    ],
)
def test_a_device_is_held_while_online_and_dropped_when_offline(reading, topic, online, offline):
    feed = Feed()
    feed.send(topic, online, retained=True)
    feed.send(*reading)
    held = feed.snapshot(after=100 * HOUR)
    feed.send(topic, offline)
    assert len(held) == 1
    assert feed.snapshot() == set()
    assert list(feed.column("health").values()) == ["offline"]
    feed.send(topic, online)
    assert feed.snapshot() == held


@pytest.mark.parametrize(
    ("reading", "topic", "word"),
    [
        (("shellies/shellyht-a/sensor/humidity", "50"), "shellies/shellyht-a/online", "false"),
        (("shellyplusht-a/status/humidity:0", {"rh": 50}), "shellyplusht-a/online", "false"),
        (("homie/a/n/x", "1"), "homie/a/$state", "sleeping"),
    ],
)
def test_a_sleeping_device_is_not_offline(reading, topic, word):
    feed = Feed()
    feed.send(*reading)
    feed.send(topic, word, after=5)
    assert len(feed.snapshot(after=12 * HOUR)) == 1


def test_a_bridge_takes_its_devices_offline_and_a_cached_state_does_not_bring_them_back():
    feed = Feed()
    feed.send("zigbee2mqtt/a/availability", "online")
    feed.send("zigbee2mqtt/bridge/state", {"state": "offline"})
    feed.send("zigbee2mqtt/a", {"x": 1}, after=1)
    assert feed.snapshot() == set()


def test_a_live_reading_outweighs_an_old_last_will():
    feed = Feed()
    feed.send("rig/status", "offline", retained=True)
    feed.send("rig/x", "1", after=1)
    assert feed.snapshot() == {"rig.x=1"}
    feed.send("rig/status", "offline", after=1)
    assert feed.snapshot() == set()


def test_a_status_topic_may_carry_a_reading():
    feed = Feed()
    feed.send("washer/status", "spinning")
    assert feed.snapshot() == {"washer.status=spinning"}


def test_a_press_resent_with_its_count_and_a_repeated_frame_are_one():
    feed = Feed("message")
    for count in (4, 4, 5):
        feed.send("shellies/i3/input_event/0", {"event": "S", "event_cnt": count}, after=30)
    for gap in (60, 0.2, 0.2, 60):
        feed.send("rtl_433/pi/events", {"model": "Oak", "id": 3, "humidity": 41}, after=gap)
    assert len(feed.rows()) == 4


def test_one_press_on_two_topics_is_one_event_but_two_on_one_are_two():
    feed = Feed("message")
    for _ in range(2):
        feed.send("hall/knob", {"action": "tap"}, after=0.2)
        feed.send("hall/knob/action", "tap", after=0.01)
    assert feed.rows() == [{"device=hall/knob", "action=tap"}] * 2


def test_devices_of_two_systems_with_one_name_stay_apart():
    feed = Feed()
    feed.send("den/sensor/humidity/state", "45")
    feed.send("zigbee2mqtt/den", {"humidity": 65})
    assert feed.snapshot() == {"den.humidity=40..50", "zigbee2mqtt/den.humidity=60..70"}


def test_a_named_profile_fits_the_prefix_of_its_source():
    feed = Feed(sources=[{"topic": "my/states/#", "profile": "homeassistant"}])
    feed.send("my/states/switch/pump/state", "on")
    assert feed.snapshot() == {"switch.pump=on"}


def test_an_owner_can_add_a_profile(tmp_path):
    file = tmp_path / "plc.toml"
    file.write_text('noise = ["cycle"]\n[[routes]]\ntopic = "plc/data"\ndevice = "{unit}"\nroot = "tags"\n')
    feed = Feed(sources=[{"profile_file": file}])
    feed.send("plc/data", {"unit": "press", "tags": {"cycle": 7, "ram": "down"}})
    feed.send("stat/a/POWER", "ON")
    assert feed.snapshot() == {"press.ram=down", "a.POWER=on"}
    file.write_text('[[routes]]\ntopic = "plc/("\n')
    with pytest.raises(GatewayError, match=r"plc\.toml.*regular expression"):
        Feed(sources=[{"profile_file": file}])


def test_public_sample_messages_give_the_readings_that_they_name(shared):
    for line in (shared / "data/messages.jsonl").read_text().splitlines():
        sample, feed = json.loads(line), Feed()
        payload = bytes.fromhex(sample["payload_hex"]) if "payload_hex" in sample else sample["payload"]
        for _ in range(2 if "periodic repeat" in sample["note"] else 1):
            taken = feed.send(sample["topic"], payload, retained=sample["retain"], after=30)
        rows = feed.pipeline.sensors(feed.now) if taken else []
        values = [row["value"] for row in rows if row["role"] != "total"]
        named = list(sample["readings"].values())  # empty text is unknown
        assert sorted(map(str, values)) == sorted(str(None if each == "" else each) for each in named), line


def test_rtl_433_needs_no_host_in_its_topics():
    feed = Feed()
    feed.send("rtl_433/events", {"model": "Nexus-TH", "id": 5, "humidity": 41})
    feed.send("rtl_433/devices/Nexus-TH/6/humidity", "77")
    assert feed.snapshot() == {"Nexus-TH/5.humidity=40..50", "Nexus-TH/6.humidity=70..80"}


def test_a_radio_sensor_with_a_new_id_is_pointed_out():
    feed = Feed()
    for channel, number in ((1, 12), (2, 30), (1, 201)):
        feed.send("rtl_433/events", {"model": "Oak", "channel": channel, "id": number, "humidity": 41})
    notes = {row["name"]: row["note"] for row in feed.pipeline.sensors(feed.now) if row.get("note")}
    assert list(notes) == ["Oak/1/201.humidity"]
    assert "may be Oak/1/12" in notes["Oak/1/201.humidity"]


def test_a_log_is_skipped_even_if_it_starts_like_json():
    feed = Feed()
    feed.send("shed/debug", "[D][sensor:094]: 'Soil': Sending state 14.2")
    assert feed.reasons("skipped") == {"shed/debug": "metadata or a log"}


@pytest.mark.parametrize(
    ("topic", "payload"),
    [("hall/temperature", {"value": 21.5}), ("hall", {"TempC_SHT": 21.5}), ("temperature_hall", "21.5")],
)
def test_a_quantity_is_known_wherever_its_name_stands(topic, payload):
    feed = Feed()
    feed.send(topic, payload)
    assert list(feed.column("label").values()) == ["20..22"]


@pytest.mark.parametrize(
    ("topic", "payload", "item"),
    [
        ("zwave/a/notification/endpoint_0/Access_Control/Door_state", 22, "Door_state=open"),
        ("zwave/a/113/0/Access_Control/Door_state", 23, "Door_state=closed"),
        ("zwave/a/notification/endpoint_0/Water_Alarm/Sensor_status", 2, "Sensor_status=on"),
        ("zwave/a/unknownClass_106/endpoint_0/currentValue/13", 30, "window_covering.currentValue.13=30..40"),
        ("N/a1b2c3d4e5f6/evcharger/40/Status", {"value": 2}, "Status=charging"),
        ("N/a1b2c3d4e5f6/solarcharger/2/State", {"value": 5}, "State=float"),
        ("frigate/yard/review_status", "NONE", "review_status=none"),
        ("evcc/loadpoints/2/connected", "false", "connected=off"),
        ("router/clients/tv/connected", "false", "connected=off"),
        ("teslamate/cars/2/state", "offline", "state=offline"),
        ("teslamate/cars/2/battery_level", 9, "battery_level=0..10"),
    ],
)
def test_a_code_or_a_word_of_absence_may_be_a_state(topic, payload, item):
    feed = Feed()
    feed.send(topic, payload)
    [name] = feed.snapshot()
    assert name.endswith(f".{item}")


def test_a_count_of_batteries_is_no_battery():
    feed = Feed()
    feed.send("evcc/site/battery", "1")
    assert feed.traces() == {}


def test_homie_is_followed_under_any_base():
    feed = Feed()
    for topic, payload in (("bin/level/$unit", "%"), ("bin/level", "40"), ("$state", "lost")):
        feed.send(f"robots/upstairs/{topic}", payload, after=1)
    assert [(row["unit"], row["health"]) for row in feed.pipeline.sensors(feed.now)] == [("%", "offline")]


def test_a_victron_chargers_relay_and_faults_have_their_own_words():
    feed = Feed()
    for path, value in (
        ("solarcharger/2/Relay/0/State", 1),
        ("solarcharger/2/State", 3),
        ("evcharger/4/Status", 14),
    ):
        feed.send(f"N/c0619ab12345/{path}", {"value": value})
    assert list(feed.column("label").values()) == ["overheating", "on", "bulk"]
