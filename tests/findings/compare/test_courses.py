"""What a change says: its periods, date, units and words."""

import tracemalloc
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from gateway.api.findings import ChangesParams, RulesParams
from gateway.core.calendar import Calendar
from gateway.core.errors import GatewayError
from gateway.core.readings import SensorInfo
from gateway.mining.budget import Budget
from gateway.queries import changes, rules
from gateway.wording.changes import When, values_sentence
from tests.findings import recorded
from tests.findings.streams import (
    DAY,
    HOUR,
    MONDAY,
    ask_changes,
    levels,
    query_data,
    slow,
    snapshots,
    window_of,
)

TICKS = np.arange(8 * DAY)


def at(tick):
    return MONDAY + 10 * tick


def bearing(minutes, hot):
    values = np.random.default_rng(0).normal(20, 0.15, minutes)
    values[hot] += 60
    return values.round(2)


@pytest.mark.parametrize("before", [6, 420, 3_000])
def test_a_level_far_outside_is_reported_however_short_the_history(tmp_path, before):
    recording = recorded.table(tmp_path, 60, bearing=bearing(before + 60, slice(before + 5, None)))
    (change,) = recording.call("changes", since=MONDAY + 60 * before)["changes"]
    assert (change["kind"], change["since"], change["until"]) == ("level", MONDAY + 60 * (before + 5), None)
    assert change["sentence"].startswith("The bearing rose from about 20 to about 80 at ")
    assert change["sensors"] == ["bearing"]


def test_a_level_that_came_back_says_so_in_the_configured_zone(tmp_path):
    recording = recorded.table(tmp_path, 60, "Asia/Tokyo", bearing=bearing(300, slice(245, 270)))
    (change,) = recording.call("changes", since=MONDAY + 60 * 240)["changes"]
    assert "at 13:05 on 1 January" in change["sentence"]
    assert "came back at 13:30 on 1 January" in change["sentence"]


def test_a_glitch_is_no_level(tmp_path):
    recording = recorded.table(tmp_path, 60, bearing=bearing(300, slice(250, 252)))
    assert not recording.call("changes", since=MONDAY + 60 * 240)["changes"]


def test_a_number_that_moves_within_its_range_is_told_in_its_own_units(tmp_path):
    random = np.random.default_rng(0)
    flow = np.where(random.random(2_000) < np.where(np.arange(2_000) < 1_500, 0.1, 0.9), 45, 15)
    recording = recorded.table(tmp_path, 600, flow=(flow + random.normal(0, 0.1, 2_000)).round(2))
    (change,) = recording.call("changes", since=MONDAY + 600 * 1_400)["changes"]
    assert change["sentence"].startswith("The flow rose from about 15 to about 45")
    assert change["since"] == pytest.approx(MONDAY + 600 * 1_500, abs=6_000)


def test_rounding_never_hides_the_difference():
    sentence = values_sentence(SensorInfo("p", unit="bar"), 1.0121, 1.0174, When("14:05"))
    assert sentence == "the p rose from about 1.012 to about 1.017 bar at 14:05."


def test_a_change_is_dated_within_the_span():
    stuck = 7 * DAY + 2 * HOUR
    valve = slow(np.random.default_rng(0), len(TICKS), 20, 0.3) | (stuck <= TICKS)
    (change,) = ask_changes({"valve.s": valve}, last="1d")["changes"]
    assert change["since"] == pytest.approx(at(stuck), abs=600)
    assert change["sentence"].count(" is on 94% of the time. Before, that was so 28% of the time.") == 1


def test_only_a_sensor_that_stopped_in_the_span_fell_silent():
    state = np.where(slow(np.random.default_rng(0), len(TICKS), 50), "on", "off")
    brief = (TICKS > 6.9 * DAY) & (TICKS < 7.5 * DAY)
    columns = {
        "old.s": np.where(TICKS < 3 * DAY, state, ""),
        "brief.s": np.where(brief, state, ""),
        "a.s": state,
    }
    (change,) = ask_changes(columns, last="1d")["changes"]
    assert change["sentence"].endswith("fell silent: it has had no reading since 12:00 on 8 January.")
    assert change["baseline_support"] > change["current_support"]


def test_an_outage_is_not_a_share_that_faded():
    random = np.random.default_rng(0)
    on = slow(random, len(TICKS), 20, np.float64(0.3))
    on[7 * DAY :] = slow(random, DAY, 20, 0.8)
    heard = (TICKS < 7 * DAY) | (TICKS % HOUR > 0.75 * HOUR)
    (change,) = ask_changes({"fan.s": np.where(heard, np.where(on, "on", "off"), "")}, last="1d")["changes"]
    assert (change["kind"], change["items"]) == ("emerged", ["fan.s=on"])
    assert change["current_support"] == pytest.approx(on[heard & (TICKS >= 7 * DAY)].mean())


