"""`why`: what is planted in or before some spans is named, with the figures that the raw readings give."""

import numpy as np
import pandas as pd
import pytest

import gateway
from gateway.core.errors import GatewayError
from tests.findings import recorded
from tests.findings.streams import MONDAY, slow

STEP, DAY = 120, 720  # seconds a row, and rows a day
ROWS = np.arange(14 * DAY)
STARTS = np.arange(20) * 500 + np.random.default_rng(0).integers(100, 400, 20)
SPANS = [[MONDAY + STEP * start, MONDAY + STEP * (start + 10)] for start in STARTS.tolist()]


def near_spans(first, stop):
    """The rows from `first` to `stop` rows after each span's start."""
    return np.isin(ROWS, STARTS[:, None] + np.arange(first, stop))


INSIDE = near_spans(0, 10)


def noise(seed, memory=1):
    shocks = np.random.default_rng(seed).normal(size=len(ROWS) + memory - 1)
    return np.convolve(shocks, np.ones(memory), "valid") / np.sqrt(memory)


def site(**planted):
    """Beside what is planted, there are drifting numbers, a daily rhythm and a switch."""
    columns = {f"drift{memory}": 20 + noise(memory, memory) for memory in (10, 100, 1_000)}
    columns["outdoor"] = 10 - 8 * np.cos(2 * np.pi * ROWS / DAY) + noise(1, 50)
    columns["fan"] = slow(np.random.default_rng(1), len(ROWS), 30)
    columns = {
        name: np.where(column, "on", "off") if column.dtype == bool else column.round(2)
        for name, column in (columns | planted).items()
    }
    return gateway.load(pd.DataFrame({"time": MONDAY + STEP * ROWS, **columns}))


@pytest.fixture(scope="module")
def plain():
    return site()


def test_a_rare_extreme_is_cut_where_it_tells_the_times_apart():
    dips = near_spans(-2, 10)
    (mark,) = site(redox=753 + noise(2) - 25 * dips).why(spans=SPANS)["marks"]
    assert mark["conditions"] == [{"sensor": "redox", "below": 740}]
    assert (mark["during"], mark["spans"], mark["lead"]) == (1, 20, 2 * STEP)
    assert mark["otherwise"] == pytest.approx(dips[~INSIDE].mean(), rel=0.01)
    assert "is below 740 in all 20 periods" in mark["sentence"]
    assert mark["sentence"].endswith("It usually begins about 4 minutes earlier.")


def test_a_number_that_swings_both_ways_is_a_mark():
    (mark,) = site(flow=50 + noise(2) * np.where(INSIDE, 8, 1)).why(spans=SPANS)["marks"]
    (condition,) = mark["conditions"]
    assert 46 < condition["below"] < 48 < 52 < condition["above"] < 54


@pytest.mark.parametrize("cause", [near_spans(-20, -18), 5 + noise(2) + 30 * near_spans(-20, -19)])
def test_what_is_over_before_the_spans_begin_is_found_with_its_lead(cause):
    (mark,) = site(cause=cause).why(spans=SPANS)["marks"]
    assert (mark["sensors"], mark["lead"], mark["spans"]) == (["cause"], 20 * STEP, 20)
    assert mark["sentence"].startswith("Shortly before all 20 periods")


def test_a_combination_that_says_more_than_its_parts_comes_first():
    random = np.random.default_rng(2)
    pump, heat = slow(random, len(ROWS), 30, 0.3), noise(3, 20)
    trip = pump & (heat > 0.5)
    first, *others = site(pump=pump, heat=60 + 10 * heat, trip=trip).why(item="trip=on")["marks"]
    assert sorted(first["sensors"]) == ["heat", "pump"]
    assert first["during"] > 0.97
    assert first["otherwise"] < 0.01
    assert sorted(mark["sensors"] for mark in others) == [["heat"], ["pump"]]


def test_states_that_tell_nothing_alone_are_combined():
    random, failed = np.random.default_rng(3), ROWS >= 13 * DAY
    low, stray = (slow(random, len(ROWS), 10) for _ in range(2))
    marks = site(low=low, pump=np.where(failed, stray, low)).why(since=MONDAY + 13 * 86_400)["marks"]
    found = [sorted(condition["item"] for condition in mark["conditions"]) for mark in marks]
    assert sorted(found) == [["low=off", "pump=on"], ["low=on", "pump=off"]]


