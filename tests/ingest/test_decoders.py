"""Wrappers, records, shared topics, SenML and line protocol."""

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.ingest.feeding import Feed
from tests.ingest.inspecting import faults, info, json_values, restarted


def values_after(topic, *payloads):
    feed = Feed()
    for payload in payloads:
        feed.send(topic, payload, after=1)
    assert not faults(feed)
    return feed.column("value")


def test_a_wrapped_value_is_named_by_its_topic():
    feed = Feed()
    feed.send("hall/air", {"value": 70, "unit": "F", "time": 5})
    feed.send("hall/air", "71")
    feed.send("hall/tank", {"value": 1, "flow": 2})
    assert feed.column("value") == {"hall.air": 71, "hall/tank.value": 1, "hall/tank.flow": 2}
    assert info(feed, "hall.air").unit == "°F"


FLOW, SECRET = {"name": "flow", "value": 3}, {"name": "password", "value": "swordfish"}


@pytest.mark.parametrize(
    ("payloads", "name"),
    [
        ([FLOW, SECRET], "a/b.flow"),
        ([[FLOW] * 20 + [SECRET]], "a/b.flow"),
        ([{"tags": [SECRET, FLOW]}], "a/b.tags.flow"),
        ([{"tag": FLOW}, {"tag": SECRET}], "a/b.tag.flow"),
        ([{"flow": 3}, {"key": "pin", "val": 4821}], "a/b.flow"),
    ],
)
def test_a_record_is_named_by_its_name(payloads, name):
    assert values_after("a/b", *payloads) == {name: 3}


def test_a_lone_byte_is_messagepack_on_a_topic_that_has_sent_it():
    feed = Feed()
    for number in (200, 50, 32, 10, 0, 123):
        feed.send("a/packed", msgpack.packb(number))
        assert feed.column("value") == {"a.packed": number}
    feed = restarted(feed)
    for topic, payload in (("a/packed", b"2"), ("a/text", b"21"), ("a/text", b"2")):
        feed.send(topic, payload)
    assert feed.column("value") == {"a.packed": 50, "a.text": 2}


def test_devices_that_share_a_topic_are_told_apart_from_the_second_on():
    feed = Feed()
    feed.send("barn/all", {"deviceId": "north", "temp": 1})
    assert feed.column("value") == {"barn/all.temp": 1}
    feed.send("barn/all", {"deviceId": "south", "temp": 2})
    assert feed.column("value") == {"barn/all/north.temp": 1, "barn/all/south.temp": 2}
    feed = restarted(feed)
    feed.send("barn/all", {"deviceId": "south", "temp": 3})
    assert feed.column("value") == {"barn/all/north.temp": 1, "barn/all/south.temp": 3}


def test_a_message_that_names_no_device_does_not_hide_those_that_do():
    sent = [{"up": 1}, {"node": "p", "x": 1}, {"node": "q", "x": 2}, {"up": 2}]
    assert values_after("a", *sent) == {"a.up": 2, "a/p.x": 1, "a/q.x": 2}


def test_an_id_names_a_device_only_if_it_comes_back():
    assert values_after("a", *({"id": n, "x": n} for n in range(300))) == {"a.x": 299}
    assert values_after("a", *({"id": n % 2, "x": n} for n in range(3))) == {"a/0.x": 2, "a/1.x": 1}


def test_a_room_names_a_thermometer_but_is_what_a_tracker_reports():
    rooms = ("den", "loft")
    assert set(values_after("a", *({"room": each, "temp": 9} for each in rooms))) == {
        "a/den.temp",
        "a/loft.temp",
    }
    assert values_after("a", *({"room": each} for each in rooms)) == {"a.room": "loft"}


def test_a_list_may_hold_several_devices():
    assert values_after("a", [{"node": "p", "x": 1}, {"node": "q", "x": 2}]) == {"a/p.x": 1, "a/q.x": 2}


def test_senml_gives_units_and_only_numbers_that_can_be_stored():
    feed = Feed()
    feed.send("barn", [{"bn": "x/", "bv": 2**64 - 1, "bu": "Cel", "n": "level", "v": 1}])
    assert restarted(feed).column("value") == {"barn.x/level": 2.0**64}
    assert info(feed, "barn.x/level").unit == "°C"


def test_line_protocol_names_a_device_by_its_measurement_and_tags():
    lines = [
        "# from the barn",
        r'air,site=barn,room=hay\ loft temp=7.5,fan=t,mode="low heat",password="swordfish" 20',
        r"air,room=hay\ loft,site=barn temp=99 10",
        "air,site=barn,room=pen,token=swordfish temp=-3i",
    ]
    assert values_after("influx/barn", "\r\n".join(lines)) == {
        "influx/barn/air/hay loft.temp": 7.5,
        "influx/barn/air/hay loft.fan": True,
        "influx/barn/air/hay loft.mode": "low heat",
        "influx/barn/air/pen.temp": -3,
    }


