import math

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.core.errors import GatewayError
from tests.ingest.feeding import HOUR, Feed

COMFORT = {"match": "*.temperature", "edges": [18, 24], "labels": ["cold", "mild", "warm"]}
ITEMS = [{"topic": "lab/#", "profile": "items"}]


def test_a_snapshot_holds_states_pulses_events_and_the_local_clock():
    feed = Feed(transactions={"timezone": "Asia/Tokyo"})
    feed.send("hall/pir", "off")
    feed.send("hall/pir", "on", after=1)
    feed.send("hall/pir", "off", after=2)
    feed.send("hall/button", {"action": "double"})
    feed.pipeline.tick(feed.now)
    feed.pipeline.tick(feed.now + 5 * 24 * HOUR / 100)
    clock = {"clock.daypart=evening", "clock.day=weekday"}
    moments = {"hall.pir->on", "hall.pir->off", "hall/button.action=double"}
    assert feed.rows() == [{"hall.pir=off", *moments, *clock}, {"hall.pir=off", *clock}]


def test_no_snapshot_is_taken_while_no_sensor_is_known():
    feed = Feed()
    feed.send("lab/a/x", "unavailable")
    feed.pipeline.tick(feed.now)
    assert feed.pipeline.drain() is None


def test_a_number_crossing_an_edge_is_no_transition():
    feed = Feed()
    feed.send("lab/a/co2", "500")
    feed.send("lab/a/co2", "900")
    assert feed.snapshot() == {"lab/a.co2=800..1000"}


def test_a_retained_message_seeds_the_state_and_nothing_more():
    feed = Feed()
    feed.send("hall/door", "closed", retained=True)
    feed.send("hall/door", "open", retained=True)
    feed.send("hall/bell", {"action": "press"}, retained=True)
    assert feed.snapshot() == {"hall.door=open"}
    assert feed.column("last_seen") == {"hall.door": None}
    by_message = Feed("message")
    by_message.send("hall/door", "open", retained=True)
    assert by_message.rows() == []


def test_a_message_is_a_transaction_whose_items_belong_to_no_device():
    feed = Feed("message", sensors=[COMFORT])
    for mote, temperature in enumerate([17.9, 18, 24, 23.99]):
        feed.send(f"lab/{mote % 2}", {"temperature": temperature, "rssi": -60})
    labels = ["cold", "mild", "warm", "mild"]
    assert feed.rows() == [{f"device=lab/{n % 2}", f"temperature={label}"} for n, label in enumerate(labels)]


def test_one_label_never_has_two_meanings_across_devices():
    sauna = {**COMFORT, "match": "sauna.temperature", "edges": [40, 70]}
    feed = Feed("message", sensors=[sauna, COMFORT])
    feed.send("sauna", {"temperature": 80})
    feed.send("lounge", {"temperature": 25})
    assert feed.rows() == [{"device=sauna", "temperature=warm"}, {"device=lounge", "temperature=24+"}]


@given(
    st.sampled_from(["x", "temperature", "power"]), st.lists(st.floats(-120, 1e15), min_size=1, max_size=8)
)
def test_a_number_lies_within_the_bounds_of_its_item(field, numbers):
    feed = Feed("message", sensors=[{"match": "*", "valid": [-math.inf, math.inf]}])
    for number in numbers:
        feed.send("a", {field: number})
        bounds = feed.pipeline.drain().items[1].attributes
        low, high = bounds.get("low", -math.inf), bounds.get("high", math.inf)
        assert low <= number < high or low == number == high


def test_the_dead_band_holds_a_value_that_hovers_on_an_edge():
    feed = Feed()
    labels = []
    for temperature in (21.9, 22, 21.9, 22.1, 21.85, 21.7, 21.9):
        feed.send("lab/a", {"temperature": temperature})
        labels.append(feed.column("label")["lab/a.temperature"])
    assert labels == ["20..22", *["22..24"] * 4, "20..22", "20..22"]


def test_error_codes_and_impossible_values_are_unknown():
    feed = Feed(sensors=[{"match": "pond.temperature", "valid": [0, 40]}, {"match": "gas", "missing": [7]}])
    feed.send("tank", {"temperature": 85, "humidity": 255, "gas": 6})
    feed.send("tank", {"gas": 7})
    feed.send("pond", {"temperature": 85})
    feed.send("shed", {"temperature": -127, "probe_temp": 999})
    assert feed.snapshot() == {"tank.temperature=85..90"}


@pytest.mark.parametrize("matches", [("a.x", "*", "x"), ("*.x", "a.x"), ("x", "a.x", "x")])
def test_the_first_matching_rule_wins(matches):
    feed = Feed(sensors=[{"match": match, "edges": [edge]} for edge, match in enumerate(matches)])
    feed.send("a", {"x": 9})
    assert feed.snapshot() == {"a.x=0+"}


