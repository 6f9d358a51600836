import gzip
import json

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.ingest.payloads import MAX_PAYLOAD
from tests.ingest.feeding import Feed


@pytest.mark.parametrize(
    ("payload", "value"),
    [
        ("640", 640),
        ('"41.7"', 41.7),
        ("19.4 ℃", 19.4),
        ("-21,5 °C", -21.5),
        ("45%", 45),
        ("230V", 230),
        ("1.5e-3", 0.0015),
        ("00317.39", 317.39),
        (b"8.25\0", 8.25),
        (b" -3\r\n", -3),
        (b"\xef\xbb\xbf7", 7),
        (msgpack.packb(21.5), 21.5),
        (msgpack.packb(200), 200),
        (msgpack.packb(21), 21),
        ("12E4", "12E4"),
        ("2_double", "2_double"),
        ("été", "été"),
    ],
)
def test_a_bare_payload_gives_its_value(payload, value):
    feed = Feed()
    feed.send("lab/desk/x", payload)
    assert feed.column("value") == {"lab/desk.x": value}


@pytest.mark.parametrize("encode", [json.dumps, msgpack.packb, lambda data: json.dumps(data) + " \n\0"])
def test_maps_are_flattened_and_lists_are_channels(encode):
    feed = Feed()
    feed.send("lab/desk", encode({"air": {"co2": 640}, "flow": [3, 0], "lamp": True}))
    expected = {"air.co2=600..800", "flow.0=2..5", "flow.1=0", "lamp=on"}
    assert feed.snapshot() == {f"lab/desk.{name}" for name in expected}


def test_a_field_and_a_subtopic_are_one_sensor():
    feed = Feed()
    feed.send("lab/kitchen", {"co2": 640})
    feed.send("lab/kitchen/co2", "900")
    assert feed.snapshot() == {"lab/kitchen.co2=800..1000"}


@pytest.mark.parametrize(
    "nothing", ["nan", "None", "null", "unavailable", "unknown", "???", "error", "9e999"]
)
def test_no_value_is_unknown_and_never_a_label(nothing):
    feed = Feed()
    feed.send("lab/tank/level", "3.5")
    feed.send("lab/tank/level", nothing)
    assert feed.snapshot() == set()
    assert feed.column("value") == {"lab/tank.level": None}


def test_one_number_does_not_cost_a_sensor_its_words():
    feed = Feed()
    for payload in ("auto", "3", "auto"):
        feed.send("lab/fan/speed", payload)
    assert feed.snapshot() == {"lab/fan.speed=auto"}


def test_numbers_that_json_lacks_are_unknown_but_text_is_untouched():
    feed = Feed()
    feed.send("lab/a", '{"x": nan, "y": -Infinity, "z": 1e999, "w": 1e20, "mode": "NaN check"}')
    assert list(feed.column("value").values()) == ["NaN check", 1e20, None, None, None]


def test_spellings_of_a_boolean_are_one_state_and_not_a_number():
    feed = Feed("message")
    for value in (True, "ON", "on", "true", 1, True, False, 0):
        feed.send("lab/a", {"lamp": value})
    labels = [(row - {"device=lab/a"}).pop().removeprefix("lamp=") for row in feed.rows()]
    assert labels == ["on", "on", "on", "on", "1", "on", "off", "0"]


@pytest.mark.parametrize(
    ("payload", "kind", "reason"),
    [
        ('{"temp": 14.2, "hum', "rejected", "broken JSON"),
        ('{"temp": 14.2,}', "rejected", "broken JSON"),
        ('{"a":' * 40 + "1" + "}" * 40, "rejected", "nested"),
        ("[" * 50_000, "rejected", ""),
        (b"\x91" * 5_000, "rejected", "nested"),
        (b"1" * (MAX_PAYLOAD + 1), "rejected", "larger than"),
        ({f"k{n}": n for n in range(1_501)}, "rejected", "more than 1,500"),
        ({f"k{n}": {"rssi": 1, "id": 2} for n in range(501)}, "rejected", "more than 1,500"),
        ("[WARN] the network took a long time", "skipped", "short word"),
        ("[1, 2] 3", "rejected", "broken JSON"),
        (b"", "skipped", "empty"),
        (gzip.compress(b"map", mtime=0), "skipped", "binary"),
        ("boot finished after a long wait for the network", "skipped", "short word"),
        ("2026-03-10T09:00:00Z", "skipped", "short word"),
        ("a4:c1:38:ff:ee:dd", "skipped", "short word"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_what_is_no_reading_is_counted_with_its_reason(payload, kind, reason):
    feed = Feed()
    assert not feed.send("lab/a/x", payload)
    assert reason in feed.reasons(kind)["lab/a/x"]
    assert feed.pipeline.counters()["messages"][kind] == 1
    assert feed.column("value") == {}


def test_secrets_are_never_shown_or_stored_even_when_asked_for():
    feed = Feed(sensors=[{"match": "*", "ignore": False}])
    feed.send("lab/a", {"wifiPassword": "hunter", "auth": {"x": "hunter"}, "note": "token=hunter", "t": 1})
    feed.send("lab/a/api_key", "hunter")
    feed.send("lab/b", '{"password": "hunter"')
    assert feed.column("value") == {"lab/a.t": 1}
    assert "hunter" not in str(feed.pipeline.counters())


KEYS = st.sampled_from(
    ["", "n", "bn", "v", "t", "params", "events", "component", "action", "model", "id", "state", "event_cnt"]
) | st.text(max_size=3)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text(max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)
TOPICS = st.sampled_from(
    [
        "a",
        "/",
        "a/b",
        "a/status",
        "zigbee2mqtt/a",
        "a/events/rpc",
        "rtl_433/h/events",
        "shellies/a/input_event/0",
    ]
)
payloads = st.binary(max_size=12) | values.map(msgpack.packb) | values.map(json.dumps)


@given(
    st.sampled_from(["snapshot", "message"]),
    st.lists(st.tuples(TOPICS, payloads, st.booleans()), max_size=12),
)
def test_no_payload_meets_a_fault_and_what_is_held_survives_a_restart(mode, messages):
    feed, restarted = Feed(mode), Feed(mode)
    for topic, payload, retained in messages:
        feed.send(topic, payload, retained=retained)
    assert not [reason for reason in feed.reasons("rejected").values() if "fault" in reason]
    restarted.pipeline.restore(feed.pipeline.changed_state())
    assert restarted.pipeline.sensors(feed.now) == feed.pipeline.sensors(feed.now)
