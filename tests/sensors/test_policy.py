import numpy as np
import pytest

from gateway.core.readings import NUMBER, SensorInfo, Trace
from gateway.history import MemoryHistory
from gateway.recordings import open_recording
from gateway.sensors.fields import Origin
from tests.ingest.feeding import HOUR, MONDAY_NOON, Feed, config_of


def numbers(values, step=600):
    times = MONDAY_NOON + step * np.arange(len(values), dtype=float)
    return Trace(times, np.array(values, float), np.full(len(values), NUMBER, np.int32), [])


@pytest.mark.parametrize("declared_first", [True, False])
def test_declarations_outrank_name_lists_in_either_order(declared_first):
    feed = Feed()
    policy = feed.pipeline.policy
    declarations = [
        Origin("den", "delay", nature="setting"),
        Origin("den", "total", nature="reading", unit="°F", title="Den probe"),
        Origin("den", "input", device_class="moisture", labels={"1": "on"}),
    ]
    for turn in (declared_first, not declared_first):
        if turn:
            for each in declarations:
                policy.declare(each, feed.now)
        else:
            feed.send("den", {"delay": 5, "total": 68, "input": 1})
    assert feed.snapshot() == {"den.total=65..70", "den.input=on"}
    series = feed.pipeline.take_readings(feed.now)
    infos = {info.name: info for info, _ in series}
    assert (infos["den.total"].title, infos["den.input"].words["on"]) == ("Den probe", "wet")
    assert "den.delay" not in infos or not infos["den.delay"].live


def test_a_battery_is_traced_but_is_no_item():
    feed = Feed()
    feed.send("hall", {"battery": 9, "battery_low": True, "home_battery": 55})
    assert feed.snapshot() == {"hall.home_battery=50..100"}
    assert list(feed.column("value")) == ["hall.home_battery"]
    infos = {info.field: info for info, _ in feed.pipeline.take_readings(feed.now)}
    assert (infos["battery"].role, infos["battery"].unit) == ("battery", "%")
    assert infos["battery_low"].words["on"] == "low"


@pytest.mark.parametrize(
    ("field", "value", "label", "unit"),
    [
        ("stue_temperatur", 21.4, "20..22", None),
        ("temperature_1_F", 71, "70..75", "°F"),
        ("co2_ppm", 640, "600..800", "ppm"),
        ("wind_dir_deg", 280, "270..315", "°"),
        ("hvac_action", "heating", "heating", None),
        ("washer_remaining_time", 34, "20..50", None),
    ],
)
def test_a_well_known_name_gives_bins_and_a_unit(field, value, label, unit):
    feed = Feed()
    feed.send("a", {field: value, "energy_l1": 12})
    feed.snapshot()
    assert feed.snapshot() == {f"a.{field}={label}"}
    assert feed.column("unit") == {f"a.{field}": unit, "a.energy_l1": None}


def test_an_owner_can_describe_a_sensor():
    feed = Feed(sensors=[{"match": "a.t", "unit": "°C", "title": "the fridge", "room": "kitchen"}])
    feed.send("a/t", "5.5")
    (row,) = feed.pipeline.sensors(feed.now)
    assert (row["label"], row["unit"], row["title"], row["room"]) == ("4..6", "°C", "the fridge", "kitchen")


def test_a_lone_error_code_is_unknown_but_a_real_85_is_not():
    feed, seen = Feed(), []
    for value in (21, 85.0, 21, -99.5, 21, 70, 85, 21, 85, 85):
        feed.send("a", {"temperature": value})
        seen.append(feed.column("value")["a.temperature"])
    assert seen == [21, None, 21, None, 21, 70, 85, 21, None, 85]


def test_a_rule_that_matches_nothing_is_pointed_out(tmp_path):
    rules = [{"match": "HUMIDITY", "edges": [40]}, {"match": "rssi", "ignore": True}, {"match": "*.co2"}]
    feed = Feed(sensors=rules)
    feed.send("lab", {"humidity": 50, "rssi": -60, "co2": 500})
    expected = ['The [[sensors]] rule "HUMIDITY" matches no sensor. Did you mean "humidity"?']
    assert feed.pipeline.warnings(feed.now) == expected
    (tmp_path / "a.csv").write_text("time,humidity,co2\n2026-03-09 12:00,50,500\n")
    assert open_recording(tmp_path / "a.csv", config_of(sensors=rules[:1])).warnings == expected