def test_a_rule_matches_however_its_accents_were_typed():
    feed = Feed(sensors=[{"match": "cafe\u0301.*", "edges": [1]}])
    feed.send("caf\xe9", {"x": 9})
    assert feed.snapshot() == {"caf\xe9.x=1+"}


def test_rules_rename_ignore_keep_and_make_events():
    rules = [
        {"match": "0x1f.*", "alias": "garden.*"},
        {"match": "a.t", "alias": "loft.heat", "edges": [5]},
        {"match": "a.fan", "ignore": True},
        {"match": "a.battery", "ignore": False},
        {"match": "a.bell", "event": True},
    ]
    feed = Feed(sensors=rules)
    feed.send("0x1f", {"rain": False})
    feed.send("a", {"t": 6, "fan": "on", "battery": 80, "bell": "ring"})
    held = {"garden.rain=off", "loft.heat=5+", "a.battery=50..100"}
    assert [feed.snapshot(), feed.snapshot()] == [held | {"a.bell=ring"}, held]


def test_items_carry_their_own_attributes_and_the_configured_ones(tmp_path):
    (tmp_path / "a.csv").write_text("item,cost\nlab/a.temperature,1\nlab/a.door->open,0.5\n")
    rule = {**COMFORT, "attributes": {"room": "lab"}}
    feed = Feed(sensors=[rule], items={"attributes_file": tmp_path / "a.csv"})
    feed.send("lab/a", {"temperature": 20, "door": "closed"})
    feed.send("lab/a", {"door": "open"})
    items = feed.items()
    own = {"device": "lab/a", "field": "temperature", "sensor": "lab/a.temperature", "label": "mild"}
    assert items["lab/a.temperature=mild"].attributes == {
        **own,
        "low": 18,
        "high": 24,
        "room": "lab",
        "cost": 1,
    }
    assert items["lab/a.door->open"].attributes.items() >= {"moment": "transition", "cost": 0.5}.items()


@pytest.mark.parametrize("mode", ["snapshot", "message"])
def test_a_stored_label_is_kept_only_while_it_means_the_same(mode):
    feed = Feed(mode, sensors=[COMFORT])
    feed.send("a", {"temperature": 10, "door": "open"})
    feed.send("b", {"temperature": 30})
    stored = list(feed.items().values())
    assert [feed.pipeline.restate(item).attributes for item in stored] == [item.attributes for item in stored]
    later = Feed(mode, sensors=[{**COMFORT, "edges": [18, 26]}]).pipeline
    names = {later.restate(item).name.removeprefix("a.").removeprefix("b.") for item in stored}
    assert names >= {"temperature=cold", "temperature=24+", "door=open"}


def test_the_items_profile_takes_arrays_as_they_are():
    feed = Feed("message", sources=ITEMS)
    for payload in (["a", 7, "7", "a"], [], msgpack.packb([1, "hall.lamp.0=on=1"])):
        feed.send("lab/x", payload)
    feed.send("lab/x", ["old"], retained=True)
    batch = feed.pipeline.drain()
    assert [item.name for item in batch.items][-2:] == ["1", "hall.lamp.0=on=1"]
    assert list(batch.rows.offsets) == [0, 4, 4, 6]
    expected = {"device": "hall", "field": "lamp.0", "sensor": "hall.lamp.0", "label": "on=1"}
    assert batch.items[-1].attributes == expected


@pytest.mark.parametrize("payload", [[True], [1.0], [None], [["a"]], [""], {"a": 1}, "a", list(range(5_001))])
def test_the_items_profile_rejects_anything_else(payload):
    feed = Feed("message", sources=ITEMS)
    feed.send("lab/x", [1])
    feed.send("lab/x", payload)
    assert feed.rows() == [{"1"}]
    assert "lab/x" in feed.reasons("rejected")


def test_the_first_matching_source_reads_a_topic():
    feed = Feed("message", sources=[{"topic": "lab/+/list", "profile": "items"}, {"topic": "lab/#"}])
    for topic in ("lab/a/list", "lab", "laboratory/a"):
        feed.send(topic, [5])
    assert feed.rows() == [{"5"}, {"device=lab", "0=5..10"}]


@pytest.mark.parametrize(
    ("source", "message"),
    [({"profile": "items"}, 'mode = "message"'), ({"profile": "zigbee"}, "zigbee2mqtt")],
)
def test_a_source_that_cannot_work_is_refused(source, message):
    with pytest.raises(GatewayError, match=message):
        Feed(sources=[source])
