import json
import re

import msgpack
import pytest

from gateway.core.items import Item
from gateway.recordings import Message, open_recording
from gateway.recordings.redaction import json_line
from tests.ingest.feeding import Feed, config_of, payload_of
from tests.ingest.inspecting import restarted

WORD, DIGITS = "hunter", 738
PLANTED = [
    ("lab/password/state", WORD),
    ("lab/wifi/password", {"value": WORD}),
    ("lab/token", {"value": WORD, "temperature": 21}),
    ("lab/a", {"name": "password", "value": WORD}),
    ("lab/a", {"t": 3, "settings": [{"name": "apiKey", "value": WORD}]}),
    ("lab/a", {"t": 3, "wifipassword": WORD, "key1": WORD, "WiFiPSK": WORD, "mqtt_pass": WORD}),
    (
        "lab/a",
        {
            "t": 3,
            "pin": {"value": DIGITS},
            "PIN2": DIGITS,
            "alarm_code": DIGITS,
            "userpin": DIGITS,
            "NwkSKey": WORD,
            "ftppass": WORD,
        },
    ),
    ("lab/a", {"t": 3, "credentials": {"phrase": WORD}, "keys": [WORD], "pins": {"front": DIGITS}}),
    ("lab/a", msgpack.packb({"t": 3, "clientSecret": WORD})),
    (
        "lab/a",
        [
            {"bn": "lock/pin/", "n": "front", "v": DIGITS},
            {"n": "back", "v": DIGITS},
            {"bn": "a/", "n": "t", "v": 3},
        ],
    ),
    ("lab/a", f'lock,token={WORD} t=3,password="{WORD}"'),
    ("zwave/front/user_code/endpoint_0/userCode/1", {"time": 1, "value": str(DIGITS)}),
    ("zigbee2mqtt/lock", {"state": "LOCK", "users": {"1": {"pin_code": DIGITS}}}),
    ("ha/sensor/guest_wifi_password/state", WORD),
    ("lab/apikeys/weather", WORD),
    ("lab/wachtwoord", WORD),
    ("lab/a", {"t": 3, "PassWd": WORD, "PINcode": DIGITS, "mfa_code": DIGITS, "seedPhrase": WORD}),
    ("lab/temp_password_hint", WORD),
    ("lab/a", f"lock,user=ann,code={DIGITS} opened=1i"),
    ("lab/alarm/code", str(DIGITS)),
    ("nuki/front/keypad/json", [{"codeId": 1, "code": DIGITS, "enabled": 1}]),
    ("lab/a", {"t": 3, "settings": [{"id": "token", "value": WORD}]}),
    ("lab/a", {"id": "pin", "value": DIGITS}),
    ("lab/a", {"type": "entry", "label": "Door PIN", "value": DIGITS}),
    ("lab/a", {"param": "password", "data": WORD}),
    ("lab/a", [["password", WORD], ["t", 3]]),
    ("lab/a", {"t": 3, "tokens": {WORD: True}, "note": f"pin: {DIGITS}1"}),
    ("ha/lock/a/config", {"stat_t": "a/lock", "code": DIGITS, "cmd_tpl": f'{{"code":"{DIGITS}1"}}'}),
]


def shows(text):
    return WORD in text or str(DIGITS) in text or WORD.encode().hex() in text


@pytest.mark.parametrize(("topic", "payload"), PLANTED)
def test_a_secret_is_neither_read_nor_recorded(topic, payload):
    feed = Feed(sensors=[{"match": "*", "ignore": False}])
    feed.send(topic, payload)
    assert not shows(str([feed.column("value"), feed.snapshot(), feed.traces(), feed.reasons("skipped")]))
    assert not shows(json_line(Message(topic, payload_of(payload))))


@pytest.mark.parametrize(("label", "carrier"), [("param", "data"), ("name", "state"), ("id", "value")])
def test_a_field_that_carried_a_reading_hides_the_secret_that_it_carries_next(label, carrier):
    feed = Feed()
    for name, value in (("volume", 3), ("volume", 4), ("pin", DIGITS)):
        feed.send("lab/a", {label: name, carrier: value})
    assert 4 in feed.column("value").values()
    assert not shows(str([feed.column("value"), feed.traces()]))


def test_a_secret_that_is_a_level_of_a_topic_is_not_shown():
    feed = Feed()
    assert not feed.send(f"lab/token/{WORD}/temp", "21")
    assert set(feed.reasons("skipped")) == {"lab/token/***"}


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("description", "state"),
    [
        (("ha/sensor/a/config", {"name": "WiFi password", "stat_t": "lab/a"}), "lab/a"),
        (("ha/text/a/config", {"name": "Guest", "stat_t": "lab/a", "mode": "password"}), "lab/a"),
        (("ha/sensor/a/friendly_name", '"Front door PIN 2"'), "ha/sensor/a/state"),
        (("ha/input_text/a/mode", '"password"'), "ha/input_text/a/state"),
    ],
)
def test_what_is_described_as_a_secret_is_one(description, state, order):
    feed = Feed(sensors=[{"match": "*", "ignore": False}])
    for message in [description, (state, str(DIGITS))][::order]:
        feed.send(*message)
    assert (feed.column("value"), feed.traces()) == ({}, {})