def test_what_marks_only_one_of_many_spans_is_left_out():
    data = site(flow=50 + noise(2) + 30 * (near_spans(0, 10) & (STARTS[1] > ROWS)))
    assert data.why(spans=SPANS[:1])["marks"]
    assert not data.why(spans=SPANS[:4])["marks"]


def test_the_time_of_day_is_no_mark(plain):
    noons = [[MONDAY + 86_400 * day + 43_200, MONDAY + 86_400 * day + 46_800] for day in range(0, 14, 2)]
    reply = plain.why(spans=noons)
    assert not reply["marks"]
    assert reply["note"].startswith("Nothing stands out")


def test_spans_at_random_seldom_have_a_mark(plain):
    random, found = np.random.default_rng(0), 0
    for _ in range(40):
        starts = MONDAY + random.uniform(0, 13 * 86_400, random.choice([1, 3, 12]))
        found += (
            plain.why(spans=np.column_stack([starts, starts + random.choice([600, 14_400])]))["total"] > 0
        )
    assert found <= 2


def test_in_a_short_recording_a_step_comes_before_a_drift():
    seconds = np.arange(1_100)
    closed = (seconds >= 600) & (seconds < 950)
    flow = (32 - 0.8 * closed + 0.4 * noise(2)[:1_100]).round()
    data = gateway.load(pd.DataFrame({"time": MONDAY + seconds, "flow": flow, "heat": 70 - seconds / 200}))
    assert [mark["sensors"] for mark in data.why(since=MONDAY + 600, until=MONDAY + 950)["marks"]] == [
        ["flow"]
    ]


