"""Sparkplug B. Payloads are written byte by byte here, so the decoder's schema is not its own witness."""

import struct

from hypothesis import given
from hypothesis import strategies as st

from gateway.ingest.sparkplug import without_secrets
from tests.ingest.feeding import Feed
from tests.ingest.inspecting import faults, info, restarted

NUMBERS = {"name": 1, "alias": 2, "type": 4, "historical": 5, "null": 7, "properties": 9}
NUMBERS |= {"int": 10, "long": 11, "float": 12, "boolean": 14, "text": 15, "template": 18}
INT16, FLOAT, BOOLEAN = 2, 9, 11


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def payload(*metrics):
    return b"".join(field(2, b"".join(field(NUMBERS[key], each[key]) for key in each)) for each in metrics)


def session(number):
    return payload({"name": "bdSeq", "long": number}, {"name": "Node Control/Rebirth", "boolean": False})


CELSIUS = field(1, "engUnit") + field(2, field(8, "°C"))
BIRTH = payload(
    {"name": "Oil", "alias": 0, "type": FLOAT, "float": 21.4, "properties": CELSIUS},
    {"name": "Tilt", "alias": 1, "type": INT16, "int": 3},
    {"name": "Motor", "template": payload({"name": "Running", "type": BOOLEAN, "boolean": True})},
)
DATA = "spBv1.0/mill/DDATA/edge/press"


def born():
    feed = Feed()
    assert feed.send("spBv1.0/mill/NBIRTH/edge", session(4))
    feed.send("spBv1.0/mill/DBIRTH/edge/press", BIRTH)
    return feed


def values(feed):
    return {name.removeprefix("mill/edge/press."): value for name, value in feed.column("value").items()}


def test_data_takes_its_names_and_types_from_the_birth_even_after_a_restart():
    feed = born()
    assert values(feed) == {"Oil": 21.4, "Tilt": 3, "Motor/Running": True}
    assert info(feed, "mill/edge/press.Oil").unit == "°C"
    feed = restarted(feed)
    old = {"alias": 1, "int": 9, "historical": True}
    feed.send(DATA, payload({"alias": 1, "int": 2**32 - 5}, old, {"alias": 0, "null": True}))
    assert values(feed) == {"Oil": None, "Tilt": -5, "Motor/Running": True}


def test_a_value_of_bad_quality_is_unknown():
    feed = born()
    feed.send(
        DATA, payload({"alias": 1, "int": 7, "properties": field(1, "Quality") + field(2, field(3, 0))})
    )
    assert values(feed)["Tilt"] is None


def test_a_death_holds_for_its_own_session_and_until_each_device_is_born_again():
    feed = born()
    for topic, sent, health in [
        ("NDEATH/edge", session(3), "ok"),
        ("NDEATH/edge", session(4), "offline"),
        ("NBIRTH/edge", session(5), "offline"),
        ("DBIRTH/edge/press", BIRTH, "ok"),
        ("DDEATH/edge/press", field(1, 5), "offline"),
    ]:
        feed.send(f"spBv1.0/mill/{topic}", sent, after=1)
        assert set(feed.column("health").values()) == {health}, topic


def test_a_new_session_forgets_the_old_aliases():
    feed = born()
    feed.send("spBv1.0/mill/NBIRTH/edge", session(5))
    assert not feed.send(DATA, payload({"alias": 1, "int": 7}))
    assert "rebirth" in feed.reasons("skipped")[DATA]


def test_a_rebirth_is_asked_for_only_if_configured_and_not_again_at_once():
    silent, asking = Feed(), Feed(sources=[{"rebirth": True}])
    for feed in (silent, asking, asking):
        feed.send(DATA, payload({"alias": 1, "int": 7}), after=1)
    assert silent.pipeline.take_requests() == []
    [(topic, request)] = asking.pipeline.take_requests()
    assert topic == "spBv1.0/mill/NCMD/edge"
    assert request.endswith(payload({"name": "Node Control/Rebirth", "type": BOOLEAN, "boolean": True}))


def test_a_secret_metric_is_neither_read_nor_recorded():
    feed, sent = Feed(), payload({"name": "Wifi/Password", "text": "swordfish"}, {"name": "Tilt", "int": 1})
    feed.send(DATA, sent)
    assert values(feed) == {"Tilt": 1}
    assert without_secrets(sent, lambda name, value: "Password" in name, {}) == payload(
        {"name": "Wifi/Password"}, {"name": "Tilt", "int": 1}
    )


metrics = st.dictionaries(
    st.sampled_from(list(NUMBERS)),
    st.integers(0, 20)
    | st.integers(0, 2**64 - 1)
    | st.floats(width=32)
    | st.binary(max_size=4)
    | st.just(BIRTH),
)
damaged = st.tuples(st.integers(0, len(BIRTH)), st.binary(max_size=3)).map(
    lambda change: BIRTH[: change[0]] + change[1] + BIRTH[change[0] + 1 :]
)
KINDS = ["NBIRTH/edge", "NDATA/edge", "NDEATH/edge", "DBIRTH/edge/press", "DDATA/edge/press"]


@given(st.lists(st.tuples(st.sampled_from(KINDS), damaged | metrics.map(payload)), min_size=1, max_size=4))
def test_no_payload_meets_a_fault(messages):
    feed = born()
    for kind, sent in messages:
        feed.send(f"spBv1.0/mill/{kind}", sent)
    assert not faults(feed)
    assert restarted(feed).column("value") == feed.column("value")