def test_a_title_that_only_has_a_secrets_word_in_it_hides_nothing():
    feed = Feed()
    for entity, title, value in (("a", "Secret garden temperature", "21"), ("b", "Car key", "on")):
        feed.send(f"ha/sensor/{entity}/friendly_name", json.dumps(title))
        feed.send(f"ha/sensor/{entity}/state", value)
    assert feed.column("value") == {"sensor.a": 21, "sensor.b": "on"}


def test_what_is_no_secret_stays():
    feed = Feed()
    fields = {
        "compass": 270,
        "keypad": "armed",
        "car_key": True,
        "pin4": 1,
        "low_pass_filter": 3,
        "bypass": "half",
        "low_pass": 3.5,
        "code": 200,
        "secret_door": "open",
        "secret_room_temperature": 19,
    }
    feed.send("a", fields)
    feed.send("secret_garden", {"temperature": 21, "gate": "open"})
    assert list(feed.column("value").values()) == [*(fields[name] for name in sorted(fields)), "open", 21]
    assert json.loads(json.loads(json_line(Message("a", payload_of(fields))))["payload"]) == fields


def test_a_switch_called_pin_hides_any_other_value(tmp_path):
    feed = Feed()
    feed.send("lock/pin", "0")
    feed.send("lock/pin", str(DIGITS))
    assert feed.column("value") == {"lock.pin": None}
    (tmp_path / "a.csv").write_text(
        f"time,sensor,value\n1773100800,lock.pin,0\n1773100860,lock.pin,{DIGITS}\n"
    )
    assert not shows(str(open_recording(tmp_path / "a.csv", config_of()).history().trace("lock.pin").numbers))


def test_a_masked_point_keeps_its_other_fields():
    feed = Feed()
    feed.send("lab", json.loads(json_line(Message("lab", b'lock t=3,password="x y"')))["payload"])
    assert list(feed.column("value").values()) == [3]


@pytest.mark.parametrize(
    ("sensor", "label", "hidden"),
    [
        ("lab/wifi/password.value", WORD, True),
        ("a.key1", WORD, True),
        ("a.car_key", "on", False),
        ("a.compass", "5", False),
    ],
)
def test_secrets_that_were_stored_are_recognised(sensor, label, hidden):
    assert (
        Feed().pipeline.is_private_item(
            Item(f"{sensor}={label}", {"sensor": sensor, "label": label}, "state")
        )
        == hidden
    )


@pytest.mark.parametrize(
    ("device", "hidden"), [("cookie", False), ("top_secret", False), ("lab/token/f3a9", True)]
)
def test_a_stored_sender_is_hidden_only_if_its_name_holds_a_secret(device, hidden):
    assert Feed().pipeline.is_private_item(Item(f"device={device}", {"label": device}, "sender")) == hidden


@pytest.mark.parametrize(
    "payload",
    [
        {"passw": "hunter"},
        {"wifiPswd": "hunter"},
        {"cmd": "login admin password hunter"},
        {"cmd": "login admin hunter"},
        {"line": "user bob pass hunter"},
        {"line": "WifiPassword hunter"},
        {"line": "auth hunter2"},
        {"line": "curl -u bob:hunter"},
        {"line": 'AT+CWJAP="net","hunter"'},
    ],
)
def test_a_login_in_a_command_is_not_read(payload):
    feed = Feed()
    feed.send("box", dict.fromkeys(payload, "idle"))
    feed.send("box", payload, after=1)
    assert "hunter" not in repr([feed.snapshot(), feed.traces(), feed.pipeline.counters()])


@pytest.mark.parametrize("state", ["password required", "login failed", "low pass filter", "secret garden"])
def test_a_state_may_speak_of_a_login(state):
    feed = Feed()
    feed.send("box", {"mode": state})
    assert feed.snapshot() == {f"box.mode={state}"}