def test_an_excursion_in_a_part_of_one_span_is_found_though_a_like_one_came_earlier():
    surge = (ROWS // 20 == 400) + 0.6 * (ROWS // 20 == 100)
    data = site(pressure=30 + noise(2) + 15 * surge)
    (mark,) = data.why(since=MONDAY + STEP * 7_900, until=MONDAY + STEP * 8_050)["marks"]
    assert (mark["sensors"], mark["during"]) == (["pressure"], pytest.approx(20 / 150, abs=0.01))


def test_what_may_be_chance_is_only_mentioned():
    """The span is centred on one of the dips that a wandering flow makes by itself."""
    flow = 50 + noise(2, 30)
    dip = MONDAY + STEP * np.argsort(flow)[len(flow) // 50]
    reply = site(flow=flow).why(since=dip - 2 * STEP, until=dip + 3 * STEP)
    assert not reply["marks"]
    assert "This comes nearest, but may be chance. The " in reply["note"]


def test_a_fault_that_outlasts_its_span_is_compared_with_the_times_before():
    data = site(probe=20 + noise(2) + 40 * (ROWS >= 8 * DAY))
    (mark,) = data.why(since=MONDAY + STEP * 8 * DAY, until=MONDAY + STEP * (8 * DAY + 90))["marks"]
    assert (mark["sensors"], mark["during"], mark["otherwise"]) == (["probe"], 1, 0)
    assert "never before" in mark["sentence"]


def test_a_number_that_is_stuck_within_its_range_is_a_mark():
    data = site(meter=np.where(ROWS // 200 == 30, 300, 300 + 50 * noise(2)))
    (mark,) = data.why(since=MONDAY + STEP * 6_000, until=MONDAY + STEP * 6_200)["marks"]
    assert (mark["conditions"], mark["during"]) == ([{"sensor": "meter", "stuck": True}], 1)
    assert mark["sentence"].startswith("The meter is stuck at one value for all of this period")
    (change,) = data.changes(since=MONDAY + STEP * 5_900, until=MONDAY + STEP * 6_400)["changes"]
    assert (change["since"], change["until"]) == (MONDAY + STEP * 6_000, MONDAY + STEP * 6_200)
    assert change["sentence"].startswith("The meter was stuck at 300 from 08:00")


def test_a_number_that_stuck_before_the_period_is_not_dated_to_its_start():
    data = site(meter=np.where(ROWS // 500 == 12, 300, 300 + 50 * noise(2)))
    (change,) = data.changes(since=MONDAY + STEP * 6_100, until=MONDAY + STEP * 6_500)["changes"]
    assert change["sentence"].startswith("The meter is stuck at 300: it has not changed since before ")


def test_sensors_that_drop_out_together_are_one_mark():
    radios = {f"radio{number}": np.where(INSIDE, "n/a", noise(number).round(2)) for number in range(12)}
    columns = {"time": MONDAY + STEP * ROWS, "mains": 230 - 40 * INSIDE + noise(20).round(1), **radios}
    marks = gateway.load(pd.DataFrame(columns)).why(spans=SPANS)["marks"]
    mains, outage = sorted(marks, key=lambda mark: len(mark["sensors"]))
    assert (mains["sensors"], sorted(outage["sensors"])) == (["mains"], sorted(radios))
    assert " and 9 more have no reading in all 20 periods" in outage["sentence"]


def plant(seed, fault):
    """Eight normal hours of 30 correlated numbers, then 40 hours in which `fault` spreads from x0."""
    random, rows = np.random.default_rng(seed), np.arange(960)
    causes = np.array([noise([seed, memory], memory)[rows] for memory in (10, 20, 40, 80)])
    values = random.normal(size=(30, 4)) * random.choice([0.1, 1], (30, 1)) @ causes
    values = values + random.normal(0, 0.5, values.shape)
    values /= values.std(axis=1, keepdims=True)
    values[0] += fault * (rows >= 160)
    for follower in range(1, 10):
        values[follower] += fault * follower * ((rows - 165) / (10 * follower)).clip(0, 1)
    columns = {f"x{at}": 50 + values[at].round(3) for at in reversed(range(30))}
    return gateway.load(pd.DataFrame({"time": MONDAY + 180 * rows, **columns})), MONDAY + 180 * 160


@pytest.mark.parametrize("seed", range(3))
def test_what_a_fault_acts_on_comes_before_the_larger_effects_that_follow(seed):
    data, start = plant(seed, fault=12)
    assert data.why(since=start)["marks"][0]["sensors"] == ["x0"]
    assert data.changes(since=start)["changes"][0]["sensors"] == ["x0"]


def test_a_baseline_that_is_shorter_than_the_period_is_pointed_out():
    data, start = plant(0, fault=12)
    for ask in (data.why, data.changes):
        assert "may be usual" in ask(since=start)["note"]
        assert "may be usual" not in ask(since=start, until=start + 3_600).get("note", "")


def test_drift_after_a_short_baseline_is_seldom_a_mark():
    plants = (plant(seed, fault=0) for seed in range(20))
    assert sum(data.why(since=start)["total"] > 0 for data, start in plants) <= 1


def test_an_item_is_explained_by_other_sensors(tmp_path):
    starts = np.sort(np.random.default_rng(0).choice(np.arange(1_000, 6 * 86_400, 1_000), 60, replace=False))
    visits, lit = [(start, start + 400) for start in starts], [(start + 30, start + 400) for start in starts]
    recording = recorded.spells(tmp_path, 6 * 86_400, hall_motion=visits, hall_light=lit)
    (mark,) = recording.call("why", item="binary_sensor.hall_light=on")["marks"]
    assert (mark["sensors"], mark["during"], mark["lead"]) == (
        ["binary_sensor.hall_motion"],
        1,
        pytest.approx(30, abs=10),
    )
    assert mark["sentence"].startswith("While ")


def test_a_door_that_is_often_left_open_is_a_mark_by_opening(tmp_path):
    starts = np.sort(np.random.default_rng(0).choice(np.arange(1, 280), 120, replace=False)) * 3_001
    opened = [(start, start + 3) for start in starts[::2]] + [
        (start, start + 2_500) for start in starts[1::2]
    ]
    flushed = [(start + 120, start + 150) for start in starts[::2]]
    recording = recorded.spells(tmp_path, 10 * 86_400, door=opened, flush=flushed)
    (mark,) = recording.call("why", item="binary_sensor.flush=on")["marks"]
    assert (mark["spans"], mark["lead"]) == (60, pytest.approx(120, abs=20))
    assert mark["sentence"].startswith("Shortly before all 60 times")


def test_an_item_may_be_spelt_as_its_file_spells_it():
    data = site(trip=INSIDE, flow=50 + noise(2) - 10 * INSIDE)
    assert data.why(item="trip=TRUE")["marks"][0]["sensors"] == ["flow"]


def test_an_alert_is_explained_by_other_sensors_first():
    warm = ROWS >= 13 * DAY + 600
    data = site(
        **{
            "freezer.temperature": -18 + 0.3 * noise(2) + 15 * warm,
            "compressor.current": 3 + 0.1 * noise(4) - warm,
        }
    )
    alert = data.alerts()["alerts"][0]
    sensors = [mark["sensors"][0] for mark in data.why(id=alert["id"])["marks"]]
    assert set(sensors) == {"freezer.temperature", "compressor.current"}
    assert sensors[-1] in alert["sensors"]


def test_an_alert_that_recurs_is_explained_by_what_went_with_it():
    dips = np.isin(ROWS // 15, np.array([7, 9, 11, 13]) * DAY // 15)
    data = site(redox=753 + noise(2) - 40 * dips, dosing=5 + 0.1 * noise(4) - 0.35 * dips)
    alert = data.alerts(sensors=["redox"])["alerts"][0]
    reply = data.why(id=alert["id"])
    assert {mark["sensors"][0] for mark in reply["marks"]} == {"redox", "dosing"}
    assert all(mark["during"] > 0.7 for mark in reply["marks"])
    assert "other alerts on the same sensors were left out" in reply["note"]


def test_baskets_have_marks_too():
    random = np.random.default_rng(0)
    baskets = [[name for name in "abcdef" if random.random() < 0.3] for _ in range(2_000)]
    (mark, *_) = gateway.load([[*basket, "x"] if "a" in basket else basket for basket in baskets]).why(
        item="x"
    )["marks"]
    assert (mark["sensors"], mark["during"], mark["otherwise"], mark["lead"]) == (["a"], 1, 0, None)


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({}, "in one way"),
        ({"item": "fan=on", "spans": SPANS}, "in one way"),
        ({"spans": []}, "at least one"),
        ({"spans": [[MONDAY + 5, MONDAY]]}, "Span 1 ends before it starts"),
        ({"spans": [["soon", "later"]]}, "is not a time"),
        ({"item": "fan=slow"}, "fan=on"),
        ({"item": "fun=on"}, "no item.*Did you mean the sensor fan"),
        ({"id": "a-00000000"}, "No alert"),
    ],
)
def test_bad_requests_are_explained(plain, params, words):
    with pytest.raises(GatewayError, match=words):
        plain.why(**params)


@pytest.mark.parametrize(
    ("params", "words"), [({"until": 5}, "no readings"), ({"since": 5}, "too little else")]
)
def test_times_that_cannot_be_compared_are_not_called_ordinary(plain, params, words):
    assert words in plain.why(**params)["note"]


def test_a_span_that_is_nearly_all_of_the_data_is_not_compared_with_the_rest(plain):
    whole = plain.history(sensors=[])
    reply = plain.why(since=whole["start"] + 0.05 * (whole["end"] - whole["start"]))
    assert "too little else" in reply["note"]


@pytest.mark.parametrize("seed", range(30))
def test_any_small_recording_is_answered(seed):
    random = np.random.default_rng(seed)
    length, step = int(random.integers(3, 300)), int(random.choice([1, 600, 86_400]))
    columns = {
        name: pd.Series(random.choice(values, length)).mask(slow(random, length, 20, random.choice([0, 0.5])))
        for name, values in {
            "a": [0, 0, 5.5],
            "b": ["on", "off"],
            "c": [7.0],
            "d": random.normal(size=50),
        }.items()
    }
    data = gateway.load(pd.DataFrame({"time": MONDAY + step * np.arange(length), "e": 1.5, **columns}))
    starts = MONDAY + step * random.uniform(-2, length + 2, random.choice([1, 2, 9]))
    reply = data.why(spans=np.column_stack([starts, starts + step * random.choice([0, 1, 30])]))
    assert reply["marks"] or reply["note"]
    assert all(0 <= mark[key] <= 1 for mark in reply["marks"] for key in ("during", "otherwise", "p_value"))
    assert all(0 <= change["p_value"] <= 1 for change in data.changes()["changes"])
