import json

import msgpack
import pytest

from gateway.core.items import Item
from gateway.recordings import Message, open_recording
from gateway.recordings.writing import json_line
from gateway.sensors.secrets import is_secret_item
from tests.ingest.feeding import Feed, config_of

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
]


def payload_of(given):
    return (
        given
        if isinstance(given, bytes)
        else (given if isinstance(given, str) else json.dumps(given)).encode()
    )


def shows(text):
    return WORD in text or str(DIGITS) in text or WORD.encode().hex() in text


@pytest.mark.parametrize(("topic", "payload"), PLANTED)
def test_a_secret_is_neither_read_nor_recorded(topic, payload):
    feed = Feed(sensors=[{"match": "*", "ignore": False}])
    feed.send(topic, payload)
    assert not shows(str([feed.column("value"), feed.snapshot(), feed.traces(), feed.reasons("skipped")]))
    assert not shows(json_line(Message(topic, payload_of(payload))))


def test_what_is_no_secret_stays():
    feed = Feed()
    fields = {
        "compass": 270,
        "keypad": "armed",
        "car_key": True,
        "pin4": 1,
        "low_pass_filter": 3,
        "bypass": "half",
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
    assert is_secret_item(Item(f"{sensor}={label}", {"sensor": sensor, "label": label}, "state")) == hidden