def test_broken_line_protocol_is_rejected_and_a_log_line_is_not_taken_for_it():
    feed = Feed()
    assert feed.send("a", "air temp=1")
    assert not feed.send("a", "air temp=2\nair temp=")
    feed.send("b", "error code=5 while the pump was starting")
    assert feed.column("value") == {"a/air.temp": 1}
    assert feed.reasons("rejected") == {"a": "broken Influx line protocol"}


def test_another_gateway_is_not_read():
    feed = Feed()
    feed.send("attic/alerts/state", b"")
    feed.send("attic/alerts/state", {"origin": "dss-gateway", "open": 2})
    feed.send("cellar/watch/doors/state", {"total": 1, "itemsets": [{"items": ["a=1"], "count": 3}]})
    feed.send("cellar/health/event", {"event_type": "problem", "sensors": [{"name": "a", "health": "stuck"}]})
    assert feed.column("value") == {}


PIECES = [
    "a",
    "b",
    ",",
    " ",
    "=",
    "\\",
    '"',
    "\n",
    "\0",
    "#",
    "1",
    "9" * 30,
    "i",
    "u",
    "e",
    "-",
    ".",
    "t",
    "é",
]
lines = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
WORDS = ["value", "val", "name", "unit", "id", "device", "room", "temp", "bn", "bv", "n", "v", "t", "u"]
records = st.dictionaries(st.sampled_from(WORDS), json_values(WORDS), max_size=4)
messages = st.one_of(
    st.tuples(st.just("influx"), lines | lines.map("a b=".__add__) | lines.map("a,{} b=1".format)),
    st.tuples(st.sampled_from(["a/b", "zwave/a/49/0/Power"]), records | records.map(msgpack.packb)),
    st.tuples(st.sampled_from(["a/b", "senml"]), st.lists(records, max_size=3)),
)


@given(st.lists(messages, min_size=1, max_size=6))
def test_no_decoder_meets_a_fault_or_gives_what_cannot_be_stored(sent):
    feed = Feed()
    for topic, payload in [("influx", "a b=1"), ("senml", [{"n": "a", "v": 1}]), *sent]:
        feed.send(topic, payload)
    assert not faults(feed)
    assert restarted(feed).column("value") == feed.column("value")


def test_a_message_from_several_devices_names_each_in_its_transaction():
    feed = Feed("message")
    feed.send("a", "air,room=p fan=t\nair,room=q lamp=f")
    assert feed.rows() == [{"device=a/air/p", "device=a/air/q", "fan=on", "lamp=off"}]


@pytest.mark.parametrize(
    "payload",
    [[{"bn": "x" * 301}, {"n": "a", "v": 1}], {"name": "x" * 301, "value": 1, "flow": 2}],
)
def test_a_long_name_that_many_fields_would_share_is_refused(payload):
    feed = Feed()
    assert not feed.send("a", payload)
    assert "longer than 300" in feed.reasons("rejected")["a"]


@given(st.lists(st.dictionaries(st.sampled_from("ab"), st.sampled_from([1, 7, "on", None, [2]])), max_size=6))
def test_a_remembered_route_reads_as_a_new_one_would(payloads):
    remembering, forgetting = Feed("message"), Feed("message")
    for payload in payloads:
        forgetting.pipeline.policy.forget_routes()
        assert remembering.send("x", payload, after=1) == forgetting.send("x", payload, after=1)
    assert remembering.rows() == forgetting.rows()
    assert remembering.column("value") == forgetting.column("value")


@pytest.mark.parametrize(
    "signed",
    [
        lambda name: {"device": {"id": name, "rssi": -60}, "level": 1},
        lambda name: {"machine_id": name, "level": 1},
        lambda name: {"source": name, "temperature": 1},
        lambda name: {"name": name, "state": "on"},
    ],
)
def test_other_ways_in_which_a_device_signs_its_message(signed):
    feed = Feed()
    for name in ("north", "north", "south"):
        feed.send("barn", signed(name))
    assert [name.partition(".")[0] for name in feed.column("value")] == ["barn/north", "barn/south"]


def test_a_time_is_no_reading_whatever_it_is_called():
    feed = Feed()
    feed.send("hall/temperature", {"v": 21.2, "t": feed.now - 5, "sent": int(feed.now * 1000)})
    feed.send("hall/humidity", {"val": 41, "ts": 1, "lc": 1, "ack": True, "from": "adapter", "q": 0})
    assert feed.column("label") == {"hall/temperature.v": "20..22", "hall.humidity": "40..50"}


def test_the_first_device_keeps_its_past_when_a_second_joins_its_topic():
    feed = Feed()
    for device, temp in (("north", 1), ("north", 2), ("south", 3)):
        feed.send("barn", {"device": device, "temp": temp}, after=7_200)
    series = feed.pipeline.take_readings(feed.now)
    past = next(trace for info, trace in series if info.name == "barn.temp")
    assert [past.value(row) for row in range(3)] == [1, 2, None]
    assert feed.column("value") == {"barn/north.temp": 2, "barn/south.temp": 3}