def test_bins_are_learnt_only_where_the_present_ones_are_blind():
    wave = np.sin(np.arange(200) / 9)
    feed = Feed(sensors=[{"match": "owned", "edges": [99]}])

    def proposed(field, values):
        trace = numbers(values)
        return feed.pipeline.propose_bins(SensorInfo(f"a.{field}", "a", field), trace, trace.times[-1])

    assert proposed("temperature", 21 + 4 * wave) is None
    assert proposed("owned", 34 + 3 * wave) is None
    assert proposed("flow", (34 + 3 * wave)[:30]) is None
    bins = proposed("flow", 34 + 3 * wave)
    assert 31 < bins.edges[0] <= bins.edges[-1] < 37
    feed.send("a", {"flow": 31})
    feed.pipeline.adopt_bins({"a.flow": bins})
    assert feed.snapshot() == {f"a.flow=<{bins.edges[0]:g}"}
    assert [row["sensor"] for row in feed.pipeline.learnt_bins()] == ["a.flow"]
    assert proposed("flow", 34 + 3 * wave) is None


def test_a_learnt_label_fits_its_value(tmp_path):
    lines = [f"{MONDAY_NOON + 30 * n} shed/temperature {12.8 if n < 15 else 12.7}\n" for n in range(40)]
    (tmp_path / "a.log").write_text("".join(lines))
    (row,) = open_recording(tmp_path / "a.log", config_of()).sensors()
    assert (row["value"], row["label"]) == (12.7, "12.7")


def test_an_imported_sensor_is_listed_but_never_unwell_until_it_is_live():
    feed = Feed()
    info = SensorInfo("lab.co2", "lab", "co2")
    past = MemoryHistory(
        {info.name: info}, {info.name: numbers([500, 640])}, feed.pipeline.label, feed.now + HOUR
    )
    feed.pipeline.list_imported(past)
    assert feed.snapshot(after=900 * HOUR) == set()
    assert [(row["value"], row["health"], row["live"]) for row in feed.pipeline.sensors(feed.now)] == [
        (640, "ok", False)
    ]
    feed.send("lab/co2", "640")
    assert feed.column("live") == {"lab.co2": True}
    assert feed.traces()["lab.co2"].numbers.tolist() == [640]


@pytest.mark.parametrize(
    ("topic", "payload", "name", "unit"),
    [
        ("zigbee2mqtt/plug", {"energy": 4.5}, "plug.energy", "kWh"),
        ("tele/plug/SENSOR", {"ENERGY": {"Total": 4.5, "Yesterday": 1}}, "plug.ENERGY.Total", "kWh"),
        ("plug/status/switch:0", {"aenergy": {"total": 4.5}}, "plug.switch:0.aenergy.total", "Wh"),
        ("zwave/plug/meter/endpoint_0/value/65537", {"value": 4.5}, "plug.energy", "kWh"),
        ("water", {"total": 4.5, "fcnt": 7}, "water.total", None),
    ],
)
def test_a_total_is_in_the_history_and_makes_no_item(topic, payload, name, unit):
    feed = Feed()
    feed.send(topic, payload)
    [(info, trace)] = feed.pipeline.take_readings(feed.now)
    assert (info.name, info.role, info.unit, trace.value(0)) == (name, "total", unit, 4.5)
    assert (feed.snapshot(), feed.column("value")) == (set(), {name: 4.5})


def test_a_length_of_time_is_a_reading_and_a_moment_is_not():
    feed = Feed()
    feed.send("press", {"cycle_time": 46_617, "sent_time": 1_500_000_000, "seen_time": "noon", "time": 12})
    assert feed.column("value") == {"press.cycle_time": 46_617}


def test_each_field_that_gives_no_reading_is_listed():
    feed = Feed()
    feed.send("a", {"level": 1, "mode": "eco"})
    text = "far too many words to be a state"
    feed.send("a", {"level": 1, "mode": text, "remark": text, "wave": [0] * 99, "pair": ["password", "x"]})
    assert feed.reasons("skipped").keys() >= {"a.mode", "a.remark", "a.wave", "a.pair.1"}