@pytest.fixture(scope="module")
def busy_tuesday():
    random = np.random.default_rng(0)
    fan = np.where(TICKS // DAY == 1, slow(random, len(TICKS), 20, 0.8), slow(random, len(TICKS), 20, 0.2))
    return snapshots({"fan.s": fan})


@pytest.mark.parametrize(
    ("current", "baseline", "kinds"),
    [(3, 1, ["faded"]), (1, 3, ["emerged"]), (1, 0, ["emerged"]), (4, 2, [])],
)
def test_any_two_periods_are_compared(busy_tuesday, current, baseline, kinds):
    ends = [at(day * DAY) for day in (current, current + 1, baseline, baseline + 1)]
    reply = ask_changes(
        busy_tuesday, **dict(zip(["since", "until", "baseline_since", "baseline_until"], ends, strict=True))
    )
    assert [change["kind"] for change in reply["changes"]] == kinds
    assert all(ends[0] <= change["since"] < ends[1] for change in reply["changes"])
    assert (reply["window"]["first"], reply["baseline"]["last"]) == (current * DAY + 1, (baseline + 1) * DAY)


def test_ends_that_are_not_given_stop_short_of_the_other_period(busy_tuesday):
    assert ask_changes(busy_tuesday, baseline_until="2024-01-03")["window"]["first"] == 2 * DAY + 1
    baseline = ask_changes(busy_tuesday, since="2024-01-05", baseline_since="2024-01-03")["baseline"]
    assert (baseline["first"], baseline["last"]) == (2 * DAY + 1, 4 * DAY)
    with pytest.raises(GatewayError, match="overlap"):
        ask_changes(
            busy_tuesday, since="2024-01-03", baseline_since="2024-01-02", baseline_until="2024-01-04"
        )
    with pytest.raises(GatewayError, match="earlier than"):
        ask_changes(busy_tuesday, baseline_since="2024-01-04", baseline_until="2024-01-02")


def test_the_weekend_is_that_of_the_configured_zone():
    batch = snapshots({"fan.s": slow(np.random.default_rng(0), 5 * DAY, 20)})  # to Friday's end, in UTC
    for zone, is_saturday in [("UTC", False), ("Pacific/Auckland", True)]:
        reply = ask_changes(batch, last="6h", given={"calendar": Calendar(ZoneInfo(zone))})
        assert ("no day of this kind" in reply["note"]) == is_saturday


@pytest.mark.parametrize(("query", "params"), [(rules, RulesParams()), (changes, ChangesParams(last="1d"))])
def test_many_sensors_keep_to_the_memory_budget(query, params):
    random, budget = np.random.default_rng(0), Budget(memory=32 << 20)
    window = window_of({f"d{number}.s": levels(random, 2 * DAY, 500, 12) for number in range(300)})
    with window.snapshot() as snapshot:
        tracemalloc.start()
        query.answer(params, query_data(snapshot), budget)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < budget.memory


def test_a_rise_over_hours_is_no_jump_and_its_end_is_told(tmp_path):
    minutes = np.arange(4 * 1_440)
    hill = np.interp(minutes, 3 * 1_440 + np.array([480, 780, 900, 960]), [0, 1_500, 1_500, 0])
    co2 = (450 + hill + np.random.default_rng(0).normal(0, 5, len(minutes))).round()
    (change,) = recorded.table(tmp_path, 60, co2=co2).call("changes", last="1d")["changes"]
    assert "over 3 hours, starting at 08:" in change["sentence"]
    assert "It came back at 15:" in change["sentence"]


def test_a_rise_that_began_before_the_period_is_no_jump_at_its_start(tmp_path):
    minutes = np.arange(6 * 1_440)
    hill = np.interp(minutes, 5 * 1_440 + np.array([-30, 5]), [0, 1_500])
    co2 = (450 + hill + np.random.default_rng(0).normal(0, 5, len(minutes))).round()
    (change,) = recorded.table(tmp_path, 60, co2=co2).call("changes", since=MONDAY + 5 * 86_400)["changes"]
    assert ", starting before 00:00 on 6 January." in change["sentence"]


def test_a_share_that_came_back_says_so():
    stuck = (TICKS > 7 * DAY + 2 * HOUR) & (TICKS < 7 * DAY + 12 * HOUR)
    valve = slow(np.random.default_rng(0), len(TICKS), 20, 0.1) | stuck
    (change,) = ask_changes({"valve.s": valve}, last="1d")["changes"]
    assert change["until"] == pytest.approx(at(7 * DAY + 12 * HOUR), abs=900)
    assert "ended at" in change["sentence"]


@pytest.mark.parametrize(("minutes", "current"), [(400, 100), (6 * 1_440, 1_440)])
def test_with_no_baseline_the_last_part_is_compared_with_the_rest(tmp_path, minutes, current):
    reply = recorded.table(tmp_path, 60, bearing=bearing(minutes, slice(-50, None))).call("changes")
    assert (reply["window"]["transactions"], reply["baseline"]["transactions"]) == (
        current,
        minutes - current,
    )
    assert [change["kind"] for change in reply["changes"]] == ["level"]


def test_an_inverter_that_stops_at_noon_is_reported_though_it_has_before(tmp_path):
    random, quarters = np.random.default_rng(0), np.arange(12 * 96)
    sun = np.sin((quarters % 96 - 24) / 48 * np.pi).clip(0) * random.uniform(400, 1_000, len(quarters))
    inverters = {f"inverter{number}.power": (sun * (1 + number / 50)).round(1) for number in range(5)}
    for day in (3, 7, 11):
        inverters["inverter2.power"][day * 96 + 46 :][:4] = 0
    recording, noon = recorded.table(tmp_path, 900, **inverters), MONDAY + 900 * (11 * 96 + 46)
    (change,) = recording.call("changes")["changes"]
    assert (change["sensors"], change["since"], change["until"]) == (["inverter2.power"], noon, noon + 3_600)
    (mark, *_) = recording.call("why", since=noon, until=noon + 3_600)["marks"]
    assert mark["conditions"] == [{"sensor": "inverter2.power", "equals": 0}]