POSITIONS = [
    ("ha/sensor/phone_geocoded_location/Location", "[48.20849, 16.37208]"),
    ("ha/sensor/phone_geocoded_location/Sub Locality", '"Old Town"'),
    ("ha/sensor/phone_geocoded_location/state", "Springfield"),
    ("elsewhere/sensor/phone/Thoroughfare", '"Broadway"'),
    ("ha/sensor/car_latitude/state", "48.20849"),
    ("van", [{"bn": "gps", "u": "lat", "v": 48.20849}, {"n": "b", "u": "lon", "v": 16.37208}]),
    ("van", {"street": "Broadway", "address": "1 Broadway, Old Town, Springfield, 54321"}),
    ("owntracks/anna/phone", {"lat": 48.20849, "lon": 16.37208}),
    (
        "van",
        {"gps": {"lat": 48.20849, "long": 16.37208}, "location": [48.2, 16.3], "pos": [48.20849, 16.37208]},
    ),
    ("van", {"Latitude": {"value": 48.20849}, "address": {"city": "Springfield"}, "where": "Acacia Avenue"}),
    ("v3/app/devices/collar/up", {"uplink_message": {"decoded_payload": {"gps_1": {"latitude": 48.20849}}}}),
    ("owntracks/anna/phone", {"addr": "Broadway 5, Springfield"}),
    ("tesla/car/v/DestinationName", '"Springfield"'),
    ("tesla/car/v/OriginLocation", '"48.20849,16.37208"'),
    ("van", {"GPSLatitude": 48.20849, "lat1": 48.20849, "latE7": 482084900, "longitud": 16.37208}),
    ("van", {"position": {"x": 16.37208, "y": 48.20849}, "coord": [48.20849, 16.37208], "long": "16.37208"}),
    ("van", {"addressLine1": "Broadway 5", "inner": '{"lat": 48.20849}', "map": "https://a.b/?lat=48.2"}),
    ("van", "gps lat=48.20849,long=16.37208"),
]


@pytest.mark.parametrize(("topic", "payload"), POSITIONS)
def test_no_position_is_kept(topic, payload):
    feed = Feed()
    feed.send(topic, payload)
    assert (feed.snapshot(), feed.traces()) == (set(), {})
    assert feed.reasons("skipped")


LABELLED_POSITIONS = [
    ("van", {"id": "lat", "value": 48.20849}),
    ("van", {"param": "lat", "data": 48.20849}),
    ("van", [{"name": "latitude", "value": 48.20849}]),
    ("van", [["lat", 48.20849], ["t", 3]]),
]


def shows_a_position(text):
    return re.search(r"48\.?2|16\.3|Broadway|Springfield|Old Town|Acacia", text)


@pytest.mark.parametrize(("topic", "payload"), POSITIONS + LABELLED_POSITIONS)
def test_a_position_is_neither_listed_nor_recorded(topic, payload):
    feed = Feed()
    feed.send(topic, payload)
    assert not shows_a_position(str(feed.column("value")))
    assert not shows_a_position(json_line(Message(topic, payload_of(payload))))


def test_a_title_may_say_that_an_entity_is_a_position():
    feed = Feed()
    for entity, title, value in (("a", "Car Latitude", "48.20849"), ("b", "Street", "dusk")):
        feed.send(f"ha/sensor/{entity}/friendly_name", json.dumps(title))
        feed.send(f"ha/sensor/{entity}/state", value)
    assert feed.column("value") == {"sensor.b": "dusk"}


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("_time,_value,_field,_measurement,street", "{0},{2},t,air,{1}"),
        ("name,tags,time,t", "air,street={1},{0},{2}"),
    ],
)
def test_an_address_in_an_influx_tag_names_no_sensor(tmp_path, header, row):
    rows = (row.format(1773100800 + 60 * n, ("Broadway", "Old Town")[n % 2], n % 3 + 0.5) for n in range(30))
    (tmp_path / "a.csv").write_text("\n".join([header, *rows]))
    [name] = open_recording(tmp_path / "a.csv", config_of()).history().sensors
    assert not shows_a_position(name)


def test_an_address_on_a_bus_still_names_a_device():
    feed = Feed()
    feed.send("lab", "air,address=0x76 t=3\nair,address=0x77 t=4")
    assert feed.column("value") == {"lab/air/0x76.t": 3, "lab/air/0x77.t": 4}


def test_what_only_sounds_like_a_position_is_kept():
    feed, fields = (
        Feed(),
        {
            "location": "kitchen",
            "position": 40.5,
            "long": True,
            "street": "ON",
            "LAT": {"value": 55.5, "unit": "°F"},
        },
    )
    feed.send("a", fields)
    assert [name.split(".")[1] for name in feed.column("value")] == sorted(fields)


def test_a_position_is_kept_on_request_and_to_be_erased_once_it_is_not():
    asked = {"sensors": [{"match": "van.*", "ignore": False}]}
    feed = Feed(**asked)
    feed.send("van", {"latitude": 48.20849})
    item = next(item for name, item in feed.items().items() if name.startswith("van"))
    [(info, trace)] = feed.pipeline.take_readings(feed.now)
    later = restarted(feed)
    for pipeline, private in ((feed.pipeline, False), (later.pipeline, True)):
        assert (pipeline.is_private_sensor(info, trace), pipeline.is_private_item(item)) == (private, private)
    assert [each.name for each in later.pipeline.take_late_secrets()] == ["van.latitude"]
